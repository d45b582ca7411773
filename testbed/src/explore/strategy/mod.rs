//! Chooses the requests from which most is learned.
//!
//! Exploring goes in rounds. Each learns a model, and runs inputs through that model to see which
//! would tell something new (`survey`). It narrows the constants that the evidence leaves open
//! (`bisect`), and sends what reaches rare arms, parts rival formulas or lies beyond the ranges seen
//! so far (`novelty`). Inputs are characterisations; a [`Subject`] makes messages of them.

mod bisect;
mod decisions;
mod novelty;
mod steer;
mod survey;
mod terrain;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Action, Model, Rule};
use seffer_proto::{Name, OperationId, Status};

pub use terrain::{Probe, Stub, Terrain};

use survey::Survey;

/// The requests of the first round, and the least of a later one.
const FIRST_ROUND: usize = 16;
const LEAST_ROUND: usize = 10;
/// A model has stopped changing after so many rounds without news, and so many requests in all.
const QUIET_ROUNDS: usize = 2;
const LEAST_REQUESTS: usize = 60;
/// A branch or loop that is left to chance may only lack cases, so it gets more requests.
const LEAST_WITH_CHANCE: usize = 200;

/// How many calls of each operation have ended with each status.
pub type Tally = BTreeMap<(OperationId, Status), i64>;

/// What is explored: a live service, or a program that stands for one.
pub trait Subject {
    /// Why exploring cannot go on.
    type Error;

    /// Makes one request, and waits until all that it causes is over.
    fn send(&mut self, probe: &Probe) -> Result<(), Self::Error>;

    /// Of all calls so far, the requests themselves too.
    fn tally(&mut self) -> Result<Tally, Self::Error>;

    /// The model of all calls so far.
    fn learn(&mut self) -> Result<Model, Self::Error>;
}

/// The state of an exploration after a round.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// What has been learned.
    pub model: Model,
    /// How many requests were sent.
    pub requests: usize,
    /// Whether the model has stopped changing.
    pub is_settled: bool,
}

struct Explorer<'a, S> {
    terrain: &'a Terrain,
    subject: &'a mut S,
    sent: Vec<Probe>,
    rng: Pcg64Mcg,
}

/// Explores until the model has stopped changing, or `most` requests are spent; that is at least
/// one. `progress` is told of each round.
///
/// # Errors
/// Those of the subject.
pub fn explore<S: Subject>(
    terrain: &Terrain,
    subject: &mut S,
    most: usize,
    seed: u64,
    mut progress: impl FnMut(&Exploration),
) -> Result<Exploration, S::Error> {
    let mut explorer =
        Explorer { terrain, subject, sent: Vec::new(), rng: Pcg64Mcg::seed_from_u64(seed) };
    for nth in 0..most.min(FIRST_ROUND.max(4 * terrain.entries.len())).max(1) {
        let probe = terrain.probe(nth % terrain.entries.len(), &mut explorer.rng);
        explorer.send(probe)?;
    }
    let (mut last, mut quiet, mut had_news) = (Vec::new(), 0, true);
    loop {
        let (model, requests) = (explorer.subject.learn()?, explorer.sent.len());
        let outline = outline(&model, terrain);
        quiet = if outline == last && !had_news { quiet + 1 } else { 0 };
        let has_chance = actions(&model, terrain).any(is_left_to_chance);
        let least = if has_chance { LEAST_WITH_CHANCE } else { LEAST_REQUESTS };
        let is_settled = quiet >= QUIET_ROUNDS && requests >= least;
        let exploration = Exploration { model, requests, is_settled };
        progress(&exploration);
        if is_settled || requests >= most {
            return Ok(exploration);
        }
        last = outline;
        had_news = explorer
            .round(&exploration.model, (requests / 3).max(LEAST_ROUND).min(most - requests))?;
    }
}

impl<S: Subject> Explorer<'_, S> {
    fn send(&mut self, mut probe: Probe) -> Result<(), S::Error> {
        probe.draft.salt = self.sent.len() as u64;
        self.subject.send(&probe)?;
        self.sent.push(probe);
        Ok(())
    }

    /// Sends `size` requests. Gives whether any went where none had been.
    fn round(&mut self, model: &Model, size: usize) -> Result<bool, S::Error> {
        let (survey, before) = (Survey::new(model, self.terrain), self.sent.len());
        let seen: Vec<_> = self.sent.iter().map(|probe| survey.run(probe)).collect();
        // At first it matters more what a service does than just where it begins to.
        let share = if before < LEAST_REQUESTS { size / 3 } else { 2 * size / 3 };
        self.narrow(&survey, &seen, share)?;
        let narrowed = self.sent.len() - before;
        let (probes, any_new) =
            novelty::choose(&survey, &self.sent, &seen, size - narrowed, &mut self.rng);
        probes.into_iter().try_for_each(|probe| self.send(probe))?;
        Ok(narrowed > 0 || any_new)
    }
}

/// Those of all but the stubs.
fn actions<'m>(model: &'m Model, terrain: &Terrain) -> impl Iterator<Item = &'m Action> {
    let behaviours = model.behaviours.iter().filter(|b| terrain.stub(&b.operation).is_none());
    behaviours.flat_map(|behaviour| behaviour.walk()).map(|step| &step.action)
}

fn is_left_to_chance(action: &Action) -> bool {
    !action.blocks().is_empty()
        && action.formulas().iter().any(|formula| !matches!(formula.rule, Rule::Exact(_)))
}

/// The steps and exact formulas, without what scatters from run to run.
fn outline(model: &Model, terrain: &Terrain) -> Vec<String> {
    let steps = actions(model, terrain);
    let lines = steps.filter(|action| !matches!(action, Action::Work { .. })).flat_map(|action| {
        let exact =
            action.formulas().into_iter().filter(|formula| matches!(formula.rule, Rule::Exact(_)));
        let callee = if let Action::Call(call) = action {
            call.operation.to_string()
        } else {
            String::new()
        };
        exact.map(|formula| formula.rule.to_string()).chain([callee])
    });
    lines.collect()
}
