//! Tells apart the places in the code from which one operation is called.
//!
//! The calls may differ in their fields (`fields`) or in where their values come from (`origins`),
//! or one place may come before the other (`cuts`).

mod cuts;
mod fields;
mod origins;

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Search;
use super::order::{Order, repeated, sites};
use super::subtrace::{Site, SubTrace, mark_detached};
use super::values::ByTrace;
use crate::features::FeatureScope;
use origins::Origins;

/// No more places than this are told apart at once.
const MAX_PLACES: usize = 4;
/// This many splits of each kind are kept.
const MAX_LIKELY: usize = 4;
const MAX_POSSIBLE: usize = 14;
/// A split is likely if it saves this share of the bits that give the order of the calls.
const CLEAR_GAIN: f64 = 0.1;

/// For each call, which of its site's places it comes from.
type Places = ByTrace<usize>;

/// How many of a split's places have an origin of their own for their values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    None,
    Partial,
    Full,
}

/// The sub-traces with new sites, in several ways.
#[derive(Default)]
pub(super) struct Splits<'a> {
    /// These bring order into other sites, which one loop over all would have mixed.
    pub(super) ordering: Vec<Vec<SubTrace<'a>>>,
    /// These have evidence of other kinds.
    pub(super) likely: Vec<Vec<SubTrace<'a>>>,
    pub(super) possible: Vec<Vec<SubTrace<'a>>>,
    /// The values of some site's calls come from several places.
    pub(super) has_origins: bool,
}

impl Search<'_> {
    pub(super) fn splits<'a>(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace<'a>],
    ) -> Splits<'a> {
        self.fitter.spend(subtraces.iter().map(|trace| trace.calls.len()).sum());
        let (order, repeats) = (Order::of(subtraces), !repeated(subtraces).is_empty());
        let origins: BTreeMap<Site, Origins> = (sites(subtraces).into_iter())
            .filter_map(|site| Some((site, Origins::of(self.schema, context, subtraces, site)?)))
            .collect();
        let marked = sites(subtraces)
            .into_iter()
            .flat_map(|site| fields::places(self.schema, subtraces, site));
        let traced = origins.values().map(|origins| (origins.places(subtraces), origins.support()));
        let cut = cuts::places(context, subtraces, &origins);
        let all = marked.map(|places| (places, Support::None)).chain(traced).chain(cut);

        let irregular = irregularity(subtraces);
        let mut found = Vec::new();
        for (places, support) in all.unique_by(|(places, _)| places.clone()) {
            let split = self.relabelled(subtraces, &places);
            let (after, gain) = (Order::of(&split), irregular - irregularity(&split));
            let (is_parted, is_backed) =
                (after.groups.len() > order.groups.len(), support != Support::None);
            let adds_order = is_parted && after.unordered_size() < order.unordered_size();
            let is_likely = support == Support::Full
                || is_parted && (adds_order || is_backed || gain > CLEAR_GAIN * irregular);
            if is_parted || is_backed || repeats && repeated(&split).is_empty() {
                let bonus = if is_backed { CLEAR_GAIN * irregular } else { 0.0 };
                found.push(([adds_order, is_likely], gain + bonus, split));
            }
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut splits = Splits { has_origins: !origins.is_empty(), ..Splits::default() };
        for ([adds_order, is_likely], _, split) in found {
            if adds_order && splits.ordering.len() < MAX_LIKELY {
                splits.ordering.push(split);
            } else if is_likely && splits.likely.len() < MAX_LIKELY {
                splits.likely.push(split);
            } else if splits.possible.len() < MAX_POSSIBLE {
                splits.possible.push(split);
            }
        }
        splits
    }

    /// The sub-traces with a new site for each place but the first.
    fn relabelled<'a>(&mut self, subtraces: &[SubTrace<'a>], places: &Places) -> Vec<SubTrace<'a>> {
        let (mut relabelled, mut new) = (subtraces.to_vec(), BTreeMap::new());
        let events = relabelled.iter_mut().flat_map(|trace| &mut trace.calls);
        for (event, &place) in events.zip(places.iter().flatten()).filter(|(_, place)| **place > 0)
        {
            let fresh = self.next_site + new.len() as Site;
            event.site = *new.entry((event.site, place)).or_insert(fresh);
        }
        self.next_site += new.len() as Site;
        mark_detached(&mut relabelled);
        relabelled
    }
}

/// The places of all calls, given those of one site's.
fn spread(subtraces: &[SubTrace], site: Site, mut own: impl Iterator<Item = usize>) -> Places {
    let mut place = |of: Site| if of == site { own.next().unwrap_or(0) } else { 0 };
    subtraces
        .iter()
        .map(|trace| trace.calls.iter().map(|event| place(event.site)).collect())
        .collect()
}

/// The bits that give the site of each call, and the end, from the site of the call before.
fn irregularity(subtraces: &[SubTrace]) -> f64 {
    let mut steps: BTreeMap<Option<Site>, BTreeMap<Option<Site>, f64>> = BTreeMap::new();
    for trace in subtraces {
        let sites = || trace.calls.iter().map(|event| Some(event.site));
        for (from, to) in [None].into_iter().chain(sites()).zip(sites().chain([None])) {
            *steps.entry(from).or_default().entry(to).or_default() += 1.0;
        }
    }
    let bits = |next: &BTreeMap<_, f64>| {
        let all: f64 = next.values().sum();
        next.values().map(|n| n * libm::log2(all / n) + libm::log2(all) / 2.0).sum::<f64>()
    };
    steps.values().map(bits).sum()
}
