//! How much a tree's value moves with each of its nodes, by reverse differentiation.

use std::f64::consts::LN_2;

use seffer_model::{Binary, Unary};

use crate::tree::{Node, Tree};

/// A column of values and a column of derivatives for each node.
pub(super) struct Derivatives {
    rows: usize,
    values: Vec<f64>,
    derivatives: Vec<f64>,
}

impl Derivatives {
    pub(super) fn of(tree: &Tree, columns: &[Vec<f64>], rows: usize) -> Self {
        let values = values(tree, columns, rows);
        let mut derivatives = vec![0.0; values.len()];
        derivatives[..rows].fill(1.0);
        let of = |at: usize| &values[at * rows..][..rows];
        for (at, &node) in tree.iter().enumerate() {
            for (nth, operand) in tree.operands(at).enumerate() {
                let (before, after) = derivatives.split_at_mut(operand * rows);
                let (outer, inner) = (&before[at * rows..][..rows], &mut after[..rows]);
                let (own, a) = (of(at), of(at + 1));
                match node {
                    Node::If if nth > 0 => {
                        chain(outer, inner, |row| f64::from((a[row] != 0.0) == (nth == 1)));
                    }
                    Node::Unary(op) => chain(outer, inner, |row| unary(op, a[row], own[row])),
                    Node::Binary(op) if !op.is_comparison() => {
                        let b = of(tree.end(at + 1));
                        chain(outer, inner, |row| binary(op, nth, a[row], b[row], own[row]));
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

fn values(tree: &Tree, columns: &[Vec<f64>], rows: usize) -> Vec<f64> {
    let mut values = vec![0.0; tree.len() * rows];
    for (at, &node) in tree.iter().enumerate().rev() {
        let (own, later) = values[at * rows..].split_at_mut(rows);
        let mut operands = tree.operands(at).map(|operand| &later[(operand - at - 1) * rows..]);
        let [a, b, c] = [(); 3].map(|()| operands.next().unwrap_or_default());
        let cells = own.iter_mut().enumerate();
        match node {
            Node::Number(number) => own.fill(number),
            Node::Bool(truth) => own.fill(f64::from(truth)),
            Node::Category(label) => own.fill(label as f64),
            Node::Feature(feature) => own.copy_from_slice(&columns[feature]),
            Node::Unary(op) => cells.for_each(|(row, cell)| *cell = op.apply(a[row])),
            Node::Binary(Binary::Mul) => cells.for_each(|(row, cell)| *cell = a[row] * b[row]),
            Node::Binary(op) => cells.for_each(|(row, cell)| *cell = op.apply(a[row], b[row])),
            Node::If => {
                cells.for_each(|(row, cell)| *cell = if a[row] == 0.0 { c[row] } else { b[row] });
            }
        }
    }
    values
}

/// The chain rule, without letting an undefined slope leak out of an arm that is not taken.
fn chain(outer: &[f64], inner: &mut [f64], slope: impl Fn(usize) -> f64) {
    for (row, (outer, inner)) in outer.iter().zip(inner).enumerate() {
        if *outer != 0.0 {
            *inner = outer * slope(row);
        }
    }
}

/// A staircase has the slope of the ramp that it follows.
fn unary(op: Unary, x: f64, value: f64) -> f64 {
    match op {
        Unary::Neg => -1.0,
        Unary::Abs => x.signum(),
        Unary::Floor | Unary::Ceil => 1.0,
        Unary::Sqrt => 0.5 / value,
        Unary::Exp => value,
        Unary::Ln => 1.0 / x,
        Unary::Log2 => 1.0 / (x * LN_2),
        Unary::Hinge => f64::from(x > 0.0),
        Unary::Not => 0.0,
    }
}

/// The derivative by operand number `nth`.
#[inline]
fn binary(op: Binary, nth: usize, a: f64, b: f64, value: f64) -> f64 {
    match (op, nth) {
        (Binary::Add, _) | (Binary::Sub, 0) => 1.0,
        (Binary::Sub, _) => -1.0,
        (Binary::Mul, 0) => b,
        (Binary::Mul, _) => a,
        (Binary::Div, 0) => 1.0 / b,
        (Binary::Div, _) => -value / b,
        (Binary::Pow, 0) => b * value / a,
        (Binary::Pow, _) => value * libm::log(a),
        (Binary::Min | Binary::Max, _) => f64::from((value == a) == (nth == 0)),
        _ => 0.0,
    }
}
