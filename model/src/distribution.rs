//! The empirical distribution of a value that no formula explains.

use seffer_proto::Scalar;
use serde::{Deserialize, Serialize};

/// Values with their probabilities. There is at least one value, and the probabilities sum to 1.
///
/// Many distinct numbers are summarised: they are sorted into slices of equal probability, and each
/// slice is replaced by its mean. That keeps the overall mean. Whole numbers stay whole, so their
/// mean moves by less than a half.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<(Scalar, f64)>")]
pub struct Distribution(Vec<(Scalar, f64)>);

impl Distribution {
    /// More distinct numbers than this are summarised.
    pub const MAX_POINTS: usize = 64;

    /// The distribution that always gives `value`.
    pub fn certain(value: Scalar) -> Self {
        Self(vec![(value, 1.0)])
    }

    /// The distribution of weighted observations of one type, if there are any.
    pub fn of(observations: impl IntoIterator<Item = (Scalar, f64)>) -> Option<Self> {
        Some(Self::in_full(observations)?.summarise(Self::MAX_POINTS, Tail::Fine))
    }

    /// Like [`of`](Self::of), but never summarised.
    pub fn in_full(observations: impl IntoIterator<Item = (Scalar, f64)>) -> Option<Self> {
        let usable = |(value, weight): &(Scalar, f64)| *weight > 0.0 && value.number().is_finite();
        let mut sorted: Vec<_> = observations.into_iter().filter(usable).collect();
        sorted.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let total: f64 = sorted.iter().map(|(_, weight)| weight).sum();
        let points: Vec<_> = sorted
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0.clone(), run.iter().map(|(_, w)| w).sum::<f64>() / total))
            .collect();
        (!points.is_empty()).then_some(Self(points))
    }

    /// Summarises the distribution into about `slices` slices, if it has more numbers than that.
    #[must_use]
    pub fn summarised(self, slices: usize) -> Self {
        self.summarise(slices, Tail::Even)
    }

    fn summarise(self, slices: usize, tail: Tail) -> Self {
        let points = &self.0;
        if !points[0].0.is_number() || points.len() <= slices {
            return self;
        }
        let is_whole = points.iter().all(|(value, _)| value.number().fract() == 0.0);
        let is_fine = tail == Tail::Fine && !is_whole;
        let slice = 1.0 / slices as f64;
        let mut summary = Vec::new();
        let mut remaining = 1.0_f64;
        let mut weighted_sum = 0.0;
        let mut mass = 0.0;
        for (at, (value, p)) in points.iter().enumerate() {
            weighted_sum += p * value.number();
            mass += p;
            let width = if is_fine { (remaining / 3.0).clamp(slice / 8.0, slice) } else { slice };
            // A value that fills a slice alone is not merged with others, so a common 0 stays 0.
            if mass >= width || points.get(at + 1).is_none_or(|(_, next)| *next >= slice) {
                // Rounding must not carry the mean past the slice's end, which may be `f64::MAX`.
                let mean = if mass == *p {
                    value.number()
                } else {
                    (weighted_sum / mass).clamp(f64::MIN, value.number())
                };
                summary.push((Scalar::Number(if is_whole { mean.round() } else { mean }), mass));
                remaining -= mass;
                weighted_sum = 0.0;
                mass = 0.0;
            }
        }
        Self(summary)
    }

    /// Each value with its probability, in ascending order.
    pub fn outcomes(&self) -> &[(Scalar, f64)] {
        &self.0
    }

    /// The mean of numbers, or the share of `true`.
    pub fn mean(&self) -> f64 {
        self.0.iter().map(|(value, p)| p * value.as_number()).sum()
    }

    /// The least value that a share `q` of all values does not exceed.
    pub fn quantile(&self, q: f64) -> &Scalar {
        let mut below = 0.0;
        let reached = self.0.iter().position(|(_, p)| {
            below += p;
            below >= q
        });
        &self.0[reached.unwrap_or(self.0.len() - 1)].0
    }
}

/// How the greatest values are sliced.
#[derive(Clone, Copy, PartialEq)]
enum Tail {
    Even,
    /// The slices narrow towards the end, as one outlier would otherwise raise the 99th percentile.
    /// This applies only to fractional values, such as times.
    Fine,
}

impl TryFrom<Vec<(Scalar, f64)>> for Distribution {
    type Error = &'static str;

    fn try_from(outcomes: Vec<(Scalar, f64)>) -> Result<Self, Self::Error> {
        let total: f64 = outcomes.iter().map(|(_, p)| p).sum();
        if outcomes.iter().any(|(_, p)| *p < 0.0) || (total - 1.0).abs() > 1e-6 {
            return Err("the probabilities of a distribution must sum to 1, and none be negative");
        }
        Ok(Self(outcomes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(numbers: impl IntoIterator<Item = f64>) -> Distribution {
        Distribution::of(numbers.into_iter().map(|n| (Scalar::Number(n), 1.0))).unwrap()
    }

    #[test]
    fn a_summary_keeps_the_mean_of_a_heavy_tail() {
        let numbers = (1..=5000).map(|n| 1e4 / f64::from(n));
        let summary = of(numbers.clone());
        assert!(summary.outcomes().len() <= Distribution::MAX_POINTS + 8);
        assert!((summary.mean() - numbers.sum::<f64>() / 5000.0).abs() < 1e-9);
    }

    #[test]
    fn an_outlier_does_not_raise_the_99th_percentile() {
        let summary = of((0..2000).map(|n| 1.0 + f64::from(n) / 2000.0).chain([900.0]));
        assert!(summary.quantile(0.99).number() < 2.0);
    }

    #[test]
    fn a_common_value_keeps_its_place() {
        let summary = of((-500..500).map(f64::from).chain([0.0; 999]));
        assert!(summary.outcomes().contains(&(Scalar::Number(0.0), 1000.0 / 1999.0)));
        assert_eq!(summary.quantile(0.5), &Scalar::Number(0.0));
    }

    #[test]
    fn probabilities_that_miss_one_are_refused() {
        assert!(serde_json::from_str::<Distribution>("[[1, 0.5]]").is_err());
        assert!(serde_json::from_str::<Distribution>("[]").is_err());
        assert_eq!(serde_json::from_str::<Distribution>("[[2, 1]]").unwrap().mean(), 2.0);
    }
}
