//! Palladio's stochastic expressions (StoEx).
//!
//! A [`Term`] means what a model's formula means, and all its numbers are doubles. Only [`print`]
//! knows where StoEx means something else.

mod key;
mod print;
mod range;
mod term;
#[cfg(test)]
pub(super) mod testing;
#[cfg(test)]
mod tests;

pub(super) use key::{Characterisation, INNER, Key, RETURN, Type, identifier};
pub(super) use print::{BINARY, MAX_COPYING_DEPTH, UNARY, copying_depth};
pub(super) use term::Term;
