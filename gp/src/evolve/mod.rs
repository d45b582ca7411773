//! Genetic programming on a fixed number of islands, which meet only between epochs.

mod genes;
mod island;
mod repair;
#[cfg(test)]
mod tests;
mod tune;
mod variation;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::data::Data;
use super::front::ParetoFront;
use super::tree::Tree;
use super::{Stop, Watch};
use island::Island;

const ISLANDS: usize = 4;
/// The evaluations of one island between two repairs.
const STINT: u64 = 512;
/// Islands meet about so often at most, since each meeting leaves threads waiting.
const EPOCHS: u64 = 24;
/// Ctrl-C is noticed only between epochs.
const MAX_EPOCH: u64 = 32 * STINT;
/// Evolution is given up after this part of its budget has passed without progress.
const PATIENCE: u64 = 2;
/// Fewer bits than this are no progress.
const PROGRESS: f64 = 2.0;

pub(super) struct Plan<'a> {
    /// What is left of the budget.
    pub evaluations: u64,
    pub breeding: Breeding,
    pub watch: Watch<'a>,
}

/// What `bench/mechanisms.py` varies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Breeding {
    /// Of one island.
    pub population: usize,
    pub tournament: usize,
    /// The share of children that have two parents.
    pub crossover: f64,
    pub migration: bool,
    /// Whether the cheap searches repair subtrees.
    pub repairs: bool,
    /// Whether champions are pruned and have their constants tuned.
    pub tuning: bool,
}

impl Default for Breeding {
    fn default() -> Self {
        Self {
            population: 64,
            tournament: 3,
            crossover: 0.35,
            migration: true,
            repairs: true,
            tuning: true,
        }
    }
}

/// The Pareto front that evolves from `seeds`, best first.
pub(super) fn evolve(
    data: &Data,
    seeds: &[Tree],
    plan: &mut Plan,
    rng: &mut Pcg64Mcg,
) -> (Vec<Tree>, Stop) {
    let (losses, breeding) = (data.target.losses(), plan.breeding);
    // Islands differ in their loss, so that near misses and partial hits both have a home.
    let settle = |at: usize| {
        let rng = Pcg64Mcg::seed_from_u64(rng.random());
        Island::new(data, losses[at % losses.len()], breeding, seeds, rng)
    };
    let mut islands: Vec<_> = (0..ISLANDS).map(settle).collect();
    let (mut front, mut scorer) = (ParetoFront::default(), data.scorer());
    let patience = plan.evaluations / PATIENCE;
    let epoch = (plan.evaluations / EPOCHS / ISLANDS as u64).min(MAX_EPOCH);
    let seed_costs = seeds.iter().map(|seed| scorer.score(seed).cost());
    let mut record = seed_costs.fold(data.target.unexplained_bits(), f64::min);
    let mut progressed_at = plan.evaluations;
    let stop = loop {
        let share = STINT.min(plan.evaluations.div_ceil(ISLANDS as u64));
        let advance = |island: &mut Island| {
            let (mut spent, mut scorer) = (island.advance(share), data.scorer());
            while spent < epoch {
                spent += island.advance(share);
            }
            let found = island.front.ranked().iter();
            (spent, found.map(|found| (found.tree.clone(), scorer.score(&found.tree))).collect())
        };
        let reports: Vec<(u64, Vec<_>)> =
            islands.par_iter_mut().with_max_len(1).map(advance).collect();
        let spent = reports.iter().map(|(spent, _)| spent).sum();
        plan.evaluations = plan.evaluations.saturating_sub(spent);
        for (tree, score) in reports.iter().flat_map(|(_, found)| found) {
            front.offer(tree, *score);
        }
        if (plan.watch)(spent).is_break() {
            break Stop::Interrupted;
        }
        match front.best().map(|best| best.score) {
            Some(best) if best.cost() < record - PROGRESS => {
                (record, progressed_at) = (best.cost(), plan.evaluations);
            }
            // An exact formula has had one more epoch to become shorter.
            Some(best) if best.is_exact() => break Stop::ExactFit,
            _ if progressed_at - plan.evaluations > patience => break Stop::Stalled,
            _ => {}
        }
        if plan.evaluations == 0 {
            break Stop::OutOfBudget;
        }
        if breeding.migration {
            migrate(&mut islands);
        }
    };
    (front.ranked().iter().map(|found| found.tree.clone()).collect(), stop)
}

/// Each island's champion visits the next island.
fn migrate(islands: &mut [Island]) {
    let mut champions: Vec<_> = islands.iter().map(Island::champion).collect();
    champions.rotate_right(1);
    for (island, champion) in islands.iter_mut().zip(champions) {
        island.arrivals.extend(champion);
    }
}
