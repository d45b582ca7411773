//! Single values, as formulas see them.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Fingerprint, Name};

/// The value of a [`Variable`](crate::Variable) or of a formula.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    /// A field that is not set, or lies in a message that is not: it counts as 0, false or `""`.
    Unset,
    /// A truth value.
    Bool(bool),
    /// An integer that a float would round. [`Scalar::from_integer`] chooses this form if needed.
    /// The [fingerprint](Scalar::is_fingerprint) of a string always has it.
    Integer(Integer),
    /// Any other number.
    Number(f64),
    /// One of a few names.
    Category(Name),
}

/// A signed or unsigned 64-bit integer that no float equals. All other numbers are floats, so that
/// each number has exactly one form as a [`Scalar`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Int64")]
pub struct Integer(Int64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Int64 {
    Unsigned(u64),
    Negative(i64),
    /// The fingerprint of a string, or minus its length if it has none. It equals no number.
    #[serde(skip_deserializing)]
    Text(i64),
}

impl Scalar {
    /// 2^53. A float can hold every integer of smaller magnitude, but only some of the larger ones.
    pub const FLOAT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

    /// The number `integer`. It is exact if it fits in 64 bits, signed or not.
    #[inline]
    pub fn from_integer(integer: i128) -> Self {
        if integer.unsigned_abs() <= Self::FLOAT_INTEGERS as u128 {
            return Self::Number(integer as i64 as f64);
        }
        let narrow = (u64::try_from(integer).map(Int64::Unsigned))
            .or_else(|_| i64::try_from(integer).map(Int64::Negative));
        match narrow.map(Integer::try_from) {
            Ok(Ok(exact)) => Self::Integer(exact),
            _ => Self::Number(integer as f64),
        }
    }

    /// The value of a string of this length that has no fingerprint.
    pub(crate) fn unknown_text(length: u64) -> Self {
        Self::Integer(Integer(Int64::Text(0i64.saturating_sub_unsigned(length))))
    }

    /// Whether this stands for the content of a string or bytes value. It is an integer so that it
    /// can be a key, but only its equality with another such value means anything.
    pub fn is_fingerprint(&self) -> bool {
        matches!(self, Self::Integer(Integer(Int64::Text(_))))
    }

    /// The number as the nearest float, or 0 for anything else.
    #[inline]
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Integer(integer) => integer.get() as f64,
            _ => 0.0,
        }
    }

    /// The exact number, if it is whole and at most 2^64 in magnitude. Unset counts as 0.
    pub fn integer(&self) -> Option<i128> {
        match self {
            Self::Unset => Some(0),
            Self::Integer(integer) => Some(integer.get()),
            Self::Number(number) if number.fract() == 0.0 && number.abs() <= u64::MAX as f64 => {
                Some(*number as i128)
            }
            _ => None,
        }
    }

    /// The same as [`number`](Self::number), except that `true` counts as 1.
    pub fn as_number(&self) -> f64 {
        self.number() + f64::from(self.is_true())
    }

    /// Whether this is a number, in either form.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Integer(_))
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// The category's name, or `""` for anything else.
    pub fn category(&self) -> &str {
        if let Self::Category(name) = self { name } else { "" }
    }

    /// Equality as formulas see it, where unset equals 0, false and `""`.
    pub fn loosely_equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unset, value) | (value, Self::Unset) => {
                value.number() == 0.0 && !value.is_true() && value.category().is_empty()
            }
            _ => self == other,
        }
    }

    /// Whether one value could be a copy of the other. Unlike `==`, this holds for two NaNs.
    pub fn is_identical(&self, other: &Self) -> bool {
        self == other || self.number().is_nan() && other.number().is_nan()
    }

    /// A total order for values of one type: numbers by size, `false` first, names alphabetically.
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        // Adding 0 turns -0 into 0.
        (self.as_number() + 0.0).total_cmp(&(other.as_number() + 0.0)).then_with(|| {
            (self.integer(), self.category()).cmp(&(other.integer(), other.category()))
        })
    }
}

impl From<Fingerprint> for Scalar {
    fn from(fingerprint: Fingerprint) -> Self {
        Self::Integer(Integer(Int64::Text(fingerprint.get() as i64)))
    }
}

impl Integer {
    /// The integer itself.
    pub fn get(self) -> i128 {
        match self.0 {
            Int64::Unsigned(integer) => integer.into(),
            Int64::Negative(integer) | Int64::Text(integer) => integer.into(),
        }
    }
}

impl TryFrom<Int64> for Integer {
    type Error = &'static str;

    fn try_from(narrow: Int64) -> Result<Self, Self::Error> {
        let integer = Self(narrow).get();
        if integer as f64 as i128 == integer { Err("a float holds it") } else { Ok(Self(narrow)) }
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_64_bit_integer_stays_exact_and_in_order() {
        let least = i128::from(i64::MIN);
        let most = i128::from(u64::MAX);
        let integers = [least, least + 1, -3, 0, 1 << 53, (1 << 53) + 1, 1 << 63, most - 1, most];
        let scalars = integers.map(Scalar::from_integer);
        assert!(scalars.is_sorted_by(|a, b| a.total_cmp(b).is_lt()));
        for (scalar, integer) in scalars.iter().zip(integers) {
            let stored = serde_json::to_string(scalar).unwrap();
            assert_eq!(serde_json::from_str::<Scalar>(&stored).unwrap(), *scalar);
            assert_eq!(scalar.integer(), Some(integer));
        }
    }

    #[test]
    fn a_number_that_a_float_holds_is_a_float() {
        assert_eq!(Scalar::from_integer(1 << 60), Scalar::Number((1u64 << 60) as f64));
        assert_eq!(serde_json::from_str::<Scalar>("2").unwrap(), Scalar::Number(2.0));
    }
}
