//! Numbers as they are written in different countries.

use std::borrow::Cow;

use seffer_proto::Scalar;

/// What stands between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Marks that group digits under either convention.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
/// So many digits make a whole number that a float holds exactly.
const SHORT: usize = 15;
const POWERS: [f64; SHORT + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

impl Decimal {
    pub(super) const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// A quick way for the usual cell of a sign, a few digits and the mark: its value, and whether
    /// it has the mark.
    #[inline]
    pub(super) fn parse_short(self, cell: &str) -> Option<(f64, bool)> {
        let (sign, size) = match cell.as_bytes() {
            [b'-', size @ ..] => (-1.0, size),
            size => (1.0, size),
        };
        if size.len() > SHORT || !size.first()?.is_ascii_digit() {
            return None;
        }
        let (mut digits, mut decimals) = (0, None);
        for (at, byte) in size.iter().enumerate() {
            match (byte, self, decimals) {
                (b'0'..=b'9', ..) => digits = 10 * digits + i64::from(byte - b'0'),
                (b'.', Self::Point, None) | (b',', Self::Comma, None) => {
                    decimals = Some(size.len() - 1 - at);
                }
                _ => return None,
            }
        }
        let whole = sign * digits as f64;
        Some(decimals.map_or((whole, false), |decimals| (whole / POWERS[decimals], true)))
    }

    /// The finite number that `cell` spells under this convention.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let (sign, size) = self.plain(cell)?;
        let value: f64 = size.parse().ok()?;
        value.is_finite().then_some(f64::from(sign) * value)
    }

    /// The exact whole number that `cell` spells, if it has 64 bits at most.
    pub(super) fn parse_integer(self, cell: &str) -> Option<i128> {
        let (sign, size) = self.plain(cell)?;
        let (whole, fraction) = size.split_once('.').unwrap_or((&size, ""));
        match whole.parse::<u64>() {
            Ok(size) if fraction.bytes().all(|digit| digit == b'0') => {
                Some(i128::from(sign) * i128::from(size))
            }
            _ => Scalar::Number(self.parse(cell)?).integer(),
        }
    }

    /// The sign of `cell`, and the rest of it with a decimal point and without groups.
    fn plain(self, cell: &str) -> Option<(i8, Cow<'_, str>)> {
        let (mark, grouper) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, size) = match cell.strip_prefix(['-', '−']) {
            Some(size) => (-1, size),
            None => (1, cell.strip_prefix('+').unwrap_or(cell)),
        };
        if !size.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
            return None;
        }
        let is_grouper = |c: char| c == grouper || SPACERS.contains(&c);
        let (whole, fraction) = size.split_once(mark).unwrap_or((size, ""));
        let size = if whole.contains(is_grouper) {
            let groups: Vec<_> = whole.split(is_grouper).collect();
            are_thousands(&groups).then(|| format!("{}.{fraction}", groups.concat()))?.into()
        } else if self == Self::Comma && whole != size {
            format!("{whole}.{fraction}").into()
        } else {
            size.into()
        };
        Some((sign, size))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_gives_the_same_numbers() {
        for (at, decimal) in (0..50_000u64).flat_map(|at| Decimal::BOTH.map(|mark| (at, mark))) {
            let mut cell = (at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (at % 64)).to_string();
            cell.insert_str(
                at as usize % 17 % (cell.len() + 1),
                ["", ".", ",", "-"][at as usize % 11 % 4],
            );
            if let Some((value, marked)) = decimal.parse_short(&cell) {
                assert_eq!(
                    (Some(value), marked),
                    (decimal.parse(&cell), cell.contains(['.', ',']))
                );
            }
        }
        assert_eq!(Decimal::Comma.parse_short("-12,5"), Some((-12.5, true)));
    }

    #[test]
    fn each_convention_reads_only_its_own_spellings() {
        for (cell, expected) in [
            ("-12", [Some(-12.0), Some(-12.0)]),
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
            assert_eq!(Decimal::BOTH.map(|decimal| decimal.parse(cell)), expected, "{cell}");
        }
    }
}
