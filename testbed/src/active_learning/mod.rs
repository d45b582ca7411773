//! Active learning chooses the requests from which the learner gains most.
//!
//! It works in rounds. Each round learns a model of all calls so far, and runs candidate test cases
//! through that model to see what they would show (`simulation`). One part of the round narrows the
//! constants that the evidence leaves open (`bisection`). The rest goes to test cases that reach
//! rare arms, tell candidate formulas apart, or lie beyond the ranges seen so far (`coverage`).
//!
//! ```text
//! 16 random requests   if size > 190000    the threshold lies between 171000 and 243000
//! 10 more, 3 bisect    if size > 200000    between 198000 and 207000
//! 10 more, 2 bisect    if size > 200000    between 200000 and 200001
//! ```

mod bisection;
mod coverage;
mod decisions;
mod secant;
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Action, Formula, Model, Rule};
use seffer_proto::{OperationId, Status, Value};
use seffer_trace::Call;

use crate::inputs::{InputSpace, TestCase};
use simulation::Simulator;

/// The first round has this many requests, or more if there are many entry operations.
const FIRST_ROUND: usize = 16;
const FIRST_ROUND_PER_ENTRY: usize = 4;
/// A later round adds a third to the requests so far, but at least this many.
const MIN_ROUND: usize = 10;
/// A model has converged after this many rounds without a change, and this many requests in all.
const STABLE_ROUNDS: usize = 2;
const MIN_REQUESTS: usize = 60;
/// A branch or loop that is left to chance may only lack observations, so it gets more requests.
const MIN_REQUESTS_WITH_CHANCE: usize = 200;

/// How many calls of each operation have ended with each status.
pub type CallCounts = BTreeMap<(OperationId, Status), i64>;

/// What is explored: a live service, or a simulation of one.
pub trait SystemUnderTest {
    /// Why exploring cannot go on.
    type Error;

    /// Sends the `request` of `case`, and waits until all that it causes is over.
    fn send(&mut self, case: &TestCase, request: Value) -> Result<(), Self::Error>;

    /// Counts all calls so far, including the requests themselves.
    fn call_counts(&mut self) -> Result<CallCounts, Self::Error>;

    /// Learns a model of all calls so far.
    fn learn(&mut self) -> Result<Model, Self::Error>;
}

/// The state of an exploration after a round.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// The model of all calls so far.
    pub model: Model,
    /// How many requests were sent.
    pub requests: usize,
    /// Whether the model has stopped changing.
    pub has_converged: bool,
}

struct Explorer<'a, S> {
    space: &'a InputSpace,
    system: &'a mut S,
    sent: Vec<TestCase>,
    rng: Pcg64Mcg,
}

/// Explores `system` until the model converges, `budget` requests are sent, or the system fails.
/// At least one request is sent. `progress` is called after each round.
pub fn explore<S: SystemUnderTest>(
    space: &InputSpace,
    system: &mut S,
    budget: usize,
    seed: u64,
    mut progress: impl FnMut(&Exploration),
) -> Result<Exploration, S::Error> {
    let rng = Pcg64Mcg::seed_from_u64(seed);
    let mut explorer = Explorer { space, system, sent: Vec::new(), rng };
    let first_round = FIRST_ROUND.max(FIRST_ROUND_PER_ENTRY * space.entries.len());
    for nth in 0..budget.clamp(1, first_round) {
        let case = space.random_case(nth % space.entries.len(), &mut explorer.rng);
        explorer.send(case)?;
    }
    let mut last_outline = Vec::new();
    let mut stable_rounds = 0;
    let mut made_progress = true;
    loop {
        let model = explorer.system.learn()?;
        let requests = explorer.sent.len();
        let outline = outline(&model, space);
        let is_stable = outline == last_outline && !made_progress;
        stable_rounds = if is_stable { stable_rounds + 1 } else { 0 };
        let has_chance = real_actions(&model, space).any(is_left_to_chance);
        let min_requests = if has_chance { MIN_REQUESTS_WITH_CHANCE } else { MIN_REQUESTS };
        let has_converged = stable_rounds >= STABLE_ROUNDS && requests >= min_requests;
        let exploration = Exploration { model, requests, has_converged };
        progress(&exploration);
        if has_converged || requests >= budget {
            return Ok(exploration);
        }
        last_outline = outline;
        let size = (requests / 3).max(MIN_ROUND).min(budget - requests);
        made_progress = explorer.round(&exploration.model, size)?;
    }
}

/// Counts recorded calls by operation and status. An unfinished call counts as `UNKNOWN`.
pub fn count_calls(calls: &[Call]) -> CallCounts {
    let mut counts = CallCounts::new();
    for call in calls {
        let status = call.status.unwrap_or(Status::UNKNOWN);
        *counts.entry((call.operation.clone(), status)).or_default() += 1;
    }
    counts
}

impl<S: SystemUnderTest> Explorer<'_, S> {
    fn send(&mut self, mut case: TestCase) -> Result<(), S::Error> {
        case.sampler.salt = self.sent.len() as u64;
        self.system.send(&case, self.space.request(&case, None))?;
        self.sent.push(case);
        Ok(())
    }

    /// Sends `size` requests, and returns whether any narrowed a constant or covered something new.
    fn round(&mut self, model: &Model, size: usize) -> Result<bool, S::Error> {
        let simulator = Simulator::new(model, self.space);
        let earlier: Vec<_> = self.sent.iter().map(|case| simulator.run(case.clone())).collect();
        // Early on, finding a service's behaviours matters more than locating their thresholds.
        let budget = if earlier.len() < MIN_REQUESTS { size / 3 } else { 2 * size / 3 };
        self.narrow_constants(&simulator, &earlier, budget)?;
        let bisected = self.sent.len() - earlier.len();
        let (cases, any_new) =
            coverage::select(&simulator, &earlier, size - bisected, &mut self.rng);
        for case in cases {
            self.send(case)?;
        }
        Ok(bisected > 0 || any_new)
    }
}

/// The actions of all behaviours except those of the stubs.
fn real_actions<'m>(model: &'m Model, space: &InputSpace) -> impl Iterator<Item = &'m Action> {
    let behaviours = model.behaviours.iter().filter(|b| space.stub_of(&b.operation).is_none());
    behaviours.flat_map(|behaviour| behaviour.walk()).map(|step| &step.action)
}

fn is_exact(formula: &Formula) -> bool {
    matches!(formula.rule, Rule::Exact(_))
}

fn is_left_to_chance(action: &Action) -> bool {
    let decides_calls = !action.blocks().is_empty() || action.list().is_some();
    decides_calls && !action.formulas().into_iter().all(is_exact)
}

/// Lists the steps and exact formulas of `model`. Times and distributions are left out, because
/// they change with every request.
fn outline(model: &Model, space: &InputSpace) -> Vec<String> {
    let mut lines = Vec::new();
    for action in real_actions(model, space).filter(|step| !matches!(step, Action::Work { .. })) {
        let exact = action.formulas().into_iter().filter(|formula| is_exact(formula));
        lines.extend(exact.map(|formula| formula.rule.to_string()));
        let callee = if let Action::Call(call) = action { Some(&call.operation) } else { None };
        lines.push(callee.map(OperationId::to_string).unwrap_or_default());
    }
    lines
}
