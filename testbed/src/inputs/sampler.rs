//! Draws values from ranges.
//!
//! A value is a hash of the seed, the variable and its list positions, as in a counter-based
//! generator. One parameter can therefore be changed while all others keep their values.

use std::collections::BTreeMap;

use seffer_learner::splitmix64;
use seffer_proto::Scalar;

use super::{Range, VariableKind};

/// A variable, by the position of its message space and its own position in that space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VariableId {
    pub(super) space: usize,
    pub(super) index: usize,
}

/// One value of a test case, such as `len(files[])` for the third file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InputParameter {
    pub(crate) variable: VariableId,
    /// Its position in each list around it.
    pub(crate) positions: Vec<usize>,
}

/// Decides every value of a message. The same sampler always draws the same message.
#[derive(Clone, Debug, Default)]
pub struct Sampler {
    seed: u64,
    /// The salt seeds identifiers and texts, so that a variant of a request does not hit a cache.
    pub(crate) salt: u64,
    /// While exploring, small values and the ends of ranges are about as likely as large values.
    pub(super) is_exploring: bool,
    /// Whether the identifiers in a list repeat, which those from a wide range never do by chance.
    pub(crate) repeats_ids: bool,
    /// These parameters are set instead of drawn.
    pub(crate) overrides: BTreeMap<InputParameter, f64>,
    /// These variables are drawn from a seed of their own.
    pub(crate) reseeded: BTreeMap<VariableId, u64>,
}

impl VariableId {
    /// The id of a value that is in no message.
    pub(super) const NONE: Self = Self { space: usize::MAX, index: 0 };
}

impl Sampler {
    /// A sampler that draws uniformly from each range.
    pub fn uniform(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub(super) fn exploring(seed: u64) -> Self {
        Self { seed, is_exploring: true, ..Self::default() }
    }

    /// Derives a sampler for the status of a stub's `nth` call.
    pub(super) fn for_status(&self, stub: usize, nth: usize) -> Self {
        Self::uniform(self.hash(VariableId { space: stub, index: nth }, &[usize::MAX]))
    }

    pub(super) fn draw(
        &self,
        range: &Range,
        kind: VariableKind,
        variable: VariableId,
        positions: &[usize],
    ) -> Scalar {
        let parameter = || InputParameter { variable, positions: positions.to_vec() };
        if !self.overrides.is_empty()
            && let Some(&value) = self.overrides.get(&parameter())
        {
            return Scalar::Number(value);
        }
        let mut hash = self.hash(variable, positions);
        if let (true, VariableKind::Identifier, [outer @ .., last]) =
            (self.repeats_ids, kind, positions)
        {
            // The nth element has one of n values, so about half of all elements repeat another.
            let choice = (hash % (*last as u64 + 1)) as usize;
            hash = self.hash(variable, &[outer, &[choice]].concat());
        }
        match *range {
            Range::Choice(ref options) => {
                let mut left = unit(hash) * options.iter().map(|(_, weight)| weight).sum::<f64>();
                let chosen = options.iter().find(|(_, weight)| {
                    left -= weight;
                    left < 0.0
                });
                chosen.or(options.last()).map_or(Scalar::Unset, |(value, _)| value.clone())
            }
            // Each entry of a map draws from an interval of its own, so no two keys are equal.
            Range::Between(_, width) if kind == VariableKind::MapKey => {
                let entry = positions.last().copied().unwrap_or(0) as f64;
                if width <= 1.0 {
                    return Scalar::Bool(entry > 0.0);
                }
                Scalar::Number((width * (entry + unit(hash))).floor())
            }
            Range::Between(min, max) => Scalar::Number(self.number(min, max, kind, hash)),
            Range::Formula(_) => Scalar::Unset,
        }
    }

    fn number(&self, min: f64, max: f64, kind: VariableKind, hash: u64) -> f64 {
        let is_whole = kind != VariableKind::Real;
        let width = max - min + f64::from(is_whole);
        let offset = match splitmix64(hash, 1) % 100 {
            _ if kind == VariableKind::Identifier => width * unit(splitmix64(hash, self.salt)),
            _ if !self.is_exploring => width * unit(hash),
            // Of 100 values, 8 are the minimum, 5 the maximum, 42 log-uniform and 45 uniform.
            0..8 => 0.0,
            8..13 => width,
            13..55 => libm::pow(width + 1.0, unit(hash)) - 1.0,
            _ => width * unit(hash),
        };
        (min + if is_whole { offset.floor() } else { offset }).min(max)
    }

    /// Draws `len` lower-case letters for the variable at `index`.
    pub(super) fn text(&self, len: usize, index: usize, positions: &[usize]) -> Scalar {
        let hash = self.hash(VariableId { space: self.salt as usize, index }, positions);
        let letter = |nth: usize| char::from(b'a' + (splitmix64(hash, nth as u64) % 26) as u8);
        Scalar::Category((0..len).map(letter).collect::<String>().into())
    }

    fn hash(&self, variable: VariableId, positions: &[usize]) -> u64 {
        let seed = self.reseeded.get(&variable).copied().unwrap_or(self.seed);
        let keys = [variable.space, variable.index];
        keys.iter().chain(positions).fold(seed, |hash, &key| splitmix64(hash, key as u64))
    }
}

/// Maps a hash to a number from 0 up to, but not including, 1.
fn unit(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

#[test]
fn a_number_is_drawn_from_its_range() {
    let range = Range::Between(1.0, 6.0);
    let drawn = Sampler::uniform(7).draw(&range, VariableKind::Real, VariableId::NONE, &[]);
    assert!(matches!(drawn, Scalar::Number(1.0..=6.0)));
}
