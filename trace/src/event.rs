//! The events that a trace consists of.

use std::borrow::Cow;

use seffer_proto::document::Alias;
use seffer_proto::wire::Digest;
use seffer_proto::{KeyId, Name, Protocol, Schema, Side, Status};
use serde::{Deserialize, Serialize};

use crate::{CallId, Problem};

/// One record of a trace. Times are nanoseconds on the trace's [`Clock`].
///
/// Schemas, taps and routes are each numbered from 0 in the order of their declarations, which may
/// come at any point before their first use.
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
    /// Gives an alias its name: a route's method, or a key in documents. The last name counts, and
    /// holds for the whole trace.
    Name { alias: Alias, name: Name },
    /// Sampling keeps only this share of the executions, which is above 0 and at most 1.
    Sampling { rate: f64 },
    /// Stores a warning for everyone who reads the trace.
    Problem(Problem),
    /// A call is passed on.
    Start(Start),
    /// A message of a call has passed.
    Message { call: CallId, time: u64, side: Side, digest: Digest<'a> },
    /// A call has ended.
    End { call: CallId, time: u64, status: Status },
    /// A call that has started could not be recorded further. A gap counts it.
    Abandon { call: CallId },
    /// The tap with this number lost calls between two times.
    Gap { tap: u32, start: u64, end: u64, lost: u64 },
    /// The callee of this tap used this much CPU time between two times. It may use `millicores`
    /// thousandths of a core, or an unknown number if that is 0.
    Cpu { tap: u32, start: u64, end: u64, used: u64, millicores: u64 },
    /// How many connections passed this tap in the whole recording.
    Connections { tap: u32, connections: Connections },
    /// The recording has ended in good order. Calls that are still open stay unfinished.
    Close { time: u64 },
}

/// The monotonic clock that times a trace. Times of different clocks cannot be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Identifies the clock and its zero, and with them the recording.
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

/// The connections that passed a tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connections {
    /// How many connections callers opened.
    pub opened: u64,
    /// How many of them were passed on unread, from their start or from some point on.
    pub unread: u64,
}

/// What all calls of one method through one tap have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The tap's number.
    pub tap: u32,
    /// The [method](seffer_proto::OperationId::method). It is provisional if there is an alias.
    pub method: Name,
    /// Stands for the final name of the method, which an [`Event::Name`] gives later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<Alias>,
    /// The protocol of the calls. Unless that is gRPC, their digests are documents.
    #[serde(default, skip_serializing_if = "Protocol::is_grpc")]
    pub protocol: Protocol,
    /// The number of the schema that the calls' digests were made with.
    pub schema: Option<u32>,
    /// Whether the calls are [background traffic](crate::Call::background).
    pub background: bool,
    /// Whether the calls are [timed by their caller](crate::Call::is_timed_by_caller).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_timed_by_caller: bool,
    /// The [weight](crate::Call::weight) of each call; none stands for 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The key of the fingerprints in the calls' digests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<KeyId>,
}

impl Route {
    /// A gRPC method without a schema that is not background traffic.
    pub fn new(tap: u32, method: Name) -> Self {
        Self {
            tap,
            method,
            alias: None,
            protocol: Protocol::Grpc,
            schema: None,
            background: false,
            is_timed_by_caller: false,
            weight: None,
            key_id: None,
        }
    }
}

/// The beginning of a call. Fields without a comment mean the same as in [`Call`](crate::Call).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "`Call` explains them")]
pub struct Start {
    pub call: CallId,
    /// When the tap passed the call on.
    pub time: u64,
    /// The number of the call's route.
    pub route: u32,
    pub waited: u64,
    pub parent: Option<CallId>,
    pub trace_id: Option<u64>,
    pub deadline: Option<u64>,
    pub dropped: bool,
    pub surplus: bool,
    pub caller_time: Option<[u64; 2]>,
    pub incomplete: bool,
}

impl Start {
    /// A start without waiting or context.
    pub fn new(call: CallId, time: u64, route: u32) -> Self {
        Self { call, time, route, ..Self::default() }
    }
}

impl Event<'_> {
    /// When the event was recorded; none if it has no time.
    pub(crate) fn time(&self) -> Option<u64> {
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

    /// Converts all times in the event to another clock.
    pub(crate) fn map_times(&mut self, convert: impl Fn(u64) -> u64) {
        match self {
            Self::Start(start) => {
                start.time = convert(start.time);
                start.deadline = start.deadline.map(&convert);
                start.caller_time = start.caller_time.map(|ends| ends.map(&convert));
            }
            Self::Message { time, .. } | Self::End { time, .. } | Self::Close { time } => {
                *time = convert(*time);
            }
            Self::Gap { start, end, .. } | Self::Cpu { start, end, .. } => {
                *start = convert(*start);
                *end = convert(*end);
            }
            _ => {}
        }
    }

    /// The bytes that a message's fields add to its record; 0 for other events.
    pub fn digest_bytes(&self) -> usize {
        match self {
            Self::Message { digest, .. } => digest.fields.map_or(0, <[u8]>::len),
            _ => 0,
        }
    }
}
