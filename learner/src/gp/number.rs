//! Constants: what they cost, and which is the simplest that will do.

const MAX_DIGITS: i32 = 15;

/// The bits of a constant: its digits and its magnitude. A power of two costs a little more than
/// one decimal digit.
pub(super) fn bits(value: f64) -> f64 {
    let size = value.abs();
    if size == 0.0 || !size.is_normal() {
        return 1.0;
    }
    let magnitude = magnitude(size);
    let digits = (1..MAX_DIGITS).find(|&digits| rounded_at(size, digits - 1 - magnitude) == size);
    let is_power_of_two = size >= 16.0 && size.to_bits() << 12 == 0;
    let mantissa = match digits.unwrap_or(MAX_DIGITS) {
        _ if size == 1.0 => 1.0,
        _ if size == 2.0 => 2.5,
        1 => 3.5,
        _ if is_power_of_two => 4.5,
        digits => 3.5 * f64::from(digits),
    };
    let exponent = if magnitude == 0 { 0.0 } else { 1.0 + 0.2 * f64::from(magnitude.abs()) };
    mantissa + exponent + f64::from(value < 0.0) + f64::from(size.fract() != 0.0)
}

/// `value` to so many significant digits.
pub(super) fn rounded(value: f64, digits: i32) -> f64 {
    if value.is_normal() { rounded_at(value, digits - 1 - magnitude(value.abs())) } else { value }
}

/// The simplest number from `low` up to, but without, `high`. Among equals it is the most central.
pub(super) fn simplest(low: f64, high: f64) -> f64 {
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
pub(super) fn gcd(a: f64, b: f64) -> f64 {
    let (mut a, mut b) = (a.abs() as u64, b.abs() as u64);
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a as f64
}

pub(super) fn is_whole(value: f64) -> bool {
    value as i64 as f64 == value || value.abs() > 1e18
}

fn magnitude(size: f64) -> i32 {
    libm::log10(size).floor() as i32
}

/// Powers of ten up to 22 are exact, so this gives the number that the decimal text parses to.
fn rounded_at(value: f64, decimals: i32) -> f64 {
    let scale = (0..decimals.abs().min(300)).fold(1.0, |power, _| power * 10.0);
    if decimals < 0 { (value / scale).round() * scale } else { (value * scale).round() / scale }
}

#[cfg(test)]
mod tests {
    use super::*;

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
