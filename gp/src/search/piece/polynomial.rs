//! Solves a sum of terms, also rounded after a division, by sparse regression.
//!
//! Least squares finds the terms, as rounding changes a value by less than 1. Their whole
//! coefficients then follow for each divisor, the best known one first (Babai's rounding):
//!
//! ```text
//! least squares    0.1871 * a + 0.0626 * b + 0.52
//! divisor 16       ceil((3 * a + b) / 16)
//! ```

use seffer_model::{Binary, Unary};

use super::rounding::Steps;
use crate::data::varies;
use crate::number;
use crate::regression::{Factors, Selection};
use crate::search::enumerate::Term;
use crate::search::goal::{Goal, Interval};
use crate::search::linear;
use crate::tree::Tree;

const MAX_TERMS: usize = 14;
/// Every divisor up to this is tried.
const MAX_DIVISOR: u32 = 256;
/// The mean square of what rounding changes is 1/12, or about twice that with a few rows' bad luck.
const ROUNDING_VARIANCE: f64 = 0.16;
/// A term stays only if it explains this many times the variance of one residual.
const MIN_GAIN: f64 = 9.0;
/// A sum that leaves less than this share of the variance may only lack a rounding.
const CLOSE: f64 = 0.15;
/// How often the worst quarter of the rows is given up (least trimmed squares).
const TRIMS: usize = 2;
/// The residuals after this many terms tell which rows are worst. Later terms bend towards them.
const TRIM_TERMS: usize = 4;

/// A least-squares fit of some terms to some rows of a goal.
pub(super) struct Regression<'a> {
    goal: &'a Goal<'a>,
    steps: Steps,
    rows: Vec<usize>,
    /// For each of these rows, the middle of its interval, and 1 over its width.
    middles: Vec<f64>,
    scales: Vec<f64>,
    terms: Vec<&'a Term>,
    early_residuals: Vec<f64>,
    misfit: f64,
}

/// Sums of `terms` that meet all rows of `goal`, or all but the worst.
pub(super) fn sparse_sums(terms: &[Term], goal: &Goal) -> Vec<Tree> {
    sparse_sums_in(terms, goal, (0..goal.rows()).collect())
}

/// The same for some of the rows.
pub(super) fn sparse_sums_in(terms: &[Term], goal: &Goal, mut rows: Vec<usize>) -> Vec<Tree> {
    for _ in 0..=TRIMS {
        let Some(regression) = Regression::new(terms, goal, &rows) else { break };
        let trees = regression.exact_sums();
        if !trees.is_empty() {
            return trees;
        }
        let errors = regression.early_residuals.iter().map(|residual| residual.abs());
        let mut by_error: Vec<(f64, usize)> = errors.zip(rows).collect();
        by_error.sort_by(|a, b| a.0.total_cmp(&b.0));
        rows = by_error[..by_error.len() * 3 / 4].iter().map(|(_, row)| *row).collect();
    }
    Vec::new()
}

impl<'a> Regression<'a> {
    /// Chooses among `terms` by forward selection; none if the rows are too few or all alike.
    pub(super) fn new(terms: &'a [Term], goal: &'a Goal<'a>, rows: &[usize]) -> Option<Self> {
        let limit = MAX_TERMS.min(rows.len().saturating_sub(2) / 2);
        if limit == 0 {
            return None;
        }
        let steps = if goal.is_whole {
            Steps::of(goal, rows.iter().copied())
        } else {
            Steps { unit: 1.0, base: 0.0, intervals: goal.intervals.clone() }
        };
        let intervals = || rows.iter().map(|&row| steps.intervals[row]);
        let middles: Vec<f64> = intervals().map(Interval::middle).collect();
        let scales: Vec<f64> = intervals().map(|i| 1.0 / (i.high - i.low + 1.0)).collect();
        if !varies(&middles) {
            return None;
        }
        let columns = terms.iter().map(|term| rows.iter().map(|&row| term.values[row]));
        let mut selection = Selection::of(columns, &middles, &scales);
        let mut chosen = selection.choose_best(limit.min(TRIM_TERMS));
        let early_residuals = selection.residuals().to_vec();
        chosen.extend(selection.choose_best(limit - chosen.len()));
        let misfit = selection.misfit();
        let terms = chosen.into_iter().map(|at| &terms[at]).collect();
        Some(Self {
            goal,
            steps,
            rows: rows.to_vec(),
            middles,
            scales,
            terms,
            early_residuals,
            misfit,
        })
    }

