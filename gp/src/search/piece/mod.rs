//! Finds pieces: formulas without guards that meet a goal in as many rows as possible.
//!
//! Shapes come from enumeration, and constants are solved for rather than searched:
//!
//! ```text
//! line         3 * t + 7                   for each enumerated term t
//! rounding     ceil(t / 25), t % 512       for the terms that follow the goal most closely
//! polynomial   ceil((3 * a + b) / 16)      by sparse regression, in regions of the rows
//! nested       t * piece, t + piece, 2^piece   if the goal shows such a factor, summand or base
//! ```

mod line;
mod polynomial;
mod region;
mod rounding;

use seffer_model::{Binary, Unary};

use super::enumerate::{Production, Term, enumerate, evaluate};
use super::goal::Goal;
use super::{Depth, Limits, features};
use crate::Rng;
use crate::data::{distinct, evenly_spaced};
use crate::number;
use crate::regression::Selection;
use crate::tree::{Kind, Node, Tree};

/// The operations that programs compute sizes and counts with. Those with one operand come first,
/// as the many with two would crowd them out of the last size that is enumerated.
const GRAMMAR: &[Production] = &[
    Production::Unary(Unary::Ceil),
    Production::Unary(Unary::Floor),
    Production::Unary(Unary::Log2),
    Production::Unary(Unary::Sqrt),
    Production::Unary(Unary::Abs),
    Production::Left(2.0, Binary::Pow),
    Production::Left(1.0, Binary::Div),
    Production::Right(Binary::Add, 1.0),
    Production::Binary(Binary::Mul),
    Production::Binary(Binary::Add),
    Production::Binary(Binary::Sub),
    Production::Binary(Binary::Div),
    Production::Binary(Binary::Mod),
];

/// Once a piece of at most so many bits meets every row, the next step could find no shorter one.
const SHORTEST_COMPOUND: f64 = 16.0;
const SHORTEST_POLYNOMIAL: f64 = 26.0;
/// Neighbouring large numbers have about equal ratios too, but those lie close to 1.
const MIN_BASE: f64 = 1.1;
/// Terms are matched on this many rows.
const PROBE_ROWS: usize = 64;

struct Found<'a> {
    goal: &'a Goal<'a>,
    trees: Vec<Tree>,
    /// The bits of the shortest tree that meets every row.
    complete_bits: f64,
}

/// Pieces for `rows` of `goal`, which are bounded. The `library` has values for all of its rows.
pub(super) fn search(
    goal: &Goal,
    rows: &[usize],
    library: &[Term],
    limits: &Limits,
    rng: &mut Rng,
) -> Vec<Tree> {
    let sample = goal.select(rows, rows.len());
    let mut found = Found { goal: &sample, trees: Vec::new(), complete_bits: f64::INFINITY };
    found.add([sample.constant()]);
    found.add(copies(&sample));
    if goal.kind == Kind::Number && found.complete_bits.is_infinite() {
        let in_probe = |term: &Term| Term {
            tree: term.tree.clone(),
            values: evenly_spaced(rows.len(), PROBE_ROWS).map(|at| term.values[rows[at]]).collect(),
        };
        found.compute(&goal.select(rows, PROBE_ROWS), library.iter().map(in_probe), limits, rng);
    }
    found.trees
}

