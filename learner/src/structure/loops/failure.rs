//! Where the executions return that fail without a call after a loop's.

use std::collections::BTreeSet;

use seffer_proto::Name;

use crate::structure::subtrace::SubTrace;

/// Of more statuses than this, no subsets are tried.
const MAX_STATUSES: usize = 3;

/// Which failures break a loop off. The others come after it.
#[derive(Clone, Default)]
pub(super) struct Failure {
    statuses: BTreeSet<Name>,
    place: Place,
}

/// The iteration in which an execution fails.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    /// That of its last call. Without a call, it fails after the loop.
    #[default]
    LastCall,
    /// That of its last call, or else the first.
    LastCallOrFirst,
    /// The next, before any call in it, unless its last call failed.
    NextElement,
}

impl Failure {
    /// Those that differ for these sub-traces, beginning with the one in which nothing breaks off,
    /// unless failed calls plainly do.
    pub(super) fn possible(subtraces: &[SubTrace], has_elements: bool) -> Vec<Self> {
        let failing = subtraces.iter().filter(|trace| trace.fails() && !trace.breaks);
        let all: BTreeSet<Name> = failing.map(|trace| trace.execution.call.status.name()).collect();
        let mut sets = vec![all.clone()];
        for status in all.iter().filter(|_| (2..=MAX_STATUSES).contains(&all.len())) {
            let one = BTreeSet::from([status.clone()]);
            sets.extend((all.len() > 2).then(|| &all - &one));
            sets.push(one);
        }
        let any_idle = subtraces.iter().any(|trace| trace.fails() && trace.calls.is_empty());
        let mut places = vec![Place::LastCall];
        places.extend(has_elements.then_some(Place::NextElement));
        places.extend((has_elements && any_idle).then_some(Place::LastCallOrFirst));
        let ways = sets.into_iter().flat_map(|statuses| {
            places.iter().map(move |&place| Self { statuses: statuses.clone(), place })
        });
        let mut ways =
            Vec::from_iter(ways.filter(|way| subtraces.iter().any(|trace| way.breaks_off(trace))));
        let may_go_on = ways.is_empty() || !errors_end_it(subtraces);
        if !may_go_on {
            // A status that happened to come only in last iterations ends it like the others.
            let failed = || subtraces.iter().filter(|trace| trace.fails() && !trace.breaks);
            ways.retain(|way| {
                failed().all(|trace| trace.calls.is_empty() || way.breaks_off(trace))
            });
        }
        may_go_on.then(Self::default).into_iter().chain(ways).collect()
    }

    /// Whether any failure breaks the loop off.
    pub(super) fn is_inside(&self) -> bool {
        !self.statuses.is_empty()
    }

    pub(super) fn breaks_off(&self, trace: &SubTrace) -> bool {
        trace.fails()
            && !trace.breaks
            && self.statuses.contains(&trace.execution.call.status.name())
            && (self.place != Place::LastCall || !trace.calls.is_empty())
    }

    /// How many iterations a sub-trace begins, of which `calling` reach up to its last call.
    pub(super) fn iterations_begun(&self, trace: &SubTrace, calling: usize) -> usize {
        let goes_on = trace.calls.last().is_none_or(|last| !last.call.failed());
        match self.breaks_off(trace) {
            true => (calling + usize::from(self.place == Place::NextElement && goes_on)).max(1),
            false => usize::MAX,
        }
    }
}

/// Whether executions fail just where one of these calls does, which is always their last. If that
/// happens only in last iterations, no count shows it, and after the loop no formula could read it.
fn errors_end_it(subtraces: &[SubTrace]) -> bool {
    let calling = || subtraces.iter().filter(|trace| !trace.calls.is_empty());
    let agrees = |trace: &SubTrace| {
        let failed = trace.calls.iter().position(|event| event.call.failed());
        failed == trace.fails().then_some(trace.calls.len() - 1)
    };
    calling().all(agrees) && calling().any(|trace| !trace.fails())
}
