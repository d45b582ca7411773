//! Joins pieces into one formula by `min`, `max` and learned guards.

use seffer_model::Binary;

use super::{Depth, guard, nest};
use crate::data::Data;
use crate::tree::{Kind, Tree};

#[derive(Clone)]
struct Piece {
    tree: Tree,
    hits: Vec<bool>,
}

/// The first piece alone, and formulas that join ever more of the pieces.
pub(super) fn joined(trees: Vec<Tree>, data: &Data, depth: Depth) -> Vec<Tree> {
    let mut formulas: Vec<_> = trees.iter().take(2).cloned().collect();
    let mut pieces: Vec<_> = trees.into_iter().map(|tree| Piece::new(tree, data)).collect();
    drop_redundant(&mut pieces);
    if pieces.len() > 2 {
        let trees: Vec<_> = pieces.iter().map(|piece| piece.tree.clone()).collect();
        formulas.extend(nest::nested(&trees, data, depth));
    }
    while let Some((first, second, merged)) = envelope(&pieces, data) {
        formulas.push(merged.tree.clone());
        pieces[first] = merged;
        pieces.remove(second);
    }
    // The last pieces may be mere exceptions, which no guard tells apart.
    for count in (2..=pieces.len()).rev().filter(|&count| count == pieces.len() || count <= 3) {
        let Some(chain) = chain(pieces[..count].to_vec(), data, depth) else { continue };
        let complete = !data.hits(&chain).contains(&false);
        formulas.push(chain);
        if complete {
            break;
        }
    }
    formulas
}

impl Piece {
    fn new(tree: Tree, data: &Data) -> Self {
        Self { hits: data.hits(&tree), tree }
    }
}

/// Whether a piece other than the `excluded` ones hits `row`.
fn hit_by_other(pieces: &[Piece], excluded: &[usize], row: usize) -> bool {
    pieces.iter().enumerate().any(|(at, piece)| piece.hits[row] && !excluded.contains(&at))
}

fn drop_redundant(pieces: &mut Vec<Piece>) {
    for at in (0..pieces.len()).rev() {
        let mut hits = pieces[at].hits.iter().enumerate().filter(|(_, hit)| **hit);
        if hits.all(|(row, _)| hit_by_other(pieces, &[at], row)) {
            pieces.remove(at);
        }
    }
}

/// Two pieces whose `min` or `max` keeps nearly all the rows that each is needed for.
fn envelope(pieces: &[Piece], data: &Data) -> Option<(usize, usize, Piece)> {
    let pairs = (0..pieces.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let mut options = pairs.flat_map(|(a, b)| [(a, b, Binary::Max), (a, b, Binary::Min)]);
    options.find_map(|(a, b, op)| {
        let tree = Tree::binary(op, &pieces[a].tree, &pieces[b].tree);
        tree.kind(0, &data.catalog)?;
        let merged = Piece::new(tree, data);
        let keeps = |at: usize| {
            let needs = |row: &usize| pieces[at].hits[*row] && !hit_by_other(pieces, &[at], *row);
            let needed: Vec<_> = (0..data.rows()).filter(needs).collect();
            needed.iter().filter(|row| !merged.hits[**row]).count() <= needed.len() / 20
        };
        (keeps(a) && keeps(b)).then_some((a, b, merged))
    })
}

/// `if … then … else if …`, taking first whichever piece is most easily told from the others.
fn chain(mut pieces: Vec<Piece>, data: &Data, depth: Depth) -> Option<Tree> {
    let mut open = vec![true; data.rows()];
    let mut arms = Vec::new();
    while pieces.len() > 1 {
        let choices = if pieces.len() == 2 { 1 } else { pieces.len() };
        let mut best: Option<(f64, usize, Tree)> = None;
        for at in 0..choices {
            let Some((cost, guard)) = separate(&pieces, at, &open, data, depth) else { continue };
            if best.as_ref().is_none_or(|best| cost < best.0) {
                best = Some((cost, at, guard));
            }
        }
        let Some((_, at, guard)) = best else { break };
        open.iter_mut().zip(data.values(&guard)).for_each(|(open, taken)| *open &= taken == 0.0);
        arms.push((guard, pieces.remove(at).tree));
    }
    let covers = |piece: &&Piece| piece.hits.iter().zip(&open).filter(|(a, b)| **a && **b).count();
    let last = pieces.iter().rev().max_by_key(covers).filter(|_| !arms.is_empty())?.tree.clone();
    Some(arms.iter().rev().fold(last, |rest, (guard, arm)| Tree::if_then_else(guard, arm, &rest)))
}

/// The guard for the open rows that need piece `at` against those that need another, and its cost.
fn separate(
    pieces: &[Piece],
    at: usize,
    open: &[bool],
    data: &Data,
    depth: Depth,
) -> Option<(f64, Tree)> {
    let label = |row: usize| match (pieces[at].hits[row], hit_by_other(pieces, &[at], row)) {
        (own, other) if open[row] && own != other => f64::from(own),
        _ => f64::NAN,
    };
    let problem = data.with_target(Kind::Flag, &(0..data.rows()).map(label).collect::<Vec<_>>())?;
    let guard = guard(&problem, depth)?;
    Some((problem.scorer().score(&guard).cost(), guard))
}
