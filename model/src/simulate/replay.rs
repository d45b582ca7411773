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
    /// The mean time on this path in which it has no call open, with the waiting that was recorded.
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
        let mut replayer =
            Replayer { answer, replay: Replay::default(), depth: 0, transits: Vec::new() };
        let Outcome { status, reply, seconds } =
            Interpreter::new(self, &mut chance, Times::Mean, &mut replayer)
                .execute(behaviour, request)?;
        let is_random = chance.has_chosen();
        let own_seconds = replayer.without_calls(seconds);
        let reply = Some(reply);
        Ok(Replay { status, reply, own_seconds, seconds, is_random, ..replayer.replay })
    }
}

struct Replayer<A> {
    answer: A,
    replay: Replay,
    /// The number of calls that are running. It is 0 in the replayed behaviour's own steps.
    depth: usize,
    /// The transit time of each of the behaviour's own calls.
    transits: Vec<f64>,
}

impl<A> Replayer<A> {
    /// The part of the first `seconds` in which no call is open.
    fn without_calls(&self, seconds: f64) -> f64 {
        let calls = self.replay.calls.iter().zip(&self.transits);
        let mut open: Vec<Range<f64>> = calls
            .map(|(call, transit)| call.time.start - transit / 2.0..call.time.end + transit / 2.0)
            .collect();
        open.sort_by(|a, b| a.start.total_cmp(&b.start));
        let (mut own, mut free) = (0.0, 0.0);
        for call in open.into_iter().chain(std::iter::once(seconds..seconds)) {
            own += (call.start.min(seconds) - free).max(0.0);
            free = call.end.max(free);
        }
        own
    }
}

impl<A: FnMut(&Call, &Value) -> Option<Outcome>> Observer for Replayer<A> {
    fn in_transit(&mut self, seconds: f64) {
        if self.depth == 0 {
            self.transits.push(seconds);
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

#[test]
fn work_beside_an_open_call_is_no_own_time() {
    use crate::testing::{call, fork, operation, shop, work};

    let threads = vec![vec![work("0.5"), call("B", &[])], vec![work("1"), call("A", &[])]];
    let model = shop(vec![fork(threads, vec![]), work("3")]);
    let behaviour = model.behaviour(&operation("Buy")).unwrap();
    let replay = model.replay(behaviour, Arc::new(Value::Unset), 1, |_, _| None).unwrap();
    assert_eq!((replay.own_seconds, replay.seconds), (3.5, 5.5));
}
