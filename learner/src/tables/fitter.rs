//! Hands tables to the formula engine.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use seffer_model::{Distribution, Expr, Formula, Rule};
use seffer_proto::{Aspect, Scalar};

use super::cells::Cells;
use super::sheet::{pick, varies};
use super::{Figure, Sheet};
use seffer_gp::{self as gp, Settings};

/// Formulas are fitted to at most this many rows.
const FULL_ROWS: usize = 8000;
/// Fewer rows than this that are matched for sure cannot stand in for the others.
const FEW_ROWS: usize = 4;

/// The nodes of `a * x + b`.
const SHORT_CURVE: usize = 5;
/// The bits that a row saves when its scatter shrinks by about 30%.
const CLEAR_GAIN: f64 = 0.5;
/// A time is far above the mean at this factor, plus so many seconds.
const LONG_TAIL: (f64, f64) = (4.0, 0.005);
/// A curve that is off by less than this share in nine of ten rows needs no more bends.
const CLOSE_ENOUGH: f64 = 0.1;
/// A time is unexplained if a tenth of its values lie below this share of the curve.
const LOOSE_RATIO: f64 = 0.1;

/// How hard to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The cheap searches on a few rows, to rank skeletons.
    Ranking,
    /// The cheap searches.
    Quick,
    /// With evolution.
    Full,
    /// Likewise, for a clock reading.
    Timed,
    /// The cheap searches on some rows of a clock reading.
    Glance,
}

impl Effort {
    pub(super) fn is_timed(self) -> bool {
        matches!(self, Self::Timed | Self::Glance)
    }
}

/// How well a target can be explained.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    /// The description length of formula and misfit.
    pub(crate) bits: f64,
    pub(crate) exact: bool,
}

/// Fits the tables of one operation.
pub(crate) struct Fitter {
    /// Seeds the searches, with the seed.
    name: String,
    seed: u64,
    /// Rival skeletons share many tables.
    verdicts: HashMap<u64, Verdict>,
    work: usize,
    /// Counts the tables that the engine has been given, to show progress.
    pub(crate) fitted: Arc<AtomicUsize>,
    /// Whether a formula was fitted to a column with a NaN or an infinity.
    pub(crate) has_read_nan: AtomicBool,
}

impl Fitter {
    pub(crate) fn new(name: String, seed: u64) -> Self {
        let (verdicts, fitted, has_read_nan) = Default::default();
        Self { name, seed, verdicts, work: 0, fitted, has_read_nan }
    }

    /// A measure of the judging so far, in rows. A row that is searched counts more.
    pub(crate) fn work(&self) -> usize {
        self.work
    }

    /// Counts other work that took about as long as judging so many rows.
    pub(crate) fn spend(&mut self, rows: usize) {
        self.work += rows;
    }

    pub(crate) fn judge(&mut self, sheet: &Sheet, target: &[Scalar]) -> Verdict {
        const CONSTANT: Verdict = Verdict { bits: 4.0, exact: true };
        const COPY: Verdict = Verdict { bits: 6.0, exact: true };
        self.work += target.len();
        if !varies(target) {
            return CONSTANT;
        } else if sheet.copy_of(target).is_some() {
            return COPY;
        }
        let digest = sheet.ranked().digest(sheet, target);
        if let Some(verdict) = self.verdicts.get(&digest) {
            return *verdict;
        }
        self.work += 4 * sheet.ranked().rows.len() + 500;
        let (formula, bits) = self.fit(sheet, target, Effort::Ranking);
        let verdict = Verdict { bits, exact: matches!(formula.rule, Rule::Exact(_)) };
        self.verdicts.insert(digest, verdict);
        verdict
    }

