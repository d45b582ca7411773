//! Makes the values of a field repeat within one message, as draws from a pool of values do.
//!
//! The pool is filled as it is drawn from, so its size costs nothing:
//!
//! ```text
//! a pool of 4, of which 3 have been drawn     the next is one of those 3 with the chance 3/4
//! ```

use std::collections::HashSet;
use std::iter::repeat_n;

use seffer_proto::Scalar;

use crate::Distribution;
use crate::interpret::frame::Key;
use crate::interpret::{Chance, ChoicePoint};

/// The values that one field has had in one message.
pub(super) struct Pool {
    point: ChoicePoint,
    size: f64,
    values: Vec<Scalar>,
    taken: HashSet<Key>,
    /// How many made-up values have been tried.
    variants: u64,
}

impl Pool {
    /// A pool whose size is one of the two whole numbers around `size`, and `size` on average.
    pub(super) fn new(size: &f64, chance: &mut impl Chance) -> Self {
        let point = ChoicePoint::at(size);
        let rounding = chance.choose(point, [1.0 - size.fract(), size.fract()].into_iter());
        let size = size.floor() + rounding as f64;
        Self { point, size, values: Vec::new(), taken: HashSet::new(), variants: 0 }
    }

    /// The next value: an earlier one, or else `drawn`, which is one of `all`. If that is taken,
    /// it is another of `all`, or failing that a value near to it.
    pub(super) fn next(
        &mut self,
        drawn: Scalar,
        all: &Distribution,
        chance: &mut impl Chance,
    ) -> Scalar {
        let known = self.values.len();
        let share = known as f64 / self.size;
        if chance.choose(self.point, [share, 1.0 - share].into_iter()) == 0 {
            let earlier = chance.choose(self.point, repeat_n(1.0 / known as f64, known));
            return self.values[earlier].clone();
        }
        let value = if self.is_free(&drawn) {
            drawn
        } else {
            self.other_outcome(all, chance).unwrap_or_else(|| self.free_variant(&drawn))
        };
        self.taken.insert(value.clone().into());
        self.values.push(value.clone());
        value
    }

    fn is_free(&self, value: &Scalar) -> bool {
        !self.taken.contains(&value.clone().into())
    }

    fn other_outcome(&self, all: &Distribution, chance: &mut impl Chance) -> Option<Scalar> {
        let free: Vec<_> = all.outcomes().iter().filter(|(it, _)| self.is_free(it)).collect();
        let total: f64 = free.iter().map(|(_, p)| p).sum();
        let at = chance.choose(self.point, free.iter().map(|(_, p)| p / total));
        Some(free.get(at)?.0.clone())
    }

    fn free_variant(&mut self, of: &Scalar) -> Scalar {
        loop {
            self.variants += 1;
            let value = variant(of, self.variants);
            if self.is_free(&value) {
                return value;
            }
        }
    }
}

/// The `nth` of many values that are about as long as `value`.
fn variant(value: &Scalar, nth: u64) -> Scalar {
    match value {
        Scalar::Category(text) => Scalar::Category(format!("{nth:#>0$}", text.len()).into()),
        // This counts towards 0 where counting up could leave the range of a 64-bit field.
        _ => match value.integer().unwrap_or(value.number() as i64 as i128) {
            large @ 0x4000_0000_0000_0000.. => Scalar::from_integer(large - i128::from(nth)),
            other => Scalar::from_integer(other + i128::from(nth)),
        },
    }
}
