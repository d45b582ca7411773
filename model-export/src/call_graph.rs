//! Who calls whom, and how often per request. The diagrams and the report both draw this graph.

use std::collections::BTreeMap;

use seffer_model::units::number;
use seffer_model::{Behaviour, Model};
use seffer_proto::OperationId;

pub(crate) struct CallGraph<'a> {
    /// The behaviours of each node, which is an operation or a component. Callers come first.
    pub(crate) nodes: Vec<Vec<&'a Behaviour>>,
    /// For each caller and callee, the mean calls per request to the caller, if the model has them.
    pub(crate) edges: BTreeMap<(usize, usize), Option<f64>>,
}

impl<'a> CallGraph<'a> {
    /// Makes one node of all operations that have the same `key`.
    pub(crate) fn new<K: Ord>(model: &'a Model, key: impl Fn(&'a OperationId) -> K) -> Self {
        let mut nodes: Vec<Vec<&Behaviour>> = Vec::new();
        let mut indices = BTreeMap::new();
        for behaviour in model.callers_first() {
            let index = *indices.entry(key(&behaviour.operation)).or_insert(nodes.len());
            nodes.resize(indices.len(), Vec::new());
            nodes[index].push(behaviour);
        }
        // A node's mean weights each of its operations by the requests that it got.
        let requests = |b: &Behaviour| (b.executions as f64 + b.left_out as f64).max(1.0);
        let mut edges = BTreeMap::new();
        for (from, node) in nodes.iter().enumerate() {
            let all_requests: f64 = node.iter().copied().map(requests).sum();
            for behaviour in node {
                for (callee, calls) in callees(behaviour) {
                    let Some(&to) = indices.get(&key(callee)) else { continue };
                    let weighted = calls.map(|calls| calls * requests(behaviour) / all_requests);
                    let mean = edges.entry((from, to)).or_insert(Some(0.0));
                    *mean = mean.zip(weighted).map(|(mean, weighted)| mean + weighted);
                }
            }
        }
        Self { nodes, edges }
    }
}

/// Lists each operation that a behaviour calls, in the order of its steps, with the recorded mean.
pub(crate) fn callees(behaviour: &Behaviour) -> Vec<(&OperationId, Option<f64>)> {
    let mut callees = Vec::new();
    for operation in behaviour.calls().map(|call| &call.operation) {
        if callees.iter().all(|(known, _)| *known != operation) {
            let mean = behaviour.mean_calls.iter().find(|(callee, _)| callee == operation);
            callees.push((operation, mean.map(|(_, mean)| *mean)));
        }
    }
    callees
}

/// Writes mean calls as `×2.5`.
pub(crate) fn edge_label(calls: Option<f64>) -> String {
    calls.map(|calls| format!("×{}", number(calls))).unwrap_or_default()
}
