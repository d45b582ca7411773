//! Chooses parents.
//!
//! A tournament takes the fittest of a few individuals. Lexicase selection (Spector, 2012) keeps the
//! individuals that are best in one random row, of those the best in another row, and so on. So it
//! also picks a tree that is wrong in most rows, but right where no other is:
//!
//! ```text
//! errors in rows    1  2  3  4
//! 2 * n             0  0  0  9     wins a tournament
//! 7                 9  9  9  0     wins if row 4 is drawn first
//! ```

use rand::RngExt;

use super::{Breeding, Individual};
use crate::Rng;

/// Lexicase selection looks at no more rows than this (down-sampled lexicase selection).
const MAX_ROWS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Selection {
    Tournament,
    Lexicase,
}

impl Breeding {
    /// The position of a parent in `population`, which is not empty.
    pub(super) fn select(&self, population: &[Individual], rng: &mut Rng) -> usize {
        if self.selection == Selection::Tournament {
            return self.tournament(population, |rng| rng.random_range(0..population.len()), rng);
        }
        let mut left: Vec<usize> = (0..population.len()).collect();
        for _ in 0..MAX_ROWS {
            if let [only] = left[..] {
                return only;
            }
            let row = rng.random_range(0..population[0].errors.len());
            let least = left.iter().map(|&at| population[at].errors[row]).min();
            left.retain(|&at| Some(population[at].errors[row]) == least);
        }
        self.tournament(population, |rng| left[rng.random_range(0..left.len())], rng)
    }

    fn tournament(
        &self,
        population: &[Individual],
        draw: impl Fn(&mut Rng) -> usize,
        rng: &mut Rng,
    ) -> usize {
        let drawn = (0..self.tournament).map(|_| draw(rng));
        drawn.min_by(|a, b| population[*a].fitness.total_cmp(&population[*b].fitness)).unwrap_or(0)
    }
}
