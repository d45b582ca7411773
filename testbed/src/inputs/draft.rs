//! Picks values from ranges, by a seed.

use std::collections::BTreeMap;

use seffer_proto::Scalar;

use super::{Nature, Range};
use seffer_learner::scramble;

/// One figure of one space, at one place in the lists around it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Knob {
    pub(crate) space: usize,
    pub(crate) figure: usize,
    pub(crate) at: Vec<usize>,
}

/// A choice of values. The same draft always gives the same message.
#[derive(Clone, Debug)]
pub struct Draft {
    seed: u64,
    /// Seeds the identifiers, so that a variant of a draft does not hit a cache.
    pub(crate) salt: u64,
    /// Small values and the ends of ranges are as likely as large ones.
    pub(super) is_varied: bool,
    pub(crate) fixed: BTreeMap<Knob, Scalar>,
    /// The figures, by space and number, that are drawn from another seed.
    pub(crate) redrawn: BTreeMap<(usize, usize), u64>,
}

impl Draft {
    /// One that draws evenly from each range.
    pub fn new(seed: u64) -> Self {
        Self { seed, salt: 0, is_varied: false, fixed: BTreeMap::new(), redrawn: BTreeMap::new() }
    }

    pub(crate) fn varied(seed: u64) -> Self {
        Self { is_varied: true, ..Self::new(seed) }
    }

    /// An even draft for one more thing that this one decides.
    pub(crate) fn derived(&self, keys: [usize; 2]) -> Self {
        Self::new(self.hash(keys[0], keys[1], &[usize::MAX]))
    }

    pub(super) fn pick(
        &self,
        range: &Range,
        nature: Nature,
        space: usize,
        figure: usize,
        at: &[usize],
    ) -> Scalar {
        if !self.fixed.is_empty()
            && let Some(value) = self.fixed.get(&Knob { space, figure, at: at.to_vec() })
        {
            return value.clone();
        }
        let hash = self.hash(space, figure, at);
        match *range {
            Range::Choice(ref options) => {
                let mut left = unit(hash) * options.iter().map(|(_, weight)| weight).sum::<f64>();
                let chosen = options.iter().find(|(_, weight)| {
                    left -= weight;
                    left < 0.0
                });
                chosen.or(options.last()).map_or(Scalar::Unset, |(value, _)| value.clone())
            }
            // Each entry has a stretch of the range to itself.
            Range::Between { max, .. } if nature == Nature::Key => {
                let nth = at.last().copied().unwrap_or(0) as f64;
                if max <= 1.0 {
                    Scalar::Bool(nth > 0.0)
                } else {
                    Scalar::Number((max * (nth + unit(hash))).floor())
                }
            }
            Range::Between { min, max } => Scalar::Number(self.number(min, max, nature, hash)),
            Range::Formula(_) => Scalar::Unset,
        }
    }

    fn number(&self, min: f64, max: f64, nature: Nature, hash: u64) -> f64 {
        let step = f64::from(nature != Nature::Fraction);
        let (width, share) = (max - min + step, unit(hash));
        let offset = match scramble(hash, 1) % 100 {
            _ if nature == Nature::Identifier => width * unit(scramble(hash, self.salt)),
            _ if !self.is_varied => width * share,
            0..8 => 0.0,
            8..13 => width,
            13..55 => libm::pow(width + 1.0, share) - 1.0,
            _ => width * share,
        };
        (min + if step > 0.0 { offset.floor() } else { offset }).min(max)
    }

    pub(super) fn letters(&self, count: usize, figure: usize, at: &[usize]) -> Scalar {
        let hash = self.hash(self.salt as usize, figure, at);
        let letter = |nth: usize| char::from(b'a' + (scramble(hash, nth as u64) % 26) as u8);
        Scalar::Category(String::from_iter((0..count).map(letter)).into())
    }

    fn hash(&self, space: usize, figure: usize, at: &[usize]) -> u64 {
        let seed = self.redrawn.get(&(space, figure)).copied().unwrap_or(self.seed);
        [space, figure].iter().chain(at).fold(seed, |hash, &key| scramble(hash, key as u64))
    }
}

/// From 0 up to 1.
fn unit(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64
}
