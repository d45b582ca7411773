//! Counts the calls that a component makes outside any request.
//!
//! A timer makes such calls, but so does work that goes on after the reply without its context.
//! Those before the first request and after the last are not counted: they are a start-up, or
//! belong to a request that the end of the recording cut off.

use std::collections::BTreeMap;

use seffer_model::Doubt;
use seffer_proto::{Name, OperationId};

/// Such calls raise a doubt if there are at least this many, in all and per execution.
const FEW_CALLS: f64 = 2.0;
const FEW_PER_EXECUTION: f64 = 0.01;
/// At most this many callees get a doubt, those with the most calls first.
const MAX_CALLEES: usize = 3;

type Counts = BTreeMap<OperationId, u64>;

#[derive(Default)]
pub(crate) struct Unattributed {
    /// The calls between two requests, by calling component.
    counted: BTreeMap<Name, Counts>,
    /// The calls since the latest request, for each component that served one in this recording.
    recent: BTreeMap<Name, Counts>,
}

/// How many calls a model may lack before that is a doubt of an operation with this many executions.
pub(super) fn least_for_doubt(executions: f64) -> f64 {
    FEW_CALLS.max(FEW_PER_EXECUTION * executions)
}

impl Unattributed {
    pub(super) fn add_call(&mut self, caller: &Name, callee: &OperationId) {
        if let Some(recent) = self.recent.get_mut(caller) {
            *recent.entry(callee.clone()).or_default() += 1;
        }
    }

    pub(super) fn add_request(&mut self, component: &Name) {
        for (callee, calls) in std::mem::take(self.recent.entry(component.clone()).or_default()) {
            *self.counted.entry(component.clone()).or_default().entry(callee).or_default() += calls;
        }
    }

    pub(super) fn end_recording(&mut self) {
        self.recent.clear();
    }

    /// How often `component` called each operation.
    pub(crate) fn calls(&self, component: &Name) -> impl Iterator<Item = (&OperationId, u64)> {
        self.counted.get(component).into_iter().flatten().map(|(callee, calls)| (callee, *calls))
    }

    /// The doubts of an operation of `component` that has this many `executions`.
    pub(super) fn doubts(&self, component: &Name, executions: u64) -> Vec<Doubt> {
        let least = least_for_doubt(executions as f64) as u64;
        let mut callees: Vec<_> = self.calls(component).collect();
        callees.retain(|(_, calls)| *calls >= least);
        callees.sort_by_key(|(_, calls)| std::cmp::Reverse(*calls));
        let doubt = |(callee, calls)| Doubt::unattributed(component, callee, calls);
        callees.into_iter().take(MAX_CALLEES).map(doubt).collect()
    }
}
