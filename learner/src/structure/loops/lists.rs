//! Proposes loops over the elements or parts of lists, by what matches their calls to iterations.

use std::collections::BTreeSet;

use itertools::Itertools;
use seffer_model::{Concurrency, Domain, Frame};

use super::body::quitting;
use super::{EarlyExit, Failure, Head, LoopCandidate, LoopDomain, counts, in_turn};
use crate::features::Fitter;
use crate::structure::align::Matching;
use crate::structure::cost::Cost;
use crate::structure::order::sites;
use crate::structure::region::{Proposal, Region, Support};

/// A guard costs at least this: the branch, and a flag.
const GUARD_BITS: f64 = 12.0;
/// Breaks are tried for this many of the likeliest segmentations.
const BREAK_SEGMENTATIONS: usize = 3;

/// Matches by values and counts, with the order of the calls or, where they overlap, their clock.
pub(in crate::structure) fn over_lists<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let mut proposals = Vec::new();
    for domain in region.domains() {
        for (nth, matchings) in domain.matchings(region, fitter).iter().enumerate() {
            let support = match nth {
                0 if domain.has_one_each || matches!(*domain.domain, Domain::Parts(_)) => {
                    Support::Confirmed
                }
                0 | 1 => Support::Likely,
                _ => Support::Possible,
            };
            let candidate = domain.candidate(matchings.clone());
            proposals.extend(with_failures(region, candidate, support));
        }
    }
    proposals
}

/// Matches at random, where nothing tells which elements caused a call.
pub(in crate::structure) fn by_guess<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let mut proposals = Vec::new();
    for domain in region.domains() {
        if !domain.matchings(region, fitter).is_empty() {
            continue;
        }
        let guessed = if region.is_concurrent() {
            domain.grid.align_concurrent(region.schema, fitter, usize::MAX)
        } else {
            domain.grid.by_guess(&region.segmentations()[0])
        };
        let Some(matchings) = guessed else { continue };
        // The body pays for explaining which elements were guessed, so those bits are refunded.
        let refund = guessed_bits(&matchings, &domain.grid.frames);
        let mut candidate = domain.candidate(matchings);
        candidate.cost += Cost::bits(-refund);
        for mut proposal in with_failures(region, candidate, Support::Guess) {
            proposal.bits += refund;
            proposals.push(proposal);
        }
    }
    proposals
}

/// Loops whose calls are those of their first few iterations, after which they break or return.
pub(in crate::structure) fn with_break<'a>(
    region: &Region<'_, 'a>,
    _: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let mut proposals = Vec::new();
    let domains = region.domains().iter().filter(|it| !it.has_one_each && !region.is_concurrent());
    for domain in domains {
        for segments in region.segmentations().iter().take(BREAK_SEGMENTATIONS) {
            let (counts, lens) = (counts(segments), domain.grid.frames.iter().map(Vec::len));
            let passes = || counts.iter().zip(lens.clone()).zip(region.subtraces);
            let is_prefix = passes().all(|((&count, len), _)| count <= len)
                && passes().any(|((count, len), trace)| (1..len).contains(count) && !trace.fails());
            if !is_prefix || counts.iter().all(|&count| count <= 1) {
                continue;
            }
            let matchings = in_turn(segments);
            let support = match domain.grid.do_copies_allow(region.schema, &matchings) {
                Some(true) => Support::Confirmed,
                Some(false) => continue,
                None => Support::Possible,
            };
            let always_calls =
                passes().all(|((&count, len), it)| count > 0 || len == 0 || it.fails());
            let after = always_calls.then_some(EarlyExit::BreakAfterCall);
            let mut candidate = domain.candidate(matchings);
            // Where no copy shows that the first elements made the calls, an exact guard has to.
            candidate.must_be_exact = support != Support::Confirmed;
            let stopping = passes().filter(|((count, len), it)| *count < len && !it.fails());
            if stopping.clone().all(|(_, trace)| trace.may_quit())
                && region.subtraces.iter().any(|trace| !trace.is_last)
            {
                let early_exit = Some(EarlyExit::Return);
                for failure in Failure::possible(&quitting(region.subtraces), true) {
                    let candidate = LoopCandidate { early_exit, failure, ..candidate.clone() };
                    if candidate.failure.is_inside() {
                        proposals.extend(candidate.proposals(GUARD_BITS, support));
                    }
                }
                // After a break, the later calls would need a guard of their own.
                candidate.cost += Cost::bits(GUARD_BITS);
            }
            for exit in after.into_iter().chain([EarlyExit::BreakBeforeCall]) {
                for failure in Failure::possible(region.subtraces, false) {
                    let candidate =
                        LoopCandidate { early_exit: Some(exit), failure, ..candidate.clone() };
                    proposals.extend(candidate.proposals(GUARD_BITS, support));
                }
            }
        }
    }
    proposals
}

impl LoopDomain<'_, '_> {
    fn matchings(&self, region: &Region, fitter: &mut Fitter) -> &[Vec<Matching>] {
        self.matchings.get_or_init(|| matchings(region, self, fitter))
    }

    fn candidate(&self, matchings: Vec<Matching>) -> LoopCandidate {
        let head = Head::Known(self.domain.clone());
        LoopCandidate::new(head, Cost::bits(self.bits), &self.iterations, matchings)
    }
}

/// `candidate` with each place at which errors could end it.
fn with_failures<'a>(
    region: &Region,
    candidate: LoopCandidate,
    support: Support,
) -> Vec<Proposal<'a>> {
    let failures = Failure::possible(region.subtraces, true);
    let candidates =
        failures.into_iter().map(|failure| LoopCandidate { failure, ..candidate.clone() });
    candidates.flat_map(|candidate| candidate.proposals(0.0, support)).collect()
}

/// The matchings that evidence gives, the most complete first.
fn matchings(region: &Region, domain: &LoopDomain, fitter: &mut Fitter) -> Vec<Vec<Matching>> {
    let mut found = domain.grid.align_sequential(region.schema, region.segmentations(), fitter);
    fitter.spend(region.subtraces.iter().map(|trace| trace.calls.len()).sum());
    if region.is_concurrent() {
        found.retain(|matchings| {
            let candidate = domain.candidate(matchings.clone());
            candidate.concurrency(region.subtraces) == Concurrency::Sequential
        });
        let most_guessed = sites(region.subtraces).len() - 1;
        found.extend(domain.grid.align_concurrent(region.schema, fitter, most_guessed));
    }
    let different = found.into_iter().unique();
    different.sorted_by_cached_key(|matchings| !domain.grid.are_all_matched(matchings)).collect()
}

/// The bits that say which elements caused a call, given how many did.
fn guessed_bits(matchings: &[Matching], frames: &[Vec<Frame>]) -> f64 {
    let choose = |(matching, frames): (&Matching, &Vec<Frame>)| -> f64 {
        let (all, taken) =
            (frames.len(), BTreeSet::from_iter(&matching.iterations).len().min(frames.len()));
        (0..taken).map(|nth| libm::log2((all - nth) as f64 / (nth + 1) as f64)).sum()
    };
    matchings.iter().zip(frames).map(choose).sum()
}
