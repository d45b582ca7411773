//! Finds a formula without conditions that is exact on as many rows as possible.

use seffer_model::{Binary, Unary};

use super::regression::Selection;
use super::terms::{self, Term};
use super::{Depth, linear, rounding};
use crate::data::{Data, distinct};
use crate::number;
use crate::tree::{Evaluator, Kind, Node, Tree};

/// What a row that is hit is taken to save.
const ROW_BITS: f64 = 6.0;
/// However many rows there are, they weigh as so many, lest chance hits pay for an ornament.
const ROWS_WEIGHED: usize = 48;
/// What it is taken to cost that another piece is needed.
const JOIN_BITS: f64 = 8.0;
/// A piece that is exact and this short cannot be bettered by a later search.
const SHORT: f64 = 16.0;

struct Contest<'a> {
    data: &'a Data,
    evaluator: Evaluator,
    best: Tree,
    /// The length of the best tree and of its misses.
    cost: f64,
    misses: usize,
}

/// The piece that describes `data` most briefly; none if even that does not pay for itself.
///
/// `known` pieces compete too. They have been confirmed on rows of their own.
pub(super) fn best(data: &Data, known: &[Tree], depth: Depth) -> Option<Tree> {
    let mode = Tree::from(data.target.mode());
    let (evaluator, cost) = (Evaluator::default(), f64::INFINITY);
    let mut contest = Contest { data, evaluator, best: mode.clone(), cost, misses: usize::MAX };
    contest.enter([mode]);
    contest.enter(copies(data));
    if data.target.kind == Kind::Number && contest.misses > 0 {
        contest.enter(pairings(data));
        contest.compute(&data.thinned(depth.pick(48, 96)), depth);
    }
    contest.enter(known.iter().cloned());
    // A long piece beats a short one that only meets it, or that rounding errors make miss a row.
    let found = data.hits(&contest.best);
    let count = |hits: &[bool]| hits.iter().filter(|hit| **hit).count();
    let is_wider = |hits: &Vec<bool>| {
        let covers = hits.iter().zip(&found).all(|(ours, theirs)| ours >= theirs);
        2 * count(hits) > 3 * count(&found) + 6
            || covers && count(hits) > count(&found).max(ROWS_WEIGHED / 2)
    };
    let wider = known.iter().map(|tree| (data.hits(tree), tree)).filter(|(hits, _)| is_wider(hits));
    if let Some((_, widest)) = wider.rev().max_by_key(|(hits, _)| count(hits)) {
        return Some(widest.clone());
    }
    (contest.misses == 0 || contest.cost < contest.miss_bits(data.rows())).then_some(contest.best)
}

/// Each feature that could be the target.
pub(super) fn copies(data: &Data) -> impl Iterator<Item = Tree> {
    let is_alike = |at: &usize| data.catalog.features[*at].kind.general() == data.target.kind;
    (0..data.columns.len()).filter(is_alike).map(Tree::feature)
}

/// Each difference, sum and product of two features that gives at least half of a few rows. Unlike
/// the larger families, this does not depend on telling first which features are relevant.
fn pairings(data: &Data) -> Vec<Tree> {
    let probe = data.thinned(8);
    let features = [Kind::Number, Kind::Identifier].map(|kind| data.features(kind)).concat();
    let mut trees = Vec::new();
    for (a, b) in features.iter().flat_map(|&a| features.iter().map(move |&b| (a, b))) {
        let (left, right) = (&probe.columns[a], &probe.columns[b]);
        for &op in &[Binary::Sub, Binary::Add, Binary::Mul][..if a < b { 3 } else { 1 }] {
            let misses =
                |row: &usize| !probe.target.is_hit(*row, op.apply(left[*row], right[*row]));
            if a != b && (0..probe.rows()).filter(misses).nth(probe.rows() / 2).is_none() {
                trees.push(Tree::binary(op, &Tree::feature(a), &Tree::feature(b)));
            }
        }
    }
    trees.retain(|tree| tree.kind(0, &data.catalog).is_some());
    trees
}

