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
use crate::features::Context;
use counted::Counting;
use failure::Failure;
use lists::{Evidence, LoopDomain};

const FEW_ITERATIONS: usize = 3;
/// A loop whose control costs less has no room for a guard on its index.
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
    context: &'c Context,
    traces: &'c [SubTrace<'a>],
    /// The ways to cut them into iterations that do not overlap.
    cuts: Vec<Segmentation>,
    /// Some site is called again before its last call has ended.
    is_concurrent: bool,
}

impl Search<'_> {
    /// Offers each plausible loop that accounts for all calls of `traces`, the likeliest first.
    /// `interlude` offers the candidates that come after the loops with clear evidence.
    pub(super) fn loops(
        &mut self,
        context: &Context,
        traces: &[SubTrace],
        selection: &mut Selection,
        interlude: impl FnOnce(&mut Self, &mut Selection),
    ) {
        if self.is_done(selection) {
            return;
        }
        let signals = Signal::all(self.schema, traces);
        let is_concurrent = !overlaps_itself(traces).is_empty();
        let cuts = segments::candidates(context, traces, &signals);
        let repeats = &Repeats { context, traces, cuts, is_concurrent };

        let (signalled, unsignalled): (Vec<_>, Vec<_>) = (repeats.cuts.iter())
            .partition(|segments| signals.iter().any(|signal| signal.ends(traces, segments)));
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
        let periodic = self.counts(repeats, periods.as_slice(), selection);
        self.offer_counted(repeats, periodic, selection);
        unmatched.extend(self.offer_domains(repeats, others, Evidence::Plain, selection));
        let countings = self.counts(repeats, &repeats.cuts, selection);
        let (plain, odd) = countings.into_iter().partition(Counting::is_plain);
        self.offer_counted(repeats, plain, selection);
        self.offer_concurrent_counts(repeats, selection);

        interlude(self, selection);
        self.offer_quitting(repeats, selection);
        self.offer_counted(repeats, odd, selection);
        for segments in unsignalled {
            if self.has_spare_budget(selection) {
                self.offer_until(repeats, segments, selection);
            }
        }
        // A few iterations, or unexplained arguments, may well be several call sites.
        if counts(&repeats.cuts[0]).iter().any(|&count| count > FEW_ITERATIONS) {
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

    /// Offers loops over lists that the executions leave early which make no call afterwards.
    fn offer_quitting(&mut self, repeats: &Repeats, selection: &mut Selection) {
        let may_quit = |trace: &SubTrace| trace.is_last && !trace.fails();
        let quitting = repeats.traces.iter().filter(|trace| may_quit(trace)).count();
        if quitting == 0 || 4 * quitting > 3 * repeats.traces.len() || self.is_done(selection) {
            return;
        }
        let mut traces = repeats.traces.to_vec();
        for trace in traces.iter_mut().filter(|trace| may_quit(trace)) {
            (trace.ends, trace.quits) = (true, true);
        }
        let repeats = &Repeats { traces: &traces, cuts: repeats.cuts.clone(), ..*repeats };
        self.offer_domains(repeats, &self.elements(repeats), Evidence::Plain, selection);
    }

    fn name(&self, role: &str, traces: &[SubTrace]) -> Name {
        let first = traces.iter().find_map(|trace| trace.calls.first());
        provisional(role, first.map_or(0, |event| event.call.number), self.depth)
    }
}
