//! Cuts every sub-trace in two, so that only one or two sites are called on both sides.
//!
//! The other sites leave a window for the cut in each sub-trace, and a rule chooses a place in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::origins::Origins;
use super::{Places, Provenance};
use crate::features::{FeatureScope, Purpose, ValueKind};
use crate::structure::order::{Group, Order, single, sites};
use crate::structure::subtrace::{CallEvent, Site, SubTrace};
use crate::structure::values::ByTrace;

/// Pairs of shared sites are tried among at most this many sites.
const MAX_PAIRED: usize = 10;

/// For each sub-trace, how many calls lie before the cut.
type Cut = Vec<usize>;

/// Where the sub-traces could be cut.
struct Windows<'c, 'a> {
    subtraces: &'c [SubTrace<'a>],
    shared: Group,
    windows: Vec<RangeInclusive<usize>>,
}

/// The places after each cut, with whether the origins of the values speak for it. The likeliest
/// cuts come first.
pub(super) fn places(
    context: &FeatureScope,
    subtraces: &[SubTrace],
    origins: &BTreeMap<Site, Origins>,
) -> Vec<(Places, Provenance)> {
    let (rows, mut amounts): (Vec<_>, ByTrace<usize>) =
        (subtraces.iter().map(SubTrace::row).collect(), Vec::new());
    for feature in context.features(Purpose::Logic) {
        let values = || rows.iter().map(|row| feature.at(row));
        match feature.kind {
            ValueKind::Number => {
                amounts.push(values().map(|value| value.number() as usize).collect())
            }
            ValueKind::Flag => amounts.extend(
                [true, false].map(|is| values().map(|v| usize::from(v.is_true() == is)).collect()),
            ),
            _ => {}
        }
    }
    let all = Vec::from_iter(sites(subtraces));
    amounts.extend(
        all.iter().map(|&site| subtraces.iter().map(|c| c.calls_of(&[site]).len()).collect()),
    );

    let mut windows: Vec<_> =
        all.iter().flat_map(|&a| Windows::all(subtraces, [a].into())).collect();
    if !windows.iter().any(Windows::parts_others) && all.len() <= MAX_PAIRED {
        let pairs = all.iter().copied().array_combinations::<2>();
        windows.extend(pairs.flat_map(|pair| Windows::all(subtraces, pair.into())));
    }
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    for windows in &windows {
        let origins = windows.shared.iter().find_map(|site| Some((*site, origins.get(site)?)));
        let cuts = [windows.by_amounts(&amounts), windows.by_neighbours()];
        for cut in
            cuts.into_iter().flatten().filter(|cut| windows.allows(cut) && seen.insert(cut.clone()))
        {
            let is_pure =
                origins.is_some_and(|(site, origins)| windows.is_pure(&cut, site, origins));
            let support = if is_pure { Provenance::Partial } else { Provenance::None };
            found.push(((!is_pure, !windows.parts_others()), windows.places(&cut), support));
        }
    }
    found.sort_by_key(|(rank, ..)| *rank);
    found.into_iter().map(|(_, places, support)| (places, support)).collect()
}

/// The places after cuts at all [`single`] calls, if there are several. A loop seldom contains one,
/// so each stretch between them has its own sites.
///
/// ```text
/// A  X  A B A B  Y  A      becomes      A  X  A' B A' B  Y  A''
/// ```
pub(super) fn between_single_calls(subtraces: &[SubTrace]) -> Option<Places> {
    let singles = single(subtraces);
    let places = |trace: &SubTrace| {
        let mut passed = 0;
        let place = |event: &CallEvent| {
            passed += usize::from(singles.contains(&event.site));
            passed
        };
        trace.calls.iter().map(place).collect()
    };
    (singles.len() > 1).then(|| subtraces.iter().map(places).collect())
}

