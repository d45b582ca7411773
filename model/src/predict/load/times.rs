//! Response times under load, with their uncertainty.
//!
//! It has two sources. Successive requests wait in the same queue, so the simulation's own error is
//! estimated by batch means. And the recording gave the demand on the bottleneck only to within a
//! few percent, which a queue magnifies; a second simulation with less demand shows by how much.

use std::collections::BTreeMap;

use crate::Percentile;

const BATCHES: usize = 16;
/// A percentile is given only if at least this many requests lie beyond it.
const MIN_TAIL: usize = 3;

/// The response times of one operation. An interval's upper end is infinite if the rate may be
/// above the greatest.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadedTimes {
    /// The mean.
    pub mean: Percentile,
    /// The time that 50, 90 and 99 percent of the requests stay under.
    pub percentiles: BTreeMap<u8, Percentile>,
}

impl LoadedTimes {
    /// `seconds` are the simulated times in the order of their arrivals, and `lighter` those at the
    /// low end of the demand's interval. Neither is empty.
    pub(super) fn new(seconds: &[f64], lighter: &[f64]) -> Self {
        let mean = estimate(seconds, lighter, mean);
        let is_known = |percent: &u8| seconds.len() * usize::from(100 - percent) >= 100 * MIN_TAIL;
        let of = |percent: u8| (percent, estimate(seconds, lighter, |it| percentile(it, percent)));
        Self { mean, percentiles: [50, 90, 99].into_iter().filter(is_known).map(of).collect() }
    }
}

fn estimate(all: &[f64], lighter: &[f64], statistic: impl Fn(&[f64]) -> f64) -> Percentile {
    let seconds = statistic(all);
    if seconds <= 0.0 {
        return Percentile { seconds, low: seconds, high: seconds };
    }
    let batches = all.chunks_exact((all.len() / BATCHES).max(1));
    let batches: Vec<f64> = batches.map(&statistic).collect();
    let centre = mean(&batches);
    let squares: Vec<f64> = batches.iter().map(|batch| (batch - centre).powi(2)).collect();
    let standard_error = (mean(&squares) / (batches.len() - 1).max(1) as f64).sqrt();
    let of_demand = seconds / statistic(lighter).max(f64::MIN_POSITIVE) - 1.0;
    // The inverse of a queue's response time is about linear in its load, so the interval of that
    // is symmetric.
    let margin = libm::hypot(2.0 * standard_error / seconds, of_demand);
    Percentile { seconds, low: seconds / (1.0 + margin), high: seconds / (1.0 - margin).max(0.0) }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn percentile(values: &[f64], percent: u8) -> f64 {
    let position = values.len() * usize::from(percent) / 100;
    *values.to_vec().select_nth_unstable_by(position, f64::total_cmp).1
}
