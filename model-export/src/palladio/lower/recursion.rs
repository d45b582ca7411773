//! Finds recursion, as the strongly connected components of the call graph.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use seffer_model::Model;
use seffer_proto::OperationId;

/// Holds the cycle of each recursive operation.
pub(super) struct Cycles<'m>(BTreeMap<&'m OperationId, Cycle<'m>>);

/// A group of operations that call each other. One of them identifies it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cycle<'m> {
    representative: &'m OperationId,
    pub(super) operations: usize,
}

impl<'m> Cycles<'m> {
    pub(super) fn of(model: &'m Model) -> Self {
        let calls = (model.behaviours.iter())
            .flat_map(|caller| caller.calls().map(|call| (&caller.operation, &call.operation)));
        let graph = DiGraphMap::<_, ()>::from_edges(calls);
        let mut cycles = BTreeMap::new();
        for group in kosaraju_scc(&graph) {
            if group.len() > 1 || graph.contains_edge(group[0], group[0]) {
                let cycle = Cycle { representative: group[0], operations: group.len() };
                cycles.extend(group.into_iter().map(|operation| (operation, cycle)));
            }
        }
        Self(cycles)
    }

    pub(super) fn through(&self, operation: &OperationId) -> Option<Cycle<'m>> {
        self.0.get(operation).copied()
    }
}
