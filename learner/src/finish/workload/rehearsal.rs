//! Judges a description of requests by the calls that it leads to.

use std::collections::BTreeMap;

use seffer_model::{Load, Model, Question, RequestClass};
use seffer_proto::OperationId;

use crate::comparison::Comparison;
use crate::tables::MessageSlot;

/// No further request is followed after this many calls.
const MAX_CALLS: f64 = 200_000.0;
/// More classes have to lower the sum of relative errors by this much.
const WORTHWHILE: f64 = 0.03;

/// Each operation's mean calls and request bytes.
type Means = BTreeMap<OperationId, Load>;

pub(super) struct Rehearsal<'a> {
    model: Model,
    operation: &'a OperationId,
    /// What the recorded requests themselves lead to.
    wanted: Means,
}

impl<'a> Rehearsal<'a> {
    /// `requests` are in random order.
    pub(super) fn new(model: Model, operation: &'a OperationId, requests: &MessageSlot) -> Self {
        let (mut wanted, mut followed, mut calls) = (Means::new(), 0.0, 0.0);
        for ((request, point), seed) in requests.values.iter().zip(&requests.points).zip(0..) {
            let mut question = Question::new(operation.clone()).with_request((**request).clone());
            (question.seed, question.single_run) = (seed, true);
            let Ok(run) = model.predict(&question) else { break };
            for (callee, load) in run.operations {
                let total = wanted.entry(callee).or_default();
                total.calls += point.weight * load.calls;
                total.request_bytes += point.weight * load.request_bytes;
                calls += load.calls;
            }
            followed += point.weight;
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

    fn error(&mut self, classes: Vec<RequestClass>) -> Option<f64> {
        let mut behaviours = self.model.behaviours.iter_mut();
        behaviours.find(|behaviour| behaviour.operation == *self.operation)?.requests = classes;
        let mut question = Question::new(self.operation.clone());
        question.means_only = true;
        let loads = self.model.predict(&question).ok()?.operations;
        Some(Comparison::of_loads(&loads, &self.wanted).distance())
    }
}
