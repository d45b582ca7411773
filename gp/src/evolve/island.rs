//! One population, and the step from one generation to the next.

use rand::RngExt;

use super::{Breeding, Individual, Operators};
use crate::Rng;
use crate::tree::Tree;

/// How often a mate of equal fitness is drawn again.
const RETRIES: usize = 100;

pub(super) struct Island<O> {
    pub operators: O,
    /// A tree from another island, which joins the next generation.
    pub migrant: Option<Tree>,
    pub population: Vec<Individual>,
    rng: Rng,
}

impl<O: Operators> Island<O> {
    pub(super) fn new(operators: O, rng: Rng) -> Self {
        Self { operators, migrant: None, population: Vec::new(), rng }
    }

    pub(super) fn best(&self) -> Option<Tree> {
        let best = self.population.iter().min_by(|a, b| a.fitness.total_cmp(&b.fitness))?;
        Some(best.tree.clone())
    }

    pub(super) fn breed(&mut self, breeding: &Breeding) {
        let mut children = if self.population.is_empty() {
            self.operators.first_generation(breeding.population, &mut self.rng)
        } else {
            let mut children = self.operators.prepare(&self.population, &mut self.rng);
            children.extend(self.offspring(breeding));
            children
        };
        children.extend(self.migrant.take());
        let survivors = self.survivors(breeding);
        self.population = self.operators.evaluate(children, survivors, &mut self.rng);
    }

    fn offspring(&mut self, breeding: &Breeding) -> Vec<Tree> {
        let Self { operators, population, rng, .. } = self;
        // Each child with the chance that it is mutated.
        let mut children: Vec<(Tree, f64)> = Vec::new();
        while children.len() < breeding.population {
            let mother = &population[breeding.select(population, rng)];
            if !rng.random_bool(breeding.crossover) {
                children.push((mother.tree.clone(), breeding.mutation_of_copies));
                continue;
            }
            let mut father = &population[breeding.select(population, rng)];
            for _ in 0..if breeding.distinct_parents { RETRIES } else { 0 } {
                if father.fitness != mother.fitness {
                    break;
                }
                father = &population[breeding.select(population, rng)];
            }
            let crosses = operators.crossover(&mother.tree, &father.tree, rng);
            children.extend(crosses.into_iter().map(|child| (child, breeding.mutation_of_crosses)));
        }
        children.truncate(breeding.population);
        let mutated = |(child, chance): (Tree, f64)| {
            if chance > 0.0 && rng.random_bool(chance) {
                operators.mutate(child, rng)
            } else {
                child
            }
        };
        children.into_iter().map(mutated).collect()
    }

    /// The fittest individual, and others that are selected as parents are.
    fn survivors(&mut self, breeding: &Breeding) -> Vec<Individual> {
        let mut others = std::mem::take(&mut self.population);
        let mut survivors = Vec::new();
        while survivors.len() < breeding.survivors && !others.is_empty() {
            let by_fitness =
                |a: &usize, b: &usize| others[*a].fitness.total_cmp(&others[*b].fitness);
            let chosen = if survivors.is_empty() {
                (0..others.len()).min_by(by_fitness).unwrap_or(0)
            } else {
                breeding.select(&others, &mut self.rng)
            };
            survivors.push(others.swap_remove(chosen));
        }
        survivors
    }
}
