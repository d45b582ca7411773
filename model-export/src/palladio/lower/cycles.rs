//! Finds recursion among operations.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use seffer_model::Model;
use seffer_proto::OperationId;

/// How often an operation may run inside itself, as in the model's own interpreter.
pub(crate) const MAX_RECURSION: usize = 8;

/// The groups of operations that call each other.
pub(super) struct Cycles<'m>(BTreeMap<&'m OperationId, Cycle>);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cycle {
    number: usize,
    operations: usize,
}

impl<'m> Cycles<'m> {
    pub(super) fn of(model: &'m Model) -> Self {
        let mut graph = DiGraph::<_, ()>::new();
        let operations = model.behaviours.iter().map(|behaviour| &behaviour.operation);
        let nodes: BTreeMap<_, _> = operations.map(|op| (op, graph.add_node(op))).collect();
        for behaviour in &model.behaviours {
            for call in behaviour.calls() {
                graph.update_edge(nodes[&behaviour.operation], nodes[&call.operation], ());
            }
        }
        let mut cycles = BTreeMap::new();
        for (number, group) in kosaraju_scc(&graph).into_iter().enumerate() {
            if group.len() > 1 || graph.contains_edge(group[0], group[0]) {
                let cycle = Cycle { number, operations: group.len() };
                cycles.extend(group.into_iter().map(|node| (graph[node], cycle)));
            }
        }
        Self(cycles)
    }

    pub(super) fn through(&self, operation: &OperationId) -> Option<Cycle> {
        self.0.get(operation).copied()
    }
}

impl Cycle {
    /// How many calls within the cycle may be running at once.
    pub(super) fn max_depth(self) -> f64 {
        (MAX_RECURSION * self.operations) as f64
    }
}
