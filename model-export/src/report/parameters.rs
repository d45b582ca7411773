//! Chooses the what-if parameters of a behaviour, and the values that are worth trying for each.
//!
//! A parameter is a variable of the request or of a reply. If `len(files)` was recorded from 1 to 8
//! and has a threshold between 3 and 4, its values are `1 2 3 4 5 8 10 20 50`.

use seffer_model::{Action, Assignment, Behaviour, Expr, Rule};
use seffer_proto::{Aspect, Path, Scalar, Variable};

/// Values go up to this multiple of the greatest recorded one.
const MAX_EXTRAPOLATION: f64 = 10.0;

pub(super) struct Parameter {
    pub(super) variable: Expr,
    /// The values to try. Numbers are in ascending order.
    pub(super) values: Vec<Scalar>,
    /// The index of a value that is typical of the recording, at which the slider starts.
    pub(super) typical: usize,
}

/// What a variable affects. The most telling parameters come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Influence {
    Iterations,
    ControlFlow,
    Arguments,
    TimeOrReply,
    /// No formula names it, but it may be the length of a list that is passed on.
    Indirect,
}

/// Each parameter gets up to `max_values` values, and also those on both sides of its thresholds.
pub(super) fn candidates(behaviour: &Behaviour, max_values: usize) -> Vec<Parameter> {
    let length = |list: &Path| Variable::new(list.clone(), Aspect::Len);
    let mut variables = Vec::new();
    // Of the lists that a loop reads side by side, only the first is offered.
    let mut skipped = Vec::new();
    for step in behaviour.walk() {
        let influence = match step.action {
            _ if step.action.list().is_some() => Influence::Iterations,
            Action::Loop(_)
            | Action::List { .. }
            | Action::Break {}
            | Action::Branch { .. }
            | Action::Fork { .. } => Influence::ControlFlow,
            Action::Call(_) | Action::Let { .. } | Action::Update { .. } => Influence::Arguments,
            Action::Work { .. } | Action::Return { .. } => Influence::TimeOrReply,
        };
        let lists = step.action.lists();
        skipped.extend(lists.iter().skip(1).map(length));
        let exprs = step.action.formulas().into_iter().filter_map(|formula| formula.rule.expr());
        let exprs: Vec<_> = exprs.collect();
        let aggregates = exprs.iter().flat_map(|expr| expr.inputs()).filter_map(Expr::as_aggregate);
        let aggregated = aggregates.filter_map(|aggregate| aggregate.list().map(Path::from));
        let lengths =
            lists.first().cloned().into_iter().chain(aggregated).map(|list| length(&list));
        let read = exprs.iter().flat_map(|expr| expr.variables()).cloned().chain(lengths);
        variables.extend(read.map(|variable| (influence, behaviour.in_message(variable))));
    }
    let in_request: Vec<_> = request_fields(behaviour).map(|field| field.target.clone()).collect();
    variables.extend(in_request.iter().map(|variable| (Influence::Indirect, variable.clone())));
    variables.push((Influence::Indirect, Variable::new(Path::default(), Aspect::Size)));
    variables.sort_by_key(|(influence, variable)| (!in_request.contains(variable), *influence));
    let mut parameters = Vec::new();
    for (_, variable) in variables {
        if !skipped.contains(&variable) {
            parameters.push(parameter(behaviour, &variable, max_values));
            skipped.push(variable);
        }
    }
    parameters
}

/// Lists the fields of the recorded requests, except for those that hold surrogates.
fn request_fields(behaviour: &Behaviour) -> impl Iterator<Item = &Assignment> {
    let fields = behaviour.requests.iter().flat_map(|class| &class.request.fields);
    fields.filter(|field| !field.is_surrogate)
}

