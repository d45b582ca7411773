//! Compares the prediction for the recorded workload with the whole recording.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use seffer_model::{Percentile, Prediction};
use seffer_proto::{OperationId, Status};
use serde::{Deserialize, Serialize};

use super::deviation::{Moments, TOLERANCE, Weights};
use super::{Comparison, Deviation, FEW_BYTES, Quantity, Sent};
use crate::execution::Execution;

/// The model was fitted to these very executions, and its runs are a Latin hypercube sample. So the
/// difference of their means has only about this fraction of the usual variance.
const FITTED_VARIANCE: f64 = 1.0 / 8.0;
/// A count may be off by this many in the whole recording.
const FEW_EVENTS: f64 = 2.0;
/// The mean response time may be off by this share, plus this many seconds.
const MEAN_TOLERANCE: f64 = 0.15;
const MEAN_SLACK: f64 = 5e-5;
/// A percentile gets these beyond its interval, as steps that are slow together lengthen tails.
const PERCENTILE_TOLERANCE: f64 = 0.5;
const PERCENTILE_SLACK: f64 = 1e-3;
/// A percentile is compared if at least this many recorded executions lie beyond it.
const TAIL_EXECUTIONS: usize = 2;

/// Weighted sums over all executions of an operation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    weights: Weights,
    seconds: Moments,
    errors: BTreeMap<Status, Moments>,
    /// The calls and the request bytes, by callee.
    sent: BTreeMap<OperationId, [Moments; 2]>,
}

impl Totals {
    pub(crate) fn add(&mut self, execution: &Execution) {
        let Execution { call, children, weight, .. } = execution;
        self.weights.add(*weight);
        self.seconds.add(call.seconds(), *weight);
        if call.failed() {
            self.errors.entry(call.status).or_default().add(1.0, *weight);
        }
        let mut sent: BTreeMap<&OperationId, Sent> = BTreeMap::new();
        for child in children {
            sent.entry(&child.operation).or_default().add(&child.request);
        }
        for (callee, sent) in sent {
            let [calls, bytes] = self.sent.entry(callee.clone()).or_default();
            calls.add(sent.messages, *weight);
            bytes.add(sent.bytes, *weight);
        }
    }

    pub(crate) fn include(&mut self, other: &Self) {
        self.weights.include(other.weights);
        self.seconds.include(other.seconds);
        for (&status, &moments) in &other.errors {
            self.errors.entry(status).or_default().include(moments);
        }
        for (callee, &[calls, bytes]) in &other.sent {
            let ours = self.sent.entry(callee.clone()).or_default();
            ours[0].include(calls);
            ours[1].include(bytes);
        }
    }

    pub(crate) fn mean_seconds(&self) -> f64 {
        self.seconds.mean(self.weights)
    }
}

/// What was recorded of an operation over all its executions, including those that were left out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RecordedTotals {
    pub(crate) totals: Totals,
    /// An even sample of response times and their weights, in the order of the recording.
    times: Vec<(f64, f64)>,
    /// The size of the sample that its behaviour was learned from, if that was not all known ones.
    sample_size: Option<usize>,
}

impl RecordedTotals {
    pub(crate) fn new(
        totals: Totals,
        mut even: Vec<&Execution>,
        sample_size: Option<usize>,
    ) -> Self {
        even.sort_by_key(|execution| execution.call.number);
        let time = |execution: &&Execution| (execution.call.seconds(), execution.weight);
        Self { totals, times: even.iter().map(time).collect(), sample_size }
    }

    /// The recorded percentiles that enough executions lie beyond.
    pub(crate) fn percentiles(&self) -> BTreeMap<u8, f64> {
        let times = sorted(&self.times);
        let is_known =
            |&percent: &u8| percent == 50 || times.len() * usize::from(100 - percent) >= 100;
        let percentile = |percent: u8| (percent, Percentile::of(&times, percent).seconds);
        [50, 90, 99].into_iter().filter(is_known).map(percentile).collect()
    }

