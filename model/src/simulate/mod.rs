//! Single runs of a behaviour: with an observer, as a tree of calls, or with recorded replies.

mod replay;

use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

pub use replay::{Replay, ReplayedCall};

use crate::interpret::{Interpreter, Sampling, Times};
use crate::{Behaviour, Call, Model, Observer, Outcome, PredictError};

/// One call in a random run, with the calls that it made.
#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedCall {
    /// The operation that was called.
    pub operation: OperationId,
    /// The seconds from the start of the caller's execution to the start of this one.
    pub start: f64,
    /// The response time.
    pub seconds: f64,
    /// The request.
    pub request: Value,
    /// The status.
    pub status: Status,
    /// The reply, which is unset after an error.
    pub reply: Value,
    /// The calls that it made, in the order of its steps.
    pub calls: Vec<SimulatedCall>,
}

impl Model {
    /// Runs `behaviour` once with mean times, and returns its response time. `observer` is told of
    /// every call, and at last of the end of the request itself.
    pub fn observe(
        &self,
        behaviour: &Behaviour,
        request: Value,
        seed: u64,
        observer: &mut impl Observer,
    ) -> Result<f64, PredictError> {
        let request = Arc::new(request);
        let outcome = Interpreter::new(self, &mut Sampling::new(1, seed), Times::Mean, observer)
            .execute(behaviour, request.clone())?;
        observer.returned(&behaviour.operation, &request, &outcome);
        Ok(outcome.seconds)
    }

    /// Runs `behaviour` once with drawn times, and returns the tree of all calls.
    pub fn simulate(
        &self,
        behaviour: &Behaviour,
        request: Value,
        seed: u64,
    ) -> Result<SimulatedCall, PredictError> {
        let request = Arc::new(request);
        let mut tree = CallTree::default();
        let outcome = Interpreter::new(self, &mut Sampling::new(1, seed), Times::Drawn, &mut tree)
            .execute(behaviour, request.clone())?;
        Ok(tree.close(&behaviour.operation, &request, &outcome))
    }
}

/// Assembles the calls of a run into a tree.
#[derive(Default)]
struct CallTree {
    /// For each call that is running: its start, and the length of `ended` when it began.
    running: Vec<(f64, usize)>,
    /// The calls that have ended and whose callers are still running.
    ended: Vec<SimulatedCall>,
}

impl CallTree {
    /// Ends the innermost running call, or the request itself if there is none.
    fn close(&mut self, operation: &OperationId, request: &Value, end: &Outcome) -> SimulatedCall {
        let (start, first_child) = self.running.pop().unwrap_or_default();
        SimulatedCall {
            operation: operation.clone(),
            start,
            seconds: end.seconds,
            request: request.clone(),
            status: end.status,
            reply: (*end.reply).clone(),
            calls: self.ended.split_off(first_child),
        }
    }
}

impl Observer for CallTree {
    fn calling(&mut self, _: &Call, _: &Value, start: f64) -> Option<Outcome> {
        self.running.push((start, self.ended.len()));
        None
    }

    fn returned(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {
        let call = self.close(operation, request, outcome);
        self.ended.push(call);
    }
}
