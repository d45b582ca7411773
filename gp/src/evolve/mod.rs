//! The one evolutionary loop: populations on islands are bred in step, a generation at a time.
//!
//! A preset supplies the [`Operators`] and the [`Breeding`] parameters:
//!
//! ```text
//!              first generation        selection    variation
//! semantic     the cheap searches      lexicase     solves subtrees for what they must give
//! paper        ramped half-and-half    tournament   subtree crossover, mutation of constants
//! ```

mod island;
pub mod paper;
mod selection;
pub(crate) mod semantic;

use std::ops::ControlFlow;

use rayon::prelude::*;

use crate::tree::Tree;
use crate::{Rng, Stop};
use island::Island;
pub(crate) use selection::Selection;

/// A member of a population.
#[derive(Clone)]
pub(crate) struct Individual {
    pub tree: Tree,
    /// Lower is better.
    pub fitness: f64,
    /// How far it is off in each row, for lexicase selection.
    pub errors: Vec<u8>,
}

/// How a generation comes from the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Breeding {
    /// The children of one generation on one island.
    pub population: usize,
    /// The parents that live on beside them.
    pub survivors: usize,
    pub selection: Selection,
    /// The size of a tournament, which also breaks the ties of lexicase selection.
    pub tournament: usize,
    /// The chance that a parent is crossed with another, rather than copied.
    pub crossover: f64,
    /// Whether a mate must have another fitness than its partner.
    pub distinct_parents: bool,
    /// The chance that a copy is mutated, and that a child of two parents is.
    pub mutation_of_copies: f64,
    pub mutation_of_crosses: f64,
    /// Whether each island's best individual visits the next island after every generation.
    pub migration: bool,
}

/// How trees are made and judged. Each island has its own.
pub(crate) trait Operators: Send {
    fn first_generation(&mut self, size: usize, rng: &mut Rng) -> Vec<Tree>;

    /// Looks at the parents before they breed, and may add children of its own.
    fn prepare(&mut self, _parents: &[Individual], _rng: &mut Rng) -> Vec<Tree> {
        Vec::new()
    }

    fn crossover(&mut self, mother: &Tree, father: &Tree, rng: &mut Rng) -> Vec<Tree>;

    fn mutate(&mut self, tree: Tree, rng: &mut Rng) -> Tree;

    /// The next population, from the `children` and the parents that live on.
    fn evaluate(
        &mut self,
        children: Vec<Tree>,
        survivors: Vec<Individual>,
        rng: &mut Rng,
    ) -> Vec<Individual>;
}

/// Breeds an island for each of the `operators`, until `review` stops it after some generation.
///
/// Each island has its own random numbers, so the result is the same for any number of threads.
fn evolve<O: Operators>(
    operators: impl IntoIterator<Item = (O, Rng)>,
    breeding: &Breeding,
    mut review: impl FnMut(&mut dyn Iterator<Item = &mut O>) -> ControlFlow<Stop>,
) -> Stop {
    let mut islands: Vec<Island<O>> =
        operators.into_iter().map(|(operators, rng)| Island::new(operators, rng)).collect();
    loop {
        islands.par_iter_mut().with_max_len(1).for_each(|island| island.breed(breeding));
        if let ControlFlow::Break(stop) = review(&mut islands.iter_mut().map(|i| &mut i.operators))
        {
            return stop;
        }
        if breeding.migration {
            let mut migrants: Vec<Option<Tree>> = islands.iter().map(Island::best).collect();
            migrants.rotate_right(1);
            for (island, migrant) in islands.iter_mut().zip(migrants) {
                island.migrant = migrant;
            }
        }
    }
}
