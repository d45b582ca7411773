//! Finds a string whose text would explain a decision, because equal strings always decide alike.
//!
//! No formula may name a fingerprint, so all that the learner can do is to tell the user:
//!
//! ```text
//! currency   target
//! 9f3a       false
//! 05be       true
//! 9f3a       false       the guard is a function of `currency`
//! ```

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Expr, Rule};
use seffer_proto::Scalar;

use super::fitter::FormulaSearch;
use super::matrix::FeatureMatrix;
use super::{hash, pick};

/// A formula spells out no more texts than this, so a string with more values is no category.
const MAX_TEXTS: usize = 64;
/// The rows must agree better than they would by chance once in 2 to the power of this.
const MIN_BITS: f64 = 16.0;

/// The targets of the rows that have one string and one value of the inexact rule.
#[derive(Default)]
struct Group {
    targets: BTreeSet<u64>,
    executions: BTreeSet<u32>,
}

impl FormulaSearch<'_> {
    /// The strings that settle what the inexact `rule` leaves to chance, the preferred first.
    pub(super) fn deciding_texts(&self, rule: &Rule, matrix: &FeatureMatrix) -> Vec<Expr> {
        let mut texts = matrix
            .columns
            .iter()
            .filter(|(_, all)| all.iter().any(Scalar::is_fingerprint))
            .peekable();
        if matches!(rule, Rule::Exact(_)) || texts.peek().is_none() {
            return Vec::new();
        }
        let rows = pick(&self.table.rows, &matrix.indices);
        let targets: Vec<u64> = matrix.indices.iter().map(|&at| hash([&self.target[at]])).collect();
        // A chance that depends on features divides the rows into cases, each with its own odds.
        let chance = if let Rule::Chance(chance) = rule { Some(chance) } else { None };
        let cases: Vec<u64> =
            rows.iter().map(|row| hash(&chance.map(|it| row.value(it)))).collect();
        let mut counts: BTreeMap<u64, BTreeMap<u64, f64>> = BTreeMap::new();
        for (case, target) in cases.iter().zip(&targets) {
            *counts.entry(*case).or_default().entry(*target).or_default() += 1.0;
        }
        let decides = |values: &[Scalar]| {
            let mut groups: BTreeMap<(u64, Option<i128>), Group> = BTreeMap::new();
            for (at, value) in values.iter().enumerate() {
                let group = groups.entry((cases[at], value.integer())).or_default();
                group.targets.insert(targets[at]);
                group.executions.insert(rows[at].execution);
            }
            let texts: BTreeSet<_> = groups.keys().map(|(_, text)| text).collect();
            let bits = groups.iter().map(|((case, _), group)| group.surprise(&counts[case]));
            texts.len() <= MAX_TEXTS
                && groups.values().all(|group| group.targets.len() == 1)
                && bits.sum::<f64>() >= MIN_BITS
        };
        texts.filter(|(_, values)| decides(values)).map(|(text, _)| text.source.clone()).collect()
    }
}

impl Group {
    /// The information in the fact that all its executions agree, if targets have these `counts`.
    fn surprise(&self, counts: &BTreeMap<u64, f64>) -> f64 {
        let total: f64 = counts.values().sum();
        let all_have = |count: &f64| libm::pow(count / total, self.executions.len() as f64);
        -libm::log2(counts.values().map(all_have).sum())
    }
}
