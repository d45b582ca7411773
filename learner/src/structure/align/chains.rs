//! Uses the clock to tell overlapping iterations apart: within an iteration, a call starts when the
//! one before it has ended.

use std::collections::{BTreeMap, BTreeSet};

use crate::hash::splitmix64;
use crate::structure::subtrace::{CallEvent, Site, SubTrace};

/// A sub-trace with more calls than this keeps its iterations as they were assigned.
const MAX_CALLS: usize = 1000;
/// A call looks at this many of the latest ends for the one that it follows.
const LOOKBACK: usize = 64;

/// The part that a call plays in a loop.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub(super) iteration: usize,
    /// Calls with the same mark could change places.
    pub(super) mark: u64,
}

/// The calls that an iteration has made so far.
#[derive(Clone, Default)]
struct Chain {
    calls: Vec<usize>,
    /// Of their marks.
    hash: u64,
    ready: u64,
}

/// What an iteration has to make.
#[derive(Default)]
struct Script {
    /// The calls still missing, by mark.
    needs: BTreeMap<u64, usize>,
    /// The marks of which it has made no call yet, each by its first call in any iteration.
    unmade: BTreeSet<usize>,
    /// The calls made and wanted, by the rank of their site.
    progress: BTreeMap<usize, (usize, usize)>,
}

impl Script {
    /// How far a call of the site of `rank` is from being due: the earlier sites that lag behind.
    fn lagging(&self, rank: usize) -> usize {
        let (made, wanted) = self.progress.get(&rank).copied().unwrap_or_default();
        self.progress.range(..rank).filter(|(_, (m, w))| m * wanted <= made * w).count()
    }
}

/// The iteration of each call, after calls of the same mark have changed places to suit the clock.
/// `order` is the usual order of the sites in an iteration.
pub(super) fn reassign(trace: &SubTrace, roles: &[Role], order: &[Site]) -> Vec<usize> {
    let mut iterations: Vec<usize> = roles.iter().map(|role| role.iteration).collect();
    let taken = BTreeSet::from_iter(&iterations).len();
    if taken < 2 || taken == iterations.len() || iterations.len() > MAX_CALLS {
        return iterations;
    }
    let rank =
        |event: &CallEvent| order.iter().position(|site| *site == event.site).unwrap_or_default();
    let mut scripts: BTreeMap<usize, Script> = BTreeMap::new();
    let debuts: BTreeMap<u64, usize> =
        roles.iter().enumerate().rev().map(|(at, role)| (role.mark, at)).collect();
    for (event, role) in trace.calls.iter().zip(roles) {
        let script = scripts.entry(role.iteration).or_default();
        script.unmade.insert(debuts[&role.mark]);
        *script.needs.entry(role.mark).or_default() += 1;
        script.progress.entry(rank(event)).or_default().1 += 1;
    }
    let (numbers, mut scripts): (Vec<usize>, Vec<Script>) = scripts.into_iter().unzip();
    let mut chains = vec![Chain::default(); scripts.len()];
    for (call, (event, Role { mark, .. })) in trace.calls.iter().zip(roles).enumerate() {
        let (rank, now) = (rank(event), event.call.start);
        // A busy iteration may take over the calls of an idle one that has made the same so far.
        let idle = |at: usize| {
            let alike = (0..chains.len()).filter(|&other| chains[other].hash == chains[at].hash);
            match chains[at].ready <= now {
                true => Some(at),
                false => alike.min_by_key(|&other| chains[other].ready),
            }
            .filter(|&other| chains[other].ready <= now)
        };
        let needing = (0..scripts.len()).filter(|&at| scripts[at].needs.get(mark) > Some(&0));
        let at = needing.min_by_key(|&at| {
            let Chain { calls, ready, .. } = &chains[at];
            let skips = scripts[at].unmade.first().is_some_and(|&earliest| earliest < debuts[mark]);
            (scripts[at].lagging(rank), skips, *ready > now, calls.is_empty(), *ready)
        });
        let Some(at) = at else { return iterations };
        if let Some(other) = idle(at) {
            chains.swap(at, other);
        }
        let (chain, script) = (&mut chains[at], &mut scripts[at]);
        chain.calls.push(call);
        (chain.hash, chain.ready) =
            (splitmix64(chain.hash, *mark), chain.ready.max(event.released()));
        script.needs.entry(*mark).and_modify(|missing| *missing -= 1);
        script.unmade.remove(&debuts[mark]);
        script.progress.entry(rank).or_default().0 += 1;
    }
    for (chain, number) in chains.iter().zip(numbers) {
        chain.calls.iter().for_each(|&call| iterations[call] = number);
    }
    iterations
}

/// Picks one of the sub-trace's `iterations` for each call of `site`: that of a call which asked
/// for another, or one without calls, or that of the latest call which nothing follows yet.
pub(super) fn follow(
    trace: &SubTrace,
    roles: &[Option<Role>],
    site: Site,
    mut iterations: Vec<usize>,
    goes_on: &dyn Fn(&CallEvent) -> bool,
) -> Vec<usize> {
    let any = iterations.first().copied().unwrap_or_default();
    let begun = BTreeSet::from_iter(roles.iter().flatten().map(|role| role.iteration));
    iterations.retain(|iteration| !begun.contains(iteration));
    let mut left = trace.calls_of(&[site]).len();
    // The last call so far of each iteration, by when it ends.
    let mut ends: BTreeMap<(u64, usize), bool> = BTreeMap::new();
    let mut latest: BTreeMap<usize, u64> = BTreeMap::new();
    let mut assigned = Vec::new();
    for (event, role) in trace.calls.iter().zip(roles) {
        let iteration = match role {
            Some(role) => role.iteration,
            None if event.site != site => continue,
            None => {
                let idle = || ends.range(..=(event.call.start, usize::MAX)).rev().take(LOOKBACK);
                let asking = idle().filter(|(_, asks)| **asks && left > iterations.len()).last();
                let (asking, nearest) = (asking.map(|e| e.0.1), idle().next().map(|e| e.0.1));
                let opens = begun.is_empty() || nearest.is_none();
                let iteration = asking.or_else(|| opens.then(|| iterations.pop()).flatten());
                left -= 1;
                assigned.push(iteration.or(nearest).unwrap_or(any));
                assigned[assigned.len() - 1]
            }
        };
        latest.insert(iteration, event.released()).map(|end| ends.remove(&(end, iteration)));
        ends.insert((event.released(), iteration), event.site == site && goes_on(event));
    }
    assigned
}
