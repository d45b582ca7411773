//! Runs a program, and records it as taps would.

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, SimulatedCall};
use seffer_trace::{Call, CallId, Recording};

use super::Program;
use super::random::Random;

/// The nanoseconds from one request to the next. Most requests take less, and some overlap.
pub(super) const REQUEST_INTERVAL: u64 = 100_000_000;

impl Program {
    /// Records random requests. Each call knows its parent, as if the services handed on `baggage`.
    pub(super) fn record(&self, requests: usize, seed: u64) -> Recording {
        let mut recording = Recording { schema: self.model.schema.clone(), ..Recording::default() };
        for (run, nth) in self.runs(seed, 1).take(requests).zip(0..) {
            add_call(&mut recording.calls, run, None, nth * REQUEST_INTERVAL);
        }
        recording.calls.sort_by_key(|call| call.start);
        recording
    }

    /// Learns a model from a recording of random requests.
    ///
    /// # Errors
    /// If there is no request.
    pub fn learn(&self, requests: usize, seed: u64) -> Result<Model, LearnError> {
        let mut learner = Learner::new(1);
        learner.add(self.record(requests, seed));
        learner.learn(|_, _| {})
    }

    /// Runs the program on one random request after another.
    pub(super) fn runs(&self, seed: u64, scale: u64) -> impl Iterator<Item = SimulatedCall> {
        let mut random = Random::new(seed);
        std::iter::from_fn(move || {
            let request = self.draw_request(&mut random, scale);
            self.model.simulate(self.entry(), request, random.seed()).ok()
        })
    }
}

/// Adds `run` and its inner calls. Its parent is at the position `parent`, and began at `origin`.
pub(super) fn add_call(
    calls: &mut Vec<Call>,
    run: SimulatedCall,
    parent: Option<usize>,
    origin: u64,
) {
    let index = calls.len();
    let start = origin + (run.start * 1e9) as u64;
    let end = start + (run.seconds * 1e9) as u64;
    let mut call = Call::new(CallId(index as u64), run.operation, start, end);
    call.parent = parent.map(|parent| calls[parent].id);
    call.caller = parent.map(|parent| calls[parent].operation.component.clone());
    call.request = run.request;
    call.reply = run.reply;
    call.status = Some(run.status);
    calls.push(call);
    for inner in run.calls {
        add_call(calls, inner, Some(index), start);
    }
}
