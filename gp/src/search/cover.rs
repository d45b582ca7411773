//! Collects pieces until they cover a goal's rows, by greedy weighted set cover.
//!
//! A piece is a formula that is right in some of the rows:
//!
//! ```text
//! n        1  2  3  4  5  6
//! target   2  4  6  7  7  7
//! 2 * n    ✓  ✓  ✓
//! 7                 ✓  ✓  ✓
//! ```

use seffer_model::Unary;

use super::enumerate::Term;
use super::goal::Goal;
use super::row_set::RowSet;
use super::{Limits, piece};
use crate::Rng;
use crate::number;
use crate::simd::{self, Arch};
use crate::tree::{Node, Tree};

/// What it is taken to cost that one more piece must be joined to the others.
pub(super) const JOIN_BITS: f64 = 12.0;
/// A piece that gives less than one in this many of the open rows ends the search.
const MIN_SHARE: usize = 24;

#[derive(Clone)]
pub(super) struct Piece {
    pub tree: Tree,
    pub bits: f64,
    /// The rows in which it is too large, and those in which it is too small.
    pub above: RowSet,
    pub below: RowSet,
}

/// The rows in which a formula must not be too large, and those in which it must not be too small.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Constraints {
    pub upper: RowSet,
    pub lower: RowSet,
}

/// The pieces that have been found for one goal. None is both longer and more wrong than another.
pub(super) struct Pieces<'a> {
    pub goal: &'a Goal<'a>,
    pub all: Vec<Piece>,
}

impl Piece {
    fn new(tree: &Tree, values: &[f64], goal: &Goal) -> Self {
        let rows = || goal.intervals.iter().zip(values);
        Self {
            tree: tree.clone(),
            bits: tree.bits(&goal.data.catalog),
            above: RowSet::of(rows().map(|(allowed, x)| *x > allowed.high || x.is_nan())),
            below: RowSet::of(rows().map(|(allowed, x)| *x < allowed.low || x.is_nan())),
        }
    }

    #[inline(always)]
    pub(super) fn misses(&self, constraints: Constraints) -> RowSet {
        (self.above & constraints.upper) | (self.below & constraints.lower)
    }

    fn dominates(&self, other: &Self) -> bool {
        self.bits <= other.bits
            && (self.above - other.above).is_empty()
            && (self.below - other.below).is_empty()
    }
}

impl Constraints {
    pub(super) fn of(goal: &Goal) -> Self {
        Self {
            upper: RowSet::of(goal.intervals.iter().map(|allowed| allowed.high.is_finite())),
            lower: RowSet::of(goal.intervals.iter().map(|allowed| allowed.low.is_finite())),
        }
    }

    pub(super) fn rows(self) -> RowSet {
        self.upper | self.lower
    }

    pub(super) fn within(self, rows: RowSet) -> Self {
        Self { upper: self.upper & rows, lower: self.lower & rows }
    }
}

impl<'a> Pieces<'a> {
    /// Starts with the `known` trees, and searches the rows that they miss. The `library` serves
    /// as pieces too, and as terms for new ones.
    pub(super) fn find(
        goal: &'a Goal<'a>,
        known: &[Tree],
        library: &[Term],
        limits: &Limits,
        rng: &mut Rng,
    ) -> Self {
        let mut pieces = Self { goal, all: Vec::new() };
        let constraints = Constraints::of(goal);
        let bounded = constraints.upper & constraints.lower;
        let mut open = bounded;
        for tree in known {
            let piece = Piece::new(tree, &goal.data.values(tree), goal);
            open = open & piece.misses(constraints);
            pieces.add(piece);
        }
        let constant = goal.constant();
        pieces.add(Piece::new(&constant, &goal.data.values(&constant), goal));
        for term in library {
            pieces.offer(&term.tree, &term.values, bounded);
        }
        let mut constants = 0;
        for _ in 0..limits.pieces {
            if open.is_empty() {
                break;
            }
            let rows: Vec<usize> = open.rows().collect();
            // Where constants keep winning, the target is a lookup or noise.
            let trees = if constants < limits.pieces / 2 {
                piece::search(goal, &rows, library, limits, rng)
            } else {
                vec![goal.select(&rows, rows.len()).constant()]
            };
            for tree in trees {
                pieces.offer(&tree, &goal.data.values(&tree), open);
            }
            let Some(best) = pieces.best_value(constraints.within(open)) else { break };
            let rest = open & pieces.all[best].misses(constraints);
            if !rest.is_empty() && (open - rest).len() < 2.max(rest.len() / MIN_SHARE) {
                break;
            }
            constants += usize::from(pieces.all[best].tree.features().is_empty());
            open = rest;
        }
        pieces
    }

