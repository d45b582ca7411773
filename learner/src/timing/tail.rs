//! Measures how surprising a long time is, even if times have a heavy tail.
//!
//! A surprise is the negative logarithm of a probability. Under a Pareto tail of any index,
//! `k * ln(x[k] / x[k + 1])` has the same exponential distribution for every `k`, where `x[k]` is
//! the `k`th greatest value (Rényi's representation). So the gap at the top can be compared with
//! the gaps below it. Lighter tails make the tests stricter.

/// A gap is compared with this many gaps below it.
const GAPS: usize = 20;
/// No clock tells times apart that differ by less than this share.
const LEAST_GAP: f64 = 1e-3;

/// Positive values, the greatest first.
pub(super) struct Tail<'a>(pub(super) &'a [f64]);

impl Tail<'_> {
    /// The surprise of a further value of the same kind being at least `value`.
    pub(super) fn surprise(&self, value: f64) -> f64 {
        let above = self.0.partition_point(|&known| known >= value);
        let by_rank = libm::log((self.0.len() + 1) as f64 / (above + 1) as f64);
        by_rank + if above == 0 { self.surprise_of_gap(1, value) } else { 0.0 }
    }

    /// The surprise of the gap between these values and `count` greater ones from `least` up.
    pub(super) fn surprise_of_gap(&self, count: usize, least: f64) -> f64 {
        let gap = |rank: usize, high: f64, low: f64| rank as f64 * libm::log(high / low);
        let below = self.0.windows(2).take(GAPS.min(self.0.len() / 2)).zip(count + 1..);
        let gaps: Vec<f64> =
            below.map(|(pair, rank)| gap(rank, pair[0], pair[1]).max(LEAST_GAP)).collect();
        if gaps.is_empty() {
            return 0.0;
        }
        gaps.len() as f64 * libm::log1p(gap(count, least, self.0[0]) / gaps.iter().sum::<f64>())
    }
}
