//! How close a formula comes to the target.

use std::fmt;

use rayon::prelude::*;
use seffer_model::units::{number, percent};
use seffer_model::{Binary, Expr};
use seffer_proto::Scalar;
use serde_json::{Value, json};

use super::data::{Data, evaluate};
use super::sheet::Kind;

/// A smaller relative error is one of floating-point arithmetic.
const ROUNDING: f64 = 1e-12;
/// Fewer rows are not worth another thread.
const BLOCK: usize = 4096;

pub(super) struct Accuracy {
    pub rows: usize,
    /// The mean relative error of numbers, or the share of flags or categories that are wrong.
    pub mean: f64,
    /// The median relative error of numbers.
    median: Option<f64>,
    /// The share of the rows without an error.
    exact: f64,
}

impl Accuracy {
    /// The accuracy of `expr` on `rows`, of which there is at least one.
    pub(super) fn of(expr: &Expr, data: &Data, rows: impl Iterator<Item = usize>) -> Self {
        let inputs = data.read_by(expr);
        let error =
            |&row: &usize| error(&evaluate(expr, &inputs, row), &data.target.cells.scalar(row));
        let rows: Vec<_> = rows.collect();
        let mut errors: Vec<_> =
            data.threads.install(|| rows.par_iter().with_min_len(BLOCK).map(error).collect());
        let rows = errors.len();
        Self {
            rows,
            mean: errors.iter().sum::<f64>() / rows as f64,
            exact: errors.iter().filter(|error| **error == 0.0).count() as f64 / rows as f64,
            median: (data.target.kind == Kind::Number)
                .then(|| *errors.select_nth_unstable_by(rows / 2, f64::total_cmp).1),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        json!({"rows": self.rows, "mean": self.mean, "median": self.median, "exact": self.exact})
    }
}

fn error(predicted: &Scalar, observed: &Scalar) -> f64 {
    match (predicted, observed) {
        (Scalar::Number(predicted), _) if !predicted.is_finite() => f64::INFINITY,
        (Scalar::Number(chance), Scalar::Bool(flag)) => f64::from((*chance > 0.5) != *flag),
        _ if predicted.is_number() && observed.is_number() => {
            let size = if observed.number() == 0.0 { 1.0 } else { observed.number().abs() };
            let error = Binary::Sub.apply_exactly(predicted, observed).number().abs() / size;
            let is_exact = matches!(observed, Scalar::Integer(_));
            if is_exact || error > ROUNDING { error } else { 0.0 }
        }
        _ => f64::from(predicted != observed),
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(median) = self.median.filter(|_| self.mean > 0.0) else {
            return match self.mean {
                0.0 => write!(f, "none"),
                wrong => write!(f, "{} wrong", percent(wrong)),
            };
        };
        write!(f, "mean {}%, median {}%", number(100.0 * self.mean), number(100.0 * median))
    }
}
