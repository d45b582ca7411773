//! Hands tables to the formula engine, and caches their scores.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use seffer_gp::{self as gp, Settings};
use seffer_model::{Distribution, Expr, Formula, Rule};
use seffer_proto::Scalar;

use super::lists::{self, ElementFeature};
use super::matrix::FeatureMatrix;
use super::{FeatureTable, pick, varies};

/// Formulas are fitted to at most this many rows.
pub(super) const FULL_ROWS: usize = 8000;
/// An exact formula is fitted to the certain rows alone if there are at least this many.
const FEW_ROWS: usize = 4;
/// Aggregates are sought for at most this many counts while skeletons are ranked.
const MAX_SEARCHED_COUNTS: usize = 4;

/// How hard to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The cheap searches on a few rows, to rank skeletons.
    Ranking,
    /// The cheap searches on all rows.
    Quick,
    /// All searches, including evolution and that for aggregates.
    Full,
    /// All searches, for a measured time.
    Timed,
    /// The cheap searches on a few rows, for a measured time.
    QuickTimed,
}

impl Effort {
    pub(super) fn is_timed(self) -> bool {
        matches!(self, Self::Timed | Self::QuickTimed)
    }
}

/// How well a target can be explained.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Score {
    /// The description length of the formula and of what it leaves unexplained.
    pub(crate) bits: f64,
    pub(crate) exact: bool,
}

/// A formula, and its description length.
#[derive(Clone)]
pub(crate) struct Fit {
    pub(crate) formula: Formula,
    pub(crate) bits: f64,
}

impl Fit {
    pub(super) fn is_exact(&self) -> bool {
        matches!(self.formula.rule, Rule::Exact(_))
    }
}

/// Fits the tables of one operation.
pub(crate) struct Fitter {
    /// The operation's name, which seeds the searches together with `seed`.
    name: String,
    pub(super) seed: u64,
    /// The scores by digest, as candidate skeletons share many tables.
    scores: HashMap<u64, Score>,
    /// The same for the counts in which aggregates were sought.
    searched_counts: HashMap<u64, Option<Fit>>,
    /// The same for the totals of loops.
    pub(super) totals: HashMap<u64, Option<Expr>>,
    work: usize,
    /// Counts the tables that the engine has been given, to show progress.
    pub(crate) fitted: Arc<AtomicUsize>,
    /// Whether a formula was fitted to a column with a NaN or an infinity.
    pub(crate) has_read_nan: AtomicBool,
}

impl Fitter {
    pub(crate) fn new(name: String, seed: u64) -> Self {
        let (scores, searched_counts, totals, fitted, has_read_nan) = Default::default();
        Self { name, seed, scores, searched_counts, totals, work: 0, fitted, has_read_nan }
    }

    /// The work that scoring has taken so far, in rows. A row counts more if it is searched.
    pub(crate) fn work(&self) -> usize {
        self.work
    }

    /// Counts other work that took about as long as scoring this many `rows`.
    pub(crate) fn spend(&mut self, rows: usize) {
        self.work += rows;
    }

    /// Scores a target cheaply, to rank skeletons.
    pub(crate) fn score(&mut self, table: &FeatureTable, target: &[Scalar]) -> Score {
        const CONSTANT: Score = Score { bits: 4.0, exact: true };
        const COPY: Score = Score { bits: 6.0, exact: true };
        self.work += target.len();
        if !varies(target) {
            return CONSTANT;
        } else if table.copy_of(target).is_some() {
            return COPY;
        }
        let digest = table.ranked().digest(&table.rows, target);
        if let Some(score) = self.scores.get(&digest) {
            return *score;
        }
        self.work += 4 * table.ranked().indices.len() + 500;
        let Fit { formula, bits } = self.fit(table, target, Effort::Ranking);
        let score = Score { bits, exact: matches!(formula.rule, Rule::Exact(_)) };
        self.scores.insert(digest, score);
        score
    }

    /// An exact formula for a count, which may have an aggregate that is no feature of the table.
    pub(crate) fn exact_count(
        &mut self,
        table: &FeatureTable,
        target: &[Scalar],
    ) -> Option<Formula> {
        if self.score(table, target).exact {
            return Some(self.fit(table, target, Effort::Ranking).formula);
        }
        self.with_aggregates(table, target).map(|fit| fit.formula)
    }

    /// An exact formula with such an aggregate. That search is slow, so only the first few counts
    /// get it.
    pub(crate) fn with_aggregates(
        &mut self,
        table: &FeatureTable,
        target: &[Scalar],
    ) -> Option<Fit> {
        table.scope.list_variables().next()?;
        // The formula names its lists, so it holds only in the same scope.
        let mut hasher = DefaultHasher::new();
        table.scope.hash_names(&mut hasher);
        let digest = table.ranked().digest(&table.rows, target) ^ hasher.finish();
        if self.searched_counts.len() < MAX_SEARCHED_COUNTS
            && !self.searched_counts.contains_key(&digest)
        {
            let search =
                FormulaSearch { fitter: self, table, target, effort: Effort::Quick, elements: &[] };
            let exact = search.probe_aggregates().filter(Fit::is_exact);
            self.searched_counts.insert(digest, exact);
        }
        self.searched_counts.get(&digest).cloned().flatten()
    }

