//! What the steps of a merge pass to each other through sorters.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sorter::Sorter;
use crate::CallId;

/// The sorter of calls has the key `[recording, call, tag]`, so a call's link precedes its events.
pub(super) mod tag {
    pub(crate) const LINK: u64 = 0;
    pub(crate) const EVENTS: u64 = 1;
    /// A gap or a CPU reading, which belongs to no call.
    pub(crate) const TAP_EVENT: u64 = 2;
}

/// A call without its messages. Times are nanoseconds since 1970, by the clock of its recording.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CallSummary {
    /// The position of its recording.
    pub(super) recording: usize,
    pub(super) id: CallId,
    pub(super) route: u32,
    pub(super) parent: Option<CallId>,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) is_ok: bool,
    pub(super) is_dropped: bool,
}

/// How a call enters the merged trace, if it is not simply copied.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Link {
    /// The call is left out, because a part of it is missing or another tap's record is kept.
    Discard,
    /// The call is the callee's view of this call in another recording.
    SameAs(CallSummary),
    /// The call was caused by this call in another recording.
    ChildOf(CallSummary),
}

impl Link {
    pub(super) fn attach(
        self,
        recording: usize,
        call: CallId,
        calls: &mut Sorter,
    ) -> io::Result<()> {
        calls.push([recording as u64, call.0, tag::LINK], |out| encode(&self, out))
    }
}

pub(super) fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    rmp_serde::encode::write(out, value).expect("plain data can be written to memory");
}

pub(super) fn decode<T: DeserializeOwned>(record: &[u8]) -> io::Result<T> {
    rmp_serde::from_slice(record).map_err(io::Error::other)
}
