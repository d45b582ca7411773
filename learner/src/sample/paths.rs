//! Samples each path through an operation on its own: a status, and the operations called.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{OperationId, Status};

use super::reservoir::trim;
use super::{Kept, Reservoir, Room};

/// So many paths are told apart, and as many more that bring a new status or callee.
const MAX_PATHS: usize = 64;

#[derive(Default)]
pub(super) struct Paths {
    /// Where each path's reservoir is. The paths for which there is no place share one.
    places: BTreeMap<Option<(Status, Vec<OperationId>)>, usize>,
    reservoirs: Vec<Reservoir>,
    statuses: BTreeSet<Status>,
    callees: BTreeSet<OperationId>,
}

impl Paths {
    /// Gives the place of its path.
    pub(super) fn add(&mut self, kept: &Kept, room: Room) -> usize {
        let at = self.place(kept);
        if self.reservoirs[at].offer(kept) {
            trim(&mut Vec::from_iter(&mut self.reservoirs), room);
        }
        at
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Reservoir> {
        self.reservoirs.iter()
    }

    /// A path gets its place when it is first seen or never, so that its count is exact.
    fn place(&mut self, kept: &Kept) -> usize {
        let mut called = BTreeSet::new();
        called.extend(kept.execution.children.iter().map(|call| &call.operation));
        let status = kept.execution.call.status;
        let path = Some((status, called.iter().copied().cloned().collect()));
        if let Some(&at) = self.places.get(&path) {
            return at;
        }
        let known = self.statuses.len() + self.callees.len();
        self.statuses.insert(status);
        self.callees.extend(called.into_iter().cloned());
        let is_news = self.statuses.len() + self.callees.len() > known;
        let has_place = self.places.len() < if is_news { 2 * MAX_PATHS } else { MAX_PATHS };
        *self.places.entry(path.filter(|_| has_place)).or_insert_with(|| {
            self.reservoirs.push(Reservoir::default());
            self.reservoirs.len() - 1
        })
    }
}
