//! Puts a random value in the place of a variable, so that each read becomes a draw of its own.
//!
//! That keeps a term's distribution if it makes one draw, and its mean if the draws are added up.
//! A part that depends on nothing but one PMF is one draw, as it is mapped outcome by outcome:
//!
//! ```text
//! with x = PMF(0, 5):   (x == 0 ? 0 : x + 1) + y   →   PMF(0, 6) + y
//! ```

use seffer_model::Binary;

use super::print::copies_of_operands;
use super::{PcmVariable, Term};

/// A tag and a varint, even that of the greatest double, have no more bytes than this.
const MAX_PREFIX_BYTES: f64 = 160.0;

impl Term {
    /// Replaces every read of `variable` with `value`, and folds the constants that result.
    pub(crate) fn substitute(&mut self, variable: &PcmVariable, value: &Self) {
        self.replace(variable, value);
    }

    /// Returns whether the term has changed.
    fn replace(&mut self, variable: &PcmVariable, value: &Self) -> bool {
        if self.is_read_of(variable) {
            self.clone_from(value);
            return true;
        }
        if self.is_mapped(variable, value) {
            *self = value.clone().map(|outcome| {
                let mut image = self.clone();
                image.replace(variable, &outcome);
                image
            });
            return true;
        }
        let mut has_changed = false;
        for operand in self.operands_mut() {
            has_changed |= operand.replace(variable, value);
        }
        if has_changed {
            *self = std::mem::replace(self, false.into()).refolded();
        }
        has_changed
    }

    /// How often `value` is printed, and so evaluated, if it takes the place of `variable`.
    pub(crate) fn copies_of(&self, variable: &PcmVariable, value: &Self) -> usize {
        if self.is_read_of(variable) || self.is_mapped(variable, value) {
            return 1;
        }
        let in_operands = self.operands().into_iter().map(|it| it.copies_of(variable, value));
        match in_operands.fold(0, usize::saturating_add) {
            0 => 0,
            copies => copies.saturating_mul(copies_of_operands(self)),
        }
    }

    /// Whether the size of a message keeps its mean if `value` takes the place of `variable`. A
    /// length prefix may be off by a byte, as it may inside a list.
    pub(crate) fn size_keeps_mean(&self, variable: &PcmVariable, value: &Self) -> bool {
        match self {
            Self::Count(bytes) => bytes.keeps_mean(variable, value),
            bytes => bytes.keeps_mean(variable, value),
        }
    }

    fn keeps_mean(&self, variable: &PcmVariable, value: &Self) -> bool {
        let keeps_mean = |term: &Self| term.keeps_mean(variable, value);
        let copies = |term: &Self| term.copies_of(variable, value);
        match self {
            _ if self.is_mapped(variable, value) => true,
            Self::Binary(Binary::Add | Binary::Sub, a, b) => keeps_mean(a) && keeps_mean(b),
            Self::Binary(Binary::Mul, a, b) if copies(a) == 0 => keeps_mean(b),
            Self::Binary(Binary::Mul, a, b) if copies(b) == 0 => keeps_mean(a),
            Self::If(condition, a, b) if copies(condition) == 0 => keeps_mean(a) && keeps_mean(b),
            _ => copies(self) <= 1 || self.is_within(0.0, MAX_PREFIX_BYTES),
        }
    }

    fn is_read_of(&self, variable: &PcmVariable) -> bool {
        matches!(self, Self::Read(read) if read == variable)
    }

    fn is_mapped(&self, variable: &PcmVariable, value: &Self) -> bool {
        matches!(value, Self::Pmf(_))
            && !matches!(self, Self::Constant(_))
            && self.is_function_of(variable)
    }

    fn is_function_of(&self, variable: &PcmVariable) -> bool {
        match self {
            Self::Read(read) => read == variable,
            Self::Pmf(_) | Self::Bernoulli(_) => false,
            // A long sum is deep on its left, so the right side settles this sooner.
            _ => self.operands().into_iter().rev().all(|operand| operand.is_function_of(variable)),
        }
    }
}
