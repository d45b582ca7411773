//! The cheap searches. They seed evolution, repair its subtrees, and often make it unnecessary.

mod atoms;
mod clamped;
pub(crate) mod enumerate;
mod exact;
mod guard;
mod join;
pub(crate) mod linear;
mod nest;
mod piece;
mod polynomial;
mod regions;
pub(crate) mod regression;
mod rounding;
pub(super) mod terms;

pub(super) use exact::{piecewise, rules};
pub(super) use guard::guard;
pub(super) use regions::{pieces, trend};

/// How far the cheap searches go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    Quick,
    Deep,
}

impl Depth {
    pub(super) fn pick<T>(self, quick: T, deep: T) -> T {
        if self == Self::Quick { quick } else { deep }
    }
}
