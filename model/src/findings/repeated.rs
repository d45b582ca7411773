//! Reports the calls that repeat an earlier one of the same execution.

use super::cost::{Estimator, seconds_of};
use super::{Finding, FindingKind, with_loops};
use crate::units::{count, number, percent};
use crate::{RepeatedCalls, Step};

/// Repeats are worth a finding if they take this share of the response time.
const MIN_SHARE: f64 = 0.02;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let findings = estimator.behaviour.repeats.iter().filter_map(|it| describe(estimator, it));
    findings.filter(|finding| finding.reaches(MIN_SHARE)).collect()
}

fn describe(estimator: &Estimator, repeats: &RepeatedCalls) -> Option<Finding> {
    let Estimator { model, behaviour, .. } = *estimator;
    let mut sites = with_loops(&behaviour.steps);
    sites
        .retain(|(step, _)| step.action.as_call().is_some_and(|it| it.operation == repeats.callee));
    let steps: Vec<&Step> = sites.iter().map(|(step, _)| *step).collect();
    let runs = |breakdown: &crate::Breakdown| -> f64 {
        steps.iter().map(|step| breakdown.of_step(step).runs).sum()
    };
    let calls = runs(estimator.now()?);
    let share = Some(repeats.calls / calls).filter(|share| share.is_finite())?.min(1.0);
    let seconds = |breakdown: &_| share * seconds_of(&steps, breakdown);

    let mut finding =
        Finding::new(FindingKind::RepeatedCalls, behaviour, &steps, estimator.cost(seconds)?);
    finding.title = format!("identical calls of {}", model.short_label(&repeats.callee));
    finding.formula =
        format!("repeats = {} of {} calls per request", number(repeats.calls), number(calls));
    let loops = sites.iter().flat_map(|(_, loops)| loops.iter().copied());
    finding.tenfold = estimator.tenfold(&estimator.inputs_of(loops), seconds);
    finding.evidence = format!(
        "{} of {} sent a request again, and got the same reply",
        percent(repeats.executions),
        count(behaviour.executions, "execution")
    );
    finding.advice = "keep the first reply for the rest of the request".to_owned();
    Some(finding)
}
