//! Chooses the values that are worth trying for each target of a what-if.
//!
//! If `len(files)` was recorded from 1 to 8 and has a threshold between 3 and 4, its values are
//! `1 2 3 4 5 8 10 20 50 100 200 500 1000`.

use seffer_model::units::apart;
use seffer_model::{Action, Behaviour, Expr, Formula, Location, Model, Payload, Rule, Threshold};
use seffer_proto::{Aspect, Path, Scalar, Segment, Variable};

use super::WhatIf;
use super::targets::{Target, targets};
use crate::report::Operation;

/// Values go up to at least this multiple of the greatest recorded one.
const EXTRAPOLATION: f64 = 100.0;
const CHANCES: [f64; 7] = [0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0];

/// A target with its values, as `--set` takes them.
pub(super) struct Parameter {
    pub(super) target: String,
    /// Numbers are in ascending order.
    pub(super) values: Vec<String>,
    /// The least and the greatest recorded value, if they are numbers.
    recorded: Option<[f64; 2]>,
}

/// Each parameter gets up to `max_values` values, and also those on both sides of its thresholds.
pub(super) fn candidates(
    model: &Model,
    behaviour: &Behaviour,
    max_values: usize,
) -> impl Iterator<Item = Parameter> {
    targets(model, behaviour).into_iter().map(move |target| {
        let text = target.text();
        match target {
            Target::Variable(variable) => {
                let (recorded, thresholds) = evidence(model, behaviour, &variable);
                Parameter::new(text, recorded, &thresholds, max_values)
            }
            Target::Repeat(_, formula) => {
                let mut counts = given_values(formula);
                // The condition that ends a loop says nothing of its count, but that it is 1 or more.
                if !counts.iter().any(Scalar::is_number) {
                    counts = vec![Scalar::Number(1.0)];
                    return Parameter {
                        recorded: None,
                        ..Parameter::new(text, counts, &[], max_values)
                    };
                }
                Parameter::new(text, counts, &[], max_values)
            }
            Target::Chance(_) => Parameter::listing(text, CHANCES.map(Scalar::Number)),
        }
    })
}

impl Parameter {
    fn listing(target: String, values: impl IntoIterator<Item = Scalar>) -> Self {
        let values = values.into_iter().map(|value| Expr::from(value).to_string()).collect();
        Self { target, values, recorded: None }
    }

    fn new(target: String, recorded: Vec<Scalar>, gaps: &[&Threshold], max_values: usize) -> Self {
        if recorded.iter().all(|value| !value.is_number()) {
            let is_category = |value: &Scalar| matches!(value, Scalar::Category(_));
            if !recorded.iter().any(is_category) {
                return Self::listing(target, [false, true].map(Scalar::Bool));
            }
            let mut parameter = Self::listing(target, recorded);
            parameter.values.sort();
            parameter.values.dedup();
            parameter.values.truncate(max_values);
            return parameter;
        }
        let mut numbers: Vec<_> = recorded.iter().map(Scalar::number).collect();
        numbers.sort_by(f64::total_cmp);
        let mut values = round_values(&numbers, max_values);
        values.extend(gaps.iter().flat_map(|gap| [gap.below, gap.above]).take(max_values / 2));
        values.sort_by(f64::total_cmp);
        values.dedup();
        let recorded = Some([numbers[0], numbers[numbers.len() - 1]]);
        Self { recorded, ..Self::listing(target, values.into_iter().map(Scalar::Number)) }
    }

    /// Asks about one of its values.
    pub(super) fn what_if(&self, operation: &Operation, value: &str) -> WhatIf {
        let mut what_if = WhatIf::about(operation);
        what_if.quick = true;
        what_if.set.push(format!("{}={value}", self.target));
        what_if
    }

    /// Says which values were recorded, if that is known.
    pub(super) fn range(&self) -> String {
        match self.recorded.map(apart) {
            Some([least, most]) if least == most => format!("recorded: {least}"),
            Some([least, most]) => format!("recorded: {least} to {most}"),
            None => String::new(),
        }
    }
}

