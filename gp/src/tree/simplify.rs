//! Rewrites a tree into the form that a person would write.
//!
//! ```text
//! n * 2 + -3 + 1                       2 * n - 2
//! if not cached then size else 0       if cached then 0 else size
//! ```

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::number;

impl Tree {
    /// A tree with the same values wherever all parts of this one are finite, up to rounding.
    pub(crate) fn simplified(&self) -> Self {
        let operands: Vec<Self> = self.children().map(|child| child.simplified()).collect();
        match (self[0], &operands[..]) {
            (Node::Unary(op), [a]) => unary(op, a),
            (Node::Binary(op), [a, b]) => binary(op, a, b),
            (Node::If, [condition, a, b]) => choice(condition, a, b),
            _ => self.clone(),
        }
    }

    /// The opposite condition, with `not` only before flags.
    pub(crate) fn negated(&self) -> Self {
        match self[0] {
            Node::Bool(truth) => Node::Bool(!truth).into(),
            Node::Unary(Unary::Not) => self.subtree(1),
            Node::Binary(op @ (Binary::And | Binary::Or)) => {
                let dual = if op == Binary::And { Binary::Or } else { Binary::And };
                Self::binary(dual, &self.subtree(1).negated(), &self.right().negated())
            }
            Node::Binary(op) if let Some(opposite) = op.opposite() => {
                self.with_node(0, Node::Binary(opposite))
            }
            _ => Self::unary(Unary::Not, self),
        }
    }

    fn right(&self) -> Self {
        self.subtree(self.end(1))
    }

    fn constant(&self) -> Option<f64> {
        match self[0] {
            Node::Number(number) => Some(number),
            Node::Bool(truth) => Some(f64::from(truth)),
            Node::Category(label) => Some(label as f64),
            _ => None,
        }
    }
}

fn unary(op: Unary, a: &Tree) -> Tree {
    match (op, a[0]) {
        (Unary::Not, _) => a.negated(),
        // `log2(10)` names a base, and is shorter than its digits.
        (Unary::Log2, Node::Number(x)) if op.apply(x).fract() != 0.0 => Tree::unary(op, a),
        (_, Node::Number(x)) if op.apply(x).is_finite() => Tree::number(op.apply(x)),
        (Unary::Neg, Node::Unary(Unary::Neg)) => a.subtree(1),
        (Unary::Ceil | Unary::Floor, Node::Unary(Unary::Ceil | Unary::Floor))
        | (Unary::Hinge | Unary::Abs, Node::Unary(Unary::Hinge | Unary::Abs)) => a.clone(),
        _ => Tree::unary(op, a),
    }
}

fn binary(op: Binary, a: &Tree, b: &Tree) -> Tree {
    use Binary::{Add, And, Equal, Max, Min, Mul, NotEqual, Or, Sub};
    let is_condition = op.is_comparison() || matches!(op, And | Or);
    match (op, a.constant(), b.constant()) {
        (_, Some(x), Some(y)) if is_condition => Node::Bool(op.apply(x, y) != 0.0).into(),
        (_, Some(x), Some(y)) if op.apply(x, y).is_finite() => Tree::number(op.apply(x, y)),
        (Min | Max, ..) if let Some((a, b)) = without_sign(a).zip(without_sign(b)) => {
            unary(Unary::Neg, &binary(if op == Min { Max } else { Min }, &a, &b))
        }
        (Mul, Some(factor), None) => scaled(factor, b),
        (Mul, None, Some(factor)) => scaled(factor, a),
        (Add | Min | Max | Equal | NotEqual | And | Or, Some(_), None) => binary(op, b, a),
        (_, None, Some(constant)) => with_constant(op, a, constant, b),
        (Binary::Div, Some(top), None)
            if let [Node::Binary(Mul), Node::Number(factor), ..] = b[..]
                && number::bits(top / factor) <= number::bits(top) =>
        {
            Tree::binary(op, &Tree::number(top / factor), &b.right())
        }
        (Min | Max | And | Or, ..) if a == b => a.clone(),
        (Sub, ..) if a == b => Tree::number(0.0),
        (Add, ..) if a == b => scaled(2.0, a),
        (Add | Sub, ..) if let Some(positive) = without_sign(b) => {
            binary(if op == Add { Sub } else { Add }, a, &positive)
        }
        (Add, ..) if let Some(positive) = without_sign(a) => binary(Sub, b, &positive),
        // `a + (b - c)` needs no parentheses as `a + b - c`.
        (Add, ..) if let Node::Binary(inner @ (Add | Sub)) = b[0] => {
            binary(inner, &binary(Add, a, &b.subtree(1)), &b.right())
        }
        (Mul, ..) if b[0] == Node::Binary(Mul) => {
            binary(Mul, &binary(Mul, a, &b.subtree(1)), &b.right())
        }
        _ => Tree::binary(op, a, b),
    }
}

