//! Finds a caller's limit on the calls that it has open to one callee.
//!
//! The wait for a connection follows the work before the call, so that work cannot be worked out as
//! it can for workers. The test is a counterfactual instead: had each call been made after a usual
//! time, many would have found the pool full. Yet hardly any call was made while it was.
//!
//! ```text
//! one connection    |work|---- call ----|
//!                       |work|··········|---- call ----|
//!                            ^ it would have been made here
//! ```

use std::collections::BTreeMap;
use std::iter::zip;

use itertools::Itertools;

use super::discipline::free_times;
use super::timeline::{Stratum, Timeline, crowds};
use super::{MIN_WAITED, median};
use crate::hash::splitmix64;

/// For each call that would have found the pool full, at most this many may have been made anyway.
const MAX_OVERFLOW: f64 = 0.05;
/// A stratum needs this many calls that did not wait. Otherwise its quickest calls stand for them.
const MIN_USUAL: usize = 10;
/// Transit times vary by up to these nanoseconds, so that calls seem to overlap.
const JITTER: u64 = 500_000;

/// The connections of one replica to one callee.
pub(super) struct Pool {
    pub(super) size: u32,
    /// The nanoseconds from the end of a call to the start of the one that waited for it.
    pub(super) latency: u64,
    /// Whether the waiting lies after the start that the caller reports.
    pub(super) waits_in_transit: bool,
    /// The callee's operations, sorted.
    operations: Vec<u32>,
    /// The nanoseconds for which a typical call holds its connection.
    held: f64,
    /// The lead times of calls that did not wait, sorted.
    usual: BTreeMap<Stratum, Vec<u64>>,
}

/// One use of a connection.
struct Use {
    /// The position of the interval before it in the timeline.
    interval: usize,
    stratum: Stratum,
    /// When the callee got the call. All transit time is taken to lie before this.
    start: u64,
    end: u64,
    transit: u64,
    /// The own time and the transit time before `start`, without the loss to the caller's own limit.
    lead: u64,
}

impl Use {
    /// The time in which it certainly held a connection.
    fn certain_time(&self) -> std::ops::Range<u64> {
        let margin = if self.transit > 0 { JITTER.min((self.end - self.start) / 10) } else { 0 };
        self.start + margin..self.end
    }

    /// Whether a connection that became `free` at this time may have held it up.
    fn may_have_waited(&self, free: u64) -> bool {
        free > self.start - self.lead
    }
}

impl Pool {
    /// Looks at the calls of `operations`. `lost` has the loss of each interval in each timeline.
    pub(super) fn find(
        operations: Vec<u32>,
        timelines: &[Timeline],
        lost: &[Vec<u64>],
    ) -> Option<Self> {
        let all = zip(timelines, lost).map(|(timeline, lost)| uses(&operations, timeline, lost));
        let all: Vec<Vec<Use>> = all.collect();
        let met = all.iter().flat_map(|uses| {
            crowds(uses.iter().map(Use::certain_time).sorted_by_key(|time| time.start))
        });
        let met: Vec<u32> = met.sorted_unstable().collect();
        let size = met.iter().nth_back(MIN_WAITED - 1)? + 1;
        let overflow = met.len() - met.partition_point(|&met| met < size);
        let usual = usual_leads(&all, size);

        // For each call that would have found the pool full: itself, its delay, and the hand-over.
        let mut held_up: Vec<(&Use, u64, u64)> = Vec::new();
        for uses in &all {
            let ends: Vec<u64> = uses.iter().map(|it| it.end).sorted_unstable().collect();
            for (call, free) in with_free_times(uses, size) {
                let leads = &usual[&call.stratum];
                let lead = leads[(splitmix64(0, call.start) % leads.len() as u64) as usize];
                let delay = call.lead.saturating_sub(lead);
                let due = call.start - delay;
                let begun = uses.partition_point(|other| other.start <= due);
                let open = begun.saturating_sub(ends.partition_point(|&end| end <= due));
                if delay > 0 && open >= size as usize {
                    held_up.push((call, delay, call.start.saturating_sub(free)));
                }
            }
        }
        let typical =
            |of: fn(&(&Use, u64, u64)) -> u64| median(held_up.iter().map(|it| of(it) as f64));
        let (delay, hand_over) = (typical(|it| it.1), typical(|it| it.2));
        let held = median(all.iter().flatten().map(|call| (call.end - call.start) as f64));
        let is_pool = held_up.len() >= MIN_WAITED
            && overflow as f64 <= MAX_OVERFLOW * held_up.len() as f64
            && hand_over <= held.min(delay / 2.0);
        let waits_in_transit = typical(|it| it.0.transit) > delay / 2.0;
        let latency = hand_over as u64;
        is_pool.then_some(Self { size, latency, waits_in_transit, operations, held, usual })
    }

