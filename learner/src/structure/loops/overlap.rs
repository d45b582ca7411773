//! Whether the iterations of a loop run beside each other.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use seffer_model::Concurrency;

use crate::structure::order::{Group, RARE};
use crate::structure::subtrace::{CallEvent, Site, SubTrace};

/// An order of two calls is unusual if at most one in this many iterations has it.
const UNUSUAL: usize = 4;

/// The sites that are often called again while a call of theirs is open.
pub(in crate::structure) fn overlaps_itself(subtraces: &[SubTrace]) -> Group {
    // For each site, the sub-traces in which it repeats, and those in which it overlaps.
    let mut counts: BTreeMap<Site, (usize, usize)> = BTreeMap::new();
    for trace in subtraces {
        let (mut open, mut repeated) = (BTreeMap::new(), BTreeMap::new());
        for event in &trace.calls {
            if let Some(until) = open.insert(event.site, event.released()) {
                *repeated.entry(event.site).or_insert(false) |= event.call.start < until;
            }
        }
        for (site, overlaps) in repeated {
            let (repeats, overlapping) = counts.entry(site).or_default();
            (*repeats, *overlapping) = (*repeats + 1, *overlapping + usize::from(overlaps));
        }
    }
    let often =
        counts.into_iter().filter(|(_, (repeats, overlapping))| overlapping * RARE > *repeats);
    often.map(|(site, _)| site).collect()
}

/// Whether more than a few of the sub-traces have any calls that overlap.
pub(super) fn is_common(subtraces: &[SubTrace]) -> bool {
    let several = || subtraces.iter().filter(|trace| trace.calls.len() > 1);
    let overlaps = |trace: &&SubTrace| {
        trace.calls.windows(2).any(|pair| pair[1].call.start < pair[0].released())
    };
    several().filter(overlaps).count() * RARE > several().count()
}

/// How the iterations of a loop overlap, given the start and end of each in each sub-trace.
pub(super) fn of_iterations(subtraces: &[Vec<(u64, u64)>]) -> Concurrency {
    let peak = |iterations: &Vec<(u64, u64)>| {
        let changes = iterations.iter().flat_map(|&(start, end)| [(start, 1), (end, -1)]);
        let running = changes.sorted_unstable().scan(0i64, |running, (_, change)| {
            *running += change;
            Some(*running)
        });
        (iterations.len(), running.max().unwrap_or(0) as usize)
    };
    let peaks: Vec<_> =
        subtraces.iter().filter(|iterations| iterations.len() > 1).map(peak).collect();
    if peaks.iter().filter(|(_, peak)| *peak > 1).count() * RARE <= peaks.len() {
        return Concurrency::Sequential;
    }
    // A limit shows as a ceiling that most of the long loops reach.
    let ceiling = peaks.iter().map(|(_, peak)| *peak).max().unwrap_or(1);
    let long: Vec<_> = peaks.iter().filter(|(iterations, _)| *iterations > ceiling).collect();
    let reached = long.iter().filter(|(_, peak)| *peak == ceiling).count();
    if reached >= 3 && 2 * reached >= long.len() {
        Concurrency::AtMost(ceiling as u32)
    } else {
        Concurrency::Parallel
    }
}

/// How the calls of two sites lie to each other in one iteration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Meeting {
    Sequential,
    Alternating,
    Overlapping,
}

/// That of each two sites, which are named in the order of their first calls.
fn meetings(calls: &[CallEvent]) -> BTreeMap<(Site, Site), Meeting> {
    let (mut open, mut found) = (Vec::<(Site, u64)>::new(), BTreeMap::new());
    for event in calls {
        let own = open.iter().position(|(site, _)| *site == event.site).unwrap_or(open.len());
        for (at, &(site, until)) in open.iter().enumerate() {
            let meeting = match event.call.start < until {
                true => Meeting::Overlapping,
                false if at > own => Meeting::Alternating,
                false => Meeting::Sequential,
            };
            let pair = if at < own { (site, event.site) } else { (event.site, site) };
            let known = found.entry(pair).or_insert(meeting);
            *known = meeting.max(*known);
        }
        open.extend((own == open.len()).then_some((event.site, 0)));
        open[own].1 = open[own].1.max(event.released());
    }
    found
}

/// Leaves out the iterations whose calls are in an unusual order, as they were probably assigned a
/// call of an overlapping one. The iterations with the same calls make up for their weight.
pub(super) fn without_jumbled(mut iterations: Vec<SubTrace>) -> Vec<SubTrace> {
    let all: Vec<_> = iterations.iter().map(|iteration| meetings(&iteration.calls)).collect();
    let seen = all.iter().flatten().map(|(&(a, b), &meeting)| (a, b, meeting)).counts();
    let times = |a, b, meeting| seen.get(&(a, b, meeting)).copied().unwrap_or(0);
    let is_unusual = |(&(a, b), &meeting): (&(Site, Site), &Meeting)| {
        let reversed = |meeting| if a == b { 0 } else { times(b, a, meeting) };
        let in_order = times(a, b, Meeting::Sequential).max(reversed(Meeting::Sequential));
        match meeting {
            Meeting::Sequential => UNUSUAL * times(a, b, meeting) <= in_order,
            // An inner loop makes sites alternate wherever it has two iterations.
            Meeting::Alternating => RARE * (times(a, b, meeting) + reversed(meeting)) <= in_order,
            Meeting::Overlapping => {
                let apart = in_order + times(a, b, Meeting::Alternating);
                UNUSUAL * (times(a, b, meeting) + reversed(meeting)) <= apart
            }
        }
    };
    let is_jumbled: Vec<bool> = all.iter().map(|found| found.iter().any(is_unusual)).collect();
    let called =
        |iteration: &SubTrace| BTreeSet::from_iter(iteration.calls.iter().map(|event| event.site));
    let mut kinds: BTreeMap<Group, [f64; 2]> = BTreeMap::new();
    for (iteration, &jumbled) in iterations.iter().zip(&is_jumbled) {
        kinds.entry(called(iteration)).or_default()[usize::from(jumbled)] += 1.0;
    }
    let mut is_jumbled = is_jumbled.into_iter();
    iterations.retain_mut(|iteration| {
        let ([kept, dropped], jumbled) =
            (kinds[&called(iteration)], is_jumbled.next() == Some(true));
        iteration.weight *= if kept > 0.0 { (kept + dropped) / kept } else { 1.0 };
        !jumbled || kept == 0.0
    });
    iterations
}
