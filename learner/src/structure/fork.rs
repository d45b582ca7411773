//! Sequences of sites that run beside each other.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Label, STREAM_FIELD, Schema};

use super::call::types;
use super::cost::Cost;
use super::loops::overlaps_itself;
use super::order::{Group, RARE, repeated, sites};
use super::region::{Candidate, Proposal, Region, Support};
use super::subtrace::{Block, Exit, Site, SubTrace};
use super::{Node, Search};
use crate::features::{FeatureScope, Fitter};

/// How the calls of each two sites lie to each other. The lesser site comes first in a pair.
#[derive(Default)]
struct Meetings {
    /// They overlap, or change places though each is called once.
    beside: BTreeSet<(Site, Site)>,
    /// How often a call of one was the last to end before a call of the other began.
    successions: BTreeMap<(Site, Site), usize>,
}

impl Search<'_> {
    pub(super) fn fork(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        threads: &[Group],
        limit: f64,
    ) -> Option<Block> {
        let mut subtraces = subtraces.to_vec();
        let mut nodes = Vec::from_iter(self.work_before(context, &mut subtraces));
        let mut block = Block::empty(context, &subtraces, Cost::STEP);
        let mut joined = Vec::new();
        let mut readable = context.clone();
        for thread in threads {
            // Each thread goes on in the frames of the one before, but can read only its stream.
            let parts = subtraces
                .iter()
                .zip(block.exits.iter().flatten())
                .map(|(trace, exit)| SubTrace { frame: exit.frame.clone(), ..trace.only(thread) });
            let part = self.inner(&readable, parts.collect(), limit - block.cost.control)?;
            for (exit, Exit { frame, clock }) in
                block.exits.iter_mut().flatten().zip(part.exits.into_iter().flatten())
            {
                *exit = Exit { frame, clock: clock.max(exit.clock) };
            }
            block.context = block.context.with_all_of(&part.context, &readable);
            if is_one_stream(self.schema, &subtraces, thread) {
                readable = part.context;
            }
            block.cost += part.cost;
            joined.push(part.nodes);
        }
        nodes.push(Node::Fork { joined, detached: Vec::new() });
        Some(Block { nodes, ..block })
    }
}

/// A fork for each plausible way to divide the sites among threads.
pub(super) fn propose<'a>(region: &Region<'_, 'a>, _: &mut Fitter) -> Vec<Proposal<'a>> {
    let Region { schema, subtraces, .. } = *region;
    // Where some sub-traces make no call, one guard around all threads may do.
    let is_doubtful = is_in_a_loop(subtraces) || region.has_idle_trace();
    let support = if is_doubtful { Support::Likely } else { Support::Confirmed };
    let proposal = |mut threads: Vec<Group>| {
        threads.sort_by_key(|thread| !is_one_stream(schema, subtraces, thread));
        // A stream ends at any point among the calls that read it, so a cut there means nothing.
        let reads_stream = is_one_stream(schema, subtraces, &threads[0]);
        let bits = if reads_stream { 0.0 } else { Cost::STEP.control };
        Candidate::Fork(threads).proposal(bits, support)
    };
    candidates(subtraces).into_iter().map(proposal).collect()
}

/// Whether `thread` is the first call of every sub-trace and no other, and its reply is a stream.
fn is_one_stream(schema: &Schema, subtraces: &[SubTrace], thread: &Group) -> bool {
    thread.len() == 1
        && subtraces.iter().all(|trace| {
            let Some(first) = trace.calls.first().filter(|it| thread.contains(&it.site)) else {
                return false;
            };
            let reply = schema.messages.get(&types(schema, &first.call.operation).1);
            let field = reply.and_then(|reply| reply.field(STREAM_FIELD));
            field.is_some_and(|field| field.label == Label::Stream)
                && trace.calls_of(&[first.site]).len() == 1
        })
}

