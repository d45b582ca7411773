//! Which call sites come before which.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::subtrace::{Site, SubTrace};

/// What happens in at most one of this many sub-traces is taken for a fault of the recording, such
/// as rounded times or clocks that differ.
pub(super) const RARE: usize = 20;

/// Sites that are not in one order: they alternate, overlap, or come in either order.
pub(super) type Group = BTreeSet<Site>;

/// The sequence cut of some sub-traces.
pub(super) struct Order {
    /// No group comes before an earlier one in any sub-trace.
    pub(super) groups: Vec<Group>,
    /// From each site to those that it is not always over before.
    graph: DiGraphMap<Site, ()>,
}

/// Where a site's calls lie in one sub-trace.
struct Extent {
    first: usize,
    last: usize,
    start: u64,
    end: u64,
}

/// How the calls of a site lie to those of another, over the sub-traces that have both.
#[derive(Clone, Copy, Default)]
struct Precedence {
    /// Whether one of its calls ever begins before one of the other's.
    begins_before: bool,
    /// How often it begins after all of the other's calls have begun.
    follows: usize,
    /// How often it then begins before they have all ended.
    overlaps: usize,
}

impl Order {
    pub(super) fn of(subtraces: &[SubTrace]) -> Self {
        let sites = Vec::from_iter(sites(subtraces));
        let mut pairs = vec![vec![Precedence::default(); sites.len()]; sites.len()];
        for trace in subtraces {
            let mut extents: BTreeMap<Site, Extent> = BTreeMap::new();
            for (at, event) in trace.calls.iter().enumerate() {
                let new = Extent { first: at, last: at, start: event.call.start, end: 0 };
                let extent = extents.entry(event.site).or_insert(new);
                (extent.last, extent.end) = (at, extent.end.max(event.released()));
            }
            let place = |site: Site| sites.partition_point(|other| *other < site);
            let extents = Vec::from_iter(extents.into_iter().map(|(site, it)| (place(site), it)));
            for (a, of_a) in &extents {
                for (b, of_b) in &extents {
                    let pair = &mut pairs[*a][*b];
                    if of_a.first < of_b.last {
                        pair.begins_before = true;
                    } else {
                        pair.follows += 1;
                        pair.overlaps += usize::from(of_a.start < of_b.end);
                    }
                }
            }
        }
        let mut graph = DiGraphMap::new();
        for &site in sites.iter().rev() {
            graph.add_node(site);
        }
        for (&a, pairs) in sites.iter().zip(&pairs) {
            for (&b, pair) in sites.iter().zip(pairs) {
                if a != b && (pair.begins_before || pair.overlaps * RARE > pair.follows) {
                    graph.add_edge(a, b, ());
                }
            }
        }
        let groups = tarjan_scc(&graph).into_iter().rev().map(Group::from_iter).collect();
        Self { groups, graph }
    }

    /// The groups that nothing precedes. No sub-trace has two of them.
    pub(super) fn first_groups(&self) -> Vec<&Group> {
        let preceded = |group: &Group| {
            let earlier = |&site: &Site| self.graph.neighbors_directed(site, Direction::Incoming);
            group.iter().flat_map(earlier).any(|site| !group.contains(&site))
        };
        self.groups.iter().filter(|group| !preceded(group)).collect()
    }

    /// How many pairs of sites are in no order.
    pub(super) fn unordered_size(&self) -> usize {
        self.groups.iter().map(|group| group.len() * (group.len() - 1) / 2).sum()
    }

    /// Whether one of `earlier` precedes a site of `group`.
    pub(super) fn follows(&self, group: &Group, earlier: &Group) -> bool {
        earlier.iter().any(|a| group.iter().any(|b| self.graph.contains_edge(*a, *b)))
    }
}

impl SubTrace<'_> {
    /// How many of the first calls belong to `group`.
    pub(super) fn run_of(&self, group: &Group) -> usize {
        self.calls.iter().take_while(|event| group.contains(&event.site)).count()
    }

    /// This pass, through an inner block that makes the calls of `sites` alone.
    pub(super) fn only(&self, sites: &Group) -> Self {
        let calls = self.calls_of(&Vec::from_iter(sites.iter().copied()));
        let horizon = calls.last().map_or(self.clock, |last| last.call.start.min(self.horizon));
        Self { horizon, ..self.part(calls) }
    }

    pub(super) fn has(&self, group: &Group) -> bool {
        self.calls.iter().any(|event| group.contains(&event.site))
    }
}

/// Every site that the sub-traces have.
pub(super) fn sites(subtraces: &[SubTrace]) -> Group {
    subtraces.iter().flat_map(|trace| &trace.calls).map(|event| event.site).collect()
}

/// Every site, by how many others are called before it on average.
pub(super) fn by_first_start(subtraces: &[SubTrace]) -> Vec<Site> {
    let mut places: BTreeMap<Site, (f64, f64)> = BTreeMap::new();
    for trace in subtraces {
        let mut seen = Group::new();
        for event in &trace.calls {
            if seen.insert(event.site) {
                let (sum, count) = places.entry(event.site).or_default();
                (*sum, *count) = (*sum + seen.len() as f64, *count + 1.0);
            }
        }
    }
    let mut sites: Vec<_> = places.into_iter().map(|(site, (sum, n))| (sum / n, site)).collect();
    sites.sort_by(|a, b| a.0.total_cmp(&b.0));
    sites.into_iter().map(|(_, site)| site).collect()
}

/// The sites that some sub-trace calls more than once.
pub(super) fn repeated(subtraces: &[SubTrace]) -> Group {
    let twice = |trace: &SubTrace| {
        let mut seen = Group::new();
        Vec::from_iter(
            trace.calls.iter().map(|event| event.site).filter(|site| !seen.insert(*site)),
        )
    };
    subtraces.iter().flat_map(twice).collect()
}

/// The sites that every sub-trace calls once, while it makes no other call.
pub(super) fn single(subtraces: &[SubTrace]) -> Group {
    let is_single = |site: &Site| {
        subtraces.iter().all(|trace| match trace.calls_of(&[*site])[..] {
            [] => trace.fails() || trace.calls.is_empty(),
            [only] => trace.calls.iter().all(|other| {
                other.site == *site
                    || other.released() <= only.call.start
                    || only.released() <= other.call.start
            }),
            _ => false,
        })
    };
    sites(subtraces).into_iter().filter(is_single).collect()
}
