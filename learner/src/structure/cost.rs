//! The one score of the search: the bits that describe some steps, and what they leave unexplained.

use crate::features::Score;

/// A field that is a constant or a copy is paid for with its call.
const PLAIN_FIELD: f64 = 6.0;
/// What a field costs at most, if nothing explains it in any call of its operation.
const UNEXPLAINED_FIELD: f64 = 150.0;
/// A field with this many bits left in each call costs half of that.
const HALF_BITS: f64 = 2.0;
/// A field that is not exact costs at least this.
const INEXACT_FIELD: f64 = 10.0;

/// A description length.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    /// The bits of the steps, counts and guards.
    pub(super) control: f64,
    /// The bits of the arguments.
    pub(super) data: f64,
    /// Whether some count or guard has no exact formula.
    pub(super) is_unexplained: bool,
}

impl Cost {
    /// Saying that there is a step, and of which kind.
    pub(super) const STEP: Self = Self::bits(8.0);
    /// The same for a call, with its operation.
    pub(super) const CALL: Self = Self::bits(12.0);

    /// What a call costs more if its operation has another site, whose arguments it restates.
    pub(super) const FURTHER_SITE: Self = Self::bits(12.0);

    /// What a loop costs more for a call that it makes only once, as under `if i == 0`.
    pub(super) const SINGLE_IN_LOOP: Self = Self::bits(32.0);

    pub(super) const fn bits(control: f64) -> Self {
        Self { control, data: 0.0, is_unexplained: false }
    }

    /// The cost of a count or a guard.
    pub(super) fn decision(score: Score) -> Self {
        Self { is_unexplained: !score.exact, ..Self::bits(score.bits) }
    }

    /// The cost of a field in so many `calls`, which are this `share` of their operation's.
    ///
    /// The true bits of a random field run into thousands, and are only estimated. They are capped,
    /// so that the error of the estimate cannot outweigh a plainer structure.
    pub(super) fn field(score: Score, calls: usize, share: f64) -> Self {
        let each = score.bits / calls as f64;
        let capped = INEXACT_FIELD + share * UNEXPLAINED_FIELD * each / (each + HALF_BITS);
        let data = if score.exact { (score.bits - PLAIN_FIELD).max(0.0) } else { capped };
        Self { data, ..Self::default() }
    }

    pub(super) fn total(&self) -> f64 {
        self.control + self.data
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            control: self.control + other.control,
            data: self.data + other.data,
            is_unexplained: self.is_unexplained || other.is_unexplained,
        }
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
