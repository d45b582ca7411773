//! Gives each large integer a float of its own, so that order and equality are kept.
//!
//! An integer gets the nearest float. If a smaller integer has taken that one, it gets the next
//! free float. Near 2^53, floats are 2 apart:
//!
//! ```text
//! integer   2^53 + 1   2^53 + 2   2^53 + 3   2^53 + 100
//! float     2^53 + 2   2^53 + 4   2^53 + 6   2^53 + 100
//! ```

use super::FLOAT_INTEGERS;
use crate::Values;

pub(super) struct Encoding {
    /// In ascending order of the integers, and so of the floats too.
    pairs: Vec<Pair>,
}

struct Pair {
    integer: i128,
    float: f64,
}

impl Encoding {
    /// An encoding for all cells of `columns`.
    pub(super) fn new<'c>(columns: impl Iterator<Item = &'c [i128]>) -> Self {
        let cells = columns.flatten().copied();
        let mut integers: Vec<_> = cells.filter(|cell| cell.abs() > FLOAT_INTEGERS).collect();
        integers.sort_unstable();
        integers.dedup();
        let (negative, positive) = integers.split_at(integers.partition_point(|cell| *cell < 0));
        let mut pairs = assign_floats(negative.iter().rev());
        pairs.reverse();
        pairs.extend(assign_floats(positive.iter()));
        Self { pairs }
    }

    pub(super) fn encode(&self, cells: &[i128]) -> Values {
        let float = |cell: &i128| match self.pairs.binary_search_by_key(cell, |pair| pair.integer) {
            Ok(position) => self.pairs[position].float,
            Err(_) => *cell as f64,
        };
        Values::Numbers(cells.iter().map(float).collect())
    }

    /// The large integer that `float` stands for, if there is one.
    pub(super) fn decode(&self, float: f64) -> Option<i128> {
        let position = self.pairs.binary_search_by(|pair| pair.float.total_cmp(&float)).ok()?;
        Some(self.pairs[position].integer)
    }
}

/// The `integers` have one sign and a rising magnitude. Their floats move away from 0, so none can
/// collide with a small integer, which is its own float.
fn assign_floats<'i>(integers: impl Iterator<Item = &'i i128>) -> Vec<Pair> {
    let mut pairs = Vec::new();
    let mut magnitude = FLOAT_INTEGERS as f64;
    for &integer in integers {
        magnitude = magnitude.next_up().max(integer.abs() as f64);
        pairs.push(Pair { integer, float: magnitude.copysign(integer as f64) });
    }
    pairs
}
