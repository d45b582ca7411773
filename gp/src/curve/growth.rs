//! Stepwise selection: a beam search that extends curves by one part at a time, and prunes the
//! parts that no longer pay for their length.
//!
//! ```text
//! start      7.9 * n^0.83
//! extended   2.4 * n^1.02 + 41
//! pruned     2.6 * n + 40
//! ```

use std::f64::consts::LN_2;

use rayon::prelude::*;
use seffer_model::{Binary, Unary};

use super::extensions::{Extender, Repertoire};
use super::noise::{Curve, NoiseModel};
use super::shape::{breaks, continuous_nodes, free_constants, length};
use super::singularities::Singularities;
use super::tuning::{FEW_STEPS, MANY_STEPS};
use crate::data::Catalog;
use crate::tree::{Node, Tree};

/// Growth ends after this many rounds without a better curve.
const PATIENCE: usize = 2;
/// Scores that differ by less are taken to belong to the same curve.
const SAME_SCORE: f64 = 0.05;
/// For each place in the beam, at most this many curves are pruned.
const PRUNED_PER_PLACE: usize = 3;
/// The reductions of a longer curve are compared after a single step of tuning.
const LONG_NODES: usize = 30;
/// The bits of a break, and of the first part that reads a feature beside those of its name.
const CHOICE_BITS: f64 = 10.0;

#[derive(Clone, Copy)]
pub(super) struct Growth<'a> {
    pub noise: &'a NoiseModel<'a>,
    pub repertoire: Repertoire,
    /// What a bit of a curve's length costs, in bits of misfit.
    pub price: f64,
    pub max_nodes: usize,
    pub rounds: usize,
    /// How many starting points are extended. The beam narrows by one in each round.
    pub width: usize,
}

/// A curve with its score, which is the lower the better.
#[derive(Clone)]
pub(super) struct Scored {
    pub score: f64,
    pub curve: Curve,
}

impl Scored {
    /// The part of the score that is not misfit.
    pub(super) fn formula_bits(&self) -> f64 {
        self.score - self.curve.misfit
    }
}

impl Growth<'_> {
    /// Every curve that enters the beam on the way from `starts`, the best first.
    pub(super) fn grow(&self, starts: Vec<Tree>) -> Vec<Scored> {
        let mut found = Vec::new();
        let mut beam = self.select(starts, self.width, &mut found);
        let Some(first) = beam.first().filter(|_| self.rounds > 0) else { return found };
        let extender = Extender::new(self.noise, &first.curve.tree, self.repertoire);
        let max_constants = self.noise.data.rows() / 2;
        let mut idle_rounds = 0;
        for round in 1..=self.rounds {
            let best_score = found[0].score;
            let extend = |parent: &Scored| extender.extensions(&parent.curve, self.price);
            let mut longer: Vec<_> = beam.iter().flat_map(extend).collect();
            longer.retain(|tree| {
                tree.len() <= self.max_nodes && free_constants(tree).len() <= max_constants
            });
            beam = self.select(longer, self.width.saturating_sub(round).max(1), &mut found);
            idle_rounds =
                if found[0].score < best_score - SAME_SCORE { 0 } else { idle_rounds + 1 };
            if beam.is_empty() || idle_rounds == PATIENCE {
                break;
            }
        }
        found
    }

    /// `trees` after `tune`, the best first. Their scores lack the singularities, which take longer
    /// to find.
    fn ranked(&self, trees: Vec<Tree>, tune: impl Fn(Tree) -> Option<Curve> + Sync) -> Vec<Scored> {
        let curves = trees.into_par_iter().filter_map(&tune);
        let mut ranked: Vec<_> =
            curves.map(|curve| Scored { score: self.description_length(&curve), curve }).collect();
        ranked.sort_by(|a, b| a.score.total_cmp(&b.score));
        ranked.dedup_by(|a, b| a.score - b.score < SAME_SCORE);
        ranked
    }

    /// The best `width` of `trees` once they are tuned and pruned. Curves that are in `found`
    /// are left out, and the others are added to it.
    fn select(&self, trees: Vec<Tree>, width: usize, found: &mut Vec<Scored>) -> Vec<Scored> {
        let tune = |tree| Some(self.noise.with_best_thresholds(self.noise.tuned(tree, FEW_STEPS)?));
        let mut beam: Vec<Scored> = Vec::new();
        for Scored { score, curve } in
            self.ranked(trees, tune).into_iter().take(PRUNED_PER_PLACE * width)
        {
            if beam.get(width - 1).is_some_and(|last| last.score <= score) {
                break;
            }
            let Some(tuned) = self.tuned(curve.tree) else { continue };
            let pruned = self.pruned(tuned);
            if found.iter().all(|known| (known.score - pruned.score).abs() >= SAME_SCORE) {
                insert_sorted(found, pruned.clone());
                insert_sorted(&mut beam, pruned);
            }
        }
        beam.truncate(width);
        beam
    }

    /// `tree` with tuned constants and its score, unless it is undefined in a row.
    pub(super) fn tuned(&self, tree: Tree) -> Option<Scored> {
        self.noise.tuned(tree, MANY_STEPS).map(|curve| self.scored(curve))
    }

    pub(super) fn scored(&self, curve: Curve) -> Scored {
        let mut score = self.description_length(&curve);
        // Corrections are bounded afterwards, so it does not matter what they do beyond the rows.
        if self.repertoire != Repertoire::Corrections {
            score += Singularities::of(&curve.tree, self.noise.data).bits;
        }
        Scored { score, curve }
    }

    fn description_length(&self, Curve { tree, misfit, .. }: &Curve) -> f64 {
        let data = self.noise.data;
        // Corrections are tested as a whole before they are grown in full.
        let choices = match self.repertoire {
            Repertoire::Corrections => 0.0,
            _ => choice_bits(tree, &data.catalog),
        };
        // A fit to few rows looks better than it is. This is the correction of the AICc.
        let constants = free_constants(tree).len() as f64;
        let residual_freedom = (data.rows() as f64 - constants - 1.0).max(0.5);
        let small_sample = constants * (constants + 1.0) / residual_freedom / LN_2;
        misfit
            + self.price * length(tree, &data.catalog)
            + (1.0 - self.price) * choices
            + small_sample
    }

    /// Takes the best reduction for as long as one improves the score.
    fn pruned(&self, mut best: Scored) -> Scored {
        loop {
            let steps = if best.curve.tree.len() > LONG_NODES { 1 } else { 3 };
            let ranked =
                self.ranked(reductions(&best.curve.tree), |tree| self.noise.tuned(tree, steps));
            let mut tuned =
                ranked.into_iter().take(2).filter_map(|less| self.tuned(less.curve.tree));
            match tuned.find(|less| less.score < best.score - SAME_SCORE) {
                Some(less) => best = less,
                None => return best,
            }
        }
    }
}

