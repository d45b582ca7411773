//! The place of one formula in a skeleton, and the choice among the formulas that fit it.

use seffer_model::{Distribution, Expr, Formula, Rule};
use seffer_proto::{Aspect, Scalar};

use super::fitter::{Fit, unexplained};
use super::{Effort, FeatureTable, Fitter, Row, Score, TypedVariable, pick, varies};

/// The number of nodes in `a * x + b`.
const SHORT_CURVE: usize = 5;
/// The bits that a row saves when its scatter shrinks by about 30%.
const CLEAR_GAIN: f64 = 0.5;
/// A time is far above the mean if it exceeds this many times the mean plus this many seconds.
const LONG_TAIL_FACTOR: f64 = 4.0;
const LONG_TAIL_SECONDS: f64 = 0.005;
/// A curve that is off by less than this share in nine of ten rows needs no more bends.
const CLOSE_ENOUGH: f64 = 0.1;
/// A time is unexplained if a tenth of its values lie below this share of the curve.
const LOOSE_RATIO: f64 = 0.1;

/// A value that a step needs a formula for: its recorded values, and the features beside them.
#[derive(Clone, Debug)]
pub(crate) struct Hole {
    pub(crate) table: FeatureTable,
    pub(crate) target: Vec<Scalar>,
}

impl Hole {
    /// Each row, with its value of the target.
    pub(crate) fn observed(&self) -> impl ExactSizeIterator<Item = (&Row, &Scalar)> {
        self.table.rows.iter().zip(&self.target)
    }

    /// The hole with only the rows at `indices`.
    pub(crate) fn select(&self, indices: &[usize]) -> Self {
        Self { table: self.table.select(indices), target: pick(&self.target, indices) }
    }

    /// If a field never varied and always equalled the request's field of the same name, returns a
    /// copy of that. The rows cannot tell a copy from a constant, but the name speaks for the copy.
    pub(super) fn unvaried_copy(&self, field: &TypedVariable) -> Option<Formula> {
        let namesake = Expr::Variable(field.variable.clone());
        let feature = self.table.features.iter().find(|feature| feature.source == namesake)?;
        let equal = self.observed().all(|(row, value)| feature.at(row).is_identical(value));
        let is_copy = equal && field.variable.aspect != Aspect::Has && !varies(&self.target);
        is_copy.then(|| exact_formula(namesake, self.target.len() as u64))
    }

    pub(crate) fn score(&self, fitter: &mut Fitter) -> Score {
        fitter.score(&self.table, &self.target)
    }

    /// Whether some time is far above the usual one, which a rare feature value may explain.
    fn has_long_tail(&self) -> bool {
        let times = || self.target.iter().map(Scalar::number);
        let mean = times().sum::<f64>() / self.target.len() as f64;
        times().any(|time| time > LONG_TAIL_FACTOR * mean + LONG_TAIL_SECONDS)
    }

    pub(crate) fn fit(&self, fitter: &Fitter, effort: Effort) -> Formula {
        if effort == Effort::Timed && !self.has_long_tail() {
            // Most own times are brief and depend on nothing, which the cheap searches show.
            let quick = fitter.fit(&self.table, &self.target, Effort::QuickTimed);
            if quick.formula.rule.is_independent() {
                return unexplained(&self.table, &self.target);
            }
        }
        let Fit { formula, bits } = fitter.fit(&self.table, &self.target, effort);
        let Rule::Noisy { typical, ratio } = &formula.rule else { return formula };
        // A curve that fits so loosely is no law, and would grow without reason beyond the rows.
        if effort == Effort::Timed && ratio.quantile(0.1).number() < LOOSE_RATIO {
            return unexplained(&self.table, &self.target);
        }
        if effort == Effort::Full && typical.node_count() > SHORT_CURVE {
            // With many rows, description length pays for any bend. A model is read and
            // extrapolated, so it takes a longer curve only for a clearly narrower scatter.
            let quick = fitter.fit(&self.table, &self.target, Effort::Quick);
            let is_enough = |other: &Expr, ratio: &Distribution| {
                let is_close = |q| (ratio.quantile(q).number() - 1.0).abs() < CLOSE_ENOUGH;
                other.node_count() < typical.node_count()
                    && (is_close(0.05) && is_close(0.95) && has_choice(typical)
                        || quick.bits < bits + CLEAR_GAIN * self.target.len() as f64)
            };
            if matches!(&quick.formula.rule, Rule::Noisy { typical, ratio } if is_enough(typical, ratio))
            {
                return quick.formula;
            }
        }
        formula
    }
}

/// A formula that is known to hold in this many `rows`.
pub(crate) fn exact_formula(expr: Expr, rows: u64) -> Formula {
    let mut formula = Formula::from(expr);
    formula.evidence.rows = rows;
    formula.evidence.explained = 1.0;
    formula
}

fn has_choice(expr: &Expr) -> bool {
    matches!(expr, Expr::If(..)) || expr.children().into_iter().any(has_choice)
}
