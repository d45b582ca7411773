//! The course of one search: which methods run on which rows, and which result is believed.

pub(crate) mod long;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::data::{Data, Loss, Split, evenly_spaced, varies};
use super::evolve::{self, Plan};
use super::front::{Candidate, ParetoFront};
use super::polish::{polish, with_flat_arms, without_single_row_conditions};
use super::result::Observed;
use super::search::{self, Depth};
use super::tree::{Kind, Tree};
use super::{Fit, SIGNIFICANCE, Settings, Stop, Watch};

/// How often a search is repeated with rows that its result got wrong.
const MAX_REFUTATIONS: usize = 3;
/// How many such rows are added each time.
const COUNTEREXAMPLES: usize = 32;
/// How many bits of surprise a guard must hold, beyond those that choose its features.
const LUCK: f64 = 6.0;
/// An exact formula of at most so many nodes ends the search.
const SETTLED_NODES: usize = 9;
/// Clock readings get this part of the budget: no exact formula is waiting to be found.
const MEASURED_SHARE: u64 = 4;

struct Run<'a> {
    data: &'a Data,
    sample: Data,
    held_out: Data,
    /// The rows of the sample, and counterexamples to earlier rules.
    rows: Vec<usize>,
    /// Scored on all rows.
    front: ParetoFront,
    contenders: ParetoFront,
    /// The cost that a formula must stay below.
    bar: f64,
    depth: Depth,
}

pub(super) struct Search<'a> {
    pub name: &'a str,
    pub settings: &'a Settings,
    pub watch: Watch<'a>,
}

pub(super) struct Outcome {
    /// The tree that the rows support, if there is one.
    pub best: Option<Candidate>,
    /// Every tree that was the best of its length, polished or not.
    pub contenders: ParetoFront,
    pub stop: Stop,
}

impl Search<'_> {
    /// Searches `data`, beginning with the trees in `starts`.
    pub(super) fn run(self, data: &Data, starts: &[Tree]) -> Outcome {
        if data.rows() > long::MAX_ROWS {
            return long::search(self, data, starts);
        }
        self.run_on_all(data, starts)
    }

    /// As `run`, with every candidate judged on all rows.
    pub(super) fn run_on_all(self, data: &Data, starts: &[Tree]) -> Outcome {
        let Self { name, settings, watch } = self;
        if !varies(&data.target.values) {
            let tree = Tree::from(data.target.constant(0));
            let winner = Some(Candidate { score: data.scorer().score(&tree), tree });
            return Outcome {
                best: winner,
                contenders: ParetoFront::default(),
                stop: Stop::ExactFit,
            };
        }
        if data.columns.is_empty() {
            return Outcome { best: None, contenders: ParetoFront::default(), stop: Stop::Stalled };
        }
        let mut rng = Pcg64Mcg::seed_from_u64(seed(name, settings.seed));
        let Split { sample, held_out } = Split::new(data, settings.depth.pick(192, 256), &mut rng);
        let mut run = Run {
            data,
            sample: data.select(&sample),
            held_out: data.select(&held_out),
            rows: sample,
            front: ParetoFront::default(),
            contenders: ParetoFront::default(),
            bar: data.target.unexplained_bits() - SIGNIFICANCE,
            depth: settings.depth,
        };
        run.admit(starts.to_vec());
        if settings.seeding {
            run.seed(Depth::Quick);
            if settings.depth == Depth::Deep && !run.is_settled() && watch(0).is_continue() {
                run.seed(Depth::Deep);
            }
        }
        let stop = run.evolve(settings, watch, &mut rng);
        let stop = if run.is_exact() { Stop::ExactFit } else { stop };
        Outcome { best: run.winner().cloned(), contenders: run.contenders, stop }
    }
}

impl Outcome {
    /// The trees from which another search may go on.
    pub(super) fn trees(&self) -> Vec<Tree> {
        self.best.iter().chain(self.contenders.ranked()).map(|found| found.tree.clone()).collect()
    }

