//! Weighted least squares by the normal equations and Cholesky's decomposition.
//!
//! The products of the columns are computed once. Solving for a subset of the columns, or with
//! another damping, then takes no time per row.
//!
//! ```text
//! columns X, goal y, weights W      (XᵀW X) c = XᵀW y
//! ```

use crate::regression::dot;

/// A column depends on the earlier ones if they leave less than this share of its square sum.
const DEPENDENT: f64 = 1e-13;

pub(super) struct NormalEquations {
    /// The lower triangle of the products of the columns with each other.
    products: Vec<Vec<f64>>,
    /// The product of each column with the goal.
    goal: Vec<f64>,
    goal_squares: f64,
}

/// The coefficients for some columns, and the square sum of the residuals that they leave.
pub(super) struct Solution {
    pub coefficients: Vec<f64>,
    pub squares: f64,
}

impl NormalEquations {
    /// `scales` multiply the rows, so they are the square roots of the weights.
    pub(super) fn new(columns: &[Vec<f64>], goal: &[f64], scales: &[f64]) -> Self {
        let columns: Vec<_> = columns.iter().map(|column| products(column, scales)).collect();
        let goal = products(goal, scales);
        let with = |a: &[f64], count: usize| columns[..count].iter().map(|b| dot(a, b)).collect();
        Self {
            products: columns.iter().enumerate().map(|(at, a)| with(a, at + 1)).collect(),
            goal: with(&goal, columns.len()),
            goal_squares: dot(&goal, &goal),
        }
    }

    /// The coefficients of all columns. More `damping` draws them towards 0.
    pub(super) fn solve_damped(&self, damping: f64) -> Vec<f64> {
        let mut lower = self.products.clone();
        for (at, row) in lower.iter_mut().enumerate() {
            row[at] *= 1.0 + damping;
        }
        Cholesky::new(lower).solve(&self.goal)
    }

    /// Solves for the columns in `subset`, which is ascending.
    pub(super) fn solve_subset(&self, subset: &[usize]) -> Solution {
        let row = |nth: usize| subset[..=nth].iter().map(move |&b| self.products[subset[nth]][b]);
        let lower = (0..subset.len()).map(|nth| row(nth).collect()).collect();
        let goal: Vec<_> = subset.iter().map(|&column| self.goal[column]).collect();
        let coefficients = Cholesky::new(lower).solve(&goal);
        let squares = self.goal_squares - dot(&coefficients, &goal);
        Solution { coefficients, squares: squares.max(DEPENDENT * self.goal_squares) }
    }

    /// The weighted square sum of a column.
    pub(super) fn column_squares(&self, column: usize) -> f64 {
        self.products[column][column]
    }
}

/// The triangular root of a symmetric matrix.
pub(super) struct Cholesky(Vec<Vec<f64>>);

impl Cholesky {
    /// Takes the matrix's lower triangle. A row that depends on earlier ones gets the coefficient 0.
    pub(super) fn new(mut lower: Vec<Vec<f64>>) -> Self {
        for at in 0..lower.len() {
            let (earlier, rest) = lower.split_at_mut(at);
            let row = &mut rest[0];
            for (k, other) in earlier.iter().enumerate() {
                row[k] = (row[k] - dot(&row[..k], &other[..k])) / other[k];
            }
            let left = row[at] - dot(&row[..at], &row[..at]);
            row[at] = if left > DEPENDENT * row[at] { left.sqrt() } else { f64::INFINITY };
        }
        Self(lower)
    }

    pub(super) fn solve(&self, goal: &[f64]) -> Vec<f64> {
        let mut x = goal.to_vec();
        for (at, row) in self.0.iter().enumerate() {
            x[at] = (x[at] - dot(&row[..at], &x[..at])) / row[at];
        }
        for (at, row) in self.0.iter().enumerate().rev() {
            x[at] /= row[at];
            for k in 0..at {
                x[k] -= row[k] * x[at];
            }
        }
        x
    }

    /// The binary logarithm of the root's determinant.
    pub(super) fn log2_determinant(&self) -> f64 {
        self.0.iter().enumerate().map(|(at, row)| libm::log2(row[at])).sum()
    }
}

/// The product of two columns in each row, with 0 where it is not finite.
pub(super) fn products(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| finite_or_zero(a * b)).collect()
}

pub(super) fn finite_or_zero(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// The upper median of `values`, which must not be empty.
pub(super) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
