//! The own time of a chunk of visits, as one table of intervals.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use super::visits::{Outgoing, Visit};
use crate::execution::gaps_between;

/// Tells apart own time that is spent in different places in the code: the operation, and those of
/// the calls before and after it.
pub(super) type Stratum = (u32, Option<u32>, Option<u32>);

pub(super) struct Timeline<'a> {
    /// Sorted by arrival.
    pub(super) visits: &'a [Visit],
    /// Each visit has an interval before each of its calls, and one before its end.
    pub(super) intervals: Vec<Interval<'a>>,
}

pub(super) struct Interval<'a> {
    pub(super) visit: &'a Visit,
    /// It is empty if the visit still waits for another call.
    pub(super) time: Range<u64>,
    pub(super) stratum: Stratum,
    /// The call that follows it.
    pub(super) call: Option<&'a Outgoing>,
    /// Whether its length says anything of workers or cores.
    pub(super) is_evidence: bool,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(visits: &'a [Visit]) -> Self {
        let mut intervals = Vec::new();
        for visit in visits {
            let calls = visit.calls.iter().map(|call| call.time.clone());
            let known = visit.calls.len() + usize::from(!visit.is_cut);
            let mut previous = None;
            for (position, time) in gaps_between(visit.time.clone(), calls).take(known).enumerate()
            {
                let call = visit.calls.get(position);
                let next = call.map(|call| call.operation);
                let stratum = (visit.operation, previous, next);
                intervals.push(Interval {
                    visit,
                    time,
                    stratum,
                    call,
                    is_evidence: visit.is_evidence,
                });
                previous = next;
            }
        }
        Self { visits, intervals }
    }

    /// How many others were open when each visit arrived.
    pub(super) fn crowds(&self) -> Vec<u32> {
        crowds(self.visits.iter().map(|visit| visit.time.clone()))
    }
}

impl Interval<'_> {
    pub(super) fn nanoseconds(&self) -> u64 {
        self.time.end - self.time.start
    }

    pub(super) fn is_first(&self) -> bool {
        self.stratum.1.is_none()
    }
}

/// For each of `times`, which are sorted by their starts, how many earlier ones have not ended.
pub(super) fn crowds(times: impl Iterator<Item = Range<u64>>) -> Vec<u32> {
    let mut ends = BinaryHeap::new();
    let met = |time: Range<u64>| {
        while ends.peek().is_some_and(|&Reverse(end)| end <= time.start) {
            ends.pop();
        }
        ends.push(Reverse(time.end));
        ends.len() as u32 - 1
    };
    times.map(met).collect()
}

pub(super) fn called_operations(timelines: &[Timeline]) -> BTreeSet<u32> {
    let intervals = timelines.iter().flat_map(|timeline| &timeline.intervals);
    intervals.filter_map(|interval| interval.stratum.2).collect()
}
