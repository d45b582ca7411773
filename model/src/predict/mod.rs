//! What a request will cause: calls, bytes and time.

mod chance;
mod demand;
mod doubts;
mod excursions;
mod percentile;
mod perform;
mod replay;
mod setting;
mod spread;
mod tally;
#[cfg(test)]
mod tests;
mod watch;
mod what_if;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

use chance::{Chance, Enumeration, Sampling};
pub use demand::Demand;
pub use percentile::Percentile;
pub use perform::SimulatedCall;
pub use replay::{Answer, Recorded, Replay, Replayed};
pub use setting::Setting;
use spread::Spread;
use tally::{Tally, Totals};
pub use watch::Observer;

use crate::interpret::{Die, MAX_EFFORT, Run, TooLarge};
use crate::{Behaviour, Model, Payload, RequestClass};

/// The steps that one prediction may take over all its runs.
const BUDGET: u64 = 300_000;
/// So many runs are made even over the budget, unless each is huge.
const FEW_RUNS: u64 = 31;
/// With more ways than this, sampling is about as good and much quicker.
const MAX_WAYS: u64 = 5000;

/// What to predict.
#[derive(Clone, Debug)]
pub struct Question {
    /// The operation that is called.
    pub operation: OperationId,
    /// Its request; without one, requests as recorded.
    pub request: Option<Value>,
    /// Changes to the recorded requests, to replies and to chances.
    pub settings: Vec<Setting>,
    /// Seeds the sampling, where there is too much chance to enumerate.
    pub seed: u64,
    /// Follow one random run, and give what happened in it instead of a mean.
    pub single_run: bool,
    /// Make no runs with drawn times. That is far quicker, but gives no percentiles, and a fork
    /// takes as long as its slowest mean.
    pub means_only: bool,
    /// The requests per second for which the answer will be turned into [demands](Model::demands).
    /// Doubts about CPU time and rates then touch it too.
    pub rate: Option<f64>,
}

impl Question {
    /// What does a request like the recorded ones cause?
    pub fn new(operation: OperationId) -> Self {
        Self {
            operation,
            request: None,
            settings: Vec::new(),
            seed: 1,
            single_run: false,
            means_only: false,
            rate: None,
        }
    }

    /// Whether it is about anything but the requests as they were recorded.
    fn is_novel(&self) -> bool {
        self.request.is_some() || !self.settings.is_empty()
    }

    /// What does this request cause?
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
    /// The response time that 50, 90 and 99 percent of such requests stay under. The higher ones
    /// are missing if a request is too large for enough runs.
    pub percentiles: BTreeMap<u8, Percentile>,
    /// The request itself.
    pub entry: Load,
    /// The total own time of each operation, the one that is asked about too.
    pub own_seconds: BTreeMap<OperationId, f64>,
    /// The totals of the calls that it causes, at any depth.
    pub operations: BTreeMap<OperationId, Load>,
    /// The totals of the calls that the operation makes itself.
    pub direct: BTreeMap<OperationId, Load>,
    /// The probability of each status that it may end with.
    pub statuses: BTreeMap<Status, f64>,
    /// The number of sampled runs; none if all chance was enumerated.
    pub samples: Option<u64>,
    /// Each doubt that touches the prediction, worded for the user.
    pub warnings: Vec<String>,
}

/// The expected totals of the calls of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// How many.
    pub calls: f64,
    /// The encoded bytes of their requests.
    pub request_bytes: f64,
    /// The encoded bytes of their replies.
    pub reply_bytes: f64,
}

/// A question that has no answer.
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
    /// A formula has no finite value for the request.
    #[error(
        "a formula divides by zero or overflows for this request, which is unlike any recorded"
    )]
    Undefined,
}

impl From<TooLarge> for PredictError {
    fn from(_: TooLarge) -> Self {
        Self::TooLarge
    }
}

