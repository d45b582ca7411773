//! What is learned of each operation alone, and the model that all of it makes.

use std::collections::BTreeMap;

use rayon::prelude::*;
use seffer_model::{Background, Coverage, Doubt, Model, Topic};
use seffer_proto::{OperationId, Schema};
use serde::{Deserialize, Serialize};

use super::LearnError;
use super::validate::{Reference, validate};
use crate::comparison::Recorded;
use crate::cpu::CpuDemand;
use crate::execution::Execution;
use crate::finish::{Draft, Needs, recorded_requests};
use crate::observations::{Basis, Observations, Seen};
use crate::sample::{Sample, in_order};
use crate::structure::search;
use crate::tables::Fitter;
use crate::tables::naming::names_id;

/// One operation, with the recorded executions that the whole model will be tried on.
#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) draft: Draft,
    reference: Reference,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pieces {
    pub(super) pieces: Vec<Piece>,
    pub(super) schema: Schema,
    pub(super) background: Vec<Background>,
    pub(super) seed: u64,
    pub(super) is_validated: bool,
}

impl Piece {
    pub(super) fn learn(
        all: &Observations,
        operation: OperationId,
        seen: Seen,
        cpu: Option<CpuDemand>,
        mut fitter: Fitter,
        seed: u64,
    ) -> Self {
        let outside_rate = all.rate(seen.outside_weight);
        let mut doubts = all.doubts(&operation, &seen);
        let (totals, has_guesses) = (seen.totals(), seen.has_guesses());
        let Basis { known, guesses, requests, left_out } = seen.into_basis();
        let guessed = guesses.is_some();
        let samples = Vec::from_iter([known].into_iter().chain(guesses));
        let count: u64 = samples.iter().map(|sample| sample.seen).sum();
        if left_out.executions > 0 && !guessed {
            doubts.insert(0, left_out.doubt(count));
        } else if guessed && samples.iter().any(|sample| sample.makes_calls) {
            let text = format!("its calls are guessed, because {}", left_out.reason());
            doubts.insert(0, Doubt::new(Topic::Steps, text));
        }

        let executions = in_order(samples.into_iter().flat_map(Sample::weighted).collect());
        let sample_size = Some(executions.len()).filter(|&size| (size as u64) < count);
        let recorded = Recorded::new(totals, requests.executions(), sample_size);
        let nodes = search(&all.schema, &executions, &mut fitter, guessed);
        let requests = recorded_requests(requests.executions(), seed);
        let mut draft = Draft::new(&all.schema, operation, nodes, requests, &fitter);

        let behaviour = &mut draft.behaviour;
        if let Some(method) = all.schema.methods.get(&behaviour.operation.method) {
            let requests = executions.iter().map(|execution| &*execution.call.request);
            behaviour.coverage = Coverage::of(&all.schema, &method.request, requests, names_id);
        }
        behaviour.executions = count;
        behaviour.left_out = if guessed { 0 } else { left_out.executions };
        behaviour.outside_rate = outside_rate;
        behaviour.mean_seconds = recorded.totals.mean_seconds();
        behaviour.percentiles = recorded.percentiles();
        behaviour.mean_calls = mean_calls(&executions);
        behaviour.doubts = doubts;
        Self { draft, reference: Reference::new(&executions, recorded, cpu, has_guesses) }
    }
}

impl Pieces {
    pub(super) fn into_model(self) -> Result<Model, LearnError> {
        let Self { mut pieces, schema, background, seed, is_validated } = self;
        pieces.sort_by(|a, b| a.draft.behaviour.operation.cmp(&b.draft.behaviour.operation));
        let (drafts, references): (Vec<Draft>, Vec<Reference>) =
            pieces.into_iter().map(|piece| (piece.draft, piece.reference)).unzip();
        let needs = Needs::of(&schema, drafts.iter().map(|draft| &draft.behaviour));
        let behaviours =
            drafts.into_par_iter().map(|draft| draft.finish(&schema, &needs, seed)).collect();

        let mut model = Model::new(schema, behaviours);
        model.background = background;
        model.validate()?;
        validate(&mut model, &references, is_validated, seed);
        Ok(model)
    }
}

fn mean_calls(executions: &[Execution]) -> Vec<(OperationId, f64)> {
    let (mut calls, mut total) = (BTreeMap::<_, f64>::new(), 0.0);
    for Execution { weight, children, .. } in executions {
        total += weight;
        children.iter().for_each(|call| *calls.entry(&call.operation).or_default() += weight);
    }
    let mean = |calls: f64| (calls / total * 1e6).round() / 1e6;
    calls.into_iter().map(|(callee, calls)| (callee.clone(), mean(calls))).collect()
}
