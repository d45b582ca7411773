//! Removes the parts of a tree that claim more than the rows show, even where that makes it longer.

use seffer_model::{Binary, Unary};

use crate::data::Data;
use crate::search::{Depth, Goal, guard};
use crate::tree::{Kind, Node, Tree};

/// In fewer rows, an operand may have one value by chance.
const MIN_DISGUISED_ROWS: usize = 4;
const GUARD_ROWS: usize = 256;

/// `tree` without the conditions that single out one row. Some feature sets any row apart, so such a
/// condition would not survive that row being held out.
pub(crate) fn without_single_row_conditions(tree: &Tree, data: &Data) -> Tree {
    for at in (0..tree.len()).filter(|&at| tree.kind(at, &data.catalog) == Some(Kind::Flag)) {
        let [if_false, if_true] = data.outcomes(tree, at);
        let holds = data.values(&tree.subtree(at));
        let mut decided = [0; 2];
        for row in (0..data.rows()).filter(|&row| if_false[row] != if_true[row]) {
            decided[holds[row] as usize] += 1;
        }
        if decided.contains(&1) && !matches!(tree[at], Node::Bool(_)) {
            let usual = Node::Bool(decided[1] > decided[0]);
            return without_single_row_conditions(&tree.splice(at, &[usual]).simplified(), data);
        }
    }
    tree.clone()
}

/// `tree` with a guard in place of each `min` or `max` that only ever lets one value of an operand
/// through. If `bytes` is either 0 or larger than `n`, then `min(bytes, n)` is short, but the rows
/// show no more than `if bytes > 0 then n else 0`.
pub(crate) fn without_disguised_guards(tree: &Tree, data: &Data) -> Tree {
    for at in 0..tree.len() {
        let operands: Vec<Tree> = tree.subtree(at).children().collect();
        let choices = match (tree[at], &operands[..]) {
            (Node::Binary(op @ (Binary::Min | Binary::Max)), [a, b]) => {
                [as_guard(op, a, b, data), as_guard(op, b, a, data)]
            }
            // `hinge(a - b)` is `a - min(b, a)`.
            (Node::Unary(Unary::Hinge), [inner]) if inner[0] == Node::Binary(Binary::Sub) => {
                let (a, b) = (inner.subtree(1), inner.subtree(inner.end(1)));
                let from_a = |arm: &Tree| Tree::binary(Binary::Sub, &a, arm);
                let difference = |choice: Tree| {
                    let parts: Vec<Tree> = choice.children().collect();
                    Tree::if_then_else(&parts[0], &from_a(&parts[1]), &from_a(&parts[2]))
                };
                [as_guard(Binary::Min, &b, &a, data).map(difference), None]
            }
            _ => continue,
        };
        let Some(choice) = choices.into_iter().flatten().next() else { continue };
        let guarded = tree.splice(at, &choice);
        // Another feature may tell the same rows apart more briefly.
        let problem = Goal::of(data)
            .inside(&guarded, at + 1)
            .and_then(|goal| data.with_target(Kind::Flag, &goal.middles()));
        let other = problem.and_then(|problem| guard(&problem.thinned(GUARD_ROWS), Depth::Quick));
        let mut scorer = data.scorer();
        let trees = other.map(|guard| guarded.splice(at + 1, &guard)).into_iter().chain([guarded]);
        let best = trees
            .map(|tree| scorer.candidate(tree))
            .min_by(|a, b| a.score.cost().total_cmp(&b.score.cost()));
        return without_disguised_guards(&best.expect("there is a tree").tree.simplified(), data);
    }
    tree.clone()
}

/// `op(operand, other)` as a choice, if `operand` has one value in the many rows in which it wins.
fn as_guard(op: Binary, operand: &Tree, other: &Tree, data: &Data) -> Option<Tree> {
    if operand.features().is_empty() {
        return None;
    }
    let pairs = data.values(operand).into_iter().zip(data.values(other));
    let wins: Vec<(f64, f64)> =
        pairs.filter(|(own, other)| own != other && op.apply(*own, *other) == *own).collect();
    let value = wins.first()?.0;
    // Without a whole number between the two, `min(n, 1)` and the choice are the same.
    let has_room = wins.iter().any(|(_, other)| (other - value).abs() > 1.0);
    if wins.len() < MIN_DISGUISED_ROWS || !has_room || wins.iter().any(|(own, _)| *own != value) {
        return None;
    }
    let is_beyond =
        operand.with(if op == Binary::Min { Binary::Greater } else { Binary::Less }, value);
    let choice = Tree::if_then_else(&is_beyond, other, &Tree::number(value));
    (data.values(&choice) == data.values(&Tree::binary(op, operand, other))).then_some(choice)
}

/// `tree` with a constant for each arm of an `if` that has one value wherever it is taken.
pub(crate) fn with_flat_arms(tree: &Tree, data: &Data) -> Tree {
    let choices = (0..tree.len()).filter(|&at| tree[at] == Node::If);
    for arm in choices.flat_map(|at| tree.operands(at).skip(1)) {
        if tree[arm].arity() == 0 || tree.kind(arm, &data.catalog) != Some(Kind::Number) {
            continue;
        }
        let marked = data.values(&tree.splice(arm, &[Node::Number(f64::NAN)]));
        let Some(taken) = marked.iter().position(|value| value.is_nan()) else { continue };
        let flat = tree.splice(arm, &[Node::Number(data.values(&tree.subtree(arm))[taken])]);
        let is_shorter = flat.bits(&data.catalog) < tree.bits(&data.catalog);
        if is_shorter && data.values(&flat) == data.values(tree) {
            return with_flat_arms(&flat.simplified(), data);
        }
    }
    tree.clone()
}
