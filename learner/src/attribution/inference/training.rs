//! Learns a component's [`Model`] without any known parent, by stochastic expectation maximisation.
//!
//! Each round draws an assignment of the sample's calls from the current model, and fits the next
//! model to it. The first assignment is little better than chance. But the right pairs in it agree
//! with each other and the wrong ones do not, so every model is sharper than the one before.
//!
//! ```text
//! phase         rounds on        what the model is told
//! annealing     a few calls      to distrust timing and overlap, less in each round
//! timers        all the sample   to try whether a timer explains some calls better
//! refining      all the sample   nothing
//! ```
//!
//! Without the annealing, a wrong assignment would confirm itself through its own gaps.

use std::collections::BTreeMap;

use super::beam::Beam;
use super::lattice::{Choice, Outcome};
use super::lookahead::Step;
use super::model::{Assignment, Example, Model, Priors, Stage, Timers};
use super::sample::Window;
use super::track::Track;
use crate::attribution::routes::NumberMap;
use crate::hash::splitmix64;

/// The most rounds of each phase.
const ANNEALING_ROUNDS: u32 = 10;
const TIMER_ROUNDS: u32 = 6;
const REFINING_ROUNDS: u32 = 6;
/// The annealing reads this many steps of the sample.
const ANNEALING_STEPS: usize = 4000;
/// The timing has this weight when the annealing begins.
const FIRST_TRUST: f64 = 0.2;
/// A phase ends early once a round changes the calls of at most this share of the executions.
const SETTLED_SHARE: f64 = 0.005;
/// The width of the beam that draws an assignment.
const WIDTH: u16 = 32;

/// A Markov chain of assignments and models.
struct Chain<'a> {
    priors: &'a Priors<'a>,
    model: Model,
    seed: u64,
    /// The [content hash](Track::content_hash) of each execution in the latest assignment.
    contents: NumberMap<usize, u64>,
}

pub(super) fn train(windows: &[Window], priors: &Priors, seed: u64) -> Model {
    let stage = Stage { trust: 0.0, timers: Timers::Idle };
    let model = Model::fit(&Assignment::default(), priors, stage);
    let mut chain = Chain { priors, model, seed, contents: NumberMap::default() };

    let annealing = (0..ANNEALING_ROUNDS).map(|round| {
        let progress = f64::from(round) / f64::from(ANNEALING_ROUNDS - 1);
        Stage { trust: FIRST_TRUST + (1.0 - FIRST_TRUST) * progress, timers: Timers::Idle }
    });
    chain.run(&first_steps(windows, ANNEALING_STEPS), annealing);
    let all = first_steps(windows, usize::MAX);
    let steady = |rounds, timers| (0..rounds).map(move |_| Stage { trust: 1.0, timers });
    if priors.allow_timers() {
        // The first round only lets the executions' model see the whole sample.
        chain.run(&all, steady(1, Timers::Suspected));
        chain.run(&all, steady(TIMER_ROUNDS, Timers::Suspected));
    }
    chain.run(&all, steady(REFINING_ROUNDS, Timers::Found));
    chain.model
}

fn first_steps(windows: &[Window], mut most: usize) -> Vec<&[Step]> {
    let mut parts = Vec::new();
    for window in windows {
        let length = window.len().min(most);
        parts.push(&window[..length]);
        most -= length;
    }
    parts
}

impl Chain<'_> {
    /// Runs a round for each of the `stages`, or until the assignment has settled.
    fn run(&mut self, windows: &[&[Step]], stages: impl Iterator<Item = Stage>) {
        for stage in stages {
            self.seed = splitmix64(self.seed, 0);
            let mut assignment = Assignment::default();
            for window in windows {
                replay(window, &self.draw_parents(window), &mut assignment);
            }
            self.model = Model::fit(&assignment, self.priors, stage);

            let ended = assignment.examples.iter().filter(|example| example.call.is_none());
            let contents = ended.map(|it| (it.track.execution().number, it.track.content_hash));
            let before = std::mem::replace(&mut self.contents, contents.collect());
            let changed =
                self.contents.iter().filter(|(number, hash)| before.get(number) != Some(hash));
            if changed.count() as f64 <= SETTLED_SHARE * self.contents.len() as f64 {
                return;
            }
        }
    }

    /// Draws the parent of each call without context. Background calls get none.
    fn draw_parents(&self, window: &[Step]) -> NumberMap<usize, usize> {
        let mut beam = Beam::new(&self.model, WIDTH, Choice::Random, self.seed);
        for step in window {
            beam.step(step);
        }
        beam.settle();
        let mut parents = NumberMap::default();
        for verdict in beam.take_verdicts() {
            if let Outcome::Parent(parent) = verdict.outcome {
                parents.insert(verdict.number, parent);
            }
        }
        parents
    }
}

/// Adds to `assignment` what happens in a window if its calls have these `parents`.
fn replay<'a>(
    window: &'a [Step],
    parents: &NumberMap<usize, usize>,
    assignment: &mut Assignment<'a>,
) {
    let mut tracks: BTreeMap<usize, Track> = BTreeMap::new();
    for step in window {
        let (call, parent) = match step {
            Step::Begin(call) => {
                tracks.insert(call.number, Track::new(call));
                continue;
            }
            Step::End(number, time) => {
                let ended = tracks.remove(number);
                let example = ended.map(|track| Example { track, call: None, time: *time });
                assignment.examples.extend(example);
                continue;
            }
            Step::CallFor(call, parent) => (call, Some(parent)),
            Step::Call(call, _) => {
                let parent = parents.get(&call.number);
                assignment.without_context.push((call, parent.is_none()));
                (call, parent)
            }
        };
        if let Some(track) = parent.and_then(|parent| tracks.get_mut(parent)) {
            let before = std::mem::replace(track, track.with(call));
            let example = Example { track: before, call: Some(call), time: call.sent.start };
            assignment.examples.push(example);
        }
    }
}
