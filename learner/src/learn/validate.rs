//! Tests each behaviour against the recording that it was learned from. What the model does not
//! give back becomes a doubt.

use std::collections::BTreeSet;

use rayon::prelude::*;
use seffer_model::units::{bytes, number, percent, seconds};
use seffer_model::{Behaviour, Doubt, Model, Overlap, Prediction, Question, Topic};
use serde::{Deserialize, Serialize};

use crate::comparison::{Deviation, Quantity, Recorded, Replays, Trace};
use crate::cpu::CpuDemand;
use crate::execution::Execution;

/// So many executions are replayed, as far as they have at most so many calls together.
const MAX_EXECUTIONS: usize = 300;
const MAX_CALLS: usize = 20_000;
/// A behaviour gets so many doubts about its steps, and as many about its workload.
const MAX_DOUBTS: usize = 3;
/// A warm-up is a doubt from this share of the executions, if it makes up a third of their time.
const LONG_WARM_UP: f64 = 0.15;

/// What a behaviour is tested against.
#[derive(Serialize, Deserialize)]
pub(super) struct Reference {
    /// A few executions from all over the recording.
    executions: Vec<Execution>,
    recorded: Recorded,
    cpu: Option<CpuDemand>,
    /// The calls of some executions are guessed.
    has_guesses: bool,
}

/// What the test adds to a behaviour.
#[derive(Default)]
struct Findings {
    doubts: Vec<Doubt>,
    overlaps: Vec<Overlap>,
    cpu_share: Option<f64>,
}

impl Reference {
    pub(super) fn new(
        executions: &[Execution],
        recorded: Recorded,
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

/// `references` are in the order of the behaviours. `is_workload` is false for calls that are no
/// sample of any workload, whose totals mean nothing.
pub(super) fn validate(model: &mut Model, references: &[Reference], is_workload: bool, seed: u64) {
    let test = |(behaviour, reference): (&Behaviour, &Reference)| {
        let mut findings = test_steps(model, behaviour, reference, seed);
        if is_workload {
            // Guesses move calls between the operations of a component.
            let mut all = model.behaviours.iter().zip(references);
            let is_mixed = reference.has_guesses
                && all.any(|(other, theirs)| {
                    let (ours, other) = (&behaviour.operation, &other.operation);
                    theirs.has_guesses && other.component == ours.component && other != ours
                });
            test_totals(model, behaviour, reference, !is_mixed, seed, &mut findings);
        }
        findings
    };
    let findings: Vec<Findings> = model.behaviours.par_iter().zip(references).map(test).collect();
    for ((behaviour, reference), findings) in
        model.behaviours.iter_mut().zip(references).zip(findings)
    {
        behaviour.doubts.extend(findings.doubts);
        behaviour.overlaps = findings.overlaps;
        behaviour.cpu_share = findings.cpu_share;
        behaviour.cpu_includes_idling = findings.cpu_share.is_some()
            && reference.cpu.as_ref().is_some_and(|cpu| cpu.includes_idling);
    }
}

/// Each formula may be exact on its own table, while calls were put into the wrong tables.
fn test_steps(model: &Model, behaviour: &Behaviour, reference: &Reference, seed: u64) -> Findings {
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
    let comparison = replays.comparison(Trace::Own);
    let doubts = comparison.significant().into_iter().take(MAX_DOUBTS).map(doubt).collect();
    Findings { doubts, overlaps: replays.overlaps(), cpu_share: None }
}

fn test_totals(
    model: &Model,
    behaviour: &Behaviour,
    reference: &Reference,
    knows_calls: bool,
    seed: u64,
    findings: &mut Findings,
) {
    let mut question = Question::new(behaviour.operation.clone());
    question.seed = seed;
    let prediction = match model.predict(&question) {
        Ok(prediction) => prediction,
        Err(error) => {
            let text = format!("it could not be tested against its recording: {error}");
            return findings.doubts.push(Doubt::new(Topic::Steps, text));
        }
    };
    if let Some(cpu) = &reference.cpu {
        let nested = prediction.operations.get(&behaviour.operation).map_or(0.0, |load| load.calls);
        let own_seconds = prediction.own_seconds.get(&behaviour.operation).unwrap_or(&0.0);
        findings.cpu_share = cpu.share_of(own_seconds / (1.0 + nested));
        findings.doubts.extend(cpu.doubts.iter().cloned());
    }

    let comparison = reference.recorded.compare(&prediction, cold(model, behaviour, &prediction));
    let (mut workload, mut times) = (Vec::new(), Vec::new());
    for (quantity, deviation) in comparison.significant() {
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
        findings.doubts.push(Doubt::new(Topic::Workload, text));
    }
    findings.doubts.extend(long_warm_up(behaviour));
    if !times.is_empty() {
        let text = format!("the model does not give back its response time: {}", times.join(", "));
        findings.doubts.push(Doubt::new(Topic::Time, text));
    }
}

/// A long slow start may be how the service often is, and no warm-up.
fn long_warm_up(behaviour: &Behaviour) -> Option<Doubt> {
    let warm_up = behaviour.warm_up?;
    let share = warm_up.executions as f64 / behaviour.executions as f64;
    if share < LONG_WARM_UP || share * warm_up.seconds < behaviour.mean_seconds / 3.0 {
        return None;
    }
    let (share, mean) = (percent(share), seconds(behaviour.mean_seconds));
    let text = format!(
        "its times leave out the first {share} of its executions as a warm-up; with them the mean \
         is {mean}"
    );
    Some(Doubt::new(Topic::Time, text))
}

/// How many executions of `behaviour` its own warm-up or a callee's may have slowed.
fn cold(model: &Model, behaviour: &Behaviour, prediction: &Prediction) -> u64 {
    let reached: BTreeSet<_> = prediction.operations.keys().chain([&behaviour.operation]).collect();
    let warm_ups = reached.into_iter().filter_map(|operation| model.behaviour(operation)?.warm_up);
    warm_ups.map(|warm_up| warm_up.executions).max().unwrap_or(0)
}

/// Such as "the model gives 4.1 for calls of db.Store/Put where 6.3 was recorded".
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
