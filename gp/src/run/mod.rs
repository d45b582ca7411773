//! The course of one search: which methods run on which rows, and which result is believed.
//!
//! The methods see a sample. A rule that holds there but fails in other rows gets some of those as
//! counterexamples, and the method runs again (counterexample-guided synthesis).

pub(crate) mod long;

use rand::SeedableRng;

use super::curve::curves;
use super::data::{Data, Loss, Split, evenly_spaced, varies};
use super::evolve::semantic;
use super::front::{Candidate, ParetoFront};
use super::polish::{
    polish, with_flat_arms, without_disguised_guards, without_single_row_conditions,
};
use super::result::Observed;
use super::search::{self, Depth};
use super::tree::{Kind, Tree};
use super::{Fit, Progress, Rng, SIGNIFICANCE, Settings, Stop};

/// How often a search is repeated with rows that its result got wrong.
const MAX_REFUTATIONS: usize = 3;
/// How many such rows are added each time.
const COUNTEREXAMPLES: usize = 32;
/// A rule is nearly exact if it misses at most one in this many rows of the sample.
const NEARLY_EXACT: usize = 24;
/// This many of the best new trees are polished, and as many of those that miss the fewest rows.
const POLISHED: usize = 2;
/// How many bits of surprise a guard must hold, beyond those that choose its features.
const LUCK_BITS: f64 = 6.0;
/// An exact formula of at most so many nodes makes the deep searches needless, and evolution.
const SHORT_FOR_DEEP_SEARCH: usize = 5;
const SHORT_FOR_EVOLUTION: usize = 9;

struct Run<'a> {
    data: &'a Data,
    sample: Data,
    held_out: Data,
    /// The rows of the sample, and counterexamples to earlier rules.
    rows: Vec<usize>,
    /// The polished trees, scored on all rows.
    polished: ParetoFront,
    /// All trees, polished or not.
    front: ParetoFront,
    /// The cost that a formula must stay below to be believed.
    max_cost: f64,
    depth: Depth,
}

pub(super) struct Search<'a> {
    pub name: &'a str,
    pub settings: &'a Settings,
    pub progress: Progress<'a>,
}

pub(super) struct Outcome {
    /// The tree that the rows support, if there is one.
    pub best: Option<Candidate>,
    /// Every tree that was the best of its length, polished or not.
    pub front: ParetoFront,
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
        let Self { name, settings, progress } = self;
        if !varies(&data.target.values) {
            let tree = Tree::from(data.target.constant(0));
            let best = Some(data.scorer().candidate(tree));
            return Outcome { best, front: ParetoFront::default(), stop: Stop::ExactFit };
        }
        if data.columns.is_empty() {
            return Outcome { best: None, front: ParetoFront::default(), stop: Stop::Stalled };
        }
        let mut rng = Rng::seed_from_u64(seed(name, settings.seed));
        let Split { sample, held_out } = Split::new(data, settings.depth.pick(192, 256), &mut rng);
        let mut run = Run {
            data,
            sample: data.select(&sample),
            held_out: data.select(&held_out),
            rows: sample,
            polished: ParetoFront::default(),
            front: ParetoFront::default(),
            max_cost: data.target.unexplained_bits() - SIGNIFICANCE,
            depth: settings.depth,
        };
        run.admit(starts.to_vec());
        if settings.seeding {
            run.search_cheaply(Depth::Quick);
            let goes_deep =
                settings.depth == Depth::Deep && !run.is_exact_within(SHORT_FOR_DEEP_SEARCH);
            if goes_deep && progress(0).is_continue() {
                run.search_cheaply(Depth::Deep);
            }
        }
        let stop = run.evolve(settings, progress, &mut rng);
        let stop = if run.is_exact_within(usize::MAX) { Stop::ExactFit } else { stop };
        Outcome { best: run.best().cloned(), front: run.front, stop }
    }
}

