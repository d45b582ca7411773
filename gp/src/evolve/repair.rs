//! Directed mutation: works out what a subtree should give, and has the cheap searches find it.

use rand::{Rng, RngExt};
use seffer_model::{Binary, Unary};

use crate::data::Data;
use crate::polish::outcomes;
use crate::search::{self, Depth};
use crate::tree::{Kind, Node, Tree};

/// How many rows a repair looks at.
const ROWS: usize = 128;
/// In how many regions a repair looks for polynomial pieces.
const REGIONS: usize = 12;
/// Stands for a row where any value will do, or none.
const FREE: f64 = f64::NAN;

/// `tree` with one of its subtrees solved anew, or with a solved term added to one.
pub(super) fn repairs(tree: &Tree, data: &Data, rng: &mut impl Rng) -> Vec<Tree> {
    let at = if rng.random_ratio(1, 4) { 0 } else { rng.random_range(0..tree.len()) };
    let Some(kind) = tree.kind(at, &data.catalog).map(Kind::general) else { return Vec::new() };
    let part = tree.subtree(at);
    let grafts = match kind {
        Kind::Flag if at > 0 => solved(data, kind, &wanted_truths(tree, at, data), &[], rng),
        _ if kind != data.target.kind || kind == Kind::Flag => Vec::new(),
        _ => wanted_values(tree, at, data).map_or(Vec::new(), |wanted| {
            match rng.random_range(0..4) {
                0 if kind == Kind::Number => added(&part, &wanted, data, rng),
                1 if kind == Kind::Number => (data.with_target(kind, &wanted))
                    .and_then(|problem| search::trend(&problem.thinned(ROWS)))
                    .map_or(Vec::new(), |trend| added(&trend, &wanted, data, rng)),
                _ => solved(data, kind, &wanted, &pieces_of(&part), rng),
            }
        }),
    };
    grafts.iter().map(|graft| tree.splice(at, graft)).collect()
}

/// `base`, plus what it lacks of the `wanted` values.
fn added(base: &Tree, wanted: &[f64], data: &Data, rng: &mut impl Rng) -> Vec<Tree> {
    let rest: Vec<_> = wanted.iter().zip(data.values(base)).map(|(y, base)| y - base).collect();
    let terms = solved(data, Kind::Number, &rest, &[], rng);
    terms.iter().map(|term| Tree::binary(Binary::Add, base, term).simplified()).collect()
}

fn solved(
    data: &Data,
    kind: Kind,
    wanted: &[f64],
    known: &[Tree],
    rng: &mut impl Rng,
) -> Vec<Tree> {
    let Some(problem) = data.with_target(kind, wanted) else { return Vec::new() };
    if kind != Kind::Number {
        return search::rules(&problem.thinned(ROWS), Depth::Quick);
    }
    let known = [known, &search::pieces(&problem, REGIONS, rng)].concat();
    search::piecewise(&problem, &known, Depth::Quick)
}

/// The formulas without choices among which `tree` chooses at its top.
fn pieces_of(tree: &Tree) -> Vec<Tree> {
    let conditions = match tree[0] {
        Node::If => 1,
        Node::Binary(Binary::Min | Binary::Max) => 0,
        _ => return vec![tree.clone()],
    };
    tree.operands(0).skip(conditions).flat_map(|at| pieces_of(&tree.subtree(at))).collect()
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
