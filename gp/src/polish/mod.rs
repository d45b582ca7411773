//! Local search around one tree: fewer parts, better thresholds and rounder constants.

mod unsupported;

use seffer_model::Binary;

use crate::data::{Data, Loss, Scorer};
use crate::front::Candidate;
use crate::number;
use crate::search::Goal;
use crate::tree::{Node, Tree};
pub(crate) use unsupported::{
    with_flat_arms, without_disguised_guards, without_single_row_conditions,
};

const MAX_PASSES: usize = 3;
/// A simplified tree reads better, which is worth this many bits.
const SIMPLIFICATION_BITS: f64 = 1.0;

struct LocalSearch<'a> {
    scorer: Scorer<'a>,
    best: Candidate,
}

/// The best tree near `tree`, under the loss that suits it.
pub(super) fn polish(tree: &Tree, data: &Data) -> Candidate {
    let mut scorer = data.scorer();
    let mut search = LocalSearch { best: scorer.candidate(tree.clone()), scorer };
    for _ in 0..MAX_PASSES {
        let before = search.best.score.cost();
        search.attempt(search.best.tree.simplified(), SIMPLIFICATION_BITS);
        search.visit(LocalSearch::place_threshold);
        search.visit(LocalSearch::prune);
        search.visit(LocalSearch::adjust_constant);
        search.attempt(search.best.tree.factored(&data.catalog), 0.0);
        if search.best.score.cost() > before - 0.5 {
            break;
        }
    }
    search.attempt(search.best.tree.simplified(), SIMPLIFICATION_BITS);
    search.scorer.candidate(search.best.tree)
}

impl LocalSearch<'_> {
    /// Calls `improve` for each place, from the last to the first. A bad part thus goes before its
    /// parent is judged by it, and a change moves no place that is still to come.
    fn visit(&mut self, improve: fn(&mut Self, usize)) {
        for at in (0..self.best.tree.len()).rev() {
            improve(self, at);
        }
    }

    /// Takes `tree` unless it costs `slack` bits more than the best one.
    fn attempt(&mut self, tree: Tree, slack: f64) -> bool {
        if tree == self.best.tree {
            return false;
        }
        let score = self.scorer.score_among(&tree, &[self.best.score.loss]);
        let is_better = score.cost() < self.best.score.cost() + slack;
        if is_better {
            self.best = Candidate { tree, score };
        }
        is_better
    }

    fn attempt_constant(&mut self, at: usize, value: f64) {
        self.attempt(self.best.tree.with_node(at, Node::Number(value)), 0.0);
    }

    /// Replaces the operation at `at` with one of its operands.
    fn prune(&mut self, at: usize) {
        let operands: Vec<Tree> = self.best.tree.subtree(at).children().collect();
        if operands.iter().any(|operand| self.attempt(self.best.tree.splice(at, operand), 0.0)) {
            self.prune(at);
        }
    }

    fn adjust_constant(&mut self, at: usize) {
        let tree = &self.best.tree;
        let Node::Number(mut value) = tree[at] else { return };
        if (0..at).any(|op| tree.threshold(op).is_some_and(|(place, _)| place == at)) {
            return;
        }
        if self.best.score.loss == Loss::Scatter {
            value = self.descend(at, value);
        } else if let Some(goal) = Goal::of(self.scorer.data).inside(tree, at)
            && let Node::Number(solved) = goal.constant()[0]
        {
            self.attempt_constant(at, solved);
            return;
        }
        for digits in 1..=4 {
            self.attempt_constant(at, number::rounded(value, digits));
        }
        if number::is_whole(value) {
            self.attempt_constant(at, value + 1.0);
            self.attempt_constant(at, value - 1.0);
        }
    }

    /// The value for the constant at `at` that fits best, whatever its digits cost.
    fn descend(&mut self, at: usize, mut value: f64) -> f64 {
        let mut least = self.best.score.misfit;
        for step in [0.3, 0.1, 0.03, 0.01] {
            for factor in [1.0 + step, 1.0 / (1.0 + step)] {
                for _ in 0..4 {
                    let moved = self.best.tree.with_node(at, Node::Number(value * factor));
                    let misfit = self.scorer.score_among(&moved, &[Loss::Scatter]).misfit;
                    if misfit >= least {
                        break;
                    }
                    least = misfit;
                    value *= factor;
                }
            }
        }
        value
    }

    fn place_threshold(&mut self, at: usize) {
        let Candidate { tree, score } = &self.best;
        let Some((constant, _)) = tree.threshold(at) else { return };
        let data = self.scorer.data;
        let target = &data.target;
        let shares = target.cells(&data.values(tree)).map(|counts| counts.share());
        let flag_bits = shares.map(|share| [-libm::log2(1.0 - share), -libm::log2(share)]);
        let cost = |row: usize, value: f64| match score.loss {
            Loss::Exceptions => f64::from(!target.is_hit(row, value)),
            Loss::Scatter => target.residual(row, value).abs().min(1e3),
            Loss::Odds => flag_bits[usize::from(value != 0.0)][target.values[row] as usize],
        };
        if let Some(threshold) = best_threshold(tree, at, data, cost) {
            self.attempt(tree.with_node(constant, Node::Number(threshold)), 1e-9);
        }
    }
}

/// For the threshold at `at`, the simplest number in the gap that suits the rows best, given the
/// `cost` of a value in a row.
pub(super) fn best_threshold(
    tree: &Tree,
    at: usize,
    data: &Data,
    cost: impl Fn(usize, f64) -> f64,
) -> Option<f64> {
    let [mut if_below, mut if_above] = data.outcomes(tree, at);
    if tree[at] != Node::Binary(Binary::Greater) {
        std::mem::swap(&mut if_below, &mut if_above);
    }
    // For each row that the comparison decides: its left side, and what it gains by lying below.
    let mut gains = Vec::new();
    for (row, left) in data.values(&tree.subtree(at + 1)).into_iter().enumerate() {
        if if_above[row] != if_below[row] && left.is_finite() {
            gains.push((left, cost(row, if_above[row]) - cost(row, if_below[row])));
        }
    }
    gains.retain(|(_, gain)| *gain != 0.0);
    gains.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    let mut best = None;
    for &[(below, gain), (above, _)] in gains.array_windows() {
        total += gain;
        if below < above && best.is_none_or(|(most, _)| total > most) {
            best = Some((total, (below, above)));
        }
    }
    best.map(|(_, (below, above))| number::simplest(below, above))
}
