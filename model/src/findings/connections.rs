//! Reports components that open a connection for most of their calls.

use std::collections::BTreeSet;

use seffer_proto::Name;

use super::cost::{Estimator, seconds_of};
use super::{Finding, FindingKind, with_loops};
use crate::units::{count, number, whole_percent};
use crate::{Action, Behaviour, Breakdown, ConnectionCount, Step};

/// Connections are worth a finding if there are this many for each call, and this many in all.
const MIN_PER_CALL: f64 = 0.5;
const MIN_OPENED: u64 = 20;
/// From this many on, every call is taken to open one.
const NEARLY_ALL: f64 = 0.9;

pub(super) fn find(estimator: &Estimator) -> Vec<Finding> {
    let per_call = |tap: &ConnectionCount| tap.opened as f64 / tap.calls as f64;
    let taps = estimator.behaviour.connections.iter();
    let taps = taps.filter(|tap| tap.opened >= MIN_OPENED && per_call(tap) >= MIN_PER_CALL);
    // A tap counts for a whole component, whose other operations may have opened them all.
    let (own, shared): (Vec<_>, Vec<_>) =
        taps.partition(|tap| per_call(tap) >= NEARLY_ALL || is_only_caller(estimator, &tap.callee));
    let findings = [describe(estimator, &own, false), describe(estimator, &shared, true)];
    findings.into_iter().flatten().collect()
}

/// Whether no other operation of the behaviour's component calls the component `callee`.
fn is_only_caller(estimator: &Estimator, callee: &Name) -> bool {
    let own = &estimator.behaviour.operation;
    let others = estimator.model.behaviours.iter();
    let others =
        others.filter(|it| it.operation.component == own.component && it.operation != *own);
    others.flat_map(Behaviour::calls).all(|call| call.operation.component != *callee)
}

fn describe(
    estimator: &Estimator,
    taps: &[&ConnectionCount],
    is_of_component: bool,
) -> Option<Finding> {
    let Estimator { model, behaviour, .. } = *estimator;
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
    let inputs = estimator.inputs_of(sites.iter().flat_map(|(_, loops)| loops.iter().copied()));
    let mut finding =
        estimator.finding(FindingKind::ConnectionPerCall, &calls, &inputs, seconds)?;
    let opened = taps.iter().map(|tap| tap.opened).fold(0, u64::saturating_add);
    let all = taps.iter().map(|tap| tap.calls).fold(0, u64::saturating_add);
    let per_call = opened as f64 / all.max(1) as f64;
    let callees = Vec::from_iter(taps.iter().map(|tap| &*tap.callee)).join(", ");
    finding.title = if per_call >= NEARLY_ALL {
        "a new connection for each call".to_owned()
    } else {
        format!("a new connection for {} of its calls to {callees}", whole_percent(per_call))
    };
    finding.formula = format!("connections = {} * calls", number(per_call));
    let component = &behaviour.operation.component;
    let counts =
        format!("{component} opened {} for {}", count(opened, "connection"), count(all, "call"));
    finding.evidence = if is_of_component {
        format!(
            "{counts}, and a tap cannot tell in which operations; the cost is the most that any of \
             them spends right before such calls, which {} does",
            model.short_label(&behaviour.operation)
        )
    } else {
        format!(
            "{counts}; the cost is all its time right before them, so connecting takes at most that"
        )
    };
    finding.advice = "keep one client or pool for each callee, and use it for all requests".into();
    if is_of_component {
        finding.is_of_component = true;
        finding.steps.clear();
    }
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
