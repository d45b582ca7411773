//! Formulas as the engine holds them: flat, so that a subtree is a slice and crossover a splice.

mod eval;
mod factor;
mod length;
mod simplify;
mod typing;

use std::ops::Deref;

use seffer_model::{Binary, Expr, Unary};

pub(super) use crate::kind::Kind;
pub(super) use eval::{Evaluator, kernel};

use super::data::Catalog;

/// One gene. Every value is a number: a condition is 0 or 1, a category its place in the catalog.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Node {
    Number(f64),
    Bool(bool),
    Category(usize),
    Feature(usize),
    Unary(Unary),
    Binary(Binary),
    If,
}

/// Nodes in prefix order.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tree(Vec<Node>);

impl Node {
    pub(super) fn arity(self) -> usize {
        match self {
            Self::Number(_) | Self::Bool(_) | Self::Category(_) | Self::Feature(_) => 0,
            Self::Unary(_) => 1,
            Self::Binary(_) => 2,
            Self::If => 3,
        }
    }
}

impl Deref for Tree {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.0
    }
}

impl From<Node> for Tree {
    fn from(leaf: Node) -> Self {
        Self(vec![leaf])
    }
}

/// The nodes must be one whole tree, in prefix order.
impl From<Vec<Node>> for Tree {
    fn from(nodes: Vec<Node>) -> Self {
        Self(nodes)
    }
}

impl Tree {
    pub(super) fn number(value: f64) -> Self {
        Node::Number(value).into()
    }

    pub(super) fn feature(feature: usize) -> Self {
        Node::Feature(feature).into()
    }

    pub(super) fn unary(op: Unary, operand: &Self) -> Self {
        Self([&[Node::Unary(op)], &operand[..]].concat())
    }

    pub(super) fn binary(op: Binary, left: &Self, right: &Self) -> Self {
        Self([&[Node::Binary(op)], &left[..], &right[..]].concat())
    }

    pub(super) fn if_then_else(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        Self([&[Node::If], &condition[..], &then[..], &otherwise[..]].concat())
    }

    /// `self op constant`.
    pub(super) fn with(&self, op: Binary, constant: f64) -> Self {
        Self::binary(op, self, &Self::number(constant))
    }

    /// The place after the subtree that starts at `at`.
    pub(super) fn end(&self, mut at: usize) -> usize {
        let mut open = 1;
        while open > 0 {
            open = open + self[at].arity() - 1;
            at += 1;
        }
        at
    }

    /// Where the operands of the node at `at` start.
    pub(super) fn operands(&self, at: usize) -> impl Iterator<Item = usize> {
        (0..self[at].arity()).scan(at + 1, |next, _| {
            let start = *next;
            *next = self.end(start);
            Some(start)
        })
    }

    pub(super) fn subtree(&self, at: usize) -> Self {
        Self(self[at..self.end(at)].to_vec())
    }

    /// A copy with `graft` in place of the subtree at `at`.
    pub(super) fn splice(&self, at: usize, graft: &[Node]) -> Self {
        Self([&self[..at], graft, &self[self.end(at)..]].concat())
    }

    /// A copy with one node exchanged for another of the same arity.
    pub(super) fn with_node(&self, at: usize, node: Node) -> Self {
        let mut copy = self.clone();
        copy.0[at] = node;
        copy
    }

    /// The features that are read, each once, left to right.
    pub(super) fn features(&self) -> Vec<usize> {
        let mut features = Vec::new();
        for node in self.iter() {
            match node {
                Node::Feature(feature) if !features.contains(feature) => features.push(*feature),
                _ => {}
            }
        }
        features
    }

    /// The place and value of `c`, if the node at `at` is `x > c` or `x <= c`.
    pub(super) fn threshold(&self, at: usize) -> Option<(usize, f64)> {
        let Node::Binary(Binary::Greater | Binary::LessEqual) = self[at] else { return None };
        let right = self.end(at + 1);
        if let Node::Number(limit) = self[right] { Some((right, limit)) } else { None }
    }

    pub(super) fn to_expr(&self, catalog: &Catalog) -> Expr {
        let operand = |nth| {
            let at = self.operands(0).nth(nth).expect("the arity allows it");
            self.subtree(at).to_expr(catalog)
        };
        match self[0] {
            Node::Number(number) => Expr::Number(number),
            Node::Bool(truth) => Expr::Bool(truth),
            Node::Category(label) => Expr::Category(catalog.categories[label].clone()),
            Node::Feature(feature) => catalog.features[feature].source.clone(),
            Node::Unary(op) => Expr::unary(op, operand(0)),
            Node::Binary(op) => Expr::binary(op, operand(0), operand(1)),
            Node::If => Expr::if_then_else(operand(0), operand(1), operand(2)),
        }
    }
}
