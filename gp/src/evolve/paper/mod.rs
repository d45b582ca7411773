//! The preset of evolution that is plain genetic programming, set up as in Faber and Happe, *Systematic Adoption of Genetic
//! Programming for Deriving Software Performance Curves* (2012).
//!
//! Nothing is seeded, solved or polished. Where the paper is silent, this follows its library, ECJ.

mod genome;
mod operators;
mod parameters;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use rand::{RngExt, SeedableRng};
use seffer_model::{Distribution, Rule};
use seffer_proto::Scalar;

use crate::data::{Data, Loss};
use crate::front::Candidate;
use crate::result::Observed;
use crate::search::Depth;
use crate::tree::{Kind, Tree};
use crate::{Fit, Holdout, Rng, Stop, Study, Table};
use operators::{Champion, Koza};
pub use parameters::Parameters;
use rows::Rows;

/// As many evolutions run side by side as have about so many individuals, which bounds memory.
const INDIVIDUALS_AT_ONCE: usize = 32_768;

/// The best individual of all evolutions.
#[derive(Clone, Debug, PartialEq)]
pub struct Evolved {
    /// The formula. Its held-out rows are the validation set, which chose it among the best of each
    /// generation.
    pub study: Study,
    /// The generation that it comes from; the random one is 0.
    pub generation: usize,
}

/// A target of flags or categories.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the paper's method needs a target of numbers")]
pub struct NotNumeric;

/// Evolves formulas for `table`. The result depends on nothing but the first three arguments.
///
/// `progress` is called after each generation with the share of the work that is done. If it breaks,
/// the best formula so far is the result.
///
/// # Errors
/// If the target is not a number.
pub fn evolve(
    table: &Table,
    parameters: &Parameters,
    seed: u64,
    progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<Evolved, NotNumeric> {
    let data = Data::new(table);
    if data.target.kind != Kind::Number {
        return Err(NotNumeric);
    }
    let mut rng = Rng::seed_from_u64(seed);
    let rows = Rows::new(&data, parameters, &mut rng);
    let (best, generation, stop) = restart(&rows, parameters, &mut rng, progress);
    let candidate = best.as_ref().map(|best| {
        let mut score = data.scorer().score(&best.formula);
        score.loss = if score.is_exact() { score.loss } else { Loss::Scatter };
        Candidate { tree: best.formula.clone(), score }
    });
    let observed = Observed { data: &data, weights: &table.weights, depth: Depth::Quick };
    let (mut formula, bits) = observed.conclude(candidate.as_ref());
    if let (Rule::Noisy { ratio, .. }, Some(best)) = (&mut formula.rule, &best)
        && let Some(plain) = ratios(&best.formula, &data, &table.weights)
    {
        *ratio = plain;
    }
    let rule = formula.rule.clone();
    let holdout = (!rows.held_out.is_empty()).then_some(Holdout { rule, rows: rows.held_out });
    let study =
        Study { holdout, ..Study::new(Fit { formula, bits, stop }, candidate.as_ref(), &data) };
    Ok(Evolved { study, generation })
}

/// Observed over predicted. Scaled to keep the mean, as for a model, these would say little of a
/// formula that is far off for the largest values, which relative errors allow.
fn ratios(formula: &Tree, data: &Data, weights: &[f64]) -> Option<Distribution> {
    let ratios = data.target.values.iter().zip(data.values(formula)).map(|(a, b)| a / b);
    let weighted = ratios.zip(weights).filter(|(ratio, _)| ratio.is_finite());
    Distribution::of(weighted.map(|(ratio, weight)| (Scalar::Number(ratio), *weight)))
}

/// The best champion of all restarts, and its generation. Each restart is an island of its own.
fn restart(
    rows: &Rows,
    parameters: &Parameters,
    rng: &mut Rng,
    mut progress: impl FnMut(f64) -> ControlFlow<()>,
) -> (Option<Champion>, usize, Stop) {
    let Parameters { functions, generations, .. } = *parameters;
    let count = parameters.restarts.saturating_mul(functions.len());
    let at_once = (INDIVIDUALS_AT_ONCE / parameters.population).clamp(2, 16);
    let rank = |champion: &Champion| (!champion.is_exact, champion.error, champion.formula.len());
    let mut best: Option<Champion> = None;
    let mut best_generation = 0;
    let mut done = 0;
    for first in (0..count).step_by(at_once) {
        let island = |nth: usize| {
            (Koza::new(parameters, rows, functions[nth % functions.len()]), Rng::new(rng.random()))
        };
        let mut generation = 0;
        let islands = (first..count).take(at_once).map(island);
        let stop = super::evolve(islands, &parameters.breeding(), |islands| {
            for island in islands {
                done += 1;
                if let Some(champion) = island.champion.take()
                    && best.as_ref().is_none_or(|best| rank(&champion) < rank(best))
                {
                    best = Some(champion);
                    best_generation = generation;
                }
            }
            generation += 1;
            if best.as_ref().is_some_and(|best| best.is_exact) {
                ControlFlow::Break(Stop::ExactFit)
            } else if progress(f64::from(done) / (count as f64 * generations as f64)).is_break() {
                ControlFlow::Break(Stop::Interrupted)
            } else if generation == generations {
                ControlFlow::Break(Stop::OutOfBudget)
            } else {
                ControlFlow::Continue(())
            }
        });
        if stop != Stop::OutOfBudget {
            return (best, best_generation, stop);
        }
    }
    (best, best_generation, Stop::OutOfBudget)
}
