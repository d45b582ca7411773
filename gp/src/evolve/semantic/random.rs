//! Random well-typed trees, whose constants come from the rows.

use rand::RngExt;
use rand::seq::IndexedRandom;
use seffer_model::{Binary, Unary};

use crate::data::Data;
use crate::tree::{Kind, Node, Tree};
use crate::{Rng, number};

/// The functions of numbers, each as often as it should be drawn.
const BINARY: &[Binary] = {
    use Binary::{Add, Div, Max, Min, Mod, Mul, Pow, Sub};
    &[Add, Add, Add, Sub, Sub, Sub, Mul, Mul, Mul, Div, Div, Min, Min, Max, Max, Mod, Pow]
};
const UNARY: &[Unary] = {
    use Unary::{Abs, Ceil, Exp, Floor, Hinge, Ln, Log2, Sqrt};
    &[Ceil, Ceil, Ceil, Floor, Floor, Hinge, Hinge, Abs, Sqrt, Log2, Ln, Exp]
};

#[derive(Clone, Copy)]
pub(super) struct RandomTrees<'a> {
    pub data: &'a Data,
}

impl RandomTrees<'_> {
    /// A tree with at most `depth` levels of operators above its leaves and comparisons.
    pub(super) fn tree(self, kind: Kind, depth: usize, rng: &mut Rng) -> Tree {
        if depth == 0 || rng.random_ratio(1, 4) {
            return if kind == Kind::Flag { self.comparison(rng) } else { self.leaf(kind, rng) };
        }
        let a = self.tree(kind, depth - 1, rng);
        let b = self.tree(kind, depth - 1, rng);
        self.combine(kind, &a, &b, rng)
    }

    /// A random operator with `a` as an operand, and `b` too if it takes two.
    pub(super) fn combine(self, kind: Kind, a: &Tree, b: &Tree, rng: &mut Rng) -> Tree {
        let (left, right) = if rng.random() { (a, b) } else { (b, a) };
        match (kind, rng.random_range(0..10)) {
            (Kind::Flag, _) => Tree::binary(pick(&[Binary::And, Binary::Or], rng), left, right),
            (Kind::Number, 0..5) => Tree::binary(pick(BINARY, rng), left, right),
            (Kind::Number, 5) => Tree::unary(pick(UNARY, rng), a),
            (Kind::Number, 6) => {
                let quotient = Tree::binary(Binary::Div, a, &self.leaf(kind, rng));
                Tree::unary(pick(&[Unary::Ceil, Unary::Floor], rng), &quotient)
            }
            _ => Tree::if_then_else(&self.comparison(rng), left, right),
        }
    }

    /// Another node that could stand in the place of `node`.
    pub(super) fn substitute(self, node: Node, rng: &mut Rng) -> Node {
        let catalog = &self.data.catalog;
        match node {
            Node::Number(value) => Node::Number(nudged(value, rng)),
            Node::Feature(at) => {
                self.feature(catalog.features[at].kind.general(), rng).map_or(node, Node::Feature)
            }
            Node::Category(_) => Node::Category(rng.random_range(0..catalog.categories.len())),
            Node::Unary(op) if op != Unary::Not => Node::Unary(pick(UNARY, rng)),
            Node::Binary(Binary::And) => Node::Binary(Binary::Or),
            Node::Binary(Binary::Or) => Node::Binary(Binary::And),
            Node::Binary(Binary::Greater) => Node::Binary(Binary::LessEqual),
            Node::Binary(Binary::LessEqual) => Node::Binary(Binary::Greater),
            Node::Binary(op) if !op.is_comparison() => Node::Binary(pick(BINARY, rng)),
            _ => node,
        }
    }

    /// A round number between two values of a feature.
    pub(super) fn threshold(self, feature: usize, rng: &mut Rng) -> f64 {
        let [a, b] = [(); 2].map(|()| pick(&self.data.columns[feature], rng));
        number::simplest(a.min(b), a.max(b))
    }

    fn leaf(self, kind: Kind, rng: &mut Rng) -> Tree {
        let target = &self.data.target;
        match (self.feature(kind, rng), rng.random_range(0..10)) {
            (Some(feature), 0..6) => Tree::feature(feature),
            (_, 0..8) if kind == Kind::Number => Tree::number(rng.random_range(0..10).into()),
            _ if kind == target.kind => Node::constant(kind, pick(&target.values, rng)).into(),
            (Some(feature), _) => Tree::feature(feature),
            (None, _) if kind == Kind::Category => Node::Category(0).into(),
            (None, _) => Tree::number(1.0),
        }
    }

    fn comparison(self, rng: &mut Rng) -> Tree {
        let at = rng.random_range(0..self.data.columns.len());
        let feature = Tree::feature(at);
        let kind = self.data.catalog.features[at].kind;
        let other = Tree::feature(self.feature(kind.general(), rng).unwrap_or(at));
        let cell = Node::constant(kind, pick(&self.data.columns[at], rng)).into();
        let condition = match (kind, rng.random_range(0..8)) {
            (Kind::Flag, _) => feature,
            (Kind::Identifier | Kind::Fingerprint, _) | (_, 0) => {
                Tree::binary(Binary::Equal, &feature, &other)
            }
            (Kind::Number, 1) => Tree::binary(Binary::Greater, &feature, &other),
            (Kind::Category, _) | (_, 2) => Tree::binary(Binary::Equal, &feature, &cell),
            (Kind::Number, _) => feature.with(Binary::Greater, self.threshold(at, rng)),
        };
        if rng.random() { condition.negated() } else { condition }
    }

    fn feature(self, kind: Kind, rng: &mut Rng) -> Option<usize> {
        let features = &self.data.catalog.features;
        let mut suitable = (0..features.len()).filter(|&at| features[at].kind.general() == kind);
        suitable.nth(rng.random_range(0..suitable.clone().count().max(1)))
    }
}

/// A round number near `value`.
fn nudged(value: f64, rng: &mut Rng) -> f64 {
    if rng.random_ratio(1, 4) {
        return value + pick(&[-1.0, 1.0], rng);
    }
    let reach = pick(&[0.02, 0.2, 1.0], rng);
    number::rounded(value * libm::exp2(rng.random_range(-reach..reach)), rng.random_range(1..=3))
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    *choices.choose(rng).expect("there is always a choice")
}
