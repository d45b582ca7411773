//! A beam search that extends curves one step at a time and prunes what no longer pays.

use rayon::prelude::*;
use seffer_model::{Binary, Unary};

use super::moves::{Parts, Style};
use super::noise_model::{Curve, NoiseModel, constants, quantities};
use super::singularities::Singularities;
use crate::polish::best_limit;
use crate::tree::{Node, Tree};

/// Growth ends after so many rounds without a better curve.
const PATIENCE: usize = 2;
/// Steps of tuning: to compare extensions, and for those that are kept.
const GLANCE: usize = 5;
const SETTLE: usize = 12;

pub(super) struct Grower<'a> {
    pub scatter: &'a NoiseModel<'a>,
    /// What a bit of a curve's length costs, in bits of misfit.
    pub price: f64,
    pub max_nodes: usize,
    pub rounds: usize,
    pub width: usize,
    pub style: Style,
}

/// A curve with its misfit, length and singularities in one figure.
#[derive(Clone)]
pub(super) struct Priced {
    pub cost: f64,
    pub curve: Curve,
}

impl Grower<'_> {
    /// The cheapest curve that grows from `starts`, unless none of them is defined on all rows.
    fn grow(&self, starts: &[Tree]) -> Option<Priced> {
        let mut seen = Vec::new();
        let mut beam = self.select(starts.to_vec(), &mut seen);
        let (mut best, mut idle) = (beam.first()?.clone(), 0);
        let parts =
            (self.rounds > 0).then(|| Parts::new(self.scatter, &best.curve.tree, self.style));
        for parts in parts.iter().cycle().take(self.rounds) {
            let extend = |kept: &Priced| parts.extensions(&kept.curve, self.scatter, self.price);
            let mut longer: Vec<_> = beam.iter().flat_map(extend).collect();
            let max_constants = self.scatter.data.rows() / 2;
            longer.retain(|t| t.len() <= self.max_nodes && constants(t).len() <= max_constants);
            beam = self.select(longer, &mut seen);
            match beam.first() {
                Some(first) if first.cost < best.cost - 0.1 => (best, idle) = (first.clone(), 0),
                Some(_) if idle + 1 < PATIENCE => idle += 1,
                _ => break,
            }
        }
        Some(best)
    }

    /// The better of what grows from `starts` and from a constant, which shares none of their faults.
    pub(super) fn grow_twice(&self, starts: &[Tree]) -> Option<Priced> {
        let constant = Tree::number(self.scatter.data.target.median());
        let (fresh, grown) = rayon::join(|| self.grow(&[constant]), || self.grow(starts));
        [fresh, grown].into_iter().flatten().min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    /// The best of `trees` once they are tuned and pruned, without those whose cost was `seen`.
    fn select(&self, trees: Vec<Tree>, seen: &mut Vec<f64>) -> Vec<Priced> {
        let tuned = trees.into_par_iter().filter_map(|tree| self.scatter.tuned(tree, GLANCE));
        let mut tuned: Vec<_> =
            tuned.map(|curve| self.placed(curve)).map(|curve| (self.cost(&curve), curve)).collect();
        tuned.sort_by(|a, b| a.0.total_cmp(&b.0));
        tuned.dedup_by(|a, b| a.0 - b.0 < 0.01);
        let mut beam: Vec<Priced> = Vec::new();
        for (cost, curve) in tuned.into_iter().take(4 * self.width) {
            if beam.get(self.width - 1).is_some_and(|last| last.cost <= cost) {
                break;
            }
            let settled = self.scatter.tuned(curve.tree.clone(), SETTLE).unwrap_or(curve);
            let priced = self.pruned(self.priced(settled));
            if !seen.iter().any(|cost| (cost - priced.cost).abs() < 0.05) {
                seen.push(priced.cost);
                beam.insert(beam.partition_point(|kept| kept.cost <= priced.cost), priced);
            }
        }
        beam.truncate(self.width);
        beam
    }

    /// The cost without singularities, which take longer to find.
    fn cost(&self, Curve { tree, misfit, .. }: &Curve) -> f64 {
        misfit + self.price * self.scatter.length(tree) + self.scatter.optimism(tree)
    }

    pub(super) fn priced(&self, curve: Curve) -> Priced {
        Priced {
            cost: self.cost(&curve) + Singularities::of(&curve.tree, self.scatter.data).bits,
            curve,
        }
    }

    /// `curve` with each threshold where the rows want it.
    pub(super) fn placed(&self, mut curve: Curve) -> Curve {
        let data = self.scatter.data;
        for at in 0..curve.tree.len() {
            let Some((constant, limit)) = curve.tree.threshold(at) else { continue };
            let is_binary = |feature: usize| data.catalog.features[feature].threshold_bits == 0.0;
            if matches!(curve.tree[at + 1], Node::Feature(feature) if is_binary(feature)) {
                continue;
            }
            let cost = |row, value| self.scatter.row_cost(&curve, row, value);
            let moved = best_limit(&curve.tree, at, data, cost).filter(|better| *better != limit);
            let moved = moved.map(|limit| curve.tree.with_node(constant, Node::Number(limit)));
            let moved = moved.and_then(|tree| self.scatter.tuned(tree, 2));
            curve = moved.filter(|moved| moved.misfit <= curve.misfit).unwrap_or(curve);
        }
        curve
    }

    /// Takes the best reduction for as long as one pays.
    fn pruned(&self, mut best: Priced) -> Priced {
        loop {
            let glance = |tree| {
                let curve =
                    self.scatter.tuned(tree, if best.curve.tree.len() > 30 { 1 } else { 4 })?;
                Some((self.cost(&curve), curve))
            };
            let mut reduced: Vec<_> =
                reductions(&best.curve.tree).into_par_iter().filter_map(glance).collect();
            reduced.sort_by(|a, b| a.0.total_cmp(&b.0));
            let settled = (reduced.into_iter().take(2))
                .filter_map(|(_, curve)| self.scatter.tuned(curve.tree, SETTLE))
                .filter(|curve| self.cost(curve) < best.cost);
            match settled.map(|curve| self.priced(curve)).find(|less| less.cost < best.cost - 0.01)
            {
                Some(less) => best = less,
                None => return best,
            }
        }
    }
}

