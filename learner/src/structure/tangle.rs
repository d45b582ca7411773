//! Rival readings of calls that repeat, overlap or come in changing order.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use seffer_proto::{Aspect, Path, Scalar};

use super::case::{Block, Case, Cost, Exit, Item, Site};
use super::contest::Contest;
use super::order::{Group, Order, sites};
use super::rounds::common;
use super::{Node, Search};
use crate::tables::{Context, Figure, Survey};

/// How often a tangle may be cut inside a part of a cut tangle.
const MAX_CUTS: usize = 4;
/// A field with more values than this does not tell call sites apart.
const MAX_SITES: usize = 4;

impl Search<'_> {
    /// The best reading of `cases`.
    pub(super) fn tangle(
        &mut self,
        context: &Context,
        cases: Vec<Case>,
        limit: f64,
    ) -> Option<Block> {
        let all_call = all_call(&cases);
        self.contest(limit, |search, contest| {
            if all_call {
                search.offer(contest, |search, limit| search.fork(context, &cases, limit));
            }
            contest.settle_if_exact();
            search.loops(context, &cases, contest);
            if search.cuts < MAX_CUTS && !search.is_done(contest) {
                search.cuts += 1;
                search.cut_apart(context, &cases, contest);
                search.cuts -= 1;
            }
            if all_call && sites(&cases).len() > 1 {
                search.offer(contest, |search, limit| search.unordered(context, &cases, limit));
            }
        })
    }

    /// Offers the readings in which one operation is called from several places.
    fn cut_apart(&mut self, context: &Context, cases: &[Case], contest: &mut Contest) {
        for relabelled in self.by_fields(cases) {
            self.offer(contest, |search, limit| search.inner(context, relabelled, limit));
        }
        for runs in cut_points(context, cases) {
            self.offer(contest, |search, limit| {
                let first = |search: &mut Self, heads| search.inner(context, heads, limit);
                search.then_rest(cases.to_vec(), &runs, limit, first)
            });
        }
        if all_call(cases) && common(cases, |calls| calls.first()).is_none() {
            let sides: Vec<bool> =
                cases.iter().map(|case| case.calls[0].site == cases[0].calls[0].site).collect();
            let all: Vec<usize> = cases.iter().map(|case| case.calls.len()).collect();
            self.offer(contest, |search, limit| {
                search.branch_then_rest(context, cases.to_vec(), &sides, &all, limit)
            });
        }
    }

    /// The cases with sites told apart by the fields that they set, or by one field's few values,
    /// wherever that untangles them somewhat.
    fn by_fields<'a>(&mut self, cases: &[Case<'a>]) -> Vec<Vec<Case<'a>>> {
        let mut found = Vec::new();
        for site in sites(cases) {
            let calls: Vec<_> = cases
                .iter()
                .flat_map(|case| &case.calls)
                .filter(|item| item.site == site)
                .collect();
            let message = self.types(&calls[0].call.operation).0;
            let requests = calls.iter().map(|item| &*item.call.request);
            let mut figures = Survey::of(self.schema, &message, &Path::default(), requests).figures;
            figures.retain(|figure| figure.variable.path.lists().count() == 0);
            let read = |item: &Item, Figure { variable, .. }: &Figure| {
                item.call
                    .request
                    .descend(variable.path.segments(), 0, &|_| None)
                    .aspect(variable.aspect)
            };
            let set = |item: &Item| {
                figures.iter().map(|f| Scalar::Bool(read(item, f).same(&Scalar::Unset))).collect()
            };
            let mut marks: Vec<Vec<Vec<Scalar>>> =
                vec![calls.iter().map(|item| set(item)).collect()];
            marks.extend(
                figures
                    .iter()
                    .map(|figure| calls.iter().map(|item| vec![read(item, figure)]).collect()),
            );
            let mut seen = BTreeSet::new();
            for labels in marks
                .iter()
                .filter_map(|marks| labels(marks))
                .filter(|labels| seen.insert(labels.clone()))
            {
                let mut relabelled = cases.to_vec();
                let items = relabelled
                    .iter_mut()
                    .flat_map(|case| &mut case.calls)
                    .filter(|item| item.site == site);
                items.zip(&labels).for_each(|(item, label)| item.site = self.next_site + label);
                self.next_site += MAX_SITES as Site;
                if Order::of(&relabelled).groups.len() > 1
                    || (repeats(cases) && !repeats(&relabelled))
                {
                    found.push(relabelled);
                }
            }
        }
        found
    }

    /// Sequences of sites that run beside each other.
    fn fork(&mut self, context: &Context, cases: &[Case], limit: f64) -> Option<Block> {
        let threads = threads(cases);
        if threads.len() < 2 {
            return None;
        }
        let mut cases = cases.to_vec();
        let mut nodes = Vec::from_iter(self.work_before(context, &mut cases));
        let mut block = Block {
            nodes: Vec::new(),
            cost: Cost::STEP,
            context: context.clone(),
            exits: cases.iter().map(Case::exit).collect(),
        };
        let mut joined = Vec::new();
        for thread in &threads {
            // Each thread goes on in the frames of the one before, but cannot read what that bound.
            let parts = cases
                .iter()
                .zip(block.exits.iter().flatten())
                .map(|(case, exit)| Case { frame: exit.frame.clone(), ..only(case, thread) });
            let part = self.inner(context, parts.collect(), limit - block.cost.control)?;
            for (exit, Exit { frame, clock }) in
                block.exits.iter_mut().flatten().zip(part.exits.into_iter().flatten())
            {
                *exit = Exit { frame, clock: clock.max(exit.clock) };
            }
            block.context = block.context.with_all_of(&part.context, context);
            block.cost += part.cost;
            joined.push(part.nodes);
        }
        nodes.push(Node::Fork { joined, detached: Vec::new() });
        Some(Block { nodes, ..block })
    }

    /// The last resort: each site's calls by themselves, whatever their order was. That keeps
    /// their numbers right.
    pub(super) fn unordered(
        &mut self,
        context: &Context,
        cases: &[Case],
        limit: f64,
    ) -> Option<Block> {
        let order_bits: f64 = cases.iter().map(interleavings).sum();
        let cost = Cost { open_control: true, ..Cost::bits(order_bits) };
        let mut block = Block {
            nodes: Vec::new(),
            cost,
            context: context.clone(),
            exits: cases.iter().map(Case::exit).collect(),
        };
        let outside = std::mem::replace(&mut self.reordered, true);
        let complete = sites(cases).into_iter().all(|site| {
            let parts = cases.iter().map(|case| only(case, &Group::from([site]))).collect();
            let part = self.inner(context, parts, limit - block.cost.control);
            part.map(|part| (block.cost += part.cost, block.nodes.extend(part.nodes))).is_some()
        });
        self.reordered = outside;
        for (exit, case) in block.exits.iter_mut().flatten().zip(cases) {
            exit.clock = case.calls.iter().map(Item::released).fold(case.clock, u64::max);
        }
        complete.then_some(block)
    }
}

