//! The course of one search: which methods run on which rows, and which result is believed.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::data::{Data, Loss, Split, spread, varies};
use super::front::{Candidate, Front};
use super::polish::polish;
use super::search::{self, Depth};
use super::tree::{Kind, Tree};
use super::{SIGNIFICANCE, Settings, Stop};

/// How often a search is repeated with rows that its result got wrong.
const MAX_REFUTATIONS: usize = 3;
/// How many such rows are added each time.
const COUNTEREXAMPLES: usize = 32;

struct Run<'a> {
    data: &'a Data,
    split: Split,
    sample: Data,
    /// Scored on all rows.
    front: Front,
    /// The cost that a formula must stay below.
    bar: f64,
}

/// The tree that the rows support, if there is one.
pub(super) fn search(data: &Data, name: &str, settings: &Settings) -> (Option<Candidate>, Stop) {
    if !varies(&data.target.values) {
        let tree = Tree::from(data.target.constant(0));
        return (Some(Candidate { score: data.judge().score(&tree), tree }), Stop::ExactFit);
    }
    if data.columns.is_empty() {
        return (None, Stop::Stalled);
    }
    let mut rng = Pcg64Mcg::seed_from_u64(seed(name, settings.seed));
    let split = Split::new(data, settings.depth.pick(192, 384), &mut rng);
    let bar = data.target.unexplained_bits() - SIGNIFICANCE;
    let mut run =
        Run { data, sample: data.select(&split.sample), split, front: Front::default(), bar };
    if settings.seeding {
        run.seed(Depth::Quick);
        if settings.depth == Depth::Deep && !run.is_settled() {
            run.seed(Depth::Deep);
        }
    }
    let stop = Stop::OutOfBudget;
    let winner = run.winner().cloned();
    let exact = winner.as_ref().is_some_and(|winner| winner.score.is_exact());
    (winner, if exact { Stop::ExactFit } else { stop })
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
fn seed(name: &str, seed: u64) -> u64 {
    let bytes = seed.to_le_bytes().into_iter().chain(name.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

impl Run<'_> {
    fn seed(&mut self, depth: Depth) {
        if !self.data.target.measured {
            self.seek_rules(depth);
        }
        if self.data.target.kind == Kind::Number && !self.is_exact() {
            self.admit(search::curves(&self.sample, depth));
        }
    }

    /// Searches the sample, and again with counterexamples while a rule holds there but not on all.
    fn seek_rules(&mut self, depth: Depth) {
        let mut rows = self.split.sample.clone();
        for _ in 0..=MAX_REFUTATIONS {
            let sample = self.data.select(&rows);
            self.admit(search::rules(&sample, depth));
            let Some(best) = self.front.best().filter(|best| best.score.loss != Loss::Scatter)
            else {
                return;
            };
            let hits = self.data.hits(&best.tree);
            let unseen: Vec<_> =
                (0..hits.len()).filter(|row| !hits[*row] && !rows.contains(row)).collect();
            let missed = rows.iter().filter(|row| !hits[**row]).count();
            if unseen.is_empty() || missed > rows.len() / 24 {
                return;
            }
            rows.extend(spread(unseen.len(), COUNTEREXAMPLES).map(|at| unseen[at]));
        }
    }

    /// Polishes the most promising of `trees` and enters them in the front.
    fn admit(&mut self, trees: Vec<Tree>) {
        let (mut judge, mut entrants) = (self.data.judge(), Front::default());
        for tree in trees.iter().filter(|tree| !tree.inputs().is_empty()) {
            entrants.offer(tree, judge.score(tree));
        }
        for Candidate { tree, score } in entrants.ranked().iter().take(2) {
            // Curves are tuned on the sample, which keeps them short and the held-out rows unseen.
            let rows = if score.loss == Loss::Scatter { &self.sample } else { self.data };
            if score.misfit < self.bar {
                let tree = polish(tree, rows).tree;
                self.front.offer(&tree, judge.score(&tree));
            }
        }
    }

    fn is_exact(&self) -> bool {
        self.winner().is_some_and(|winner| winner.score.is_exact())
    }

    /// Whether there is an exact formula so short that a shorter one is unlikely.
    fn is_settled(&self) -> bool {
        self.winner().is_some_and(|winner| winner.score.is_exact() && winner.tree.len() <= 9)
    }

    fn winner(&self) -> Option<&Candidate> {
        let credible = |candidate: &&Candidate| {
            candidate.score.cost() < self.bar
                && !candidate.tree.inputs().is_empty()
                && self.generalises(candidate)
        };
        self.front.ranked().iter().find(credible)
    }

    /// Whether an inexact formula also beats having none on the groups that were held out.
    fn generalises(&self, Candidate { tree, score }: &Candidate) -> bool {
        if score.is_exact() || self.split.held_out.is_empty() {
            return true;
        }
        let unseen = self.data.select(&self.split.held_out);
        let misfit = unseen.judge().score_among(tree, &[score.loss]).misfit;
        misfit < unseen.target.unexplained_bits() + SIGNIFICANCE
    }
}
