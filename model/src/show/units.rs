//! Figures as people read them.

/// A whole number in full, and any other to three significant digits.
pub fn number(value: f64) -> String {
    if value.abs() >= 1e15 || (value != 0.0 && value.abs() < 1e-5) {
        format!("{value:.2e}")
    } else if value.fract() == 0.0 || value.abs() >= 100.0 {
        format!("{:.0}", value + 0.0)
    } else {
        format!("{value:.2e}").parse().unwrap_or(value).to_string()
    }
}

/// A time in µs, ms or s.
pub fn seconds(value: f64) -> String {
    match value.abs() {
        size if size < 1e-3 => format!("{} µs", number((value * 1e6).round())),
        size if size < 1.0 => format!("{} ms", number(value * 1e3)),
        _ => format!("{} s", number(value)),
    }
}

/// A size in B, kB, MB or GB.
pub fn bytes(value: f64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| value >= *scale).unwrap_or((1.0, "B"));
    format!("{} {unit}", number(value / scale))
}

/// A share as a percentage, which is never rounded to 0% or 100%.
pub fn percent(share: f64) -> String {
    let digits = match share.min(1.0 - share) {
        rest if rest <= 0.0 || rest >= 0.01 => 0,
        rest => (-rest.log10()).ceil() as usize - 2,
    };
    format!("{:.*}%", digits.min(6), share * 100.0)
}

/// A number of things: `1 call`, `2 calls`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_a_unit() {
        assert_eq!(
            [200154.0, 0.09123, 12.345, -0.0].map(number),
            ["200154", "0.0912", "12.3", "0"]
        );
        assert_eq!([0.0000421, 0.0123456, 75.0].map(seconds), ["42 µs", "12.3 ms", "75 s"]);
        assert_eq!([12.0, 1234.0, 5.6e9].map(bytes), ["12 B", "1.23 kB", "5.6 GB"]);
        assert_eq!([0.3, 0.9996, 0.002, 1.0].map(percent), ["30%", "99.96%", "0.2%", "100%"]);
    }
}
