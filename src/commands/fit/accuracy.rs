//! Measures how close a formula comes to the target.

use std::fmt;

use rayon::prelude::*;
use seffer_model::units::{number, percent};
use seffer_model::{Binary, Expr};
use seffer_proto::Scalar;
use serde_json::{Value, json};

use super::csv_table::ColumnType;
use super::dataset::{Dataset, evaluate};

/// A relative error below this comes from floating-point arithmetic, and counts as none.
const ROUNDING_ERROR: f64 = 1e-12;
const MIN_ROWS_PER_THREAD: usize = 4096;

/// A formula with its errors on some rows.
pub(super) struct Accuracy {
    pub expr: Expr,
    pub rows: usize,
    /// The mean relative error of numbers, or the share of flags or categories that are wrong.
    pub mean: f64,
    /// The median relative error, if the target is a number.
    pub median: Option<f64>,
    /// The share of the rows without an error.
    exact: f64,
}

impl Accuracy {
    /// Evaluates `expr` on `rows`, which must not be empty.
    pub(super) fn measure(expr: Expr, data: &Dataset, rows: &[usize]) -> Self {
        let features = data.features_read_by(&expr);
        let error = |&row: &usize| error(&evaluate(&expr, &features, row), &data.target.cells[row]);
        let mut errors: Vec<_> =
            rows.par_iter().with_min_len(MIN_ROWS_PER_THREAD).map(error).collect();
        let rows = errors.len();
        Self {
            expr,
            rows,
            mean: errors.iter().sum::<f64>() / rows as f64,
            exact: errors.iter().filter(|error| **error == 0.0).count() as f64 / rows as f64,
            median: (data.target.kind == ColumnType::Number)
                .then(|| *errors.select_nth_unstable_by(rows / 2, f64::total_cmp).1),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let Self { expr, rows, mean, median, exact } = self;
        let error = json!({"rows": rows, "mean": mean, "median": median, "exact": exact});
        json!({"formula": expr, "nodes": expr.node_count(), "error": error})
    }
}

/// The relative error of a number, or the absolute one where 0 was observed. A flag or a category
/// has the error 1 if it is wrong.
fn error(predicted: &Scalar, observed: &Scalar) -> f64 {
    match (predicted, observed) {
        (Scalar::Number(predicted), _) if !predicted.is_finite() => f64::INFINITY,
        (Scalar::Number(chance), Scalar::Bool(flag)) => f64::from((*chance > 0.5) != *flag),
        _ if predicted.is_number() && observed.is_number() => {
            let scale = if observed.number() == 0.0 { 1.0 } else { observed.number().abs() };
            let error = Binary::Sub.apply_exactly(predicted, observed).number().abs() / scale;
            let is_large_integer = matches!(observed, Scalar::Integer(_));
            if is_large_integer || error > ROUNDING_ERROR { error } else { 0.0 }
        }
        _ => f64::from(predicted != observed),
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.mean, self.median) {
            (0.0, _) => write!(f, "none"),
            (mean, Some(median)) if mean > 0.0 => {
                write!(f, "mean {}%, median {}%", number(100.0 * mean), number(100.0 * median))
            }
            (wrong, _) => write!(f, "{} wrong", percent(wrong)),
        }
    }
}
