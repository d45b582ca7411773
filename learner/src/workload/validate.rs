//! Chooses between two descriptions of a workload, by how well they predict the calls that the
//! recorded requests lead to.

use std::collections::BTreeMap;

use seffer_model::{Load, Model, Question, RequestClass};
use seffer_proto::OperationId;

use crate::features::MessageHole;

/// No further request is followed after this many calls.
const MAX_CALLS: f64 = 200_000.0;
/// A description with more classes has to lower the sum of relative errors by this much.
const WORTHWHILE: f64 = 0.03;

/// Each operation's mean calls and request bytes.
type Means = BTreeMap<OperationId, Load>;

pub(super) struct WorkloadValidation<'a> {
    model: Model,
    operation: &'a OperationId,
    /// What the recorded requests themselves lead to.
    wanted: Means,
}

impl<'a> WorkloadValidation<'a> {
    /// Runs the model on `requests`, which are in random order.
    pub(super) fn new(model: Model, operation: &'a OperationId, requests: &MessageHole) -> Self {
        let mut wanted = Means::new();
        let (mut followed, mut calls) = (0.0, 0.0);
        for ((request, row), seed) in requests.values.iter().zip(&requests.rows).zip(0..) {
            let mut question = Question::new(operation.clone()).with_request((**request).clone());
            question.seed = seed;
            question.single_run = true;
            let Ok(run) = model.predict(&question) else { break };
            for (callee, load) in run.operations {
                let total = wanted.entry(callee).or_default();
                total.calls += row.weight * load.calls;
                total.request_bytes += row.weight * load.request_bytes;
                calls += load.calls;
            }
            followed += row.weight;
            if calls > MAX_CALLS {
                break;
            }
        }
        for total in wanted.values_mut() {
            total.calls /= followed;
            total.request_bytes /= followed;
        }
        Self { model, operation, wanted }
    }

    /// Whether `finer` is clearly closer to the recorded requests than `coarser`.
    pub(super) fn prefers(&mut self, finer: Vec<RequestClass>, coarser: Vec<RequestClass>) -> bool {
        !self.wanted.is_empty()
            && (self.error(finer).zip(self.error(coarser)))
                .is_some_and(|(finer, coarser)| finer + WORTHWHILE < coarser)
    }

    /// The sum of the relative errors in each callee's calls and bytes, with these `classes`.
    fn error(&mut self, classes: Vec<RequestClass>) -> Option<f64> {
        let mut behaviours = self.model.behaviours.iter_mut();
        behaviours.find(|behaviour| behaviour.operation == *self.operation)?.requests = classes;
        let mut question = Question::new(self.operation.clone());
        question.means_only = true;
        let loads = self.model.predict(&question).ok()?.operations;
        let errors = |of: fn(&Load) -> f64| {
            let loads = &loads;
            self.wanted.iter().map(move |(callee, wanted)| {
                let given = loads.get(callee).map_or(0.0, of);
                (given - of(wanted)).abs() / given.max(of(wanted)).max(f64::MIN_POSITIVE)
            })
        };
        Some(errors(|load| load.calls).chain(errors(|load| load.request_bytes)).sum())
    }
}
