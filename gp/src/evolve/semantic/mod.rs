//! The default preset of evolution: semantic genetic programming on typed trees.
//!
//! It starts from the results of the cheap searches, which are often right in some rows or in some
//! factor, and composes them. Once a tree gives every row, it goes on to seek a shorter one, as that
//! is likelier to hold beyond the rows.

mod random;
mod repair;
#[cfg(test)]
mod tests;
mod variation;

use std::ops::ControlFlow;

use foldhash::{HashSet, HashSetExt};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{Individual, Operators, evolve};
use crate::data::{Data, Loss, Scorer};
use crate::front::{Candidate, ParetoFront};
use crate::polish::polish;
use crate::search::Goal;
use crate::search::enumerate::{Term, evaluate, fingerprint};
use crate::settings::Mechanisms;
use crate::tree::{Kind, Tree};
use crate::{Progress, Rng, Settings, Stop};
use random::RandomTrees;
use repair::Repairer;

const ISLANDS: usize = 2;
pub(crate) const MAX_NODES: usize = 100;
/// Length weighs less in breeding than in the final choice, so that a part can be tried before it
/// pays for itself.
const PARSIMONY: f64 = 0.5;
/// The share of mutations and crossovers that solve for a subtree.
const REPAIR_SHARE: f64 = 0.25;
/// The evaluations that a repair is charged, and that polishing is charged for each node.
const REPAIR_COST: u64 = 64;
const POLISH_COST: u64 = 8;
/// The library holds the subtrees of this many individuals, up to this size.
const DONORS: usize = 12;
const MAX_LIBRARY_NODES: usize = 16;
/// A child is a near miss if it loses at most one in this many rows.
const NEAR_MISS: usize = 32;
/// Progress takes this many bits, and this share of those that are still unexplained.
const PROGRESS_BITS: f64 = 1.0;
const PROGRESS_SHARE: f64 = 0.03;
/// Evolution is given up after a stretch without progress: one in this many of the budget's
/// evaluations for each node of the best tree, as a long tree has more places to be wrong in. The
/// nodes count for less the less the tree explains, as the rest is then likely to be noise.
const PATIENCE_SHARE: u64 = 100;
const MIN_PATIENCE_NODES: f64 = 1.5;

struct Semantic<'a> {
    seeds: &'a [Tree],
    mechanisms: Mechanisms,
    goal: &'a Goal<'a>,
    scorer: Scorer<'a>,
    losses: &'a [Loss],
    /// Subtrees of the parents, one for each column of values.
    library: Vec<Term>,
    front: ParetoFront,
    /// The last tree that came out of polishing.
    polished: Option<Tree>,
    /// The evaluations since the last review.
    spent: u64,
}

/// The Pareto front that evolves from `seeds`, best first. What is spent is taken from `budget`.
pub(crate) fn run(
    data: &Data,
    seeds: &[Tree],
    settings: &Settings,
    budget: &mut u64,
    progress: Progress,
    rng: &mut Rng,
) -> (Vec<Tree>, Stop) {
    let goal = Goal::of(data);
    // Beside a rule, a tree that merely comes close in many rows leads away from the exact one.
    let is_rule = |seed: &Tree| {
        let score = data.scorer().score_among(seed, &[Loss::Exceptions]);
        2 * score.misses.min(data.rows()) < data.rows()
            && score.cost() < data.target.unexplained_bits()
    };
    let has_rule = data.target.kind == Kind::Number && seeds.iter().any(is_rule);
    let losses = if has_rule { &[Loss::Exceptions] } else { data.target.losses() };
    let island = |_| {
        let operators = Semantic {
            seeds,
            mechanisms: Mechanisms {
                repairs: settings.mechanisms.repairs && settings.seeding,
                ..settings.mechanisms
            },
            goal: &goal,
            scorer: data.scorer(),
            losses,
            library: Vec::new(),
            front: ParetoFront::default(),
            polished: None,
            spent: 0,
        };
        (operators, Rng::seed_from_u64(rng.random()))
    };
    let mut front = ParetoFront::default();
    let mut record = data.target.unexplained_bits();
    let mut idle = 0;
    let stop = evolve((0..ISLANDS).map(island), &settings.breeding, |islands| {
        let mut spent = 0;
        for island in islands {
            spent += std::mem::take(&mut island.spent);
            for Candidate { tree, score } in island.front.ranked() {
                front.offer(tree, *score);
            }
        }
        *budget = budget.saturating_sub(spent);
        idle += spent;
        let best = front.best();
        if let Some(best) = best
            && record - best.score.cost() > PROGRESS_BITS.max(PROGRESS_SHARE * best.score.misfit)
        {
            record = best.score.cost();
            idle = 0;
        }
        if progress(spent).is_break() {
            ControlFlow::Break(Stop::Interrupted)
        } else if *budget > 0 && idle <= patience(best, settings, data) {
            ControlFlow::Continue(())
        } else if best.is_some_and(|best| best.score.is_exact()) {
            ControlFlow::Break(Stop::ExactFit)
        } else {
            ControlFlow::Break(if *budget == 0 { Stop::OutOfBudget } else { Stop::Stalled })
        }
    });
    (front.trees().collect(), stop)
}

