//! Writes once what both sides of a choice, a `min` or a `max` have in common.

use seffer_model::{Binary, Unary};

use super::{Node, Tree};

impl Tree {
    /// A tree with the same values, up to rounding, and no more nodes.
    pub(crate) fn factored(&self) -> Self {
        let operands: Vec<_> = self.operands(0).map(|at| self.subtree(at).factored()).collect();
        match (self[0], &operands[..]) {
            (Node::If, [condition, a, b]) => {
                shared(a, b, &|a, b| Self::if_then_else(condition, a, b), true)
            }
            (Node::Binary(op @ (Binary::Min | Binary::Max)), [a, b]) => {
                shared(a, b, &|a, b| Self::binary(op, a, b), false)
            }
            (Node::Binary(op), [a, b]) => Self::binary(op, a, b),
            (Node::Unary(op), [a]) => Self::unary(op, a),
            _ => self.clone(),
        }
    }

    /// The operands of a chain of `op`.
    fn chain(&self, op: Binary) -> Vec<Self> {
        if self[0] != Node::Binary(op) {
            return vec![self.clone()];
        }
        self.operands(0).flat_map(|at| self.subtree(at).chain(op)).collect()
    }
}

/// `join(a, b)`, below what they share. A `min` or `max` passes only through what keeps the order.
fn shared(a: &Tree, b: &Tree, join: &dyn Fn(&Tree, &Tree) -> Tree, is_choice: bool) -> Tree {
    let below = |a: &Tree, b: &Tree| shared(a, b, join, is_choice);
    if a == b {
        return a.clone();
    }
    for op in [Binary::Add, Binary::Min, Binary::Max, Binary::Mul] {
        let (mut left, mut right) = (a.chain(op), b.chain(op));
        let common = left
            .iter()
            .enumerate()
            .find_map(|(at, part)| Some((at, right.iter().position(|other| other == part)?)));
        if let Some((at, other)) =
            common.filter(|_| left.len().min(right.len()) > 1 && (is_choice || op != Binary::Mul))
        {
            let part = left.remove(at);
            right.remove(other);
            let [left, right] = [left, right].map(|parts| {
                parts
                    .into_iter()
                    .reduce(|all, next| Tree::binary(op, &all, &next))
                    .expect("one is left")
            });
            return Tree::binary(op, &below(&left, &right), &part);
        }
    }
    match (a[0], b[0]) {
        (Node::Unary(op @ (Unary::Ceil | Unary::Floor | Unary::Hinge)), _) if a[0] == b[0] => {
            Tree::unary(op, &below(&a.subtree(1), &b.subtree(1)))
        }
        (Node::Binary(op @ (Binary::Sub | Binary::Div)), _)
            if a[0] == b[0] && a[a.end(1)..] == b[b.end(1)..] =>
        {
            let right = a.subtree(a.end(1));
            if is_choice
                || op == Binary::Sub
                || matches!(right[0], Node::Number(divisor) if divisor > 0.0)
            {
                Tree::binary(op, &below(&a.subtree(1), &b.subtree(1)), &right)
            } else {
                join(a, b)
            }
        }
        _ => join(a, b),
    }
}