    /// Adds `tree` if enough of the `open` rows confirm it.
    ///
    /// Arithmetic can be bent through as many values as it has operators and fractions, so it must
    /// give more than that. Otherwise a staircase stands in for a guard, and climbs on beyond the rows.
    fn offer(&mut self, tree: &Tree, values: &[f64], open: RowSet) {
        let is_hit = |row: &usize| {
            let allowed = self.goal.intervals[*row];
            allowed.is_bounded() && allowed.contains(values[*row])
        };
        let is_adjustable = |node: &&Node| match **node {
            Node::Number(constant) => !number::is_whole(constant),
            Node::Unary(op) => !matches!(op, Unary::Ceil | Unary::Floor),
            other => other.arity() > 0,
        };
        let adjustable = tree.iter().filter(is_adjustable).count();
        // A piece that gives every row competes with the joined ones by its bits, once it has steps.
        let adjustable = if self.goal.misses(values) == 0 { adjustable.min(2) } else { adjustable };
        let mut levels = Vec::new();
        for row in (0..values.len()).filter(is_hit) {
            if !levels.contains(&values[row]) {
                levels.push(values[row]);
            }
            if levels.len() > adjustable {
                break;
            }
        }
        if levels.len() > adjustable && open.rows().any(|row| is_hit(&row)) {
            self.add(Piece::new(tree, values, self.goal));
        }
    }

    fn add(&mut self, piece: Piece) {
        if !self.all.iter().any(|kept| kept.dominates(&piece)) {
            self.all.retain(|kept| !piece.dominates(kept));
            self.all.push(piece);
        }
    }

    /// The piece that meets the most `constraints` for its bits.
    fn best_value(&self, constraints: Constraints) -> Option<usize> {
        let rows = constraints.rows().len();
        let mut best = None;
        let mut most = 0.0;
        // Only the newer instruction sets count bits in one step.
        simd::run(
            Arch::new(),
            #[inline(always)]
            || {
                for (at, piece) in self.all.iter().enumerate() {
                    let value =
                        (rows - piece.misses(constraints).len()) as f64 / (piece.bits + JOIN_BITS);
                    if value > most {
                        best = Some(at);
                        most = value;
                    }
                }
            },
        );
        best
    }

    /// A few pieces that together meet all `constraints` that any piece meets.
    pub(super) fn cover(&self, constraints: Constraints) -> Vec<usize> {
        let mut open = constraints;
        let mut cover = Vec::new();
        while let Some(best) = self.best_value(open) {
            open = open.within(self.all[best].misses(open));
            cover.push(best);
        }
        for at in (0..cover.len()).rev() {
            if self.missed_by_others(&cover, cover[at], constraints) == open.rows() {
                cover.remove(at);
            }
        }
        cover
    }

    /// The rows that every piece of `cover` misses, apart from `piece`.
    pub(super) fn missed_by_others(
        &self,
        cover: &[usize],
        piece: usize,
        constraints: Constraints,
    ) -> RowSet {
        let others = cover.iter().filter(|other| **other != piece);
        others.fold(constraints.rows(), |rows, &other| rows & self.all[other].misses(constraints))
    }
}
