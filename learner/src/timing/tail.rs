//! Measures how surprising a long time is, even if times have a heavy tail.
//!
//! A surprise is the negative logarithm of a probability. Under a Pareto tail of any index,
//! `k * ln(x[k] / x[k + 1])` has the same exponential distribution for every `k`, where `x[k]` is
//! the `k`th greatest value (Rényi's representation). So the gap at the top can be compared with
//! the gaps below it. Lighter tails make the tests stricter.
//!
//! A `tail` holds positive values, the greatest first.

/// A gap is compared with this many gaps below it.
const GAPS: usize = 20;
/// No clock tells times apart that differ by less than this share.
const LEAST_GAP: f64 = 1e-3;

/// The surprise of a further value of the same kind being at least `value`.
pub(super) fn surprise(tail: &[f64], value: f64) -> f64 {
    let above = tail.partition_point(|&known| known >= value);
    let by_rank = libm::log((tail.len() + 1) as f64 / (above + 1) as f64);
    by_rank + if above == 0 { surprise_of_gap(tail, 1, value) } else { 0.0 }
}

/// The surprise of the gap between `tail` and `count` greater values from `least` up.
pub(super) fn surprise_of_gap(tail: &[f64], count: usize, least: f64) -> f64 {
    let gap = |rank: usize, high: f64, low: f64| rank as f64 * libm::log(high / low);
    let below = tail.windows(2).take(GAPS.min(tail.len() / 2)).zip(count + 1..);
    let gaps: Vec<f64> =
        below.map(|(pair, rank)| gap(rank, pair[0], pair[1]).max(LEAST_GAP)).collect();
    if gaps.is_empty() {
        return 0.0;
    }
    gaps.len() as f64 * libm::log1p(gap(count, least, tail[0]) / gaps.iter().sum::<f64>())
}
