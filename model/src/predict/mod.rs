//! Predicts the calls, bytes and time that a request causes.
//!
//! Each request class is estimated on its own (stratified sampling), so that a rare class is known
//! as well as a common one. The interpreter first tries exact enumeration: one run for every
//! combination of random choices, weighted by its probability. If that takes too many runs, Monte
//! Carlo sampling gives the means instead. Percentiles always come from sampled runs.
//!
//! ```text
//! get = Cache/Get()           takes 1 s; found = chance(0.25)
//! if not get.reply.found
//!   Store/Load()              takes 2 s
//!
//! two runs: 0.25 * 1 s + 0.75 * 3 s = 2.5 s, with 0.75 calls of Store/Load
//! ```

mod answer;
mod demand;
mod extrapolation;
mod load;
mod percentile;
mod response_times;
mod runner;
#[cfg(test)]
mod tests;
mod totals;
mod warnings;
mod what_if;

use std::borrow::Cow;
use std::collections::BTreeMap;

use seffer_proto::{OperationId, Status, Value};

pub use answer::Answer;
pub use demand::Demand;
pub use load::{
    Bound, Capacity, ComponentLoad, Limit, LoadPrediction, LoadedTimes, Resource, Simulation,
};
pub use percentile::Percentile;
use response_times::ResponseTimes;
pub(crate) use runner::Runner;
use totals::Totals;
pub use what_if::Setting;

use crate::interpret::{MAX_EFFORT, Sampling, TooLarge};
use crate::{Behaviour, Model, Payload, RequestClass};

/// The effort that each pass of a prediction may take over all its runs.
const BUDGET: u64 = 300_000;
/// That effort for a given request. It varies less than a workload does, and is often one of many.
const REQUEST_BUDGET: u64 = 30_000;
/// A 99th percentile needs this many runs, so they are sampled as long as [`BUDGET`] allows them.
const TAIL_RUNS: u64 = 251;
/// This many runs are sampled even if they exceed the budget.
const MIN_RUNS: u64 = 31;
/// With a budget of the question's own, the request classes share those runs, but each gets this many.
const MIN_RUNS_OF_CLASS: u64 = 7;
/// The effort that even [`MIN_RUNS`] may not exceed.
const HARD_BUDGET: u64 = MAX_EFFORT / 4;

/// What to predict.
#[derive(Clone, Debug)]
pub struct Question {
    /// The operation that is called.
    pub operation: OperationId,
    /// The request. Without one, requests are drawn from the recorded workload.
    pub request: Option<Value>,
    /// Changes to the recorded requests, to replies, chances and counts, and to the deployment.
    pub settings: Vec<Setting>,
    /// Seeds the sampling, where there is too much chance to enumerate.
    pub seed: u64,
    /// Whether to make just one random run (of each request class), and give no means or doubts.
    pub single_run: bool,
    /// Whether to skip the runs with drawn times. That is far quicker, but there are then no
    /// percentiles, and a fork takes as long as the greatest mean of its sequences.
    pub means_only: bool,
    /// The requests per second, if the prediction will be turned into [demands](Model::demands).
    /// Doubts about CPU time and rates then affect it too.
    pub rate: Option<f64>,
    /// A request that leads to more steps than this is refused.
    pub max_steps: u64,
    /// The steps that all sampled runs together should stay within, if not the usual number.
    pub budget: Option<u64>,
}

impl Question {
    /// The [budget](Self::budget) of an answer that is one of many.
    pub const QUICK: u64 = 30_000;

    /// Asks what a request like the recorded ones causes.
    pub fn new(operation: OperationId) -> Self {
        Self {
            operation,
            request: None,
            settings: Vec::new(),
            seed: 1,
            single_run: false,
            means_only: false,
            rate: None,
            max_steps: MAX_EFFORT,
            budget: None,
        }
    }

    /// Whether it is about anything but the requests as they were recorded.
    fn is_novel(&self) -> bool {
        self.request.is_some() || !self.settings.iter().all(Setting::is_deployment)
    }

    /// Asks about `request` instead.
    #[must_use]
    pub fn with_request(self, request: Value) -> Self {
        Self { request: Some(request), ..self }
    }
}

/// The expected effects of one request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    /// The mean response time, at the load that was recorded, without the warm-up.
    pub seconds: f64,
    /// The mean time of the rare stalls in all executions. It is a part of the mean response time,
    /// unless calls overlap.
    pub stall_seconds: f64,
    /// The mean time that all executions lose at limits, at the recorded load. It is a part of the
    /// mean response time in the same way.
    pub waiting_seconds: f64,
    /// The response time that 50, 90 and 99 percent of such requests stay under. The higher ones
    /// are missing if a request is too large for enough runs.
    pub percentiles: BTreeMap<u8, Percentile>,
    /// The totals of the request itself.
    pub entry: Load,
    /// The total own time of each operation, including the one that is asked about.
    pub own_seconds: BTreeMap<OperationId, f64>,
    /// The totals of the calls that it causes, at any depth.
    pub operations: BTreeMap<OperationId, Load>,
    /// The totals of the calls that the operation makes itself.
    pub direct: BTreeMap<OperationId, Load>,
    /// The probability of each status that it may end with.
    pub statuses: BTreeMap<Status, f64>,
    /// The number of sampled runs, or `None` if the means are exact.
    pub samples: Option<u64>,
    /// Each reason not to rely on the prediction, worded for the user.
    pub warnings: Vec<String>,
}

