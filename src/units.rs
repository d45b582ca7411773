//! Figures as people read them.

/// Three significant digits, but no fewer than the whole part has.
pub(crate) fn rounded(number: f64) -> String {
    let magnitude = if number.is_normal() { number.abs().log10().floor() as i32 } else { 0 };
    if (-6..15).contains(&magnitude) {
        format!("{number:.*}", (2 - magnitude).max(0) as usize)
    } else {
        format!("{number:.2e}")
    }
}

/// A time, in the unit that suits it.
pub(crate) fn duration(nanos: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| nanos as f64 >= *size).unwrap_or((1e3, "µs"));
    format!("{} {unit}", rounded(nanos as f64 / size))
}

/// `1 call` or `2 calls`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [0.0, 0.01234, -7.0, 123456.7, 1e300].map(rounded),
            ["0.00", "0.0123", "-7.00", "123457", "1.00e300"]
        );
        assert_eq!(
            [900, 12_340_000, 90_000_000_000].map(duration),
            ["0.900 µs", "12.3 ms", "90.0 s"]
        );
    }
}