fn all_call(cases: &[Case]) -> bool {
    cases.iter().all(|case| !case.calls.is_empty())
}

fn only<'a>(case: &Case<'a>, sites: &Group) -> Case<'a> {
    let calls: Vec<Item> =
        case.calls.iter().copied().filter(|item| sites.contains(&item.site)).collect();
    let horizon = calls.last().map_or(case.clock, |last| last.call.start.min(case.horizon));
    Case { horizon, ..case.part(calls) }
}

fn repeats(cases: &[Case]) -> bool {
    cases.iter().any(|case| sites(std::slice::from_ref(case)).len() < case.calls.len())
}

/// Numbers the different marks, if there are a few.
fn labels(marks: &[Vec<Scalar>]) -> Option<Vec<Site>> {
    let mut known: Vec<&Vec<Scalar>> = Vec::new();
    let label = |mark| {
        let at = known.iter().position(|other| *other == mark).unwrap_or(known.len());
        known.extend((at == known.len()).then_some(mark));
        (at < MAX_SITES).then_some(at as Site)
    };
    marks.iter().map(label).collect::<Option<Vec<_>>>().filter(|labels| labels.contains(&1))
}

/// The places at which every case could be cut into two parts that are learned apart.
fn cut_points(context: &Context, cases: &[Case]) -> Vec<Vec<usize>> {
    let each = |cut: &dyn Fn(&Case) -> Option<usize>| {
        cases.iter().map(cut).collect::<Option<Vec<usize>>>()
    };
    let mut found = Vec::new();
    // Around a site that has one place of its own, or is only ever called in one run.
    for site in sites(cases) {
        let is = |item: &Item| item.site == site;
        found.push(each(&|case| case.calls.iter().position(is)));
        found.push(each(&|case| case.calls.iter().rposition(is).map(|last| last + 1)));
        // Where such a site is optional, the calls before it lead up to it.
        found.push(each(&|case| case.calls.iter().position(is).or(Some(case.calls.len()))));
    }
    found.push(
        common(cases, |calls| calls.first())
            .and_then(|_| each(&|case| case.calls.first().map(|_| 1))),
    );
    found.push(
        common(cases, |calls| calls.last())
            .and_then(|_| each(&|case| case.calls.len().checked_sub(1))),
    );
    for list in context.lists().iter().filter(|_| sites(cases).len() == 1) {
        let len = |case: &Case| case.frame.value(list).aspect(Aspect::Len).number() as usize;
        found.push(each(&|case| Some(len(case)).filter(|&len| len <= case.calls.len())));
    }
    let divides = |runs: &Vec<usize>| {
        runs.iter().any(|&run| run > 0)
            && runs.iter().zip(cases).any(|(&run, case)| run < case.calls.len())
    };
    let mut seen = BTreeSet::new();
    found.into_iter().flatten().filter(|runs| divides(runs) && seen.insert(runs.clone())).collect()
}

