//! Counts what all calls of a component show without any attribution: whether deadlines are handed
//! down, and the signs of timers. A sample would miss a rare timer.
//!
//! A timer also calls while no execution runs, and most timers keep a steady period:
//!
//! ```text
//! served   |-- Get --||---- Get ----|         |--- Get ---|
//! sent       Ping      Ping      Ping      Ping      Ping
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::lookahead::Step;
use super::observation::Observation;

/// A rhythm, or the lack of calls in idle times, is judged only from at least this many calls.
const MIN_CALLS: u64 = 12;
/// An interval keeps the rhythm if it differs by at most this share from the one before.
const JITTER: f64 = 0.25;
/// Calls are periodic if this share of their intervals keep the rhythm.
const STEADY_SHARE: f64 = 0.8;
/// A period is at least this many times a call's duration. The calls of a loop follow more closely.
const MIN_PERIOD: u64 = 4;
/// This many calls while nothing ran show a timer. As many that are missing show that there is none.
const TELLING_IDLE_CALLS: f64 = 3.0;

#[derive(Default)]
pub(super) struct Traffic {
    /// By operation.
    sent: BTreeMap<usize, Sent>,
    /// By replica, when it last began to run any execution.
    busy_since: BTreeMap<usize, u64>,
    /// The time in which an execution was running, summed over the replicas.
    busy: u64,
}

/// The calls of one operation. All but the first count are of those without context.
#[derive(Default)]
struct Sent {
    calls: u64,
    without_context: u64,
    idle: u64,
    with_deadline_donor: u64,
    in_rhythm: u64,
    /// By replica, the start of the latest call and the interval before it.
    latest: BTreeMap<usize, (u64, u64)>,
}

/// What the whole recording says about a timer that calls one operation.
#[derive(Clone, Copy)]
pub(super) struct TimerSigns {
    /// The calls of the operation per nanosecond and replica, whatever made them.
    pub(super) rate: f64,
    /// The share of the calls without context that a timer made, judging by the idle times.
    pub(super) idle_share: f64,
    pub(super) is_periodic: bool,
    /// Whether a timer fits what was seen in the idle times.
    pub(super) is_possible: bool,
    /// Whether any call without context was made while an execution ran.
    pub(super) is_contested: bool,
}

impl Traffic {
    /// Notes a step of a replica, before which this many executions were `running`.
    pub(super) fn add(&mut self, replica: usize, step: &Step, running: usize) {
        match step {
            Step::Begin(call) if running == 0 => {
                self.busy_since.insert(replica, call.served.start);
            }
            Step::End(_, time) if running == 1 => {
                self.busy += time.saturating_sub(self.busy_since[&replica]);
            }
            Step::Begin(_) | Step::End(..) => {}
            Step::CallFor(call, _) => self.sent.entry(call.operation).or_default().calls += 1,
            Step::Call(call, candidates) => {
                let sent = self.sent.entry(call.operation).or_default();
                sent.add(replica, call, running == 0);
                sent.with_deadline_donor += u64::from(candidates.deadline_donor.is_some());
            }
        }
    }

    /// Whether any call without context was made while an execution ran.
    pub(super) fn needs_inference(&self) -> bool {
        self.sent.values().any(Sent::is_contested)
    }

    /// The operations whose calls inherit their deadlines.
    pub(super) fn inheriting_deadlines(&self) -> BTreeSet<usize> {
        let sent = self.sent.iter();
        let inheriting =
            sent.filter(|(_, sent)| 2 * sent.with_deadline_donor > sent.without_context);
        inheriting.map(|(&operation, _)| operation).collect()
    }

    /// The signs for each operation, in a recording that lasted `span` nanoseconds.
    pub(super) fn timer_signs(&self, span: u64) -> BTreeMap<usize, TimerSigns> {
        let time = span.max(1) as f64 * self.busy_since.len().max(1) as f64;
        let idle_time = (time - self.busy as f64).max(1.0);
        let signs = |sent: &Sent| {
            let calls = sent.without_context as f64;
            let idle_if_timer = (calls * idle_time / time).max(f64::MIN_POSITIVE);
            let are_enough = sent.without_context >= MIN_CALLS;
            let idle = sent.idle as f64;
            let is_seen_idle = idle >= TELLING_IDLE_CALLS;
            let is_possible =
                is_seen_idle || are_enough && idle_if_timer < 2.0 * idle + TELLING_IDLE_CALLS;
            let is_steady = sent.in_rhythm as f64 >= STEADY_SHARE * (calls - 2.0);
            TimerSigns {
                rate: sent.calls as f64 / time,
                idle_share: if is_seen_idle { (idle / idle_if_timer).min(1.0) } else { 0.0 },
                is_periodic: is_possible && are_enough && is_steady,
                is_possible,
                is_contested: sent.is_contested(),
            }
        };
        self.sent.iter().map(|(&operation, sent)| (operation, signs(sent))).collect()
    }
}

impl Sent {
    fn is_contested(&self) -> bool {
        self.without_context > self.idle
    }

    fn add(&mut self, replica: usize, call: &Observation, is_idle: bool) {
        self.calls += 1;
        self.without_context += 1;
        self.idle += u64::from(is_idle);
        let (start, previous) = self.latest.entry(replica).or_insert((call.sent.start, 0));
        let interval = call.sent.start.saturating_sub(*start);
        let duration = call.sent.end.saturating_sub(call.sent.start);
        let is_steady = interval.abs_diff(*previous) as f64 <= JITTER * *previous as f64;
        self.in_rhythm += u64::from(is_steady && interval / MIN_PERIOD > duration);
        *start = call.sent.start;
        *previous = interval;
    }
}
