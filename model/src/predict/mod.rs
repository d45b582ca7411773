//! What a request will cause: calls, bytes and time.

mod chance;
mod doubts;
mod setting;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use seffer_proto::{Aspect, Name, OperationId, Value};

use chance::{Chance, Enumeration, Sampling};
use doubts::Doubts;
pub use setting::Setting;

use crate::interpret::{Die, MAX_EFFORT, Outcome, Run, TooLarge, World};
use crate::{Behaviour, Formula, Frame, Model, Payload, RequestClass, Scope};

/// The steps that one prediction may take over all its runs.
const BUDGET: u64 = 300_000;
/// So many runs are made even over the budget, unless each is huge.
const FEW_RUNS: u64 = 31;
/// With more ways than this, sampling is about as good and much quicker.
const MAX_WAYS: u64 = 5000;
/// A warning is given if it applies with at least this probability.
const WORTH_A_WARNING: f64 = 0.05;

/// What to predict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The operation that is called.
    pub operation: OperationId,
    /// Its request; without one, requests as recorded.
    pub request: Option<Value>,
    /// Changes to the recorded requests.
    pub settings: Vec<Setting>,
    /// Seeds the sampling, where there is too much chance to enumerate.
    pub seed: u64,
    /// Follow one random run, and give what happened in it instead of a mean.
    pub single_run: bool,
}

impl Question {
    /// What does a request like the recorded ones cause?
    pub fn new(operation: OperationId) -> Self {
        Self { operation, request: None, settings: Vec::new(), seed: 1, single_run: false }
    }

    /// What does this request cause?
    #[must_use]
    pub fn with_request(self, request: Value) -> Self {
        Self { request: Some(request), ..self }
    }
}

/// The expected effects of one request.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The mean response time, at the load that was recorded.
    pub seconds: f64,
    /// The totals of the calls that it causes, at any depth.
    pub operations: BTreeMap<OperationId, Load>,
    /// The probability of each status that it may end with.
    pub statuses: BTreeMap<Name, f64>,
    /// The number of sampled runs; none if all chance was enumerated.
    pub samples: Option<u64>,
    /// Where the prediction goes beyond the evidence, worded for the user.
    pub warnings: Vec<String>,
}

/// The expected totals of the calls of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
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
#[non_exhaustive]
pub enum PredictError {
    /// The model has no such behaviour.
    #[error("the model has no operation {0}")]
    Operation(OperationId),
    /// A setting does not fit the request's type.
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
        let behaviour = (self.behaviour(&question.operation))
            .ok_or_else(|| PredictError::Operation(question.operation.clone()))?;
        let mut classes = behaviour.requests.clone();
        if classes.is_empty() {
            classes.push(RequestClass::new(1.0, Payload::default()));
        }
        for (class, setting) in
            (0..classes.len()).flat_map(|c| question.settings.iter().map(move |s| (c, s)))
        {
            let message = self.types(&question.operation).0;
            setting.apply(&self.schema, message, &mut classes[class].request)?;
        }
        let given = question.request.clone().map(Arc::new);
        let subject = Subject { model: self, behaviour, given, classes };

        if question.single_run {
            return Ok(subject.sample(Sampling::new(1, question.seed))?);
        }
        let mut ways = Tally::new(Enumeration::default());
        let prediction = loop {
            subject.run(&mut ways)?;
            let hopeless = ways.chance.estimate() > MAX_WAYS as f64;
            if !ways.finish_run() {
                break ways.into_prediction();
            } else if hopeless || ways.runs >= MAX_WAYS || ways.effort > BUDGET {
                let effort = (ways.effort / ways.runs).max(1);
                let affordable = (BUDGET / effort).max(FEW_RUNS.min(MAX_EFFORT / 4 / effort));
                break subject.sample(Sampling::new(affordable, question.seed))?;
            }
        };
        if prediction.seconds.is_finite() { Ok(prediction) } else { Err(PredictError::Undefined) }
    }
}

