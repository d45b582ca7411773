//! Which call sites come before which.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::case::{Case, Site};

/// Sites that are not in one order: they alternate, overlap, or come either way round.
pub(super) type Group = BTreeSet<Site>;

/// The sequence cut of some cases.
pub(super) struct Order {
    /// No group comes before an earlier one in any case.
    pub(super) groups: Vec<Group>,
    /// From each site to those that it is not always over before.
    graph: DiGraphMap<Site, ()>,
}

/// Where a site's calls lie in one case.
struct Extent {
    first: usize,
    last: usize,
    start: u64,
    end: u64,
}

impl Order {
    pub(super) fn of(cases: &[Case]) -> Self {
        let mut sites = BTreeSet::new();
        let mut edges = BTreeSet::new();
        for case in cases {
            let mut extents: BTreeMap<Site, Extent> = BTreeMap::new();
            for (at, item) in case.calls.iter().enumerate() {
                let new = Extent { first: at, last: at, start: item.call.start, end: 0 };
                let extent = extents.entry(item.site).or_insert(new);
                (extent.last, extent.end) = (at, extent.end.max(item.released()));
            }
            for (a, of_a) in &extents {
                sites.insert(*a);
                let not_over = |of_b: &Extent| of_b.last > of_a.first || of_b.end > of_a.start;
                edges.extend(
                    extents
                        .iter()
                        .filter(|(b, of_b)| *b != a && not_over(of_b))
                        .map(|(b, _)| (*a, *b)),
                );
            }
        }
        let mut graph = DiGraphMap::new();
        sites.into_iter().rev().for_each(|site| _ = graph.add_node(site));
        edges.into_iter().for_each(|(a, b)| _ = graph.add_edge(a, b, ()));
        let groups = tarjan_scc(&graph).into_iter().rev().map(Group::from_iter).collect();
        Self { groups, graph }
    }

    /// The groups that nothing precedes. No case has two of them.
    pub(super) fn first_groups(&self) -> Vec<&Group> {
        let preceded = |group: &Group| {
            self.graph.all_edges().any(|(a, b, ())| !group.contains(&a) && group.contains(&b))
        };
        self.groups.iter().filter(|group| !preceded(group)).collect()
    }

    /// Whether one of `earlier` precedes a site of `group`.
    pub(super) fn follows(&self, group: &Group, earlier: &Group) -> bool {
        earlier.iter().any(|a| group.iter().any(|b| self.graph.contains_edge(*a, *b)))
    }
}

impl Case<'_> {
    /// How many of the first calls belong to `group`.
    pub(super) fn run_of(&self, group: &Group) -> usize {
        self.calls.iter().take_while(|item| group.contains(&item.site)).count()
    }

    pub(super) fn has(&self, group: &Group) -> bool {
        self.calls.iter().any(|item| group.contains(&item.site))
    }
}

/// Every site that the cases have.
pub(super) fn sites(cases: &[Case]) -> Group {
    cases.iter().flat_map(|case| &case.calls).map(|item| item.site).collect()
}
