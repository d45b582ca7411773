//! Evaluates a tree on all rows at once, a node at a time.

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::gp::data::Data;

/// A stack of columns. It allocates only when a tree is deeper than any before.
#[derive(Default)]
pub(in crate::gp) struct Evaluator {
    stack: Vec<Vec<f64>>,
}

/// Gives each listed operator a loop of its own, which the compiler can vectorise.
macro_rules! specialise {
    ($op:ident in $kind:ident::{$($name:ident),*} => $body:expr) => {
        match $op {
            $($kind::$name => { let $op = $kind::$name; $body })*
            _ => $body,
        }
    };
}

impl Evaluator {
    pub(in crate::gp) fn run(&mut self, tree: &Tree, data: &Data) -> &[f64] {
        let mut depth = 0;
        for &node in tree.iter().rev() {
            if depth == self.stack.len() {
                self.stack.push(Vec::new());
            }
            match (node, &mut self.stack[depth - node.arity()..]) {
                (Node::Number(number), [top, ..]) => fill(top, number, data),
                (Node::Truth(truth), [top, ..]) => fill(top, f64::from(truth), data),
                (Node::Label(label), [top, ..]) => fill(top, label as f64, data),
                (Node::Input(input), [top, ..]) => top.clone_from(&data.columns[input]),
                (Node::Unary(op), [operand, ..]) => unary(op, operand),
                (Node::Binary(op), [right, left, ..]) => binary(op, left, right),
                (Node::If, [otherwise, then, condition, ..]) => select(condition, then, otherwise),
                _ => unreachable!("every node of a tree has its operands"),
            }
            depth = depth + 1 - node.arity();
        }
        &self.stack[0]
    }
}

fn fill(column: &mut Vec<f64>, value: f64, data: &Data) {
    column.clear();
    column.resize(data.rows(), value);
}

fn unary(op: Unary, column: &mut [f64]) {
    specialise!(op in Unary::{Neg, Not, Abs, Floor, Ceil, Sqrt, Hinge} => {
        for x in column {
            *x = op.apply(*x);
        }
    });
}

fn binary(op: Binary, left: &[f64], right: &mut [f64]) {
    specialise!(op in Binary::{Add, Sub, Mul, Div, Min, Max, Greater, LessEqual, Equal, And, Or} => {
        for (a, b) in left.iter().zip(right) {
            *b = op.apply(*a, *b);
        }
    });
}

fn select(condition: &[f64], then: &[f64], otherwise: &mut [f64]) {
    for ((holds, a), b) in condition.iter().zip(then).zip(otherwise) {
        *b = if *holds == 0.0 { *b } else { *a };
    }
}
