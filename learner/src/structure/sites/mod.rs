//! Tells apart the places in the code from which one operation is called.
//!
//! The calls may differ in their fields (`fields`) or in where their values come from (`origins`),
//! or one place may come before the other (`cuts`).

mod cuts;
mod fields;
mod origins;

use std::collections::BTreeMap;

use itertools::Itertools;

use super::cost::Cost;
use super::order::{Order, repeated, sites};
use super::region::{Candidate, Proposal, Region, Support};
use super::subtrace::{Site, SubTrace, mark_detached};
use super::values::ByTrace;
use crate::features::Fitter;
use origins::Origins;

/// No more places than this are told apart at once.
const MAX_PLACES: usize = 4;
/// This many splits are proposed, and this many of them as likely or as confirmed.
const MAX_SPLITS: usize = 20;
const MAX_LIKELY: usize = 6;
const MAX_CONFIRMED: usize = 3;
/// A split is likely if it saves this share of the bits that give the order of the calls.
const CLEAR_GAIN: f64 = 0.1;

/// For each call, which of its site's places it comes from.
type Places = ByTrace<usize>;

/// How many of a split's places have an origin of their own for their values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Provenance {
    None,
    Partial,
    Full,
}

/// The sub-traces with new sites, in each way that brings order into their calls or their values.
pub(super) fn propose<'a>(region: &Region<'_, 'a>, fitter: &mut Fitter) -> Vec<Proposal<'a>> {
    let Region { schema, context, subtraces, .. } = *region;
    fitter.spend(subtraces.iter().map(|trace| trace.calls.len()).sum());
    let (order, repeats) = (Order::of(subtraces), !repeated(subtraces).is_empty());
    let origins: BTreeMap<Site, Origins> = (sites(subtraces).into_iter())
        .filter_map(|site| Some((site, Origins::of(schema, context, subtraces, site)?)))
        .collect();
    let marked =
        sites(subtraces).into_iter().flat_map(|site| fields::places(schema, subtraces, site));
    let traced = origins.values().map(|origins| (origins.places(subtraces), origins.provenance()));
    let cut = cuts::places(context, subtraces, &origins);
    let marked = marked.chain(cuts::between_single_calls(subtraces));
    let all = marked.map(|places| (places, Provenance::None)).chain(traced).chain(cut);

    let irregular = irregularity(subtraces);
    let mut found = Vec::new();
    for (places, traced) in all.unique_by(|(places, _)| places.clone()) {
        let split = relabelled(subtraces, &places);
        let (after, gain) = (Order::of(&split), irregular - irregularity(&split));
        let (is_parted, is_backed) =
            (after.groups.len() > order.groups.len(), traced != Provenance::None);
        let support = if is_parted && after.unordered_size() < order.unordered_size() {
            Support::Confirmed
        } else if traced == Provenance::Full
            || is_parted && (is_backed || gain > CLEAR_GAIN * irregular)
        {
            Support::Likely
        } else if is_parted || is_backed || repeats && repeated(&split).is_empty() {
            Support::Possible
        } else {
            continue;
        };
        found.push((support, gain + if is_backed { CLEAR_GAIN * irregular } else { 0.0 }, split));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    let known = sites(subtraces).len();
    let proposal = |(nth, (support, _, split)): (usize, (Support, f64, Vec<SubTrace<'a>>))| {
        let bits = Cost::CALL.control * (sites(&split).len() - known) as f64;
        let support = support.max(match nth {
            ..MAX_CONFIRMED => Support::Confirmed,
            MAX_CONFIRMED..MAX_LIKELY => Support::Likely,
            _ => Support::Possible,
        });
        // One loop over all would mix sites that are in order, so such a split comes first.
        let bits = if support == Support::Confirmed { 0.5 * Cost::STEP.control } else { bits };
        Candidate::Split(split).proposal(bits, support)
    };
    found.into_iter().take(MAX_SPLITS).enumerate().map(proposal).collect()
}

/// The sub-traces with a new site for each place but the first.
fn relabelled<'a>(subtraces: &[SubTrace<'a>], places: &Places) -> Vec<SubTrace<'a>> {
    let (mut relabelled, mut new) = (subtraces.to_vec(), BTreeMap::new());
    let unused = sites(subtraces).last().map_or(0, |last| last + 1);
    let events = relabelled.iter_mut().flat_map(|trace| &mut trace.calls);
    for (event, &place) in events.zip(places.iter().flatten()).filter(|(_, place)| **place > 0) {
        let fresh = unused + new.len() as Site;
        event.site = *new.entry((event.site, place)).or_insert(fresh);
    }
    mark_detached(&mut relabelled);
    relabelled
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
