//! Parses numbers as they are written in different countries.

use std::borrow::Cow;

use seffer_proto::Scalar;

/// What separates the whole part of a number from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The spaces and apostrophes that separate thousands with either decimal mark.
const COMMON_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

impl DecimalMark {
    pub(super) const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// Parses a finite number that is written with this mark.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let (sign, digits) = self.normalise(cell)?;
        let magnitude: f64 = digits.parse().ok()?;
        magnitude.is_finite().then_some(f64::from(sign) * magnitude)
    }

    /// Parses a whole number of up to 64 bits exactly.
    pub(super) fn parse_integer(self, cell: &str) -> Option<i128> {
        let (sign, digits) = self.normalise(cell)?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        match whole.parse::<u64>() {
            Ok(magnitude) if fraction.bytes().all(|digit| digit == b'0') => {
                Some(i128::from(sign) * i128::from(magnitude))
            }
            _ => Scalar::Number(self.parse(cell)?).integer(),
        }
    }

    /// Splits `cell` into its sign and what `str::parse` reads: `−1.234,5` gives -1 and `1234.5`.
    fn normalise(self, cell: &str) -> Option<(i8, Cow<'_, str>)> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, unsigned) = match cell.strip_prefix(['-', '−']) {
            Some(unsigned) => (-1, unsigned),
            None => (1, cell.strip_prefix('+').unwrap_or(cell)),
        };
        if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
            return None;
        }
        let is_separator = |c: char| c == separator || COMMON_SEPARATORS.contains(&c);
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        if whole.contains(is_separator) {
            let groups: Vec<_> = whole.split(is_separator).collect();
            are_thousands(&groups).then(|| (sign, format!("{}.{fraction}", groups.concat()).into()))
        } else if self == Self::Comma && whole != unsigned {
            Some((sign, format!("{whole}.{fraction}").into()))
        } else {
            Some((sign, unsigned.into()))
        }
    }
}

/// Whether digits are grouped as in 1,234,567 or, in India, 12,34,567.
fn are_thousands(groups: &[&str]) -> bool {
    let [first, middle @ .., last] = groups else { return false };
    groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && [2, 3].iter().any(|size| middle.iter().all(|group| group.len() == *size))
        && last.len() == 3
}

#[test]
fn each_decimal_mark_reads_only_its_own_spellings() {
    for (cell, expected) in [
        ("-12", [Some(-12.0), Some(-12.0)]),
        ("-12,5", [None, Some(-12.5)]),
        ("1.5e3", [Some(1500.0), None]),
        ("−1,5E-1", [None, Some(-0.15)]),
        ("1,234", [Some(1234.0), Some(1.234)]),
        ("0.125", [Some(0.125), None]),
        ("1.234.567,5", [None, Some(1_234_567.5)]),
        ("12,34,567", [Some(1_234_567.0), None]),
        ("1\u{a0}234,5", [None, Some(1234.5)]),
        ("1'234.5", [Some(1234.5), None]),
        ("1.2.2024", [None, None]),
        ("1 2", [None, None]),
        ("--1", [None, None]),
        ("1e999", [None, None]),
        ("inf", [None, None]),
    ] {
        assert_eq!(DecimalMark::BOTH.map(|mark| mark.parse(cell)), expected, "{cell}");
    }
}
