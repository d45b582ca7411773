//! What a recording shows of an operation's timing, apart from its usual own time.

use seffer_proto::{OperationId, Scalar};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::Distribution;

/// The first executions of a recording, which took much longer than later ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WarmUp {
    /// The number of slow executions.
    pub executions: u64,
    /// The own time that each took beyond the usual, on average.
    pub seconds: f64,
}

/// Rare stretches of own time far above all others, which nothing in the messages explains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stalls {
    /// The share of executions that had one.
    pub share: f64,
    /// The time that such an execution lost, on average.
    pub seconds: f64,
    /// The seconds of stalls per second of other own time.
    pub overhead: f64,
}

/// The time that executions lost at their component's limits, at the recorded load. The steps' times
/// are free of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiting {
    /// The mean of both kinds together, per execution.
    pub mean_seconds: f64,
    /// The seconds that an execution waited for a worker and for connections.
    pub queued: Distribution,
    /// The seconds that it lost on shared cores, per second of own time.
    pub slowdown: Distribution,
}

/// Two kinds of calls that a concurrent loop or a fork runs at the same time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overlap {
    /// The operation that one of them calls.
    pub callee: OperationId,
    /// The operation that the other calls. `None` stands for the caller's own reply, which does
    /// not wait for the first call.
    pub beside: Option<OperationId>,
    /// Among the executions in which the two could overlap, the share in which they did. It is
    /// often low, because a brief call ends before the next has begun.
    pub share: f64,
}

impl Rule {
    /// A time is a stall if it is zero in at least this share of cases.
    const MIN_SHARE_WITHOUT_STALL: f64 = 0.9;

    /// The chance of a stall, if this rule is the time of one.
    pub(crate) fn stall_chance(&self) -> Option<f64> {
        let (Self::Random(values) | Self::Noisy { ratio: values, .. }) = self else { return None };
        match values.outcomes() {
            [(Scalar::Number(0.0), none), _, ..] if *none >= Self::MIN_SHARE_WITHOUT_STALL => {
                Some(1.0 - none)
            }
            _ => None,
        }
    }
}
