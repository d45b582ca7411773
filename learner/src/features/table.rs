//! A feature table: the features in scope at a step, for each time that it was reached.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use seffer_model::Expr;
use seffer_proto::Scalar;

use super::matrix::FeatureMatrix;
use super::{Feature, FeatureScope, Purpose, Row, pick, varies};
use crate::hash::{hash_text, splitmix64};

/// Skeletons are ranked on about this many rows of a table.
const RANKED_ROWS: usize = 600;
/// A table is uneven if the execution of a typical row is this many times as long as the mean one.
const UNEVEN: f64 = 4.0;
/// An uneven table is cut to this many rows of each execution and kind.
const EVEN_ROWS: usize = 4;

/// Features and rows, to which any number of targets can be fitted. Values are evaluated on demand.
#[derive(Clone, Debug)]
pub(crate) struct FeatureTable {
    pub(crate) features: Vec<Feature>,
    pub(crate) rows: Vec<Row>,
    /// Where the lists are that formulas may aggregate.
    pub(super) scope: FeatureScope,
    ranked: OnceLock<FeatureMatrix>,
}

impl FeatureTable {
    pub(crate) fn new(features: Vec<Feature>, rows: Vec<Row>) -> Self {
        Self { features, rows, scope: FeatureScope::default(), ranked: OnceLock::new() }
    }

    /// The table of all that `scope` offers for a `purpose`, its lists included.
    pub(crate) fn in_scope(scope: &FeatureScope, purpose: Purpose, rows: Vec<Row>) -> Self {
        Self::new(scope.features(purpose), rows).with_lists_of(scope)
    }

    pub(super) fn with_lists_of(self, scope: &FeatureScope) -> Self {
        Self { scope: scope.clone(), ..self }
    }

    /// The table with only the rows at `indices`.
    pub(crate) fn select(&self, indices: &[usize]) -> Self {
        Self::new(self.features.clone(), pick(&self.rows, indices)).with_lists_of(&self.scope)
    }

    /// Each value of `target`, with the weight of its row.
    pub(super) fn weighted(&self, target: &[Scalar]) -> impl Iterator<Item = (Scalar, f64)> {
        target.iter().cloned().zip(self.rows.iter().map(|row| row.weight))
    }

    /// The first feature that varies and equals `target`, as far as a sample of the rows shows.
    pub(crate) fn copy_of(&self, target: &[Scalar]) -> Option<&Expr> {
        let FeatureMatrix { indices, columns, .. } = self.ranked();
        let equal = |values: &Vec<Scalar>| {
            indices.iter().zip(values).all(|(&index, value)| target[index].is_identical(value))
        };
        columns.iter().find(|(_, values)| equal(values)).map(|(feature, _)| &feature.source)
    }

    /// The values in the rows that skeletons are ranked on.
    pub(super) fn ranked(&self) -> &FeatureMatrix {
        self.ranked.get_or_init(|| self.matrix(RANKED_ROWS))
    }

    /// Evaluates at most `most` rows, keeping those of an execution together where it is small.
    pub(super) fn matrix(&self, most: usize) -> FeatureMatrix {
        let mut indices: Vec<usize> = (0..self.rows.len()).collect();
        if indices.len() > most {
            // Rows are drawn in runs, so that the sample follows no stride of a loop.
            let run = |index: usize| (index / (most / 8)) as u64;
            indices.sort_by_cached_key(|&index| {
                splitmix64(self.rows[index].execution.into(), run(index))
            });
            indices.truncate(most);
            indices.sort_unstable();
        }
        let column = |feature: &Feature| {
            let values: Vec<_> =
                indices.iter().map(|&index| feature.at(&self.rows[index])).collect();
            varies(&values).then(|| (feature.clone(), values))
        };
        let columns = self.features.iter().filter_map(column).collect();
        FeatureMatrix::new(indices, columns)
    }

    /// If a few executions have far more rows than the others, picks some rows of each execution: a
    /// few with its first value of `target`, and a few with other values.
    pub(super) fn even_rows(&self, target: &[Scalar]) -> Option<Vec<usize>> {
        let mut seen: BTreeMap<u32, (&Scalar, [usize; 2])> = BTreeMap::new();
        let mut indices = Vec::new();
        for (index, (row, value)) in self.rows.iter().zip(target).enumerate() {
            let (first, counts) = seen.entry(row.execution).or_insert((value, [0; 2]));
            let count = &mut counts[usize::from(*first == value)];
            *count += 1;
            if *count <= EVEN_ROWS {
                indices.push(index);
            }
        }
        let squares: f64 = seen.values().map(|(_, [a, b])| ((a + b) as f64).powi(2)).sum();
        let all = target.len() as f64;
        (squares / all > UNEVEN * all / seen.len() as f64).then_some(indices)
    }

    /// How many of the rows at `indices` have another `target` than `expr` gives.
    pub(crate) fn misses(&self, expr: &Expr, target: &[Scalar], indices: &[usize]) -> usize {
        indices.iter().filter(|&&at| !self.rows[at].value(expr).loosely_equals(&target[at])).count()
    }

    /// Whether `expr` has the same total as `target` in each execution.
    pub(super) fn totals_agree(&self, expr: &Expr, target: &[Scalar]) -> bool {
        let amount = |value: &Scalar| match value {
            Scalar::Category(name) => hash_text(0, name),
            Scalar::Integer(integer) => integer.get() as u64,
            other => other.as_number() as i128 as u64,
        };
        let mut surplus: BTreeMap<u32, u64> = BTreeMap::new();
        for (row, wanted) in self.rows.iter().zip(target) {
            let total = surplus.entry(row.execution).or_default();
            *total = total.wrapping_add(amount(&row.value(expr))).wrapping_sub(amount(wanted));
        }
        surplus.values().all(|&surplus| surplus == 0)
    }
}
