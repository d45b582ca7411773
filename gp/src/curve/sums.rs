//! Curves through scattered values: robust sums of terms, with a sum for each side of a guard.

use seffer_model::{Binary, Unary};

use crate::data::{Data, Loss, distinct, varies};
use crate::front::Candidate;
use crate::number;
use crate::search::regression::{self, Selection};
use crate::search::terms::{self, Term};
use crate::search::{Depth, guard, linear};
use crate::tree::{Kind, Node, Tree};

/// The fewest rows that get a curve of their own.
const MIN_ROWS: usize = 4;
const REWEIGHTINGS: usize = 4;

/// Formulas for the typical value, from plain to elaborate.
pub(crate) fn curves(data: &Data, depth: Depth) -> Vec<Tree> {
    let relevant = terms::relevant(&data.thinned(128), depth.pick(3, 5));
    let mut shapes = terms::products(&relevant);
    for x in &relevant {
        shapes.extend(terms::growths(x));
        for knot in knots(x, depth.pick(0, 3), data) {
            shapes.push(Tree::unary(Unary::Hinge, &x.with(Binary::Sub, knot)));
        }
    }
    shapes.extend(terms::combinations(&relevant, depth.pick(&[], &[Binary::Div])));
    let features: Vec<_> = data.features(Kind::Number).into_iter().map(Tree::feature).collect();
    let straight = smooth(&features, data, depth);
    let bent = smooth(&[&features[..], &shapes].concat(), data, depth);
    let used = straight.tree.features().into_iter().map(Tree::feature);
    let pieces = Pieces { shapes: relevant.iter().cloned().chain(used).collect(), depth };
    let split = pieces.split(&straight, data, depth.pick(2, 3));
    vec![straight.tree, bent.tree, split.tree]
}

/// Round values that divide those of `x` into equal parts.
pub(crate) fn knots(x: &Tree, count: usize, data: &Data) -> Vec<f64> {
    let values = distinct(data.values(x));
    let places = (1..=count).map(|nth| nth * values.len() / (count + 1)).filter(|&at| at > 0);
    distinct(places.map(|at| number::simplest(values[at - 1], values[at])))
}

fn judged(tree: Tree, data: &Data) -> Candidate {
    Candidate { score: data.scorer().score_among(&tree, &[Loss::Scatter]), tree }
}

/// Adds terms to a constant for as long as that shortens the description.
fn smooth(shapes: &[Tree], data: &Data, depth: Depth) -> Candidate {
    let mut best = judged(Tree::number(number::rounded(data.target.median(), 2)), data);
    if !varies(&data.target.values) {
        return judged(data.target.constant(0).into(), data);
    }
    let terms = terms::evaluate(shapes.iter().cloned(), data);
    let mut chosen: Vec<usize> = Vec::new();
    while chosen.len() < depth.pick(3, 6).min(data.rows() / 3) {
        let scales = scales(&data.values(&best.tree), data);
        let mut selection = Selection::new(&terms::columns(&terms), &data.target.values, &scales);
        chosen.iter().for_each(|&term| selection.choose(term));
        let mut next = None;
        for term in selection.ranking().into_iter().take(depth.pick(3, 8)) {
            let parts: Vec<_> = chosen.iter().chain([&term]).map(|&at| &terms[at]).collect();
            for sum in [false, true].into_iter().filter_map(|offset| fitted(&parts, offset, data)) {
                if sum.score.cost() < best.score.cost() {
                    (best, next) = (sum, Some(term));
                }
            }
        }
        let Some(term) = next else { break };
        chosen.push(term);
    }
    best
}

/// Row factors under which least squares approximates the least absolute error of logarithms.
fn scales(predicted: &[f64], data: &Data) -> Vec<f64> {
    let scale = |(predicted, observed): (&f64, &f64)| {
        let size = (predicted.abs() + observed.abs()) / 2.0 + data.target.scale.knee;
        1.0 / (size * ((observed - predicted).abs() / size + 0.02).sqrt())
    };
    predicted.iter().zip(&data.target.values).map(scale).collect()
}

