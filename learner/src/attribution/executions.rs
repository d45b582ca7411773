//! The last pass, which joins each execution with its calls and hands it on.

use std::collections::BTreeSet;
use std::sync::Arc;

use seffer_proto::{OperationId, Status};
use seffer_trace::Call;

use super::index::TraceIndex;
use super::routes::{Route, Routes, element_at};
use super::timers::TimerAnalysis;
use super::tracker::{Tracked, Tracker};
use super::{Attributed, Cause, Flaw};
use crate::execution::{Execution, RecordedCall};

/// An execution with guessed calls holds at most this many bytes of them. Without the limit, one
/// that never ends would collect its share of all guesses.
const MAX_GUESSED_BYTES: usize = 16 << 20;

pub(super) struct ExecutionBuilder<'a> {
    index: &'a TraceIndex,
    analysis: &'a TimerAnalysis,
    tracker: Tracker<'a, CallState>,
    /// Indexed by replica.
    counts: Vec<Counts>,
    /// The number of this recording's first call.
    first_number: usize,
    links: Links,
}

/// The counters of a replica. Their change during an execution shows what that overlaps.
#[derive(Clone, Copy, Default)]
struct Counts {
    begun: u64,
    running: u64,
    guesses: u64,
}

#[derive(Default)]
struct CallState {
    cause: Cause,
    is_request_driven: bool,
    /// The counters of its replica just after it began.
    counts: Counts,
    /// Set when the call ends.
    ended: Option<Attributed>,
    children: Vec<RecordedCall>,
    child_bytes: usize,
}

/// How the calls of each route found their parents.
#[derive(Default)]
pub(super) struct Links {
    with_context: BTreeSet<usize>,
    /// Pairs of the parent's route and the call's route.
    by_time: BTreeSet<(usize, usize)>,
}

impl<'a> ExecutionBuilder<'a> {
    pub(super) fn new(
        index: &'a TraceIndex,
        analysis: &'a TimerAnalysis,
        routes: &'a mut Routes,
        first_number: usize,
    ) -> Self {
        let tracker = Tracker::new(index, routes);
        Self { index, analysis, tracker, counts: Vec::new(), first_number, links: Links::default() }
    }

    pub(super) fn begin(&mut self, call: &Call) {
        let Some((number, mut cause)) = self.tracker.begin(call) else { return };
        let route = self.tracker.get(number).route.clone();
        let mut is_request_driven = cause == Cause::Outside;
        if let Some((at, calling)) = cause.parent().zip(route.calling) {
            let parent = self.tracker.get(at);
            if matches!(cause, Cause::FeatureScope(_)) {
                self.links.with_context.insert(route.number);
            } else if !parent.dropped {
                if self.analysis.is_timer(call, calling.endpoint, parent.route.serving.endpoint) {
                    cause = Cause::Background;
                } else {
                    self.links.by_time.insert((parent.route.number, route.number));
                }
            }
            if cause != Cause::Background {
                is_request_driven = parent.state.is_request_driven;
                self.tracker.hold(at);
            }
            element_at(&mut self.counts, calling.replica).guesses +=
                u64::from(matches!(cause, Cause::Guess(_)));
        }
        let counts = element_at(&mut self.counts, route.serving.replica);
        if cause != Cause::LongLived {
            counts.begun += 1;
            counts.running += 1;
        }
        self.tracker.get(number).state =
            CallState { cause, is_request_driven, counts: *counts, ..CallState::default() };
    }