/// The values that the model knows a variable to have had, and the thresholds on it.
fn evidence<'a>(
    model: &'a Model,
    behaviour: &'a Behaviour,
    target: &Variable,
) -> (Vec<Scalar>, Vec<&'a Threshold>) {
    let sources = sources(model, behaviour, target);
    let mut recorded: Vec<_> = sources.iter().flat_map(|source| given_values(source)).collect();
    // What is known of `max(x[])`, or of a selection from `x`, is known of `x[]` too.
    let is_target = |input: &Expr| matches!(input.for_one_element(), Expr::Variable(read) if behaviour.in_message(read.clone()) == *target);
    let in_requests = behaviour.requests.iter().flat_map(|class| class.request.formulas());
    let mut thresholds = Vec::new();
    for formula in behaviour.walk().flat_map(|step| step.action.formulas()).chain(in_requests) {
        let ranges = formula.evidence.ranges.iter().filter(|range| is_target(&range.input));
        recorded.extend(ranges.flat_map(|range| [range.min, range.max].map(Scalar::Number)));
        thresholds.extend(formula.evidence.thresholds.iter().filter(|gap| is_target(&gap.input)));
    }
    (recorded, thresholds)
}

/// The formulas that give a variable its value, in the recorded requests or in a callee's returns.
fn sources<'a>(model: &'a Model, behaviour: &'a Behaviour, target: &Variable) -> Vec<&'a Formula> {
    let (location, inside) = behaviour.resolve(target.clone());
    let is_size = inside == Variable::new(Path::default(), Aspect::Size);
    let in_message = |message: &'a Payload| {
        let field = message.fields.iter().find(|it| it.target == inside && !it.is_surrogate);
        field.map(|field| &field.value).or(message.other_bytes.as_ref().filter(|_| is_size))
    };
    match &location {
        Location::Request(_) => {
            behaviour.requests.iter().filter_map(|class| in_message(&class.request)).collect()
        }
        Location::Reply(callee) => {
            let is_status = target.path.segments().get(1) == Some(&Segment::Field("status".into()));
            let steps = model.behaviour(callee).into_iter().flat_map(Behaviour::walk);
            let sources = steps.filter_map(|step| match &step.action {
                Action::Return { status, .. } if is_status => Some(status),
                Action::Return { reply, .. } => in_message(reply),
                _ => None,
            });
            sources.collect()
        }
        Location::Local(_) => Vec::new(),
    }
}

/// The values that a formula is known to have given.
fn given_values(Formula { rule, evidence }: &Formula) -> Vec<Scalar> {
    let mut values = Vec::new();
    match rule {
        Rule::Chance(_) => return values,
        Rule::Random(drawn) | Rule::Mostly { otherwise: drawn, .. } => {
            values.extend(drawn.outcomes().iter().map(|(value, _)| value.clone()));
        }
        Rule::Exact(_) | Rule::Noisy { .. } => {}
    }
    let Some(expr) = rule.expr() else { return values };
    // A sample holds flags as numbers, so the expression has to tell which they are.
    match expr.evaluate(&|_: &Variable| Scalar::Number(1.0)) {
        constant if rule.is_independent() => values.push(constant),
        Scalar::Number(_) => {
            let points = evidence.sample.iter().flat_map(|sample| &sample.points);
            values.extend(points.map(|[_, recorded, _]| Scalar::Number(*recorded)));
        }
        _ => {}
    }
    values
}

