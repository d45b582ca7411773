//! Tests each behaviour against the recording that it was learned from. What the model does not
//! reproduce becomes a doubt.

use rayon::prelude::*;
use seffer_model::units::{bytes, number, percent, seconds};
use seffer_model::{Behaviour, Doubt, Model, Overlap, Prediction, Question, Topic};
use serde::{Deserialize, Serialize};

use super::comparison::{Deviation, Quantity, RecordedTotals, Replays, TraceKind, significant};
use crate::execution::Execution;
use crate::timing::CpuDemand;

/// At most this many executions are replayed, with about this many calls in all.
const MAX_EXECUTIONS: usize = 300;
const MAX_CALLS: usize = 20_000;
/// The prediction for an inner operation may take so many steps for each call in its own executions,
/// and at least for so many calls. It runs all tiers below, so a fixed number of runs would make the
/// time for all tiers grow with their square.
const STEPS_PER_CALL: u64 = 100;
const MIN_CALLS: u64 = 150;
/// A behaviour gets at most this many doubts about its steps, and as many about its workload.
const MAX_DOUBTS: usize = 3;
/// A warm-up raises a doubt if it covers this share of the executions and a third of their time.
const LONG_WARM_UP: f64 = 0.15;

/// What a behaviour is tested against.
#[derive(Serialize, Deserialize)]
pub(crate) struct ValidationData {
    /// A few executions from all over the recording.
    executions: Vec<Execution>,
    recorded: RecordedTotals,
    cpu: Option<CpuDemand>,
    /// Whether the calls of some executions are guessed.
    has_guesses: bool,
}

/// What the test adds to a behaviour.
#[derive(Default)]
struct ValidationResult {
    doubts: Vec<Doubt>,
    overlaps: Vec<Overlap>,
    cpu_share: Option<f64>,
}

impl ValidationData {
    pub(crate) fn new(
        executions: &[Execution],
        recorded: RecordedTotals,
        cpu: Option<CpuDemand>,
        has_guesses: bool,
    ) -> Self {
        let calls: usize = executions.iter().map(|execution| execution.children.len()).sum();
        let stride = executions.len().div_ceil(MAX_EXECUTIONS).max(calls.div_ceil(MAX_CALLS));
        let chosen = executions.iter().step_by(stride.max(1));
        let chosen = chosen.filter(|execution| calls > 0 && execution.children.len() <= MAX_CALLS);
        Self { executions: chosen.cloned().collect(), recorded, cpu, has_guesses }
    }
}

/// Adds the doubts, overlaps and CPU share to each behaviour. `data` is in the order of the
/// behaviours. `is_workload` is false for calls that are no sample of any workload, whose totals
/// mean nothing.
pub(crate) fn validate(model: &mut Model, data: &[ValidationData], is_workload: bool, seed: u64) {
    let test = |(behaviour, reference): (&Behaviour, &ValidationData)| {
        let mut result = test_steps(model, behaviour, reference, seed);
        if is_workload {
            // Guesses move calls between the operations of a component.
            let mut all = model.behaviours.iter().zip(data);
            let is_mixed = reference.has_guesses
                && all.any(|(other, theirs)| {
                    let (ours, other) = (&behaviour.operation, &other.operation);
                    theirs.has_guesses && other.component == ours.component && other != ours
                });
            test_totals(model, behaviour, reference, !is_mixed, seed, &mut result);
        }
        result
    };
    let results: Vec<ValidationResult> = model.behaviours.par_iter().zip(data).map(test).collect();
    for ((behaviour, reference), result) in model.behaviours.iter_mut().zip(data).zip(results) {
        behaviour.doubts.extend(result.doubts);
        behaviour.overlaps = result.overlaps;
        behaviour.cpu_share = result.cpu_share;
        behaviour.cpu_includes_idling = result.cpu_share.is_some()
            && reference.cpu.as_ref().is_some_and(|cpu| cpu.includes_idling);
    }
}

/// Replays single executions. This finds calls that were put into the wrong holes, although each
/// formula may be exact on its own rows.
fn test_steps(
    model: &Model,
    behaviour: &Behaviour,
    reference: &ValidationData,
    seed: u64,
) -> ValidationResult {
    let replays = Replays::of(model, behaviour, &reference.executions, seed);
    let doubt = |(quantity, deviation): (&Quantity, &Deviation)| {
        let text = if deviation.contradictions > 0 {
            let share = percent(deviation.contradictions as f64 / replays.judged() as f64);
            let subject = quantity.describe(model);
            format!("its steps get {subject} wrong in {share} of the recorded executions")
        } else {
            format!("replayed on the recorded requests, {}", mismatch(model, quantity, deviation))
        };
        Doubt::new(Topic::Steps, text + "; do not rely on it for a single request")
    };
    let comparison = replays.comparison(TraceKind::Own);
    let doubts = significant(&comparison).into_iter().take(MAX_DOUBTS).map(doubt).collect();
    ValidationResult { doubts, overlaps: replays.overlaps(), cpu_share: None }
}

