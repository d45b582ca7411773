//! Picks the few rows that a model keeps of each formula, for plots.

use seffer_model::{Expr, Formula, Sample};
use seffer_proto::Scalar;

use super::Hole;
use crate::hash::thinned;

/// About this many rows are considered, and at most `KEPT` of them are kept.
const CONSIDERED: usize = 160;
const KEPT: usize = 32;

impl Hole {
    /// Adds a sample of this hole's rows to the `formula` that was fitted to it.
    pub(crate) fn with_plot(&self, mut formula: Formula) -> Formula {
        formula.evidence.sample = self.sample(&formula).map(Box::new);
        formula
    }

    /// The sample plots the recorded and the fitted values over the best correlated input.
    fn sample(&self, Formula { rule, evidence, .. }: &Formula) -> Option<Sample> {
        let expr = rule.expr()?;
        let is_text =
            |value: &Scalar| matches!(value, Scalar::Category(_)) || value.is_fingerprint();
        if evidence.ranges.is_empty() || self.target.is_empty() || self.target.iter().any(is_text) {
            return None;
        }
        let rows = thinned(self.observed(), CONSIDERED);
        let (rows, seen): (Vec<_>, Vec<f64>) =
            rows.filter(|(row, _)| row.certain).map(|(row, seen)| (row, seen.as_number())).unzip();
        let column =
            |of: &Expr| -> Vec<f64> { rows.iter().map(|row| row.value(of).as_number()).collect() };
        let given = column(expr);

        let thresholds = evidence.thresholds.iter().map(|threshold| &threshold.input);
        let inputs = thresholds.chain(evidence.ranges.iter().map(|range| &range.input));
        let (input, values) = inputs
            .rev()
            .filter(|input| !expr.reads_per_element(input))
            .map(|input| (input, column(input)))
            .max_by(|a, b| r_squared(&a.1, &seen).total_cmp(&r_squared(&b.1, &seen)))?;
        let points = (0..rows.len()).map(|at| [values[at], seen[at], given[at]].map(rounded));
        let mut points: Vec<_> =
            points.filter(|point| point.iter().all(|x| x.is_finite())).collect();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        points.dedup();
        if points.len() > KEPT {
            points = (0..KEPT).map(|nth| points[nth * (points.len() - 1) / (KEPT - 1)]).collect();
        }
        (points.len() > 1).then(|| Sample { input: input.clone(), points })
    }
}

/// Four digits of a fraction are all that a plot shows.
fn rounded(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.3e}").parse().unwrap_or(number) }
}

/// The squared correlation, or 0 where it is undefined.
fn r_squared(a: &[f64], b: &[f64]) -> f64 {
    let centred = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| value - mean).collect::<Vec<_>>()
    };
    let (a, b) = (centred(a), centred(b));
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    (dot(&a, &b) * dot(&a, &b) / (dot(&a, &a) * dot(&b, &b))).max(0.0)
}
