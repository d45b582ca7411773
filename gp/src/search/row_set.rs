//! Sets of rows, as bits that need no allocation.

use std::ops::{BitAnd, BitOr, Sub};

const WORDS: usize = 8;
/// The searches for exact formulas work on at most this many rows.
pub(crate) const MAX_ROWS: usize = 64 * WORDS;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct RowSet([u64; WORDS]);

impl RowSet {
    /// The positions at which `flags` are true.
    pub(super) fn of(flags: impl Iterator<Item = bool>) -> Self {
        let mut words = [0; WORDS];
        for (row, flag) in flags.enumerate() {
            words[row / 64] |= u64::from(flag) << (row % 64);
        }
        Self(words)
    }

    pub(super) fn contains(self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub(super) fn rows(self) -> impl Iterator<Item = usize> {
        (0..MAX_ROWS).filter(move |&row| self.contains(row))
    }

    fn combine(self, other: Self, word: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| word(self.0[at], other.0[at])))
    }
}

impl BitAnd for RowSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, |a, b| a & b)
    }
}

impl BitOr for RowSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, |a, b| a | b)
    }
}

impl Sub for RowSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }
}
