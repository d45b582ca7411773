//! Local improvement of one tree: fewer parts, better thresholds, rounder constants.

use seffer_model::Binary;

use super::data::{Data, Loss, Score, Scorer};
use super::front::Candidate;
use super::number;
use super::tree::{Kind, Node, Tree};

const MAX_PASSES: usize = 3;

struct Polisher<'a> {
    scorer: Scorer<'a>,
    tree: Tree,
    score: Score,
}

/// The best tree near `tree`, under the loss that suits it.
pub(super) fn polish(tree: &Tree, data: &Data) -> Candidate {
    let mut scorer = data.scorer();
    let score = scorer.score(tree);
    let mut polisher = Polisher { scorer, tree: tree.clone(), score };
    for _ in 0..MAX_PASSES {
        let before = polisher.score.cost();
        polisher.attempt(polisher.tree.simplified(), 1.0);
        polisher.visit(Polisher::place_threshold);
        polisher.visit(Polisher::prune);
        polisher.visit(Polisher::adjust_constant);
        if polisher.score.cost() > before - 0.5 {
            break;
        }
    }
    polisher.attempt(polisher.tree.simplified(), 1.0);
    Candidate { score: polisher.scorer.score(&polisher.tree), tree: polisher.tree }
}

/// `tree` without the conditions that single out one row. Some feature sets any row apart, so such a
/// condition would not survive that row being held out.
pub(super) fn without_single_row_conditions(tree: &Tree, data: &Data) -> Tree {
    for at in (0..tree.len()).filter(|&at| tree.kind(at, &data.catalog) == Some(Kind::Flag)) {
        let ([fails, holds], truths) = (outcomes(tree, at, data), data.values(&tree.subtree(at)));
        let mut decided = [0; 2];
        for row in (0..data.rows()).filter(|&row| fails[row] != holds[row]) {
            decided[truths[row] as usize] += 1;
        }
        if decided.contains(&1) && !matches!(tree[at], Node::Bool(_)) {
            let usual = Node::Bool(decided[1] > decided[0]);
            return without_single_row_conditions(&tree.splice(at, &[usual]).simplified(), data);
        }
    }
    tree.clone()
}

/// `tree` with a constant for each arm of an `if` that has one value wherever it is taken.
pub(super) fn with_flat_arms(tree: &Tree, data: &Data) -> Tree {
    let choices = (0..tree.len()).filter(|&at| tree[at] == Node::If);
    let arms = choices.flat_map(|at| tree.operands(at).skip(1));
    let flat = arms.filter(|&arm| tree[arm].arity() > 0).find_map(|arm| {
        (tree.kind(arm, &data.catalog) == Some(Kind::Number)).then_some(())?;
        let marked = data.values(&tree.splice(arm, &[Node::Number(f64::NAN)]));
        let taken = marked.iter().position(|value| value.is_nan())?;
        let flat = tree.splice(arm, &[Node::Number(data.values(&tree.subtree(arm))[taken])]);
        let is_shorter = flat.bits(&data.catalog) < tree.bits(&data.catalog);
        (is_shorter && data.values(&flat) == data.values(tree)).then_some(flat)
    });
    flat.map_or_else(|| tree.clone(), |flat| with_flat_arms(&flat.simplified(), data))
}

/// The values of `tree` if the condition at `at` never holds, and if it always does.
pub(super) fn outcomes(tree: &Tree, at: usize, data: &Data) -> [Vec<f64>; 2] {
    [false, true].map(|truth| data.values(&tree.splice(at, &[Node::Bool(truth)])))
}

