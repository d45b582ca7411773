//! Adds up runs by their weights.

use std::collections::BTreeMap;

use seffer_proto::{Aspect, OperationId, Value};

use super::chance::Chance;
use super::doubts::Doubts;
use super::{Load, Prediction};
use crate::interpret::{Die, Outcome, World};
use crate::{Behaviour, Formula, Frame, Scope};

/// A warning is given if it applies with at least this probability.
const WORTH_A_WARNING: f64 = 0.05;

pub(super) struct Tally<C> {
    pub(super) chance: C,
    pub(super) current: Prediction,
    pub(super) runs: u64,
    pub(super) effort: u64,
    /// Whether any run has waited for the slowest of several threads.
    pub(super) has_joined: bool,
    /// If times are drawn, the response time of each run.
    pub(super) times: Option<Vec<f64>>,
    doubts: Doubts,
    total: Prediction,
    /// Each warning's text and weight, by what it is about.
    warnings: BTreeMap<String, (String, f64)>,
    weight: f64,
}

impl<C: Chance> Tally<C> {
    pub(super) fn new(chance: C) -> Self {
        let (current, total, doubts, warnings) = Default::default();
        let (runs, effort, has_joined, times, weight) = Default::default();
        Self { chance, current, runs, effort, has_joined, times, doubts, total, warnings, weight }
    }

    /// Whether another run follows.
    pub(super) fn finish_run(&mut self) -> bool {
        self.times.iter_mut().for_each(|times| times.push(self.current.seconds));
        let (weight, more) = self.chance.finish_run();
        self.weight += weight;
        self.total.add(std::mem::take(&mut self.current), |figure| figure * weight);
        for (subject, text) in std::mem::take(&mut self.doubts).texts {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 += weight;
        }
        more
    }

    pub(super) fn into_prediction(self) -> Prediction {
        let likely =
            self.warnings.into_values().filter(|(_, w)| *w >= WORTH_A_WARNING * self.weight);
        let mut mean =
            Prediction { warnings: likely.map(|(text, _)| text).collect(), ..Default::default() };
        mean.add(self.total, |figure| tidy(figure / self.weight));
        mean
    }
}

/// Removes the rounding error of a weighted sum, so that a certain 3 is not 2.9999999999999996.
pub(super) fn tidy(figure: f64) -> f64 {
    format!("{figure:.11e}").parse().unwrap_or(figure)
}

impl Prediction {
    fn add(&mut self, other: Self, scaled: impl Fn(f64) -> f64) {
        self.seconds += scaled(other.seconds);
        self.entry.add(other.entry, &scaled);
        for (operation, load) in other.operations {
            self.operations.entry(operation).or_default().add(load, &scaled);
        }
        for (operation, seconds) in other.own_seconds {
            *self.own_seconds.entry(operation).or_default() += scaled(seconds);
        }
        for (status, share) in other.statuses {
            *self.statuses.entry(status).or_default() += scaled(share);
        }
    }
}

impl Load {
    pub(super) fn of(request: &Value, outcome: &Outcome) -> Self {
        let [request_bytes, reply_bytes] =
            [request, &outcome.reply].map(|message| message.aspect(Aspect::Size).number());
        Self { calls: 1.0, request_bytes, reply_bytes }
    }

    pub(super) fn add(&mut self, other: Self, scaled: impl Fn(f64) -> f64) {
        self.calls += scaled(other.calls);
        self.request_bytes += scaled(other.request_bytes);
        self.reply_bytes += scaled(other.reply_bytes);
    }
}

impl<C: Chance> World for Tally<C> {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.chance.choose(die, probabilities)
    }

    fn draws_times(&self) -> bool {
        self.times.is_some()
    }

    fn worked(&mut self, operation: &OperationId, seconds: f64) {
        *self.current.own_seconds.entry(operation.clone()).or_default() += seconds;
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        self.doubts.check(formula, scope);
    }

    fn enter(&mut self, behaviour: &Behaviour, frame: &Frame) {
        self.doubts.enter(behaviour, frame);
    }

    fn called(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        let load = self.current.operations.entry(operation.clone()).or_default();
        load.add(Load::of(request, outcome), |figure| figure);
    }

    fn cut_off(&mut self, operation: &OperationId) {
        self.doubts.cut_off(operation);
    }
}