fn fitted(terms: &[&Term], with_offset: bool, data: &Data) -> Option<Candidate> {
    let (ones, goal) = (vec![1.0; data.rows()], &data.target.values);
    let offset = with_offset.then_some(&ones[..]);
    let columns: Vec<_> = terms.iter().map(|term| &term.values[..]).chain(offset).collect();
    let (mut predicted, mut coefficients) = (goal.clone(), Vec::new());
    for _ in 0..REWEIGHTINGS {
        coefficients = regression::solve(&columns, goal, &scales(&predicted, data))?;
        predicted.fill(0.0);
        for (column, factor) in columns.iter().zip(&coefficients) {
            predicted.iter_mut().zip(*column).for_each(|(sum, cell)| *sum += factor * cell);
        }
    }
    let mut short = coefficients.iter().map(|coefficient| number::rounded(*coefficient, 2));
    let parts: Vec<_> = terms.iter().zip(&mut short).map(|(term, c)| (c, &term.tree)).collect();
    Some(judged(linear::sum(&parts, short.next().unwrap_or(0.0)), data))
}

/// Fits the sides of guards separately.
struct Pieces {
    shapes: Vec<Tree>,
    depth: Depth,
}

impl Pieces {
    /// `whole`, or up to `levels` of guards with a curve on each side if that is shorter.
    fn split(&self, whole: &Candidate, data: &Data, levels: usize) -> Candidate {
        if levels == 0 || data.rows() < 2 * MIN_ROWS {
            return whole.clone();
        }
        let options = self.guards(&whole.tree, data).into_iter().filter_map(|guard| {
            let holds = data.values(&guard);
            let sides = [1.0, 0.0].map(|side| data.filter(|row| holds[row] == side));
            sides.iter().all(|side| side.rows() >= MIN_ROWS).then_some(())?;
            let curves = sides.each_ref().map(|side| smooth(&self.shapes, side, Depth::Quick));
            let joined = judged(Tree::if_then_else(&guard, &curves[0].tree, &curves[1].tree), data);
            Some((joined.score.cost(), guard, sides, curves))
        });
        match options.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((cost, guard, sides, curves)) if cost < whole.score.cost() => {
                let [a, b] = [0, 1].map(|at| self.split(&curves[at], &sides[at], levels - 1).tree);
                judged(Tree::if_then_else(&guard, &a, &b), data)
            }
            _ => whole.clone(),
        }
    }

    /// Conditions that tell where `curve` is too low or the target 0, and a few plain ones.
    fn guards(&self, curve: &Tree, data: &Data) -> Vec<Tree> {
        let (predicted, observed) = (data.values(curve), &data.target.values);
        let low: Vec<_> = predicted.iter().zip(observed).map(|(p, y)| f64::from(y > p)).collect();
        let zero: Vec<_> = observed.iter().map(|y| f64::from(*y == 0.0)).collect();
        let telling = |flags: &Vec<f64>| guard(&data.with_target(Kind::Flag, flags)?, Depth::Quick);
        let mut guards: Vec<_> =
            [low, zero].iter().filter(|f| varies(f)).filter_map(telling).collect();
        if self.depth == Depth::Deep {
            guards.extend(data.features(Kind::Flag).into_iter().take(4).map(Tree::feature));
            for feature in data.features(Kind::Category).into_iter().take(2) {
                let labels = distinct(data.columns[feature].iter().copied()).into_iter().take(4);
                let is = |label| {
                    Tree::binary(Binary::Equal, &Tree::feature(feature), &Tree::from(label))
                };
                guards.extend(labels.map(|label| is(Node::Category(label as usize))));
            }
            for x in self.shapes.iter().take(1) {
                guards.extend(knots(x, 5, data).into_iter().map(|at| x.with(Binary::Greater, at)));
            }
        }
        guards
    }
}