struct Subject<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    given: Option<Arc<Value>>,
    classes: Vec<RequestClass>,
}

impl Subject<'_> {
    fn run<C: Chance>(&self, tally: &mut Tally<C>) -> Result<(), TooLarge> {
        let mut run = Run::new(self.model, tally);
        let request = match &self.given {
            Some(request) => request.clone(),
            None => {
                let class = &self.classes[run
                    .choose(Die::of(&self.classes), self.classes.iter().map(|class| class.share))];
                Arc::new(
                    run.request(self.model.types(&self.behaviour.operation).0, &class.request)?,
                )
            }
        };
        let outcome = run.execute(self.behaviour, request)?;
        tally.effort += run.effort();
        tally.runs += 1;
        tally.current.seconds = outcome.seconds;
        tally.current.statuses.insert(outcome.status, 1.0);
        Ok(())
    }

    fn sample(&self, sampling: Sampling) -> Result<Prediction, TooLarge> {
        let mut samples = Tally::new(sampling);
        loop {
            self.run(&mut samples)?;
            if !samples.finish_run() {
                let runs = Some(samples.chance.runs());
                return Ok(Prediction { samples: runs, ..samples.into_prediction() });
            }
        }
    }
}

/// Adds up runs by their weights.
struct Tally<C> {
    chance: C,
    current: Prediction,
    doubts: Doubts,
    total: Prediction,
    /// Each warning's text and weight, by what it is about.
    warnings: BTreeMap<String, (String, f64)>,
    weight: f64,
    runs: u64,
    effort: u64,
}

impl<C: Chance> Tally<C> {
    fn new(chance: C) -> Self {
        let (current, total, doubts, warnings) = Default::default();
        Self { chance, current, doubts, total, warnings, weight: 0.0, runs: 0, effort: 0 }
    }

    /// Whether another run follows.
    fn finish_run(&mut self) -> bool {
        let (weight, more) = self.chance.finish_run();
        self.weight += weight;
        self.total.add(std::mem::take(&mut self.current), |figure| figure * weight);
        for (subject, text) in std::mem::take(&mut self.doubts).texts {
            self.warnings.entry(subject).or_insert((text, 0.0)).1 += weight;
        }
        more
    }

    fn into_prediction(self) -> Prediction {
        let likely =
            self.warnings.into_values().filter(|(_, w)| *w >= WORTH_A_WARNING * self.weight);
        let mut mean =
            Prediction { warnings: likely.map(|(text, _)| text).collect(), ..Default::default() };
        mean.add(self.total, |figure| tidy(figure / self.weight));
        mean
    }
}

/// Removes the rounding error of a weighted sum, so that a certain 3 is not 2.9999999999999996.
fn tidy(figure: f64) -> f64 {
    format!("{figure:.11e}").parse().unwrap_or(figure)
}

impl Prediction {
    fn add(&mut self, other: Self, scaled: impl Fn(f64) -> f64) {
        self.seconds += scaled(other.seconds);
        for (operation, load) in other.operations {
            let total = self.operations.entry(operation).or_default();
            total.calls += scaled(load.calls);
            total.request_bytes += scaled(load.request_bytes);
            total.reply_bytes += scaled(load.reply_bytes);
        }
        for (status, share) in other.statuses {
            *self.statuses.entry(status).or_default() += scaled(share);
        }
    }
}

impl<C: Chance> World for Tally<C> {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.chance.choose(die, probabilities)
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        self.doubts.check(formula, scope);
    }

    fn enter(&mut self, behaviour: &Behaviour, frame: &Frame) {
        self.doubts.enter(behaviour, frame);
    }

    fn called(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        let load = self.current.operations.entry(operation.clone()).or_default();
        load.calls += 1.0;
        load.request_bytes += request.aspect(Aspect::Size).number();
        load.reply_bytes += outcome.reply.aspect(Aspect::Size).number();
    }

    fn cut_off(&mut self, operation: &OperationId) {
        self.doubts.cut_off(operation);
    }
}
