//! A table that is ready for the search: each cell is a number, and no two columns are equal.

mod catalog;
mod exceptions;
mod information;
mod sample;
mod score;
mod target;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(super) use catalog::{Catalog, Feature};
pub(super) use information::{log2, sequence_bits};
pub(super) use sample::{Split, representative};
pub(super) use score::{Counts, Loss, Score};
pub(super) use target::Target;

use super::front::Candidate;
use super::simd::Arch;
use super::tree::{Evaluator, Kind, Node, Tree};
use crate::Table;
use exceptions::ExceptionCode;

/// Some rows of a table. Each subproblem is one of these, with fewer rows or another target.
#[derive(Clone)]
pub(super) struct Data {
    pub catalog: Arc<Catalog>,
    /// The cells of each of the catalog's features.
    pub columns: Vec<Vec<f64>>,
    pub target: Target,
}

/// Scores trees on one set of rows, without allocating.
pub(super) struct Scorer<'a> {
    pub data: &'a Data,
    evaluator: Evaluator,
    arch: Arch,
    /// It is made when it is first needed.
    code: Option<ExceptionCode>,
}

impl Data {
    pub(super) fn new(table: &Table) -> Self {
        let mut catalog = Catalog::default();
        let (kind, values) = catalog.encode(&table.target);
        let target = Target::new(kind, values, &table.groups, table.measured);
        catalog.category_bits = libm::log2(catalog.categories.len() as f64 + 1.0);
        catalog.has_discrete_target = target.scale.whole && !target.measured;
        let columns = catalog.add_columns(&table.columns);
        Self { catalog: Arc::new(catalog), columns, target }
    }

    pub(super) fn rows(&self) -> usize {
        self.target.values.len()
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let columns = self.columns.iter().map(|column| pick(column, rows)).collect();
        Self { catalog: Arc::clone(&self.catalog), columns, target: self.target.select(rows) }
    }

    pub(super) fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        self.select(&(0..self.rows()).filter(|&row| keep(row)).collect::<Vec<_>>())
    }

    /// At most `limit` rows, evenly spaced.
    pub(super) fn thinned(&self, limit: usize) -> Self {
        self.select(&evenly_spaced(self.rows(), limit).collect::<Vec<_>>())
    }

    /// The problem of producing `values` instead, on the rows where they are finite.
    pub(super) fn with_target(&self, kind: Kind, values: &[f64]) -> Option<Self> {
        let rows: Vec<_> = (0..self.rows()).filter(|&row| values[row].is_finite()).collect();
        (!rows.is_empty()).then(|| {
            let part = self.select(&rows);
            let target = Target::new(kind, pick(values, &rows), &part.target.groups, false);
            Self { target, ..part }
        })
    }

    /// The features of a kind that vary on these rows.
    pub(super) fn features(&self, kind: Kind) -> Vec<usize> {
        let usable =
            |&at: &usize| self.catalog.features[at].kind == kind && varies(&self.columns[at]);
        (0..self.columns.len()).filter(usable).collect()
    }

    pub(super) fn values(&self, tree: &Tree) -> Vec<f64> {
        let mut evaluator = Evaluator::default();
        evaluator.run(tree, &self.columns, self.rows());
        evaluator.into_values()
    }

    /// For each row, whether `tree` gives its target.
    pub(super) fn hits(&self, tree: &Tree) -> Vec<bool> {
        let mut evaluator = Evaluator::default();
        let values = evaluator.run(tree, &self.columns, self.rows()).iter().enumerate();
        values.map(|(row, value)| self.target.is_hit(row, *value)).collect()
    }

    /// The values of `tree` if the condition at `at` never holds, and if it always does.
    pub(super) fn outcomes(&self, tree: &Tree, at: usize) -> [Vec<f64>; 2] {
        [false, true].map(|holds| self.values(&tree.splice(at, &[Node::Bool(holds)])))
    }

    pub(super) fn scorer(&self) -> Scorer<'_> {
        Scorer { data: self, evaluator: Evaluator::default(), arch: Arch::new(), code: None }
    }
}

impl Scorer<'_> {
    /// The description length under whichever loss makes it shortest.
    pub(super) fn score(&mut self, tree: &Tree) -> Score {
        self.score_among(tree, self.data.target.losses())
    }

    pub(super) fn candidate(&mut self, tree: Tree) -> Candidate {
        Candidate { score: self.score(&tree), tree }
    }

    /// The values of the well-typed tree that was scored last.
    pub(super) fn last_values(&self) -> &[f64] {
        self.evaluator.values()
    }

    pub(super) fn score_among(&mut self, tree: &Tree, losses: &[Loss]) -> Score {
        let Data { catalog, target, .. } = self.data;
        let kind = tree.kind(0, catalog);
        let mut best = Score::USELESS;
        if kind.map(Kind::general) != Some(target.kind) {
            return best;
        }
        let length = tree.bits(catalog);
        let values = self.evaluator.run(tree, &self.data.columns, self.data.rows());
        let Some(misses) = target.misses_if_finite(self.arch, values) else { return best };
        for &loss in losses {
            if loss == Loss::Scatter && (kind == Some(Kind::Identifier) || best.is_exact()) {
                continue;
            }
            let misfit = match loss {
                Loss::Exceptions => target.exception_bits(values, misses, &mut self.code),
                Loss::Scatter => target.scatter_bits(self.arch, values),
                Loss::Odds => target.odds_bits(self.arch, values),
            };
            let score = Score { length, misfit, loss, misses };
            if score.cost() < best.cost() {
                best = score;
            }
        }
        best
    }
}

pub(super) fn varies(cells: &[f64]) -> bool {
    cells.iter().any(|cell| *cell != cells[0])
}

/// The different values, ascending.
pub(super) fn distinct(cells: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = cells.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// At most `limit` of the numbers below `rows`, evenly spaced.
pub(super) fn evenly_spaced(rows: usize, limit: usize) -> impl Iterator<Item = usize> {
    let count = rows.min(limit);
    (0..count).map(move |nth| nth * rows / count)
}

fn pick<T: Copy>(cells: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| cells[row]).collect()
}