    /// Compares the totals with the `prediction` for the recorded workload. That leaves out a
    /// warm-up, which may have slowed the first `cold` executions.
    pub(crate) fn compare(&self, prediction: &Prediction, cold: u64) -> Comparison {
        let Totals { weights, errors, sent, .. } = &self.totals;
        let sampled = prediction.samples.map_or(0.0, |runs| 1.0 / runs as f64);
        let subsampled = self.sample_size.map_or(0.0, |size| 1.0 / size as f64);
        let scatter = FITTED_VARIANCE * (1.0 / weights.effective() + sampled) + subsampled;
        let few_events = FEW_EVENTS / weights.effective();
        let deviation = |expected: f64, seen: Moments, slack: f64| {
            let standard_error = (scatter * seen.variance(*weights)).sqrt();
            let seen = seen.mean(*weights);
            Deviation::of_means(expected, seen, standard_error, TOLERANCE * seen + slack)
        };

        let mut deviations = BTreeMap::new();
        for callee in sent.keys().chain(prediction.direct.keys()).collect::<BTreeSet<_>>() {
            let [calls, bytes] = sent.get(callee).copied().unwrap_or_default();
            let expected = prediction.direct.get(callee).copied().unwrap_or_default();
            let calls = deviation(expected.calls, calls, few_events);
            let size = bytes.mean(*weights) / calls.seen.max(f64::MIN_POSITIVE);
            let slack = FEW_BYTES * calls.seen + few_events * size;
            let bytes = deviation(expected.request_bytes, bytes, slack);
            deviations.insert(Quantity::Calls(callee.clone()), calls);
            deviations.insert(Quantity::RequestBytes(callee.clone()), bytes);
        }
        for status in errors.keys().chain(prediction.statuses.keys()).filter(|s| !s.is_ok()) {
            let expected = prediction.statuses.get(status).copied().unwrap_or(0.0);
            let seen = errors.get(status).copied().unwrap_or_default();
            deviations.insert(Quantity::Status(*status), deviation(expected, seen, few_events));
        }

        let cold = (cold as f64 / weights.count as f64).min(1.0 / 3.0);
        let warm = sorted(&self.times[(cold * self.times.len() as f64).ceil() as usize..]);
        let all = sorted(&self.times);
        let warm = if warm.is_empty() { &all } else { &warm };
        deviations.insert(Quantity::MeanTime, self.compare_mean(prediction.seconds, warm, sampled));
        for (&percent, predicted) in &prediction.percentiles {
            if warm.len() * usize::from(100 - percent) < 100 * TAIL_EXECUTIONS {
                continue;
            }
            let recorded = [warm, &all].map(|times| Percentile::of(times, percent));
            deviations
                .insert(Quantity::Percentile(percent), compare_percentile(predicted, recorded));
        }
        deviations
    }

    /// Compares the mean time. Any value between the warm executions' mean and that of all is
    /// right.
    fn compare_mean(&self, expected: f64, warm: &[(f64, f64)], sampled: f64) -> Deviation {
        let all = self.totals.mean_seconds();
        let mean: f64 = warm.iter().map(|(time, weight)| time * weight).sum();
        let variance: f64 = warm.iter().map(|(time, weight)| weight * (time - mean).powi(2)).sum();
        let seen = if (mean - expected).abs() < (all - expected).abs() { mean } else { all };
        let is_between = (mean.min(all)..=mean.max(all)).contains(&expected);
        let tolerance = if is_between { f64::INFINITY } else { MEAN_TOLERANCE * seen + MEAN_SLACK };
        // Times are fitted robustly, so a few slow executions move only the recorded mean.
        let scatter =
            warm.iter().map(|(_, weight)| weight * weight).sum::<f64>() + FITTED_VARIANCE * sampled;
        Deviation::of_means(expected, seen, (scatter * variance).sqrt(), tolerance)
    }
}

/// Compares a percentile with that of the warm executions and that of all. Their confidence
/// intervals must come near each other.
fn compare_percentile(predicted: &Percentile, [warm, all]: [Percentile; 2]) -> Deviation {
    let (low, high) = (warm.low.min(all.low), warm.high.max(all.high));
    let (expected, seen) = (predicted.seconds, warm.seconds);
    let intervals = if expected < seen {
        (predicted.high - expected) + (seen - low)
    } else {
        (expected - predicted.low) + (high - seen)
    };
    let tolerance = intervals + PERCENTILE_TOLERANCE * expected.min(seen) + PERCENTILE_SLACK;
    Deviation::of_means(expected, seen, 0.0, tolerance)
}

/// Sorts weighted times, and scales the weights to sum to 1.
fn sorted(times: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let total: f64 = times.iter().map(|(_, weight)| weight).sum();
    let scaled = times.iter().map(|&(time, weight)| (time, weight / total));
    scaled.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
}
