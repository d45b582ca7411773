//! Formulas as the engine holds them: flat, so that a subtree is a slice and crossover a splice.
//!
//! ```text
//! ceil(n / 25) + 1     [Add, Ceil, Div, n, 25, 1]
//! ```

mod eval;
mod expression;
mod factor;
mod length;
mod polynomial;
mod simplify;
mod typing;

use std::ops::Deref;

use seffer_model::{Binary, Unary};

pub(super) use crate::kind::Kind;
pub(super) use eval::{Evaluator, kernel};

/// One node. Every value is a number: a condition is 0 or 1, and a category is its place in the
/// catalog. A feature is a column of the table, or an aggregate of one of its lists.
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
    /// The leaf of a `kind` that gives `value`.
    pub(super) fn constant(kind: Kind, value: f64) -> Self {
        match kind {
            Kind::Flag => Self::Bool(value != 0.0),
            Kind::Category | Kind::Fingerprint => Self::Category(value as usize),
            Kind::Number | Kind::Identifier => Self::Number(value + 0.0),
        }
    }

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

    /// The places of all nodes outside the guards.
    pub(super) fn unguarded_places(&self) -> impl Iterator<Item = usize> {
        let next = |&at: &usize| {
            let next = if self[at] == Node::If { self.end(at + 1) } else { at + 1 };
            (next < self.len()).then_some(next)
        };
        std::iter::successors(Some(0), next)
    }

    /// The operands of the root.
    pub(super) fn children(&self) -> impl Iterator<Item = Self> {
        self.operands(0).map(|at| self.subtree(at))
    }

    pub(super) fn as_feature(&self) -> Option<usize> {
        if let Node::Feature(feature) = self[0] { Some(feature) } else { None }
    }

    /// A copy with `replacement` wherever `feature` is read.
    pub(super) fn with_feature(&self, feature: usize, replacement: &[Node]) -> Self {
        let mut nodes = Vec::with_capacity(self.len());
        for node in self.iter() {
            if *node == Node::Feature(feature) {
                nodes.extend_from_slice(replacement);
            } else {
                nodes.push(*node);
            }
        }
        Self(nodes)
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
}
