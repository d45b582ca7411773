//! The bits of constants, and the simplest constant in an interval.

const MAX_DIGITS: i32 = 15;
/// The powers of ten that are exact.
const POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = 10.0 * powers[at - 1];
        at += 1;
    }
    powers
};
const FRACTIONS: [f64; 9] = [1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1];

/// The bits of a constant: its digits and its magnitude. A power of two costs a little more than
/// one decimal digit.
pub(super) fn bits(value: f64) -> f64 {
    let size = value.abs();
    if size == 0.0 || !size.is_normal() {
        return 1.0;
    }
    let magnitude = magnitude(size);
    let is_power_of_two = size >= 16.0 && size.to_bits() << 12 == 0;
    let mantissa = match digits(size, magnitude) {
        _ if size == 1.0 => 1.0,
        _ if size == 2.0 => 2.5,
        1 => 3.5,
        _ if is_power_of_two => 4.5,
        digits => 3.5 * f64::from(digits),
    };
    let exponent = if magnitude == 0 { 0.0 } else { 1.0 + 0.2 * f64::from(magnitude.abs()) };
    mantissa + exponent + f64::from(value < 0.0) + f64::from(!is_whole(size))
}

/// `value` to so many significant digits.
pub fn rounded(value: f64, digits: i32) -> f64 {
    if value.is_normal() { rounded_at(value, digits - 1 - magnitude(value.abs())) } else { value }
}

/// The simplest number from `low` up to, but without, `high`. Among equals it is the most central.
pub fn simplest(low: f64, high: f64) -> f64 {
    let inside = |value: &f64| (low..high).contains(value);
    if inside(&0.0) {
        return 0.0;
    }
    let middle = low / 2.0 + high / 2.0;
    let decimal = (1..=MAX_DIGITS)
        .find_map(|digits| [middle, low].map(|x| rounded(x, digits)).into_iter().find(inside));
    let power_of_two = f64::from_bits(high.next_down().to_bits() >> 52 << 52);
    let candidates = decimal.into_iter().chain([power_of_two, low]).filter(inside);
    candidates.min_by(|a, b| bits(*a).total_cmp(&bits(*b))).unwrap_or(low)
}

/// The greatest common divisor of whole numbers.
pub fn gcd(a: f64, b: f64) -> f64 {
    let (mut a, mut b) = (a.abs() as u64, b.abs() as u64);
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a as f64
}

/// The upper median.
pub(super) fn median(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

pub(super) fn is_whole(value: f64) -> bool {
    value as i64 as f64 == value || value.abs() > 1e18
}

/// The exponent of the greatest power of ten that `size` reaches.
pub fn magnitude(size: f64) -> i32 {
    match size {
        1.0..1e22 => POWERS.partition_point(|power| *power <= size) as i32 - 1,
        1e-9..1.0 => FRACTIONS.partition_point(|power| *power <= size) as i32 - 10,
        _ => libm::log10(size).floor() as i32,
    }
}

/// How many significant digits spell `size`, up to `MAX_DIGITS`.
fn digits(size: f64, magnitude: i32) -> i32 {
    let most = MAX_DIGITS - 1;
    let Some(scale) = POWERS.get((most - 1 - magnitude) as usize) else {
        let spells = |digits: &i32| rounded_at(size, digits - 1 - magnitude) == size;
        return (1..=most).find(spells).unwrap_or(MAX_DIGITS);
    };
    let (mut spelled, mut digits) = ((size * scale + 0.5) as i64, most);
    if spelled as f64 / scale != size {
        return MAX_DIGITS;
    }
    for (zeros, power) in [(8, 100_000_000), (4, 10_000), (2, 100), (1, 10)] {
        if spelled % power == 0 {
            (spelled, digits) = (spelled / power, digits - zeros);
        }
    }
    digits
}

/// `value` to so many decimals. Powers of ten up to 22 are exact, so this gives the number that the
/// decimal text parses to.
pub fn rounded_at(value: f64, decimals: i32) -> f64 {
    let zeros = decimals.unsigned_abs().min(300) as usize;
    let beyond = || (22..zeros).fold(1e22, |power, _| power * 10.0);
    let scale = POWERS.get(zeros).copied().unwrap_or_else(beyond);
    if decimals < 0 { (value / scale).round() * scale } else { (value * scale).round() / scale }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_and_magnitude_are_those_of_the_decimal_text() {
        for exponent in -9..20 {
            for text in
                ["1", "9", "1.5", "4.096", "1.0000001", "9.9999999999999", "1.23456789012345"]
            {
                let size: f64 = format!("{text}e{exponent}").parse().unwrap();
                assert_eq!(magnitude(size), exponent, "{size:e}");
                assert_eq!(digits(size, exponent), text.replace('.', "").len() as i32, "{size:e}");
            }
        }
    }

    #[test]
    fn the_simplest_number_is_round_in_decimal_or_binary() {
        for (low, high, expected) in [
            (199_871.0, 200_154.0, 200_000.0),
            (190_000.0, 270_000.0, 200_000.0),
            (4090.0, 4110.0, 4096.0),
            (3990.0, 4110.0, 4000.0),
            (4.0, 5.0, 4.0),
            (37.0, 38.0, 37.0),
            (-3.0, 8.0, 0.0),
            (-260.0, -241.0, -250.0),
            (0.428, 0.433, 0.43),
        ] {
            assert_eq!(simplest(low, high), expected, "{low}..{high}");
        }
    }
}
