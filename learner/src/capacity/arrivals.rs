//! Tests whether executions reached a component as a simulation sends them: one by one at random
//! times, and each to a random replica.

use itertools::Itertools;

/// Only this many arrivals are kept.
const MAX_ARRIVALS: usize = 4096;
/// Fewer arrivals show no pattern.
const MIN_ARRIVALS: usize = 256;
/// Times are taken over this many gaps together, so that a coarse clock does not matter.
const GAPS: usize = 8;
/// The rate is taken to be constant over this many such times.
const WINDOW: usize = 16;
/// Bunches have at least this index of dispersion. Random arrivals have 1.
const BUNCHED: f64 = 2.5;

#[derive(Default)]
pub(super) struct Arrivals(Vec<Arrival>);

struct Arrival {
    time: u64,
    replica: usize,
    is_from_outside: bool,
}

impl Arrivals {
    pub(super) fn add(&mut self, time: u64, replica: usize, is_from_outside: bool) {
        if self.0.len() < MAX_ARRIVALS {
            self.0.push(Arrival { time, replica, is_from_outside });
        }
    }

    /// Whether one of these many `replicas` gets two calls in a row far less often than by chance.
    pub(super) fn take_turns(&self, replicas: u32) -> bool {
        let order = self.0.iter().sorted_by_key(|it| it.time).map(|it| it.replica);
        let repeats = order.tuple_windows().filter(|(a, b)| a == b).count() as f64;
        let by_chance = self.0.len() as f64 / f64::from(replicas);
        self.0.len() >= MIN_ARRIVALS && 2.0 * repeats + 3.0 * by_chance.sqrt() < by_chance
    }

    /// Whether the requests from outside are usually bunched, whatever their rate is at the time.
    pub(super) fn come_in_bunches(&self) -> bool {
        let starts = self.0.iter().filter(|it| it.is_from_outside).map(|it| it.time).sorted();
        let times = starts.step_by(GAPS).tuple_windows().map(|(a, b)| (b - a) as f64).collect_vec();
        let dispersion = |times: &[f64]| {
            let mean = super::mean(times.iter().copied());
            let variance = super::mean(times.iter().map(|time| (time - mean).powi(2)));
            GAPS as f64 * variance / (mean * mean).max(1.0)
        };
        GAPS * times.len() >= MIN_ARRIVALS
            && super::median(times.chunks_exact(WINDOW).map(dispersion)) >= BUNCHED
    }
}