impl Polisher<'_> {
    fn visit(&mut self, improve: fn(&mut Self, usize)) {
        let mut at = 0;
        while at < self.tree.len() {
            improve(self, at);
            at += 1;
        }
    }

    /// Takes `tree` unless it costs `slack` bits more than the present one.
    fn attempt(&mut self, tree: Tree, slack: f64) -> bool {
        if tree == self.tree {
            return false;
        }
        let score = self.scorer.score_among(&tree, &[self.score.loss]);
        let better = score.cost() < self.score.cost() + slack;
        if better {
            (self.tree, self.score) = (tree, score);
        }
        better
    }

    fn prune(&mut self, at: usize) {
        let operands: Vec<_> = self.tree.operands(at).map(|at| self.tree.subtree(at)).collect();
        if operands.iter().any(|operand| self.attempt(self.tree.splice(at, operand), 0.0)) {
            self.prune(at);
        }
    }

    fn adjust_constant(&mut self, at: usize) {
        let is_threshold = (0..at).any(|op| self.tree.threshold(op).is_some_and(|t| t.0 == at));
        let (Node::Number(mut value), false) = (self.tree[at], is_threshold) else { return };
        if self.score.loss == Loss::Scatter {
            value = self.descend(at, value);
        }
        let round = (1..=4).map(|digits| number::rounded(value, digits));
        let steps = [value + 1.0, value - 1.0].into_iter().filter(|_| number::is_whole(value));
        for other in round.chain(steps) {
            self.attempt(self.tree.with_node(at, Node::Number(other)), 0.0);
        }
    }

    /// The value for the constant at `at` that fits best, whatever its digits cost.
    fn descend(&mut self, at: usize, mut value: f64) -> f64 {
        let mut least = self.score.misfit;
        for step in [0.3, 0.1, 0.03, 0.01] {
            for factor in [1.0 + step, 1.0 / (1.0 + step)] {
                for _ in 0..4 {
                    let moved = self.tree.with_node(at, Node::Number(value * factor));
                    let misfit = self.scorer.score_among(&moved, &[Loss::Scatter]).misfit;
                    if misfit >= least {
                        break;
                    }
                    (least, value) = (misfit, value * factor);
                }
            }
        }
        value
    }

    fn place_threshold(&mut self, at: usize) {
        let Some((constant, _)) = self.tree.threshold(at) else { return };
        let data = self.scorer.data;
        let target = &data.target;
        let odds = target.cells(&data.values(&self.tree)).map(|cell| cell.share());
        let flag_bits = odds.map(|p| [-libm::log2(1.0 - p), -libm::log2(p)]);
        let cost = |row: usize, value: f64| match self.score.loss {
            Loss::Exceptions => f64::from(!target.is_hit(row, value)),
            Loss::Scatter => target.residual(row, value).abs().min(1e3),
            Loss::Odds => flag_bits[usize::from(value != 0.0)][target.values[row] as usize],
        };
        if let Some(limit) = best_limit(&self.tree, at, data, cost) {
            self.attempt(self.tree.with_node(constant, Node::Number(limit)), 1e-9);
        }
    }
}

/// For the threshold at `at`, the simplest number in the gap that suits the rows best, given the
/// `cost` of a value in a row.
pub(super) fn best_limit(
    tree: &Tree,
    at: usize,
    data: &Data,
    cost: impl Fn(usize, f64) -> f64,
) -> Option<f64> {
    let [mut lower, mut upper] = outcomes(tree, at, data);
    if tree[at] != Node::Binary(Binary::Greater) {
        std::mem::swap(&mut lower, &mut upper);
    }
    // For each row that the comparison matters to: its left side, and what it gains by lying below.
    let sides = data.values(&tree.subtree(at + 1)).into_iter().enumerate();
    let mut stakes: Vec<_> = (sides.filter(|(row, _)| upper[*row] != lower[*row]))
        .map(|(row, side)| (side, cost(row, upper[row]) - cost(row, lower[row])))
        .filter(|(side, gain)| side.is_finite() && *gain != 0.0)
        .collect();
    stakes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut saved, mut best) = (0.0, None);
    for pair in stakes.windows(2) {
        saved += pair[0].1;
        if pair[0].0 < pair[1].0 && best.is_none_or(|(most, _)| saved > most) {
            best = Some((saved, (pair[0].0, pair[1].0)));
        }
    }
    best.map(|(_, (below, above))| number::simplest(below, above))
}
