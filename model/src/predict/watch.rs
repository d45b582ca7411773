//! Follows one request through a model, and shows each formula where it is evaluated.

use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

use super::chance::{Chance, Sampling};
use super::{Answer, PredictError};
use crate::interpret::{Die, Outcome, Run, World};
use crate::{Behaviour, Call, Formula, Frame, Model, Scope};

/// Is shown a run, and may answer its calls.
pub trait Observer {
    /// How a call ends. Without an answer, the callee's behaviour is run.
    fn answer(&mut self, operation: &OperationId, request: &Value) -> Option<Answer>;

    /// `formula` is about to be evaluated in `scope`.
    fn consult(&mut self, formula: &Formula, scope: &dyn Scope);

    /// A call has ended, or the request itself.
    fn called(&mut self, operation: &OperationId, status: Status);
}

struct Stage<'s, S> {
    chance: Sampling,
    observer: &'s mut S,
}

impl Model {
    /// Runs `behaviour` once before `observer`, and gives the seconds that it typically takes.
    ///
    /// # Errors
    /// If the run is far too large.
    pub fn watch(
        &self,
        behaviour: &Behaviour,
        request: Value,
        seed: u64,
        observer: &mut impl Observer,
    ) -> Result<f64, PredictError> {
        let mut stage = Stage { chance: Sampling::new(1, seed), observer };
        let outcome = Run::new(self, &mut stage).execute(behaviour, Arc::new(request))?;
        observer.called(&behaviour.operation, outcome.status);
        Ok(outcome.seconds)
    }
}

impl<S: Observer> World for Stage<'_, S> {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.chance.choose(die, probabilities)
    }

    fn draws_times(&self) -> bool {
        false
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        self.observer.consult(formula, scope);
    }

    fn answer(&mut self, call: &Call, request: &Value) -> Option<Outcome> {
        let (status, reply) = self.observer.answer(&call.operation, request)?;
        Some(Outcome { status, reply, seconds: 0.0 })
    }

    fn called(&mut self, operation: &OperationId, _: &Value, outcome: &Outcome) {
        self.observer.called(operation, outcome.status);
    }

    fn worked(&mut self, _: &OperationId, _: f64) {}

    fn enter(&mut self, _: &Behaviour, _: &Frame) {}

    fn cut_off(&mut self, _: &OperationId) {}
}
