//! Finds loops that make calls for each element, where one call might do for all.

use seffer_proto::Aspect;

use super::cost::{Estimator, seconds_of};
use super::effects::in_transaction;
use super::{Finding, FindingKind, callees, growth, with_loops};
use crate::units::{self, count, number};
use crate::{Action, Binary, Concurrency, Domain, Expr, Loop, Rule, Step, Unary, Walk};

/// A loop stands for elements only if it can run this often.
const MANY: f64 = 5.0;
/// A count has more iterations than this for each unit of its input, or else it is one of batches.
const MIN_SLOPE: f64 = 0.2;
/// A count that scatters is one of elements that chance lets through, as the misses of a cache are.
const MIN_NOISY_SLOPE: f64 = 0.05;
/// A loop is worth a finding if its calls take this share of the response time. It is low, as calls
/// often cost own time too, which cannot be told from other work.
const MIN_SHARE: f64 = 0.02;
/// A count with more nodes than this is left to the formula.
const MAX_TITLE_NODES: usize = 3;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let steps = with_loops(&estimator.behaviour.steps);
    let loops = steps.iter().filter(|(step, _)| is_per_element(step));
    let findings = loops.filter_map(|(step, around)| describe(estimator, step, around));
    findings.filter(|finding| finding.reaches(MIN_SHARE)).collect()
}

/// Whether `step` is a loop with an iteration for each of something. Batches are not.
fn is_per_element(step: &Step) -> bool {
    let Some(repeated) = step.action.as_loop() else { return false };
    let can_be_many = |count: &Expr| upper_bound(count, repeated) >= MANY;
    let rule = match &repeated.domain {
        Domain::Elements(_) => {
            return growth::iterations(repeated).is_none_or(|it| can_be_many(&it));
        }
        Domain::Parts(_) | Domain::Until { .. } => return false,
        Domain::Count(count) => &count.rule,
    };
    if let Rule::Random(counts) | Rule::Mostly { otherwise: counts, .. } = rule
        && counts.quantile(1.0).number() >= MANY
    {
        return true;
    }
    let least = if matches!(rule, Rule::Noisy { .. }) { MIN_NOISY_SLOPE } else { MIN_SLOPE };
    rule.expr().is_some_and(|it| can_be_many(it) && (rule.is_independent() || slope(it) > least))
}

/// A number that `count`, which is a part of the count of a loop, cannot pass.
fn upper_bound(count: &Expr, repeated: &Loop) -> f64 {
    let of = |part: &Expr| upper_bound(part, repeated);
    if let Some(constant) = count.literal() {
        return constant.number();
    }
    match count {
        Expr::Variable(_) if growth::is_flag(repeated, count) => 1.0,
        Expr::Binary(op, ..) if op.is_comparison() => 1.0,
        Expr::Binary(Binary::Min, a, b) => of(a).min(of(b)),
        Expr::Binary(Binary::Max, a, b) | Expr::If(_, a, b) => of(a).max(of(b)),
        Expr::Binary(Binary::Add, a, b) => of(a) + of(b),
        Expr::Binary(Binary::Mul, a, b) => (of(a) * of(b)).abs(),
        _ => f64::INFINITY,
    }
}

/// About how much `count` goes up for each unit of what it reads. It is 0 for `ceil(n / 2)`, as
/// rounding up is how batches are counted.
fn slope(count: &Expr) -> f64 {
    let constant = |part: &Expr| part.literal().map(|it| it.number());
    match count {
        Expr::Variable(_) | Expr::Aggregate { .. } => 1.0,
        Expr::Unary(Unary::Ln | Unary::Log2 | Unary::Sqrt, _) | Expr::Binary(Binary::Mod, ..) => {
            0.0
        }
        Expr::Unary(Unary::Ceil, a) => Some(slope(a)).filter(|it| *it > 0.5).unwrap_or(0.0),
        Expr::Binary(Binary::Div, a, b) => constant(b).map_or(0.0, |divisor| slope(a) / divisor),
        Expr::Binary(Binary::Mul, a, b) => {
            constant(a).or(constant(b)).unwrap_or(1.0) * slope(a).max(slope(b))
        }
        Expr::If(_, a, b) => slope(a).max(slope(b)),
        _ => count.children().into_iter().map(slope).fold(0.0, f64::max),
    }
}

