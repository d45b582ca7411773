//! Says what the headers of a call tell of its parent, when `baggage` names none.
//!
//! A trace id limits the parent to the executions of that trace, and an inherited deadline to the
//! execution that it came from.

use std::collections::BTreeSet;

use seffer_trace::Call;

use super::Cause;
use super::routes::NumberMap;

/// The deadlines of a call and its parent differ by the header's travel time, in nanoseconds.
const SAME_DEADLINE: u64 = 2_000_000;
/// A trace id or a deadline that more executions than this share tells nothing.
const MAX_SHARING: usize = 64;

/// What is known of a call's cause from its context alone.
#[derive(Clone)]
pub(super) enum Origin {
    Known(Cause),
    /// It is background traffic, or one of the candidates made it.
    Unknown(Candidates),
}

/// What narrows down the running executions that may have made a call.
#[derive(Clone)]
pub(super) struct Candidates {
    /// Those that share its trace id. If there are none, any may have made it.
    pub(super) traced: Vec<usize>,
    /// The only one whose deadline it may have inherited. That may be a coincidence, unless most
    /// calls of its operation have such a one.
    pub(super) deadline_donor: Option<usize>,
}

struct Headers {
    start: u64,
    trace_id: Option<u64>,
    deadline: Option<u64>,
}

/// The headers of the executions that are running in one replica.
#[derive(Default)]
pub(super) struct Contexts {
    by_number: NumberMap<usize, Headers>,
    by_trace: BTreeSet<(u64, usize)>,
    by_deadline: BTreeSet<(u64, usize)>,
}

impl Contexts {
    pub(super) fn begin(&mut self, number: usize, call: &Call) {
        let Call { start, trace_id, deadline, .. } = *call;
        self.by_number.insert(number, Headers { start, trace_id, deadline });
        self.by_trace.extend(trace_id.map(|id| (id, number)));
        self.by_deadline.extend(deadline.map(|deadline| (deadline, number)));
    }

    pub(super) fn end(&mut self, number: usize) {
        let Some(headers) = self.by_number.remove(&number) else { return };
        if let Some(id) = headers.trace_id {
            self.by_trace.remove(&(id, number));
        }
        if let Some(deadline) = headers.deadline {
            self.by_deadline.remove(&(deadline, number));
        }
    }

    /// The origin of a call that this replica begins now.
    pub(super) fn origin_of(&self, call: &Call) -> Origin {
        let traced = call.trace_id.map_or_else(Vec::new, |id| between(&self.by_trace, id, id));
        if let [only] = traced[..] {
            return Origin::Known(Cause::Context(only));
        }
        Origin::Unknown(Candidates { deadline_donor: self.deadline_donor(call, &traced), traced })
    }

    /// The only execution that `call` can have inherited its deadline from. If any are `traced`,
    /// only those count.
    fn deadline_donor(&self, call: &Call, traced: &[usize]) -> Option<usize> {
        let deadline = call.deadline?;
        let earliest = deadline.saturating_sub(SAME_DEADLINE);
        let mut near = between(&self.by_deadline, earliest, deadline.saturating_add(SAME_DEADLINE));
        near.retain(|number| traced.is_empty() || traced.contains(number));
        let [only] = near[..] else { return None };
        // A caller that sets the same timeout afresh also gets a deadline near its parent's, and
        // near that of any execution that began just now. Only a timeout that has shrunk was handed
        // down.
        let elapsed = call.start.saturating_sub(self.by_number[&only].start);
        (elapsed > 2 * SAME_DEADLINE).then_some(only)
    }
}

/// The executions whose keys are from `least` to `most`, or none if there are too many.
fn between(executions: &BTreeSet<(u64, usize)>, least: u64, most: u64) -> Vec<usize> {
    let found = executions.range((least, 0)..=(most, usize::MAX)).take(MAX_SHARING + 1);
    let numbers: Vec<_> = found.map(|&(_, number)| number).collect();
    if numbers.len() > MAX_SHARING { Vec::new() } else { numbers }
}
