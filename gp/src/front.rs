//! The trees that no other beats in both length and misfit.

use super::data::Score;
use super::tree::Tree;

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub tree: Tree,
    pub score: Score,
}

/// A Pareto front. Of two equal candidates it keeps the earlier.
#[derive(Default)]
pub(super) struct ParetoFront(Vec<Candidate>);

impl ParetoFront {
    pub(super) fn offer(&mut self, tree: &Tree, score: Score) {
        let covers = |a: &Score, b: &Score| a.formula <= b.formula && a.misfit <= b.misfit;
        if score.cost().is_finite() && !self.0.iter().any(|kept| covers(&kept.score, &score)) {
            self.0.retain(|kept| !covers(&score, &kept.score));
            let place = self.0.partition_point(|kept| kept.score.cost() <= score.cost());
            self.0.insert(place, Candidate { tree: tree.clone(), score });
        }
    }

    /// The candidates, from the shortest description to the longest.
    pub(super) fn ranked(&self) -> &[Candidate] {
        &self.0
    }

    pub(super) fn best(&self) -> Option<&Candidate> {
        self.0.first()
    }
}
