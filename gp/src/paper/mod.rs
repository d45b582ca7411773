//! Plain genetic programming, set up as in Faber and Happe, *Systematic Adoption of Genetic
//! Programming for Deriving Software Performance Curves* (2012).
//!
//! Nothing is seeded, solved or polished. Where the paper is silent, this follows its library, ECJ.

mod breed;
mod genome;
mod parameters;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use seffer_model::{Distribution, Rule};
use seffer_proto::Scalar;

use super::data::{Data, Loss};
use super::front::Candidate;
use super::result::Observed;
use super::search::Depth;
use super::tree::{Kind, Tree};
use super::{Fit, Holdout, Stop, Study};
use crate::Table;
use breed::Breeder;
pub use parameters::Parameters;
use rows::Rows;

/// As many evolutions run side by side as have about so many individuals, which bounds memory.
const INDIVIDUALS_AT_ONCE: usize = 32_768;

/// The best individual of all evolutions.
#[derive(Clone, Debug, PartialEq)]
pub struct Evolved {
    /// The formula. Its holdout is the validation set, which chose it among the best of each
    /// generation.
    pub study: Study,
    /// The generation that it comes from; the random one is 0.
    pub generation: usize,
}

/// A target of flags or categories.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the paper's method needs a target of numbers")]
pub struct NotNumeric;

/// The best of a generation.
struct Champion {
    formula: Tree,
    generation: usize,
    /// On the validation set.
    error: f64,
    exact: bool,
}

struct Evolution<'a> {
    breeder: Breeder<'a>,
    population: Vec<Tree>,
    errors: Vec<f64>,
}

/// Evolves formulas for `table`. The result depends on nothing but the first three arguments.
///
/// `watch` is called after each generation with the share of the work that is done. If it breaks,
/// the best formula so far is the result.
///
/// # Errors
/// If the target is not a number.
pub fn evolve(
    table: &Table,
    parameters: &Parameters,
    seed: u64,
    watch: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<Evolved, NotNumeric> {
    let data = Data::new(table);
    if data.target.kind != Kind::Number {
        return Err(NotNumeric);
    }
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let rows = Rows::new(&data, parameters, &mut rng);
    let (best, stop) = restart(&rows, parameters, &mut rng, watch);
    let winner = best.as_ref().map(|best| {
        let mut score = data.scorer().score(&best.formula);
        score.loss = if score.is_exact() { score.loss } else { Loss::Scatter };
        Candidate { tree: best.formula.clone(), score }
    });
    let observed = Observed { data: &data, weights: &table.weights, depth: Depth::Quick };
    let (mut formula, bits) = observed.conclude(winner.as_ref());
    if let (Rule::Noisy { ratio, .. }, Some(best)) = (&mut formula.rule, &best)
        && let Some(plain) = ratios(&best.formula, &data, &table.weights)
    {
        *ratio = plain;
    }
    let holdout = (!rows.kept_back.is_empty())
        .then(|| Holdout { rule: formula.rule.clone(), rows: rows.kept_back });
    let study =
        Study { holdout, ..Study::new(Fit { formula, bits, stop }, winner.as_ref(), &data) };
    Ok(Evolved { study, generation: best.map_or(0, |best| best.generation) })
}

/// Observed over predicted. Scaled to keep the mean, as for a model, these would say little of a
/// formula that is far off for the largest values, which relative errors allow.
fn ratios(formula: &Tree, data: &Data, weights: &[f64]) -> Option<Distribution> {
    let ratios = data.target.values.iter().zip(data.values(formula)).map(|(a, b)| a / b);
    let weighted = ratios.zip(weights).filter(|(ratio, _)| ratio.is_finite());
    Distribution::of(weighted.map(|(ratio, weight)| (Scalar::Number(ratio), *weight)))
}

/// Runs every evolution. They keep in step, so that an exact fit ends them all at the same point
/// for any number of threads.
fn restart(
    rows: &Rows,
    parameters: &Parameters,
    rng: &mut Pcg64Mcg,
    mut watch: impl FnMut(f64) -> ControlFlow<()>,
) -> (Option<Champion>, Stop) {
    let Parameters { functions, generations, .. } = *parameters;
    let count = parameters.restarts.saturating_mul(functions.len());
    let at_once = (INDIVIDUALS_AT_ONCE / parameters.population).clamp(2, 16);
    let (mut best, mut done): (Option<Champion>, _) = (None, 0);
    for first in (0..count).step_by(at_once) {
        let start = |nth: usize| {
            let (set, rng) = (functions[nth % functions.len()], Pcg64Mcg::new(rng.random()));
            let breeder = Breeder::new(parameters, &rows.terminals, set, rng);
            Evolution { breeder, population: Vec::new(), errors: Vec::new() }
        };
        let mut evolutions: Vec<_> = (first..count).take(at_once).map(start).collect();
        for generation in 0..generations {
            let step = |evolution: &mut Evolution| evolution.step(rows, parameters, generation);
            let champions: Vec<_> = evolutions.par_iter_mut().filter_map(step).collect();
            best = best.into_iter().chain(champions).min_by(|a, b| {
                let by_error = b.exact.cmp(&a.exact).then(a.error.total_cmp(&b.error));
                by_error.then(a.formula.len().cmp(&b.formula.len()))
            });
            if best.as_ref().is_some_and(|best| best.exact) {
                return (best, Stop::ExactFit);
            }
            done += evolutions.len();
            if watch(done as f64 / (count as f64 * generations as f64)).is_break() {
                return (best, Stop::Interrupted);
            }
        }
    }
    (best, Stop::OutOfBudget)
}

impl Evolution<'_> {
    /// Breeds and scores a generation. It has no champion if its best cannot serve as a formula.
    fn step(
        &mut self,
        rows: &Rows,
        parameters: &Parameters,
        generation: usize,
    ) -> Option<Champion> {
        self.population = match generation {
            0 => self.breeder.first_generation(),
            _ => self.breeder.next_generation(&self.population, &self.errors),
        };
        let mut subset = rows.subset(&mut self.breeder.rng);
        self.errors =
            self.population.iter().map(|genome| subset.error(genome, parameters.fitness)).collect();
        let (genome, _) = (self.population.iter().zip(&self.errors))
            .min_by(|a, b| a.1.total_cmp(b.1).then(a.0.len().cmp(&b.0.len())))?;
        let formula = rows.terminals.written(genome).filter(|_| rows.is_defined(genome))?;
        let error = rows.validation_error(genome);
        Some(Champion { formula, generation, error, exact: rows.is_exact(genome, error) })
    }
}
