//! Runs one behaviour on a recorded request, with the replies that were recorded for it.

use std::ops::Range;
use std::sync::Arc;

use seffer_proto::{Name, OperationId, Status, Value};

use crate::interpret::{Interpreter, Sampling, Times};
use crate::{
    Behaviour, Call, Formula, Model, Observer, Outcome, PredictError, Rule, Scope, TotalLimit,
};

/// What a behaviour did in one run.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Its own calls, in order.
    pub calls: Vec<ReplayedCall>,
    /// Its status.
    pub status: Status,
    /// Its reply.
    pub reply: Option<Arc<Value>>,
    /// Its mean own time on this path, with the waiting that was recorded.
    pub own_seconds: f64,
    /// When it replied, in seconds from its start.
    pub seconds: f64,
    /// Whether any choice was random, so that another seed may give another run.
    pub is_random: bool,
    /// Whether a value fell into the gap that the evidence leaves around a threshold.
    pub is_near_threshold: bool,
    /// Whether it sorted elements with equal keys, which a service may take in any order.
    pub has_ties: bool,
}

/// A call of a replayed behaviour.
#[derive(Clone, Debug)]
pub struct ReplayedCall {
    /// The name of its call site.
    pub site: Name,
    /// What was called.
    pub operation: OperationId,
    /// The request.
    pub request: Value,
    /// When it ran, in seconds from the start of the execution.
    pub time: Range<f64>,
}

impl Model {
    /// Runs `behaviour` once. `answer` gives the recorded answer to each of the behaviour's own
    /// calls. Where it gives none, the callee's behaviour is run instead.
    pub fn replay(
        &self,
        behaviour: &Behaviour,
        request: Arc<Value>,
        seed: u64,
        answer: impl FnMut(&Call, &Value) -> Option<Outcome>,
    ) -> Result<Replay, PredictError> {
        let mut chance = Sampling::new(1, seed);
        let mut replayer = Replayer { answer, replay: Replay::default(), depth: 0 };
        let Outcome { status, reply, seconds } =
            Interpreter::new(self, &mut chance, Times::Mean, &mut replayer)
                .execute(behaviour, request)?;
        let is_random = chance.has_chosen();
        Ok(Replay { status, reply: Some(reply), seconds, is_random, ..replayer.replay })
    }
}

struct Replayer<A> {
    answer: A,
    replay: Replay,
    /// The number of calls that are running. It is 0 in the replayed behaviour's own steps.
    depth: usize,
}

impl<A: FnMut(&Call, &Value) -> Option<Outcome>> Observer for Replayer<A> {
    fn worked(&mut self, operation: &OperationId, _: &Formula, seconds: f64) {
        self.waited(operation, seconds);
    }

    fn waited(&mut self, _: &OperationId, seconds: f64) {
        if self.depth == 0 {
            self.replay.own_seconds += seconds;
        }
    }

    fn evaluating(&mut self, formula: &Formula, scope: &dyn Scope) {
        // A noisy formula is a time or a size, and decides nothing.
        if self.depth == 0 && !matches!(formula.rule, Rule::Noisy { .. }) {
            let mut thresholds = formula.evidence.thresholds.iter();
            self.replay.is_near_threshold |=
                thresholds.any(|gap| formula.value_in_gap(gap, scope).is_some());
        }
    }

    fn weighing(&mut self, limit: &TotalLimit, total: f64) {
        self.replay.is_near_threshold |= self.depth == 0 && limit.gap_around(total).is_some();
    }

    fn tied(&mut self) {
        self.replay.has_ties |= self.depth == 0;
    }

    fn calling(&mut self, call: &Call, request: &Value, start: f64) -> Option<Outcome> {
        self.depth += 1;
        if self.depth > 1 {
            return None;
        }
        self.replay.calls.push(ReplayedCall {
            site: call.name.clone(),
            operation: call.operation.clone(),
            request: request.clone(),
            time: start..start,
        });
        (self.answer)(call, request)
    }

    fn returned(&mut self, _: &OperationId, _: &Value, outcome: &Outcome) {
        self.depth -= 1;
        if let (0, Some(call)) = (self.depth, self.replay.calls.last_mut()) {
            call.time.end += outcome.seconds;
        }
    }
}