    /// Whether a connection is taken again as good as at once when there is a queue.
    pub(super) fn is_always_busy(&self) -> bool {
        self.latency as f64 <= self.held / 5.0
    }

    /// The positions of the intervals whose calls waited, and the nanoseconds that they did.
    pub(super) fn waits(&self, timeline: &Timeline, lost: &[u64]) -> Vec<(usize, u64)> {
        let uses = uses(&self.operations, timeline, lost);
        let wait = |(call, free): (&Use, u64)| {
            let usual = self.usual.get(&call.stratum).filter(|_| call.may_have_waited(free))?;
            // The work before the call is unknown, but it cannot have taken longer than all did.
            let shorter = usual.partition_point(|&lead| lead < call.lead);
            let is_handed_over = call.start.saturating_sub(free) <= 3 * self.latency;
            let is_unusual = 100 * shorter >= 99 * usual.len();
            let work = *usual[..shorter].get(shorter / 2)?;
            (is_handed_over || is_unusual).then(|| (call.interval, call.lead - work))
        };
        with_free_times(&uses, self.size).filter_map(wait).collect()
    }
}

/// The calls of `operations` in `timeline`, sorted by their starts.
fn uses(operations: &[u32], timeline: &Timeline, lost: &[u64]) -> Vec<Use> {
    let mut uses = Vec::new();
    for (position, interval) in timeline.intervals.iter().enumerate() {
        if let Some(call) = interval.call
            && operations.binary_search(&call.operation).is_ok()
        {
            let start = call.time.start.saturating_add(call.transit);
            let lead = (interval.nanoseconds() - lost[position]).saturating_add(call.transit);
            uses.push(Use {
                interval: position,
                stratum: interval.stratum,
                start,
                end: call.time.end.max(start),
                transit: call.transit,
                lead: lead.min(start),
            });
        }
    }
    uses.sort_by_key(|call| call.start);
    uses
}

/// Each use, and when one of `size` connections was free for it.
fn with_free_times(uses: &[Use], size: u32) -> impl Iterator<Item = (&Use, u64)> {
    zip(uses, free_times(uses.iter().map(|call| call.end), size))
}

/// For each stratum, the sorted lead times of the calls that cannot have waited for `size`
/// connections.
fn usual_leads(all: &[Vec<Use>], size: u32) -> BTreeMap<Stratum, Vec<u64>> {
    let mut strata: BTreeMap<Stratum, Vec<(bool, u64)>> = BTreeMap::new();
    for (call, free) in all.iter().flat_map(|uses| with_free_times(uses, size)) {
        strata.entry(call.stratum).or_default().push((call.may_have_waited(free), call.lead));
    }
    let usual = |mut calls: Vec<(bool, u64)>| {
        calls.sort_unstable();
        let unhindered = calls.partition_point(|(may_have_waited, _)| !may_have_waited);
        calls.iter().take(unhindered.max(MIN_USUAL)).map(|(_, lead)| *lead).sorted().collect()
    };
    strata.into_iter().map(|(stratum, calls)| (stratum, usual(calls))).collect()
}