    /// The best formula, and its description length.
    ///
    /// An uncertain match gives no row to an exact formula. It does count towards a probability,
    /// which the executions that happen to be easy to match would bias.
    pub(crate) fn fit(&self, sheet: &Sheet, target: &[Scalar], effort: Effort) -> (Formula, f64) {
        let sure: Vec<usize> = (0..target.len()).filter(|&row| sheet.points[row].certain).collect();
        if (FEW_ROWS..target.len()).contains(&sure.len()) && !effort.is_timed() {
            let fit = self.fit_all(&sheet.select(&sure), &pick(target, &sure), effort);
            if matches!(&fit.0.rule, Rule::Exact(expr) if sheet.totals_agree(expr, target)) {
                return fit;
            }
        }
        let fit = self.fit_all(sheet, target, effort);
        let is_open = !matches!(fit.0.rule, Rule::Exact(_)) && !effort.is_timed();
        is_open.then(|| self.fit_evenly(sheet, target, effort)).flatten().unwrap_or(fit)
    }

    /// An exact formula from a few rows of each execution. Rows of one execution count as less than
    /// independent, so a few huge ones make all evidence look weak.
    fn fit_evenly(
        &self,
        sheet: &Sheet,
        target: &[Scalar],
        effort: Effort,
    ) -> Option<(Formula, f64)> {
        let rows = sheet.even_rows(target)?;
        let (mut formula, bits) = self.fit_all(&sheet.select(&rows), &pick(target, &rows), effort);
        let Rule::Exact(expr) = &formula.rule else { return None };
        let mut all = sheet.points.iter().zip(target);
        all.all(|(point, value)| point.value(expr).same(value)).then_some(())?;
        formula.evidence.rows = target.len() as u64;
        Some((formula, bits))
    }

    fn fit_all(&self, sheet: &Sheet, target: &[Scalar], effort: Effort) -> (Formula, f64) {
        let cells = match effort {
            Effort::Ranking | Effort::Glance => sheet.ranked(),
            _ => &sheet.cells(FULL_ROWS),
        };
        self.fit_cells(cells, sheet, target, effort)
    }

    pub(super) fn fit_cells(
        &self,
        cells: &Cells,
        sheet: &Sheet,
        target: &[Scalar],
        effort: Effort,
    ) -> (Formula, f64) {
        Search { fitter: self, sheet, target, effort }.among_all(cells)
    }
}

/// The search for one target. It narrows a table in three steps before the engine sees it: to the
/// columns that may matter, to those that spell out no id, and to the rows that are defined.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) fitter: &'a Fitter,
    pub(super) sheet: &'a Sheet,
    /// For every row of the sheet.
    pub(super) target: &'a [Scalar],
    pub(super) effort: Effort,
}

impl Search<'_> {
    /// What the engine makes of `cells` as they are.
    pub(super) fn run(&self, cells: &Cells) -> (Formula, f64) {
        let Self { fitter, sheet, target, effort } = *self;
        let settings = match effort {
            Effort::Ranking | Effort::Quick | Effort::Glance => Settings::quick(fitter.seed),
            Effort::Full | Effort::Timed => Settings::for_models(fitter.seed),
        };
        let Some(table) = cells.table(&fitter.name, sheet, target) else {
            return (unexplained(sheet, target), 64.0 * target.len() as f64);
        };
        let fit = gp::fit(
            &if effort.is_timed() { table.measured() } else { table.programmed() },
            &settings,
        );
        fitter.fitted.fetch_add(1, Ordering::Relaxed);
        let exact = matches!(fit.formula.rule, Rule::Exact(_));
        let scale = if exact { 1.0 } else { target.len() as f64 / cells.rows.len() as f64 };
        // A rule that fails more often than it holds only restates which values are common.
        let is_weak = matches!(fit.formula.rule, Rule::Mostly { share, .. } if share < 0.5);
        (if is_weak { unexplained(sheet, target) } else { fit.formula }, fit.bits * scale)
    }
}

fn has_choice(expr: &Expr) -> bool {
    matches!(expr, Expr::If(..)) || expr.children().into_iter().any(has_choice)
}

