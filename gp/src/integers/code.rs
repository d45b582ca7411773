//! A float for each of some large integers, with their order and their equalities.

use super::FLOAT_INTEGERS;
use crate::Values;

/// Each integer has the nearest float, or the next free one where that is taken.
pub(super) struct Code {
    /// Ascending in both.
    pairs: Vec<(i128, f64)>,
}

impl Code {
    pub(super) fn new<'c>(columns: impl Iterator<Item = &'c [i128]>) -> Self {
        let mut integers =
            Vec::from_iter(columns.flatten().copied().filter(|cell| cell.abs() > FLOAT_INTEGERS));
        integers.sort_unstable();
        integers.dedup();
        let (negative, positive) = integers.split_at(integers.partition_point(|cell| *cell < 0));
        // Floats are dealt out away from 0, so that none is a small integer's.
        let mut pairs = outwards(negative.iter().rev());
        pairs.reverse();
        pairs.extend(outwards(positive.iter()));
        Self { pairs }
    }

    pub(super) fn floats(&self, cells: &[i128]) -> Values {
        let float = |cell: &i128| {
            let place = self.pairs.binary_search_by_key(cell, |(integer, _)| *integer);
            place.map_or(*cell as f64, |at| self.pairs[at].1)
        };
        Values::Numbers(cells.iter().map(float).collect())
    }

    /// The integer that `float` stands for, if it stands for one.
    pub(super) fn integer(&self, float: f64) -> Option<i128> {
        let at = self.pairs.binary_search_by(|(_, known)| known.total_cmp(&float)).ok()?;
        Some(self.pairs[at].0)
    }
}

fn outwards<'i>(integers: impl Iterator<Item = &'i i128>) -> Vec<(i128, f64)> {
    let mut size = FLOAT_INTEGERS as f64;
    let pair = |&integer: &i128| {
        size = size.next_up().max(integer.abs() as f64);
        (integer, size.copysign(integer as f64))
    };
    integers.map(pair).collect()
}
