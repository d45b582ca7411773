//! The description length of a tree: how many bits it takes to write it down.

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::data::Catalog;
use crate::number;

/// What it costs to say that a leaf comes next, before saying which.
const LEAF: f64 = 1.5;
const BASE: f64 = 3.0;
/// What these cost more where the target is discrete. Code that works out a count or a guard
/// seldom multiplies by a fraction or takes a root.
const FRACTION: f64 = 14.0;
const ROOT_OR_LOGARITHM: f64 = 5.0;
/// The same for a remainder outside a condition. One that wraps around only once within the rows
/// would otherwise be shorter than the guard that it stands in for.
const REMAINDER: f64 = 7.0;
/// The same for a ratio of whole numbers. Over a few values, `ceil(3 * n / 7)` would otherwise tie
/// with the cap `min(ceil(n / 2), 3)`.
const RATIO: f64 = 2.0;

impl Tree {
    pub(crate) fn bits(&self, catalog: &Catalog) -> f64 {
        let mut bits = 0.0;
        let mut rest = &self[..];
        loop {
            let (cost, length) = match *rest {
                [] => return bits,
                [Node::Binary(op), Node::Feature(feature), right, ..]
                    if op.is_comparison() && right.arity() == 0 =>
                {
                    (comparison_bits(op, feature, right, catalog), 3)
                }
                [Node::Binary(op), Node::Binary(Binary::Mod), ..] if op.is_comparison() => {
                    (rest[0].operator_bits() + rest[1].operator_bits(), 2)
                }
                [Node::Binary(Binary::Div), Node::Binary(Binary::Mul), Node::Number(_), ..]
                    if catalog.has_discrete_target =>
                {
                    (rest[0].operator_bits() + RATIO, 1)
                }
                // `log2(10)` only names the base of another logarithm.
                [Node::Unary(Unary::Log2), Node::Number(_), ..] => (BASE, 1),
                [node, ..] => (node.bits(catalog), 1),
            };
            bits += cost;
            rest = &rest[length..];
        }
    }
}

/// A constant that a feature is compared with need only say where it falls among that feature's
/// values. Its digits merely break ties.
fn comparison_bits(op: Binary, feature: usize, right: Node, catalog: &Catalog) -> f64 {
    let feature = &catalog.features[feature];
    let operand = match right {
        // A test of the sign is likelier than a comparison with any other feature.
        Node::Number(0.0) => (feature.threshold_bits + 0.05).min(1.0),
        Node::Number(threshold) => {
            let digits = number::bits(threshold);
            (feature.threshold_bits + 0.05 * digits).min(digits + 1.0)
        }
        Node::Category(_) => feature.threshold_bits,
        other => other.bits(catalog),
    };
    Node::Binary(op).operator_bits() + feature.bits + operand
}

impl Node {
    fn bits(self, catalog: &Catalog) -> f64 {
        let if_discrete = |bits: f64| if catalog.has_discrete_target { bits } else { 0.0 };
        match self {
            Self::Number(value) if number::is_whole(value) => LEAF + number::bits(value),
            Self::Number(value) => LEAF + number::bits(value) + if_discrete(FRACTION),
            Self::Bool(_) => LEAF,
            Self::Category(_) => LEAF + catalog.category_bits,
            Self::Feature(feature) => LEAF + catalog.features[feature].bits,
            Self::Unary(Unary::Sqrt | Unary::Ln | Unary::Log2 | Unary::Exp) => {
                self.operator_bits() + if_discrete(ROOT_OR_LOGARITHM)
            }
            Self::Binary(Binary::Mod) => self.operator_bits() + if_discrete(REMAINDER),
            Self::If | Self::Unary(_) | Self::Binary(_) => self.operator_bits(),
        }
    }

    /// The bits of an operator without its operands. Common operators are cheaper.
    pub(crate) fn operator_bits(self) -> f64 {
        use Binary::{Add, And, Div, Equal, Max, Min, Mul, NotEqual, Or, Sub};
        match self {
            Self::If => 3.5,
            Self::Unary(Unary::Not) => 0.5,
            Self::Unary(Unary::Ceil | Unary::Floor | Unary::Hinge | Unary::Neg) => 4.0,
            Self::Binary(Equal) => 2.5,
            Self::Binary(NotEqual) => 3.0,
            Self::Binary(op) if op.is_comparison() => 2.0,
            Self::Binary(Add | Sub | Mul | And | Or) => 3.0,
            Self::Binary(Div | Min | Max) => 4.0,
            _ => 6.0,
        }
    }
}
