//! The value of a span's attribute, and its bytes.

use std::fmt;

use seffer_proto::Name;
use seffer_proto::binary::{Fault, Input, Output};

/// From here on a double cannot hold every integer.
const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// A number.
    Number(Number),
    /// A truth value.
    Flag(bool),
    /// Text, which becomes a category.
    Text(Name),
    /// A list of numbers.
    Numbers(Vec<Number>),
    /// Any other list, by the lengths of its elements.
    Lengths(Vec<u64>),
}

/// A double, or an integer of up to 64 bits with all its digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub(super) double: f64,
    /// What an integer has beyond its nearest double.
    pub(super) remainder: i64,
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
    pub(super) fn integer(self) -> Option<i128> {
        let is_whole = self.double.fract() == 0.0 && self.double.abs() <= u64::MAX as f64;
        is_whole.then(|| self.double as i128 + i128::from(self.remainder))
    }

    /// Whether it is too large for a double to be sure to hold it exactly.
    pub(super) fn is_wide(self) -> bool {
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
    pub(super) fn numbers(&self) -> &[Number] {
        match self {
            Self::Number(number) => std::slice::from_ref(number),
            Self::Numbers(numbers) => numbers,
            _ => &[],
        }
    }

    pub(super) fn numbers_mut(&mut self) -> &mut [Number] {
        match self {
            Self::Number(number) => std::slice::from_mut(number),
            Self::Numbers(numbers) => numbers,
            _ => &mut [],
        }
    }

    /// Numbers are written as their doubles. The span's record ends with their remainders.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Flag(flag) => out.push(u8::from(*flag)),
            Self::Number(_) => out.push(2),
            Self::Text(text) => {
                out.push(3);
                out.delimited(text.as_bytes());
            }
            Self::Numbers(numbers) => out.varints(&[4, numbers.len() as u64]),
            Self::Lengths(lengths) => {
                out.varints(&[5, lengths.len() as u64]);
                out.varints(lengths);
            }
        }
        out.extend(self.numbers().iter().flat_map(|number| number.double.to_le_bytes()));
    }

    pub(super) fn read(input: &mut Input) -> Result<Self, Fault> {
        let number = |input: &mut Input| input.double().map(Number::from);
        Ok(match input.byte()? {
            flag @ (0 | 1) => Self::Flag(flag == 1),
            2 => Self::Number(number(input)?),
            3 => Self::Text(input.name()?),
            4 => Self::Numbers(list(input, number)?),
            5 => Self::Lengths(list(input, Input::varint)?),
            _ => return Err(Fault::Invalid),
        })
    }
}

/// Elements behind their number.
pub(super) fn list<'a, T>(
    input: &mut Input<'a>,
    element: impl Fn(&mut Input<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    (0..input.varint()?).map(|_| element(input)).collect()
}
