//! Rounds measured numbers to the digits that a modeller would write.

use seffer_model::{Binary, Unary};

use super::Term;

const SIGNIFICANT_DIGITS: usize = 4;
const DIGITS_OF_LEAST_CHANCE: i32 = 3;
const MIN_PLACES: i32 = 4;
/// More decimal places than this would show the rounding errors of a double.
const MAX_PLACES: i32 = 15;

/// Rounds to four significant digits.
pub(crate) fn short(number: f64) -> f64 {
    format!("{number:.*e}", SIGNIFICANT_DIGITS - 1).parse().unwrap_or(number)
}

/// Rounds positive weights to probabilities that add up to 1, as Palladio demands. They have four
/// places, or more if the least needs them, so that a rare and long stall keeps its part of the mean.
pub(crate) fn short_probabilities(weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let least = weights.iter().filter(|weight| **weight > 0.0).fold(total, |a, b| a.min(*b));
    let leading_zeros = -(least / total).log10().ceil() as i32;
    let places = leading_zeros.saturating_add(DIGITS_OF_LEAST_CHANCE);
    let scale = 10_f64.powi(places.clamp(MIN_PLACES, MAX_PLACES));
    // Rounding the running total keeps the errors from adding up.
    let (mut running_total, mut handed_out) = (0.0, 0.0);
    let round = |weight: &f64| {
        running_total += weight;
        let units = (running_total / total * scale).round() - handed_out;
        handed_out += units;
        units / scale
    };
    weights.iter().map(round).collect()
}

impl Term {
    /// Rounds the constants and outcomes that scale the whole value. Those in sums and conditions
    /// stay, as a small change to them could make a large one to the value.
    pub(crate) fn with_short_factors(self) -> Self {
        match self {
            Self::Constant(value) => short(value.number()).into(),
            Self::Pmf(_) => self.map(Self::with_short_factors),
            Self::Unary(Unary::Hinge, a) => a.with_short_factors().unary(Unary::Hinge),
            Self::Binary(Binary::Mul, a, b) => a.with_short_factors() * b.with_short_factors(),
            Self::If(condition, a, b) => {
                condition.if_else(a.with_short_factors(), b.with_short_factors())
            }
            other => other,
        }
    }
}

#[test]
fn probabilities_are_short_and_add_up_to_one() {
    assert_eq!(short_probabilities(&[1.0; 3]), [0.3333, 0.3334, 0.3333]);
    assert_eq!(short_probabilities(&[0.25, 0.0, 0.75]), [0.25, 0.0, 0.75]);
    assert_eq!(short_probabilities(&[2999.0, 1.0]), [0.999667, 0.000333]);
    assert_eq!(short_probabilities(&[7.0]), [1.0]);
}
