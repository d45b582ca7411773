//! Holds each call from its beginning until nothing more can be attributed to it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use seffer_trace::{Call, CallId};

use super::Cause;
use super::index::TraceIndex;
use super::routes::{NumberMap, Route, Routes, element_at};
use super::running::Running;

/// A call, with the state that a pass keeps for it.
pub(super) struct Tracked<T> {
    pub(super) route: Rc<Route>,
    pub(super) start: u64,
    pub(super) dropped: bool,
    pub(super) state: T,
    id: CallId,
    is_open: bool,
    /// A reference count: one while later calls may name it, and one for each [`Tracker::hold`].
    holds: usize,
}

pub(super) struct Tracker<'a, T> {
    index: &'a TraceIndex,
    routes: &'a mut Routes,
    begun: usize,
    calls: NumberMap<usize, Tracked<T>>,
    numbers: NumberMap<CallId, usize>,
    /// Indexed by replica.
    running: Vec<Running>,
    /// The calls that have ended, as pairs of [`TraceIndex::named_until`] and their number.
    ended: BinaryHeap<Reverse<(usize, usize)>>,
    closed: Vec<Tracked<T>>,
}

impl<'a, T: Default> Tracker<'a, T> {
    pub(super) fn new(index: &'a TraceIndex, routes: &'a mut Routes) -> Self {
        let (calls, numbers, running, ended, closed) = Default::default();
        Self { index, routes, begun: 0, calls, numbers, running, ended, closed }
    }

    /// Returns the call's number and its cause, without regard to timers. Returns `None` if the
    /// trace loses the call before it ends.
    pub(super) fn begin(&mut self, call: &Call) -> Option<(usize, Cause)> {
        let number = self.begun;
        self.begun += 1;
        if self.index.is_abandoned(number) {
            return None;
        }
        let route = self.routes.of(call);
        let named = call.parent.and_then(|id| self.numbers.get(&id).copied()).filter(|parent| {
            Some(&self.calls[parent].route.operation.component) == call.caller.as_ref()
        });
        let cause = match (route.calling, named) {
            _ if self.index.is_long_lived(number) => Cause::LongLived,
            _ if call.dropped => Cause::Dropped,
            (None, _) => Cause::Outside,
            (_, Some(parent)) if self.index.is_long_lived(parent) => Cause::Background,
            (_, Some(parent)) => Cause::FeatureScope(parent),
            (Some(caller), None) => {
                element_at(&mut self.running, caller.replica).cause_of(number, call)
            }
        };
        if cause != Cause::LongLived {
            element_at(&mut self.running, route.serving.replica).begin(number, call);
        }
        let Call { id, start, dropped, .. } = *call;
        let tracked =
            Tracked { route, start, dropped, state: T::default(), id, is_open: true, holds: 1 };
        self.numbers.insert(id, number);
        self.calls.insert(number, tracked);
        Some((number, cause))
    }

    /// Returns the call's number, or `None` if the call is not open.
    pub(super) fn end(&mut self, call: &Call) -> Option<usize> {
        let number = *self.numbers.get(&call.id)?;
        let tracked = self.calls.get_mut(&number).filter(|tracked| tracked.is_open)?;
        tracked.is_open = false;
        element_at(&mut self.running, tracked.route.serving.replica).end(number);
        self.ended.push(Reverse((self.index.named_until(call.id, self.begun), number)));
        Some(number)
    }

    /// The call must not have closed.
    pub(super) fn get(&mut self, number: usize) -> &mut Tracked<T> {
        self.calls.get_mut(&number).expect("a call is held while it is referred to")
    }

    /// Keeps a call from closing until it is [released](Self::release).
    pub(super) fn hold(&mut self, number: usize) {
        self.get(number).holds += 1;
    }

    pub(super) fn release(&mut self, number: usize) {
        let tracked = self.get(number);
        tracked.holds -= 1;
        if tracked.holds == 0 {
            let id = tracked.id;
            if self.numbers.get(&id) == Some(&number) {
                self.numbers.remove(&id);
            }
            self.closed.extend(self.calls.remove(&number));
        }
    }

    /// Says that no more calls begin.
    pub(super) fn finish(&mut self) {
        self.begun = usize::MAX;
    }

    /// Takes a call that has ended, is not held, and that no later call names.
    pub(super) fn next_closed(&mut self) -> Option<Tracked<T>> {
        while let Some(&Reverse((_, number))) = self.ended.peek().filter(|e| e.0.0 <= self.begun) {
            self.ended.pop();
            self.release(number);
        }
        self.closed.pop()
    }

    #[cfg(test)]
    pub(super) fn held(&self) -> usize {
        self.calls.len()
    }
}