/// Returns the ends of the sorted `recorded` values, and numbers of the series 1, 2, 5, 10, …
/// from the lower end to far beyond the upper.
fn round_values(recorded: &[f64], max_values: usize) -> Vec<f64> {
    let (min, max) = (recorded[0], recorded[recorded.len() - 1]);
    let exponents = if recorded.iter().all(|value| value.fract() == 0.0) { 0..15 } else { -6..15 };
    // Parsing gives the double that prints as 0.00005, which multiplying might miss.
    let series =
        exponents.flat_map(|e| [1, 2, 5].map(|n| format!("{n}e{e}").parse().unwrap_or(0.0)));
    let mut round: Vec<f64> = series.filter(|n| *n > min).collect();
    let far = EXTRAPOLATION * if max > 0.0 { max } else { 1.0 };
    round.truncate(round.partition_point(|n| *n < far) + 1);
    let stride = round.len().div_ceil(max_values - 2).max(1);
    round.into_iter().rev().step_by(stride).chain([min, max]).collect()
}

#[cfg(test)]
mod tests {
    use seffer_model::testing::*;
    use seffer_model::{Concurrency, Step};

    use super::*;

    /// The first parameters of `Buy`, each as its target and its values.
    fn offered(behaviours: Vec<Behaviour>) -> Vec<String> {
        let model = model(behaviours);
        let found = candidates(&model, model.find("Front/Buy").unwrap(), 16);
        found.map(|it| format!("{}: {}", it.target, it.values.join(" "))).collect()
    }

    fn with_threshold(mut step: Step, input: &str) -> Step {
        let gap = Threshold { input: input.parse().unwrap(), below: 29.0, above: 32.0 };
        step.action.formulas_mut()[0].evidence.thresholds.push(gap);
        step
    }

    #[test]
    fn an_aggregate_offers_its_list_and_both_sides_of_its_threshold() {
        let step = with_threshold(when("max(ids[]) > 30", vec![]), "max(ids[])");
        let request = [("n", "1"), ("len(ids)", "one of 1 6"), ("ids[]", "one of 1 36")];
        let found = offered(vec![buy(&request, vec![step])]);
        assert_eq!(found[0], "ids[]: 1 2 5 10 20 29 32 36 50 100 200 500 1000 2000 5000");
        assert_eq!(found[1], "len(ids): 1 2 5 6 10 20 50 100 200 500 1000");
    }

    #[test]
    fn a_threshold_on_a_derived_list_is_offered_for_its_source() {
        let step = with_threshold(each_of(&["some", "where some[].n > 30"], vec![]), "some[].n");
        let request = [("len(parts)", "one of 1 6"), ("parts[].n", "one of 1 36")];
        let found =
            offered(vec![buy(&request, vec![bind_list("some", &["parts", "first 3"]), step])]);
        assert!(found[0].starts_with("len(parts): "));
        assert!(found[1].starts_with("parts[].n: 1 2 5 10 20 29 32 36 "));
    }

    #[test]
    fn a_reply_has_the_values_that_its_callee_returns() {
        let returns = vec![
            when("n > 1", vec![end("\"NOT_FOUND\"", &[])]),
            reply(&[("len(data)", "one of 80000 91000")]),
        ];
        let steps = vec![
            call("Get", &[]),
            when("get.status == \"OK\"", vec![send("Put", "len(get.reply.data)")]),
        ];
        let found = offered(vec![buy(&[], steps), behaviour("Get", returns)]);
        assert_eq!(found[0], "get.status: \"NOT_FOUND\" \"OK\"");
        assert!(found[1].starts_with("len(get.reply.data): 80000 91000 100000 200000 "));
        assert!(found[1].ends_with(" 10000000"));
    }

    #[test]
    fn unexplained_loops_and_branches_are_named_after_their_calls() {
        let repeated = times("one of 2 3", Concurrency::Sequential, vec![call("A", &[])]);
        let found =
            offered(vec![buy(&[], vec![when("chance 0.3", vec![call("B", &[])]), repeated])]);
        assert_eq!(found[0], "repeat(a): 2 3 5 10 20 50 100 200 500");
        assert_eq!(found[1], "chance(b): 0 0.1 0.25 0.5 0.75 0.9 1");
    }
}
