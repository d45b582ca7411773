//! Directed variation: opens a hole in a tree, works out what the hole must give, and has the cheap
//! searches solve that. This is the random desired operator of semantic backpropagation, with a
//! search in place of a fixed library.
//!
//! ```text
//! parent    (n + 7) * size                        right where n is small
//! hole      (? + 7) * size                        must give n in those rows, and 40 in the others
//! child     (min(n, 40) + 7) * size
//! ```

use rand::RngExt;
use rand::seq::IndexedRandom;
use seffer_model::{Binary, Unary};

use crate::Rng;
use crate::search::enumerate::Term;
use crate::search::{self, Depth, Goal, Hints, Interval, Limits};
use crate::tree::{Kind, Node, Tree};

/// How many holes are tried until one can help.
const TRIES: usize = 6;
/// The subtrees from the library that one repair may use.
const LIBRARY_SAMPLE: usize = 16;
/// One in this many repairs searches deeply.
const DEEP_ONE_IN: u32 = 12;

pub(super) struct Repairer<'a> {
    pub goal: &'a Goal<'a>,
    pub library: &'a [Term],
}

/// A tree in which one subtree is to be solved for.
struct Hole {
    tree: Tree,
    place: usize,
    /// Pieces that the solution may keep.
    pieces: Vec<Tree>,
    conditions: Vec<Tree>,
}

impl Repairer<'_> {
    /// Versions of `tree` in which a subtree is solved anew, or has a solved operand joined to it.
    pub(super) fn repair(&self, tree: &Tree, rng: &mut Rng) -> Vec<Tree> {
        let depth = if rng.random_ratio(1, DEEP_ONE_IN) { Depth::Deep } else { Depth::Quick };
        let limits =
            Limits { pieces: 6, regions: 3, guards: 6, joins: 16, roots: 2, ..depth.limits() };
        self.solve(tree, &limits, rng, |at, rng| self.hole(tree, at, rng))
    }

    /// Versions of `mother` in which a subtree is joined with `father` or his pieces, so that the child
    /// is right wherever either parent is.
    pub(super) fn merge(&self, mother: &Tree, father: &Tree, rng: &mut Rng) -> Vec<Tree> {
        let limits = Limits { pieces: 0, guards: 6, joins: 16, roots: 2, ..Depth::Quick.limits() };
        self.solve(mother, &limits, rng, |at, rng| {
            let parts = [mother.subtree(at), father.subtree(any_place(father, rng))];
            let mut pieces: Vec<Tree> = parts.iter().flat_map(pieces).collect();
            let conditions = parts.iter().flat_map(conditions).collect();
            pieces.extend(parts);
            Hole { tree: mother.clone(), place: at, pieces, conditions }
        })
    }

    fn solve(
        &self,
        parent: &Tree,
        limits: &Limits,
        rng: &mut Rng,
        open: impl Fn(usize, &mut Rng) -> Hole,
    ) -> Vec<Tree> {
        let data = &self.goal.data;
        let hits = data.hits(parent);
        let misses = hits.iter().filter(|hit| !**hit).count();
        for _ in 0..TRIES {
            let place = if misses > 0 { any_place(parent, rng) } else { large_place(parent, rng) };
            let mut hole = open(place, rng);
            let Some(goal) = self.goal.inside(&hole.tree, hole.place) else { continue };
            let within_reach = |was_hit: bool| {
                let rows = goal.intervals.iter().zip(&hits);
                rows.filter(|(allowed, hit)| **hit == was_hit && **allowed != Interval::ANY).count()
            };
            // A wrong tree must gain rows. One that is right can only become shorter.
            let can_help = if misses > 0 { within_reach(false) > 0 } else { parent.len() > 1 };
            if !can_help || within_reach(true) + within_reach(false) == 0 {
                continue;
            }
            hole.pieces
                .retain(|piece| piece.kind(0, &data.catalog).map(Kind::general) == Some(goal.kind));
            let library = if goal.kind == Kind::Number { self.library } else { &[] };
            let start = rng.random_range(0..=library.len().saturating_sub(LIBRARY_SAMPLE));
            let library = &library[start..library.len().min(start + LIBRARY_SAMPLE)];
            let hints = Hints { pieces: &hole.pieces, conditions: &hole.conditions, library };
            let solutions = search::solve(&goal, &hints, limits, rng);
            return solutions
                .iter()
                .map(|solution| hole.tree.splice(hole.place, solution))
                .collect();
        }
        Vec::new()
    }

    fn hole(&self, tree: &Tree, at: usize, rng: &mut Rng) -> Hole {
        let old = tree.subtree(at);
        let mut conditions = conditions(&old);
        if rng.random_ratio(1, 3) {
            conditions.retain(|_| rng.random());
        }
        let is_number = old.kind(0, &self.goal.data.catalog) == Some(Kind::Number);
        if is_number
            && rng.random_ratio(1, 5)
            && let Some(divisor) = some_divisor(&old, rng)
        {
            // The arms may all be rounded alike, although that does not show in each.
            let numerator = old.numerator(divisor).simplified().factored(&self.goal.data.catalog);
            let rounded = Tree::unary(Unary::Ceil, &numerator.with(Binary::Div, divisor));
            let mut pieces = pieces(&numerator);
            pieces.retain(|_| rng.random_ratio(4, 5));
            return Hole { tree: tree.splice(at, &rounded), place: at + 2, pieces, conditions };
        }
        let context = match rng.random_range(0..5) {
            0 if is_number => hoisted(&old, rng),
            1 | 2 if is_number => self.beside_operand(&old, rng),
            _ => None,
        };
        if let Some((context, hole)) = context {
            return Hole {
                tree: tree.splice(at, &context),
                place: at + hole,
                pieces: Vec::new(),
                conditions,
            };
        }
        let mut pieces = pieces(&old);
        match rng.random_range(0..5) {
            0 => pieces.clear(),
            1 | 2 => pieces.retain(|_| rng.random_ratio(2, 3)),
            _ => pieces.push(old),
        }
        Hole { tree: tree.clone(), place: at, pieces, conditions }
    }

    /// `? + part` or `? * part`, and the place of the hole. The part may be right as a summand or a
    /// factor of all of `old`, although it stands in one arm only.
    fn beside_operand(&self, old: &Tree, rng: &mut Rng) -> Option<(Tree, usize)> {
        let part = match rng.random_range(0..6) {
            0 => self.library.choose(rng)?.tree.clone(),
            1 => old.clone(),
            2 => old.subtree(rng.random_range(0..old.len())),
            3 => old.subtree(inner_place(old, rng)).excess()?,
            _ => old.subtree(inner_place(old, rng)),
        };
        let op = [Binary::Add, Binary::Add, Binary::Add, Binary::Mul, Binary::Sub].choose(rng)?;
        Some((Tree::binary(*op, &Tree::number(1.0), &part), 1))
    }
}

