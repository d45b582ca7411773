//! The executions that are running in one replica, and which of them time gives a call to.

use std::collections::BTreeSet;

use seffer_trace::Call;

use super::Cause;
use super::routes::NumberMap;
use crate::execution::scramble;

/// The deadlines of a call and its parent differ by the time that the header travelled.
const SAME_DEADLINE: u64 = 2_000_000;
/// No more executions than this are looked at for one call.
const MAX_RIVALS: usize = 64;

struct Candidate {
    number: usize,
    start: u64,
    trace_id: Option<u64>,
    deadline: Option<u64>,
}

#[derive(Default)]
pub(super) struct Running {
    all: Vec<Candidate>,
    /// By a call's number, its place in `all`.
    places: NumberMap<usize, usize>,
    by_trace: BTreeSet<(u64, usize)>,
    by_deadline: BTreeSet<(u64, usize)>,
}

impl Running {
    pub(super) fn begin(&mut self, number: usize, call: &Call) {
        let Call { start, trace_id, deadline, .. } = *call;
        self.places.insert(number, self.all.len());
        self.all.push(Candidate { number, start, trace_id, deadline });
        self.by_trace.extend(trace_id.map(|id| (id, number)));
        self.by_deadline.extend(deadline.map(|deadline| (deadline, number)));
    }

    pub(super) fn end(&mut self, number: usize) {
        let Some(place) = self.places.remove(&number) else { return };
        let Candidate { trace_id, deadline, .. } = self.all.swap_remove(place);
        self.places.extend(self.all.get(place).map(|moved| (moved.number, place)));
        trace_id.into_iter().for_each(|id| _ = self.by_trace.remove(&(id, number)));
        deadline.into_iter().for_each(|time| _ = self.by_deadline.remove(&(time, number)));
    }

    /// The cause of call `number`, which this replica begins now without naming a parent.
    pub(super) fn cause_of(&self, number: usize, call: &Call) -> Cause {
        let same_trace = |id| self.by_trace.range((id, 0)..=(id, usize::MAX)).take(MAX_RIVALS);
        let traced: Vec<_> = call.trace_id.into_iter().flat_map(same_trace).map(|e| e.1).collect();
        let drawn = |count: usize| (scramble(0, number as u64) % count as u64) as usize;
        match (&traced[..], &self.all[..]) {
            (_, []) => Cause::Background,
            ([only], _) => Cause::Context(*only),
            (_, [only]) => Cause::Time(only.number),
            _ => match self.handing_down(call, !traced.is_empty()) {
                Some(only) => Cause::Time(only),
                None if traced.is_empty() => Cause::Guess(self.all[drawn(self.all.len())].number),
                None => Cause::Guess(traced[drawn(traced.len())]),
            },
        }
    }

    /// The one execution whose deadline `call` has, among those of its trace if it `is_traced`.
    fn handing_down(&self, call: &Call, is_traced: bool) -> Option<usize> {
        let deadline = call.deadline?;
        let near = (deadline.saturating_sub(SAME_DEADLINE), 0)
            ..=(deadline.saturating_add(SAME_DEADLINE), usize::MAX);
        let near = self.by_deadline.range(near).map(|(_, number)| &self.all[self.places[number]]);
        if near.clone().nth(MAX_RIVALS).is_some() {
            return None;
        }
        let mut matching = near.filter(|other| !is_traced || other.trace_id == call.trace_id);
        // A caller that sets the same timeout afresh also gets a deadline near its parent's, and near
        // that of any execution that began just now. Only a timeout that has shrunk was handed down.
        let has_shrunk =
            |other: &&Candidate| call.start.saturating_sub(other.start) > 2 * SAME_DEADLINE;
        let only = matching.next().filter(has_shrunk)?;
        matching.next().is_none().then_some(only.number)
    }
}