/// Compares the prediction for the recorded workload with the whole recording.
fn test_totals(
    model: &Model,
    behaviour: &Behaviour,
    reference: &ValidationData,
    knows_calls: bool,
    seed: u64,
    result: &mut ValidationResult,
) {
    let mut question = Question::new(behaviour.operation.clone());
    question.seed = seed;
    if behaviour.outside_rate == 0.0 {
        let per_execution: f64 = behaviour.mean_calls.iter().map(|(_, calls)| calls).sum();
        let calls = (behaviour.executions as f64 * (1.0 + per_execution)) as u64;
        question.budget = Some(STEPS_PER_CALL.saturating_mul(calls.max(MIN_CALLS)));
    }
    let prediction = match model.predict(&question) {
        Ok(prediction) => prediction,
        Err(error) => {
            let text = format!("it could not be tested against its recording: {error}");
            return result.doubts.push(Doubt::new(Topic::Steps, text));
        }
    };
    if let Some(cpu) = &reference.cpu {
        let nested = prediction.operations.get(&behaviour.operation).map_or(0.0, |load| load.calls);
        let own_seconds = prediction.own_seconds.get(&behaviour.operation).unwrap_or(&0.0);
        result.cpu_share = cpu.share_of(own_seconds / (1.0 + nested));
        result.doubts.extend(cpu.doubts.iter().cloned());
    }

    let comparison = reference.recorded.compare(&prediction, cold(model, behaviour, &prediction));
    let mut workload = Vec::new();
    let mut times = Vec::new();
    for (quantity, deviation) in significant(&comparison) {
        let [expected, seen] = [deviation.expected, deviation.seen].map(seconds);
        match quantity {
            Quantity::MeanTime => times.push(format!("mean {expected} (recorded {seen})")),
            Quantity::Percentile(p) => times.push(format!("p{p} {expected} (recorded {seen})")),
            Quantity::Calls(_) | Quantity::RequestBytes(_) if !knows_calls => {}
            _ => workload.push(mismatch(model, quantity, deviation)),
        }
    }
    for text in workload.into_iter().take(MAX_DOUBTS) {
        let text =
            format!("for its recorded requests, {text}; ask about given ones with --requests");
        result.doubts.push(Doubt::new(Topic::Workload, text));
    }
    result.doubts.extend(long_warm_up(behaviour));
    if !times.is_empty() {
        let text = format!("the model does not give back its response time: {}", times.join(", "));
        result.doubts.push(Doubt::new(Topic::Time, text));
    }
}

/// A doubt for a slow start that is so long that it may be how the service often is.
fn long_warm_up(behaviour: &Behaviour) -> Option<Doubt> {
    let warm_up = behaviour.warm_up?;
    let share = warm_up.executions as f64 / behaviour.executions as f64;
    if share < LONG_WARM_UP || share * warm_up.seconds < behaviour.mean_seconds / 3.0 {
        return None;
    }
    let share = percent(share);
    let mean = seconds(behaviour.mean_seconds);
    let text = format!(
        "its times leave out the first {share} of its executions as a warm-up; with them the mean \
         is {mean}"
    );
    Some(Doubt::new(Topic::Time, text))
}

/// How many executions of `behaviour` its own warm-up or a callee's may have slowed.
fn cold(model: &Model, behaviour: &Behaviour, prediction: &Prediction) -> u64 {
    let reached = prediction.operations.keys().chain([&behaviour.operation]);
    let warm_ups = reached.filter_map(|operation| model.behaviour(operation)?.warm_up);
    warm_ups.map(|warm_up| warm_up.executions).max().unwrap_or(0)
}

/// A text such as "the model gives 4.1 for calls of db.Store/Put where 6.3 was recorded".
fn mismatch(model: &Model, quantity: &Quantity, deviation: &Deviation) -> String {
    let unit = match quantity {
        Quantity::MeanTime | Quantity::Percentile(_) => seconds,
        Quantity::RequestBytes(_) | Quantity::ReplyBytes => bytes,
        Quantity::Status(_) | Quantity::Overlap(..) => percent,
        Quantity::Calls(_) | Quantity::Argument(..) | Quantity::Reply(_) => number,
    };
    let [expected, seen] = [deviation.expected, deviation.seen].map(unit);
    format!("the model gives {expected} for {} where {seen} was recorded", quantity.describe(model))
}
