//! Reports components that open a connection for most of their calls.

use std::collections::BTreeSet;

use super::cost::{Estimator, seconds_of};
use super::{Finding, FindingKind, with_loops};
use crate::units::{count, number};
use crate::{Action, Behaviour, Breakdown, Step};

/// Connections are opened for each call if there are this many for each, and this many in all.
const MIN_PER_CALL: f64 = 0.5;
const MIN_OPENED: u64 = 20;

pub(super) fn find(estimator: &Estimator) -> Option<Finding> {
    let behaviour = estimator.behaviour;
    let mut taps = Vec::from_iter(&behaviour.connections);
    taps.retain(|it| it.opened >= MIN_OPENED && it.opened as f64 >= MIN_PER_CALL * it.calls as f64);
    let is_affected = |step: &Step| {
        let call = step.action.as_call();
        call.is_some_and(|call| taps.iter().any(|tap| tap.callee == call.operation.component))
    };
    let mut sites = with_loops(&behaviour.steps);
    sites.retain(|(step, _)| is_affected(step));
    let calls: Vec<&Step> = sites.iter().map(|(step, _)| *step).collect();
    if calls.is_empty() {
        return None;
    }

    // A tap sees a call begin once its connection is open, so connecting is among the caller's time.
    let before = work_before(behaviour, is_affected);
    let seconds = |breakdown: &Breakdown| seconds_of(&before, breakdown) + breakdown.transit;
    let mut finding =
        Finding::new(FindingKind::ConnectionPerCall, behaviour, &calls, estimator.cost(seconds)?);
    let opened: u64 = taps.iter().map(|tap| tap.opened).sum();
    let all: u64 = taps.iter().map(|tap| tap.calls).sum();
    finding.title = "a new connection for each call".to_owned();
    finding.formula =
        format!("connections = {} * calls", number(opened as f64 / all.max(1) as f64));
    let loops = sites.iter().flat_map(|(_, loops)| loops.iter().copied());
    finding.tenfold = estimator.tenfold(&estimator.inputs_of(loops), seconds);
    finding.evidence = format!(
        "{} opened {} for {}; the cost is all its time right before them, so connecting takes at \
         most that",
        behaviour.operation.component,
        count(opened, "connection"),
        count(all, "call")
    );
    finding.advice = "keep one client or pool for each callee, and use it for all requests".into();
    Some(finding)
}

/// The steps of own time after which the next call is one that `is_affected`.
fn work_before(behaviour: &Behaviour, is_affected: impl Fn(&Step) -> bool) -> Vec<&Step> {
    let mut before = Vec::new();
    let mut since_last_call = Vec::new();
    for step in behaviour.walk() {
        match step.action {
            Action::Work { .. } => since_last_call.push(step),
            Action::Call(_) if is_affected(step) => before.append(&mut since_last_call),
            Action::Call(_) => since_last_call.clear(),
            _ => {}
        }
    }
    before
}

/// Drops each ranked finding whose connections an earlier one has named. They are counted for a
/// whole component, which would otherwise have the finding in all its operations.
pub(super) fn keep_costliest(findings: &mut Vec<Finding>) {
    let mut named = BTreeSet::new();
    findings.retain(|finding| {
        if finding.kind != FindingKind::ConnectionPerCall {
            return true;
        }
        let before = named.len();
        let caller = &finding.operation.component;
        named.extend(finding.calls.iter().map(|callee| (caller.clone(), callee.component.clone())));
        named.len() > before
    });
}
