//! The values of one column.

use std::ops::Deref;
use std::sync::OnceLock;

use seffer_learner::Values;
use seffer_proto::{Name, Scalar};

use super::Kind;

/// A number for each row: a flag is 0 or 1, a category its place in `names`, a missing cell NaN.
pub(crate) struct Cells {
    kind: Kind,
    codes: Vec<f64>,
    names: Vec<Name>,
    /// Made only on request, as they take three times the memory.
    scalars: OnceLock<Vec<Scalar>>,
}

impl Cells {
    pub(super) fn new(kind: Kind, codes: Vec<f64>, names: Vec<Name>) -> Self {
        Self { kind, codes, names, scalars: OnceLock::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.codes.len()
    }

    #[inline]
    pub(crate) fn scalar(&self, row: usize) -> Scalar {
        match (self.kind, self.codes[row]) {
            (_, code) if code.is_nan() => Scalar::Unset,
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
        let mut keep = keep.iter();
        self.codes.retain(|_| keep.next() == Some(&true));
        self.scalars.take();
    }

    /// The cells for the engine, if none is missing.
    pub(crate) fn values(&self) -> Values {
        let codes = self.codes.iter();
        match self.kind {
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
