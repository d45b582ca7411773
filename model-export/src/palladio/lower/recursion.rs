//! Finds the calls that re-enter an operation or a component.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use seffer_model::Model;
use seffer_proto::{Name, OperationId};

use super::resources::Limits;

type CallGraph<'m> = DiGraphMap<&'m OperationId, ()>;

pub(super) struct Cycles<'m> {
    /// The cycle of each recursive operation.
    cycles: BTreeMap<&'m OperationId, Cycle<'m>>,
    /// The operations that may run while their request holds a worker of each component.
    under_worker: BTreeMap<&'m Name, BTreeSet<&'m OperationId>>,
}

/// A group of operations that call each other. One of them identifies it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cycle<'m> {
    representative: &'m OperationId,
    pub(super) operations: usize,
}

impl<'m> Cycles<'m> {
    pub(super) fn of(model: &'m Model, limits: &Limits) -> Self {
        let calls = (model.behaviours.iter())
            .flat_map(|caller| caller.calls().map(|call| (&caller.operation, &call.operation)));
        let graph = CallGraph::from_edges(calls);
        let mut cycles = BTreeMap::new();
        for group in cyclic_groups(&graph) {
            let cycle = Cycle { representative: group[0], operations: group.len() };
            cycles.extend(group.into_iter().map(|operation| (operation, cycle)));
        }

        // Only a component on a cycle of components can be re-entered.
        let edges = graph.all_edges().map(|(from, to, ())| (&from.component, &to.component));
        let mut cyclic = cyclic_groups(&DiGraphMap::from_edges(edges)).concat();
        cyclic.retain(|component| limits.workers(component).is_some());
        let under_worker = cyclic.into_iter().map(|it| (it, reachable_from(&graph, it))).collect();
        Self { cycles, under_worker }
    }

    pub(super) fn through(&self, operation: &OperationId) -> Option<Cycle<'m>> {
        self.cycles.get(operation).copied()
    }

    /// Whether a request that runs `operation` may already hold a worker of `component`.
    pub(super) fn may_hold_worker(&self, operation: &OperationId, component: &Name) -> bool {
        self.under_worker.get(component).is_some_and(|operations| operations.contains(operation))
    }
}

/// Returns the strongly connected components that have a cycle.
fn cyclic_groups<N: petgraph::graphmap::NodeTrait>(graph: &DiGraphMap<N, ()>) -> Vec<Vec<N>> {
    let mut groups = kosaraju_scc(graph);
    groups.retain(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]));
    groups
}

/// Returns the operations of `component`, and all that they lead to.
fn reachable_from<'m>(graph: &CallGraph<'m>, component: &Name) -> BTreeSet<&'m OperationId> {
    let mut pending: Vec<_> = graph.nodes().filter(|it| it.component == *component).collect();
    let mut reached = BTreeSet::new();
    while let Some(operation) = pending.pop() {
        if reached.insert(operation) {
            pending.extend(graph.neighbors(operation));
        }
    }
    reached
}
