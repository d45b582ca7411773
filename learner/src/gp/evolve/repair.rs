//! Directed mutation: works out what a subtree should give, and has the cheap searches find it.

use rand::{Rng, RngExt};
use seffer_model::{Binary, Unary};

use crate::gp::data::Data;
use crate::gp::polish::outcomes;
use crate::gp::search::{self, Depth};
use crate::gp::tree::{Kind, Node, Tree};

/// How many rows a repair looks at.
const ROWS: usize = 128;
/// Stands for a row where any value will do, or none.
const FREE: f64 = f64::NAN;

/// `tree` with one of its subtrees solved anew.
pub(super) fn repairs(tree: &Tree, data: &Data, rng: &mut impl Rng) -> Vec<Tree> {
    // The root is left out, since the searches have tried the whole problem already.
    let at = rng.random_range(0..tree.len()).max(1).min(tree.len() - 1);
    let problem = match tree.kind(at, &data.catalog).map(Kind::general) {
        _ if at == 0 => None,
        Some(Kind::Flag) => data.aiming_at(Kind::Flag, &wanted_truths(tree, at, data)),
        Some(kind) if kind == data.target.kind => {
            wanted_values(tree, at, data).and_then(|wanted| data.aiming_at(kind, &wanted))
        }
        _ => None,
    };
    let grafts =
        problem.map_or(Vec::new(), |problem| search::rules(&problem.thinned(ROWS), Depth::Quick));
    grafts.iter().map(|graft| tree.splice(at, graft)).collect()
}

fn wanted_truths(tree: &Tree, at: usize, data: &Data) -> Vec<f64> {
    let [fails, holds] = outcomes(tree, at, data);
    let wanted = |row: usize| match [&fails, &holds].map(|side| data.target.is_hit(row, side[row]))
    {
        [a, b] if a == b => FREE,
        [_, holds] => f64::from(holds),
    };
    (0..data.rows()).map(wanted).collect()
}

/// Undoes the operations from the root down to `goal`; none if one cannot be undone.
fn wanted_values(tree: &Tree, goal: usize, data: &Data) -> Option<Vec<f64>> {
    let (mut at, mut wanted) = (0, data.target.values.clone());
    while at != goal {
        let operands: Vec<_> = tree.operands(at).collect();
        let nth = operands.iter().rposition(|&start| start <= goal)?;
        let beside = operands[if nth == 0 { operands.len() - 1 } else { 0 }];
        for (value, other) in wanted.iter_mut().zip(data.values(&tree.subtree(beside))) {
            *value = undo(tree[at], nth, *value, other)?;
        }
        at = operands[nth];
    }
    Some(wanted)
}

/// What operand `nth` of `node` must be for it to give `result`. `other` is the other operand of
/// two, or the condition of an `if`.
fn undo(node: Node, nth: usize, result: f64, other: f64) -> Option<f64> {
    let only_if = |possible: bool| if possible { result } else { FREE };
    Some(match (node, nth) {
        (Node::If, 1 | 2) => only_if((other != 0.0) == (nth == 1)),
        (Node::Binary(Binary::Add), _) => result - other,
        (Node::Binary(Binary::Sub), 0) => result + other,
        (Node::Binary(Binary::Sub), _) => other - result,
        (Node::Binary(Binary::Mul), _) => result / other,
        (Node::Binary(Binary::Div), 0) => result * other,
        (Node::Binary(Binary::Div), _) => other / result,
        (Node::Binary(Binary::Min), _) => only_if(result < other),
        (Node::Binary(Binary::Max), _) => only_if(result > other),
        (Node::Unary(Unary::Hinge), _) => only_if(result > 0.0),
        (Node::Unary(Unary::Neg), _) => -result,
        _ => return None,
    })
}
