//! Matches the calls of iterations that run one after the other.
//!
//! A site whose calls can be matched one by one is an anchor. The other calls go with the anchored
//! calls of their segment.

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_proto::Schema;

use super::links::{Link, options};
use super::{Grid, Matching, lens};
use crate::features::Fitter;
use crate::hash::splitmix64;
use crate::structure::loops::{Segmentation, counts};
use crate::structure::order::sites;
use crate::structure::subtrace::{CallEvent, Site};
use crate::structure::values::ByTrace;

/// For each site that has one, the matching of its calls in each sub-trace.
type Anchors = BTreeMap<Site, Vec<Matching>>;

impl Grid<'_, '_> {
    /// The matchings that evidence suggests, given the ways to cut the calls into segments.
    pub(in crate::structure) fn align_sequential(
        &self,
        schema: &Schema,
        cuts: &[Segmentation],
        fitter: &mut Fitter,
    ) -> ByTrace<Matching> {
        let (anchors, mut found) = (self.anchors(schema, fitter), ByTrace::new());
        if !anchors.is_empty() {
            found.extend(cuts.iter().filter_map(|segments| self.complete(&anchors, segments)));
        }
        // Fitting totals is slow, and adds little where the anchors leave no doubt.
        let is_settled = found.iter().any(|all| is_certain(all));
        for segments in cuts {
            let counts = counts(segments);
            if !is_settled || self.has_one_each(&counts) {
                found.extend(self.by_counts(&counts, fitter).map(|all| of_calls(all, segments)));
            }
        }
        found
    }

    /// Matches segments to iterations at random, where nothing tells which iterations made no call.
    pub(in crate::structure) fn by_guess(&self, segments: &Segmentation) -> Option<Vec<Matching>> {
        let guess = |(trace, count): (usize, usize)| {
            let mut iterations = self.shuffled_iterations(trace);
            let certain = count == 0 || count == iterations.len();
            (count <= iterations.len()).then(|| iterations.truncate(count))?;
            iterations.sort_unstable();
            Some(Matching { iterations, certain })
        };
        let guesses = counts(segments).into_iter().enumerate().map(guess).collect::<Option<_>>()?;
        Some(of_calls(guesses, segments))
    }

    pub(super) fn shuffled_iterations(&self, trace: usize) -> Vec<usize> {
        let seed =
            splitmix64(self.subtraces[trace].execution.number.into(), self.subtraces[trace].clock);
        let held = self.frames[trace].len();
        let all =
            (0..held + self.beyond[trace]).sorted_by_cached_key(|&at| splitmix64(seed, at as u64));
        all.map(|iteration| iteration.min(held)).collect()
    }

    fn anchors(&self, schema: &Schema, fitter: &mut Fitter) -> Anchors {
        let anchor = |site: Site| {
            let calls = self.calls_of(&[site]);
            let copied = self.by_copies(schema, &calls);
            let sure = copied.as_ref().is_some_and(|all| is_shuffled(all) || is_certain(all));
            let counted = if sure { None } else { self.by_counts(&lens(&calls), fitter) };
            Some((site, counted.or(copied)?))
        };
        let mut anchors: Anchors = sites(self.subtraces).into_iter().filter_map(anchor).collect();
        if anchors.values().any(|all| is_shuffled(all)) {
            // The other matchings took the order of the list for granted.
            anchors.retain(|_, all| is_shuffled(all));
        }
        anchors
    }

    /// Matches things of which each sub-trace has `counts`, in order, by their frequencies.
    fn by_counts(&self, counts: &[usize], fitter: &mut Fitter) -> Option<Vec<Matching>> {
        let matching = |(frequencies, &count): (&Vec<usize>, &usize)| {
            let held =
                frequencies.iter().enumerate().flat_map(|(at, &n)| std::iter::repeat_n(at, n));
            let iterations = held.chain(std::iter::repeat(frequencies.len())).take(count).collect();
            Matching { iterations, certain: true }
        };
        Some(self.frequencies(counts, &[], fitter)?.iter().zip(counts).map(matching).collect())
    }

    fn by_copies(&self, schema: &Schema, calls: &ByTrace<CallEvent>) -> Option<Vec<Matching>> {
        let links = self.links(schema, calls);
        let all_traces = |links: &[Link], step: Option<usize>| {
            let one = |(trace, calls): (usize, &Vec<CallEvent>)| match step {
                Some(step) => self.in_order(links, trace, calls.len(), step),
                None => self.in_any_order(links, trace, calls.len()),
            };
            calls.iter().enumerate().map(one).collect::<Option<Vec<_>>>()
        };
        // A field with few values may seem a copy by chance, and then contradicts the others.
        let subsets = (links.len() > 1).then_some(&links[..]).into_iter().chain(links.chunks(1));
        // A map, or a list that the service sorts, is not gone through in the order of the wire.
        let mut steps = [Some(1), Some(0), None].into_iter();
        steps.find_map(|step| subsets.clone().find_map(|links| all_traces(links, step)))
    }

