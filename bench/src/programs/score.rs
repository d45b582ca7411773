//! Scores how well a learned model predicts the calls of requests that it has not seen.

use std::collections::BTreeMap;

use seffer_learner::{LearnError, Learner};
use seffer_model::{Model, SimulatedCall};
use seffer_proto::OperationId;

use super::{EXTRAPOLATION, Program};

/// This many unseen requests are like the recorded ones, and as many again are larger.
const UNSEEN: usize = 200;
/// A model is right if it is exact on this share of requests.
const RIGHT: f64 = 0.95;
/// A model runs this often per request, so that what it leaves to chance is seldom exact by luck.
const RUNS: u64 = 5;

/// The accuracy of one learned model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The share of unseen requests, half of them larger, for which every call count is exact.
    pub exact: f64,
    /// That share among the requests within the recorded ranges.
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

/// How often each operation is called for one request.
type Counts = BTreeMap<OperationId, f64>;

/// The true calls of one request, and those of each run of the learned model.
struct Comparison {
    truth: Counts,
    predictions: Vec<Counts>,
}

impl Program {
    /// Compares the predictions of `learned` with what the program does.
    pub fn score(&self, learned: &Model) -> Score {
        let in_range = self.compare(learned, 1);
        let beyond = self.compare(learned, EXTRAPOLATION);
        let errors = self.model.behaviours.iter().map(|b| error_of_total(&in_range, &b.operation));
        Score {
            exact: f64::midpoint(exact_share(&in_range), exact_share(&beyond)),
            exact_in_range: exact_share(&in_range),
            error_of_totals: errors.fold(0.0, f64::max),
            is_marked: !learned.behaviours.iter().all(|behaviour| behaviour.is_explained()),
        }
    }

    /// Runs the program and `learned` on unseen requests that are up to `scale` times as large.
    fn compare(&self, learned: &Model, scale: u64) -> Vec<Comparison> {
        let entry = learned.behaviour(&self.entry().operation);
        let compare = |(run, nth): (SimulatedCall, u64)| {
            let predict = |seed| learned.simulate(entry?, run.request.clone(), seed).ok();
            let runs = (nth * RUNS..(nth + 1) * RUNS).map(predict);
            let predictions =
                runs.map(|run| run.as_ref().map(counts).unwrap_or_default()).collect();
            Comparison { truth: counts(&run), predictions }
        };
        self.runs(u64::MAX - scale, scale).take(UNSEEN).zip(0..).map(compare).collect()
    }

    /// Runs `check` on `learned` and a fresh recording, and describes each change that it finds.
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

fn exact_share(comparisons: &[Comparison]) -> f64 {
    let is_exact = |c: &&Comparison| c.predictions.iter().all(|prediction| *prediction == c.truth);
    comparisons.iter().filter(is_exact).count() as f64 / UNSEEN as f64
}

/// The relative error in the total calls of `operation`, less three standard errors.
fn error_of_total(comparisons: &[Comparison], operation: &OperationId) -> f64 {
    let calls = |counts: &Counts| counts.get(operation).copied().unwrap_or(0.0);
    let total: f64 = comparisons.iter().map(|comparison| calls(&comparison.truth)).sum();
    let errors = comparisons.iter().map(|Comparison { truth, predictions }| {
        predictions.iter().map(calls).sum::<f64>() / RUNS as f64 - calls(truth)
    });
    let by_chance = 3.0 * errors.clone().map(|error| error * error).sum::<f64>().sqrt();
    (errors.sum::<f64>().abs() - by_chance).max(0.0) / total.max(1.0)
}

fn counts(run: &SimulatedCall) -> Counts {
    let mut counts = Counts::new();
    let mut pending = Vec::from_iter(&run.calls);
    while let Some(call) = pending.pop() {
        *counts.entry(call.operation.clone()).or_default() += 1.0;
        pending.extend(&call.calls);
    }
    counts
}
