//! Turns what was in scope at a step into a table for the formula engine.
//!
//! A [`FeatureScope`] lists the [`Feature`]s that a formula may read. A [`FeatureTable`] evaluates them
//! in a [`Row`] for each time that the step was reached. A [`Hole`] adds the target, and a
//! [`Fitter`] finds its formula:
//!
//! ```text
//! len(files)   lookup.status   target: iterations
//!     30       OK                 2
//!     80       NOT_FOUND          4                  ceil(len(files) / 25)
//!     10       OK                 1
//! ```

mod context;
mod deciding_text;
mod feature;
mod fitter;
mod hole;
mod identifiers;
mod layout;
mod lists;
mod matrix;
mod message;
pub(crate) mod naming;
mod non_finite;
mod plot;
mod remainder;
mod renaming;
mod repeats;
mod screening;
mod table;
mod totals;
mod wide;

use std::hash::{DefaultHasher, Hash, Hasher};

use seffer_proto::Scalar;

pub(crate) use context::{FeatureScope, Purpose, RunningValue};
pub(crate) use feature::{Feature, Row};
pub(crate) use fitter::{Effort, Fitter, Score};
pub(crate) use hole::{Hole, exact_formula};
pub(crate) use identifiers::is_round;
pub(crate) use layout::{MessageLayout, TypedVariable, ValueKind, is_identifier, is_list_len};
pub(crate) use message::MessageHole;
pub(crate) use remainder::Remainder;
pub(crate) use renaming::renamed;
pub(crate) use repeats::Repeats;
pub(crate) use table::FeatureTable;
pub(crate) use totals::Passes;

pub(crate) fn varies(values: &[Scalar]) -> bool {
    values.iter().any(|value| !value.is_identical(&values[0]))
}

pub(crate) fn pick<T: Clone>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| values[index].clone()).collect()
}

/// A hash that is equal for the same values in the same order.
fn hash<'v>(values: impl IntoIterator<Item = &'v Scalar>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for value in values {
        match value {
            Scalar::Category(name) => name.hash(&mut hasher),
            Scalar::Integer(integer) => integer.get().hash(&mut hasher),
            other => (other.number().to_bits() ^ u64::from(other.is_true())).hash(&mut hasher),
        }
    }
    hasher.finish()
}
