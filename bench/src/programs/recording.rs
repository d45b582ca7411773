//! Runs a program, and records it as taps would.

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, SimulatedCall};
use seffer_proto::Status;
use seffer_trace::{Call, CallId, Recording};

use super::Program;
use super::dice::Dice;

/// The nanoseconds from one request to the next. Most take less, and some overlap.
pub(super) const PAUSE: u64 = 100_000_000;

impl Program {
    /// The trace of so many random requests, in which each service hands on `baggage`.
    pub fn record(&self, requests: usize, seed: u64) -> Recording {
        let mut recording = Recording::default();
        recording.schema = self.model.schema.clone();
        for (run, nth) in self.runs(seed, 1).take(requests).zip(0..) {
            add(&mut recording.calls, run, None, nth * PAUSE);
        }
        recording.calls.sort_by_key(|call| call.start);
        recording
    }

    /// The model that is learned from such a trace.
    ///
    /// # Errors
    /// If there is no request.
    pub fn learn(&self, requests: usize, seed: u64) -> Result<Model, LearnError> {
        let mut learner = Learner::new(1);
        learner.add(self.record(requests, seed));
        learner.learn(|_, _| {})
    }

    /// What it does with one random request after another.
    pub(super) fn runs(&self, seed: u64, scale: u64) -> impl Iterator<Item = SimulatedCall> {
        let mut dice = Dice::new(seed);
        std::iter::from_fn(move || {
            let request = self.draw(&mut dice, scale);
            self.model.perform(self.entry(), request, dice.seed()).ok()
        })
    }
}

/// Adds a call that was made for the one at the position `parent`, which began at `origin`.
pub(super) fn add(calls: &mut Vec<Call>, run: SimulatedCall, parent: Option<usize>, origin: u64) {
    let (at, start) = (calls.len(), origin + (run.start * 1e9) as u64);
    let end = start + (run.seconds * 1e9) as u64;
    let mut call = Call::new(CallId(at as u64), run.operation, start, end);
    call.parent = parent.map(|parent| calls[parent].id);
    call.caller = parent.map(|parent| calls[parent].operation.component.clone());
    (call.request, call.reply) = (run.request, run.reply);
    call.status = Some(run.status);
    calls.push(call);
    run.calls.into_iter().for_each(|inner| add(calls, inner, Some(at), start));
}