fn with_constant(op: Binary, a: &Tree, constant: f64, leaf: &Tree) -> Tree {
    match (op, constant) {
        (Binary::Add, _) => shifted(a, constant),
        (Binary::Sub, _) => shifted(a, -constant),
        (Binary::Div | Binary::Pow | Binary::And, 1.0) | (Binary::Or, 0.0) => a.clone(),
        (Binary::And | Binary::Or, _) => leaf.clone(),
        (Binary::Greater | Binary::LessEqual, _)
            if let Node::Binary(shift @ (Binary::Add | Binary::Sub)) = a[0]
                && let Some(offset) = a.right().constant() =>
        {
            a.subtree(1).with(op, constant - shift.apply(0.0, offset))
        }
        (Binary::Max, 0.0) => unary(Unary::Hinge, a),
        _ => Tree::binary(op, a, leaf),
    }
}

fn shifted(a: &Tree, offset: f64) -> Tree {
    if let Node::Binary(op @ (Binary::Add | Binary::Sub)) = a[0]
        && let Some(inner) = a.right().constant()
    {
        return shifted(&a.subtree(1), op.apply(offset, inner));
    }
    match without_sign(a) {
        _ if offset == 0.0 => a.clone(),
        _ if offset < 0.0 => a.with(Binary::Sub, -offset),
        Some(positive) => Tree::binary(Binary::Sub, &Tree::number(offset), &positive),
        None => a.with(Binary::Add, offset),
    }
}

fn scaled(factor: f64, a: &Tree) -> Tree {
    match (factor, &a[..]) {
        (0.0, _) => Tree::number(0.0),
        (1.0, _) => a.clone(),
        (-1.0, _) => unary(Unary::Neg, a),
        (_, [Node::Binary(Binary::Mul), Node::Number(inner), ..]) => {
            scaled(factor * inner, &a.right())
        }
        (_, [Node::Binary(Binary::Mul), ..]) => {
            Tree::binary(Binary::Mul, &scaled(factor, &a.subtree(1)), &a.right())
        }
        (_, [Node::Binary(Binary::Div), Node::Number(inner), ..]) => {
            a.with_node(1, Node::Number(factor * inner))
        }
        _ => Tree::binary(Binary::Mul, &Tree::number(factor), a),
    }
}

/// `-a`, if `a` is written with a leading minus.
fn without_sign(a: &Tree) -> Option<Tree> {
    match a[0] {
        Node::Number(number) if number < 0.0 => Some(Tree::number(-number)),
        Node::Unary(Unary::Neg) => Some(a.subtree(1)),
        Node::Binary(Binary::Mul | Binary::Div) => {
            without_sign(&a.subtree(1)).map(|left| a.splice(1, &left))
        }
        Node::If => {
            let [guard, then, otherwise] =
                <[Tree; 3]>::try_from(a.children().collect::<Vec<_>>()).ok()?;
            Some(Tree::if_then_else(&guard, &without_sign(&then)?, &without_sign(&otherwise)?))
        }
        _ => None,
    }
}

/// `if c then (if d then x else b) else b` is `if c and d then x else b`.
fn merged_guards(condition: &Tree, inner: &Tree, b: &Tree) -> Option<Tree> {
    if inner[0] != Node::If {
        return None;
    }
    let [guard, then, otherwise] =
        <[Tree; 3]>::try_from(inner.children().collect::<Vec<_>>()).ok()?;
    let both = |guard: &Tree, arm: &Tree| choice(&binary(Binary::And, condition, guard), arm, b);
    if otherwise == *b {
        Some(both(&guard, &then))
    } else if then == *b {
        Some(both(&guard.negated(), &otherwise))
    } else {
        None
    }
}

fn choice(condition: &Tree, a: &Tree, b: &Tree) -> Tree {
    match (condition[0], a[0], b[0]) {
        _ if a == b => a.clone(),
        (Node::Bool(holds), ..) => if holds { a } else { b }.clone(),
        (_, Node::Bool(true), _) => binary(Binary::Or, condition, b),
        (_, _, Node::Bool(false)) => binary(Binary::And, condition, a),
        (_, Node::Bool(false), _) => binary(Binary::And, &condition.negated(), b),
        (_, _, Node::Bool(true)) => binary(Binary::Or, &condition.negated(), a),
        _ if let Some(merged) = merged_guards(condition, a, b) => merged,
        _ if let Some(merged) = merged_guards(&condition.negated(), b, a) => merged,
        (_, _, Node::If) => Tree::if_then_else(condition, a, b),
        // Chains read best in the `else` arm, and conditions best without a negation.
        (_, Node::If, _)
        | (Node::Unary(Unary::Not) | Node::Binary(Binary::NotEqual | Binary::LessEqual), ..) => {
            Tree::if_then_else(&condition.negated(), b, a)
        }
        _ => Tree::if_then_else(condition, a, b),
    }
}