impl Found<'_> {
    fn add(&mut self, trees: impl IntoIterator<Item = Tree>) {
        for tree in trees {
            let misses = self.goal.misses(&self.goal.data.values(&tree));
            if misses == 0 {
                self.complete_bits = self.complete_bits.min(tree.bits(&self.goal.data.catalog));
            }
            if misses < self.goal.rows() && !self.trees.contains(&tree) {
                self.trees.push(tree);
            }
        }
    }

    /// Tries ever larger families of arithmetic, until a short piece meets every row.
    fn compute(
        &mut self,
        probe: &Goal,
        library: impl Iterator<Item = Term>,
        limits: &Limits,
        rng: &mut Rng,
    ) {
        let depth = limits.depth;
        let numbers = evaluate(features::numbers(&probe.data), &probe.data);
        self.add(pairs(probe));
        self.add(line::lines(&numbers, probe));
        if self.complete_bits <= SHORTEST_COMPOUND {
            return;
        }

        let mut relevant = features::relevant(&probe.data, &probe.middles(), depth.pick(4, 5));
        let mut terms = enumerate(in_order(&relevant), GRAMMAR, limits.terms, &probe.data);
        terms.drain(..relevant.len().min(terms.len()));
        terms.extend(library);
        self.add(line::lines(&terms, probe));
        let plain = evaluate(relevant.iter().cloned(), &probe.data);
        // A rounded logarithm has too few steps to stand out by its correlation.
        let logarithms = evaluate(
            relevant.iter().take(depth.pick(1, 3)).map(|x| Tree::unary(Unary::Log2, x)),
            &probe.data,
        );
        for term in
            plain.iter().chain(&logarithms).chain(closest(&terms, probe).take(depth.pick(3, 12)))
        {
            self.add(rounding::staircases(term, probe));
            self.add(rounding::short_staircase(&term.tree, self.goal));
        }
        self.add(rounding::remainders(numbers.iter().chain(&terms), probe));
        if self.complete_bits <= SHORTEST_POLYNOMIAL {
            return;
        }

        self.add(polynomial::sparse_sums(&numbers, probe));
        if depth == Depth::Deep {
            self.add(numbers.iter().flat_map(|term| rounding::congruences(term, probe)));
            let is_function =
                |term: &&Term| matches!(term.tree[0], Node::Unary(Unary::Log2 | Unary::Sqrt));
            for term in logarithms.iter().chain(closest(&terms, probe).filter(is_function).take(3))
            {
                self.add(rounding::staircases_of_function(term, self.goal));
            }
            self.add(polynomial::sparse_sums(&[&numbers[..], &terms].concat(), probe));
        }
        relevant.truncate(4);
        if self.complete_bits.is_infinite() {
            self.add(region::polynomials(self.goal, &in_order(&relevant), limits, rng));
        }
        if self.complete_bits > 2.0 * SHORTEST_COMPOUND && limits.nesting > 0 {
            let hole = Tree::number(1.0);
            for factor in divisors(plain.iter().chain(&terms), probe, depth.pick(1, 3)) {
                self.add(nested(
                    &Tree::binary(Binary::Mul, &hole, &factor),
                    1,
                    self.goal,
                    limits,
                    rng,
                ));
            }
            if depth == Depth::Deep
                && self.goal.is_whole
                && let Some(trend) = region::trend(self.goal, &in_order(&relevant))
            {
                self.add(nested(
                    &Tree::binary(Binary::Add, &hole, &trend),
                    1,
                    self.goal,
                    limits,
                    rng,
                ));
            }
            if let Some((factor, base)) = geometric_series(self.goal) {
                let power = Tree::binary(Binary::Pow, &Tree::number(base), &hole);
                self.add(nested(&power.with(Binary::Mul, factor), 3, self.goal, limits, rng));
            }
        }
    }
}

/// The features in the table's order of preference, which is how a formula should list them.
fn in_order(features: &[Tree]) -> Vec<Tree> {
    let mut sorted = features.to_vec();
    sorted.sort_by_key(Tree::features);
    sorted
}

/// Each feature that is right in some row.
fn copies(goal: &Goal) -> Vec<Tree> {
    let data = &goal.data;
    let is_copy = |at: &usize| {
        data.catalog.features[*at].kind.general() == goal.kind
            && goal.misses(&data.columns[*at]) < goal.rows()
    };
    (0..data.columns.len()).filter(is_copy).map(Tree::feature).collect()
}

