//! How well a learned model tells the calls of requests that it has not seen.

use std::collections::BTreeMap;

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, SimulatedCall};
use seffer_proto::OperationId;

use super::Program;

/// So many unseen requests are like the recorded ones, and so many more up to five times larger.
const UNSEEN: usize = 200;
/// A model is right if it is exact on this share of requests.
const RIGHT: f64 = 0.95;
/// A model runs so often per request, so that what it leaves to chance is seldom exact by luck.
const RUNS: u64 = 5;

/// The figures of one learned model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The share of unseen requests, half of them larger, for which every call count is exact.
    pub exact: f64,
    /// The same for those within the recorded ranges.
    pub exact_in_range: f64,
    /// The greatest relative error in the total calls of an operation within those ranges, less
    /// three standard errors.
    pub error_of_totals: f64,
    /// Whether `show` heads some behaviour with anything but `all explained`.
    pub is_marked: bool,
}

impl Score {
    /// Whether the program is recovered.
    pub fn is_right(&self) -> bool {
        self.exact >= RIGHT
    }

    /// Whether the model is wrong even within the recorded ranges.
    pub fn misses_in_range(&self) -> bool {
        self.exact_in_range < RIGHT
    }
}

type Counts = BTreeMap<OperationId, f64>;

impl Program {
    /// Compares the predictions of `learned` with what the program does.
    pub fn score(&self, learned: &Model) -> Score {
        let entry = learned.behaviour(&self.entry().operation);
        let compare = |(run, nth): (SimulatedCall, u64)| {
            let predicted = (0..RUNS).map(|again| {
                let run = learned.perform(entry?, run.request.clone(), nth * RUNS + again);
                Some(counts(&run.ok()?))
            });
            (counts(&run), Vec::from_iter(predicted.map(Option::unwrap_or_default)))
        };
        let [near, far]: [Vec<(Counts, Vec<Counts>)>; 2] = [1, 5].map(|scale| {
            self.runs(u64::MAX - scale, scale).take(UNSEEN).zip(0..).map(compare).collect()
        });
        let share = |pairs: &[(Counts, Vec<Counts>)]| {
            let exact = pairs.iter().filter(|(truth, runs)| runs.iter().all(|run| run == truth));
            exact.count() as f64 / UNSEEN as f64
        };
        let error = |operation: &OperationId| {
            let calls = |counts: &Counts| counts.get(operation).copied().unwrap_or(0.0);
            let truth: f64 = near.iter().map(|(truth, _)| calls(truth)).sum();
            let offs = near.iter().map(|(truth, runs)| {
                runs.iter().map(calls).sum::<f64>() / RUNS as f64 - calls(truth)
            });
            let chance = 3.0 * offs.clone().map(|off| off * off).sum::<f64>().sqrt();
            (offs.sum::<f64>().abs() - chance).max(0.0) / truth.max(1.0)
        };
        let operations = self.model.behaviours.iter().map(|behaviour| &behaviour.operation);
        Score {
            exact: f64::midpoint(share(&near), share(&far)),
            exact_in_range: share(&near),
            error_of_totals: operations.map(error).fold(0.0, f64::max),
            is_marked: !learned.behaviours.iter().all(|behaviour| behaviour.is_explained()),
        }
    }

    /// What `check` finds when it compares `learned` with a fresh recording, each as a sentence.
    ///
    /// # Errors
    /// If there is no request.
    pub fn check(
        &self,
        learned: &Model,
        requests: usize,
        seed: u64,
    ) -> Result<Vec<String>, LearnError> {
        let mut learner = Learner::new(1);
        learner.add(self.record(requests, seed));
        let judgements = learner.check(learned, |_, _| {})?.operations;
        let changes = judgements.into_iter().flat_map(|judgement| judgement.changes);
        Ok(changes.map(|c| format!("{}: was {}, now {}", c.subject, c.was, c.now)).collect())
    }
}

fn counts(run: &SimulatedCall) -> Counts {
    let (mut counts, mut pending) = (Counts::new(), Vec::from_iter(&run.calls));
    while let Some(call) = pending.pop() {
        *counts.entry(call.operation.clone()).or_default() += 1.0;
        pending.extend(&call.calls);
    }
    counts
}
