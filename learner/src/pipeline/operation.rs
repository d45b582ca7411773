//! Learns each operation alone, and then joins the results into a model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use rayon::prelude::*;
use seffer_model::{Background, Behaviour, Component, Coverage, Doubt, Location, Model, Topic};
use seffer_proto::{Aspect, OperationId, Schema};
use serde::{Deserialize, Serialize};

use super::LearnError;
use crate::capacity::Limits;
use crate::execution::Execution;
use crate::explanation::{Explanation, Explanations};
use crate::features::naming::names_id;
use crate::features::{Fitter, Remainder};
use crate::fitting;
use crate::postprocess::{Analysis, Nan};
use crate::repeats::repeated_calls;
use crate::sampling::{Observations, ObservedOperation, Sample, TrainingData, in_order};
use crate::structure::{self, Node};
use crate::timing::CalleeTimes;
use crate::timing::{self, CpuDemand};
use crate::validation::{RecordedTotals, ValidationData, validate};
use crate::workload::{self, Request};

/// What can be learned of an operation without the others. Which of its fields the model keeps
/// depends on all behaviours, so the rest has to wait.
#[derive(Serialize, Deserialize)]
pub(super) struct LearnedOperation {
    /// The behaviour with a formula for every field, and with provisional names.
    pub(super) behaviour: Behaviour,
    /// For each call and return in order, the data for its other bytes if those are not fitted yet.
    remainders: Vec<Option<Remainder>>,
    requests: Vec<Request>,
    nan: Nan,
    validation: ValidationData,
    #[serde(skip)]
    explanation: Explanation,
}

/// Some or all operations of a model.
#[derive(Serialize, Deserialize)]
pub(super) struct PartialModel {
    pub(super) operations: Vec<LearnedOperation>,
    pub(super) schema: Schema,
    pub(super) ignored: Vec<String>,
    pub(super) components: Vec<Component>,
    pub(super) background: Vec<Background>,
    pub(super) seed: u64,
    pub(super) is_validated: bool,
}

impl LearnedOperation {
    pub(super) fn new(
        all: &Observations,
        (limits, callees): (&Limits, &CalleeTimes),
        operation: OperationId,
        observed: ObservedOperation,
        cpu: Option<CpuDemand>,
        mut fitter: Fitter,
        seed: u64,
    ) -> Self {
        let outside_rate = all.rate(observed.outside_weight);
        let mut doubts = all.doubts(&operation, &observed);
        let totals = observed.totals();
        let has_guesses = observed.has_guesses();
        let TrainingData { known, guesses, requests, left_out, unsure } =
            observed.into_training_data();
        let guessed = guesses.is_some();
        let samples: Vec<Sample> = [known].into_iter().chain(guesses).collect();
        let count: u64 = samples.iter().map(|sample| sample.seen).sum();
        if !guessed && let Some(doubt) = left_out.doubt(count) {
            doubts.insert(0, doubt);
        } else if guessed && samples.iter().any(|sample| sample.makes_calls) {
            let text = format!("its calls are guessed, because {}", left_out.reason());
            doubts.insert(0, Doubt::new(Topic::Steps, text));
        }
        let mut executions = in_order(samples.into_iter().flat_map(Sample::weighted).collect());
        if !guessed {
            unsure.reweigh(&mut executions);
            doubts.extend(unsure.doubt(&executions));
        }
        let sample_size = Some(executions.len()).filter(|&size| (size as u64) < count);
        let recorded = RecordedTotals::new(totals, requests.executions(), sample_size);
        let validation = ValidationData::new(&executions, recorded.clone(), cpu, has_guesses);
        let waiting = limits.remove_waiting(&mut executions, count);

        let (mut nodes, comparisons) =
            structure::search(&all.schema, &executions, &mut fitter, guessed);
        let slowdowns = timing::separate_slowdowns(&mut nodes, &fitter);
        let mut behaviour =
            Behaviour::new(operation, fitting::fit_steps(&nodes, &all.schema, callees, &fitter));
        let explanation = Explanation::new(
            comparisons,
            fitting::decisions(&behaviour.steps, &nodes),
            &executions,
        );
        let remainders = fit_other_bytes(&mut behaviour, &nodes, &all.schema, &fitter);

        if let Some(method) = all.schema.methods.get(&behaviour.operation.method) {
            let requests = executions.iter().map(|execution| &*execution.call.request);
            behaviour.coverage = Coverage::of(&all.schema, &method.request, requests, names_id);
        }
        (behaviour.warm_up, behaviour.stalls) = slowdowns;
        behaviour.waiting = waiting;
        limits.leave_to_pools(&mut behaviour);
        behaviour.executions = count;
        behaviour.left_out = if guessed { 0 } else { left_out.executions };
        behaviour.outside_rate = outside_rate;
        behaviour.mean_seconds = recorded.totals.mean_seconds();
        behaviour.percentiles = recorded.percentiles();
        behaviour.mean_calls = mean_calls(&executions);
        behaviour.repeats = repeated_calls(&all.schema, &executions);
        let callees = BTreeSet::from_iter(behaviour.mean_calls.iter().map(|(it, _)| &it.component));
        let opened = |callee| all.connections.between(&behaviour.operation.component, callee);
        behaviour.connections = callees.into_iter().filter_map(opened).collect();
        behaviour.doubts = doubts;
        Self {
            behaviour,
            remainders,
            explanation,
            requests: workload::recorded_requests(requests.executions(), seed),
            nan: if fitter.has_read_nan.load(Ordering::Relaxed) { Nan::Seen } else { Nan::Absent },
            validation,
        }
    }

