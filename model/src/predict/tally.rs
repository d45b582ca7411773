//! Adds up runs by their weights.

use std::collections::{BTreeMap, HashSet};

use seffer_proto::{Aspect, OperationId, Value};

use super::chance::Chance;
use super::excursions::Excursions;
use super::{Load, Prediction};
use crate::interpret::{Die, Outcome, World};
use crate::{Behaviour, Formula, Frame, Scope};

/// Leaving the evidence behind is warned of if it happens with at least this probability.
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
    pub(super) checks_rivals: bool,
    /// How many calls are open.
    depth: usize,
    /// Whether the formula that was consulted last is that of a stall.
    is_stall: bool,
    excursions: Excursions,
    pub(super) totals: Totals,
}

/// The weighted sum of finished runs.
#[derive(Default)]
pub(super) struct Totals {
    sum: Prediction,
    /// Each warning's text and weight, by what it is about.
    warnings: BTreeMap<String, (String, f64)>,
    weight: f64,
    /// The unexplained formulas that any run has evaluated.
    pub(super) consulted: HashSet<Die>,
}

impl<C: Chance> Tally<C> {
    pub(super) fn new(chance: C) -> Self {
        Self {
            chance,
            current: Prediction::default(),
            runs: 0,
            effort: 0,
            has_joined: false,
            times: None,
            checks_rivals: false,
            depth: 0,
            is_stall: false,
            excursions: Excursions::default(),
            totals: Totals::default(),
        }
    }

    /// Whether another run follows.
    pub(super) fn finish_run(&mut self) -> bool {
        self.times.iter_mut().for_each(|times| times.push(self.current.seconds));
        let (weight, more) = self.chance.finish_run();
        let texts = std::mem::take(&mut self.excursions).texts.into_iter();
        let warnings = texts.map(|(subject, text)| (subject, (text, 1.0))).collect();
        let sum = std::mem::take(&mut self.current);
        let run = Totals { sum, warnings, weight: 1.0, consulted: HashSet::new() };
        self.totals.include(run, weight);
        more
    }
}

impl Totals {
    /// Adds the runs of `other`, so that they weigh `weight` together.
    pub(super) fn include(&mut self, other: Self, weight: f64) {
        let factor = weight / other.weight;
        self.weight += weight;
        self.sum.add(other.sum, |figure| figure * factor);
        self.consulted.extend(other.consulted);
        for (subject, (text, weight)) in other.warnings {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 += weight * factor;
        }
    }

    /// Adds warnings that hold for every run, where there is none on the same subject yet.
    pub(super) fn warn(&mut self, warnings: BTreeMap<String, String>) {
        for (subject, text) in warnings {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 = self.weight;
        }
    }

    pub(super) fn into_prediction(self) -> Prediction {
        let likely =
            self.warnings.into_values().filter(|(_, w)| *w >= WORTH_A_WARNING * self.weight);
        let mut mean =
            Prediction { warnings: likely.map(|(text, _)| text).collect(), ..Default::default() };
        mean.add(self.sum, |figure| tidy(figure / self.weight));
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
        self.stall_seconds += scaled(other.stall_seconds);
        self.entry.add(other.entry, &scaled);
        for (operation, load) in other.operations {
            self.operations.entry(operation).or_default().add(load, &scaled);
        }
        for (operation, load) in other.direct {
            self.direct.entry(operation).or_default().add(load, &scaled);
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

/// Runs with drawn times are made for their response times alone, so nothing else of them is noted.
impl<C: Chance> World for Tally<C> {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.chance.choose(die, probabilities)
    }

    fn draws_times(&self) -> bool {
        self.times.is_some()
    }

    fn worked(&mut self, operation: &OperationId, seconds: f64) {
        if self.draws_times() {
            return;
        }
        *self.current.own_seconds.entry(operation.clone()).or_default() += seconds;
        if self.is_stall {
            self.current.stall_seconds += seconds;
        }
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        if self.draws_times() {
            return;
        }
        self.is_stall = formula.rule.stall_chance().is_some();
        if formula.is_in_doubt() {
            self.totals.consulted.insert(Die::of(formula));
        }
        self.excursions.check(formula, scope);
        if self.checks_rivals {
            self.excursions.check_rivals(formula, scope, self.depth == 0);
        }
    }

    fn enter(&mut self, behaviour: &Behaviour, frame: &Frame) {
        if !self.draws_times() {
            self.excursions.enter(behaviour, frame);
        }
    }

    fn send(&mut self, _: f64) {
        self.depth += 1;
    }

    fn called(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        self.depth -= 1;
        if self.draws_times() {
            return;
        }
        let load = Load::of(request, outcome);
        self.current.operations.entry(operation.clone()).or_default().add(load, |figure| figure);
        if self.depth == 0 {
            self.current.direct.entry(operation.clone()).or_default().add(load, |figure| figure);
        }
    }

    fn cut_off(&mut self, operation: &OperationId) {
        self.excursions.cut_off(operation);
    }
}
