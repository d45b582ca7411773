//! Palladio's stochastic expressions (StoEx).
//!
//! A [`Term`] has the semantics of a model's formula, and all its numbers are doubles. StoEx itself
//! differs in many details, which only [`mod@print`] knows.

mod digits;
#[cfg(test)]
pub(super) mod evaluator;
mod interval;
mod literal;
mod print;
mod printed;
mod quantise;
mod redraw;
mod term;
#[cfg(test)]
mod tests;
mod variable;

pub(super) use digits::{short, short_probabilities};
pub(super) use interval::MAX_VARIABLE;
pub(super) use print::{MAX_COPYING_DEPTH, copying_depth};
pub(super) use seffer_model::ValueType as Type;
pub(super) use term::Term;
pub(super) use variable::{
    CONTROL, CharacterisationType, FLAG, INNER, NUMBER, PcmVariable, RETURN, identifier,
};

/// The greatest integer of StoEx.
pub(super) const MAX_COUNT: f64 = i32::MAX as f64;
