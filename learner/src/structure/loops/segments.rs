//! Ways to cut the calls of a loop into its iterations.

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_proto::Aspect;

use super::{Segmentation, Signal, overlap};
use crate::features::FeatureScope;
use crate::structure::order::{Group, sites};
use crate::structure::subtrace::{CallEvent, Site, SubTrace};

/// The best order of more sites than this is not searched for, only approached.
const MAX_ORDERED: usize = 12;
/// The call that asks for another is looked for among this many calls before the next.
const LOOKBACK: usize = 1024;
/// The caps on attempts that are tried, where retries follow each other.
const CAPS: std::ops::RangeInclusive<usize> = 2..=5;

/// Cuts sub-traces into segments.
struct Segmenter<'c, 'a> {
    subtraces: &'c [SubTrace<'a>],
    /// A segment begins only when no call is open.
    waits: bool,
}

/// The plausible segmentations, the likeliest first, each once.
pub(in crate::structure) fn candidates(
    context: &FeatureScope,
    subtraces: &[SubTrace],
    signals: &[Signal],
) -> Vec<Segmentation> {
    let segmenter = Segmenter { subtraces, waits: overlap::is_common(subtraces) };
    let cut = |starts: &dyn Fn(&[CallEvent], &CallEvent) -> bool| segmenter.cut(starts);
    let ranks = body_order(subtraces);
    let rank = |event: &CallEvent| ranks[&event.site];
    let last = |segment: &[CallEvent]| segment[segment.len() - 1].site;
    let goes_back = |segment: &[CallEvent], next: &CallEvent| rank(next) <= ranks[&last(segment)];
    let mut found = vec![cut(&goes_back)];

    // An inner loop repeats its own sites, so only the first or last mark the outer iterations.
    let [opening, closing]: [Group; 2] = [<[CallEvent]>::first, <[CallEvent]>::last].map(|pick| {
        subtraces.iter().filter_map(|trace| pick(&trace.calls)).map(|event| event.site).collect()
    });
    if ranks.len() > 1 {
        found.extend([
            cut(&|segment, next| rank(next) < ranks[&last(segment)]),
            cut(&|segment, next| closing.contains(&last(segment)) && opening.contains(&next.site)),
            cut(&|_, next| opening.contains(&next.site)),
            cut(&|segment, _| closing.contains(&last(segment))),
            cut(&|segment, next| segment.iter().any(|event| event.site == next.site)),
            cut(&|_, _| true),
        ]);
        // If each iteration took one arm of a branch, some arm would be taken twice in a row.
        let mut pairs = subtraces.iter().flat_map(|trace| trace.calls.windows(2));
        if context.lists().is_empty() && pairs.all(|pair| pair[0].site != pair[1].site) {
            let each_alone = cut(&|_, _| true);
            found.retain(|segments| *segments != each_alone);
            found.insert(0, cut(&goes_back));
        }
    }
    // A retry, or the next page, belongs to the iteration of the call that asked for it.
    for signal in signals {
        let attempts =
            |segment: &[CallEvent]| segment.iter().filter(|i| i.site == signal.site()).count();
        let is_left_asking =
            subtraces.iter().any(|trace| !trace.fails() && signal.asks_for_more(&trace.calls));
        for cap in [usize::MAX].into_iter().chain(CAPS.filter(|_| is_left_asking)) {
            let is_over = |segment: &[CallEvent]| {
                let recent = &segment[segment.len().saturating_sub(LOOKBACK)..];
                !signal.asks_for_more(recent) || CAPS.contains(&cap) && attempts(recent) >= cap
            };
            found.push(cut(&|segment, next| goes_back(segment, next) && is_over(segment)));
            if opening.contains(&signal.site()) {
                found.push(cut(&|segment, next| next.site == signal.site() && is_over(segment)));
            } else if closing.contains(&signal.site()) {
                found.push(cut(&|segment, _| last(segment) == signal.site() && is_over(segment)));
            }
        }
    }
    for list in context.lists() {
        let len = |trace: usize| subtraces[trace].frame.value(&list).aspect(Aspect::Len).number();
        found.extend(segmenter.whole_passes(&opening, |trace| len(trace) as usize));
    }
    // With an iteration for each call, the calls of one site can always be read.
    if ranks.len() == 1 {
        found.push(Segmenter { subtraces, waits: false }.cut(|_, _| true));
    }
    found.into_iter().unique().collect()
}