impl<'c, 'a> Windows<'c, 'a> {
    /// Those before, between and after the groups that the sites other than `shared` form.
    fn all(subtraces: &'c [SubTrace<'a>], shared: Group) -> Vec<Self> {
        let others = &sites(subtraces) - &shared;
        let groups =
            Order::of(&Vec::from_iter(subtraces.iter().map(|trace| trace.only(&others)))).groups;
        let between = |at: usize| {
            let early: Group = groups[..at].iter().flatten().copied().collect();
            let window = |trace: &SubTrace| {
                let is_late = |event: &CallEvent| {
                    others.contains(&event.site) && !early.contains(&event.site)
                };
                let from = trace.calls.iter().rposition(|event| early.contains(&event.site));
                let to = trace.calls.iter().position(is_late).unwrap_or(trace.calls.len());
                from.map_or(0, |last| last + 1)..=to
            };
            Self {
                subtraces,
                shared: shared.clone(),
                windows: subtraces.iter().map(window).collect(),
            }
        };
        (0..=groups.len()).map(between).collect()
    }

    /// Whether some sub-trace has other sites on both sides.
    fn parts_others(&self) -> bool {
        self.each().any(|(trace, window)| *window.start() > 0 && *window.end() < trace.calls.len())
    }

    fn each(&self) -> impl Iterator<Item = (&SubTrace<'a>, &RangeInclusive<usize>)> + Clone {
        self.subtraces.iter().zip(&self.windows)
    }

    /// Whether the cut lies in the windows while no call is open, with shared calls on both sides.
    fn allows(&self, cut: &Cut) -> bool {
        let sides = || self.subtraces.iter().zip(cut).map(|(trace, &at)| trace.calls.split_at(at));
        let is_shared =
            |calls: &[CallEvent]| calls.iter().any(|event| self.shared.contains(&event.site));
        let is_quiet = |(before, after): (&[CallEvent], &[CallEvent])| {
            after
                .first()
                .is_none_or(|next| before.iter().all(|event| event.released() <= next.call.start))
        };
        self.windows.iter().zip(cut).all(|(window, at)| window.contains(at))
            && sides().any(|(before, _)| is_shared(before))
            && sides().any(|(_, after)| is_shared(after))
            && sides().all(is_quiet)
    }

    fn places(&self, cut: &Cut) -> Places {
        let trace = |(trace, &cut): (&SubTrace, &usize)| {
            let calls = trace.calls.iter().enumerate();
            calls
                .map(|(at, event)| usize::from(at >= cut && self.shared.contains(&event.site)))
                .collect()
        };
        self.subtraces.iter().zip(cut).map(trace).collect()
    }

    /// At an end of the window, or as far from it as the site beside it always has shared calls.
    fn by_neighbours(&self) -> Vec<Cut> {
        let (mut after, mut before) = (BTreeMap::new(), BTreeMap::new());
        let site_at = |trace: &SubTrace, at: usize| trace.calls.get(at).map(|event| event.site);
        for trace in self.subtraces.iter().filter(|trace| !trace.calls.is_empty()) {
            let mut from = 0;
            for run in trace.calls.split(|event| !self.shared.contains(&event.site)) {
                let to = from + run.len();
                let is_cut_short = to == trace.calls.len() && trace.fails();
                let least = |known: &mut usize| *known = run.len().min(*known);
                if !is_cut_short {
                    least(after.entry(site_at(trace, from.wrapping_sub(1))).or_insert(usize::MAX));
                    least(before.entry(site_at(trace, to)).or_insert(usize::MAX));
                }
                from = to + 1;
            }
        }
        let cut = |rule: &dyn Fn(&SubTrace, usize, usize) -> usize| -> Cut {
            let ends = self.each().map(|(trace, window)| (trace, *window.start(), *window.end()));
            ends.map(|(trace, low, high)| rule(trace, low, high).min(high).max(low)).collect()
        };
        let usual = |runs: &BTreeMap<_, usize>, site| runs.get(&site).copied().unwrap_or(0);
        vec![
            cut(&|trace, low, _| low + usual(&after, site_at(trace, low.wrapping_sub(1)))),
            cut(&|trace, _, high| high.saturating_sub(usual(&before, site_at(trace, high)))),
            cut(&|_, low, _| low),
            cut(&|_, _, high| high),
            cut(&|_, low, high| if low > 0 { high } else { low }),
            cut(&|trace, low, high| if high < trace.calls.len() { low } else { high }),
            cut(&|_, low, _| low + usize::from(low > 0)),
            cut(&|trace, _, high| high.saturating_sub(usize::from(high < trace.calls.len()))),
            cut(&|_, low, _| low + 1),
            cut(&|_, _, high| high.saturating_sub(1)),
        ]
    }

    /// So that one side has as many shared calls as some amount says.
    fn by_amounts(&self, amounts: &ByTrace<usize>) -> Vec<Cut> {
        let shared = |trace: &SubTrace| -> Vec<usize> {
            trace.calls.iter().positions(|event| self.shared.contains(&event.site)).collect()
        };
        let positions: ByTrace<usize> = self.subtraces.iter().map(shared).collect();
        let cut = |amounts: &Vec<usize>, is_first: bool| -> Option<Cut> {
            let each = self.each().zip(&positions).zip(amounts);
            let cuts = each.map(|(((trace, window), positions), &amount)| {
                let is_short = trace.calls.is_empty() || (trace.fails() && is_first);
                let amount = if is_short { amount.min(positions.len()) } else { amount };
                let rest = positions.len().checked_sub(amount)?;
                let taken = if is_first { amount } else { rest };
                let least = taken.checked_sub(1).map_or(0, |last| positions[last] + 1);
                let at = least.max(*window.start());
                (at <= *window.end() && positions.get(taken).is_none_or(|&next| at <= next))
                    .then_some(at)
            });
            cuts.collect()
        };
        let varying = amounts.iter().filter(|of| !of.iter().all_equal());
        // A lesser amount fits wherever a greater one does.
        let total = |of: &[usize]| of.iter().fold(0usize, |sum, n| sum.saturating_add(*n));
        let varying = varying.sorted_by_key(|of| std::cmp::Reverse(total(of)));
        varying.flat_map(|of| [true, false].map(|is_first| cut(of, is_first))).flatten().collect()
    }

    /// Whether one origin gives all calls on one side of the cut, and on the other side another
    /// does or that one seldom does.
    fn is_pure(&self, cut: &Cut, site: Site, origins: &Origins) -> bool {
        let mut sides = [Vec::new(), Vec::new()];
        for (at, (trace, &cut)) in self.subtraces.iter().zip(cut).enumerate() {
            let own = trace.calls.iter().positions(|event| event.site == site);
            own.zip(origins.fits(at))
                .for_each(|(call, &fits)| sides[usize::from(call >= cut)].push(fits));
        }
        let common = sides.each_ref().map(|fits| fits.iter().fold(u8::MAX, |all, fits| all & fits));
        let is_seldom = |side: usize| {
            4 * sides[side].iter().filter(|fits| *fits & common[1 - side] != 0).count()
                < sides[side].len()
        };
        (0..2).any(|side| common[side] != 0 && (common[1 - side] != 0 || is_seldom(1 - side)))
    }
}
