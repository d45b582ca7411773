//! Finds the calls that no request caused.

use std::collections::HashMap;

use seffer_proto::{Aspect, Call, OperationId, Recording, Status};

use super::Cause;
use super::running::{Replica, calling, serving};

const SECOND: u64 = 1_000_000_000;
/// Fewer calls than this while nothing runs say nothing about a rate.
const OFTEN: usize = 3;

/// Which calls neither are executions nor compete for calls by time. Otherwise one open watch would
/// overlap, and so hide, every other execution.
pub(super) fn standing(recording: &Recording) -> Vec<bool> {
    let span = span(&recording.calls);
    let open_ended = |call: &Call| {
        let method = recording.schema.methods.get(&call.operation.method);
        let streams =
            method.is_none_or(|m| [&m.request, &m.reply].iter().any(|t| t.starts_with("stream ")));
        let lasted = call.end.saturating_sub(call.start);
        // A stream that has no end of its own is cancelled, or lasts for much of the recording.
        let broken_off = call.status != Some(Status::OK) && lasted > SECOND;
        streams && (broken_off || (lasted > 10 * SECOND && lasted > span / 4))
    };
    recording.calls.iter().map(|c| c.background || c.status.is_none() || open_ended(c)).collect()
}

fn span(calls: &[Call]) -> u64 {
    let end = calls.iter().map(|call| call.end).max().unwrap_or(0);
    end.saturating_sub(calls.first().map_or(0, |call| call.start))
}

/// Calls of one operation by one replica: all of them, or those of one request size. A poll
/// always has the same size, which tells it from other calls of its operation.
type Kind<'a> = (Replica<'a>, &'a OperationId, Option<u64>);

fn kinds(call: &Call) -> impl Iterator<Item = Kind<'_>> {
    let size = call.request.aspect(Aspect::Size).number() as u64;
    let caller = calling(call).into_iter();
    caller.flat_map(move |caller| [None, Some(size)].map(|size| (caller, &call.operation, size)))
}

/// Takes back the calls that time gave to an operation, where they are no more than a timer that
/// is also seen in idle time would have made meanwhile.
pub(super) fn reclaim(recording: &Recording, causes: &mut [Cause]) {
    let (calls, sampled) = (&recording.calls, recording.sample_rate.unwrap_or(1.0));
    let by_time = |cause: Cause| {
        cause.parent().filter(|&at| !matches!(cause, Cause::Context(_)) && !calls[at].dropped)
    };
    let mut idle_calls: HashMap<Kind, usize> = HashMap::new();
    let mut busy_calls: HashMap<(Kind, &OperationId), usize> = HashMap::new();
    let mut replica_time: HashMap<Replica, Busy> = HashMap::new();
    let mut operation_time: HashMap<(Replica, &OperationId), Busy> = HashMap::new();
    for (call, cause) in calls.iter().zip(&*causes).filter(|(_, cause)| **cause != Cause::Standing)
    {
        replica_time.entry(serving(call)).or_default().add(call);
        if !call.dropped {
            operation_time.entry((serving(call), &call.operation)).or_default().add(call);
        }
        for kind in kinds(call) {
            if *cause == Cause::Background {
                *idle_calls.entry(kind).or_default() += 1;
            } else if let Some(parent) = by_time(*cause) {
                *busy_calls.entry((kind, &calls[parent].operation)).or_default() += 1;
            }
        }
    }
    let span = span(calls);
    let is_timer = |kind: Kind, parent: &OperationId| {
        let idle = idle_calls.get(&kind).copied().unwrap_or(0);
        let idle_time = span.saturating_sub(replica_time[&kind.0].total).max(1);
        let (busy, seen) = (&operation_time[&(kind.0, parent)], busy_calls[&(kind, parent)]);
        let expected = idle as f64 / sampled * busy.total as f64 / idle_time as f64;
        // A few coincidences are likelier than a rare branch that looks just like the timer.
        let luck = if 4 * seen < busy.calls { 6.0 } else { 2.0 };
        idle >= OFTEN && seen as f64 <= 3.0 * expected + luck
    };
    for (call, cause) in calls.iter().zip(causes) {
        let parent = by_time(*cause).map(|parent| &calls[parent].operation);
        if parent.is_some_and(|parent| kinds(call).any(|kind| is_timer(kind, parent))) {
            *cause = Cause::Background;
        }
    }
}

/// The time in which at least one of some calls was running.
#[derive(Default)]
struct Busy {
    total: u64,
    until: u64,
    calls: usize,
}

impl Busy {
    /// Calls must come by start.
    fn add(&mut self, call: &Call) {
        self.total += call.end.saturating_sub(call.start.max(self.until));
        self.until = self.until.max(call.end);
        self.calls += 1;
    }
}