impl Segmenter<'_, '_> {
    /// Starts a new segment wherever `starts` says so, given the segment so far and the next call.
    fn cut(&self, starts: impl Fn(&[CallEvent], &CallEvent) -> bool) -> Segmentation {
        let cut_trace = |trace: &SubTrace| {
            let (mut segment, mut from, mut busy) = (0, 0, 0);
            let number = |(at, event): (usize, &CallEvent)| {
                let may = at > 0 && (!self.waits || busy <= event.call.start);
                if may && starts(&trace.calls[from..at], event) {
                    (segment, from) = (segment + 1, at);
                }
                busy = busy.max(event.released());
                segment
            };
            trace.calls.iter().enumerate().map(number).collect()
        };
        self.subtraces.iter().map(cut_trace).collect()
    }

    /// Segments that each have `len` calls of the `opening` sites, if that comes out even.
    fn whole_passes(&self, opening: &Group, len: impl Fn(usize) -> usize) -> Option<Segmentation> {
        let opened =
            |calls: &[CallEvent]| calls.iter().filter(|i| opening.contains(&i.site)).count();
        let totals =
            || self.subtraces.iter().enumerate().map(|(at, trace)| (opened(&trace.calls), len(at)));
        let is_even =
            totals().zip(self.subtraces).all(|((n, len), c)| c.fails() || n.is_multiple_of(len));
        (is_even && totals().any(|(n, len)| len > 1 && n > len)).then(|| {
            let segments = |(at, trace): (usize, &SubTrace)| {
                let mut seen = 0_usize;
                let segment = |event: &CallEvent| {
                    seen += usize::from(opening.contains(&event.site));
                    seen.saturating_sub(1) / len(at).max(1)
                };
                trace.calls.iter().map(segment).collect()
            };
            self.subtraces.iter().enumerate().map(segments).collect()
        })
    }
}

/// Each site's place in the order of a loop's body: the order in which the calls go back to an
/// earlier site least often, and so take the fewest iterations.
fn body_order(subtraces: &[SubTrace]) -> BTreeMap<Site, usize> {
    let sites = Vec::from_iter(sites(subtraces));
    let index = |event: &CallEvent| sites.partition_point(|site| *site < event.site);
    let mut follows = vec![vec![0u64; sites.len()]; sites.len()];
    for pair in subtraces.iter().flat_map(|trace| trace.calls.windows(2)) {
        follows[index(&pair[0])][index(&pair[1])] += 1;
    }
    let order = if sites.len() <= MAX_ORDERED {
        best_order(&follows)
    } else {
        by_first_call(subtraces, &sites)
    };
    order.into_iter().enumerate().map(|(rank, at)| (sites[at], rank)).collect()
}

/// Solves the linear ordering problem over all subsets.
fn best_order(follows: &[Vec<u64>]) -> Vec<usize> {
    let members = |set: usize| (0..follows.len()).filter(move |site| set & (1 << site) != 0);
    // For each set of sites that comes first: the most forward steps within it, and its last site.
    let mut best = vec![(0, 0); 1 << follows.len()];
    for set in 1..best.len() {
        let ending_in = |last: usize| {
            let before = set & !(1 << last);
            (best[before].0 + members(before).map(|site| follows[site][last]).sum::<u64>(), last)
        };
        best[set] = members(set).map(ending_in).max().unwrap_or_default();
    }
    let sets = std::iter::successors(Some(best.len() - 1), |&set| Some(set & !(1 << best[set].1)));
    let mut order: Vec<usize> = sets.take(follows.len()).map(|set| best[set].1).collect();
    order.reverse();
    order
}

fn by_first_call(subtraces: &[SubTrace], sites: &[Site]) -> Vec<usize> {
    let earliest = |&at: &usize| {
        subtraces
            .iter()
            .filter_map(|trace| trace.calls.iter().position(|event| event.site == sites[at]))
            .min()
    };
    (0..sites.len()).sorted_by_cached_key(earliest).collect()
}