/// The bits of choosing the features and the places of the breaks and steps. Among so many, some fit by luck,
/// so these bits get no discount.
fn choice_bits(tree: &Tree, catalog: &Catalog) -> f64 {
    let features = tree.features().into_iter().map(|at| catalog.features[at].bits + CHOICE_BITS);
    let is_rounding = |node: &&Node| matches!(node, Node::Unary(Unary::Ceil | Unary::Floor));
    let places = breaks(tree, catalog) + tree.iter().filter(is_rounding).count();
    features.sum::<f64>() + CHOICE_BITS * places as f64
}

fn insert_sorted(curves: &mut Vec<Scored>, curve: Scored) {
    curves.insert(curves.partition_point(|other| other.score <= curve.score), curve);
}

/// The simpler variants of `tree`, and the variant that cannot turn negative.
fn reductions(tree: &Tree) -> Vec<Tree> {
    let mut trees = Vec::new();
    for at in continuous_nodes(tree) {
        trees.extend(replacements(tree, at).iter().map(|part| tree.splice(at, part).simplified()));
    }
    trees.retain(|reduced| !reduced.features().is_empty() || reduced.len() == 1);
    trees.push(Tree::unary(Unary::Hinge, tree).simplified());
    trees
}

/// What may take the place of the subtree at `at`.
fn replacements(tree: &Tree, at: usize) -> Vec<Tree> {
    let operands: Vec<_> = tree.operands(at).map(|operand| tree.subtree(operand)).collect();
    match (tree[at], &operands[..]) {
        (Node::Number(value), _) if value != 1.0 && (value.abs() - 1.0).abs() < 0.1 => {
            vec![Tree::number(value.signum())]
        }
        (Node::Binary(Binary::Pow), [base, exponent]) => match exponent[0] {
            Node::Number(exponent) => orders_of_growth(base, exponent),
            _ => vec![base.clone()],
        },
        // A single constant is unlikely to stand for an arm that needed more.
        (Node::If, [_, a, b]) if a.len() == 1 => vec![b.clone()],
        (Node::If, [_, a, b]) if b.len() == 1 => vec![a.clone()],
        (Node::If, [_, a, b]) => vec![a.clone(), b.clone()],
        (Node::Binary(Binary::Sub), [a, b]) => vec![a.clone(), b.with(Binary::Mul, -1.0)],
        _ => operands,
    }
}

/// The terms without a free constant that are close to `x^exponent`.
fn orders_of_growth(x: &Tree, exponent: f64) -> Vec<Tree> {
    let times_x = |factor: &Tree| Tree::binary(Binary::Mul, x, factor);
    let close = match exponent {
        -1.3..-0.7 => Tree::binary(Binary::Div, &Tree::number(1.0), x),
        0.4..0.6 => Tree::unary(Unary::Sqrt, x),
        1.0..1.3 => times_x(&Tree::unary(Unary::Log2, x)),
        1.7..2.3 => times_x(x),
        2.7..3.3 if exponent != 3.0 => x.with(Binary::Pow, 3.0),
        _ => return vec![x.clone()],
    };
    vec![x.clone(), close]
}
