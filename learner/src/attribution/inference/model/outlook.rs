//! How well a track fits the time that its execution has left. A recording shows that time in advance.
//!
//! The search adds this to a track's likelihood as a heuristic, and takes it off again when the track
//! goes on. So it changes no final probability, but lets the beam drop a hypothesis in which an
//! execution is about to end and has not yet made a call that it needs.

use super::Example;
use super::gaps::{GapDensity, Tempering};
use crate::attribution::inference::observation::Observation;
use crate::attribution::inference::track::{Gap, Track};
use crate::execution::half_octaves;

/// The progress of a wait has bins that are half an octave wide: these while a call is open, and then
/// those.
const OVERLAP_BINS: usize = 80;
const RATIO_BINS: usize = 48;
const BINS: usize = OVERLAP_BINS + RATIO_BINS;
/// This many executions are assumed to wait until their end, beside those that were seen.
const ASSUMED_WAITS: f64 = 0.5;

pub(super) struct Outlook {
    /// The time from a track's latest event to the end of its execution.
    time_left: GapDensity,
    /// The log probability that no next call has begun yet, by the bin of the wait's progress.
    log_survival: [f32; BINS],
}

impl Outlook {
    pub(super) fn fit<'a>(
        examples: impl Iterator<Item = &'a Example<'a>> + Clone,
        tempering: Tempering,
    ) -> Self {
        let mut calls = [0.0; BINS];
        let mut waiting = 0.0;
        for Example { track, call, time } in examples.clone() {
            if call.is_none() {
                waiting += 1.0;
            } else {
                calls[progress(track, *time)] += 1.0;
            }
        }
        let all = examples.clone().count() as f64;
        let mut log_survival = [0.0; BINS];
        for bin in (0..BINS).rev() {
            waiting += calls[bin];
            log_survival[bin] = libm::log((waiting + ASSUMED_WAITS) / (all + ASSUMED_WAITS)) as f32;
        }
        let time_left = GapDensity::fit(examples.filter_map(|it| time_left(&it.track)), tempering);
        Self { time_left, log_survival }
    }

    /// The log density that the execution ends when it does, and makes no call up to `now`.
    pub(super) fn log_density(&self, track: &Track, now: u64) -> f64 {
        let ends = time_left(track).map_or(0.0, |gap| self.time_left.log_density(gap));
        ends + f64::from(self.log_survival[progress(track, now)])
    }
}

fn time_left(track: &Track) -> Option<Gap> {
    let end = track.execution().served.end;
    (end != Observation::UNKNOWN_END).then(|| track.gap_to(end))
}

/// How far the track's wait for its next call has come at `now`, as one of [`BINS`].
///
/// While a call is open, that is the time since the latest one began. Afterwards it is the ratio of
/// the time that has passed to the time that is left.
fn progress(track: &Track, now: u64) -> usize {
    let waited = track.gap_to(now);
    let log_waited = half_octaves(waited.nanoseconds) as usize;
    if waited.overlaps {
        return log_waited.min(OVERLAP_BINS - 1);
    }
    let log_left = half_octaves(track.execution().served.end.saturating_sub(now)) as usize;
    OVERLAP_BINS + (RATIO_BINS / 2 + log_waited).saturating_sub(log_left).min(RATIO_BINS - 1)
}
