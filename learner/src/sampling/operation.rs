//! Chooses which executions of an operation it is learned from.
//!
//! Request-driven executions whose calls are known are best. Without any, those that background
//! traffic caused are used. Flawed executions are added only if there are too few others.

use super::left_out::LeftOut;
use super::sample::{Reservoir, Sample, SampleLimits, SampledExecution};
use super::unanswered::Unanswered;
use super::unsure::Unsure;
use crate::attribution::Flaw;
use crate::validation::Totals;

/// With fewer executions than this whose calls are known, guesses about more are the better basis.
const TOO_FEW: u64 = 10;
/// So they are if this many are unsure for each sure one. Such a one is too often sure by luck.
const TOO_MANY_UNSURE: u64 = 9;

/// The executions of one operation.
#[derive(Default)]
pub(crate) struct ObservedOperation {
    request_driven: ExecutionGroup,
    /// Filled only while `request_driven` is empty.
    background: ExecutionGroup,
    /// The flawed executions. All but the unsure ones are added only while `request_driven` has too few.
    guesses: Sample,
    pub(crate) left_out: LeftOut,
    unsure: Unsure,
    pub(super) unanswered: Unanswered,
    flawed_totals: Totals,
    /// The total weight of its executions from outside, which gives their rate.
    pub(crate) outside_weight: f64,
}

/// Executions whose calls are known.
#[derive(Default)]
struct ExecutionGroup {
    sample: Sample,
    /// The requests of these executions and of the flawed ones.
    requests: Reservoir,
    totals: Totals,
}

/// What an operation is learned from.
pub(crate) struct TrainingData {
    pub(crate) known: Sample,
    /// Flawed executions, if too few others are known.
    pub(crate) guesses: Option<Sample>,
    pub(crate) requests: Reservoir,
    pub(crate) left_out: LeftOut,
    pub(crate) unsure: Unsure,
}

impl ObservedOperation {
    pub(super) fn add(
        &mut self,
        sampled: SampledExecution,
        flaw: Option<Flaw>,
        is_request_driven: bool,
        limits: SampleLimits,
    ) {
        self.unanswered.add_answered(&sampled.execution);
        let known = self.request_driven.sample.seen;
        if let Some(flaw) = flaw {
            self.left_out.add(flaw);
            self.flawed_totals.add(&sampled.execution);
            self.request_driven.requests.add_request(&sampled, limits);
            if known == 0 {
                self.background.requests.add_request(&sampled, limits);
            }
            if flaw == Flaw::Unsure {
                self.unsure.add(&sampled.execution);
            }
            if known < TOO_FEW || flaw == Flaw::Unsure {
                self.guesses.add(sampled, limits);
            }
        } else if is_request_driven || known == 0 {
            let group =
                if is_request_driven { &mut self.request_driven } else { &mut self.background };
            group.requests.add_request(&sampled, limits);
            group.totals.add(&sampled.execution);
            group.sample.add(sampled, limits);
            if self.request_driven.sample.seen == 1 {
                self.background = ExecutionGroup::default();
            }
        }
    }

    fn group(&self) -> &ExecutionGroup {
        if self.request_driven.sample.seen == 0 { &self.background } else { &self.request_driven }
    }

    /// The executions whose calls are known.
    pub(crate) fn known(&self) -> &Sample {
        &self.group().sample
    }

    /// How many executions were recorded, known and flawed ones together.
    pub(crate) fn executions(&self) -> u64 {
        self.known().seen + self.left_out.executions
    }

    /// The totals over the known and the flawed executions.
    pub(crate) fn totals(&self) -> Totals {
        let mut totals = self.group().totals.clone();
        totals.include(&self.flawed_totals);
        totals
    }

    /// Whether some of its calls may be those of another execution.
    pub(crate) fn has_guesses(&self) -> bool {
        self.unsure.executions > 0
    }

    pub(crate) fn into_training_data(self) -> TrainingData {
        let group = if self.request_driven.sample.seen == 0 {
            self.background
        } else {
            self.request_driven
        };
        let ExecutionGroup { sample: known, requests, .. } = group;
        let is_guessed = known.seen < TOO_FEW && known.seen < self.left_out.executions
            || TOO_MANY_UNSURE * known.seen < self.unsure.executions;
        let guesses = is_guessed.then_some(self.guesses);
        TrainingData { known, guesses, requests, left_out: self.left_out, unsure: self.unsure }
    }
}