    /// Runs the stages that depend on all behaviours.
    fn finish(self, analysis: &Analysis, seed: u64) -> (Behaviour, (ValidationData, Explanation)) {
        let Self { mut behaviour, remainders, requests, nan, validation, mut explanation } = self;
        let fitter = Fitter::new(behaviour.operation.to_string(), seed);
        analysis.liveness.prune(&mut behaviour);
        let mut remainders = remainders.into_iter();
        behaviour.visit_mut(&mut |step| {
            if let Some(payload) = step.action.payload_mut()
                && let Some(remainder) = remainders.next().flatten()
            {
                payload.other_bytes = remainder.fit(analysis.schema, payload, &fitter);
            }
        });
        behaviour.requests = workload::classes(&behaviour.operation, requests, analysis, &fitter);
        explanation.rename(&analysis.publish(&mut behaviour, nan));
        (behaviour, (validation, explanation))
    }
}

impl PartialModel {
    /// Finishes the model, once it has all operations.
    pub(super) fn into_model(self) -> Result<(Model, Explanations), LearnError> {
        let Self { mut operations, schema, components, ignored, background, seed, is_validated } =
            self;
        operations.sort_by(|a, b| a.behaviour.operation.cmp(&b.behaviour.operation));
        timing::leave_to_callees(operations.iter_mut().map(|it| &mut it.behaviour).collect());
        let fitted = operations.iter().map(|learned| learned.behaviour.clone()).collect();
        let analysis = Analysis::of(&schema, fitted);
        let (behaviours, (validation, explanations)): (_, (Vec<_>, Vec<_>)) =
            operations.into_par_iter().map(|learned| learned.finish(&analysis, seed)).unzip();

        let mut model = Model::new(schema, behaviours);
        model.background = background;
        model.ignored = ignored;
        model.deploy(components);
        model.validate()?;
        validate(&mut model, &validation, is_validated, seed);
        let operations = model.behaviours.iter().map(|behaviour| behaviour.operation.clone());
        let explanations = operations.zip(explanations).collect();
        Ok((model, explanations))
    }
}

/// Fits the bytes of each message that its fields do not account for. If liveness may still remove
/// fields of a message, its [`Remainder`] is returned instead.
fn fit_other_bytes(
    behaviour: &mut Behaviour,
    nodes: &[Node],
    schema: &Schema,
    fitter: &Fitter,
) -> Vec<Option<Remainder>> {
    let holes = Node::walk(nodes).into_iter().filter_map(Node::message);
    let own = &behaviour.operation;
    let payloads = behaviour.walk().filter_map(|step| Location::of_message(own, &step.action));
    let messages: Vec<_> = holes.zip(payloads).collect();
    let (fitted, remainders): (Vec<_>, _) = messages
        .into_par_iter()
        .map(|(hole, (_, payload))| {
            let may_lose_fields = payload.fields.iter().any(|f| f.target.aspect == Aspect::Value);
            if may_lose_fields && schema.explains_size(&hole.message) {
                (None, Some(hole.remainder()))
            } else {
                (hole.other_bytes(schema, payload, fitter), None)
            }
        })
        .unzip();
    let mut fitted = fitted.into_iter();
    behaviour.visit_mut(&mut |step| {
        if let Some(payload) = step.action.payload_mut() {
            payload.other_bytes = fitted.next().flatten();
        }
    });
    remainders
}

/// The mean number of calls of each callee per execution, to six decimals.
fn mean_calls(executions: &[Execution]) -> Vec<(OperationId, f64)> {
    let mut calls: BTreeMap<_, f64> = BTreeMap::new();
    let mut total = 0.0;
    for Execution { weight, children, .. } in executions {
        total += weight;
        for call in children {
            *calls.entry(&call.operation).or_default() += weight;
        }
    }
    let mean = |calls: f64| (calls / total * 1e6).round() / 1e6;
    calls.into_iter().map(|(callee, calls)| (callee.clone(), mean(calls))).collect()
}
