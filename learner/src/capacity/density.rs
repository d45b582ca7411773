//! A leave-one-out kernel density estimate for times.
//!
//! A sleep of 30 ms varies by microseconds, and a query by a factor of ten. So the estimate is made
//! on a scale that is linear near the median, in units of the spread there, and logarithmic beyond.

use super::quantile;

/// The spread is taken to be at least this share of the median.
const LEAST_SPREAD: f64 = 0.002;
/// The scale ends this far to either side of the median.
const REACH: f64 = 10.0;
const BINS_PER_BANDWIDTH: usize = 4;
/// The kernel is cut off after this many bins.
const KERNEL_BINS: usize = 4 * BINS_PER_BANDWIDTH;

/// How one time lies among the others.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    /// The density of the others there, per nanosecond.
    pub(super) density: f64,
    /// The logarithm of its ratio to the median.
    pub(super) deviation: f64,
}

/// The point of each of `times`, which are nanoseconds from a clock with this `resolution`.
pub(super) fn estimate(times: &[f64], resolution: f64) -> Vec<Point> {
    let logs: Vec<f64> = times.iter().map(|time| libm::log(time + resolution)).collect();
    let [low, centre, high] = [0.25, 0.5, 0.75].map(|share| quantile(logs.iter().copied(), share));
    // A normal distribution's quartiles lie 1.35 deviations apart.
    let spread = ((high - low) / 1.35).max(LEAST_SPREAD).max(resolution / libm::exp(centre));
    let count = times.len() as f64;
    // This is Silverman's rule.
    let bandwidth = 0.9 * libm::pow(count, -0.2);
    let width = bandwidth / BINS_PER_BANDWIDTH as f64;
    let bin = |score: f64| ((score.clamp(-REACH, REACH) + REACH) / width) as usize;

    let scores: Vec<f64> = logs.iter().map(|log| libm::asinh((log - centre) / spread)).collect();
    let mut counts = vec![0.0; bin(REACH) + 1];
    for &score in &scores {
        counts[bin(score)] += 1.0;
    }
    let kernel: [f64; KERNEL_BINS + 1] = std::array::from_fn(|distance| {
        let deviations = distance as f64 / BINS_PER_BANDWIDTH as f64;
        libm::exp(-0.5 * deviations * deviations) / (bandwidth * std::f64::consts::TAU.sqrt())
    });
    let mut sums = vec![0.0; counts.len()];
    for (from, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
        let first = from.saturating_sub(KERNEL_BINS);
        for (to, sum) in sums.iter_mut().enumerate().take(from + KERNEL_BINS + 1).skip(first) {
            *sum += count * kernel[from.abs_diff(to)];
        }
    }

    let point = |((time, log), score): ((&f64, &f64), f64)| {
        // The point that is left out is spread over the whole scale, so that no density is 0.
        let on_scale = (sums[bin(score)] - kernel[0] + 0.5 / REACH) / count;
        let stretch = (time + resolution) * (spread.powi(2) + (log - centre).powi(2)).sqrt();
        Point { density: on_scale / stretch, deviation: log - centre }
    };
    times.iter().zip(&logs).zip(scores).map(point).collect()
}
