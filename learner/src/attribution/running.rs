//! Picks a parent for a call without context, among the executions that are running in its caller.
//!
//! A shared trace id decides first, then being the only execution, then an inherited deadline.
//! Otherwise the parent is a seeded guess.

use std::collections::BTreeSet;

use seffer_trace::Call;

use super::Cause;
use super::routes::NumberMap;
use crate::hash::splitmix64;

/// The deadlines of a call and its parent differ by the header's travel time, in nanoseconds.
const SAME_DEADLINE: u64 = 2_000_000;
/// At most this many executions are considered for one call.
const MAX_CANDIDATES: usize = 64;

struct Candidate {
    number: usize,
    start: u64,
    trace_id: Option<u64>,
    deadline: Option<u64>,
}

#[derive(Default)]
pub(super) struct Running {
    all: Vec<Candidate>,
    /// The position in `all` of each call number.
    positions: NumberMap<usize, usize>,
    by_trace: BTreeSet<(u64, usize)>,
    by_deadline: BTreeSet<(u64, usize)>,
}

impl Running {
    pub(super) fn begin(&mut self, number: usize, call: &Call) {
        let Call { start, trace_id, deadline, .. } = *call;
        self.positions.insert(number, self.all.len());
        self.all.push(Candidate { number, start, trace_id, deadline });
        self.by_trace.extend(trace_id.map(|id| (id, number)));
        self.by_deadline.extend(deadline.map(|deadline| (deadline, number)));
    }

    pub(super) fn end(&mut self, number: usize) {
        let Some(position) = self.positions.remove(&number) else { return };
        let Candidate { trace_id, deadline, .. } = self.all.swap_remove(position);
        self.positions.extend(self.all.get(position).map(|moved| (moved.number, position)));
        if let Some(id) = trace_id {
            self.by_trace.remove(&(id, number));
        }
        if let Some(deadline) = deadline {
            self.by_deadline.remove(&(deadline, number));
        }
    }

    /// The cause of call `number`, which this replica begins now without naming a parent.
    pub(super) fn cause_of(&self, number: usize, call: &Call) -> Cause {
        let same_trace = |id| self.by_trace.range((id, 0)..=(id, usize::MAX)).take(MAX_CANDIDATES);
        let traced: Vec<_> = call.trace_id.into_iter().flat_map(same_trace).map(|e| e.1).collect();
        let drawn = |count: usize| (splitmix64(0, number as u64) % count as u64) as usize;
        match (&traced[..], &self.all[..]) {
            (_, []) => Cause::Background,
            ([only], _) => Cause::FeatureScope(*only),
            (_, [only]) => Cause::Time(only.number),
            _ => match self.deadline_donor(call, !traced.is_empty()) {
                Some(only) => Cause::Time(only),
                None if traced.is_empty() => Cause::Guess(self.all[drawn(self.all.len())].number),
                None => Cause::Guess(traced[drawn(traced.len())]),
            },
        }
    }

    /// The only execution that `call` can have inherited its deadline from. If the call
    /// `is_traced`, only executions of its trace count.
    fn deadline_donor(&self, call: &Call, is_traced: bool) -> Option<usize> {
        let deadline = call.deadline?;
        let near = (deadline.saturating_sub(SAME_DEADLINE), 0)
            ..=(deadline.saturating_add(SAME_DEADLINE), usize::MAX);
        let near =
            self.by_deadline.range(near).map(|(_, number)| &self.all[self.positions[number]]);
        if near.clone().nth(MAX_CANDIDATES).is_some() {
            return None;
        }
        let mut matching = near.filter(|other| !is_traced || other.trace_id == call.trace_id);
        // A caller that sets the same timeout afresh also gets a deadline near its parent's, and
        // near that of any execution that began just now. Only a timeout that has shrunk was handed
        // down.
        let has_shrunk =
            |other: &&Candidate| call.start.saturating_sub(other.start) > 2 * SAME_DEADLINE;
        let only = matching.next().filter(has_shrunk)?;
        matching.next().is_none().then_some(only.number)
    }
}
