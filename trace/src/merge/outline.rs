//! Tells the traces that were recorded side by side from those of different occasions.
//!
//! Traces belong together if their times overlap, if a call in one caused a call in the other, or
//! if they hold parts of one agent's recording.

use std::collections::BTreeSet;

use seffer_proto::binary::DecodeError;

use super::timeline::MERGED_CLOCK;
use crate::file::record::each_event;
use crate::file::stable_hash;
use crate::{BatchRecords, Event, Form, Start};

/// A collector's trace continues one that ended at most this many nanoseconds before it.
const MAX_RESTART_TIME: u64 = 10_000_000_000;
/// An agent's ids count up, so a parent whose id is further from its child's is another agent's.
const MAX_OWN_ID_DISTANCE: u64 = 1 << 40;
/// The ids of parents in other recordings are remembered in buckets of this width.
const BUCKET_WIDTH: u64 = 1 << 8;
const MAX_BUCKETS: usize = 4096;
const MAX_REQUESTS: usize = 4096;

/// Groups the traces that should be merged, and returns their positions in `outlines`.
pub fn groups(outlines: &[Outline]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (at, outline) in outlines.iter().enumerate() {
        let fits = |group: &mut Vec<usize>| {
            let members = || group.iter().map(|&member| &outlines[member]);
            members().any(|member| outline.belongs_with(member))
                && !members().any(|member| outline.conflicts_with(member))
        };
        let mut group: Vec<_> = groups.extract_if(.., fits).flatten().chain([at]).collect();
        group.sort_unstable();
        groups.push(group);
    }
    groups.sort();
    groups
}

/// The few facts about a trace that decide which others it belongs with.
#[derive(Default)]
pub struct Outline {
    is_collected: bool,
    is_merged: bool,
    /// The wall time at the zero of the trace's clock.
    zero: Option<u64>,
    /// In nanoseconds since 1970.
    time: Extent,
    recordings: BTreeSet<u64>,
    call_ids: Extent,
    foreign_parent_buckets: BTreeSet<u64>,
    /// The least trace ids: two files that share many requests share one of these (bottom-k sample).
    requests: BTreeSet<u64>,
}

impl Outline {
    /// The outline of an empty trace.
    pub fn new(form: Form) -> Self {
        Self { is_collected: form == Form::Collected, ..Self::default() }
    }

    /// Adds the records of a block from a trace of calls.
    pub fn add_events(&mut self, records: &[u8]) -> Result<(), DecodeError> {
        each_event(records, |event| {
            if let Some((zero, time)) = self.zero.zip(event.time()) {
                self.time.include(zero.saturating_add(time));
            }
            match event {
                Event::Clock(clock) => {
                    self.recordings.insert(stable_hash(&clock.name));
                    self.zero = Some(clock.unix_nanos);
                    self.is_merged = clock.name.starts_with(MERGED_CLOCK);
                }
                Event::Start(start) => self.add_start(start),
                _ => {}
            }
            Ok(())
        })
    }

    /// Adds a batch from a collected trace.
    pub fn add_batch(&mut self, batch: BatchRecords) {
        self.recordings.insert(batch.header.recording);
        self.time.include(batch.header.time);
    }

    /// Adds a request that a tracing system saw at `time`, in nanoseconds since 1970.
    pub fn add_request(&mut self, trace_id: u64, time: u64) {
        self.time.include(time);
        self.sample_request(trace_id);
    }

    /// Whether both traces hold the same requests, and a merge could not remove the duplicates
    /// because one of them is the result of a merge already.
    pub fn duplicates(&self, other: &Self) -> bool {
        (self.is_merged || other.is_merged)
            && self.time.overlaps(other.time, 0)
            && !self.requests.is_disjoint(&other.requests)
    }

    fn add_start(&mut self, start: Start) {
        self.call_ids.include(start.call.0);
        if self.is_merged
            && let Some(trace_id) = start.trace_id
        {
            self.sample_request(trace_id);
        }
        if let Some(parent) = start.parent
            && start.call.0.wrapping_sub(parent.0) > MAX_OWN_ID_DISTANCE
            && self.foreign_parent_buckets.len() < MAX_BUCKETS
        {
            self.foreign_parent_buckets.insert(parent.0 / BUCKET_WIDTH);
        }
    }

    fn sample_request(&mut self, trace_id: u64) {
        if self.requests.insert(trace_id) && self.requests.len() > MAX_REQUESTS {
            self.requests.pop_last();
        }
    }

    fn belongs_with(&self, other: &Self) -> bool {
        let slack = if self.is_collected && other.is_collected { MAX_RESTART_TIME } else { 0 };
        self.time.overlaps(other.time, slack)
            || !self.recordings.is_disjoint(&other.recordings)
            || self.causes_calls_in(other)
            || other.causes_calls_in(self)
    }

    fn causes_calls_in(&self, other: &Self) -> bool {
        let Some((least, most)) = self.call_ids.0 else { return false };
        let buckets = least / BUCKET_WIDTH..=most / BUCKET_WIDTH;
        other.foreign_parent_buckets.range(buckets).next().is_some()
    }

    /// Whether two traces of calls are copies of one recording, or use the same call ids.
    fn conflicts_with(&self, other: &Self) -> bool {
        !self.is_collected
            && !other.is_collected
            && (self.recordings == other.recordings || self.call_ids.overlaps(other.call_ids, 0))
    }
}

/// The least and the greatest of some values.
#[derive(Clone, Copy, Default)]
struct Extent(Option<(u64, u64)>);

impl Extent {
    fn include(&mut self, value: u64) {
        let (least, most) = self.0.unwrap_or((value, value));
        self.0 = Some((least.min(value), most.max(value)));
    }

    fn overlaps(self, other: Self, slack: u64) -> bool {
        self.0.zip(other.0).is_some_and(|(a, b)| a.0.max(b.0) <= a.1.min(b.1).saturating_add(slack))
    }
}