fn describe(estimator: &Estimator, step: &Step, around: &[&Step]) -> Option<Finding> {
    let repeated = step.action.as_loop()?;
    // The steps of an inner loop over elements belong to that loop's finding.
    let inside = with_loops(&repeated.body).into_iter();
    let own = inside.filter(|(_, loops)| !loops.iter().copied().any(is_per_element));
    let own: Vec<&Step> = own.map(|it| it.0).filter(|it| it.action.blocks().is_empty()).collect();
    let calls: Vec<&Step> =
        own.iter().copied().filter(|it| it.action.as_call().is_some()).collect();
    if calls.is_empty() {
        return None;
    }

    let now = estimator.now()?;
    let runs = |step: &&Step| now.of_step(step).runs;
    let iterations = runs(&repeated.body.first()?);
    let made: f64 = calls.iter().map(runs).sum();
    // Calls that nothing waits for cost no response time, however many they are.
    if seconds_of(&calls, now) == 0.0 {
        return None;
    }
    let behaviour = estimator.behaviour;
    let seconds = |breakdown: &_| seconds_of(&calls, breakdown);
    let inputs = estimator.inputs_of([step]);
    let mut finding = estimator.finding(FindingKind::CallPerElement, &[step], &inputs, seconds)?;
    finding.title = title(repeated, made / iterations);
    let loops = around.iter().chain([&step]).filter_map(|it| it.action.as_loop());
    finding.formula = format!("calls = {}", formula(made / iterations, &Vec::from_iter(loops)));
    let in_transaction = in_transaction(behaviour);
    let entered = now.of_step(step).busy_runs;
    if may_overlap(repeated)
        && calls.iter().all(|call| !in_transaction.contains(&call.id))
        && iterations > entered
    {
        finding.saving = Some(finding.now.seconds * (1.0 - entered / iterations));
    }
    finding.calls = callees(calls);
    finding.evidence = format!(
        "{} such calls per request, on average over {}",
        number(made),
        count(behaviour.executions, "execution")
    );
    let own_time = seconds_of(&own, now) - finding.now.seconds;
    if own_time >= MIN_SHARE * now.seconds() {
        let own_time = units::seconds(own_time);
        finding.evidence += &format!("; the loop also has {own_time} of own time");
    }
    finding.advice = "ask for all elements in one call, or in batches".to_owned();
    if step.action.decisions().iter().any(|formula| formula.is_doubtful()) {
        let text = "what decides its iterations is not fully explained; if that is in a span, keep \
                    it with `--attribute`, and if it is in a message, put a tap on that";
        finding.warnings.push(text.to_owned());
    }
    Some(finding)
}

/// Names a loop whose iterations make this many `calls` on average.
fn title(repeated: &Loop, calls: f64) -> String {
    // Sampling leaves a certain number with a rounding error.
    let is_whole = (calls - calls.round()).abs() < 1e-6;
    let amount = match calls.round() as u64 {
        0 | 1 if calls < 1.05 => "a call".to_owned(),
        0 | 1 => "a call or more".to_owned(),
        whole => format!("{}{}", if is_whole { "" } else { "about " }, count(whole, "call")),
    };
    let which = |noun: &str| match calls {
        ..0.5 => format!("some {noun}s"),
        0.5..0.95 => format!("most {noun}s"),
        _ => format!("each {noun}"),
    };
    let for_elements =
        |list: &dyn std::fmt::Display| format!("{amount} for {} of {list}", which("element"));
    let how_often = match &repeated.domain {
        Domain::Elements(list) => return for_elements(list),
        Domain::Count(count) => match &count.rule {
            Rule::Exact(Expr::Variable(read)) if read.aspect == Aspect::Len => {
                return for_elements(&read.path);
            }
            Rule::Random(counts) => {
                format!(" that runs up to {} times", number(counts.quantile(1.0).number()))
            }
            rule => match rule.expr() {
                Some(count) if count.node_count() <= MAX_TITLE_NODES => {
                    format!(" that runs {rule} times")
                }
                count => count.and_then(growth::steepest).map_or(String::new(), |(input, _)| {
                    format!(" that grows with {}", Expr::from(input.clone()))
                }),
            },
        },
        Domain::Parts(_) | Domain::Until { .. } => String::new(),
    };
    format!("a loop{how_often} makes {amount} in {}", which("iteration"))
}

/// The product of the `calls` in an iteration and the iterations of all `loops` around them.
fn formula(calls: f64, loops: &[&Loop]) -> String {
    let calls = Some(number(calls)).filter(|calls| calls != "1");
    let is_product = calls.is_some() || loops.len() > 1;
    let factor = |repeated: &&Loop| match (&repeated.domain, growth::iterations(repeated)) {
        (_, Some(sum @ (Expr::Binary(Binary::Add | Binary::Sub, ..) | Expr::If(..))))
            if is_product =>
        {
            format!("({sum})")
        }
        (Domain::Count(count), _) => count.rule.to_string(),
        (_, Some(count)) => count.to_string(),
        (_, None) => "iterations".to_owned(),
    };
    Vec::from_iter(calls.into_iter().chain(loops.iter().map(factor))).join(" * ")
}

/// Whether the iterations wait for each other, though none needs the one before.
fn may_overlap(repeated: &Loop) -> bool {
    let leaves = |step: &Step| matches!(step.action, Action::Return { .. } | Action::Break {});
    repeated.concurrency == Concurrency::Sequential
        && repeated.updated_names().next().is_none()
        && !Walk::new(&repeated.body).any(leaves)
}
