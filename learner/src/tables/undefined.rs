//! Lets a NaN or an infinity spoil its own row, and no other.

use std::sync::atomic::Ordering;

use seffer_model::{Expr, Formula, Rule, Unary};
use seffer_proto::Scalar;

use super::cells::Cells;
use super::fitter::Search;

impl Search<'_> {
    /// The best formula for the rows in which the target, and all that it reads, are finite.
    pub(super) fn on_defined_rows(&self, cells: &Cells) -> (Formula, f64) {
        let has_target = |at: usize| is_finite(&self.target[cells.rows[at]]);
        let is_sound = |values: &[Scalar]| values.iter().all(is_finite);
        if (0..cells.rows.len()).all(has_target) && cells.columns.iter().all(|(_, v)| is_sound(v)) {
            return self.run(cells);
        }
        // Leaving out the rows of every spoilt column might leave none. A first search, with the
        // gaps filled, shows which columns matter.
        let cells = cells.select(has_target);
        let filled = cells.columns.iter().map(|(input, values)| (input.clone(), filled(values)));
        let guess = self.run(&Cells::new(cells.rows.clone(), filled.collect()));
        let mut spoilt = cells.read_by(&guess.0.rule);
        spoilt.retain(|&column| !is_sound(&cells.columns[column].1));
        if spoilt.is_empty() {
            return guess;
        }
        let is_defined = |at: usize| spoilt.iter().all(|&c| is_finite(&cells.columns[c].1[at]));
        let (mut formula, bits) = self.run(&cells.select(is_defined));
        self.fitter.has_read_nan.store(true, Ordering::Relaxed);

        if let Rule::Exact(expr) = &mut formula.rule {
            let others = Vec::from_iter((0..cells.rows.len()).filter(|&at| !is_defined(at)));
            let misses = |expr: &Expr| {
                let rows = others.iter().map(|&at| cells.rows[at]);
                rows.filter(|&row| !self.sheet.points[row].value(expr).same(&self.target[row]))
                    .count()
            };
            for &column in &spoilt {
                let inverted = with_nan_passing(expr, &cells.columns[column].0.source);
                if misses(&inverted) < misses(expr) {
                    *expr = inverted;
                }
            }
            formula.evidence.explained = 1.0 - misses(expr) as f64 / cells.rows.len() as f64;
        }
        (formula, bits)
    }
}

fn is_finite(value: &Scalar) -> bool {
    value.number().is_finite()
}

/// `values`, with the finite ones in turn in place of the others.
fn filled(values: &[Scalar]) -> Vec<Scalar> {
    let mut spares = values.iter().filter(|value| is_finite(value)).cycle();
    let cell = |value| if is_finite(value) { value } else { spares.next().unwrap_or(value) };
    values.iter().map(cell).cloned().collect()
}

/// `expr` with `not (x > 5)` for `x <= 5`. The two differ only where `input` is NaN.
fn with_nan_passing(expr: &Expr, input: &Expr) -> Expr {
    expr.rewrite(&mut |part| match part {
        Expr::Binary(op, a, b) if op.is_ordering() && part.parts().contains(&input) => {
            Some(Expr::unary(Unary::Not, Expr::Binary(op.opposite()?, a.clone(), b.clone())))
        }
        _ => None,
    })
}
