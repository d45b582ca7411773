//! The distribution of the response time, from runs with drawn times.

use super::totals::round_off;
use super::{Percentile, Prediction};

/// A percentile is given only if at least this many runs reach it.
const MIN_TAIL_RUNS: usize = 3;

#[derive(Default)]
pub(super) struct ResponseTimes {
    /// Each run's time and weight. The weights sum to 1.
    pub(super) runs: Vec<(f64, f64)>,
    /// Whether any run has waited for the slowest of several threads.
    pub(super) has_joined: bool,
}

impl ResponseTimes {
    /// Adds the percentiles to `prediction`, and corrects its mean for concurrency.
    pub(super) fn complete(mut self, prediction: &mut Prediction) {
        if self.runs.is_empty() {
            return;
        }
        self.runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tail_start = self.runs.iter().nth_back(MIN_TAIL_RUNS - 1).map(|run| round_off(run.0));
        for percent in [50, 90, 99] {
            let percentile = Percentile::of(&self.runs, percent);
            if tail_start.is_some_and(|time| time >= percentile.seconds) {
                prediction.percentiles.insert(percent, percentile);
            }
        }
        // On average, the slowest of several threads takes longer than the greatest of their means.
        if self.has_joined {
            let mean = self.runs.iter().map(|(time, weight)| time * weight).sum();
            prediction.seconds = prediction.seconds.max(round_off(mean));
        }
    }
}