/// One of the constants that `tree` divides by.
fn some_divisor(tree: &Tree, rng: &mut Rng) -> Option<f64> {
    let divisions = (0..tree.len()).filter(|&at| tree[at] == Node::Binary(Binary::Div));
    let constant = |at: usize| match tree[tree.end(at + 1)] {
        Node::Number(divisor) if divisor > 1.0 => Some(divisor),
        _ => None,
    };
    divisions.filter_map(constant).collect::<Vec<f64>>().choose(rng).copied()
}

/// An operation from inside `old`, with a hole for one operand, and the place of the hole:
/// `if c then ceil(a / 25) else b` gives `ceil(? / 25)`.
fn hoisted(old: &Tree, rng: &mut Rng) -> Option<(Tree, usize)> {
    let at = inner_place(old, rng);
    let is_rounded = at > 0 && matches!(old[at - 1], Node::Unary(_));
    let root = if is_rounded { at - 1 } else { at };
    let operands: Vec<usize> = old.operands(at).skip(usize::from(old[at] == Node::If)).collect();
    let hole = *operands.choose(rng)? - root;
    Some((old.subtree(root).splice(hole, &Tree::number(1.0)), hole))
}

/// A random place. The root is favoured, as every row can be mended there.
fn any_place(tree: &Tree, rng: &mut Rng) -> usize {
    if rng.random_ratio(1, 6) { 0 } else { rng.random_range(0..tree.len()) }
}

/// A random operation outside the guards, or the root if there is none.
fn inner_place(tree: &Tree, rng: &mut Rng) -> usize {
    let places: Vec<usize> = tree.unguarded_places().filter(|&at| tree[at].arity() > 0).collect();
    places.choose(rng).copied().unwrap_or(0)
}

/// A random place, of which a large subtree is the likelier, as it has more bits to lose.
fn large_place(tree: &Tree, rng: &mut Rng) -> usize {
    let places: Vec<usize> = (0..tree.len()).collect();
    places.choose_weighted(rng, |&at| tree.end(at) - at - 1).map_or(0, |at| *at)
}

/// The formulas among which `tree` chooses at its top, by guards, `min` and `max`.
fn pieces(tree: &Tree) -> Vec<Tree> {
    match tree[0] {
        Node::If => tree.children().skip(1).flat_map(|arm| pieces(&arm)).collect(),
        Node::Binary(Binary::Min | Binary::Max) => {
            tree.children().flat_map(|side| pieces(&side)).collect()
        }
        Node::Unary(Unary::Hinge) => [pieces(&tree.subtree(1)), vec![Tree::number(0.0)]].concat(),
        _ => vec![tree.clone()],
    }
}

/// The guards of `tree`, and their parts.
fn conditions(tree: &Tree) -> Vec<Tree> {
    let guards = (0..tree.len()).filter(|&at| tree[at] == Node::If).map(|at| tree.subtree(at + 1));
    let parts =
        |guard: Tree| search::guard_parts(&guard).into_iter().map(move |at| guard.subtree(at));
    guards.flat_map(parts).collect()
}