    pub(super) fn conclude(&self, data: &Data, weights: &[f64], settings: &Settings) -> Fit {
        let observed = Observed { data, weights, depth: settings.depth };
        let (formula, bits) = observed.conclude(self.best.as_ref());
        Fit { formula, bits, stop: self.stop }
    }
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
            self.admit(crate::curve::curves(&self.sample, depth));
        }
    }

    /// Searches the sample, and again with counterexamples while a rule holds there but not on all.
    fn seek_rules(&mut self, depth: Depth) {
        for _ in 0..=MAX_REFUTATIONS {
            let before = self.front.best().map(|best| best.score.cost());
            self.admit(search::rules(&self.data.select(&self.rows), depth));
            if self.front.best().map(|best| best.score.cost()) == before || !self.refute() {
                return;
            }
        }
    }

    /// Evolves on the sample, and again with counterexamples while a rule holds there but not on all.
    fn evolve(&mut self, settings: &Settings, watch: Watch, rng: &mut Pcg64Mcg) -> Stop {
        let share = if self.data.target.measured { MEASURED_SHARE } else { 1 };
        let mut breeding = settings.breeding;
        breeding.repairs &= settings.seeding;
        let mut plan = Plan { evaluations: settings.evaluations / share, breeding, watch };
        let mut stop = Stop::OutOfBudget;
        while plan.evaluations > 0 && !self.is_settled() {
            let seeds: Vec<_> = self.front.ranked().iter().map(|seed| seed.tree.clone()).collect();
            let evolved;
            (evolved, stop) = evolve::evolve(&self.data.select(&self.rows), &seeds, &mut plan, rng);
            self.admit(evolved);
            if stop != Stop::ExactFit {
                break;
            }
            stop = Stop::Stalled;
            if !self.refute() {
                break;
            }
        }
        stop
    }

    /// Adds rows that the best rule gets wrong to those searched, if it is nearly exact there.
    fn refute(&mut self) -> bool {
        let Some(best) = self.front.best() else { return false };
        let mut wrong: Vec<_> = self.data.hits(&best.tree).iter().map(|hit| !hit).collect();
        let known = self.rows.iter().filter(|&&row| std::mem::take(&mut wrong[row])).count();
        let unseen: Vec<_> = (0..wrong.len()).filter(|&row| wrong[row]).collect();
        let refuted = !unseen.is_empty() && known <= self.rows.len() / 24;
        if refuted {
            self.rows.extend(evenly_spaced(unseen.len(), COUNTEREXAMPLES).map(|at| unseen[at]));
        }
        refuted
    }

    /// Polishes the most promising of `trees` and enters them in the front.
    fn admit(&mut self, trees: Vec<Tree>) {
        let (mut scorer, mut entrants) = (self.data.scorer(), ParetoFront::default());
        for tree in trees.iter().filter(|tree| !tree.features().is_empty()) {
            let score = scorer.score(tree);
            entrants.offer(tree, score);
            self.contenders.offer(tree, score);
        }
        for Candidate { tree, score } in entrants.ranked().iter().take(2) {
            // Curves are tuned on the sample, which keeps them short and the held-out rows unseen.
            let rows = if score.loss == Loss::Scatter { &self.sample } else { self.data };
            if score.misfit < self.bar {
                let mut tree = without_single_row_conditions(&polish(tree, rows).tree, self.data);
                if self.depth == Depth::Deep {
                    tree = with_flat_arms(&tree, self.data);
                }
                let score = scorer.score(&tree);
                self.front.offer(&tree, score);
                self.contenders.offer(&tree, score);
            }
        }
    }

    fn is_exact(&self) -> bool {
        self.winner().is_some_and(|winner| winner.score.is_exact())
    }

    /// Whether there is an exact formula so short that a shorter one is unlikely.
    fn is_settled(&self) -> bool {
        self.winner()
            .is_some_and(|winner| winner.score.is_exact() && winner.tree.len() <= SETTLED_NODES)
    }

    fn winner(&self) -> Option<&Candidate> {
        let credible = |candidate: &&Candidate| {
            candidate.score.cost() < self.bar
                && !candidate.tree.features().is_empty()
                && !self.could_be_luck(&candidate.tree)
                && self.generalises(candidate)
        };
        self.front.ranked().iter().find(credible)
    }

    /// Whether a few flags have so few orders that one of the features might well match by chance.
    fn could_be_luck(&self, tree: &Tree) -> bool {
        let Data { catalog, target, .. } = self.data;
        let choice: f64 =
            tree.features().iter().map(|&feature| catalog.features[feature].bits).sum();
        target.kind == Kind::Flag && target.arrangement_bits() < choice + LUCK
    }

    /// Whether an inexact formula also beats having none on the groups that were held out.
    fn generalises(&self, Candidate { tree, score }: &Candidate) -> bool {
        let unseen = &self.held_out;
        let misfit = || unseen.scorer().score_among(tree, &[score.loss]).misfit;
        score.is_exact()
            || unseen.rows() == 0
            || misfit() < unseen.target.unexplained_bits() + SIGNIFICANCE
    }
}
