//! Reports the calls that repeat an earlier one of the same execution. A write or a poll is repeated
//! on purpose.

use super::cost::{Estimator, seconds_of};
use super::effects::is_write;
use super::{Finding, FindingKind, with_loops};
use crate::units::{count, number, percent};
use crate::{Breakdown, Domain, RepeatedCalls, Step};

/// Repeats are worth a finding if they take this share of the response time.
const MIN_SHARE: f64 = 0.02;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let findings = estimator.behaviour.repeats.iter().filter_map(|it| describe(estimator, it));
    findings.filter(|finding| finding.reaches(MIN_SHARE)).collect()
}

/// Whether `step` is a loop that goes on until something has happened.
fn may_poll(step: &Step) -> bool {
    step.action.as_loop().is_some_and(|repeated| {
        matches!(repeated.domain, Domain::Until { .. }) || Step::any_breaks(&repeated.body)
    })
}

fn describe(estimator: &Estimator, repeats: &RepeatedCalls) -> Option<Finding> {
    let Estimator { model, behaviour, .. } = *estimator;
    let mut sites = with_loops(&behaviour.steps);
    sites
        .retain(|(step, _)| step.action.as_call().is_some_and(|it| it.operation == repeats.callee));
    let loops = || sites.iter().flat_map(|(_, loops)| loops.iter().copied());
    if is_write(&repeats.callee) || loops().any(may_poll) {
        return None;
    }
    let steps: Vec<&Step> = sites.iter().map(|(step, _)| *step).collect();
    let runs = |breakdown: &Breakdown| -> f64 {
        steps.iter().map(|step| breakdown.of_step(step).runs).sum()
    };
    let calls = runs(estimator.now()?);
    let share = Some(repeats.calls / calls).filter(|share| share.is_finite())?.min(1.0);
    let seconds = |breakdown: &_| share * seconds_of(&steps, breakdown);

    let inputs = estimator.inputs_of(loops());
    let mut finding = estimator.finding(FindingKind::RepeatedCalls, &steps, &inputs, seconds)?;
    finding.title = format!("identical calls of {}", model.short_label(&repeats.callee));
    finding.formula =
        format!("repeats = {} of {} calls per request", number(repeats.calls), number(calls));
    finding.evidence = format!(
        "{} of {} sent a request again, and got the same reply",
        percent(repeats.executions),
        count(behaviour.executions, "execution")
    );
    finding.advice =
        "keep the first reply for the rest of the request, unless their headers differ".to_owned();
    Some(finding)
}
