//! Quick curves that seed the other searches: a sum of terms, and a regression tree with a linear
//! formula in each leaf.
//!
//! ```text
//! 0.02 * n * log2(n) + 40
//! if size > 8000 then 0.09 * size else 0.01 * size + 3
//! ```

use super::regression::{Case, Link, Regression};
use super::shape::free_constants;
use super::terms::terms;
use crate::data::{Data, Loss, varies};
use crate::front::Candidate;
use crate::number;
use crate::search::enumerate::{Term, evaluate};
use crate::search::relevant;
use crate::search::{Depth, guard};
use crate::tree::{Kind, Node, Tree};

/// The fewest rows that get a formula of their own.
const MIN_LEAF_ROWS: usize = 4;
/// Features are ranked on this many rows.
const RANKING_ROWS: usize = 128;
/// The significant digits of a coefficient. Later searches add more where they pay.
const DIGITS: i32 = 2;

/// Formulas for the typical value of the target.
pub(crate) fn curves(data: &Data, depth: Depth) -> Vec<Tree> {
    let features = relevant(
        &data.thinned(RANKING_ROWS),
        &data.thinned(RANKING_ROWS).target.values,
        depth.pick(6, 10),
    );
    let linear = best_sum(&evaluate(features.iter().cloned(), data), depth, data);
    let nonlinear = best_sum(&terms(&features, depth, data), depth, data);
    let piecewise = split(&linear, &features, depth.pick(2, 3), data);
    vec![linear.tree, nonlinear.tree, piecewise.tree]
}

/// The sum of some of `terms`, or the constant, that has the best score.
fn best_sum(terms: &[Term], depth: Depth, data: &Data) -> Candidate {
    if !varies(&data.target.values) {
        return scored(data.target.constant(0).into(), data);
    }
    let mut best = scored(Tree::number(number::rounded(data.target.median(), DIGITS)), data);
    let all_rows = [Case::all_rows(data)];
    let regression =
        Regression::new(Link::Identity, terms, &all_rows, data, data.target.scale.knee);
    for sum in regression.sums(depth) {
        let candidate = scored(with_round_constants(regression.formula(&sum)), data);
        if candidate.score.cost() < best.score.cost() {
            best = candidate;
        }
    }
    best
}

fn with_round_constants(mut tree: Tree) -> Tree {
    for at in free_constants(&tree) {
        if let Node::Number(value) = tree[at] {
            tree = tree.with_node(at, Node::Number(number::rounded(value, DIGITS)));
        }
    }
    tree.simplified()
}

fn scored(tree: Tree, data: &Data) -> Candidate {
    Candidate { score: data.scorer().score_among(&tree, &[Loss::Scatter]), tree }
}

/// `whole`, or up to `levels` of guards with a linear formula on each side if that scores better.
fn split(whole: &Candidate, features: &[Tree], levels: usize, data: &Data) -> Candidate {
    if levels == 0 || data.rows() < 2 * MIN_LEAF_ROWS {
        return whole.clone();
    }
    let linear =
        |side: &Data| best_sum(&evaluate(features.iter().cloned(), side), Depth::Quick, side);
    let mut least_cost = whole.score.cost();
    let mut best = None;
    for guard in guards(&whole.tree, data) {
        let holds = data.values(&guard);
        let sides = [1.0, 0.0].map(|side| data.filter(|row| holds[row] == side));
        if sides.iter().any(|side| side.rows() < MIN_LEAF_ROWS) {
            continue;
        }
        let arms = sides.each_ref().map(linear);
        let joined = scored(Tree::if_then_else(&guard, &arms[0].tree, &arms[1].tree), data);
        if joined.score.cost() < least_cost {
            least_cost = joined.score.cost();
            best = Some((guard, sides, arms));
        }
    }
    let Some((guard, sides, arms)) = best else { return whole.clone() };
    let [then, otherwise] =
        [0, 1].map(|at| split(&arms[at], features, levels - 1, &sides[at]).tree);
    scored(Tree::if_then_else(&guard, &then, &otherwise), data)
}

/// The conditions that best tell where `curve` is too low, and where the target is 0.
fn guards(curve: &Tree, data: &Data) -> Vec<Tree> {
    let observed = &data.target.values;
    let predicted = data.values(curve);
    let is_too_low: Vec<_> =
        predicted.iter().zip(observed).map(|(p, y)| f64::from(y > p)).collect();
    let is_zero: Vec<_> = observed.iter().map(|y| f64::from(*y == 0.0)).collect();
    let targets = [is_too_low, is_zero].into_iter().filter(|flags| varies(flags));
    targets
        .filter_map(|flags| guard(&data.with_target(Kind::Flag, &flags)?, Depth::Quick))
        .collect()
}