/// The target as a distribution.
fn unexplained(sheet: &Sheet, target: &[Scalar]) -> Formula {
    let values = Distribution::of(sheet.weighted(target))
        .unwrap_or(Distribution::certain(Scalar::Number(0.0)));
    let mut formula = Formula::from(Rule::Random(values));
    formula.evidence.rows = target.len() as u64;
    formula
}

/// A value that a step needs a formula for, with the occasions on which it was seen.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub(crate) sheet: Sheet,
    pub(crate) target: Vec<Scalar>,
}

impl Slot {
    /// For a field that never varied: a copy of its namesake in the request, if that was the same.
    /// The rows cannot tell a copy from a constant, and the name speaks for the copy.
    pub(super) fn unvaried_copy(&self, field: &Figure) -> Option<Formula> {
        let namesake = Expr::Variable(field.variable.clone());
        let input = self.sheet.inputs.iter().find(|input| input.source == namesake)?;
        let equal = self
            .sheet
            .points
            .iter()
            .zip(&self.target)
            .all(|(point, value)| input.at(point).is_identical(value));
        (equal && field.variable.aspect != Aspect::Has && !varies(&self.target)).then(|| {
            let mut formula = Formula::from(input.source.clone());
            (formula.evidence.rows, formula.evidence.explained) = (self.target.len() as u64, 1.0);
            formula
        })
    }

    pub(crate) fn judge(&self, fitter: &mut Fitter) -> Verdict {
        fitter.judge(&self.sheet, &self.target)
    }

    pub(crate) fn fit(&self, fitter: &Fitter, effort: Effort) -> Formula {
        let formula = self.fit_alone(fitter, effort);
        let is_open = effort == Effort::Full && !matches!(formula.rule, Rule::Exact(_));
        is_open.then(|| self.tally_beyond_threshold(fitter)).flatten().unwrap_or(formula)
    }

    /// Whether some time is far above the usual one, which a rare input may explain.
    fn has_long_tail(&self) -> bool {
        let times = || self.target.iter().map(Scalar::number);
        let mean = times().sum::<f64>() / self.target.len() as f64;
        times().any(|time| time > LONG_TAIL.0 * mean + LONG_TAIL.1)
    }

    /// With the sheet's columns and no others.
    pub(super) fn fit_alone(&self, fitter: &Fitter, effort: Effort) -> Formula {
        if effort == Effort::Timed && !self.has_long_tail() {
            // Most own times are brief and depend on nothing, which the cheap searches show.
            let (plain, _) = fitter.fit(&self.sheet, &self.target, Effort::Glance);
            if plain.rule.is_independent() {
                return unexplained(&self.sheet, &self.target);
            }
        }
        let (formula, bits) = fitter.fit(&self.sheet, &self.target, effort);
        let Rule::Noisy { typical, ratio } = &formula.rule else { return formula };
        // Such a curve is no law of the time, and would grow without reason beyond the rows.
        if effort == Effort::Timed && ratio.quantile(0.1).number() < LOOSE_RATIO {
            return unexplained(&self.sheet, &self.target);
        }
        if effort == Effort::Full && typical.nodes() > SHORT_CURVE {
            // With many rows, description length pays for any bend. A model is read and extrapolated, so it
            // takes a longer curve only for a clearly narrower scatter.
            let (plain, plain_bits) = fitter.fit(&self.sheet, &self.target, Effort::Quick);
            let is_enough = |other: &Expr, ratio: &Distribution| {
                let is_close = [0.05, 0.95]
                    .iter()
                    .all(|q| (ratio.quantile(*q).number() - 1.0).abs() < CLOSE_ENOUGH);
                other.nodes() < typical.nodes()
                    && (is_close && has_choice(typical)
                        || plain_bits < bits + CLEAR_GAIN * self.target.len() as f64)
            };
            if matches!(&plain.rule, Rule::Noisy { typical, ratio } if is_enough(typical, ratio)) {
                return plain;
            }
        }
        formula
    }
}
