//! Combines the values of an aggregate one at a time. It gives what [`Aggregation::apply`] gives,
//! but keeps categories and 64-bit integers exact, and can allow for elements that are not known.
//!
//! Unknown elements raise a sum or a count in proportion. A count of distinct values is continued
//! along its species accumulation curve, by the estimator of Shen, Chao and Lin:
//!
//! ```text
//! known         unknown    count_distinct
//! 1 2 1 2 1 2   60         2      no value is rare, so no new one is expected
//! 1 2 3 4 5 6   60         66     no value repeats, so all are taken to be new
//! ```

use std::collections::HashMap;

use seffer_proto::{Name, Scalar};

use crate::formula::canonical_bits;
use crate::{Aggregation, Binary};

pub(super) struct Accumulator {
    op: Aggregation,
    totals: Totals,
    /// The result so far of `min`, `max`, `first` or `last`, or the value that has decided `any`
    /// or `all`.
    selected: Option<Scalar>,
    /// For `count_distinct`: how often each value has occurred.
    occurrences: Option<HashMap<Key, f64>>,
}

/// The parts of an [`Accumulator`] that grow with the number of elements.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    sum: f64,
    /// The number of values, known or not.
    values: f64,
}

/// A value, in a form that is equal exactly for values that are not distinct.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Float(u64),
    Integer(i128),
    Category(Name),
}

impl Accumulator {
    pub(super) fn new(op: Aggregation) -> Self {
        Self { op, totals: Totals::default(), selected: None, occurrences: None }
    }

    /// Adds a `value` that occurs so many `times`.
    #[inline]
    pub(super) fn add(&mut self, value: Scalar, times: f64) {
        self.totals.values += times;
        match self.op {
            Aggregation::Sum | Aggregation::Count => self.totals.sum += value.as_number() * times,
            Aggregation::Min => self.select_by(Binary::Min, &value),
            Aggregation::Max => self.select_by(Binary::Max, &value),
            Aggregation::Any | Aggregation::All => {
                if value.is_true() == (self.op == Aggregation::Any) {
                    self.selected = Some(Scalar::Bool(value.is_true()));
                }
            }
            Aggregation::First => {
                self.selected.get_or_insert(value);
            }
            Aggregation::Last => self.selected = Some(value),
            Aggregation::CountDistinct => {
                *self.occurrences.get_or_insert_default().entry(value.into()).or_default() += times;
            }
        }
    }

    fn select_by(&mut self, op: Binary, value: &Scalar) {
        self.selected = Some(op.apply_exactly(self.selected.as_ref().unwrap_or(value), value));
    }

    /// Whether no further value can change the result.
    pub(super) fn is_settled(&self) -> bool {
        self.selected.is_some()
            && matches!(self.op, Aggregation::Any | Aggregation::All | Aggregation::First)
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// Allows for unknown values that are like those added since `start`, and `factor` times as many.
    pub(super) fn extrapolate(&mut self, start: Totals, factor: f64) {
        self.totals.sum += (self.totals.sum - start.sum) * factor;
        self.totals.values += (self.totals.values - start.values) * factor;
    }

    pub(super) fn finish(self) -> Scalar {
        if let Some(occurrences) = &self.occurrences {
            let distinct = occurrences.len() as f64 + new_values(occurrences, self.totals.values);
            return Scalar::Number(distinct);
        }
        match self.op {
            Aggregation::Sum | Aggregation::Count => Scalar::Number(self.totals.sum),
            _ => self.selected.unwrap_or(self.op.of_nothing()),
        }
    }
}

/// How many more distinct values to expect if the `occurrences` are a part of `all` values.
fn new_values(occurrences: &HashMap<Key, f64>, all: f64) -> f64 {
    // The counts are whole, so the order in which they are added does not matter.
    let known: f64 = occurrences.values().sum();
    let unknown = (all - known).round();
    let occurring = |times: f64| occurrences.values().filter(|it| **it == times).count() as f64;
    let once = occurring(1.0);
    if unknown == 0.0 || once == known {
        return unknown;
    }
    // This is the bias-corrected Chao1 estimate of the number of values that have not occurred.
    let missing = (known - 1.0) / known * once * (once - 1.0) / (2.0 * (occurring(2.0) + 1.0));
    if missing <= 0.0 {
        return 0.0;
    }
    let chance_of_each = once / (known * missing + once);
    (missing * (1.0 - libm::pow(1.0 - chance_of_each, unknown))).round()
}

impl From<Scalar> for Key {
    fn from(value: Scalar) -> Self {
        match value {
            Scalar::Integer(integer) => Self::Integer(integer.get()),
            Scalar::Category(name) if !name.is_empty() => Self::Category(name),
            // An unset value is the same as 0, `false` or `""`.
            other => Self::Float(canonical_bits(other.as_number())),
        }
    }
}
