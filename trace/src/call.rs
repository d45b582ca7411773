//! Whole calls, as the learner and `inspect` see them.

use std::ops::Range;

use seffer_proto::{KeyId, Name, OperationId, Protocol, Schema, Status, Value};
use serde::{Deserialize, Serialize};

/// Identifies a call. The chance that two recordings share an id is negligible.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct CallId(pub u64);

/// One call through a tap. Times are nanoseconds since the recording began.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The id that the tap put into `baggage`.
    pub id: CallId,
    /// The calling component; none for a call from outside.
    pub caller: Option<Name>,
    /// What was called.
    pub operation: OperationId,
    /// What the call was made in.
    pub protocol: Protocol,
    /// Which replica of the caller made the call, if the taps name them.
    pub caller_instance: Option<Name>,
    /// Which replica of the callee served it.
    pub instance: Option<Name>,
    /// When the tap passed the call on.
    pub start: u64,
    /// When the tap saw it end, or the recording ended.
    pub end: u64,
    /// How long the tap held the call back before `start`.
    pub waited: u64,
    /// How it ended; none if it was still open when the recording ended.
    pub status: Option<Status>,
    /// The characterisation of the request, which is a [`Value::Message`].
    pub request: Value,
    /// The characterisation of the reply; [`Value::Unset`] if a unary call got none.
    pub reply: Value,
    /// The call id that arrived in `baggage`.
    pub parent: Option<CallId>,
    /// A digest of the trace id that arrived in a tracing header.
    pub trace_id: Option<u64>,
    /// When the caller's `grpc-timeout` runs out.
    pub deadline: Option<u64>,
    /// The call is a health check, reflection, or of a method in the config's `background`.
    pub background: bool,
    /// Sampling dropped the call. Its messages are unknown, and so are the calls that it made.
    pub dropped: bool,
    /// Sampling kept the call only because it may belong to a kept execution. No rate counts it.
    pub surplus: bool,
    /// When the caller began and ended the call, if both sides were observed. The part of this that
    /// is neither the callee's time nor the wait is transit time.
    pub caller_time: Option<Range<u64>>,
    /// Only a span of the caller shows it, so its time includes any wait for a connection.
    pub is_timed_by_caller: bool,
    /// Some of the calls that this call caused may be missing.
    pub incomplete: bool,
    /// How many calls this one stands for, on top of the trace's own sample rate. All calls of one
    /// request have the same weight.
    pub weight: f64,
    /// The key of the fingerprints in its messages. They equal none that another key has made.
    pub key_id: Option<KeyId>,
}

impl Call {
    /// A successful call from outside with empty messages and no context.
    pub fn new(id: CallId, operation: OperationId, start: u64, end: u64) -> Self {
        Self {
            id,
            caller: None,
            operation,
            protocol: Protocol::Grpc,
            caller_instance: None,
            instance: None,
            start,
            end,
            waited: 0,
            status: Some(Status::OK),
            request: Value::Message(Default::default()),
            reply: Value::Message(Default::default()),
            parent: None,
            trace_id: None,
            deadline: None,
            background: false,
            dropped: false,
            surplus: false,
            caller_time: None,
            is_timed_by_caller: false,
            incomplete: false,
            weight: 1.0,
            key_id: None,
        }
    }
}

/// An interval in which a tap lost calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    /// The tap's caller.
    pub caller: Option<Name>,
    /// The tap's callee.
    pub callee: Name,
    /// The start of the first lost call.
    pub start: u64,
    /// The end of the last one.
    pub end: u64,
    /// How many calls were lost.
    pub lost: u64,
}

impl Gap {
    /// The tap from `caller` to `callee` lost `lost` calls during `time`.
    pub fn new(caller: Option<Name>, callee: Name, time: Range<u64>, lost: u64) -> Self {
        Self { caller, callee, start: time.start, end: time.end, lost }
    }
}

/// The CPU time that a component used in an interval. All times are nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct CpuUse {
    /// The `callee` of the tap.
    pub component: Name,
    /// Its replica, if the taps name them.
    pub instance: Option<Name>,
    /// When the previous reading was taken.
    pub start: u64,
    /// When this reading was taken.
    pub end: u64,
    /// The time used on all cores together, in user and kernel mode.
    pub used: u64,
    /// The cores that it may use, by its affinity and its quota, if those could be read.
    pub cores: Option<f64>,
}

impl CpuUse {
    /// A component without replicas used `used` during `time`.
    pub fn new(component: Name, time: Range<u64>, used: u64) -> Self {
        Self { component, instance: None, start: time.start, end: time.end, used, cores: None }
    }
}

/// A whole trace, in memory.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// The shapes of the messages.
    pub schema: Schema,
    /// The caller and callee of each tap, including the taps that saw no call.
    pub taps: Vec<(Option<Name>, Name)>,
    /// The calls, sorted by their starts.
    pub calls: Vec<Call>,
    /// The share of executions that were kept; none if all were.
    pub sample_rate: Option<f64>,
    /// The [dropped](Call::dropped) calls whose times attribution may need.
    pub dropped: Vec<Call>,
    /// The CPU readings. Those of one replica are in order and do not overlap.
    pub cpu: Vec<CpuUse>,
    /// Where calls are missing.
    pub gaps: Vec<Gap>,
    /// What the reader had to leave out of a torn or damaged file, worded for the user.
    pub problems: Vec<String>,
}