    /// The sum with its coefficients as they are, if it explains most of the variance.
    pub(super) fn close_approximation(&self) -> Option<Tree> {
        let total: f64 = Selection::new(&[], &self.middles, &self.scales).misfit();
        if self.misfit > CLOSE * total {
            return None;
        }
        let (terms, factors) = self.pruned()?;
        let coefficients = factors.coefficients(|_, exact| exact);
        let trees = terms.iter().map(|term| &term.tree);
        let parts: Vec<(f64, &Tree)> = coefficients[1..].iter().copied().zip(trees).collect();
        Some(self.in_units(&linear::sum(&parts, coefficients[0])))
    }

    /// The terms whose coefficients are surely whole numbers. What they leave may be simple.
    pub(super) fn whole_part(&self) -> Option<Tree> {
        let (terms, factors) = self.pruned()?;
        let noise = factors.misfit() / (self.rows.len() - terms.len()) as f64;
        let coefficients = factors.coefficients(|_, exact| exact);
        let mut parts = Vec::new();
        for ((term, coefficient), variance) in
            terms.iter().zip(&coefficients[1..]).zip(&factors.variances()[1..])
        {
            let error = (variance * noise).sqrt();
            let whole = coefficient.round();
            if whole != 0.0 && error < 0.2 && (coefficient - whole).abs() < 0.01 + 3.0 * error {
                parts.push((self.steps.unit * whole, &term.tree));
            }
        }
        (!parts.is_empty()).then(|| linear::sum(&parts, 0.0))
    }

    /// The ways to write the sum so that it meets all of its rows.
    pub(super) fn exact_sums(&self) -> Vec<Tree> {
        let allowed = if self.goal.is_whole { ROUNDING_VARIANCE } else { 0.0 };
        let variance = self.misfit / (self.rows.len() - self.terms.len() - 1) as f64;
        if variance > allowed.max(self.precision()) {
            return Vec::new();
        }
        let Some((terms, factors)) = self.pruned() else { return Vec::new() };
        let exact = factors.coefficients(|_, exact| exact);
        if !self.goal.is_whole {
            let trees = terms.iter().map(|term| &term.tree);
            let parts: Vec<(f64, &Tree)> = exact[1..].iter().copied().zip(trees).collect();
            return linear::spellings(&parts, exact[0], &self.goal.data);
        }
        // A large divisor shows in a small coefficient.
        let reciprocals = exact[1..].iter().map(|coefficient| coefficient.abs().recip());
        let large = reciprocals.filter(|divisor| *divisor > f64::from(MAX_DIVISOR)).flat_map(|k| {
            [0.02, 0.002, 0.5 / k]
                .map(|error| number::simplest(k * (1.0 - error), k * (1.0 + error)))
        });
        let mut divisors = (1..=MAX_DIVISOR).map(f64::from).chain(large);
        let sum = divisors.find_map(|divisor| self.rounded(&terms, &factors, divisor));
        sum.iter().map(|sum| self.in_units(sum).factored(&self.goal.data.catalog)).collect()
    }

    fn in_units(&self, sum: &Tree) -> Tree {
        linear::sum(&[(self.steps.unit, sum)], self.steps.base)
    }

    /// The variance that rounding errors of floats can cause.
    fn precision(&self) -> f64 {
        1e-24 * self.middles.iter().map(|y| y * y).sum::<f64>()
    }