/// Groups the sites so that calls of different groups overlap, and those of one group do not.
fn threads(cases: &[Case]) -> Vec<Group> {
    let sites = Vec::from_iter(sites(cases));
    let (mut overlap, mut meet) = (BTreeSet::new(), BTreeSet::new());
    for case in cases {
        let mut open: BTreeMap<Site, u64> = BTreeMap::new();
        for item in &case.calls {
            for (&other, &until) in open.iter().filter(|(other, _)| **other != item.site) {
                meet.insert((other, item.site));
                overlap.extend((item.call.start < until).then_some((other, item.site)));
            }
            let until = open.entry(item.site).or_default();
            *until = item.released().max(*until);
        }
    }
    let either_way =
        |pairs: &BTreeSet<(Site, Site)>, a, b| pairs.contains(&(a, b)) || pairs.contains(&(b, a));
    let mut joined = UnionFind::new(sites.len());
    for (a, b) in (0..sites.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let (x, y) = (sites[a], sites[b]);
        // Short calls seldom overlap, but they do change places.
        let beside = either_way(&overlap, x, y)
            || (!overlap.is_empty()
                && meet.contains(&(x, y))
                && meet.contains(&(y, x))
                && !repeats(cases));
        if !beside && either_way(&meet, x, y) {
            joined.union(a, b);
        }
    }
    let mut threads: BTreeMap<usize, Group> = BTreeMap::new();
    sites
        .iter()
        .enumerate()
        .for_each(|(at, site)| _ = threads.entry(joined.find(at)).or_default().insert(*site));
    if overlap.is_empty() { Vec::new() } else { threads.into_values().collect() }
}

/// The bits that say in which order a case's calls came, given how many each site made.
fn interleavings(case: &Case) -> f64 {
    let mut seen: BTreeMap<Site, f64> = BTreeMap::new();
    let bits = case.calls.iter().zip(1..).map(|(item, nth)| {
        let of_site = seen.entry(item.site).or_default();
        *of_site += 1.0;
        libm::log2(f64::from(nth) / *of_site)
    });
    bits.sum()
}