    pub(super) fn end(&mut self, call: Call) {
        let Some(number) = self.tracker.end(&call) else { return };
        let tracked = self.tracker.get(number);
        let CallState { cause, is_request_driven, counts: before, .. } = tracked.state;
        let replica = tracked.route.serving.replica;
        let now = &mut self.counts[replica];
        now.running -= u64::from(cause != Cause::LongLived);
        // Where time decides, every execution that overlaps another is in doubt, whether or not it
        // made a call: keeping those that made none would make calls look rarer than they are.
        let overlaps = before.running > 1 || now.begun > before.begun;
        let is_guessed = now.guesses > before.guesses;
        let flaw = if cause == Cause::LongLived {
            None
        } else if is_guessed || overlaps && self.analysis.relies_on_time(replica) {
            Some(Flaw::Overlap)
        } else if self.index.meets_gap(&call) || call.status.is_none() {
            // A status is missing if this pass stopped at a damaged message that the first skipped.
            Some(Flaw::Gap)
        } else if call.incomplete {
            Some(Flaw::Incomplete)
        } else {
            None
        };

        let recorded = RecordedCall {
            number: self.first_number + number,
            status: call.status.unwrap_or(Status::UNKNOWN),
            operation: call.operation,
            request: Arc::new(call.request),
            reply: Arc::new(call.reply),
            start: call.start,
            end: call.end,
            transit: 0,
        };
        let bytes = recorded.footprint();
        if let Some(parent) = cause.parent() {
            let seen = call.caller_time.unwrap_or(call.start..call.end);
            let served = (call.end - call.start).saturating_add(call.waited);
            let transit = seen.end.saturating_sub(seen.start).saturating_sub(served);
            let child =
                RecordedCall { start: seen.start, end: seen.end, transit, ..recorded.clone() };
            self.add_child(parent, child, bytes);
        }
        let execution = Execution {
            number: recorded.number as u32,
            weight: call.weight,
            call: recorded,
            children: Vec::new(),
        };
        self.tracker.get(number).state.ended = Some(Attributed {
            execution,
            bytes,
            cause,
            is_request_driven,
            flaw,
            names_parent: call.parent.is_some(),
            caller: call.caller,
            instance: call.instance,
            is_in_sample: !call.dropped && !call.surplus,
        });
    }

    fn add_child(&mut self, number: usize, child: RecordedCall, bytes: usize) {
        let Tracked { state, route, dropped, .. } = self.tracker.get(number);
        let is_guessed = || {
            let running = || self.counts[route.serving.replica].guesses > state.counts.guesses;
            state.ended.as_ref().map_or_else(running, |ended| ended.flaw.is_some())
        };
        let is_full = state.child_bytes > MAX_GUESSED_BYTES && is_guessed();
        if !*dropped && !is_full {
            state.children.push(child);
            state.child_bytes += bytes;
        }
        self.tracker.release(number);
    }

    /// Hands on the calls that are complete.
    pub(super) fn drain(&mut self, sink: &mut dyn FnMut(Attributed)) {
        while let Some(Tracked { state, .. }) = self.tracker.next_closed() {
            let CallState { ended: Some(mut ended), mut children, child_bytes, .. } = state else {
                continue;
            };
            children.sort_unstable_by_key(|child| (child.start, child.number));
            children.shrink_to_fit();
            ended.execution.children = children;
            ended.bytes += child_bytes;
            sink(ended);
        }
        #[cfg(test)]
        super::tests::MOST_HELD.set(super::tests::MOST_HELD.get().max(self.tracker.held()));
    }

    pub(super) fn finish(mut self, sink: &mut dyn FnMut(Attributed)) -> Links {
        self.tracker.finish();
        self.drain(sink);
        self.links
    }
}

impl Links {
    /// Finds the operations that never get context from a component that otherwise sends it, as the
    /// calls of an irregular timer would. Each comes second in a pair with an operation that its
    /// calls were attributed to by time.
    pub(super) fn suspected_timers(&self, routes: &Routes) -> BTreeSet<(OperationId, OperationId)> {
        let is_suspect = |route: &Route| {
            let traced = self.with_context.iter().map(|&number| &routes.all[number]);
            let mut sent = traced.filter(|other| other.caller == route.caller).peekable();
            sent.peek().is_some() && sent.all(|other| other.operation != route.operation)
        };
        let operation = |number: usize| routes.all[number].operation.clone();
        let suspected_timers =
            self.by_time.iter().filter(|(_, call)| is_suspect(&routes.all[*call]));
        suspected_timers.map(|&(parent, call)| (operation(parent), operation(call))).collect()
    }
}