impl Prediction {
    /// The totals of all calls that the request causes.
    pub fn total(&self) -> Load {
        let mut total = Load::default();
        for load in self.operations.values() {
            total.add(*load, std::convert::identity);
        }
        total
    }
}

/// The expected totals of the calls of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// The number of calls.
    pub calls: f64,
    /// The encoded bytes of their requests.
    pub request_bytes: f64,
    /// The encoded bytes of their replies.
    pub reply_bytes: f64,
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PredictError {
    /// The model has no such behaviour.
    #[error("the model has no operation {0}")]
    Operation(OperationId),
    /// A setting does not fit the model.
    #[error("cannot set `{setting}`: {cause}")]
    Setting {
        /// The setting.
        setting: String,
        /// What is wrong with it.
        cause: String,
    },
    /// One request would take too long to follow.
    #[error("the request leads to more than {MAX_EFFORT} steps; ask about a smaller one")]
    TooLarge,
    /// One request would take too long to simulate among others.
    #[error(
        "a request leads to more than {} steps, too many to simulate a load of them; ask about a \
         smaller one",
        load::MAX_STEPS
    )]
    TooLargeForLoad,
    /// A rate is not a positive number.
    #[error("a rate is a number of requests per second, above 0")]
    Rate,
    /// Another deployment of this inner operation is asked about, but no load.
    #[error("{0} was not called from outside, so it has no recorded rate; give --rate or --users")]
    NoRate(String),
    /// The number of users is 0, or above this limit.
    #[error("with these requests, from 1 to {0} users can be simulated")]
    Users(u32),
    /// The simulation came to a halt.
    #[error(
        "under load, components that call each other use up each other's workers or connections \
         and wait for ever; give one of them more"
    )]
    Deadlock,
    /// A formula has no finite value for the request.
    #[error(
        "a formula divides by zero or overflows for this request, which is unlike any recorded"
    )]
    Undefined,
}

impl PredictError {
    fn setting(setting: impl ToString, cause: impl ToString) -> Self {
        Self::Setting { setting: setting.to_string(), cause: cause.to_string() }
    }
}

impl From<TooLarge> for PredictError {
    fn from(_: TooLarge) -> Self {
        Self::TooLarge
    }
}

/// `classes`, or one of empty requests if there are none.
fn with_a_class(classes: &[RequestClass]) -> Vec<RequestClass> {
    if classes.is_empty() {
        vec![RequestClass::new(1.0, Payload::default())]
    } else {
        classes.to_vec()
    }
}

impl Model {
    /// Answers a question, exactly where that is feasible and otherwise by sampling.
    pub fn predict(&self, question: &Question) -> Result<Prediction, PredictError> {
        let (model, classes) = self.with_settings(question)?;
        let behaviour = model.entry(question)?;
        let strata = Runner::strata(&model, behaviour, &classes, question);

        let mut totals = Totals::default();
        let mut response_times = ResponseTimes::default();
        let mut samples = None;
        let parts = strata.len() as u64;
        let most = question.budget.unwrap_or(BUDGET);
        let budget = if question.request.is_some() { REQUEST_BUDGET.min(most) } else { most };
        let shared_runs = (MIN_RUNS / parts.max(1)).max(MIN_RUNS_OF_CLASS);
        let least = if question.budget.is_some() { shared_runs } else { MIN_RUNS };
        let affordable_runs = |effort: u64| {
            let within = |budget: u64| budget / parts / effort;
            within(budget).max(within(most).min(TAIL_RUNS)).max(within(HARD_BUDGET).min(least))
        };
        for (runner, share) in strata {
            if question.single_run {
                totals.include(runner.sample(Sampling::new(1, question.seed))?, share);
                continue;
            }
            let (exact, effort) = runner.enumerate(affordable_runs)?;
            let runs = affordable_runs(effort);
            let sampling = || Sampling::new(runs, question.seed);
            if let Some(exact) = exact {
                totals.include(exact, share);
            } else {
                *samples.get_or_insert(0) += sampling().runs;
                totals.include(runner.sample(sampling())?, share);
            }
            if !question.means_only {
                runner.sample_times(sampling(), share, &mut response_times)?;
            }
        }
        if question.single_run {
            return Ok(totals.into_prediction());
        }

        totals.warn(warnings::about_request(behaviour, question));
        let evaluated = std::mem::take(&mut totals.evaluated);
        let mut prediction = Prediction { samples, ..totals.into_prediction() };
        response_times.complete(&mut prediction);
        for setting in &question.settings {
            prediction.warnings.extend(what_if::doubt(setting, &question.operation, self));
        }
        let doubts = warnings::about_operations(&model, question, &prediction, &evaluated);
        prediction.warnings.extend(doubts);
        if prediction.seconds.is_finite() { Ok(prediction) } else { Err(PredictError::Undefined) }
    }

    /// The model and the request classes of the question's operation, as its settings change them.
    pub(crate) fn with_settings(
        &self,
        question: &Question,
    ) -> Result<(Cow<'_, Self>, Vec<RequestClass>), PredictError> {
        let mut model = Cow::Borrowed(self);
        let mut classes = with_a_class(&self.entry(question)?.requests);
        for setting in &question.settings {
            what_if::apply(setting, question, &mut model, &mut classes)
                .map_err(|cause| PredictError::setting(setting, cause))?;
        }
        Ok((model, classes))
    }

    /// The behaviour that `question` asks about.
    pub(crate) fn entry(&self, question: &Question) -> Result<&Behaviour, PredictError> {
        let operation = &question.operation;
        self.behaviour(operation).ok_or_else(|| PredictError::Operation(operation.clone()))
    }
}
