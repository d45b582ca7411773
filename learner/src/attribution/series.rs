//! Tests whether a timer made a series of calls, and not the executions that they fall into.
//!
//! A series comes from a timer if its calls are about as frequent while nothing runs, or if they
//! keep a steady period and fall anywhere within the executions:
//!
//! ```text
//! served   |-- Get --||---- Get ----||- Get -||--- Get ---|
//! sent       Ping      Ping      Ping      Ping      Ping
//! ```

use std::collections::BTreeMap;

use super::Cause;
use crate::hash::splitmix64;

/// A rate is estimated from at least this many calls that were made while nothing ran.
const MIN_IDLE_CALLS: u64 = 3;
/// A period is estimated from at least this many calls.
const MIN_PERIODIC_CALLS: u64 = 12;

/// Calls without context from one replica to one operation, possibly of one request size.
pub(super) struct Series {
    /// How many were made while nothing ran.
    pub(super) idle: u64,
    /// The calls that were attributed to a kept execution, by that execution's endpoint.
    pub(super) busy: BTreeMap<usize, PlacedByTime>,
    last_start: Option<u64>,
    /// The time since the previous call and the duration, sampled from all calls, dropped ones too.
    intervals: ValueSample<[f32; 2]>,
    phases: ValueSample<Phase>,
}

/// How many calls were attributed by time, and how many of those by a guess.
#[derive(Clone, Copy, Default)]
pub(super) struct PlacedByTime {
    pub(super) calls: u64,
    pub(super) guesses: u64,
}

impl PlacedByTime {
    pub(super) fn add(&mut self, cause: Cause) {
        self.calls += 1;
        self.guesses += u64::from(matches!(cause, Cause::Guess(_)));
    }
}

/// Where in an execution a call began.
struct Phase {
    /// The execution's number. It only has to tell concurrent executions apart.
    execution: u32,
    offset: f32,
    length: f32,
}

/// The time in which at least one of some calls was running.
#[derive(Clone, Copy, Default)]
pub(super) struct BusyTime {
    pub(super) total: u64,
    calls: u64,
    running: u64,
    since: u64,
}

/// How long a replica ran nothing.
#[derive(Clone, Copy)]
pub(super) struct IdleTime {
    /// The nanoseconds, scaled by the share of calls that sampling kept.
    pub(super) observed: f64,
    /// The idle time as a share of the recording.
    pub(super) share: f64,
}

impl Series {
    /// A series whose period is estimated from at most `capacity` calls.
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            idle: 0,
            busy: BTreeMap::new(),
            last_start: None,
            intervals: ValueSample::new(capacity),
            phases: ValueSample::new(capacity),
        }
    }

    pub(super) fn add_call(&mut self, start: u64, end: u64) {
        if let Some(last) = self.last_start.replace(start) {
            self.intervals.offer([start.abs_diff(last) as f32, end.saturating_sub(start) as f32]);
        }
    }

    /// Notes a call that began `offset` into an execution. If the call is sampled, returns its
    /// position for [`Self::set_length`].
    pub(super) fn add_phase(&mut self, execution: usize, offset: u64) -> Option<usize> {
        self.phases.offer(Phase {
            execution: execution as u32,
            offset: offset as f32,
            length: f32::INFINITY,
        })
    }

    pub(super) fn set_length(&mut self, index: usize, execution: usize, length: u64) {
        let phase = &mut self.phases.kept[index];
        if phase.execution == execution as u32 {
            phase.length = length as f32;
        }
    }

    /// Whether a timer explains the calls that were `placed` in the executions of `busy`.
    pub(super) fn is_timer(&self, placed: PlacedByTime, busy: BusyTime, idle: IdleTime) -> bool {
        let seen = placed.calls as f64;
        let idle_rate = self.idle as f64 / idle.observed;
        let per_execution = seen / busy.calls as f64;
        // A few coincidences are likelier than a rare branch that looks just like the timer.
        let luck = if per_execution < 0.25 { 6.0 } else { 2.0 };
        let as_when_idle = seen <= 3.0 * idle_rate * busy.total as f64 + luck;
        // Steady requests that make one call each are periodic too.
        let is_one_each = (per_execution - 1.0).abs() < 0.15;
        self.idle >= MIN_IDLE_CALLS && as_when_idle || !is_one_each && self.is_periodic(idle.share)
    }

    /// Whether short calls come at a steady period, whatever the executions are doing. This detects
    /// a timer in a component that is seldom idle.
    fn is_periodic(&self, idle_share: f64) -> bool {
        if self.intervals.seen + 1 < MIN_PERIODIC_CALLS {
            return false;
        }
        let [gaps, durations] = [0, 1].map(|at| sorted(self.intervals.kept.iter().map(|b| b[at])));
        let period = gaps[gaps.len() / 2];
        let on_time = gaps.iter().filter(|gap| (*gap / period - 1.0).abs() <= 0.25).count();

        // An execution makes its first call at a typical offset, while a timer's falls anywhere.
        let early = self.phases.kept.iter().filter(|phase| phase.offset < period);
        let phases = sorted(early.map(|phase| phase.offset / period.min(phase.length)));
        let quartile = |nth: usize| phases[nth * (phases.len() - 1) / 4];
        let expected_idle = idle_share * (self.idle + self.phases.seen) as f64;

        on_time as f64 >= 0.85 * gaps.len() as f64
            && durations[durations.len() / 2] < period / 2.0
            && phases.len() >= 5
            && quartile(3) - quartile(1) >= 0.25
            && (self.idle + MIN_IDLE_CALLS) as f64 >= expected_idle / 2.0
    }
}

fn sorted(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f32::total_cmp);
    values
}

impl BusyTime {
    pub(super) fn begin(&mut self, now: u64) {
        if self.running == 0 {
            self.since = now;
        }
        self.running += 1;
        self.calls += 1;
    }

    pub(super) fn end(&mut self, now: u64) {
        self.running -= 1;
        if self.running == 0 {
            self.total += now.saturating_sub(self.since);
        }
    }
}

/// A uniform sample of small values, by reservoir sampling (Algorithm R).
struct ValueSample<T> {
    kept: Vec<T>,
    seen: u64,
    capacity: usize,
}

impl<T> ValueSample<T> {
    fn new(capacity: usize) -> Self {
        Self { kept: Vec::new(), seen: 0, capacity }
    }

    /// Returns the value's position if it is kept.
    fn offer(&mut self, value: T) -> Option<usize> {
        self.seen += 1;
        if self.kept.len() < self.capacity {
            self.kept.push(value);
            return Some(self.kept.len() - 1);
        }
        let index = (splitmix64(0, self.seen) % self.seen) as usize;
        *self.kept.get_mut(index)? = value;
        Some(index)
    }
}
