//! Joins each execution with its calls once their causes are known, and hands it on.

use std::collections::BTreeSet;
use std::sync::Arc;

use seffer_proto::{OperationId, Status};

use super::context::Origin;
use super::events::{Begun, Ended, Event};
use super::index::TraceIndex;
use super::routes::NumberMap;
use super::{Attributed, Cause, Flaw};
use crate::execution::{Execution, RecordedCall};

/// Jaeger and Zipkin round a span's start and its duration to this many nanoseconds.
const RESOLUTION: u64 = 1_000;

pub(super) struct ExecutionBuilder<'a> {
    index: &'a TraceIndex,
    ignored: &'a BTreeSet<OperationId>,
    /// The number of this recording's first call.
    first_number: usize,
    sink: &'a mut dyn FnMut(Attributed),
    calls: NumberMap<usize, Incomplete>,
}

/// A call that has begun, and to which more may be attributed.
struct Incomplete {
    cause: Cause,
    is_request_driven: bool,
    is_dropped: bool,
    is_ignored: bool,
    /// A reference count: one until the call is closed, and one for each child that is open.
    holds: usize,
    /// Set when the call ends.
    ended: Option<Attributed>,
    children: Vec<RecordedCall>,
    child_bytes: usize,
}

impl<'a> ExecutionBuilder<'a> {
    pub(super) fn new(
        index: &'a TraceIndex,
        ignored: &'a BTreeSet<OperationId>,
        first_number: usize,
        sink: &'a mut dyn FnMut(Attributed),
    ) -> Self {
        Self { index, ignored, first_number, sink, calls: NumberMap::default() }
    }

    pub(super) fn add(&mut self, event: Event) {
        match event {
            Event::Begun(begun) => self.begin(&begun),
            Event::Ended(ended) => self.end(ended),
            Event::Closed(number) => self.release(number),
        }
    }

    fn begin(&mut self, begun: &Begun) {
        let cause = match begun.origin {
            Origin::Known(Cause::LongLived) => Cause::LongLived,
            _ if begun.is_dropped => Cause::Dropped,
            Origin::Known(cause) => cause,
            Origin::Unknown(_) => Cause::Background,
        };
        let mut is_request_driven = cause == Cause::Outside;
        let mut is_ignored = self.ignored.contains(&begun.route.operation);
        if let Some(parent) = cause.parent() {
            let parent = self.get(parent);
            parent.holds += 1;
            is_request_driven = parent.is_request_driven;
            is_ignored |= parent.is_ignored;
        }
        let call = Incomplete {
            cause,
            is_request_driven,
            is_dropped: begun.is_dropped,
            is_ignored,
            holds: 1,
            ended: None,
            children: Vec::new(),
            child_bytes: 0,
        };
        self.calls.insert(begun.number, call);
    }

    fn end(&mut self, ended: Ended) {
        let flaw = self.flaw(&ended);
        let Ended { number, call, bytes, .. } = ended;
        let Incomplete { cause, is_request_driven, is_ignored, .. } = *self.get(number);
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
        if let Some(parent) = cause.parent().filter(|_| is_ignored) {
            self.release(parent);
        } else if let Some(parent) = cause.parent() {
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
        self.get(number).ended = Some(Attributed {
            execution,
            bytes,
            cause,
            is_request_driven,
            flaw,
            is_unfinished: call.status.is_none() && !call.background,
            names_parent: call.parent.is_some(),
            caller: call.caller,
            instance: call.instance,
            is_timed_by_caller: call.is_timed_by_caller,
            is_in_sample: !call.dropped && !call.surplus,
            is_ignored,
        });
    }

    fn flaw(&self, ended: &Ended) -> Option<Flaw> {
        let call = &ended.call;
        if ended.is_long_lived {
            None
        } else if self.index.meets_gap(call) || call.status.is_none() {
            // A status is missing if this pass stopped at a damaged message that the first skipped.
            Some(Flaw::Gap)
        } else if call.incomplete {
            Some(Flaw::Incomplete)
        } else if !ended.is_sure {
            Some(Flaw::Unsure)
        } else {
            None
        }
    }

    fn add_child(&mut self, number: usize, child: RecordedCall, bytes: usize) {
        let parent = self.get(number);
        if !parent.is_dropped {
            parent.children.push(child);
            parent.child_bytes += bytes;
        }
        self.release(number);
    }

    fn get(&mut self, number: usize) -> &mut Incomplete {
        self.calls.get_mut(&number).expect("a call is held while it is referred to")
    }

    /// Gives up one hold on a call, and hands it on if that was the last.
    fn release(&mut self, number: usize) {
        let call = self.get(number);
        call.holds -= 1;
        if call.holds == 0
            && let Some(Incomplete { ended: Some(mut ended), mut children, child_bytes, .. }) =
                self.calls.remove(&number)
        {
            put_in_order(&mut children);
            children.shrink_to_fit();
            ended.execution.children = children;
            ended.bytes += child_bytes;
            (self.sink)(ended);
        }
    }
}

/// Sorts calls by their starts, and undoes what rounding does to a sequence: a very short call seems
/// to begin with the next, and others to end just after it has begun.
fn put_in_order(calls: &mut [RecordedCall]) {
    let lasts = |call: &RecordedCall| call.end.saturating_sub(call.start) > RESOLUTION;
    calls.sort_unstable_by_key(|call| (call.start, lasts(call), call.number));
    for at in 1..calls.len() {
        let (next, call) = (calls[at].start, &mut calls[at - 1]);
        if call.start < next && call.end.saturating_sub(next) <= RESOLUTION {
            call.end = call.end.min(next);
        }
    }
}

#[test]
fn a_call_that_takes_no_time_comes_before_one_with_the_same_start() {
    let call = |number: usize, start: u64, end: u64| RecordedCall {
        number,
        operation: OperationId::new("S", "t.S/A"),
        request: Arc::new(seffer_proto::Value::Unset),
        reply: Arc::new(seffer_proto::Value::Unset),
        status: Status::OK,
        start,
        end,
        transit: 0,
    };
    let mut calls = [call(0, 5_000, 90_000), call(1, 5_000, 6_000), call(2, 5_000, 70_000)];
    put_in_order(&mut calls);
    assert_eq!(calls.map(|call| call.number), [1, 0, 2]);
}
