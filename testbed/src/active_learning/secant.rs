//! Changes one parameter of a test case until a term of the model has a wanted value.
//!
//! The term may depend on the parameter in any way, for example through another service's reply, so
//! the secant method searches for the parameter's value in simulations.
//!
//! ```text
//! target: len(compress.reply.data) = 600
//! len(file) = 1000 gives 400, and 1200 gives 480; the line through both leads to 1500
//! ```

use seffer_proto::Scalar;

use super::decisions::ConstantId;
use super::simulation::{Simulation, Simulator};
use crate::inputs::{InputParameter, TestCase};

/// This many parameters of a test case are tried, each for this many steps.
const MAX_PARAMETERS: usize = 32;
const MAX_STEPS: usize = 6;

/// A value that the term of a constant is to take.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) constant: ConstantId,
    pub(super) term: f64,
    pub(super) tolerance: f64,
}

impl Target {
    fn is_met_by(&self, term: f64) -> bool {
        (term - self.term).abs() <= self.tolerance
    }

    /// Of the values that the term takes in `simulation`, returns the one nearest to the target.
    pub(super) fn nearest(&self, simulation: &Simulation) -> Option<f64> {
        let terms = simulation.terms.get(&self.constant)?.iter().copied();
        terms.min_by(|a, b| (a - self.term).abs().total_cmp(&(b - self.term).abs()))
    }

    /// The variants of `start` that meet the target, also when the model's chances fall otherwise.
    pub(super) fn solutions(
        self,
        simulator: &Simulator,
        start: &TestCase,
    ) -> impl Iterator<Item = TestCase> {
        let start = simulator.run(start.clone());
        let nearest = self.nearest(&start);
        let mut parameters = start.parameters.clone();
        parameters.retain(|(p, _)| simulator.space.variable(p.variable).bounds().is_some());
        // Most terms are copies of a parameter, and most others depend on one outside all lists.
        parameters.sort_by_key(|(p, value)| (Some(value.number()) != nearest, p.positions.len()));
        parameters.truncate(MAX_PARAMETERS);
        let solve = move |(parameter, value): (_, Scalar)| {
            self.solve(simulator, &start, &parameter, value.number())
        };
        parameters.into_iter().filter_map(solve).filter(move |case| {
            let again = [1, 2].map(|seed| simulator.run_in(simulator.model, case.clone(), seed));
            again.iter().filter_map(|other| self.nearest(other)).all(|term| self.is_met_by(term))
        })
    }

    /// Searches for a value of `parameter`, which is `last_x` in `start`, that meets the target.
    fn solve(
        &self,
        simulator: &Simulator,
        start: &Simulation,
        parameter: &InputParameter,
        mut last_x: f64,
    ) -> Option<TestCase> {
        let spec = simulator.space.variable(parameter.variable);
        let (min, max) = spec.bounds()?;
        let allowed = |x: f64| spec.round(x).clamp(min, max);
        let mut x = allowed(last_x + self.term - self.nearest(start)?);
        if x == last_x {
            x = allowed(if x < max { x + 1.0 } else { x - 1.0 });
        }
        let mut last_terms = start.terms.get(&self.constant)?.clone();
        // In a loop the term has many values. The search follows the first one that moves.
        let mut followed = None;
        for _ in 0..MAX_STEPS {
            let mut case = start.case.clone();
            case.sampler.overrides.insert(parameter.clone(), x);
            let mut simulation = simulator.run(case);
            let terms = simulation.terms.remove(&self.constant)?;
            if terms.iter().any(|term| self.is_met_by(*term)) {
                return Some(simulation.case);
            }
            followed = followed.or_else(|| last_terms.iter().zip(&terms).position(|(a, b)| a != b));
            let last_term = last_terms[followed?];
            let term = *terms.get(followed?)?;
            let next = allowed(x + (self.term - term) * (x - last_x) / (term - last_term));
            if term == last_term || next == x || !next.is_finite() {
                return None;
            }
            last_terms = terms;
            last_x = std::mem::replace(&mut x, next);
        }
        None
    }
}