/// Each difference, sum and product of two features that is right in half of a few rows. Unlike
/// enumeration, this need not know which features are relevant.
fn pairs(probe: &Goal) -> Vec<Tree> {
    let data = &probe.data;
    let rows: Vec<usize> = evenly_spaced(probe.rows(), 8).collect();
    let features = [data.features(Kind::Number), data.features(Kind::Identifier)].concat();
    let mut trees = Vec::new();
    for &a in &features {
        for &b in features.iter().filter(|b| **b != a) {
            let ops =
                if a < b { &[Binary::Sub, Binary::Add, Binary::Mul][..] } else { &[Binary::Sub] };
            for &op in ops {
                let value = |row: usize| op.apply(data.columns[a][row], data.columns[b][row]);
                let mut misses =
                    rows.iter().filter(|&&row| !probe.intervals[row].contains(value(row)));
                if misses.nth(rows.len() / 2).is_none() {
                    trees.push(Tree::binary(op, &Tree::feature(a), &Tree::feature(b)));
                }
            }
        }
    }
    trees.retain(|tree| tree.kind(0, &data.catalog).is_some());
    trees
}

/// The unrounded terms, from the most correlated with the goal to the least.
fn closest<'a>(terms: &'a [Term], goal: &Goal) -> impl Iterator<Item = &'a Term> {
    let columns: Vec<&[f64]> = terms.iter().map(|term| &term.values[..]).collect();
    let ranking = Selection::new(&columns, &goal.middles(), &vec![1.0; goal.rows()]).ranking();
    let is_unrounded =
        |term: &&Term| !matches!(term.tree[0], Node::Unary(Unary::Ceil | Unary::Floor));
    ranking.into_iter().map(|at| &terms[at]).filter(is_unrounded)
}

/// The `limit` terms that divide the goal in far more rows than chance would have it.
fn divisors<'a>(terms: impl Iterator<Item = &'a Term>, goal: &Goal, limit: usize) -> Vec<Tree> {
    if !goal.is_whole_points() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for term in terms {
        // Each row that is divisible saves the bits of the divisor, and each other row costs some.
        let mut saved = -term.tree.bits(&goal.data.catalog);
        for (x, allowed) in term.values.iter().zip(&goal.intervals) {
            let quotient = allowed.low / x;
            if allowed.low == 0.0 {
                continue;
            } else if number::is_whole(*x) && number::is_whole(quotient) && quotient.is_finite() {
                saved += f64::from((x.abs() as u64).ilog2()).min(8.0) - 1.0;
            } else {
                saved -= 1.0;
            }
        }
        if saved > 0.0 {
            found.push((saved, &term.tree));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(limit).map(|(_, tree)| tree.clone()).collect()
}

/// The factor and the base, if the goal's least values are `factor * base^n` for three `n` in a row.
fn geometric_series(goal: &Goal) -> Option<(f64, f64)> {
    let levels = distinct(goal.middles().into_iter().filter(|value| *value > 0.0));
    let ratios: Vec<f64> =
        levels.windows(2).map(|pair| number::rounded(pair[1] / pair[0], 9)).collect();
    let at =
        ratios.windows(2).take(3).position(|pair| pair[0] == pair[1] && pair[0] >= MIN_BASE)?;
    let (mut factor, base) = (number::rounded(levels[at], 12), ratios[at]);
    while factor >= base && number::is_whole(factor / base) {
        factor /= base;
    }
    Some((factor, base))
}

/// `context`, with each piece for its hole at `place`.
fn nested(context: &Tree, place: usize, goal: &Goal, limits: &Limits, rng: &mut Rng) -> Vec<Tree> {
    let Some(inner) = goal.inside(context, place) else { return Vec::new() };
    let rows = inner.bounded_rows();
    if rows.is_empty() {
        return Vec::new();
    }
    let smaller = Limits {
        regions: limits.regions / 4,
        nesting: limits.nesting - 1,
        ..Depth::Quick.limits()
    };
    let mut pieces = search(&inner, &rows, &[], &smaller, rng);
    // A piece with two values is a guard in disguise, and the context would lend it false support.
    pieces.retain(|piece| distinct(inner.data.values(piece)).len() != 2);
    pieces.iter().map(|piece| context.splice(place, piece).simplified()).collect()
}
