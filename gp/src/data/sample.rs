//! Chooses the rows that the searches see, by stratified sampling.

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::Data;

/// With fewer groups, none is held out.
const MIN_GROUPS: usize = 40;
/// Each of at most so many different target values gets rows in the sample, however rare it is.
const MAX_STRATA: usize = 16;
/// How many rows each of them gets in the sample of a long table.
const STRATUM: usize = 32;

pub(crate) struct Split {
    /// The rows to search on, in random order.
    pub sample: Vec<usize>,
    /// The rows of a quarter of the groups, or none.
    pub held_out: Vec<usize>,
}

impl Split {
    pub(crate) fn new(data: &Data, limit: usize, rng: &mut impl Rng) -> Self {
        let target = &data.target;
        let mut groups = target.groups.clone();
        groups.sort_unstable();
        groups.dedup();
        groups.shuffle(rng);
        groups.truncate(if groups.len() < MIN_GROUPS { 0 } else { groups.len() / 4 });
        groups.sort_unstable();
        let (held_out, mut sample): (Vec<_>, Vec<_>) =
            (0..data.rows()).partition(|&row| groups.binary_search(&target.groups[row]).is_ok());
        sample.shuffle(rng);
        if sample.len() > limit && target.literals.len() <= MAX_STRATA {
            let mut room = vec![limit / 2 / target.literals.len(); target.literals.len()];
            let (reserved, others): (Vec<_>, Vec<_>) = sample.iter().partition(|&&row| {
                let left = &mut room[target.classes[row]];
                let has_room = *left > 0;
                *left = left.saturating_sub(1);
                has_room
            });
            sample = [reserved, others].concat();
        }
        sample.truncate(limit);
        sample.shuffle(rng);
        Self { sample, held_out }
    }
}

/// About `count` random rows, ascending, and some for each of a target's few values.
pub(crate) fn representative(data: &Data, count: usize, rng: &mut impl Rng) -> Vec<usize> {
    let mut rows: Vec<_> = (0..count).map(|_| rng.random_range(0..data.rows())).collect();
    if data.target.literals.len() <= MAX_STRATA {
        let mut seen = [0; MAX_STRATA];
        rows.extend((0..data.rows()).filter(|&row| {
            seen[data.target.classes[row]] += 1;
            seen[data.target.classes[row]] <= STRATUM
        }));
    }
    rows.sort_unstable();
    rows.dedup();
    rows
}
