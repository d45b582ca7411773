//! Reverse-mode automatic differentiation: how much a tree's value changes with each of its nodes.
//!
//! ```text
//! node          +     *     3     n     5
//! value         17    12    3     4     5
//! derivative    1     1     4     3     1
//! ```

use std::f64::consts::LN_2;

use seffer_model::{Binary, Unary};

use crate::tree::kernel::{self, Cells};
use crate::tree::{Node, Tree};

/// A column of values and a column of derivatives for each node.
pub(super) struct Derivatives {
    rows: usize,
    values: Vec<f64>,
    derivatives: Vec<f64>,
}

impl Derivatives {
    pub(super) fn of(tree: &Tree, columns: &[Vec<f64>], rows: usize) -> Self {
        let values = node_values(tree, columns, rows);
        let column = |at: usize| &values[at * rows..][..rows];
        let mut derivatives = vec![0.0; values.len()];
        derivatives[..rows].fill(1.0);
        for (at, &node) in tree.iter().enumerate() {
            for (nth, operand) in tree.operands(at).enumerate() {
                let (before, after) = derivatives.split_at_mut(operand * rows);
                let outer = &before[at * rows..][..rows];
                let inner = &mut after[..rows];
                let result = column(at);
                let a = column(at + 1);
                match node {
                    Node::If if nth > 0 => {
                        chain_rule(outer, inner, |row| f64::from((a[row] != 0.0) == (nth == 1)));
                    }
                    Node::Unary(op) => {
                        chain_rule(outer, inner, |row| unary_slope(op, a[row], result[row]))
                    }
                    Node::Binary(Binary::Add) => inner.copy_from_slice(outer),
                    Node::Binary(op) if !op.is_comparison() => {
                        let b = column(tree.end(at + 1));
                        chain_rule(outer, inner, |row| {
                            binary_slope(op, nth, a[row], b[row], result[row])
                        });
                    }
                    _ => {}
                }
            }
        }
        Self { rows, values, derivatives }
    }

    pub(super) fn value(&self, at: usize) -> &[f64] {
        &self.values[at * self.rows..][..self.rows]
    }

    /// The derivative of the tree by the node at `at`. It is 0 in rows that do not use the node.
    pub(super) fn derivative(&self, at: usize) -> &[f64] {
        &self.derivatives[at * self.rows..][..self.rows]
    }
}

/// The values of all subtrees, one column after the other.
fn node_values(tree: &Tree, columns: &[Vec<f64>], rows: usize) -> Vec<f64> {
    let mut values = vec![0.0; tree.len() * rows];
    for (at, &node) in tree.iter().enumerate().rev() {
        let (out, later) = values[at * rows..].split_at_mut(rows);
        let mut operands =
            tree.operands(at).map(|operand| &later[(operand - at - 1) * rows..][..rows]);
        let [a, b, c] = [(); 3].map(|()| Cells::Each(operands.next().unwrap_or_default()));
        let constant = match node {
            Node::Number(number) => Some(number),
            Node::Bool(truth) => Some(f64::from(truth)),
            Node::Category(label) => Some(label as f64),
            Node::Feature(feature) => {
                out.copy_from_slice(&columns[feature]);
                None
            }
            Node::Unary(op) => kernel::unary(op, a, out),
            Node::Binary(op) => kernel::binary(op, a, b, out),
            Node::If => kernel::choose(a, b, c, out),
        };
        if let Some(constant) = constant {
            out.fill(constant);
        }
    }
    values
}

/// Skips the rows that do not use the node, so that an undefined slope in an arm that is not taken
/// does no harm.
fn chain_rule(outer: &[f64], inner: &mut [f64], slope: impl Fn(usize) -> f64) {
    for (row, (outer, inner)) in outer.iter().zip(inner).enumerate() {
        if *outer != 0.0 {
            *inner = outer * slope(row);
        }
    }
}

/// A staircase has the slope of the ramp that it follows.
fn unary_slope(op: Unary, x: f64, result: f64) -> f64 {
    match op {
        Unary::Neg => -1.0,
        Unary::Abs => x.signum(),
        Unary::Floor | Unary::Ceil => 1.0,
        Unary::Sqrt => 0.5 / result,
        Unary::Exp => result,
        Unary::Ln => 1.0 / x,
        Unary::Log2 => 1.0 / (x * LN_2),
        Unary::Hinge => f64::from(x > 0.0),
        Unary::Not => 0.0,
    }
}

/// The derivative by operand number `nth`.
#[inline]
fn binary_slope(op: Binary, nth: usize, a: f64, b: f64, result: f64) -> f64 {
    match (op, nth) {
        (Binary::Add, _) | (Binary::Sub, 0) => 1.0,
        (Binary::Sub, _) => -1.0,
        (Binary::Mul, 0) => b,
        (Binary::Mul, _) => a,
        (Binary::Div, 0) => 1.0 / b,
        (Binary::Div, _) => -result / b,
        (Binary::Pow, 0) => b * result / a,
        (Binary::Pow, _) => result * Unary::Ln.apply(a),
        (Binary::Min | Binary::Max, _) => f64::from((result == a) == (nth == 0)),
        _ => 0.0,
    }
}
