//! The values of one column.

use std::ops::Deref;
use std::sync::OnceLock;

use seffer_gp::Values;
use seffer_proto::{Name, Scalar};

use super::Kind;

/// A number for each row: a flag is 0 or 1, a category its place in `names`, a missing cell NaN.
pub(crate) struct Cells {
    kind: Kind,
    codes: Vec<f64>,
    names: Vec<Name>,
    /// The exact numbers, if all are whole and `codes` may have rounded some.
    integers: Option<Vec<i128>>,
    /// Made only on request, as they take three times the memory.
    scalars: OnceLock<Vec<Scalar>>,
}

impl Cells {
    pub(super) fn new(kind: Kind, codes: Vec<f64>, names: Vec<Name>) -> Self {
        Self { kind, codes, names, integers: None, scalars: OnceLock::new() }
    }

    pub(super) fn with_integers(self, integers: Vec<i128>) -> Self {
        Self { integers: Some(integers), ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.codes.len()
    }

    #[inline]
    pub(crate) fn scalar(&self, row: usize) -> Scalar {
        match (self.kind, self.codes[row]) {
            (_, code) if code.is_nan() => Scalar::Unset,
            _ if let Some(integers) = &self.integers => Scalar::from_integer(integers[row]),
            (Kind::Number, number) => Scalar::Number(number),
            (Kind::Flag, flag) => Scalar::Bool(flag != 0.0),
            (Kind::Category, code) => Scalar::Category(self.names[code as usize].clone()),
        }
    }

    /// The rows that lack a value.
    pub(crate) fn missing(&self) -> impl Iterator<Item = usize> {
        self.codes.iter().enumerate().filter(|(_, code)| code.is_nan()).map(|(row, _)| row)
    }

    pub(crate) fn retain(&mut self, keep: &[bool]) {
        fn retain<T>(cells: &mut Vec<T>, keep: &[bool]) {
            let mut keep = keep.iter();
            cells.retain(|_| keep.next() == Some(&true));
        }
        retain(&mut self.codes, keep);
        self.integers.iter_mut().for_each(|integers| retain(integers, keep));
        self.scalars.take();
    }

    /// The cells for the engine, if none is missing.
    pub(crate) fn values(&self) -> Values {
        let codes = self.codes.iter();
        match self.kind {
            _ if let Some(integers) = &self.integers => Values::Integers(integers.clone()),
            Kind::Number => Values::Numbers(self.codes.clone()),
            Kind::Flag => Values::Flags(codes.map(|flag| *flag != 0.0).collect()),
            Kind::Category => {
                Values::Categories(codes.map(|code| self.names[*code as usize].clone()).collect())
            }
        }
    }
}

impl Deref for Cells {
    type Target = [Scalar];

    fn deref(&self) -> &[Scalar] {
        self.scalars.get_or_init(|| (0..self.len()).map(|row| self.scalar(row)).collect())
    }
}