    /// The best formula for `target`.
    ///
    /// An uncertain row does not have to fit an exact formula. It does count towards a probability,
    /// which would otherwise be biased towards the executions that are easy to match.
    pub(crate) fn fit(&self, table: &FeatureTable, target: &[Scalar], effort: Effort) -> Fit {
        if effort.is_timed() {
            return self.fit_all(table, target, effort);
        }
        let certain: Vec<usize> = (0..target.len()).filter(|&at| table.rows[at].certain).collect();
        if (FEW_ROWS..target.len()).contains(&certain.len()) {
            let fit = self.fit_all(&table.select(&certain), &pick(target, &certain), effort);
            if matches!(&fit.formula.rule, Rule::Exact(expr) if table.totals_agree(expr, target)) {
                return fit;
            }
        }
        let fit = self.fit_all(table, target, effort);
        if fit.is_exact() {
            return fit;
        }
        self.fit_evenly(table, target, effort).unwrap_or(fit)
    }

    /// Looks for an exact formula in a few rows of each execution. The engine discounts the rows of
    /// one execution as dependent, so a few huge executions make all evidence look weak.
    fn fit_evenly(&self, table: &FeatureTable, target: &[Scalar], effort: Effort) -> Option<Fit> {
        let even = table.even_rows(target)?;
        let mut fit = self.fit_all(&table.select(&even), &pick(target, &even), effort);
        let Rule::Exact(expr) = &fit.formula.rule else { return None };
        let holds =
            table.rows.iter().zip(target).all(|(row, value)| row.value(expr).loosely_equals(value));
        fit.formula.evidence.rows = target.len() as u64;
        holds.then_some(fit)
    }

    fn fit_all(&self, table: &FeatureTable, target: &[Scalar], effort: Effort) -> Fit {
        let matrix = match effort {
            Effort::Ranking | Effort::QuickTimed => table.ranked(),
            _ => &table.matrix(FULL_ROWS),
        };
        let search = FormulaSearch { fitter: self, table, target, effort, elements: &[] };
        if matches!(effort, Effort::Full | Effort::Timed) {
            search.with_or_without_aggregates(matrix)
        } else {
            search.among_all(matrix)
        }
    }
}

/// The search for one target. It narrows a table in three steps before the engine sees it: to the
/// promising columns (`wide`), to those that expose no id (`identifiers`), and to the finite rows
/// (`non_finite`).
#[derive(Clone, Copy)]
pub(super) struct FormulaSearch<'a> {
    pub(super) fitter: &'a Fitter,
    pub(super) table: &'a FeatureTable,
    /// A value for every row of the table.
    pub(super) target: &'a [Scalar],
    pub(super) effort: Effort,
    /// The fields of lists that the engine may aggregate.
    pub(super) elements: &'a [ElementFeature],
}

impl FormulaSearch<'_> {
    /// Runs the engine on `matrix` as it is.
    pub(super) fn run(&self, matrix: &FeatureMatrix) -> Fit {
        let Self { fitter, table, target, effort, elements } = *self;
        let settings = match effort {
            Effort::Ranking | Effort::Quick | Effort::QuickTimed => Settings::quick(fitter.seed),
            Effort::Full | Effort::Timed => Settings::for_models(fitter.seed),
        };
        let lists = lists::for_engine(elements, table, &matrix.indices);
        let data = matrix.for_engine(&fitter.name, &table.rows, target);
        let Some(data) = data.and_then(|data| data.with_lists(lists).ok()) else {
            return Fit { formula: unexplained(table, target), bits: 64.0 * target.len() as f64 };
        };
        let data = if effort.is_timed() { data.measured() } else { data };
        let fit = gp::fit(&data, &settings);
        fitter.fitted.fetch_add(1, Ordering::Relaxed);
        let exact = matches!(fit.formula.rule, Rule::Exact(_));
        let scale = if exact { 1.0 } else { target.len() as f64 / matrix.indices.len() as f64 };
        // A rule that fails more often than it holds only restates which values are common.
        let is_weak = matches!(fit.formula.rule, Rule::Mostly { share, .. } if share < 0.5);
        let formula = if is_weak { unexplained(table, target) } else { fit.formula };
        Fit { formula, bits: fit.bits * scale }
    }
}

/// A formula that only draws from the distribution of `target`.
pub(super) fn unexplained(table: &FeatureTable, target: &[Scalar]) -> Formula {
    let values = Distribution::of(table.weighted(target))
        .unwrap_or(Distribution::certain(Scalar::Number(0.0)));
    let mut formula = Formula::from(Rule::Random(values));
    formula.evidence.rows = target.len() as u64;
    formula
}
