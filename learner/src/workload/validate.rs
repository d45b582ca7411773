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

/// Whether `finer` is clearly closer than `coarser` to what the recorded `requests` lead to.
pub(super) fn prefers(
    mut model: Model,
    operation: &OperationId,
    requests: &MessageHole,
    [finer, coarser]: [Vec<RequestClass>; 2],
) -> bool {
    let wanted = means(&model, operation, requests);
    // The sum of the relative errors in each callee's calls and bytes.
    let mut error = |classes| -> Option<f64> {
        let mut behaviours = model.behaviours.iter_mut();
        behaviours.find(|behaviour| behaviour.operation == *operation)?.requests = classes;
        let mut question = Question::new(operation.clone());
        question.means_only = true;
        let loads = &model.predict(&question).ok()?.operations;
        let errors = |of: fn(&Load) -> f64| {
            wanted.iter().map(move |(callee, wanted)| {
                let given = loads.get(callee).map_or(0.0, of);
                (given - of(wanted)).abs() / given.max(of(wanted)).max(f64::MIN_POSITIVE)
            })
        };
        Some(errors(|load| load.calls).chain(errors(|load| load.request_bytes)).sum())
    };
    !wanted.is_empty() && error(finer).zip(error(coarser)).is_some_and(|(a, b)| a + WORTHWHILE < b)
}

/// Runs the model on `requests`, which are in random order.
fn means(model: &Model, operation: &OperationId, requests: &MessageHole) -> Means {
    let mut means = Means::new();
    let (mut followed, mut calls) = (0.0, 0.0);
    for ((request, row), seed) in requests.values.iter().zip(&requests.rows).zip(0..) {
        let mut question = Question::new(operation.clone()).with_request((**request).clone());
        question.seed = seed;
        question.single_run = true;
        let Ok(run) = model.predict(&question) else { break };
        for (callee, load) in run.operations {
            let total = means.entry(callee).or_default();
            total.calls += row.weight * load.calls;
            total.request_bytes += row.weight * load.request_bytes;
            calls += load.calls;
        }
        followed += row.weight;
        if calls > MAX_CALLS {
            break;
        }
    }
    for total in means.values_mut() {
        total.calls /= followed;
        total.request_bytes /= followed;
    }
    means
}