/// `tree` with an operand in place of its operation, with a 1 for a constant near it, or kept from
/// turning negative.
fn reductions(tree: &Tree) -> Vec<Tree> {
    let mut trees = Vec::new();
    for at in quantities(tree) {
        let operands: Vec<_> = tree.operands(at).collect();
        let is_leaf = |operand: &usize| tree[*operand].arity() == 0;
        let kept = match (tree[at], &operands[..]) {
            (Node::Number(value), _) if value != 1.0 && (value.abs() - 1.0).abs() < 0.1 => {
                trees.push(tree.with_node(at, Node::Number(value.signum())).simplified());
                continue;
            }
            (Node::Binary(Binary::Pow), &[base, exponent]) => {
                if let Node::Number(power) = tree[exponent] {
                    trees.extend(
                        named_power(&tree.subtree(base), power).map(|p| tree.splice(at, &p)),
                    );
                }
                vec![base]
            }
            // An arm can stand for both only if the other is not elaborate.
            (Node::If, &[_, a, b]) if is_leaf(&a) || is_leaf(&b) => {
                vec![if is_leaf(&a) { b } else { a }]
            }
            (Node::If, &[_, a, b]) => vec![a, b],
            _ => operands,
        };
        trees.extend(kept.into_iter().map(|operand| tree.splice(at, &tree.subtree(operand))));
    }
    trees.retain(|reduced| !reduced.features().is_empty() || reduced.len() == 1);
    trees.push(Tree::unary(Unary::Hinge, tree));
    trees
}

/// The order of growth without a constant that `x^power` is close to.
fn named_power(x: &Tree, power: f64) -> Option<Tree> {
    match power {
        -1.3..-0.7 => Some(Tree::binary(Binary::Div, &Tree::number(1.0), x)),
        0.4..0.6 => Some(Tree::unary(Unary::Sqrt, x)),
        1.0..1.3 => Some(Tree::binary(Binary::Mul, x, &Tree::unary(Unary::Log2, x))),
        1.7..2.3 => Some(Tree::binary(Binary::Mul, x, x)),
        _ => None,
    }
}
