//! Collects the calls, bytes and time of each run, and adds up runs by their weights.

use std::collections::{BTreeMap, HashSet};
use std::convert::identity;

use seffer_proto::{Aspect, OperationId, Value};

use super::extrapolation::Extrapolations;
use super::{Load, Prediction};
use crate::{Behaviour, Call, Formula, Observer, Outcome, Scope, TotalLimit};

/// A run's warning is passed on if the runs that raise it have at least this probability.
const MIN_WARNING_PROBABILITY: f64 = 0.05;

/// The weighted sum of some runs.
#[derive(Default)]
pub(super) struct Totals {
    sum: Prediction,
    weight: f64,
    /// For each subject, its first warning and the weight of the runs that raised one.
    warnings: BTreeMap<String, (String, f64)>,
    /// The doubtful formulas that any of the runs evaluated.
    pub(super) evaluated: HashSet<*const Formula>,
}

impl Totals {
    /// Adds the runs of `other`, scaled so that together they weigh `weight`.
    pub(super) fn include(&mut self, other: Self, weight: f64) {
        let factor = weight / other.weight;
        self.weight += weight;
        self.sum.add(other.sum, |value| value * factor);
        self.evaluated.extend(other.evaluated);
        for (subject, (text, weight)) in other.warnings {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 += weight * factor;
        }
    }

    /// Adds warnings that hold for every run. A subject that has a warning already keeps its text.
    pub(super) fn warn(&mut self, warnings: BTreeMap<String, String>) {
        for (subject, text) in warnings {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 = self.weight;
        }
    }

    /// The weighted mean of the runs.
    pub(super) fn into_prediction(self) -> Prediction {
        let least = MIN_WARNING_PROBABILITY * self.weight;
        let likely = self.warnings.into_values().filter(|(_, weight)| *weight >= least);
        let mut mean =
            Prediction { warnings: likely.map(|(text, _)| text).collect(), ..Default::default() };
        mean.add(self.sum, |value| round_off(value / self.weight));
        mean
    }
}

/// Removes the rounding error of a weighted sum, so that a certain 3 is not 2.9999999999999996.
pub(super) fn round_off(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}

impl Prediction {
    fn add(&mut self, other: Self, scaled: impl Fn(f64) -> f64) {
        self.seconds += scaled(other.seconds);
        self.stall_seconds += scaled(other.stall_seconds);
        self.waiting_seconds += scaled(other.waiting_seconds);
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
    fn of(request: &Value, outcome: &Outcome) -> Self {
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

/// Observes one run, and collects its totals.
#[derive(Default)]
pub(super) struct Collector {
    totals: Totals,
    extrapolations: Extrapolations,
    /// Whether the request may be unlike the recorded ones, where alternative formulas may differ.
    is_novel: bool,
    /// The number of calls that are running.
    depth: usize,
}

impl Collector {
    pub(super) fn new(is_novel: bool) -> Self {
        Self { is_novel, ..Self::default() }
    }

    /// The totals of the run, which weighs 1.
    pub(super) fn finish(self, request: &Value, outcome: &Outcome) -> Totals {
        let mut totals = Totals { weight: 1.0, ..self.totals };
        totals.sum.entry = Load::of(request, outcome);
        totals.sum.seconds = outcome.seconds;
        totals.sum.statuses.insert(outcome.status, 1.0);
        totals.warn(self.extrapolations.warnings);
        totals
    }
}

impl Observer for Collector {
    fn entered(&mut self, behaviour: &Behaviour, scope: &dyn Scope) {
        self.extrapolations.check_request(behaviour, scope);
    }

    fn evaluating(&mut self, formula: &Formula, scope: &dyn Scope) {
        if formula.is_doubtful() {
            self.totals.evaluated.insert(formula);
        }
        self.extrapolations.check(formula, scope);
        if self.is_novel {
            self.extrapolations.check_alternatives(formula, scope, self.depth == 0);
        }
    }

    fn weighing(&mut self, limit: &TotalLimit, total: f64) {
        self.extrapolations.check_total(limit, total);
    }

    fn worked(&mut self, operation: &OperationId, time: &Formula, seconds: f64) {
        *self.totals.sum.own_seconds.entry(operation.clone()).or_default() += seconds;
        if time.rule.stall_chance().is_some() {
            self.totals.sum.stall_seconds += seconds;
        }
    }

    fn waited(&mut self, _: &OperationId, seconds: f64) {
        self.totals.sum.waiting_seconds += seconds;
    }

    fn calling(&mut self, _: &Call, _: &Value, _: f64) -> Option<Outcome> {
        self.depth += 1;
        None
    }

    fn returned(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        self.depth -= 1;
        let load = Load::of(request, outcome);
        self.totals.sum.operations.entry(operation.clone()).or_default().add(load, identity);
        if self.depth == 0 {
            self.totals.sum.direct.entry(operation.clone()).or_default().add(load, identity);
        }
    }

    fn cut_off(&mut self, operation: &OperationId) {
        self.extrapolations.cut_off(operation);
    }
}