fn parameter(behaviour: &Behaviour, target: &Variable, max_values: usize) -> Parameter {
    let variable = Expr::Variable(target.clone());
    let mut formulas: Vec<_> = behaviour.walk().flat_map(|step| step.action.formulas()).collect();
    let mut recorded = Vec::new();
    for field in request_fields(behaviour).filter(|field| field.target == *target) {
        formulas.push(&field.value);
        match &field.value.rule {
            Rule::Random(values) => recorded.extend(values.outcomes().iter().map(|o| o.0.clone())),
            Rule::Exact(expr) if expr.variables().is_empty() => {
                recorded.push(expr.evaluate(&|_: &Variable| Scalar::Unset));
            }
            _ => {}
        }
    }
    // What is known of `max(x[])`, or of a selection from `x`, is known of `x[]` too.
    let is_variable = |input: &Expr| matches!(input.for_one_element(), Expr::Variable(read) if behaviour.in_message(read.clone()) == *target);
    let ranges = formulas.iter().flat_map(|f| &f.evidence.ranges).filter(|r| is_variable(&r.input));
    recorded.extend(ranges.flat_map(|range| [range.min, range.max].map(Scalar::Number)));

    let mut numbers: Vec<_> = match recorded.first() {
        Some(Scalar::Number(_)) => recorded.iter().map(Scalar::number).collect(),
        None if target.aspect == Aspect::Len => vec![0.0, 10.0],
        None | Some(Scalar::Bool(_)) => {
            let values = [false, true].map(Scalar::Bool).into();
            return Parameter { variable, values, typical: 0 };
        }
        Some(_) => {
            recorded.sort_by_cached_key(|value| Expr::from(value.clone()).to_string());
            recorded.dedup();
            recorded.truncate(max_values);
            return Parameter { variable, values: recorded, typical: 0 };
        }
    };
    numbers.sort_by(f64::total_cmp);
    let gaps =
        formulas.iter().flat_map(|f| &f.evidence.thresholds).filter(|t| is_variable(&t.input));
    let mut values = round_values(&numbers, max_values);
    values.extend(gaps.flat_map(|gap| [gap.below, gap.above]).take(max_values / 2));
    values.sort_by(f64::total_cmp);
    values.dedup();
    let median = numbers[numbers.len() / 2];
    let typical = values.partition_point(|value| *value <= median).saturating_sub(1);
    Parameter { variable, values: values.into_iter().map(Scalar::Number).collect(), typical }
}

/// Returns the ends of the sorted `recorded` values, and numbers of the series 1, 2, 5, 10, …
/// from the lower end to well beyond the upper.
fn round_values(recorded: &[f64], max_values: usize) -> Vec<f64> {
    let (min, max) = (recorded[0], recorded[recorded.len() - 1]);
    let exponents = if recorded.iter().all(|value| value.fract() == 0.0) { 0..15 } else { -6..15 };
    // Parsing gives the double that prints as 0.00005, which multiplying might miss.
    let series =
        exponents.flat_map(|e| [1, 2, 5].map(|n| format!("{n}e{e}").parse().unwrap_or(0.0)));
    let round: Vec<f64> =
        series.filter(|n| *n > min && *n <= MAX_EXTRAPOLATION * max.max(1.0)).collect();
    let stride = round.len().div_ceil(max_values - 2).max(1);
    round.into_iter().rev().step_by(stride).chain([min, max]).collect()
}

#[test]
fn an_aggregate_offers_its_list_and_both_sides_of_its_threshold() {
    use seffer_model::testing::{buy, when};

    let mut step = when("max(ids[]) > 30", vec![]);
    let input = "max(ids[])".parse().unwrap();
    let gap = seffer_model::Threshold { input, below: 29.0, above: 32.0 };
    step.action.formulas_mut()[0].evidence.thresholds.push(gap);
    let request = [("n", "1"), ("len(ids)", "one of 1 6"), ("ids[]", "one of 1 36")];
    let found = candidates(&buy(&request, vec![step]), 8);
    assert_eq!([0, 1].map(|at| found[at].variable.to_string()), ["ids[]", "len(ids)"]);
    assert!([29.0, 32.0].iter().all(|side| found[0].values.contains(&Scalar::Number(*side))));
}

#[test]
fn a_threshold_on_a_derived_list_is_offered_for_its_source() {
    use seffer_model::testing::{bind_list, buy, each_of};

    let mut step = each_of(&["some", "where some[].n > 30"], vec![]);
    let gap =
        seffer_model::Threshold { input: "some[].n".parse().unwrap(), below: 29.0, above: 32.0 };
    step.action.formulas_mut()[0].evidence.thresholds.push(gap);
    let request = [("len(parts)", "one of 1 6"), ("parts[].n", "one of 1 36")];
    let found = candidates(&buy(&request, vec![bind_list("some", &["parts", "first 3"]), step]), 8);
    assert_eq!([0, 1].map(|at| found[at].variable.to_string()), ["len(parts)", "parts[].n"]);
    assert!([29.0, 32.0].iter().all(|side| found[1].values.contains(&Scalar::Number(*side))));
}
