//! Which rows the searches see.

use std::collections::BTreeSet;

use rand::Rng;
use rand::seq::SliceRandom;

use super::Data;

/// With fewer groups, none can be spared.
const MIN_GROUPS: usize = 40;
/// Each of at most so many different target values gets rows in the sample, however rare it is.
const MAX_STRATA: usize = 16;

pub(in crate::gp) struct Split {
    /// The rows to search on, in random order.
    pub sample: Vec<usize>,
    /// The rows of a quarter of the groups, or none.
    pub held_out: Vec<usize>,
}

impl Split {
    pub(in crate::gp) fn new(data: &Data, limit: usize, rng: &mut impl Rng) -> Self {
        let target = &data.target;
        let mut groups = target.groups.clone();
        groups.sort_unstable();
        groups.dedup();
        groups.shuffle(rng);
        let spared = if groups.len() < MIN_GROUPS { 0 } else { groups.len() / 4 };
        let spared: BTreeSet<_> = groups[..spared].iter().collect();
        let (held_out, mut sample): (Vec<_>, Vec<_>) =
            (0..data.rows()).partition(|&row| spared.contains(&target.groups[row]));
        sample.shuffle(rng);
        if sample.len() > limit && target.literals.len() <= MAX_STRATA {
            let mut room = vec![limit / 2 / target.literals.len(); target.literals.len()];
            let (reserved, others): (Vec<_>, Vec<_>) = sample.iter().partition(|&&row| {
                let left = &mut room[target.classes[row]];
                left.checked_sub(1).map(|less| *left = less).is_some()
            });
            sample = [reserved, others].concat();
        }
        sample.truncate(limit);
        sample.shuffle(rng);
        Self { sample, held_out }
    }
}
