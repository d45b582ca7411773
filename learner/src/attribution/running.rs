//! The executions that are running in each replica, as time moves forward.

use std::collections::HashMap;

use seffer_proto::{Call, Name};

/// A component, and its instance if the taps name them.
pub(super) type Replica<'a> = (&'a Name, Option<&'a Name>);

pub(super) fn serving(call: &Call) -> Replica<'_> {
    (&call.operation.component, call.instance.as_ref())
}

pub(super) fn calling(call: &Call) -> Option<Replica<'_>> {
    Some((call.caller.as_ref()?, call.caller_instance.as_ref()))
}

pub(super) struct Running<'a> {
    calls: &'a [Call],
    /// Positions in `calls`, among them some that have ended since the last look.
    begun: HashMap<Replica<'a>, Vec<usize>>,
}

impl<'a> Running<'a> {
    pub(super) fn new(calls: &'a [Call]) -> Self {
        Self { calls, begun: HashMap::new() }
    }

    pub(super) fn begin(&mut self, at: usize) {
        self.begun.entry(serving(&self.calls[at])).or_default().push(at);
    }

    /// `now` must not be earlier than it was at the last call.
    pub(super) fn within(&mut self, replica: Replica<'a>, now: u64) -> &[usize] {
        let begun = self.begun.entry(replica).or_default();
        begun.retain(|&at| self.calls[at].end > now);
        begun
    }
}