impl Model {
    /// Answers a question. Chance is enumerated where it can be, else sampled.
    ///
    /// # Errors
    /// If the question does not fit the model, or is far too large.
    pub fn predict(&self, question: &Question) -> Result<Prediction, PredictError> {
        let mut model = Cow::Borrowed(self);
        let mut classes = self.asked(question)?.requests.clone();
        if classes.is_empty() {
            classes.push(RequestClass::new(1.0, Payload::default()));
        }
        for setting in &question.settings {
            what_if::apply(setting, question, &mut model, &mut classes)?;
        }
        let given = question.request.clone().map(Arc::new);
        let behaviour = model.asked(question)?;
        let kinds: Vec<_> = classes.iter().filter(|class| class.is_of_one_kind).collect();
        let subject = |classes| Subject {
            model: &model,
            behaviour,
            given: given.clone(),
            classes,
            kinds: &kinds,
            is_novel: question.is_novel(),
        };
        if question.single_run {
            let run = subject(&classes).sample(Sampling::new(1, question.seed), false)?;
            return Ok(run.totals.into_prediction());
        }

        // Each class has runs of its own, so that a rare one is known as well as a common one.
        let classes = if given.is_some() { &[] } else { &classes[..] };
        let mut strata: Vec<_> = classes.chunks(1).filter(|class| class[0].share > 0.0).collect();
        strata.extend(given.is_some().then_some(classes));
        let (mut totals, mut spread, mut samples) = (Totals::default(), Spread::default(), None);
        for class in &strata {
            let (subject, parts) = (subject(class), strata.len() as u64);
            let share = class.first().map_or(1.0, |class| class.share);
            let (ways, effort) = subject.enumerate(BUDGET / parts)?;
            let affordable =
                (BUDGET / parts / effort).max(FEW_RUNS.min(MAX_EFFORT / 4 / parts / effort));
            let sampling = || Sampling::new(affordable, question.seed);
            let means = match ways {
                Some(ways) => ways,
                None => {
                    *samples.get_or_insert(0) += sampling().runs();
                    subject.sample(sampling(), false)?.totals
                }
            };
            totals.include(means, share);
            if !question.means_only {
                spread.include(subject.sample(sampling(), true)?, share);
            }
        }
        totals.warn(doubts::of_request(behaviour, question));
        let consulted = std::mem::take(&mut totals.consulted);
        let mut prediction = Prediction { samples, ..totals.into_prediction() };
        spread.complete(&mut prediction);
        let doubt = |setting| what_if::doubt(setting, &question.operation, self);
        prediction.warnings.extend(question.settings.iter().filter_map(doubt));
        let doubts = doubts::of_operations(&model, question, &prediction, &consulted);
        prediction.warnings.extend(doubts);
        if prediction.seconds.is_finite() { Ok(prediction) } else { Err(PredictError::Undefined) }
    }

    fn asked(&self, question: &Question) -> Result<&Behaviour, PredictError> {
        let operation = &question.operation;
        self.behaviour(operation).ok_or_else(|| PredictError::Operation(operation.clone()))
    }
}

struct Subject<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    given: Option<Arc<Value>>,
    classes: &'a [RequestClass],
    /// The classes whose lists have one kind of element each.
    kinds: &'a [&'a RequestClass],
    /// The request may be unlike the recorded ones.
    is_novel: bool,
}

impl Subject<'_> {
    fn run<C: Chance>(&self, tally: &mut Tally<C>) -> Result<(), TooLarge> {
        let is_timed = tally.times.is_some();
        tally.checks_rivals = self.is_novel;
        let mut run = Run::new(self.model, tally);
        let request = match &self.given {
            Some(request) => request.clone(),
            None => {
                let class = &self.classes[run.choose(
                    Die::of(&self.classes[0]),
                    self.classes.iter().map(|class| class.share),
                )];
                let message = self.model.types(&self.behaviour.operation).0;
                let mut request = run.request(message, &class.request)?;
                if is_timed && class.is_of_one_kind {
                    spread::mix(&mut run, message, &mut request, self.kinds)?;
                }
                Arc::new(request)
            }
        };
        let outcome = run.execute(self.behaviour, request.clone())?;
        let (effort, has_joined) = (run.effort(), run.has_joined);
        tally.effort += effort;
        tally.has_joined |= has_joined;
        tally.current.entry = Load::of(&request, &outcome);
        tally.runs += 1;
        tally.current.seconds = outcome.seconds;
        tally.current.statuses.insert(outcome.status, 1.0);
        Ok(())
    }

    /// The totals of all ways, unless they are too many; and the steps that a run takes.
    fn enumerate(&self, budget: u64) -> Result<(Option<Totals>, u64), TooLarge> {
        let mut ways = Tally::new(Enumeration::default());
        loop {
            self.run(&mut ways)?;
            let hopeless = ways.chance.estimate() > MAX_WAYS as f64;
            let is_done = !ways.finish_run();
            if is_done || hopeless || ways.runs >= MAX_WAYS || ways.effort > budget {
                return Ok((is_done.then_some(ways.totals), (ways.effort / ways.runs).max(1)));
            }
        }
    }

    fn sample(&self, sampling: Sampling, draws_times: bool) -> Result<Tally<Sampling>, TooLarge> {
        let mut samples = Tally::new(sampling);
        samples.times = draws_times.then(Vec::new);
        loop {
            self.run(&mut samples)?;
            if !samples.finish_run() {
                return Ok(samples);
            }
        }
    }
}
