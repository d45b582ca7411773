//! Stratified sampling: each execution path through an operation has its own reservoir, so that
//! rare paths are represented. A path is a status with a set of callees.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{OperationId, Status};

use super::reservoir::trim;
use super::{Reservoir, SampleLimits, SampledExecution};

/// The most paths with a reservoir of their own. Twice as many for paths with a new status or callee.
const MAX_PATHS: usize = 64;

#[derive(Default)]
pub(super) struct Paths {
    /// The position of each path's reservoir. Paths beyond the limit share the one under `None`.
    positions: BTreeMap<Option<(Status, Vec<OperationId>)>, usize>,
    pub(super) reservoirs: Vec<Reservoir>,
    statuses: BTreeSet<Status>,
    callees: BTreeSet<OperationId>,
}

impl Paths {
    /// Returns the position of the execution's path.
    pub(super) fn add(&mut self, sampled: &SampledExecution, limits: SampleLimits) -> usize {
        let at = self.position(sampled);
        if self.reservoirs[at].offer(sampled) {
            trim(&mut Vec::from_iter(&mut self.reservoirs), limits);
        }
        at
    }

    /// A path that first arrives after the limit never gets its own reservoir, as that would miss
    /// the executions before and so have a wrong count.
    fn position(&mut self, sampled: &SampledExecution) -> usize {
        let called: BTreeSet<_> =
            sampled.execution.children.iter().map(|call| &call.operation).collect();
        let status = sampled.execution.call.status;
        let path = Some((status, called.iter().copied().cloned().collect()));
        if let Some(&at) = self.positions.get(&path) {
            return at;
        }
        let known = self.statuses.len() + self.callees.len();
        self.statuses.insert(status);
        self.callees.extend(called.into_iter().cloned());
        let is_novel = self.statuses.len() + self.callees.len() > known;
        let limit = if is_novel { 2 * MAX_PATHS } else { MAX_PATHS };
        let key = if self.positions.len() < limit { path } else { None };
        *self.positions.entry(key).or_insert_with(|| {
            self.reservoirs.push(Reservoir::default());
            self.reservoirs.len() - 1
        })
    }
}
