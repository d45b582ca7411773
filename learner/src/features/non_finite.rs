//! Fits a formula in spite of NaNs and infinities, by leaving out only the rows that they affect.

use std::sync::atomic::Ordering;

use seffer_model::{Expr, Rule, Unary};
use seffer_proto::Scalar;

use super::fitter::{Fit, FormulaSearch};
use super::matrix::FeatureMatrix;
use super::pick;

impl FormulaSearch<'_> {
    /// The best formula for the rows in which the target, and all that it reads, are finite.
    pub(super) fn on_finite_rows(&self, matrix: &FeatureMatrix) -> Fit {
        let has_target = |at: usize| is_finite(&self.target[matrix.indices[at]]);
        let is_sound = |values: &[Scalar]| values.iter().all(is_finite);
        if (0..matrix.indices.len()).all(has_target)
            && matrix.columns.iter().all(|(_, v)| is_sound(v))
        {
            return self.run(matrix);
        }
        // Leaving out the non-finite rows of every column might leave none. A first search, with
        // those values replaced, shows which columns matter.
        let matrix = matrix.select(has_target);
        let filled =
            matrix.columns.iter().map(|(feature, values)| (feature.clone(), filled(values)));
        let guess = self.run(&FeatureMatrix::new(matrix.indices.clone(), filled.collect()));
        let mut affected = matrix.features_read_by(&guess.formula.rule);
        affected.retain(|&column| !is_sound(&matrix.columns[column].1));
        if affected.is_empty() {
            return guess;
        }
        let is_defined = |at: usize| affected.iter().all(|&c| is_finite(&matrix.columns[c].1[at]));
        let Fit { mut formula, bits } = self.run(&matrix.select(is_defined));
        self.fitter.has_read_nan.store(true, Ordering::Relaxed);

        if let Rule::Exact(expr) = &mut formula.rule {
            let others: Vec<_> = (0..matrix.indices.len()).filter(|&at| !is_defined(at)).collect();
            let others = pick(&matrix.indices, &others);
            let misses = |expr: &Expr| self.table.misses(expr, self.target, &others);
            for &column in &affected {
                let inverted = with_nan_passing(expr, &matrix.columns[column].0.source);
                if misses(&inverted) < misses(expr) {
                    *expr = inverted;
                }
            }
            formula.evidence.explained = 1.0 - misses(expr) as f64 / matrix.indices.len() as f64;
        }
        Fit { formula, bits }
    }
}

fn is_finite(value: &Scalar) -> bool {
    value.number().is_finite()
}

/// Replaces each non-finite value by one of the finite ones, which are taken in rotation.
fn filled(values: &[Scalar]) -> Vec<Scalar> {
    let mut spares = values.iter().filter(|value| is_finite(value)).cycle();
    let cell = |value| if is_finite(value) { value } else { spares.next().unwrap_or(value) };
    values.iter().map(cell).cloned().collect()
}

/// Rewrites `x <= 5` as `not (x > 5)` wherever it reads `feature`. The two differ only for NaN.
fn with_nan_passing(expr: &Expr, feature: &Expr) -> Expr {
    expr.rewrite(&mut |part| match part {
        Expr::Binary(op, a, b) if op.is_ordering() && part.subexpressions().contains(&feature) => {
            Some(Expr::unary(Unary::Not, Expr::Binary(op.opposite()?, a.clone(), b.clone())))
        }
        _ => None,
    })
}
