//! A percentile that was estimated from sampled runs, with its uncertainty.

use std::fmt;

use super::totals::round_off;
use crate::units::seconds;

/// A percentile's interval reaches this many standard errors to either side.
const STANDARD_ERRORS: f64 = 2.0;
/// The interval is printed too if its upper end is more than this many times its lower.
const WIDE_RATIO: f64 = 2.0;

/// A response time that some share of requests stays under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percentile {
    /// The estimate.
    pub seconds: f64,
    /// The lower end of a confidence interval of about 95%.
    pub low: f64,
    /// The upper end of that interval.
    pub high: f64,
}

impl Percentile {
    /// Estimates a percentile from one or more `runs`, each a time with a weight. The times are in
    /// ascending order, and the weights sum to 1.
    ///
    /// The interval follows from the binomial variance of the share of runs below the percentile.
    pub fn of(runs: &[(f64, f64)], percent: u8) -> Self {
        let position = |share: f64| {
            let mut below = 0.0;
            let reached = runs.iter().position(|(_, weight)| {
                below += weight;
                below > share
            });
            reached.unwrap_or(runs.len().saturating_sub(1))
        };
        let share = f64::from(percent) / 100.0;
        let squares: f64 = runs.iter().map(|(_, weight)| weight * weight).sum();
        let margin = STANDARD_ERRORS * (share * (1.0 - share) * squares).sqrt();
        let [low, seconds, high] =
            [share - margin, share, share + margin].map(|share| round_off(runs[position(share)].0));
        Self { seconds, low, high }
    }

    /// The estimate without the digits that depend on the seed: 0.0463 ± 0.004 is 0.05.
    fn rounded(&self) -> f64 {
        let margin = (self.high - self.low) / 2.0;
        if margin <= 0.0 || self.seconds <= 0.0 {
            return self.seconds;
        }
        let power_of_ten = |exponent: f64| libm::pow(10.0, exponent);
        let first_digit = power_of_ten(libm::log10(self.seconds).floor());
        // Rounding 14 to 10 would err by more than seeds differ, so a low first digit keeps halves.
        let coarsest =
            if self.seconds < 3.0 * first_digit { first_digit / 2.0 } else { first_digit };
        let unit = power_of_ten(libm::log10(margin).ceil());
        let unit = if unit >= 4.0 * margin { unit / 2.0 } else { unit }.min(coarsest);
        round_off((self.seconds / unit).round() * unit)
    }
}

impl fmt::Display for Percentile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&seconds(self.rounded()))?;
        if self.high > WIDE_RATIO * self.low {
            let one_digit = |time: f64| seconds(format!("{time:.0e}").parse().unwrap_or(time));
            match self.high {
                f64::INFINITY => write!(f, " ({} or more)", one_digit(self.low))?,
                high => write!(f, " ({} to {})", one_digit(self.low), one_digit(high))?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digits_that_other_seeds_share_are_printed() {
        for (low, seconds, high, text) in [
            (0.0463, 0.0463, 0.0463, "46.3 ms"),
            (0.0459, 0.0463, 0.0467, "46 ms"),
            (0.0451, 0.0463, 0.0475, "45 ms"),
            (0.0423, 0.0463, 0.0503, "50 ms"),
            (0.0128, 0.0141, 0.0157, "15 ms"),
            (0.0061, 0.4871, 0.5312, "500 ms (6 ms to 500 ms)"),
            (0.21, 0.4871, f64::INFINITY, "500 ms (200 ms or more)"),
        ] {
            assert_eq!(Percentile { seconds, low, high }.to_string(), text);
        }
    }
}
