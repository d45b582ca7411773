//! The executions that are running in each component, as time moves forward.

use std::collections::HashMap;

use seffer_proto::{Call, Name};

pub(super) struct Running<'a> {
    calls: &'a [Call],
    /// Positions in `calls`, among them some that have ended since the last look.
    begun: HashMap<&'a Name, Vec<usize>>,
}

impl<'a> Running<'a> {
    pub(super) fn new(calls: &'a [Call]) -> Self {
        Self { calls, begun: HashMap::new() }
    }

    pub(super) fn begin(&mut self, at: usize) {
        self.begun.entry(&self.calls[at].operation.component).or_default().push(at);
    }

    /// `now` must not be earlier than it was at the last call.
    pub(super) fn in_component(&mut self, component: &'a Name, now: u64) -> &[usize] {
        let begun = self.begun.entry(component).or_default();
        begun.retain(|&at| self.calls[at].end > now);
        begun
    }
}