    /// The terms that are needed, the largest last, and their fit with a constant before them.
    fn pruned(&self) -> Option<(Vec<&'a Term>, Factors)> {
        let size = |term: &Term| self.rows.iter().map(|&row| term.values[row].abs()).sum::<f64>();
        let mut terms = self.terms.clone();
        terms.sort_by(|a, b| size(a).total_cmp(&size(b)));
        let cells = |term: &&Term| self.rows.iter().map(|&row| term.values[row]).collect();
        let mut columns: Vec<Vec<f64>> = vec![vec![1.0; self.rows.len()]];
        columns.extend(terms.iter().map(cells));
        loop {
            let slices: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
            let factors = Factors::new(&slices, &self.middles, &self.scales)?;
            let noise = factors.misfit() / (self.rows.len() - columns.len()) as f64;
            let coefficients = factors.coefficients(|_, exact| exact);
            let variances = factors.variances();
            // Of two terms that could stand in for each other, the longer goes.
            let gain = |at: usize| {
                let coefficient = coefficients[at + 1];
                coefficient * coefficient / variances[at + 1] / (terms[at].tree.len() + 1) as f64
            };
            match (0..terms.len()).min_by(|a, b| gain(*a).total_cmp(&gain(*b))) {
                Some(least) if 4.0 * gain(least) < MIN_GAIN * noise.max(self.precision()) => {
                    terms.remove(least);
                    columns.remove(least + 1);
                }
                _ => return Some((terms, factors)),
            }
        }
    }

    /// `whole + ceil((rest + shift) / divisor)`, if whole coefficients meet the rows in that form.
    fn rounded(&self, terms: &[&Term], factors: &Factors, divisor: f64) -> Option<Tree> {
        let on_grid = factors.coefficients(|_, exact| (exact * divisor).round() / divisor);
        let coefficients: Vec<f64> = on_grid[1..].iter().map(|c| (c * divisor).round()).collect();
        let shifts_for = |row: usize| {
            let parts = coefficients.iter().zip(terms).map(|(c, term)| c * term.values[row]);
            let numerator: f64 = parts.sum();
            let Interval { low, high } = self.steps.intervals[row];
            Interval {
                low: divisor * (low - 1.0) + 1.0 - numerator,
                high: divisor * high - numerator,
            }
        };
        let mut shifts = Interval::ANY;
        for allowed in self.rows.iter().map(|&row| shifts_for(row)) {
            shifts = shifts.intersection(allowed)?;
        }
        // Other rows of the same piece confine the shift further.
        let confined = (0..self.goal.rows()).filter_map(|row| shifts.intersection(shifts_for(row)));
        let (shifts, _) = Interval::consensus(confined)?;

        let trees = terms.iter().map(|term| &term.tree);
        let mut parts: Vec<(f64, &Tree)> = coefficients.iter().copied().zip(trees).collect();
        linear::sort(&mut parts);
        let (rest, whole): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|(c, _)| c % divisor != 0.0);
        let whole: Vec<(f64, &Tree)> = whole.iter().map(|(c, tree)| (c / divisor, *tree)).collect();
        if rest.is_empty() {
            return Some(linear::sum(
                &whole,
                shifts.map(|shift| (shift / divisor).ceil()).simplest(),
            ));
        }
        let spelled = |rounding: Unary, outside: f64| {
            let lift = if rounding == Unary::Floor { divisor - 1.0 } else { 0.0 };
            let shift = shifts.map(|shift| shift + lift - outside * divisor).simplest();
            let stair =
                Tree::unary(rounding, &linear::sum(&rest, shift).with(Binary::Div, divisor));
            linear::sum(&[&whole[..], &[(1.0, &stair)]].concat(), outside)
        };
        let steps = (shifts.high / divisor).floor();
        let forms = [
            spelled(Unary::Ceil, 0.0),
            spelled(Unary::Ceil, steps),
            spelled(Unary::Floor, 0.0),
            spelled(Unary::Floor, steps + 1.0),
        ];
        let bits = |tree: &Tree| tree.bits(&self.goal.data.catalog);
        forms.into_iter().min_by(|a, b| bits(a).total_cmp(&bits(b)))
    }
}
