//! Rounds numbers to few digits, in a given direction.

use seffer_gp::{magnitude, rounded_at};

/// A rounded number has this many significant digits, unless a behaviour needs more.
pub(super) const DIGITS: i32 = 2;

/// The two numbers with `digits` significant digits around `value`, the nearer first.
pub(super) fn neighbours(value: f64, digits: i32) -> [f64; 2] {
    let [down, up] = around(value, decimals(value, digits));
    if value - down < up - value { [down, up] } else { [up, down] }
}

pub(super) fn nearest(value: f64) -> f64 {
    neighbours(value, DIGITS)[0]
}

/// The narrowest range with rounded ends that holds `min` and `max`. Ends keep more digits where
/// the range is narrow, or 2001 to 2020 would become 2000 to 2100.
pub(super) fn outwards(min: f64, max: f64) -> (f64, f64) {
    let end = |end: f64| around(end, decimals(end, digits_within(min, max)));
    (end(min)[0], end(max)[1])
}

/// The significant digits that keep a rounded number near a range: enough to tell its ends apart.
pub(super) fn digits_within(min: f64, max: f64) -> i32 {
    let size = min.abs().max(max.abs());
    let width = max - min;
    if width.is_normal() { DIGITS.max(1 + magnitude(size) - magnitude(width)) } else { DIGITS }
}

/// Rounds the ends of the gap around a threshold outwards, no more coarsely than the gap is wide. A
/// gap between neighbouring whole numbers thus stays as it is.
pub(crate) fn widened(below: f64, above: f64) -> (f64, f64) {
    // A gap between fractions never closes, so exploring must be able to tell a narrow one.
    let is_whole = below.fract() == 0.0 && above.fract() == 0.0;
    let of_width = decimals(above - below, if is_whole { 1 } else { 2 });
    let end = |end: f64| around(end, of_width.max(decimals(end, DIGITS)));
    (end(below)[0], end(above)[1])
}

/// The decimal places that `digits` significant digits of `value` take; negative for tens and up.
fn decimals(value: f64, digits: i32) -> i32 {
    if value.is_normal() { digits - 1 - magnitude(value.abs()) } else { 0 }
}

/// Rounds `value` down and up to this many `decimals`.
fn around(value: f64, decimals: i32) -> [f64; 2] {
    let near = rounded_at(value, decimals);
    let step = libm::pow(10.0, f64::from(-decimals));
    let ends = match near.total_cmp(&value) {
        std::cmp::Ordering::Less => [near, rounded_at(near + step, decimals)],
        std::cmp::Ordering::Equal => [near, near],
        std::cmp::Ordering::Greater => [rounded_at(near - step, decimals), near],
    };
    // At the ends of the floats a neighbour may not exist.
    let [down, up] = ends.map(|end| if end.is_finite() { end } else { value });
    [down.min(value), up.max(value)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_gaps_only_grow() {
        assert_eq!(outwards(30_417.0, 199_871.0), (30_000.0, 200_000.0));
        assert_eq!(outwards(-13.404_954, 52.520_008), (-14.0, 53.0));
        assert_eq!(outwards(2001.0, 2018.0), (2000.0, 2020.0));
        assert_eq!(outwards(0.0, 37.0), (0.0, 37.0));
        assert_eq!(outwards(f64::MIN, f64::MAX), (f64::MIN, f64::MAX));
        assert_eq!(widened(99_871.0, 100_154.0), (99_800.0, 100_200.0));
        assert_eq!(widened(3.0, 98_765.0), (3.0, 99_000.0));
        assert_eq!(widened(0.499_712, 0.500_381), (0.499_71, 0.500_39));
    }

    #[test]
    fn a_gap_that_is_closed_stays_exact() {
        assert_eq!(widened(123_456.0, 123_457.0), (123_456.0, 123_457.0));
    }
}
