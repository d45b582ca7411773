//! Joins pieces into one formula by divide and conquer.
//!
//! A piece that is never too large can be the operand of a `max`, and what is left need only not be
//! too large in its rows. The same holds for `min`. Otherwise a guard divides the rows:
//!
//! ```text
//! pieces    4, n, 0
//! step 1    min(?, 4)                           4 is never too small
//! step 2    min(if cached then 0 else n, 4)     `cached` tells the rows of 0 from those of n
//! ```

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use seffer_model::Binary;

use super::cover::{Constraints, JOIN_BITS, Piece, Pieces};
use super::guard::{self, guard};
use super::row_set::RowSet;
use super::{Depth, Limits};
use crate::data::sequence_bits;
use crate::tree::{Kind, Tree};

/// What the value of a missed row is taken to cost, and that value with its place among the rows.
const VALUE_BITS: f64 = 8.0;
const MISS_BITS: f64 = 16.0;
/// A `min` or `max` may be wrong in one of this many rows, which may be exceptions.
const BOUND_TOLERANCE: usize = 20;
/// Guards are sought for at most this many of the pieces that a set of rows needs.
const GUARDED_PIECES: usize = 4;
/// An exact guard is tried even if it costs this many bits more than it saves, as it may have few rows.
const GUARD_SLACK: f64 = 12.0;
/// A choice pays at once if it leaves less than this share of the cost.
const CLEAR_GAIN: f64 = 0.8;

struct Condition {
    tree: Tree,
    bits: f64,
    holds: RowSet,
}

/// The root of a joined formula.
#[derive(Clone, Copy)]
enum Root {
    /// The `min` or `max` of the piece at this position and something else.
    Bound(Binary, usize),
    /// A choice by the condition at this position.
    Choice(usize),
}

struct Join<'a> {
    pieces: &'a Pieces<'a>,
    limits: &'a Limits,
    conditions: Vec<Condition>,
    solved: HashMap<Constraints, Piece>,
    /// The rows on either side of each guard that has been sought.
    sought: HashSet<(RowSet, RowSet)>,
}

/// The best piece alone, and the shortest formula found that joins the pieces. The `conditions` are
/// tried as guards before any is sought.
pub(super) fn join(pieces: &Pieces, conditions: &[Tree], limits: &Limits) -> Vec<Tree> {
    let all = Constraints::of(pieces.goal);
    let uncovered = pieces.all.iter().fold(all.rows(), |rows, piece| rows & piece.misses(all));
    let constraints = all.within(all.rows() - uncovered);
    let mut join = Join {
        pieces,
        limits,
        conditions: Vec::new(),
        solved: HashMap::new(),
        sought: HashSet::new(),
    };
    let mut trees = vec![join.best_piece(constraints).tree.clone()];
    trees.extend(pieces.cover(constraints).iter().take(2).map(|&at| pieces.all[at].tree.clone()));
    if !join.best_piece(constraints).misses(constraints).is_empty() {
        for condition in conditions.iter().cloned().chain(guard::cases(&pieces.goal.data)) {
            join.add_condition(condition);
        }
    }
    trees.push(join.solve(constraints).tree);
    trees.dedup();
    trees
}

/// The bits of a piece, of which rows it misses, and of their values.
fn cost(piece: &Piece, constraints: Constraints) -> f64 {
    let misses = piece.misses(constraints).len() as f64;
    let hits = constraints.rows().len() as f64 - misses;
    piece.bits + if misses > 0.0 { sequence_bits(hits, misses) + VALUE_BITS * misses } else { 0.0 }
}