impl Contest<'_> {
    fn enter(&mut self, trees: impl IntoIterator<Item = Tree>) {
        for tree in trees {
            let misses = self.data.target.misses(self.evaluator.run(
                &tree,
                &self.data.columns,
                self.data.rows(),
            ));
            let missed = self.miss_bits(misses);
            if missed < self.cost {
                let cost = missed + tree.bits(&self.data.catalog);
                if cost < self.cost && self.is_confirmed(&tree) {
                    (self.best, self.cost, self.misses) = (tree, cost, misses);
                }
            }
        }
    }

    fn miss_bits(&self, misses: usize) -> f64 {
        let weight = (ROWS_WEIGHED as f64 / self.data.rows() as f64).min(1.0);
        if misses == 0 { 0.0 } else { JOIN_BITS + ROW_BITS * weight * misses as f64 }
    }

    /// Arithmetic can be bent through as many values as it has operators and fractions, so it must
    /// give more. Otherwise a staircase stands in for a guard, and climbs on beyond the data.
    fn is_confirmed(&self, tree: &Tree) -> bool {
        let hit = self.data.target.values.iter().zip(self.data.hits(tree)).filter(|(_, hit)| *hit);
        let is_freedom = |node: &&Node| match **node {
            Node::Number(constant) => !number::is_whole(constant),
            Node::Unary(op) => !matches!(op, Unary::Ceil | Unary::Floor),
            other => other.arity() > 0,
        };
        distinct(hit.map(|(value, _)| *value)).len() > tree.iter().filter(is_freedom).count()
    }

    /// Tries ever larger families of arithmetic on `probe`, a few of the rows.
    fn compute(&mut self, probe: &Data, depth: Depth) {
        let order = probe.target.rows_by_value().concat();
        let all_rows = vec![1.0; probe.rows()];
        let plain = terms::evaluate(terms::plain(probe), probe);
        self.enter(plain.iter().flat_map(|term| linear::line(term, &order, probe)));
        if self.misses == 0 && self.cost <= SHORT {
            return;
        }
        self.enter(linear::combination(&plain, all_rows.clone(), depth.pick(2, 3), probe));
        let relevant = terms::relevant(probe, depth.pick(5, 8));
        let compounds = terms::evaluate(compounds(&relevant, depth), probe);
        self.enter(compounds.iter().flat_map(|term| linear::line(term, &order, probe)));
        if probe.target.scale.whole {
            let bases = terms::evaluate(relevant.iter().cloned(), probe);
            for term in bases.iter().chain(closest(&compounds, depth.pick(4, 16), probe)) {
                self.enter(rounding::staircases(term, probe));
                self.enter(rounding::remainders(term, probe));
            }
            self.enter(plain.iter().flat_map(|term| rounding::remainders(term, probe)));
        }
        if self.misses > 0 && depth == Depth::Deep {
            let powers = terms::evaluate(powers(&relevant, probe), probe);
            self.enter(powers.iter().flat_map(|term| linear::line(term, &order, probe)));
            for term in plain.iter().filter(|_| probe.target.scale.whole) {
                self.enter(rounding::cycles(term, self.data));
            }
        }
        if self.misses > 0 {
            let products = terms::products(&relevant);
            let polynomial = terms::evaluate(relevant.iter().cloned().chain(products), probe);
            self.enter(linear::combination(&polynomial, all_rows, depth.pick(1, 3), probe));
            for region in regions(&relevant, probe).into_iter().take(depth.pick(6, 32)) {
                self.enter(linear::combination(&polynomial, region, 0, probe));
            }
        }
    }
}

fn compounds(relevant: &[Tree], depth: Depth) -> Vec<Tree> {
    use Binary::{Add, Div, Mod, Mul, Sub};
    let leading = &relevant[..relevant.len().min(depth.pick(3, 5))];
    let mut trees = terms::products(relevant);
    trees.extend(terms::combinations(relevant, &[Add, Sub, Div, Mod]));
    let logs = leading.iter().take(depth.pick(0, 5)).map(|x| Tree::unary(Unary::Log2, x));
    for fraction in terms::combinations(relevant, &[Div]).into_iter().chain(logs) {
        trees.extend([Unary::Ceil, Unary::Floor].map(|op| Tree::unary(op, &fraction)));
    }
    trees.extend(leading.iter().flat_map(terms::growths));
    for inner in terms::combinations(leading, depth.pick(&[Mul], &[Mul, Add, Sub])) {
        trees.extend(leading.iter().map(|outer| Tree::binary(Mul, &inner, outer)));
    }
    trees
}

/// Powers that stay exact, alone and times a feature.
fn powers(relevant: &[Tree], data: &Data) -> Vec<Tree> {
    let leading = &relevant[..relevant.len().min(4)];
    let mut powers: Vec<_> = leading.iter().flat_map(terms::powers).collect();
    powers.retain(|power| data.values(power).iter().all(|value| *value < 1e15));
    let products =
        leading.iter().flat_map(|x| powers.iter().map(move |p| Tree::binary(Binary::Mul, x, p)));
    powers.iter().cloned().chain(products).collect()
}

/// The unrounded terms that go most closely with the target.
fn closest<'a>(terms: &'a [Term], limit: usize, data: &Data) -> impl Iterator<Item = &'a Term> {
    let even = vec![1.0; data.rows()];
    let ranking = Selection::new(&terms::columns(terms), &data.target.values, &even).ranking();
    let unrounded = |term: &&Term| !matches!(term.tree[0], Node::Unary(Unary::Ceil | Unary::Floor));
    ranking.into_iter().map(|at| &terms[at]).filter(unrounded).take(limit)
}

/// Sets of rows, as 0 and 1, that may lie within one piece: those with one value of a flag or
/// category, and those at either end of a number.
fn regions(relevant: &[Tree], data: &Data) -> Vec<Vec<f64>> {
    let mask = |cells: &[f64], keep: &dyn Fn(f64) -> bool| -> Vec<f64> {
        cells.iter().map(|cell| f64::from(keep(*cell))).collect()
    };
    let (mut by_value, mut by_size) = (Vec::new(), Vec::new());
    for feature in [Kind::Flag, Kind::Category].into_iter().flat_map(|kind| data.features(kind)) {
        let cells = &data.columns[feature];
        let values = distinct(cells.iter().copied()).into_iter().take(4);
        by_value.extend(values.map(|value| mask(cells, &|cell| cell == value)));
    }
    for cells in relevant.iter().map(|feature| data.values(feature)) {
        let values = distinct(cells.iter().copied());
        let (low, high) = (values[values.len() / 3], values[values.len() * 2 / 3]);
        by_size.extend([mask(&cells, &|cell| cell <= low), mask(&cells, &|cell| cell >= high)]);
    }
    let later = by_value.split_off(by_value.len().min(4));
    [by_value, by_size, later].concat()
}
