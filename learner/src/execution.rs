//! One call of an operation, with the calls that it made.

use std::ops::Range;
use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};
use serde::{Deserialize, Serialize};

pub(crate) const SECOND: u64 = 1_000_000_000;

/// What one call of an operation was seen to do. Times are nanoseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Execution {
    /// Tells executions apart, and seeds what is guessed about this one.
    pub(crate) number: u32,
    /// How many executions this one stands for, by the sampling of its trace and of the learner.
    pub(crate) weight: f64,
    pub(crate) call: RecordedCall,
    /// The calls that it made, sorted by their start.
    pub(crate) children: Vec<RecordedCall>,
}

/// A request and its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    /// Tells calls apart.
    pub(crate) number: usize,
    pub(crate) operation: OperationId,
    pub(crate) request: Arc<Value>,
    pub(crate) reply: Arc<Value>,
    pub(crate) status: Status,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The part of the call's time that was not spent in the callee. It is 0 on the callee's side.
    pub(crate) transit: u64,
}

impl Execution {
    /// The intervals in which it waits for none of its calls.
    pub(crate) fn own_intervals(&self) -> impl Iterator<Item = Range<u64>> {
        let calls = self.children.iter().map(|call| call.start..call.end);
        gaps_between(self.call.start..self.call.end, calls).filter(|gap| !gap.is_empty())
    }
}

/// The part of `time` before each of the sorted `calls` in which none is open, and that before its
/// end. Some may be empty.
pub(crate) fn gaps_between(
    time: Range<u64>,
    calls: impl Iterator<Item = Range<u64>>,
) -> impl Iterator<Item = Range<u64>> {
    let Range { start: mut free, end } = time;
    calls.chain(std::iter::once(end..end)).map(move |call| {
        let gap = free..call.start.min(end).max(free);
        free = free.max(call.end);
        gap
    })
}

impl RecordedCall {
    pub(crate) fn seconds(&self) -> f64 {
        seconds(self.end.saturating_sub(self.start))
    }

    pub(crate) fn failed(&self) -> bool {
        !self.status.is_ok()
    }

    pub(crate) fn footprint(&self) -> usize {
        footprint(&self.request, &self.reply)
    }
}

/// The approximate bytes of memory that a call takes. The estimate is the same on every machine.
pub(crate) fn footprint(request: &Value, reply: &Value) -> usize {
    const CALL_BYTES: usize = 128;
    const VALUE_BYTES: usize = 64;
    CALL_BYTES + VALUE_BYTES * (values(request) + values(reply))
}

/// How many values a value consists of.
fn values(value: &Value) -> usize {
    1 + match value {
        Value::Message(message) => message.fields.iter().map(|(_, field)| values(field)).sum(),
        Value::List(list) => {
            let totals = list.overflow.as_ref().map_or(0, |o| o.sums.len() + o.counts.len());
            totals + list.items.iter().map(values).sum::<usize>()
        }
        _ => 0,
    }
}

/// A logarithmic scale with a class for each of the numbers up to 3, and then two for each doubling.
pub(crate) fn half_octaves(number: u64) -> u32 {
    u128::from(number).pow(2).checked_ilog2().map_or(0, |log| log + 1)
}

/// Nanoseconds as seconds.
pub(crate) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Whether any of the sorted, disjoint `gaps` touches the time from `start` to `end`.
pub(crate) fn meets_any(gaps: &[Range<u64>], start: u64, end: u64) -> bool {
    gaps.get(gaps.partition_point(|gap| gap.end < start)).is_some_and(|gap| gap.start <= end)
}

/// Sorts intervals, and joins those that touch.
pub(crate) fn join_intervals(intervals: &mut Vec<Range<u64>>) {
    intervals.sort_by_key(|interval| interval.start);
    intervals.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
}
