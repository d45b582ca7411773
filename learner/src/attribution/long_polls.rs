//! Recognises long polls: calls that the callee holds open until it has news or its timeout is over.
//! They wait and do no work, so they are background traffic, like a stream that stays open.
//!
//! ```text
//! Poll   |---------- 30 s ----------||--- news ---||---------- 30 s ----------|
//! ```

use seffer_proto::Status;
use seffer_trace::Call;

use crate::execution::SECOND;

const MIN_TIMEOUT: u64 = 10 * SECOND;
/// A call has waited out the timeout if it is within one part in this many of the longest.
const PRECISION: u64 = 100;
/// At least this many calls wait out the timeout, and at least one in that many.
const MIN_TIMEOUTS: u64 = 3;
const MAX_CALLS_PER_TIMEOUT: u64 = 4;
/// The calls last for at least this share of the recording, as each follows the one before.
const MIN_COVERAGE: f64 = 0.8;

/// The durations of the calls on one route.
#[derive(Default)]
pub(super) struct Durations {
    calls: u64,
    total: u64,
    /// The longest duration of a successful call, and how many took that long.
    longest: u64,
    timeouts: u64,
    /// Whether a call has named a parent, which then waited for it.
    is_awaited: bool,
}

impl Durations {
    pub(super) fn add(&mut self, call: &Call) {
        let duration = call.end.saturating_sub(call.start);
        self.calls += 1;
        self.total = self.total.saturating_add(duration);
        self.is_awaited |= call.caller.is_some() && call.parent.is_some();
        if call.status != Some(Status::OK) {
            return;
        }
        if duration.abs_diff(self.longest) <= self.longest / PRECISION {
            self.timeouts += 1;
        } else if duration > self.longest {
            self.longest = duration;
            self.timeouts = 1;
        }
    }

    /// Whether these are long polls, in a recording of `span` nanoseconds.
    pub(super) fn are_long_polls(&self, span: u64) -> bool {
        !self.is_awaited
            && self.longest >= MIN_TIMEOUT
            && self.timeouts >= MIN_TIMEOUTS.max(self.calls / MAX_CALLS_PER_TIMEOUT)
            && self.total as f64 >= MIN_COVERAGE * span as f64
    }
}
