//! The cheap searches for exact formulas. They seed evolution, and solve subtrees for it.
//!
//! ```text
//! goal ──▶ piece: formulas that are right in some rows ──▶ cover ──▶ join: min, max and guards
//! ```

mod cover;
pub(crate) mod enumerate;
mod features;
mod goal;
mod guard;
mod join;
mod linear;
mod period;
mod piece;
mod row_set;

use rand::SeedableRng;
use seffer_model::Binary;

pub(crate) use features::relevant;
pub(crate) use goal::{Goal, Interval};
pub(crate) use guard::{cases, guard, parts as guard_parts};
pub(crate) use row_set::MAX_ROWS;

use crate::Rng;
use crate::data::{Data, distinct};
use crate::tree::{Kind, Node, Tree};
use cover::Pieces;
use enumerate::Term;

/// The numbers of categories that get a constant each. Each is a level of nesting.
const LOOKUP_SIZES: std::ops::RangeInclusive<usize> = 9..=64;

/// How far the cheap searches go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Quick,
    Deep,
}

/// The sizes of one search.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The depth of the searches for single pieces and guards.
    pub depth: Depth,
    /// The enumerated terms that a piece is built from.
    pub terms: usize,
    /// The sets of rows in which a polynomial is sought.
    pub regions: usize,
    /// How deeply one piece may be sought inside another.
    pub nesting: usize,
    pub pieces: usize,
    /// The searches for a guard.
    pub guards: usize,
    /// The sets of rows for which pieces are joined, and the roots that are tried for each.
    pub joins: usize,
    pub roots: usize,
}

/// What a search may build on.
#[derive(Default)]
pub(crate) struct Hints<'a> {
    /// Pieces whose rows need no further search.
    pub pieces: &'a [Tree],
    pub conditions: &'a [Tree],
    /// Numeric trees, with their values in the goal's rows.
    pub library: &'a [Term],
}

impl Depth {
    pub(crate) fn pick<T>(self, quick: T, deep: T) -> T {
        if self == Self::Quick { quick } else { deep }
    }

    pub(crate) fn limits(self) -> Limits {
        let depth = self;
        match self {
            Self::Quick => Limits {
                depth,
                terms: 160,
                regions: 4,
                nesting: 1,
                pieces: 8,
                guards: 10,
                joins: 16,
                roots: 1,
            },
            Self::Deep => Limits {
                depth,
                terms: 1500,
                regions: 24,
                nesting: 2,
                pieces: 16,
                guards: 40,
                joins: 80,
                roots: 3,
            },
        }
    }
}

/// Formulas that give the target in all or many of the rows.
pub(crate) fn rules(data: &Data, depth: Depth) -> Vec<Tree> {
    if data.target.kind == Kind::Flag {
        return guard(data, depth).into_iter().collect();
    }
    let sample = data.thinned(MAX_ROWS);
    let rng = &mut Rng::seed_from_u64(0);
    let mut rules = solve(&Goal::of(&sample), &Hints::default(), &depth.limits(), rng);
    rules.extend(data.features(Kind::Category).into_iter().filter_map(|at| lookup(at, data)));
    rules
}

/// Formulas that meet `goal` in all or many of its rows, of which there are at most [`MAX_ROWS`].
pub(crate) fn solve(goal: &Goal, hints: &Hints, limits: &Limits, rng: &mut Rng) -> Vec<Tree> {
    if goal.kind == Kind::Flag {
        // A row that allows any value has no middle, and so is left out.
        let problem = goal.data.with_target(Kind::Flag, &goal.middles());
        return problem.and_then(|problem| guard(&problem, limits.depth)).into_iter().collect();
    }
    let pieces = Pieces::find(goal, hints.pieces, hints.library, limits, rng);
    join::join(&pieces, hints.conditions, limits)
}

/// A constant for each of more categories than pieces could cover, if that gives most rows.
fn lookup(feature: usize, data: &Data) -> Option<Tree> {
    let cells = &data.columns[feature];
    let categories = distinct(cells.iter().copied());
    if !LOOKUP_SIZES.contains(&categories.len()) || data.rows() < 2 * categories.len() {
        return None;
    }
    let value = |category: f64| Goal::of(&data.filter(|row| cells[row] == category)).constant();
    let (last, others) = categories.split_last()?;
    let mut tree = value(*last);
    for &category in others.iter().rev() {
        let name = Node::Category(category as usize).into();
        let is_case = Tree::binary(Binary::Equal, &Tree::feature(feature), &name);
        tree = Tree::if_then_else(&is_case, &value(category), &tree);
    }
    (4 * data.target.misses(&data.values(&tree)) < data.rows()).then_some(tree)
}
