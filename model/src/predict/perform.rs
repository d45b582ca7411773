//! Follows one request through a model, and notes every call with its time.

use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

use super::PredictError;
use super::chance::{Chance, Sampling};
use crate::interpret::{Die, Outcome, Run, World};
use crate::{Behaviour, Formula, Frame, Model, Scope};

/// One execution in a random run.
#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedCall {
    /// What was called.
    pub operation: OperationId,
    /// The seconds from the start of its caller's execution to its own.
    pub start: f64,
    /// How long it took.
    pub seconds: f64,
    /// Its request.
    pub request: Value,
    /// The name of its status.
    pub status: Status,
    /// Its reply; unset after an error.
    pub reply: Value,
    /// The calls that it made, in the order of the text.
    pub calls: Vec<SimulatedCall>,
}

struct Stage {
    chance: Sampling,
    /// For each running execution: its start, and its calls so far.
    running: Vec<(f64, Vec<SimulatedCall>)>,
}

impl Model {
    /// Runs `behaviour` once, with every chance and time drawn.
    ///
    /// # Errors
    /// If the run is far too large.
    pub fn perform(
        &self,
        behaviour: &Behaviour,
        request: Value,
        seed: u64,
    ) -> Result<SimulatedCall, PredictError> {
        let mut stage = Stage { chance: Sampling::new(1, seed), running: vec![Default::default()] };
        let request = Arc::new(request);
        let outcome = Run::new(self, &mut stage).execute(behaviour, request.clone())?;
        Ok(stage.finish(&behaviour.operation, &request, &outcome))
    }
}

impl Stage {
    fn finish(&mut self, operation: &OperationId, request: &Value, end: &Outcome) -> SimulatedCall {
        let (start, calls) = self.running.pop().unwrap_or_default();
        SimulatedCall {
            operation: operation.clone(),
            start,
            seconds: end.seconds,
            request: request.clone(),
            status: end.status,
            reply: (*end.reply).clone(),
            calls,
        }
    }
}

impl World for Stage {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.chance.choose(die, probabilities)
    }

    fn draws_times(&self) -> bool {
        true
    }

    fn send(&mut self, seconds: f64) {
        self.running.push((seconds, Vec::new()));
    }

    fn called(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        let call = self.finish(operation, request, outcome);
        if let Some((_, calls)) = self.running.last_mut() {
            calls.push(call);
        }
    }

    fn worked(&mut self, _: &OperationId, _: f64) {}

    fn consult(&mut self, _: &Formula, _: &dyn Scope) {}

    fn enter(&mut self, _: &Behaviour, _: &Frame) {}

    fn cut_off(&mut self, _: &OperationId) {}
}
