//! Runs one behaviour on a recorded request, with the replies that were recorded for it.

use std::ops::Range;
use std::sync::Arc;

use seffer_proto::{Name, OperationId, Status, Value};

use super::PredictError;
use super::chance::{Chance, Sampling};
use crate::interpret::{Die, Outcome, Run, World};
use crate::{Behaviour, Call, Formula, Frame, Model, Scope};

/// A status and a reply.
pub type Answer = (Status, Arc<Value>);

/// How a recorded call ended.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// Its status and reply.
    pub answer: Answer,
    /// How long it took.
    pub seconds: f64,
}

/// What a behaviour did in one run.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Its own calls, in order.
    pub calls: Vec<Replayed>,
    /// Its status.
    pub status: Status,
    /// Its reply.
    pub reply: Option<Arc<Value>>,
    /// Its mean own time on this path.
    pub own_seconds: f64,
    /// When it replied, in seconds from its start.
    pub seconds: f64,
    /// Chance had a say, so that another seed may give another run.
    pub is_random: bool,
    /// An input fell into the gap that the model's evidence leaves around a threshold.
    pub is_in_doubt: bool,
}

/// A call of a replayed behaviour.
#[derive(Clone, Debug)]
pub struct Replayed {
    /// The name of its site.
    pub site: Name,
    /// What was called.
    pub operation: OperationId,
    /// The request.
    pub request: Value,
    /// When it ran, in seconds from the start of the execution.
    pub time: Range<f64>,
}

struct Stage<A> {
    chance: Sampling,
    answer: A,
    replay: Replay,
    /// How many of the model's executions are running; the replayed one is the first.
    depth: usize,
    /// When the latest call was sent.
    sent: f64,
}

impl Model {
    /// Runs `behaviour` once. `answer` gives each of its calls its recorded answer; where there is
    /// none, the callee's behaviour stands in.
    ///
    /// # Errors
    /// If the run is far too large.
    pub fn replay(
        &self,
        behaviour: &Behaviour,
        request: Arc<Value>,
        seed: u64,
        answer: impl FnMut(&Call, &Value) -> Option<Recorded>,
    ) -> Result<Replay, PredictError> {
        let (chance, replay) = (Sampling::new(1, seed), Replay::default());
        let mut stage = Stage { chance, answer, replay, depth: 1, sent: 0.0 };
        let Outcome { status, reply, seconds } =
            Run::new(self, &mut stage).execute(behaviour, request)?;
        Ok(Replay { status, reply: Some(reply), seconds, ..stage.replay })
    }
}

impl<A: FnMut(&Call, &Value) -> Option<Recorded>> World for Stage<A> {
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize {
        self.replay.is_random = true;
        self.chance.choose(die, probabilities)
    }

    fn draws_times(&self) -> bool {
        false
    }

    fn worked(&mut self, _: &OperationId, seconds: f64) {
        self.replay.own_seconds += if self.depth == 1 { seconds } else { 0.0 };
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        // A time or a noisy size decides nothing.
        let decides = self.depth == 1 && !matches!(formula.rule, crate::Rule::Noisy { .. });
        self.replay.is_in_doubt |=
            decides && formula.evidence.thresholds.iter().any(|gap| gap.holds(scope).is_some());
    }

    fn send(&mut self, seconds: f64) {
        self.sent = seconds;
    }

    fn answer(&mut self, call: &Call, request: &Value) -> Option<Outcome> {
        self.depth += 1;
        if self.depth > 2 {
            return None;
        }
        self.replay.calls.push(Replayed {
            site: call.name.clone(),
            operation: call.operation.clone(),
            request: request.clone(),
            time: self.sent..self.sent,
        });
        let Recorded { answer: (status, reply), seconds } = (self.answer)(call, request)?;
        Some(Outcome { status, reply, seconds })
    }

    fn called(&mut self, _: &OperationId, _: &Value, outcome: &Outcome) {
        self.depth -= 1;
        if let (1, Some(call)) = (self.depth, self.replay.calls.last_mut()) {
            call.time.end += outcome.seconds;
        }
    }

    fn enter(&mut self, _: &Behaviour, _: &Frame) {}

    fn cut_off(&mut self, _: &OperationId) {}
}
