//! The cheap searches. They seed evolution, repair its subtrees, and often make it unnecessary.

mod atoms;
mod curve;
mod exact;
mod guard;
mod join;
mod linear;
mod piece;
pub(super) mod regression;
mod rounding;
pub(super) mod terms;

pub(super) use curve::{curves, knots};
pub(super) use exact::rules;
pub(super) use guard::guard;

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
