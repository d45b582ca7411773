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
                [Node::Binary(op), Node::Input(input), right, ..]
                    if op.is_comparison() && right.arity() == 0 =>
                {
                    (comparison_bits(op, input, right, catalog), 3)
                }
                [node, ..] => (node_bits(node, catalog), 1),
            };
            bits += cost;
            rest = &rest[length..];
        }
    }
}

/// A constant that an input is compared with need only say where it falls among that input's
/// values. Its digits merely break ties.
fn comparison_bits(op: Binary, input: usize, right: Node, catalog: &Catalog) -> f64 {
    let input = &catalog.inputs[input];
    let operand = match right {
        Node::Number(limit) => {
            let digits = number::bits(limit);
            (input.cut_bits + 0.05 * digits).min(digits + 1.0)
        }
        Node::Label(_) => input.cut_bits,
        other => node_bits(other, catalog),
    };
    node_bits(Node::Binary(op), catalog) + input.bits + operand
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
        Node::Truth(_) => LEAF,
        Node::Label(_) => LEAF + catalog.label_bits,
        Node::Input(input) => LEAF + catalog.inputs[input].bits,
        Node::If => 3.5,
        Node::Unary(Unary::Not) => 0.5,
        Node::Unary(Unary::Ceil | Unary::Floor | Unary::Hinge | Unary::Neg) => 4.0,
        Node::Unary(_) => 6.0,
        Node::Binary(Binary::Equal) => 2.5,
        Node::Binary(Binary::NotEqual) => 3.0,
        Node::Binary(op) if op.is_comparison() => 2.0,
        Node::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or) => 3.0,
        Node::Binary(Binary::Div | Binary::Min | Binary::Max) => 4.0,
        Node::Binary(_) => 6.0,
    }
}
