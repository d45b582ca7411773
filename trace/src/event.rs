//! What a trace consists of.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::CallId;
use seffer_proto::wire::Digest;
use seffer_proto::{Name, Schema, Side, Status};

/// One record of a trace. Times are nanoseconds on the trace's [`Clock`].
///
/// Schemas, taps and routes are each numbered from 0 as they appear, at any point before their use.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants' comments explain their fields")]
pub enum Event<'a> {
    /// Names the clock.
    Clock(Clock),
    /// Declares a schema.
    Schema(Cow<'a, Schema>),
    /// Declares a tap.
    Tap(Tap),
    /// Declares a method at a tap.
    Route(Route),
    /// Only this share of the executions is kept, above 0 and at most 1.
    Sampling { rate: f64 },
    /// What was missing or in doubt when the trace was joined, worded for the user.
    Problem(Name),
    /// A call is passed on.
    Start(Start),
    /// A message of a call has passed.
    Message { call: CallId, time: u64, side: Side, digest: Digest<'a> },
    /// A call has ended.
    End { call: CallId, time: u64, status: Status },
    /// A call that has started could not be recorded further. A gap counts it.
    Abandon { call: CallId },
    /// The tap of this number lost calls between two times.
    Gap { tap: u32, start: u64, end: u64, lost: u64 },
    /// The callee of this tap used this much CPU time between two times.
    Cpu { tap: u32, start: u64, end: u64, used: u64 },
    /// The recording has ended in good order. Calls that are still open stay unfinished.
    Close { time: u64 },
}

/// The monotonic clock that times a trace. Times of different clocks cannot be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Unique to the clock and its zero.
    pub name: Name,
    /// The wall time at its zero, in nanoseconds since 1970.
    pub unix_nanos: u64,
}

impl Clock {
    /// The clock `name`, which read zero at `unix_nanos`.
    pub fn new(name: Name, unix_nanos: u64) -> Self {
        Self { name, unix_nanos }
    }
}

/// A place where calls are observed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tap {
    /// The calling component; none for calls from outside.
    pub caller: Option<Name>,
    /// The called component.
    pub callee: Name,
    /// The replica of the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_instance: Option<Name>,
    /// The replica of the callee.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Name>,
}

impl Tap {
    /// The tap from `caller` to `callee`.
    pub fn new(caller: Option<Name>, callee: Name) -> Self {
        Self { caller, callee, caller_instance: None, instance: None }
    }
}

/// What all calls of one method through one tap have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The tap's number.
    pub tap: u32,
    /// `pkg.Service/Method`.
    pub method: Name,
    /// The number of the schema that the calls' digests were made with.
    pub schema: Option<u32>,
    /// As [`Call::background`](crate::Call::background).
    pub background: bool,
    /// As [`Call::weight`](crate::Call::weight); none for 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
}

impl Route {
    /// A method without a schema that is not background traffic.
    pub fn new(tap: u32, method: Name) -> Self {
        Self { tap, method, schema: None, background: false, weight: None }
    }
}

/// The beginning of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Start {
    /// The call.
    pub call: CallId,
    /// When it was passed on.
    pub time: u64,
    /// The number of its route.
    pub route: u32,
    /// As [`Call::waited`](crate::Call::waited).
    pub waited: u64,
    /// As [`Call::parent`](crate::Call::parent).
    pub parent: Option<CallId>,
    /// As [`Call::trace_id`](crate::Call::trace_id).
    pub trace_id: Option<u64>,
    /// As [`Call::deadline`](crate::Call::deadline).
    pub deadline: Option<u64>,
    /// As [`Call::dropped`](crate::Call::dropped).
    pub dropped: bool,
    /// As [`Call::surplus`](crate::Call::surplus).
    pub surplus: bool,
    /// The ends of [`Call::caller_time`](crate::Call::caller_time).
    pub caller_time: Option<[u64; 2]>,
    /// As [`Call::incomplete`](crate::Call::incomplete).
    pub incomplete: bool,
}

impl Start {
    /// A start without waiting or context.
    pub fn new(call: CallId, time: u64, route: u32) -> Self {
        let (parent, trace_id, deadline, dropped, surplus) = Default::default();
        let (waited, caller_time, incomplete) = Default::default();
        Self {
            call,
            time,
            route,
            waited,
            parent,
            trace_id,
            deadline,
            dropped,
            surplus,
            caller_time,
            incomplete,
        }
    }
}

impl Event<'_> {
    /// When it was recorded; none for a declaration.
    pub(super) fn time(&self) -> Option<u64> {
        match *self {
            Self::Start(Start { time, .. })
            | Self::Message { time, .. }
            | Self::End { time, .. }
            | Self::Close { time }
            | Self::Gap { end: time, .. }
            | Self::Cpu { end: time, .. } => Some(time),
            _ => None,
        }
    }

    /// Puts it on another clock.
    pub(super) fn retime(&mut self, to: impl Fn(u64) -> u64) {
        match self {
            Self::Start(start) => {
                start.time = to(start.time);
                start.deadline = start.deadline.map(&to);
                start.caller_time = start.caller_time.map(|ends| ends.map(&to));
            }
            Self::Message { time, .. } | Self::End { time, .. } | Self::Close { time } => {
                *time = to(*time);
            }
            Self::Gap { start, end, .. } | Self::Cpu { start, end, .. } => {
                (*start, *end) = (to(*start), to(*end));
            }
            _ => {}
        }
    }

    /// The bytes that a message's fields add to its record; 0 for other events.
    pub fn digest_len(&self) -> usize {
        match self {
            Self::Message { digest, .. } => digest.fields.map_or(0, <[u8]>::len),
            _ => 0,
        }
    }
}

/// Ends each [problem](Event::Problem) that is about the share of traces that sampling kept.
pub(super) const SAMPLING_REMEDY: &str =
    "give import or collect the share that was kept, with --sampled";
