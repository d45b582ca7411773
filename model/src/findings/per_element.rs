//! Finds loops that make calls for each element, where one call might do for all.

use super::cost::{Estimator, seconds_of};
use super::{Finding, FindingKind, callees, growth, with_loops};
use crate::units::{count, number};
use crate::{Action, Binary, Concurrency, Domain, Expr, Loop, Rule, Step, Unary};

/// A count that nothing in the request explains stands for elements if it reaches this.
const MANY: f64 = 5.0;
/// A loop is worth a finding if it takes this share of the response time.
const MIN_SHARE: f64 = 0.05;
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
    match step.action.as_loop().map(|repeated| &repeated.domain) {
        Some(Domain::Elements(_)) => true,
        Some(Domain::Count(count)) => match &count.rule {
            Rule::Random(counts) => counts.quantile(1.0).number() >= MANY,
            Rule::Mostly { otherwise, .. } if otherwise.quantile(1.0).number() >= MANY => true,
            rule => rule.expr().is_some_and(|count| match count.literal() {
                Some(constant) => constant.number() >= MANY,
                None => counts_one_by_one(count),
            }),
        },
        Some(Domain::Parts(_) | Domain::Until { .. }) | None => false,
    }
}

/// Whether `count` goes up about as fast as something that it reads, unlike `ceil(n / 25)`.
fn counts_one_by_one(count: &Expr) -> bool {
    let is_below = |part: &Expr, limit| part.literal().is_some_and(|it| it.number() < limit);
    match count {
        Expr::Variable(_) | Expr::Aggregate { .. } => true,
        Expr::Unary(Unary::Ln | Unary::Log2 | Unary::Sqrt, _) | Expr::Binary(Binary::Mod, ..) => {
            false
        }
        Expr::Binary(Binary::Div, a, b) => is_below(b, 2.0) && counts_one_by_one(a),
        Expr::Binary(Binary::Mul, a, b) if is_below(a, 0.5) || is_below(b, 0.5) => false,
        Expr::If(_, a, b) => counts_one_by_one(a) || counts_one_by_one(b),
        _ => count.children().into_iter().any(counts_one_by_one),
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
    let entered = runs(&step);
    let iterations = runs(&repeated.body.first()?);
    let made: f64 = calls.iter().map(runs).sum();
    if made == 0.0 {
        return None;
    }
    let per_iteration = number(made / iterations);
    let seconds = |breakdown: &_| seconds_of(&own, breakdown);
    let behaviour = estimator.behaviour;
    let mut finding =
        Finding::new(FindingKind::CallPerElement, behaviour, &[step], estimator.cost(seconds)?);
    finding.calls = callees(calls);
    finding.title = format!("{} {}", how_many(made / iterations), subject(repeated));
    let counts = around.iter().chain([&step]).filter_map(|it| it.action.as_loop()).map(as_factor);
    let factors = [per_iteration].into_iter().filter(|it| it != "1").chain(counts);
    finding.formula = format!("calls = {}", factors.collect::<Vec<_>>().join(" * "));
    finding.tenfold = estimator.tenfold(&estimator.inputs_of([step]), seconds);
    if may_overlap(repeated) && iterations > entered {
        finding.saving = Some(finding.now.seconds * (1.0 - entered / iterations));
    }
    finding.evidence = format!(
        "{} such calls per request, on average over {}",
        number(made),
        count(behaviour.executions, "execution")
    );
    finding.advice = "ask for all elements in one call, or in batches".to_owned();
    if step.action.decisions().iter().any(|formula| formula.is_doubtful()) {
        let text = "what decides its iterations is not fully explained; if that is in a span, keep \
                    it with `--attribute`, and if it is in a message, put a tap on that";
        finding.warnings.push(text.to_owned());
    }
    Some(finding)
}

/// `a call`, `2 calls` or `about 3 calls`, for a mean number of them.
fn how_many(calls: f64) -> String {
    // Sampling leaves a certain number with a rounding error.
    let is_whole = (calls - calls.round()).abs() < 1e-6;
    match calls.round() as u64 {
        0 => "sometimes a call".to_owned(),
        1 if is_whole => "a call".to_owned(),
        whole => format!("{}{}", if is_whole { "" } else { "about " }, count(whole, "call")),
    }
}

/// `for each items[]`, or `in each of n iterations`.
fn subject(repeated: &Loop) -> String {
    match &repeated.domain {
        Domain::Count(count) => match &count.rule {
            Rule::Random(counts) => {
                format!("in each of up to {} iterations", number(counts.quantile(1.0).number()))
            }
            rule if rule.expr().is_some_and(|count| count.node_count() <= MAX_TITLE_NODES) => {
                format!("in each of {rule} iterations")
            }
            _ => "in each iteration of a loop".to_owned(),
        },
        domain => domain.to_string(),
    }
}

/// The iterations of a loop, written so that they can be multiplied.
fn as_factor(repeated: &Loop) -> String {
    match (&repeated.domain, growth::iterations(repeated)) {
        (_, Some(sum @ (Expr::Binary(Binary::Add | Binary::Sub, ..) | Expr::If(..)))) => {
            format!("({sum})")
        }
        (Domain::Count(count), _) => count.rule.to_string(),
        (_, Some(count)) => count.to_string(),
        (_, None) => "iterations".to_owned(),
    }
}

/// Whether the iterations wait for each other, though none needs the one before.
fn may_overlap(repeated: &Loop) -> bool {
    let leaves = |step: &Step| matches!(step.action, Action::Return { .. } | Action::Break {});
    repeated.concurrency == Concurrency::Sequential
        && repeated.updated_names().next().is_none()
        && !crate::Walk::new(&repeated.body).any(leaves)
}
