//! Reads repeated calls as a loop: over a list, over its batches, counted, or until a condition.

mod body;
mod counted;
mod failure;
mod lists;
mod overlap;
mod periods;
mod segments;
mod stop;
mod until;

use seffer_proto::Name;

pub(super) use overlap::overlaps_itself;
pub(super) use periods::repetitions;
pub(super) use segments::gcd;
pub(super) use stop::Signal;

use super::Search;
use super::selection::Selection;
use super::skeleton::provisional;
use super::subtrace::{Cost, SubTrace};
use crate::features::FeatureScope;
use counted::CountCandidate;
use failure::Failure;
use lists::{Evidence, LoopDomain};

const FEW_ITERATIONS: usize = 3;
/// A loop whose steps and count cost fewer bits is too simple to hide a guard on its index.
const PLAIN_LOOP: f64 = 36.0;

/// For each sub-trace, the number of the segment that each of its calls belongs to.
pub(super) type Segmentation = Vec<Vec<usize>>;

/// How many segments one sub-trace has.
pub(super) fn count(segments: &[usize]) -> usize {
    segments.iter().max().map_or(0, |last| last + 1)
}

/// How many segments each sub-trace has.
pub(super) fn counts(segments: &Segmentation) -> Vec<usize> {
    segments.iter().map(|segments| count(segments)).collect()
}

/// Some calls that may be those of one loop.
struct Repeats<'c, 'a> {
    context: &'c FeatureScope,
    subtraces: &'c [SubTrace<'a>],
    /// The ways to cut them into iterations that do not overlap.
    segmentations: Vec<Segmentation>,
    /// Some site is called again before its last call has ended.
    is_concurrent: bool,
}

impl Search<'_> {
    /// Offers each plausible loop that accounts for all calls of `subtraces`, the likeliest first.
    /// `offer_others` offers the candidates that come after the loops with clear evidence.
    pub(super) fn loops(
        &mut self,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        selection: &mut Selection,
        offer_others: impl FnOnce(&mut Self, &mut Selection),
    ) {
        if self.is_done(selection) {
            return;
        }
        let signals = Signal::all(self.schema, subtraces);
        let is_concurrent = !overlaps_itself(subtraces).is_empty();
        let segmentations = segments::candidates(context, subtraces, &signals);
        let repeats = &Repeats { context, subtraces, segmentations, is_concurrent };

        let (signalled, unsignalled): (Vec<_>, Vec<_>) = (repeats.segmentations.iter())
            .partition(|segments| signals.iter().any(|signal| signal.ends(subtraces, segments)));
        for segments in signalled {
            self.offer_until(repeats, segments, selection);
            selection.settle_if_exact();
        }
        let mut domains = self.batches(repeats);
        domains.extend(self.elements(repeats));
        let (sure, others) = domains.split_at(domains.partition_point(|s| s.has_one_each));
        let mut unmatched = self.offer_domains(repeats, sure, Evidence::Plain, selection);
        // What repeats as a whole is the outer loop, though the inner one could be matched too.
        let periods = (!self.is_done(selection)).then(|| self.periods(repeats)).flatten();
        let periodic = self.count_candidates(repeats, periods.as_slice(), selection);
        self.offer_counted(repeats, periodic, selection);
        unmatched.extend(self.offer_domains(repeats, others, Evidence::Plain, selection));
        let candidates = self.count_candidates(repeats, &repeats.segmentations, selection);
        let (simple, complex) = candidates.into_iter().partition(CountCandidate::is_plain);
        self.offer_counted(repeats, simple, selection);
        self.offer_concurrent_counts(repeats, selection);

        offer_others(self, selection);
        self.offer_early_exits(repeats, selection);
        self.offer_counted(repeats, complex, selection);
        for segments in unsignalled {
            if self.has_spare_budget(selection) {
                self.offer_until(repeats, segments, selection);
            }
        }
        // A few iterations, or unexplained arguments, may well be several call sites.
        if counts(&repeats.segmentations[0]).iter().any(|&count| count > FEW_ITERATIONS) {
            selection.settle_if(Cost::is_exact);
        }
        self.offer_domains(repeats, &domains, Evidence::Unordered, selection);
        if self.has_spare_budget(selection) {
            self.offer_domains(repeats, unmatched, Evidence::Guess, selection);
        }
    }

    /// Offers the loops over each domain, and returns the domains for which `evidence` has none.
    fn offer_domains<'s, 'c, 'a>(
        &mut self,
        repeats: &Repeats,
        domains: impl IntoIterator<Item = &'s LoopDomain<'c, 'a>>,
        evidence: Evidence,
        selection: &mut Selection,
    ) -> Vec<&'s LoopDomain<'c, 'a>> {
        let domains = domains.into_iter();
        domains
            .filter(|domain| !self.offer_iterations(repeats, domain, evidence, selection))
            .collect()
    }

    /// Offers loops over lists with an early exit, for executions that make no later call.
    fn offer_early_exits(&mut self, repeats: &Repeats, selection: &mut Selection) {
        let may_quit = |trace: &SubTrace| trace.is_last && !trace.fails();
        let quitting = repeats.subtraces.iter().filter(|trace| may_quit(trace)).count();
        if quitting == 0 || 4 * quitting > 3 * repeats.subtraces.len() || self.is_done(selection) {
            return;
        }
        let mut subtraces = repeats.subtraces.to_vec();
        for trace in subtraces.iter_mut().filter(|trace| may_quit(trace)) {
            (trace.ends, trace.quits) = (true, true);
        }
        let repeats = &Repeats {
            subtraces: &subtraces,
            segmentations: repeats.segmentations.clone(),
            ..*repeats
        };
        self.offer_domains(repeats, &self.elements(repeats), Evidence::Plain, selection);
    }

    fn name(&self, role: &str, subtraces: &[SubTrace]) -> Name {
        let first = subtraces.iter().find_map(|trace| trace.calls.first());
        provisional(role, first.map_or(0, |event| event.call.number), self.depth)
    }
}
