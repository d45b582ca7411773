//! Measures how often the values of a field repeat within one message.
//!
//! Independent draws from all recorded values would repeat too seldom, and surrogates too often. So
//! a message draws from a pool, whose size is fitted by the method of moments:
//!
//! ```text
//! recorded    lists of 10 ids, of which 6.5 are distinct on average
//! stored      a pool of 10, as 10 * (1 - 0.9^10) = 6.5
//! ```

use std::collections::BTreeMap;

use seffer_gp::rounded;
use seffer_model::{Distribution, Rule};
use seffer_proto::Scalar;

use super::fitter::FormulaSearch;

/// The size of the pool for values that never repeat.
const MAX_POOL: f64 = 1e9;
/// Independent draws will do if their number of distinct values is off by less than this share.
const TOLERANCE: f64 = 0.02;
const DIGITS: i32 = 3;

/// The number of values of one field in some messages, and the number of distinct ones.
#[derive(Default)]
pub(crate) struct Repeats {
    /// For each number of values, the weight of the messages that have so many.
    lengths: BTreeMap<usize, f64>,
    distinct: f64,
    has_fingerprints: bool,
}

impl Repeats {
    /// Adds the `values` of one message.
    pub(crate) fn add(&mut self, mut values: Vec<Scalar>, weight: f64) {
        self.has_fingerprints |= values.iter().any(Scalar::is_fingerprint);
        *self.lengths.entry(values.len()).or_default() += weight;
        values.sort_by(Scalar::total_cmp);
        values.dedup();
        self.distinct += weight * values.len() as f64;
    }

    /// The size of the pool that gives as many distinct values. There is none if independent draws
    /// from `values` do that. Strings always have one, as that also repeats their lengths.
    pub(crate) fn pool(&self, values: &Distribution) -> Option<f64> {
        let expected: f64 = values.outcomes().iter().map(|(_, p)| self.occurring(*p)).sum();
        let is_off = (expected - self.distinct).abs() > TOLERANCE * self.distinct;
        let has_lists = self.lengths.keys().any(|length| *length > 1);
        (has_lists && (is_off || self.has_fingerprints)).then(|| self.pool_size())
    }

    /// The expected weight of the messages that hold a value which is drawn with this `chance`.
    fn occurring(&self, chance: f64) -> f64 {
        let in_list = |length: usize| -libm::expm1(length as f64 * libm::log1p(-chance.min(1.0)));
        self.lengths.range(1..).map(|(length, weight)| weight * in_list(*length)).sum()
    }

    fn pool_size(&self) -> f64 {
        let expected = |size: f64| size * self.occurring(1.0 / size);
        // The expected count grows with the size, so bisection finds the whole sizes around it.
        let (mut low, mut high) = (1.0, MAX_POOL);
        while high - low > 1.0 {
            let middle = f64::midpoint(low, high).floor();
            if expected(middle) < self.distinct { low = middle } else { high = middle }
        }
        let share = (self.distinct - expected(low)) / (expected(high) - expected(low));
        rounded(low + if share > 0.0 { share.min(1.0) } else { 0.0 }, DIGITS)
    }
}

impl FormulaSearch<'_> {
    /// The pool for a target inside a list, if `rule` draws each of its elements independently.
    pub(super) fn pool(&self, rule: &Rule) -> Option<f64> {
        let rows = &self.table.rows;
        let Rule::Random(outcomes) = rule else { return None };
        if rows.first()?.positions.is_empty() {
            return None;
        }
        let mut repeats = Repeats::default();
        let mut values = self.target.iter().cloned();
        // The rows of one message follow each other, in the order of their positions.
        for message in rows.chunk_by(|a, b| a.execution == b.execution && a.positions < b.positions)
        {
            repeats.add(values.by_ref().take(message.len()).collect(), message[0].weight);
        }
        repeats.pool(outcomes)
    }
}
