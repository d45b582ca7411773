//! The value of a span's attribute, and its stored form.

use std::fmt;

use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_proto::{Name, TextDigest};

/// From this magnitude on, a double cannot hold every integer.
const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attribute {
    Number(Number),
    Flag(bool),
    /// Text, which becomes a category.
    Text(Name),
    Numbers(Vec<Number>),
    /// Any other list, by the lengths and fingerprints of its elements.
    Texts(Vec<TextDigest>),
}

/// A double, or an integer of up to 64 bits with all its digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Number {
    pub(crate) double: f64,
    /// The difference between an integer and its nearest double.
    pub(crate) remainder: i64,
}

impl From<f64> for Number {
    fn from(double: f64) -> Self {
        Self { double, remainder: 0 }
    }
}

impl From<i128> for Number {
    fn from(integer: i128) -> Self {
        let double = integer as f64;
        Self { double, remainder: (integer - double as i128).try_into().unwrap_or(0) }
    }
}

impl Number {
    pub(crate) fn integer(self) -> Option<i128> {
        let is_whole = self.double.fract() == 0.0 && self.double.abs() <= u64::MAX as f64;
        is_whole.then(|| self.double as i128 + i128::from(self.remainder))
    }

    /// Whether it is too large for a double to be sure to hold it exactly.
    pub(crate) fn is_wide(self) -> bool {
        self.double.abs() >= FIRST_INEXACT
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.integer() {
            Some(integer) => integer.fmt(f),
            None => self.double.fmt(f),
        }
    }
}

impl Attribute {
    pub(crate) fn numbers(&self) -> &[Number] {
        match self {
            Self::Number(number) => std::slice::from_ref(number),
            Self::Numbers(numbers) => numbers,
            _ => &[],
        }
    }

    pub(crate) fn numbers_mut(&mut self) -> &mut [Number] {
        match self {
            Self::Number(number) => std::slice::from_mut(number),
            Self::Numbers(numbers) => numbers,
            _ => &mut [],
        }
    }

    /// Numbers are written as their doubles. Their remainders follow at the end of the span's
    /// record.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Flag(flag) => out.push(u8::from(*flag)),
            Self::Number(_) => out.push(2),
            Self::Text(text) => {
                out.push(3);
                out.delimited(text.as_bytes());
            }
            Self::Numbers(numbers) => out.varints(&[4, numbers.len() as u64]),
            Self::Texts(texts) => {
                out.varints(&[5, texts.len() as u64]);
                for text in texts {
                    text.write(out);
                }
            }
        }
        out.extend(self.numbers().iter().flat_map(|number| number.double.to_le_bytes()));
    }

    pub(crate) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        let number = |input: &mut ByteReader| input.double().map(Number::from);
        Ok(match input.byte()? {
            flag @ (0 | 1) => Self::Flag(flag == 1),
            2 => Self::Number(number(input)?),
            3 => Self::Text(input.name()?),
            4 => Self::Numbers(read_list(input, number)?),
            5 => Self::Texts(read_list(input, TextDigest::read)?),
            _ => return Err(DecodeError::Invalid),
        })
    }
}

/// Reads a count, and then that many elements.
pub(super) fn read_list<'a, T>(
    input: &mut ByteReader<'a>,
    element: impl Fn(&mut ByteReader<'a>) -> Result<T, DecodeError>,
) -> Result<Vec<T>, DecodeError> {
    (0..input.varint()?).map(|_| element(input)).collect()
}
