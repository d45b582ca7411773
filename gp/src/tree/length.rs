//! How many bits it takes to write a tree down.

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::data::Catalog;
use crate::number;

/// What it costs to say that a leaf comes next, before saying which.
const LEAF: f64 = 1.5;
/// What these cost more in a programmed table, as code seldom has them.
const FRACTION: f64 = 14.0;
const ROOT_OR_LOGARITHM: f64 = 5.0;

impl Tree {
    pub(crate) fn bits(&self, catalog: &Catalog) -> f64 {
        let (mut bits, mut rest) = (0.0, &self[..]);
        loop {
            let (cost, length) = match *rest {
                [] => return bits,
                [Node::Binary(op), Node::Feature(feature), right, ..]
                    if op.is_comparison() && right.arity() == 0 =>
                {
                    (comparison_bits(op, feature, right, catalog), 3)
                }
                [node, ..] => (node_bits(node, catalog), 1),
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
        Node::Number(limit) => {
            let digits = number::bits(limit);
            (feature.threshold_bits + 0.05 * digits).min(digits + 1.0)
        }
        Node::Category(_) => feature.threshold_bits,
        other => node_bits(other, catalog),
    };
    node_bits(Node::Binary(op), catalog) + feature.bits + operand
}

fn node_bits(node: Node, catalog: &Catalog) -> f64 {
    plain_bits(node, catalog)
        + match node {
            _ if !catalog.programmed => 0.0,
            Node::Number(value) if !number::is_whole(value) => FRACTION,
            Node::Unary(Unary::Sqrt | Unary::Ln | Unary::Log2 | Unary::Exp) => ROOT_OR_LOGARITHM,
            _ => 0.0,
        }
}

fn plain_bits(node: Node, catalog: &Catalog) -> f64 {
    match node {
        Node::Number(value) => LEAF + number::bits(value),
        Node::Bool(_) => LEAF,
        Node::Category(_) => LEAF + catalog.category_bits,
        Node::Feature(feature) => LEAF + catalog.features[feature].bits,
        Node::If | Node::Unary(_) | Node::Binary(_) => node.operator_bits(),
    }
}

impl Node {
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