    /// Each call takes the first iteration that fits, at least `step` after the one before. That is
    /// certain if doing the same from the end gives the same.
    fn in_order(
        &self,
        links: &[Link],
        trace: usize,
        calls: usize,
        step: usize,
    ) -> Option<Matching> {
        let (held, is_capped) = (self.frames[trace].len(), self.beyond[trace] > 0);
        let fits = |call, iteration| links.iter().all(|link| link.allows(trace, call, iteration));
        let greedy = |fits: &dyn Fn(usize, usize) -> bool| {
            let mut from = 0;
            let take = |call| {
                let iteration =
                    (from..held).find(|&at| fits(call, at)).or(is_capped.then_some(held))?;
                from = iteration + step;
                Some(iteration)
            };
            (0..calls).map(take).collect::<Option<Vec<usize>>>()
        };
        let iterations = greedy(&fits)?;
        let from_end = greedy(&|call, at| fits(calls - 1 - call, held - 1 - at))?;
        let agree =
            || iterations.iter().rev().zip(from_end).all(|(early, late)| early + late + 1 == held);
        Some(Matching { certain: is_capped || agree(), iterations })
    }

    /// Each call takes the first free iteration that fits. That is certain if it had no choice.
    fn in_any_order(&self, links: &[Link], trace: usize, calls: usize) -> Option<Matching> {
        let held = self.frames[trace].len();
        let (mut is_free, mut matching) = (vec![true; held], Matching::default());
        matching.certain = true;
        for call in 0..calls.min(held) {
            let mut free = options(links, trace, call).filter(|&(iteration, _)| is_free[iteration]);
            let (first, second) = (free.next(), free.next());
            drop(free);
            first.inspect(|&(iteration, _)| is_free[iteration] = false);
            matching.iterations.push(first.map_or(held, |(iteration, _)| iteration));
            matching.certain &= second.is_none();
        }
        matching.iterations.resize(calls, held);
        (self.beyond[trace] > 0 || !matching.iterations.contains(&held)).then_some(matching)
    }

    /// Matches all calls: one that is no anchor goes with an anchored one of its segment.
    fn complete(&self, anchors: &Anchors, segments: &Segmentation) -> Option<Vec<Matching>> {
        let any_order = anchors.values().any(|all| is_shuffled(all));
        let complete = |trace: usize| {
            let mut next: BTreeMap<_, _> =
                anchors.iter().map(|(site, all)| (site, all[trace].iterations.iter())).collect();
            let calls = self.subtraces[trace].calls.iter();
            let mut known = calls.map(|event| next.get_mut(&event.site)?.next().copied());
            let mut certain = anchors.values().all(|all| all[trace].certain);
            let (held, mut iterations) = (self.frames[trace].len(), Vec::<usize>::new());
            for segment in segments[trace].chunk_by(|a, b| a == b) {
                let segment: Vec<_> = known.by_ref().take(segment.len()).collect();
                let mut iteration = segment.iter().flatten().next().copied().unwrap_or_else(|| {
                    certain = false;
                    iterations.last().map_or(0, |last| (last + 1).min(held))
                });
                iterations.extend(segment.into_iter().map(|known| {
                    iteration = known.unwrap_or(iteration);
                    iteration
                }));
            }
            let fits = (self.beyond[trace] > 0 || !iterations.contains(&held))
                && (any_order || iterations.is_sorted());
            fits.then_some(Matching { iterations, certain })
        };
        (0..self.subtraces.len()).map(complete).collect()
    }
}

/// The matchings of calls, from those of their segments.
fn of_calls(matchings: Vec<Matching>, segments: &Segmentation) -> Vec<Matching> {
    let spread = |(matching, segments): (Matching, &Vec<usize>)| Matching {
        iterations: segments.iter().map(|&segment| matching.iterations[segment]).collect(),
        certain: matching.certain,
    };
    matchings.into_iter().zip(segments).map(spread).collect()
}

fn is_certain(matchings: &[Matching]) -> bool {
    matchings.iter().all(|matching| matching.certain)
}

fn is_shuffled(matchings: &[Matching]) -> bool {
    matchings.iter().any(|matching| !matching.iterations.is_sorted())
}
