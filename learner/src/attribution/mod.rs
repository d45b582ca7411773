//! Decides which incoming call each outgoing call belongs to.
//!
//! Context in `baggage` settles it. Without context, a call belongs to the one execution that was
//! running in its caller. What belongs to none is background traffic.

mod running;
mod standing;
#[cfg(test)]
mod tests;
mod timer;

use std::collections::{BTreeMap, HashMap};

use seffer_proto::{Call, CallId, Recording};

use crate::execution::scramble;
use running::{Replica, Running, calling, serving};
pub(crate) use timer::strays;

/// The deadlines of a call and its parent differ by the time that the header travelled.
const SAME_DEADLINE: u64 = 2_000_000;
/// A component that hands context on to all but this share of its calls does not rely on time.
const STRAYS: f64 = 0.02;

/// Why a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It came from outside.
    Outside,
    /// Context names the call, by its position, that it was made for.
    Context(usize),
    /// That call alone was running in its caller.
    Time(usize),
    /// Several were running; this is one of them, at random.
    Guess(usize),
    /// It was made while nothing ran, or as calls like it often are.
    Background,
    /// It is no execution either: a health check, or a stream that stays open.
    Standing,
    /// Sampling kept only its times, so it is no execution but competes for calls by time.
    Dropped,
}

impl Cause {
    pub(crate) fn parent(self) -> Option<usize> {
        match self {
            Self::Context(parent) | Self::Time(parent) | Self::Guess(parent) => Some(parent),
            Self::Outside | Self::Background | Self::Standing | Self::Dropped => None,
        }
    }
}

/// What was decided for each call of a recording, by position.
pub(crate) struct Attribution {
    pub(crate) causes: Vec<Cause>,
    /// The calls whose own calls are not known for sure.
    pub(crate) doubtful: Vec<bool>,
}

/// The calls must be ordered by start.
pub(crate) fn attribute(recording: &Recording) -> Attribution {
    let calls = &recording.calls;
    let standing = standing::standing(recording);
    let positions: HashMap<CallId, usize> =
        calls.iter().enumerate().map(|(at, c)| (c.id, at)).collect();
    let mut running = Running::new(calls);
    let mut causes: Vec<Cause> = Vec::with_capacity(calls.len());
    for (at, call) in calls.iter().enumerate() {
        let named = call.parent.and_then(|id| positions.get(&id).copied()).filter(|&parent| {
            parent < at && Some(&calls[parent].operation.component) == call.caller.as_ref()
        });
        causes.push(match (calling(call), named) {
            _ if standing[at] => Cause::Standing,
            _ if call.dropped => Cause::Dropped,
            (None, _) => Cause::Outside,
            (_, Some(parent)) if standing[parent] => Cause::Background,
            (_, Some(parent)) => Cause::Context(parent),
            (Some(caller), None) => by_time(calls, at, running.within(caller, call.start)),
        });
        if !standing[at] {
            running.begin(at);
        }
    }
    timer::reclaim(recording, &mut causes);
    let doubtful = doubtful(recording, &causes);
    Attribution { causes, doubtful }
}

fn by_time(calls: &[Call], at: usize, running: &[usize]) -> Cause {
    let call = &calls[at];
    let same_trace =
        |&other: &usize| call.trace_id.is_some() && calls[other].trace_id == call.trace_id;
    let traced: Vec<usize> = running.iter().copied().filter(same_trace).collect();
    let candidates = if traced.is_empty() { running } else { &traced };
    let same_deadline = |&&other: &&usize| {
        call.deadline
            .zip(calls[other].deadline)
            .is_some_and(|(a, b)| a.abs_diff(b) <= SAME_DEADLINE)
    };
    // A caller that sets the same timeout afresh also gets a deadline near its parent's, and near
    // that of any execution that began just now. Only a timeout that has shrunk was handed down.
    let handed_down = |&&other: &&usize| calls[other].start + 2 * SAME_DEADLINE < call.start;
    let mut matching = candidates.iter().filter(same_deadline);
    match (candidates, matching.next().filter(handed_down), matching.next()) {
        ([], ..) => Cause::Background,
        ([only], ..) if !traced.is_empty() => Cause::Context(*only),
        ([only], ..) | (_, Some(only), None) => Cause::Time(*only),
        _ => Cause::Guess(candidates[scramble(0, at as u64) as usize % candidates.len()]),
    }
}

/// Where time decides, every execution that overlaps another is in doubt, whether or not it made a
/// call: keeping those that made none would make calls look rarer than they are.
fn doubtful(recording: &Recording, causes: &[Cause]) -> Vec<bool> {
    let calls = &recording.calls;
    let mut components: BTreeMap<Replica, Traffic> = BTreeMap::new();
    for (at, (call, cause)) in calls.iter().zip(causes).enumerate() {
        if *cause != Cause::Standing {
            components.entry(serving(call)).or_default().executions.push(at);
        }
        if let (Some(caller), Some(_)) = (calling(call), cause.parent()) {
            let traffic = components.entry(caller).or_default();
            traffic.calls += 1;
            traffic.without_context += usize::from(!matches!(cause, Cause::Context(_)));
            traffic.guessed.extend(matches!(cause, Cause::Guess(_)).then_some(call.start));
        }
    }
    let mut doubtful = vec![false; calls.len()];
    for ((name, _), traffic) in components {
        let relies_on_time = !traffic.guessed.is_empty()
            && traffic.without_context as f64 > STRAYS * traffic.calls as f64;
        let gaps = recording.gaps.iter();
        let gaps: Vec<_> =
            gaps.filter(|g| g.callee == *name || g.caller.as_ref() == Some(name)).collect();
        let mut busy_until = 0;
        for (nth, &at) in traffic.executions.iter().enumerate() {
            let Call { start, end, .. } = calls[at];
            let next = traffic.executions.get(nth + 1).map(|&next| calls[next].start);
            let overlaps = start < busy_until || next.is_some_and(|next| next < end);
            let guess = traffic.guessed.get(traffic.guessed.partition_point(|&time| time < start));
            doubtful[at] = (relies_on_time && overlaps)
                || guess.is_some_and(|&time| time <= end)
                || gaps.iter().any(|gap| gap.start <= end && start <= gap.end);
            busy_until = busy_until.max(end);
        }
    }
    doubtful
}

/// What one replica served and sent.
#[derive(Default)]
struct Traffic {
    executions: Vec<usize>,
    calls: usize,
    without_context: usize,
    /// When it sent the calls whose parent is a guess.
    guessed: Vec<u64>,
}