fn candidates(subtraces: &[SubTrace]) -> Vec<Vec<Group>> {
    let meetings = Meetings::of(subtraces);
    if meetings.beside.is_empty() {
        return Vec::new();
    }
    let alone = |sites: &Group| Vec::from_iter(sites.iter().map(|&site| Group::from([site])));
    let (all, concurrent) = (sites(subtraces), overlaps_itself(subtraces));
    let mut found = vec![meetings.threads(alone(&all))];
    // The sites of a concurrent loop overlap each other though they are in one thread.
    if concurrent.len() > 1 {
        let groups = alone(&(&all - &concurrent)).into_iter().chain([concurrent]);
        found.insert(0, meetings.threads(groups.collect()));
    }
    found.retain(|threads| threads.len() > 1);
    found
}

/// Whether the sites repeat as in one loop: each overlaps itself, or waits for the others.
fn is_in_a_loop(subtraces: &[SubTrace]) -> bool {
    let (mut repeats, mut waited) = (0, 0);
    for trace in subtraces {
        let (mut since_rest, mut seen, mut busy) = (Group::new(), Group::new(), 0);
        for event in &trace.calls {
            if busy <= event.call.start {
                since_rest.clear();
            }
            let (is_repeat, has_waited) = (!seen.insert(event.site), since_rest.insert(event.site));
            repeats += usize::from(is_repeat);
            waited += usize::from(is_repeat && has_waited);
            busy = busy.max(event.released());
        }
    }
    let (all, concurrent) = (sites(subtraces), overlaps_itself(subtraces));
    repeated(subtraces) == all && (10 * waited > 9 * repeats || 2 * concurrent.len() > all.len())
}

impl Meetings {
    fn of(subtraces: &[SubTrace]) -> Self {
        let mut meetings = Self::default();
        // For each order of two sites, how many calls came in it, and how many of those overlapped.
        let mut orders: BTreeMap<(Site, Site), (usize, usize)> = BTreeMap::new();
        let pair = |a: Site, b: Site| (a.min(b), a.max(b));
        for trace in subtraces {
            let mut open: BTreeMap<Site, u64> = BTreeMap::new();
            for event in &trace.calls {
                let ended = open.iter().filter(|(_, until)| **until <= event.call.start);
                if let Some((&other, _)) = ended.max_by_key(|(_, until)| **until) {
                    *meetings.successions.entry(pair(other, event.site)).or_default() += 1;
                }
                for (&other, &until) in open.iter().filter(|(other, _)| **other != event.site) {
                    let (calls, overlaps) = orders.entry((other, event.site)).or_default();
                    *calls += 1;
                    *overlaps += usize::from(event.call.start < until);
                }
                let until = open.entry(event.site).or_default();
                *until = event.released().max(*until);
            }
        }
        let repeated = repeated(subtraces);
        let any_overlap = orders.values().any(|&(_, overlaps)| overlaps > 0);
        for (&(a, b), &(calls, overlaps)) in &orders {
            // Short calls seldom overlap, but they do change places.
            let changes_places = orders.contains_key(&(b, a));
            let is_beside = if repeated.contains(&a) && repeated.contains(&b) {
                overlaps > 0 && changes_places
            } else {
                any_overlap && changes_places
            };
            if is_beside || overlaps * RARE > calls {
                meetings.beside.insert(pair(a, b));
            }
        }
        meetings
    }

    /// Joins groups that are never beside each other, first those that follow each other most.
    fn threads(&self, mut groups: Vec<Group>) -> Vec<Group> {
        let closeness = |a: &Group, b: &Group| {
            let pairs = || a.iter().flat_map(|&x| b.iter().map(move |&y| (x.min(y), x.max(y))));
            let successions = pairs().filter_map(|pair| self.successions.get(&pair)).sum::<usize>();
            (!pairs().any(|pair| self.beside.contains(&pair))).then_some(successions)
        };
        loop {
            let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let joinable =
                pairs.filter_map(|(a, b)| Some((closeness(&groups[a], &groups[b])?, a, b)));
            let Some((_, a, b)) = joinable.max() else { return groups };
            let joined = groups.remove(b);
            groups[a].extend(joined);
        }
    }
}