/// The evaluations without progress after which evolution is given up.
fn patience(best: Option<&Candidate>, settings: &Settings, data: &Data) -> u64 {
    if !settings.seeding && !best.is_some_and(|best| best.score.is_exact()) {
        return settings.evaluations / 2;
    }
    let promise = |Candidate { tree, score }: &Candidate| {
        let explained = (1.0 - score.misfit / data.target.unexplained_bits()).max(0.0);
        let weight = if score.loss == Loss::Scatter { 0.5 } else { 1.0 };
        weight * explained * explained * tree.len() as f64
    };
    let nodes = best.map_or(0.0, promise).max(MIN_PATIENCE_NODES);
    ((settings.evaluations / PATIENCE_SHARE) as f64 * nodes) as u64
}

impl Semantic<'_> {
    fn random(&self) -> RandomTrees<'_> {
        RandomTrees { data: self.scorer.data }
    }

    fn repairer(&self) -> Repairer<'_> {
        Repairer { goal: self.goal, library: &self.library }
    }

    fn should_repair(&mut self, rng: &mut Rng) -> bool {
        let should = self.mechanisms.repairs && rng.random_bool(REPAIR_SHARE);
        if should {
            self.spent += REPAIR_COST;
        }
        should
    }

    /// The best of `repaired` that is not `parent`.
    fn best_of(&mut self, repaired: Vec<Tree>, parent: &Tree, rng: &mut Rng) -> Option<Tree> {
        let catalog = &self.goal.data.catalog;
        let trees = repaired.into_iter().map(|tree| tree.simplified());
        let parent_score = self.scorer.score_among(parent, self.losses);
        let mut children = Vec::new();
        for tree in trees.filter(|tree| tree != parent) {
            let score = self.scorer.score_among(&tree, self.losses);
            // A shorter tree that only just misses may need no more than a constant moved.
            let is_near_miss = score.length < parent_score.length - PROGRESS_BITS
                && score.misses > parent_score.misses
                && score.misses - parent_score.misses <= self.goal.rows() / NEAR_MISS;
            if is_near_miss && self.mechanisms.tuning && rng.random_ratio(1, 4) {
                self.spent += POLISH_COST * tree.len() as u64;
                children.push(polish(&tree, self.scorer.data));
            }
            children.push(Candidate { tree, score });
        }
        let best = children.into_iter().min_by(|a, b| a.score.cost().total_cmp(&b.score.cost()))?;
        Some(best.tree.factored(catalog))
    }

    fn fill_library(&mut self, parents: &[Individual], rng: &mut Rng) {
        let data = self.scorer.data;
        let mut subtrees = Vec::new();
        for _ in 0..DONORS {
            // The population is sorted, so the lesser of two positions is the fitter.
            let donor = &parents
                [rng.random_range(0..parents.len()).min(rng.random_range(0..parents.len()))]
            .tree;
            let numbers =
                (0..donor.len()).filter(|&at| donor.kind(at, &data.catalog) == Some(Kind::Number));
            subtrees.extend(numbers.map(|at| donor.subtree(at)));
        }
        subtrees.retain(|subtree| (2..=MAX_LIBRARY_NODES).contains(&subtree.len()));
        subtrees.sort_by_key(|subtree| subtree.len());
        self.spent += subtrees.len() as u64 / 4;
        self.library = evaluate(subtrees, data);
        self.library.shuffle(rng);
    }
}

impl Operators for Semantic<'_> {
    fn first_generation(&mut self, size: usize, rng: &mut Rng) -> Vec<Tree> {
        let random = (0..size).map(|nth| self.random().tree(self.goal.kind, nth % 3, rng));
        self.seeds.iter().cloned().chain(random).collect()
    }

    fn prepare(&mut self, parents: &[Individual], rng: &mut Rng) -> Vec<Tree> {
        if self.mechanisms.library && self.mechanisms.repairs {
            self.fill_library(parents, rng);
        }
        let best = &parents[0].tree;
        if !self.mechanisms.tuning || self.polished.as_ref() == Some(best) {
            return Vec::new();
        }
        self.spent += POLISH_COST * best.len() as u64;
        self.polished = Some(polish(best, self.scorer.data).tree);
        self.polished.iter().cloned().collect()
    }

    fn crossover(&mut self, mother: &Tree, father: &Tree, rng: &mut Rng) -> Vec<Tree> {
        if self.should_repair(rng)
            && let Some(child) =
                self.best_of(self.repairer().merge(mother, father, rng), mother, rng)
        {
            return vec![child];
        }
        vec![variation::crossover(mother, father, self.random(), rng)]
    }

    fn mutate(&mut self, tree: Tree, rng: &mut Rng) -> Tree {
        if self.should_repair(rng)
            && let Some(child) = self.best_of(self.repairer().repair(&tree, rng), &tree, rng)
        {
            return child;
        }
        variation::mutate(&tree, self.random(), rng)
    }

    /// The result is sorted by fitness. Of trees with the same values and length it holds one.
    fn evaluate(
        &mut self,
        children: Vec<Tree>,
        survivors: Vec<Individual>,
        _: &mut Rng,
    ) -> Vec<Individual> {
        let mut population = survivors;
        self.spent += children.len() as u64;
        for tree in children.into_iter().filter(|tree| tree.len() <= MAX_NODES) {
            let score = self.scorer.score_among(&tree, self.losses);
            if score.misfit.is_finite() {
                self.front.offer(&tree, score);
                let errors = self.scorer.data.target.errors(self.scorer.last_values());
                population.push(Individual {
                    tree,
                    fitness: score.misfit + PARSIMONY * score.length,
                    errors,
                });
            }
        }
        population.sort_by(|a, b| a.fitness.total_cmp(&b.fitness));
        let mut seen = HashSet::new();
        population.retain(|individual| seen.insert(fingerprint(&[individual.fitness])));
        population
    }
}
