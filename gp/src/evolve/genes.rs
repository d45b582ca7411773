//! Random well-typed trees, whose constants come from the data.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Binary, Unary};

use crate::data::Data;
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// The functions of numbers, each as often as it should be drawn.
const BINARY: &[Binary] = {
    use Binary::{Add, Div, Max, Min, Mod, Mul, Pow, Sub};
    &[Add, Add, Add, Sub, Sub, Sub, Mul, Mul, Mul, Div, Div, Min, Min, Max, Max, Mod, Pow]
};
const UNARY: &[Unary] = {
    use Unary::{Abs, Ceil, Exp, Floor, Hinge, Ln, Log2, Sqrt};
    &[Ceil, Ceil, Ceil, Floor, Floor, Hinge, Hinge, Abs, Sqrt, Log2, Ln, Exp]
};

pub(super) struct Genes<'a> {
    pub rng: Pcg64Mcg,
    pub data: &'a Data,
}

impl<'a> Genes<'a> {
    pub(super) fn new(data: &'a Data, rng: Pcg64Mcg) -> Self {
        Self { rng, data }
    }

    /// A tree with at most `depth` levels of operators above its leaves and comparisons.
    pub(super) fn tree(&mut self, kind: Kind, depth: usize) -> Tree {
        if depth == 0 || self.rng.random_ratio(1, 4) {
            return if kind == Kind::Flag { self.comparison() } else { self.leaf(kind) };
        }
        let operand = self.tree(kind, depth - 1);
        let other = self.tree(kind, depth - 1);
        self.combine(kind, &operand, &other)
    }

    /// A random gene with `a` as an operand, and `b` too if it takes two.
    pub(super) fn combine(&mut self, kind: Kind, a: &Tree, b: &Tree) -> Tree {
        let (left, right) = if self.rng.random() { (a, b) } else { (b, a) };
        match (kind, self.rng.random_range(0..10)) {
            (Kind::Flag, _) => Tree::binary(self.pick(&[Binary::And, Binary::Or]), left, right),
            (Kind::Number, 0..5) => Tree::binary(self.pick(BINARY), left, right),
            (Kind::Number, 5) => Tree::unary(self.pick(UNARY), a),
            (Kind::Number, 6) => {
                let quotient = Tree::binary(Binary::Div, a, &self.leaf(kind));
                Tree::unary(self.pick(&[Unary::Ceil, Unary::Floor]), &quotient)
            }
            _ => Tree::if_then_else(&self.comparison(), left, right),
        }
    }

    /// Another node that could stand in the place of `node`.
    pub(super) fn sibling(&mut self, node: Node) -> Node {
        match node {
            Node::Number(value) => Node::Number(self.nudge(value)),
            Node::Feature(feature) => self
                .feature(self.data.catalog.features[feature].kind.general())
                .map_or(node, Node::Feature),
            Node::Category(_) => {
                Node::Category(self.rng.random_range(0..self.data.catalog.categories.len()))
            }
            Node::Unary(op) if op != Unary::Not => Node::Unary(self.pick(UNARY)),
            Node::Binary(Binary::And) => Node::Binary(Binary::Or),
            Node::Binary(Binary::Or) => Node::Binary(Binary::And),
            Node::Binary(Binary::Greater) => Node::Binary(Binary::LessEqual),
            Node::Binary(Binary::LessEqual) => Node::Binary(Binary::Greater),
            Node::Binary(op) if !op.is_comparison() => Node::Binary(self.pick(BINARY)),
            _ => node,
        }
    }

    /// A round number between two of a feature's values.
    pub(super) fn threshold(&mut self, feature: usize) -> f64 {
        let (a, b) = (self.cell(feature), self.cell(feature));
        number::simplest(a.min(b), a.max(b))
    }

    fn nudge(&mut self, value: f64) -> f64 {
        let reach = self.pick(&[0.02, 0.2, 1.0]);
        let factor = libm::exp2(self.rng.random_range(-reach..reach));
        match self.rng.random_range(0..4) {
            0 => value + self.pick(&[-1.0, 1.0]),
            _ => number::rounded(value * factor, self.rng.random_range(1..=3)),
        }
    }

    fn leaf(&mut self, kind: Kind) -> Tree {
        let row = self.rng.random_range(0..self.data.rows());
        match (self.feature(kind), self.rng.random_range(0..10)) {
            (Some(feature), 0..6) => Tree::feature(feature),
            (_, 0..8) if kind == Kind::Number => Tree::number(self.rng.random_range(0..10).into()),
            _ if kind == self.data.target.kind => self.data.target.constant(row).into(),
            (Some(feature), _) => Tree::feature(feature),
            (None, _) if kind == Kind::Category => Node::Category(0).into(),
            (None, _) => Tree::number(1.0),
        }
    }

    fn comparison(&mut self) -> Tree {
        let at = self.rng.random_range(0..self.data.columns.len());
        let (feature, kind) = (Tree::feature(at), self.data.catalog.features[at].kind);
        let other = Tree::feature(self.feature(kind.general()).unwrap_or(at));
        let condition = match (kind, self.rng.random_range(0..8)) {
            (Kind::Flag, _) => feature,
            (Kind::Identifier, _) | (_, 0) => Tree::binary(Binary::Equal, &feature, &other),
            (Kind::Category, _) => Tree::binary(
                Binary::Equal,
                &feature,
                &Node::Category(self.cell(at) as usize).into(),
            ),
            (Kind::Number, 1) => Tree::binary(Binary::Greater, &feature, &other),
            (Kind::Number, 2) => feature.with(Binary::Equal, self.cell(at)),
            (Kind::Number, _) => feature.with(Binary::Greater, self.threshold(at)),
        };
        if self.rng.random() { condition.negated() } else { condition }
    }

    fn feature(&mut self, kind: Kind) -> Option<usize> {
        let features = self.data.catalog.features.iter().enumerate();
        let mut fitting =
            features.filter(|(_, feature)| feature.kind.general() == kind).map(|(at, _)| at);
        fitting.nth(self.rng.random_range(0..fitting.clone().count().max(1)))
    }

    fn cell(&mut self, feature: usize) -> f64 {
        self.pick(&self.data.columns[feature])
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there is always a choice")
    }
}
