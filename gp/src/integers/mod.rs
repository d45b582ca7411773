//! Lets the search, which computes in floats, work on tables with integers beyond 2^53.
//!
//! Floats would round such integers, and ids or times in nanoseconds would then collide. So the
//! search gets another table, in which `encoding` has replaced each of them with a float of its
//! own, and to which `differences` has added exact differences as further features. Afterwards,
//! `decode` rewrites the result for the integers, and `verify` checks an exact formula on them.
//!
//! ```text
//! start                 n   target                the search sees     and finds
//! 1700000000000000001   2   1700000000000002001   target - start      1000 * n
//! 1700000000000000502   5   1700000000000005502   as its target
//!
//! decoded: start + 1000 * n
//! ```

mod decode;
mod differences;
mod encoding;
#[cfg(test)]
mod tests;
mod verify;

use std::borrow::Cow;

use seffer_model::{Expr, Rule};
use seffer_proto::Scalar;

pub(super) use self::decode::Decoder;
use self::differences::{LargeFeature, Remainder, large_integers};
use self::encoding::Encoding;
use super::{Fit, Settings, fit_floats};
use crate::{Column, Table, Values};

/// Floats hold every integer up to this magnitude.
const FLOAT_INTEGERS: i128 = Scalar::FLOAT_INTEGERS as i128;

/// The result of a search.
pub(super) trait Outcome {
    fn fit(&self) -> &Fit;

    /// Rewrites all its formulas for the integers.
    fn decode(&mut self, decoder: &Decoder);
}

impl Outcome for Fit {
    fn fit(&self) -> &Fit {
        self
    }

    fn decode(&mut self, decoder: &Decoder) {
        decoder.formula(&mut self.formula);
    }
}

/// Finds the outcome for `table` by calling `search_floats`, which gets only tables of floats.
pub(super) fn search<O: Outcome>(
    table: &Table,
    settings: &Settings,
    mut search_floats: impl FnMut(&Table) -> O,
) -> O {
    if !has_integers(table) {
        return search_floats(table);
    }
    let mut encoded = EncodedTable::new(table);
    if let Some(remainder) = encoded.best_remainder(settings) {
        let outcome = encoded.search_remainder(&remainder, &mut search_floats);
        if encoded.is_verified(outcome.fit()) {
            return outcome;
        }
    }
    let outcome = encoded.search(&mut search_floats);
    let claims_exactness = matches!(outcome.fit().formula.rule, Rule::Exact(_));
    if !claims_exactness || encoded.is_verified(outcome.fit()) {
        return outcome;
    }
    // The formula gives every row only because of how the floats were rounded.
    encoded.prevent_false_exactness();
    encoded.search(&mut search_floats)
}

fn has_integers(table: &Table) -> bool {
    let list_columns = table.lists.iter().flat_map(|list| &list.columns);
    let features = table.columns.iter().chain(list_columns).map(|column| &column.values);
    features.chain([&table.target]).any(|values| matches!(values, Values::Integers(_)))
}

/// A table with large integers, and the table of floats that stands for it.
struct EncodedTable<'t> {
    original: &'t Table,
    floats: Table,
    encoding: Encoding,
    /// The large features outside lists.
    large_features: Vec<LargeFeature<'t>>,
    large_target: Option<Cow<'t, [i128]>>,
}

impl<'t> EncodedTable<'t> {
    fn new(original: &'t Table) -> Self {
        let large_features = LargeFeature::all_in(&original.columns);
        let large_in_lists: Vec<_> =
            original.lists.iter().map(|list| LargeFeature::all_in(&list.columns)).collect();
        let large_target = large_integers(&original.target);
        // With one encoding for all columns, cells of different columns can be compared too.
        let all_features = large_features.iter().chain(large_in_lists.iter().flatten());
        let encoding =
            Encoding::new(all_features.map(|it| &*it.cells).chain(large_target.as_deref()));

        let mut floats = original.clone();
        let feature_count = original.columns.len();
        encode_features(&mut floats.columns, &encoding);
        floats.columns.extend(differences::derived_features(&large_features, feature_count));
        for (list, large) in floats.lists.iter_mut().zip(&large_in_lists) {
            let derived =
                differences::derived_list_features(list, large, &large_features, feature_count);
            encode_features(&mut list.columns, &encoding);
            list.columns.extend(derived);
        }
        if let Some(target) = &large_target {
            floats.target = encoding.encode(target);
        }
        Self { original, floats, encoding, large_features, large_target }
    }

    fn search<O: Outcome>(&self, search_floats: impl FnOnce(&Table) -> O) -> O {
        self.decoded(search_floats(&self.floats), None)
    }

    fn search_remainder<O: Outcome>(
        &self,
        remainder: &Remainder,
        search_floats: impl FnOnce(&Table) -> O,
    ) -> O {
        let table = Table { target: remainder.values.clone(), ..self.floats.clone() };
        self.decoded(search_floats(&table), Some(remainder.base.clone()))
    }

    fn decoded<O: Outcome>(&self, mut outcome: O, base: Option<Expr>) -> O {
        outcome.decode(&Decoder { encoding: &self.encoding, base });
        outcome
    }

    /// The remainder of a large target for which a quick search finds the shortest exact formula.
    /// There is none if the target needs no base, as when it is a copy of a feature.
    fn best_remainder(&self, settings: &Settings) -> Option<Remainder> {
        let target = self.large_target.as_ref()?;
        let quick_search = |table: &Table| fit_floats(table, &Settings::quick(settings.seed));
        if self.is_verified(&self.search(quick_search)) {
            return None;
        }
        let with_bits = |remainder: Remainder| {
            let fit = self.search_remainder(&remainder, quick_search);
            (if self.is_verified(&fit) { fit.bits } else { f64::INFINITY }, remainder)
        };
        let candidates = differences::remainders(target, &self.large_features);
        let best = candidates.into_iter().map(with_bits).min_by(|(a, _), (b, _)| a.total_cmp(b));
        best.map(|(_, remainder)| remainder)
    }

    /// Whether a decoded `fit` is exact, on the integers too.
    fn is_verified(&self, fit: &Fit) -> bool {
        matches!(&fit.formula.rule, Rule::Exact(expr) if verify::holds(expr, self.original))
    }

    /// Makes sure that no further search ends in an exact formula that relies on encoded floats.
    fn prevent_false_exactness(&mut self) {
        if self.large_target.is_some() {
            self.floats.measured = true;
            return;
        }
        remove_large_features(&mut self.floats.columns, &self.original.columns);
        for (list, original) in self.floats.lists.iter_mut().zip(&self.original.lists) {
            remove_large_features(&mut list.columns, &original.columns);
        }
    }
}

fn encode_features(columns: &mut [Column], encoding: &Encoding) {
    for column in columns {
        if let Some(cells) = large_integers(&column.values) {
            // A feature with an origin gets its thresholds and factors through its offset instead.
            column.identifier |= differences::origin(&cells).is_some();
            column.values = encoding.encode(&cells);
        }
    }
}

/// Removes those of the `encoded` columns that were large among the `originals`.
fn remove_large_features(encoded: &mut Vec<Column>, originals: &[Column]) {
    let large = LargeFeature::all_in(originals);
    encoded.retain(|column| large.iter().all(|feature| feature.column.source != column.source));
}
