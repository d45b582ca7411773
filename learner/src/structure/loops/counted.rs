//! Loops whose number of iterations is known before the first.

use std::rc::Rc;

use itertools::Itertools;
use seffer_model::Concurrency;
use seffer_proto::Scalar;

use super::periods::{iterations_among, periods};
use super::{Failure, Head, Iterations, LoopCandidate, Segmentation, counts, in_turn, repetitions};
use crate::features::{Fitter, Hole};
use crate::structure::align::{Bound, Grid};
use crate::structure::cost::Cost;
use crate::structure::order::{Group, by_first_start, sites};
use crate::structure::region::{Proposal, Region, Support};
use crate::structure::subtrace::{CallEvent, decision_hole};

/// The bits of a loop with the shortest count.
const LEAST_BITS: f64 = 1.75 * Cost::STEP.control;

/// A loop for each segmentation.
pub(in crate::structure) fn counted<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let all = region.segmentations().iter();
    let mut proposals = all
        .flat_map(|segments| over_segments(region, segments, Support::Likely, fitter))
        .collect_vec();
    // The bounds of other candidates leave these bits out, so they would all be tried first.
    let chance_bits = region.chance_bits(fitter);
    for proposal in &mut proposals {
        proposal.bits = proposal.bits.min((proposal.bits - chance_bits).max(LEAST_BITS));
    }
    proposals
}

/// A loop whose count has an aggregate that is no feature of the table. That search is slow.
pub(in crate::structure) fn counted_by_aggregate<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let segments = &region.segmentations()[0];
    let counts = counts(segments);
    let Some(count) = count_hole(region, &counts, &Failure::default()) else { return Vec::new() };
    let fit =
        (!count.score(fitter).exact).then(|| fitter.with_aggregates(&count.table, &count.target));
    let Some(fit) = fit.flatten() else { return Vec::new() };
    let iterations = Iterations::numbered(region, &counts);
    let candidate = LoopCandidate::new(
        Head::Count(count),
        Cost::bits(fit.bits),
        &iterations,
        in_turn(segments),
    );
    candidate.proposals(0.0, Support::Likely)
}

/// A loop around what repeats as a whole, though an inner loop could be matched too.
pub(in crate::structure) fn periodic<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let segments = periods(region, fitter);
    segments.map_or(Vec::new(), |it| over_segments(region, &it, Support::Confirmed, fitter))
}

/// Loops whose iterations overlap, and are as many as the calls that begin them.
pub(in crate::structure) fn counted_concurrently<'a>(
    region: &Region<'_, 'a>,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let mut proposals = Vec::new();
    if !region.is_concurrent() {
        return proposals;
    }
    for (nth, counts) in iteration_counts(region, fitter).into_iter().enumerate() {
        let Some(count) = count_hole(region, &counts, &Failure::default()) else { continue };
        let cost = Cost::decision(count.score(fitter));
        // Matching is slow, and the fewest iterations are the best guess at a count by chance.
        if cost.is_unexplained && nth > 0 {
            continue;
        }
        let iterations = Iterations::numbered(region, &counts);
        let bound = Bound { names: std::slice::from_ref(&iterations.index), lists: &[] };
        let (inside, frames) = (&iterations.inside, iterations.frames.clone());
        let grid = Grid::new(region.subtraces, inside, frames, vec![0; counts.len()], &bound);
        let Some(matchings) = grid.align_concurrent(region.schema, fitter, usize::MAX) else {
            continue;
        };
        let candidate = LoopCandidate::new(Head::Count(count), cost, &iterations, matchings);
        if candidate.concurrency(region.subtraces) != Concurrency::Sequential {
            proposals.extend(candidate.proposals(0.0, Support::Likely));
        }
    }
    proposals
}

fn over_segments<'a>(
    region: &Region,
    segments: &Segmentation,
    support: Support,
    fitter: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let counts = counts(segments);
    let iterations = Iterations::numbered(region, &counts);
    let mut proposals = Vec::new();
    for failure in Failure::possible(region.subtraces, false) {
        let Some(count) = count_hole(region, &counts, &failure) else { continue };
        let cost = Cost::decision(count.score(fitter));
        // An exact count of single calls leaves nothing to find out.
        let is_settled = !cost.is_unexplained && sites(region.subtraces).len() == 1;
        let support = if is_settled { Support::Confirmed } else { support };
        let candidate =
            LoopCandidate::new(Head::Count(count), cost, &iterations, in_turn(segments));
        proposals.extend(LoopCandidate { failure, ..candidate }.proposals(0.0, support));
    }
    proposals
}

/// The hole for the count of the completed loops, unless none has more than one iteration.
fn count_hole(region: &Region, counts: &[usize], failure: &Failure) -> Option<Rc<Hole>> {
    let complete = region.subtraces.iter().zip(counts).filter(|(it, _)| !failure.breaks_off(it));
    let rows = complete.map(|(trace, &count)| (trace.row(), Scalar::Number(count as f64)));
    let hole = decision_hole(region.context, rows);
    hole.target.iter().any(|count| count.number() > 1.0).then(|| Rc::new(hole))
}

/// The calls of each site that every sub-trace with calls has, of the sites that come first, or
/// those that end a series of retries or pages. Fewer iterations come first.
fn iteration_counts(region: &Region, fitter: &mut Fitter) -> Vec<Vec<usize>> {
    let subtraces = region.subtraces;
    let count = |is: &dyn Fn(&CallEvent) -> bool| -> Vec<usize> {
        subtraces.iter().map(|trace| trace.calls.iter().filter(|event| is(event)).count()).collect()
    };
    let opening: Group =
        subtraces.iter().filter_map(|trace| Some(trace.calls.first()?.site)).collect();
    let mut found = vec![count(&|event| opening.contains(&event.site))];
    found.extend(
        by_first_start(subtraces).into_iter().map(|site| count(&|event| event.site == site)),
    );
    for signal in region.signals() {
        found.push(count(&|event| event.site == signal.site() && !signal.goes_on(event)));
    }
    // Where every iteration repeats the same calls, each distinct request comes once per iteration.
    let most = subtraces.iter().map(|trace| repetitions(&trace.calls)).collect();
    found.extend(iterations_among(region, fitter, most));
    found.retain(|counts| {
        counts.iter().zip(subtraces).all(|(&n, trace)| n > 0 || trace.calls.is_empty())
    });
    found.into_iter().unique().sorted_by_key(|counts| counts.iter().sum::<usize>()).collect()
}
