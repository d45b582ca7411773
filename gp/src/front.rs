//! The Pareto front: the trees that no other beats in both length and misfit.

use super::data::Score;
use super::tree::Tree;

/// A tree with its score.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub tree: Tree,
    pub score: Score,
}

/// Of two equal candidates, it keeps the earlier.
#[derive(Default)]
pub(super) struct ParetoFront(Vec<Candidate>);

impl ParetoFront {
    pub(super) fn offer(&mut self, tree: &Tree, score: Score) {
        let dominates = |a: &Score, b: &Score| a.length <= b.length && a.misfit <= b.misfit;
        if score.cost().is_finite() && !self.0.iter().any(|kept| dominates(&kept.score, &score)) {
            self.0.retain(|kept| !dominates(&score, &kept.score));
            let place = self.0.partition_point(|kept| kept.score.cost() <= score.cost());
            self.0.insert(place, Candidate { tree: tree.clone(), score });
        }
    }

    /// The candidates, from the shortest description to the longest.
    pub(super) fn ranked(&self) -> &[Candidate] {
        &self.0
    }

    pub(super) fn trees(&self) -> impl Iterator<Item = Tree> {
        self.0.iter().map(|candidate| candidate.tree.clone())
    }

    pub(super) fn best(&self) -> Option<&Candidate> {
        self.0.first()
    }
}