impl Join<'_> {
    fn best_piece(&self, constraints: Constraints) -> &Piece {
        let by_cost =
            |a: &&Piece, b: &&Piece| cost(a, constraints).total_cmp(&cost(b, constraints));
        self.pieces.all.iter().min_by(by_cost).expect("a constant is always among the pieces")
    }

    fn solve(&mut self, constraints: Constraints) -> Piece {
        if let Some(known) = self.solved.get(&constraints) {
            return known.clone();
        }
        let mut best = self.best_piece(constraints).clone();
        let cover = self.pieces.cover(constraints);
        if cover.len() > 1 && self.solved.len() < self.limits.joins {
            // The entry counts against the limit while the subproblems are solved.
            self.solved.insert(constraints, best.clone());
            for (estimate, root) in self.roots(&cover, constraints) {
                if estimate >= cost(&best, constraints) + JOIN_BITS {
                    break;
                }
                if let Some(joined) = self.build(root, constraints)
                    && cost(&joined, constraints) < cost(&best, constraints)
                {
                    best = joined;
                }
            }
            self.solved.insert(constraints, best.clone());
        }
        best
    }

    /// The most promising roots, each with an estimate of the bits that it leads to.
    fn roots(&mut self, cover: &[usize], constraints: Constraints) -> Vec<(f64, Root)> {
        let mut roots = Vec::new();
        let mut has_exact_bound = false;
        for &at in cover {
            for op in [Binary::Max, Binary::Min] {
                let Some((rest, wrong)) = self.beside_bound(op, at, constraints) else { continue };
                // A bound is of no use if the other operand needs the same piece again.
                let others_suffice = self.pieces.missed_by_others(cover, at, rest).is_empty();
                if !others_suffice && self.estimate(rest) > self.estimate(constraints) - JOIN_BITS {
                    continue;
                }
                has_exact_bound |= wrong.is_empty();
                let own = self.pieces.all[at].bits + 4.0 + MISS_BITS * wrong.len() as f64;
                roots.push((own + self.estimate(rest), Root::Bound(op, at)));
            }
        }
        // A guard can only describe what such a bound does, at greater length.
        if !has_exact_bound {
            self.seek_guards(cover, constraints);
        }
        let rows = constraints.rows();
        let unsplit_cost = cost(self.best_piece(constraints), constraints);
        let mut seen = HashSet::new();
        let mut shortest_first: Vec<_> = self.conditions.iter().enumerate().collect();
        shortest_first.sort_by(|a, b| a.1.bits.total_cmp(&b.1.bits));
        for (at, condition) in shortest_first {
            let sides = [rows & condition.holds, rows - condition.holds];
            if !sides.iter().all(|side| !side.is_empty() && seen.insert(*side)) {
                continue;
            }
            let sides = sides.map(|side| constraints.within(side));
            let own = 3.5 + condition.bits;
            // A choice that neither rids a side of a piece nor pays at once only digs in noise.
            let is_simpler = sides.iter().any(|side| self.pieces.cover(*side).len() < cover.len());
            let split_cost =
                sides.iter().map(|side| cost(self.best_piece(*side), *side)).sum::<f64>();
            if is_simpler || own + split_cost < CLEAR_GAIN * unsplit_cost {
                let estimate = own + sides.iter().map(|side| self.estimate(*side)).sum::<f64>();
                roots.push((estimate, Root::Choice(at)));
            }
        }
        roots.sort_by(|a, b| a.0.total_cmp(&b.0));
        roots.truncate(self.limits.roots);
        roots
    }

    /// What the other operand of `op(piece, ?)` must meet, and the rows that no operand could mend.
    /// None if the piece cannot be such a bound.
    fn beside_bound(
        &self,
        op: Binary,
        at: usize,
        all: Constraints,
    ) -> Option<(Constraints, RowSet)> {
        let piece = &self.pieces.all[at];
        let (wrong, rest) = if op == Binary::Max {
            (piece.above & all.upper, Constraints { lower: all.lower & piece.below, ..all })
        } else {
            (piece.below & all.lower, Constraints { upper: all.upper & piece.above, ..all })
        };
        let is_number = piece.tree.kind(0, &self.pieces.goal.data.catalog) == Some(Kind::Number);
        let is_bound =
            is_number && rest != all && wrong.len() <= all.rows().len() / BOUND_TOLERANCE;
        is_bound.then(|| (rest.within(all.rows() - wrong), wrong))
    }

    /// The bits of the pieces that `constraints` need, and of joining them.
    fn estimate(&self, constraints: Constraints) -> f64 {
        let mut open = constraints.rows();
        let mut bits = 0.0;
        for (nth, at) in self.pieces.cover(constraints).into_iter().enumerate() {
            let piece = &self.pieces.all[at];
            let hits = (open - piece.misses(constraints)).len() as f64;
            open = open & piece.misses(constraints);
            // The root of the hits breaks ties in favour of the split that leaves fewer strays.
            let joined = (piece.bits + JOIN_BITS + 0.5 * hits.sqrt()).min(MISS_BITS * hits);
            bits += if nth == 0 { piece.bits } else { joined };
        }
        bits.min(cost(self.best_piece(constraints), constraints))
    }

    fn build(&mut self, root: Root, constraints: Constraints) -> Option<Piece> {
        let (tree, above, below) = match root {
            Root::Bound(op, at) => {
                let rest = self.solve(self.beside_bound(op, at, constraints)?.0);
                let bound = &self.pieces.all[at];
                let tree = Tree::binary(op, &rest.tree, &bound.tree);
                if op == Binary::Max {
                    (tree, rest.above | bound.above, rest.below & bound.below)
                } else {
                    (tree, rest.above & bound.above, rest.below | bound.below)
                }
            }
            Root::Choice(at) => {
                let holds = self.conditions[at].holds;
                let then = self.solve(constraints.within(holds));
                let otherwise = self.solve(constraints.within(constraints.rows() - holds));
                let tree =
                    Tree::if_then_else(&self.conditions[at].tree, &then.tree, &otherwise.tree);
                let above = (then.above & holds) | (otherwise.above - holds);
                (tree, above, (then.below & holds) | (otherwise.below - holds))
            }
        };
        let catalog = &self.pieces.goal.data.catalog;
        tree.kind(0, catalog)?;
        let tree = tree.simplified().factored(catalog);
        Some(Piece { bits: tree.bits(catalog), tree, above, below })
    }

    /// Seeks a guard for the rows of each piece, against those of the other pieces.
    fn seek_guards(&mut self, cover: &[usize], constraints: Constraints) {
        let goal = self.pieces.goal;
        let guarded = if cover.len() == 2 { 1 } else { GUARDED_PIECES };
        for &at in cover.iter().take(guarded) {
            let missed = self.pieces.all[at].misses(constraints);
            let missed_by_others = self.pieces.missed_by_others(cover, at, constraints);
            let (inside, outside) = (missed_by_others - missed, missed - missed_by_others);
            let separates = |holds: RowSet| {
                let sides = (inside & holds, outside & holds);
                sides == (inside, RowSet::default()) || sides == (RowSet::default(), outside)
            };
            let is_known = self.conditions.iter().any(|c| c.tree.len() <= 3 && separates(c.holds));
            if is_known
                || self.sought.len() >= self.limits.guards
                || !self.sought.insert((inside, outside))
            {
                continue;
            }
            let flag = |row: usize| match (inside.contains(row), outside.contains(row)) {
                (false, false) => f64::NAN,
                (holds, _) => f64::from(holds),
            };
            let flags: Vec<f64> = (0..goal.rows()).map(flag).collect();
            let Some(problem) = goal.data.with_target(Kind::Flag, &flags) else { continue };
            let depth = if cover.len() == 2 { self.limits.depth } else { Depth::Quick };
            let Some(found) = guard(&problem, depth) else { continue };
            let score = problem.scorer().score(&found);
            let slack = if score.is_exact() { GUARD_SLACK } else { 0.0 };
            if score.cost() < problem.target.unexplained_bits() + slack {
                // One part of a piece's guard may be the whole of a guard higher up.
                for part in guard::parts(&found) {
                    self.add_condition(found.subtree(part));
                }
            }
        }
    }

    fn add_condition(&mut self, tree: Tree) {
        let data = &self.pieces.goal.data;
        let holds = RowSet::of(data.values(&tree).into_iter().map(|value| value != 0.0));
        if self.conditions.iter().all(|known| known.holds != holds) {
            self.conditions.push(Condition { bits: tree.bits(&data.catalog), tree, holds });
        }
    }
}
