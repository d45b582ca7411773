//! One call of an operation, with the calls that it made.

use std::sync::Arc;

use seffer_proto::{Name, OperationId, Value};

/// What one call of an operation was seen to do. Times are nanoseconds.
#[derive(Debug)]
pub(crate) struct Execution {
    /// Tells executions apart, and seeds what is guessed about this one.
    pub(crate) number: u32,
    /// How many recorded executions this one stands for.
    pub(crate) weight: f64,
    pub(crate) call: Exchange,
    /// By start.
    pub(crate) children: Vec<Exchange>,
}

/// A request and its reply.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    /// Tells calls apart.
    pub(crate) number: usize,
    pub(crate) operation: OperationId,
    pub(crate) request: Arc<Value>,
    pub(crate) reply: Arc<Value>,
    pub(crate) status: Name,
    pub(crate) start: u64,
    pub(crate) end: u64,
}

impl Exchange {
    pub(crate) fn failed(&self) -> bool {
        *self.status != *"OK"
    }
}

/// Nanoseconds as seconds.
pub(crate) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// A well-spread number that depends on its arguments alone (SplitMix64's finaliser).
pub(crate) fn scramble(seed: u64, number: u64) -> u64 {
    let mut mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number).wrapping_add(1);
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