impl Outcome {
    /// The trees from which another search may go on.
    pub(super) fn trees(&self) -> Vec<Tree> {
        self.best.iter().map(|best| best.tree.clone()).chain(self.front.trees()).collect()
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
    fn search_cheaply(&mut self, depth: Depth) {
        if !self.data.target.measured {
            self.search_rules(depth);
        }
        if self.data.target.kind == Kind::Number && !self.is_exact_within(usize::MAX) {
            self.admit(curves(&self.sample, depth));
        }
    }

    fn search_rules(&mut self, depth: Depth) {
        let least_cost = |run: &Self| run.polished.best().map(|best| best.score.cost());
        for _ in 0..=MAX_REFUTATIONS {
            let before = least_cost(self);
            self.admit(search::rules(&self.data.select(&self.rows), depth));
            if least_cost(self) == before || !self.add_counterexamples() {
                return;
            }
        }
    }

    fn evolve(&mut self, settings: &Settings, progress: Progress, rng: &mut Rng) -> Stop {
        // No exact formula is waiting to be found in clock readings, and curves grow on their own.
        if self.data.target.measured && settings.seeding {
            return Stop::Stalled;
        }
        let mut budget = settings.evaluations;
        let mut stop = Stop::OutOfBudget;
        while budget > 0 && !self.is_exact_within(SHORT_FOR_EVOLUTION) {
            // A lookup of many categories is too long to breed from.
            if self.best().is_some_and(|best| best.tree.len() > semantic::MAX_NODES) {
                return Stop::Stalled;
            }
            self.fill_sample();
            let seeds: Vec<Tree> = self.polished.trees().chain(self.front.trees()).collect();
            let sample = self.data.select(&self.rows).thinned(search::MAX_ROWS);
            let evolved;
            (evolved, stop) = semantic::run(&sample, &seeds, settings, &mut budget, progress, rng);
            self.admit(evolved);
            if stop != Stop::ExactFit {
                break;
            }
            stop = Stop::Stalled;
            if !self.add_counterexamples() {
                break;
            }
        }
        stop
    }

    /// Once a rule is known to be no luck, no rows need be held out, and its rare cases need them all.
    fn fill_sample(&mut self) {
        if self.best().is_some_and(|best| best.score.loss == Loss::Exceptions) {
            let room = (search::MAX_ROWS - 2 * COUNTEREXAMPLES).saturating_sub(self.rows.len());
            let room = if self.data.rows() <= search::MAX_ROWS { self.data.rows() } else { room };
            self.add_rows(vec![true; self.data.rows()], room);
        }
    }

    /// Adds rows that the best rule gets wrong to the sample, if it is nearly exact there.
    fn add_counterexamples(&mut self) -> bool {
        let Some(best) = self.polished.best() else { return false };
        let is_wrong: Vec<bool> = self.data.hits(&best.tree).iter().map(|hit| !hit).collect();
        let known = self.rows.iter().filter(|&&row| is_wrong[row]).count();
        known <= self.rows.len() / NEARLY_EXACT && self.add_rows(is_wrong, COUNTEREXAMPLES)
    }

    /// Adds up to `limit` of the `wanted` rows that the sample lacks, and says whether there were any.
    fn add_rows(&mut self, mut wanted: Vec<bool>, limit: usize) -> bool {
        for &row in &self.rows {
            wanted[row] = false;
        }
        let new: Vec<usize> = (0..wanted.len()).filter(|&row| wanted[row]).collect();
        self.rows.extend(evenly_spaced(new.len(), limit).map(|at| new[at]));
        !new.is_empty()
    }

    /// Enters `trees` in the front, and polishes the most promising.
    fn admit(&mut self, trees: Vec<Tree>) {
        let mut scorer = self.data.scorer();
        let mut new = ParetoFront::default();
        let mut rules = Vec::new();
        for tree in trees.into_iter().filter(|tree| !tree.features().is_empty()) {
            let score = scorer.score(&tree);
            new.offer(&tree, score);
            self.front.offer(&tree, score);
            if score.loss == Loss::Exceptions && score.misses < self.data.rows() / 2 {
                rules.push(Candidate { tree, score });
            }
        }
        let mut promising: Vec<&Candidate> = new.ranked().iter().take(POLISHED).collect();
        // A rule that exceptions in the sample have led astray may be the best once it is polished.
        if !promising.iter().any(|candidate| candidate.score.is_exact()) {
            rules.retain(|rule| promising.iter().all(|other| other.tree != rule.tree));
            rules.sort_by_key(|rule| rule.score.misses);
            promising.extend(rules.iter().take(POLISHED));
        }
        for Candidate { tree, score } in promising {
            if score.misfit >= self.max_cost {
                continue;
            }
            // Curves are tuned on the sample, which keeps them short and the held-out rows unseen.
            let rows = if score.loss == Loss::Scatter { &self.sample } else { self.data };
            let mut tree = without_single_row_conditions(&polish(tree, rows).tree, self.data);
            if score.loss == Loss::Exceptions {
                tree = without_disguised_guards(&tree, self.data);
            }
            if self.depth == Depth::Deep {
                tree = with_flat_arms(&tree, self.data);
            }
            let score = scorer.score(&tree);
            self.polished.offer(&tree, score);
            self.front.offer(&tree, score);
        }
    }

    /// Whether there is an exact formula of at most so many `nodes`.
    fn is_exact_within(&self, nodes: usize) -> bool {
        self.best().is_some_and(|best| best.score.is_exact() && best.tree.len() <= nodes)
    }

    /// The best candidate that the rows support.
    fn best(&self) -> Option<&Candidate> {
        let is_credible = |candidate: &&Candidate| {
            candidate.score.cost() < self.max_cost
                && !candidate.tree.features().is_empty()
                && !self.could_be_luck(&candidate.tree)
                && self.generalises(candidate)
        };
        self.polished.ranked().iter().find(is_credible)
    }

    /// Whether a few flags have so few orders that one of the features might well match by chance.
    fn could_be_luck(&self, tree: &Tree) -> bool {
        let Data { catalog, target, .. } = self.data;
        let choice: f64 = tree.features().iter().map(|&at| catalog.features[at].bits).sum();
        target.kind == Kind::Flag && target.arrangement_bits() < choice + LUCK_BITS
    }

    /// Whether an inexact formula also beats having none on the groups that were held out.
    fn generalises(&self, Candidate { tree, score }: &Candidate) -> bool {
        let held_out = &self.held_out;
        let misfit = || held_out.scorer().score_among(tree, &[score.loss]).misfit;
        score.is_exact()
            || held_out.rows() == 0
            || misfit() < held_out.target.unexplained_bits() + SIGNIFICANCE
    }
}
