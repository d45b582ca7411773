//! Formats numbers, times and sizes for people to read.

pub use seffer_proto::count;

/// A whole number in full, and any other to three significant digits.
pub fn number(value: f64) -> String {
    with_digits(value, 3)
}

fn with_digits(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    if value.abs() >= 1e15 || (value != 0.0 && value.abs() < 1e-5) {
        scientific
    } else if value.fract() == 0.0 || value.abs() >= 10f64.powi(digits as i32 - 1) {
        // Adding 0 turns -0 into 0.
        format!("{:.0}", value + 0.0)
    } else {
        scientific.parse().unwrap_or(value).to_string()
    }
}

/// Like [`number`], but with as many more digits as it takes to tell different values apart.
///
/// ```
/// assert_eq!(seffer_model::units::apart([0.12341, 0.12348]), ["0.1234", "0.1235"]);
/// ```
pub fn apart<const N: usize>(values: [f64; N]) -> [String; N] {
    let are_apart = |texts: &[String; N]| {
        let read = texts.each_ref().map(|text| text.parse::<f64>().ok());
        (0..N).all(|a| (0..a).all(|b| read[a] != read[b] || values[a] == values[b]))
    };
    let mut texts = (3..=17).map(|digits| values.map(|value| with_digits(value, digits)));
    texts.find(are_apart).unwrap_or_else(|| values.map(number))
}

/// A time in µs, ms or s.
pub fn seconds(value: f64) -> String {
    match value.abs() {
        size if size < 0.9995e-3 => format!("{} µs", number((value * 1e6).round())),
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

/// A share of a time or a size, in whole percent. Finer digits would only be noise.
pub fn whole_percent(share: f64) -> String {
    if share > 0.0 && share < 0.01 {
        "<1%".to_owned()
    } else if share > 0.99 && share < 1.0 {
        ">99%".to_owned()
    } else {
        format!("{:.0}%", 100.0 * share)
    }
}

/// Formats a time that is given in nanoseconds.
pub fn duration(nanoseconds: u64) -> String {
    seconds(nanoseconds as f64 / 1e9)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_a_unit() {
        assert_eq!(
            [200154.0, 0.09123, 12.345, -0.0].map(number),
            ["200154", "0.0912", "12.3", "0"]
        );
        assert_eq!([0.0000421, 0.0123456, 75.0].map(seconds), ["42 µs", "12.3 ms", "75 s"]);
        assert_eq!([12.0, 1234.0, 5.6e9].map(bytes), ["12 B", "1.23 kB", "5.6 GB"]);
        assert_eq!([0.3, 0.9996, 0.002, 1.0].map(percent), ["30%", "99.96%", "0.2%", "100%"]);
        assert_eq!([0.0, 0.002, 0.99, 0.9996].map(whole_percent), ["0%", "<1%", "99%", ">99%"]);
    }

    #[test]
    fn close_numbers_get_the_digits_that_tell_them_apart() {
        assert_eq!(apart([0.25, 7.126]), ["0.25", "7.13"]);
        assert_eq!(apart([1000.21, 1000.27, 1000.3]), ["1000.21", "1000.27", "1000.3"]);
        assert_eq!(apart([1.7000001e18, 1.7000002e18]), ["1.7000001e18", "1.7000002e18"]);
        assert_eq!(apart([0.1, 0.1f64.next_up()]), ["0.1", "0.10000000000000002"]);
        assert_eq!(apart([0.5, 0.5]), ["0.5", "0.5"]);
    }
}
