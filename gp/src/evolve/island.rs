//! One population, bred generation by generation under one loss.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::genes::Genes;
use super::tune::tuned;
use super::{Breeding, repair, variation};
use crate::data::{Data, Loss, Scorer};
use crate::front::{Candidate, ParetoFront};
use crate::polish::polish;
use crate::tree::Tree;

/// One tree in so many lives on into the next generation.
const ELITE: usize = 8;
const MAX_NODES: usize = 64;
/// Length weighs less in breeding than in the final choice, so that a part can be tried before it
/// pays for itself.
const PARSIMONY: f64 = 0.3;
/// The evaluations that a repair is charged.
const REPAIR_COST: u64 = 1024;
/// The evaluations that polishing is charged for each node.
const POLISH_COST: u64 = 4;

pub(super) struct Island<'a> {
    /// Trees that join the next generation.
    pub arrivals: Vec<Tree>,
    pub front: ParetoFront,
    /// Fittest first, no two equally fit.
    population: Vec<Candidate>,
    genes: Genes<'a>,
    scorer: Scorer<'a>,
    loss: Loss,
    breeding: Breeding,
    spent: u64,
}

fn fitness(candidate: &Candidate) -> f64 {
    candidate.score.misfit + PARSIMONY * candidate.score.formula
}

impl<'a> Island<'a> {
    pub(super) fn new(
        data: &'a Data,
        loss: Loss,
        breeding: Breeding,
        seeds: &[Tree],
        rng: Pcg64Mcg,
    ) -> Self {
        let mut genes = Genes::new(data, rng);
        let random = (0..breeding.population).map(|at| genes.tree(data.target.kind, at % 3));
        let arrivals = seeds.iter().cloned().chain(random).collect();
        let (front, population) = (ParetoFront::default(), Vec::new());
        Self { arrivals, front, population, genes, scorer: data.scorer(), loss, breeding, spent: 0 }
    }

    pub(super) fn champion(&self) -> Option<Tree> {
        self.population.first().map(|champion| champion.tree.clone())
    }

    /// Breeds for about so many evaluations, and says how many it took.
    pub(super) fn advance(&mut self, evaluations: u64) -> u64 {
        self.spent = 0;
        let data = self.scorer.data;
        while self.spent < evaluations {
            self.breed();
        }
        // A tree that explains next to nothing has no sound part to build on.
        let promising = |tree: &Candidate| tree.score.misfit < 0.9 * data.target.unexplained_bits();
        let seeks_rule =
            self.loss != Loss::Scatter || data.target.scale.whole && !data.target.measured;
        if self.breeding.repairs && seeks_rule && self.population.first().is_some_and(promising) {
            let patient = self.select().min(self.select());
            for tree in repair::repairs(&self.population[patient].tree, data, &mut self.genes.rng) {
                self.front.offer(&tree, self.scorer.score(&tree));
                self.arrivals.push(tree);
            }
            self.spent += REPAIR_COST;
        }
        if let Some(champion) = self.champion().filter(|_| self.breeding.tuning) {
            self.spent += POLISH_COST * champion.len() as u64;
            let polished = self.evaluate(polish(&tuned(&champion, data).factored(), data).tree);
            self.arrivals.push(polished.tree);
        }
        self.spent
    }

    fn breed(&mut self) {
        let mut trees = std::mem::take(&mut self.arrivals);
        let elite = self.breeding.population / ELITE;
        while trees.len() < self.breeding.population - elite {
            trees.push(self.offspring());
        }
        self.population.truncate(elite);
        for tree in trees {
            let child = self.evaluate(tree);
            self.population.push(child);
        }
        self.population.retain(|candidate| fitness(candidate).is_finite());
        self.population.sort_by(|a, b| fitness(a).total_cmp(&fitness(b)));
        // Equal misfits mostly mean equal values, of which the shortest tree is enough.
        let mut misfits = Vec::new();
        self.population.retain(|candidate| {
            let novel = !misfits.contains(&candidate.score.misfit);
            misfits.push(candidate.score.misfit);
            novel
        });
    }

    fn evaluate(&mut self, tree: Tree) -> Candidate {
        let score = self.scorer.score_among(&tree, &[self.loss]);
        self.spent += 1;
        self.front.offer(&tree, score);
        Candidate { tree, score }
    }

    fn offspring(&mut self) -> Tree {
        if !self.population.is_empty() {
            let (mother, father) = (self.select(), self.select());
            let (mother, father) = (&self.population[mother].tree, &self.population[father].tree);
            let child = match self.genes.rng.random_bool(self.breeding.crossover) {
                true => variation::crossed(mother, father, &mut self.genes),
                false => variation::mutated(mother, &mut self.genes),
            };
            if child.len() <= MAX_NODES && child != *mother {
                return child;
            }
        }
        self.genes.tree(self.scorer.data.target.kind, 2)
    }

    /// The winner of a tournament. The population is sorted, so that is the least index.
    fn select(&mut self) -> usize {
        let entrants = (0..self.breeding.tournament)
            .map(|_| self.genes.rng.random_range(0..self.population.len()));
        entrants.min().unwrap_or(0)
    }
}
