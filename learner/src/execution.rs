//! One call of an operation, with the calls that it made.

use std::ops::Range;
use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};
use serde::{Deserialize, Serialize};

/// What one call of an operation was seen to do. Times are nanoseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Execution {
    /// Tells executions apart, and seeds what is guessed about this one.
    pub(crate) number: u32,
    /// How many executions this one stands for, by the sampling of its trace and of the learner.
    pub(crate) weight: f64,
    pub(crate) call: Exchange,
    /// By start.
    pub(crate) children: Vec<Exchange>,
}

/// A request and its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Exchange {
    /// Tells calls apart.
    pub(crate) number: usize,
    pub(crate) operation: OperationId,
    pub(crate) request: Arc<Value>,
    pub(crate) reply: Arc<Value>,
    pub(crate) status: Status,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// Of a call as its caller saw it: how much of its time was not the callee's.
    pub(crate) transit: u64,
}

impl Execution {
    /// The times in which it waits for none of its calls.
    pub(crate) fn own_stretches(&self) -> impl Iterator<Item = Range<u64>> {
        let (mut free, end) = (self.call.start, self.call.end);
        let calls =
            self.children.iter().map(|call| call.start..call.end).chain(std::iter::once(end..end));
        let stretches = calls.map(move |call| {
            let stretch = free..call.start.min(end);
            free = free.max(call.end);
            stretch
        });
        stretches.filter(|stretch| !stretch.is_empty())
    }
}

impl Exchange {
    pub(crate) fn seconds(&self) -> f64 {
        seconds(self.end.saturating_sub(self.start))
    }

    pub(crate) fn failed(&self) -> bool {
        !self.status.is_ok()
    }

    /// About the bytes of memory that it takes, reckoned alike on every machine.
    pub(crate) fn footprint(&self) -> usize {
        const EXCHANGE: usize = 128;
        const VALUE: usize = 64;
        EXCHANGE + VALUE * (values(&self.request) + values(&self.reply))
    }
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

/// Nanoseconds as seconds.
pub(crate) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// A well-spread number that depends on its arguments alone (SplitMix64's finaliser).
pub fn scramble(seed: u64, number: u64) -> u64 {
    let mut mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number).wrapping_add(1);
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
