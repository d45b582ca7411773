//! Turns a tree into an expression of the formula language.
//!
//! Conditions on lists get the form that a person would write:
//!
//! ```text
//! count(items[].gift) > 0               any(items[].gift)
//! count(items[].gift) == len(items)     all(items[].gift)
//! not any(days[] > 30)                  all(days[] <= 30)
//! ```

use seffer_model::{Aggregation, Binary, Expr, Unary};
use seffer_proto::Aspect;

use super::{Node, Tree};
use crate::data::Catalog;

impl Tree {
    pub(crate) fn to_expr(&self, catalog: &Catalog) -> Expr {
        let operand =
            |nth: usize| self.children().nth(nth).expect("the arity allows it").to_expr(catalog);
        match self[0] {
            Node::Number(number) => Expr::Number(number),
            Node::Bool(holds) => Expr::Bool(holds),
            Node::Category(at) => Expr::Category(catalog.categories[at].clone()),
            Node::Feature(at) => catalog.features[at].source.clone(),
            Node::Unary(Unary::Not) => negation(operand(0)),
            Node::Unary(op) => Expr::unary(op, operand(0)),
            Node::Binary(op) => {
                let (a, b) = (operand(0), operand(1));
                quantified(op, &a, &b).unwrap_or_else(|| Expr::binary(op, a, b))
            }
            Node::If => match operand(0) {
                Expr::Unary(Unary::Not, holds) if holds.has_aggregate() => {
                    Expr::if_then_else(*holds, operand(2), operand(1))
                }
                condition => Expr::if_then_else(condition, operand(1), operand(2)),
            },
        }
    }
}

/// `a op b` as `any` or `all`, if it compares a count with 0 or with the length of its list.
fn quantified(op: Binary, a: &Expr, b: &Expr) -> Option<Expr> {
    let is_count =
        |expr: &Expr| matches!(expr, Expr::Aggregate { op: Aggregation::Count, filter: None, .. });
    let (count, other, op) = match op {
        _ if is_count(a) => (a.as_aggregate()?, b, op),
        Binary::Greater if is_count(b) => (b.as_aggregate()?, a, Binary::Less),
        Binary::LessEqual if is_count(b) => (b.as_aggregate()?, a, Binary::GreaterEqual),
        Binary::Equal | Binary::NotEqual if is_count(b) => (b.as_aggregate()?, a, op),
        _ => return None,
    };
    let with = |op: Aggregation| Expr::aggregate(op, count.term.clone(), None);
    let is_zero = *other == Expr::Number(0.0);
    // The length of a list inside another list is not that of all the elements that are counted.
    let is_length = count.loops(|_| false).len() == 1
        && *other == Expr::read(count.list()?.into(), Aspect::Len);
    match op {
        Binary::Greater | Binary::NotEqual if is_zero => Some(with(Aggregation::Any)),
        Binary::LessEqual | Binary::Equal if is_zero => Some(negation(with(Aggregation::Any))),
        Binary::GreaterEqual | Binary::Equal if is_length => Some(with(Aggregation::All)),
        Binary::Less | Binary::NotEqual if is_length => Some(negation(with(Aggregation::All))),
        _ => None,
    }
}

fn negation(condition: Expr) -> Expr {
    let all = |term: Expr| Expr::aggregate(Aggregation::All, term, None);
    if let Expr::Aggregate { op: Aggregation::Any, term, filter: None } = &condition {
        match &**term {
            Expr::Unary(Unary::Not, flag) => return all((**flag).clone()),
            Expr::Binary(op, a, b) if let Some(opposite) = op.opposite() => {
                return all(Expr::Binary(opposite, a.clone(), b.clone()));
            }
            _ => {}
        }
    }
    Expr::unary(Unary::Not, condition)
}
