//! Loops whose number of iterations is known before the first.

use itertools::Itertools;
use seffer_model::{Concurrency, Frame};
use seffer_proto::{Name, Scalar};

use super::body::{LoopCandidate, assign};
use super::{FEW_ITERATIONS, Failure, PLAIN_LOOP, Repeats, Segmentation, Signal, repetitions};
use crate::features::Hole;
use crate::structure::align::{Bound, Grid};
use crate::structure::order::{Group, by_first_start};
use crate::structure::selection::Selection;
use crate::structure::subtrace::{CallEvent, Cost, SubTrace, decision_hole};
use crate::structure::{Over, Search};

/// An exact count of at most this many bits speaks for its loop.
const PLAIN_COUNT: f64 = 48.0;

/// Segments as the iterations of a counted loop.
pub(super) struct CountCandidate<'r> {
    segments: &'r Segmentation,
    failure: Failure,
    count: Hole,
    cost: Cost,
}

impl CountCandidate<'_> {
    pub(super) fn is_plain(&self) -> bool {
        !self.cost.has_unexplained_control && self.cost.control <= PLAIN_COUNT
    }
}

impl Search<'_> {
    /// Each of `segmentations` with each possible failure, the simplest counts first.
    pub(super) fn count_candidates<'r>(
        &mut self,
        repeats: &Repeats,
        segmentations: &'r [Segmentation],
        selection: &Selection,
    ) -> Vec<CountCandidate<'r>> {
        let mut found = Vec::new();
        for segments in segmentations {
            for failure in Failure::possible(repeats.subtraces, false) {
                if !self.is_done(selection)
                    && let Some(count) = count_hole(repeats, &super::counts(segments), &failure)
                {
                    let cost = Cost::control(self.fitter.score_count(&count.table, &count.target));
                    found.push(CountCandidate { segments, failure, count, cost });
                }
            }
        }
        found.sort_by_key(|counting| (counting.cost.control / Cost::STEP.control) as u64);
        found
    }

    pub(super) fn offer_counted(
        &mut self,
        repeats: &Repeats,
        candidates: Vec<CountCandidate>,
        selection: &mut Selection,
    ) {
        for CountCandidate { segments, failure, count, cost } in candidates {
            self.offer(selection, |search, limit| {
                (cost.control < limit).then_some(())?;
                let candidate = search.numbered(repeats, segments, &failure);
                search.close(repeats, candidate, Over::Count(count), Cost::STEP + cost, limit)
            });
            let is_long =
                super::counts(segments).iter().any(|&iterations| iterations > FEW_ITERATIONS);
            // Iterations that run a few at a time may pause together by chance.
            let is_telling =
                is_long && (!repeats.is_concurrent || cost.control < PLAIN_COUNT / 2.0);
            selection
                .settle_if(|cost| cost.is_exact() && (is_telling || cost.control < PLAIN_LOOP));
        }
    }

    pub(super) fn numbered<'a>(
        &self,
        Repeats { context, subtraces, .. }: &Repeats<'_, 'a>,
        segments: &Segmentation,
        failure: &Failure,
    ) -> LoopCandidate<'a> {
        let name = self.name("index", subtraces);
        let iterations = |(trace, segments): (&SubTrace<'a>, &Vec<usize>)| {
            assign(trace, segments, frames(trace, &name, super::count(segments)), true)
        };
        let iterations = subtraces.iter().zip(segments).map(iterations).collect();
        LoopCandidate {
            inside: context.with_index(&name),
            name,
            iterations,
            failure: failure.clone(),
        }
    }

    /// Offers loops whose iterations overlap, and are as many as the calls that begin them.
    pub(super) fn offer_concurrent_counts(&mut self, repeats: &Repeats, selection: &mut Selection) {
        let Repeats { context, subtraces, is_concurrent: true, .. } = repeats else { return };
        if self.is_done(selection) {
            return;
        }
        let name = self.name("index", subtraces);
        for counts in iteration_counts(self, repeats) {
            self.offer(selection, |search, limit| {
                let count = count_hole(repeats, &counts, &Failure::default())?;
                let cost = Cost::STEP + Cost::control(count.score(search.fitter));
                (cost.control < limit).then_some(())?;
                let frames =
                    subtraces.iter().zip(&counts).map(|(c, &n)| frames(c, &name, n).collect());
                let (inside, bound) =
                    (context.with_index(&name), Bound { name: &name, lists: &[] });
                let grid = Grid::new(
                    subtraces,
                    inside,
                    frames.collect(),
                    vec![0; subtraces.len()],
                    &bound,
                );
                let matchings = search.align_concurrent(&grid, usize::MAX)?;
                let candidate = grid.candidate(&name, &matchings, &Failure::default());
                (candidate.overlap() != Concurrency::Sequential).then_some(())?;
                search.close(repeats, candidate, Over::Count(count), cost, limit)
            });
            selection.settle_if(Cost::is_exact);
        }
    }
}

/// The hole for the count of the completed loops, unless none has more than one iteration.
fn count_hole(repeats: &Repeats, counts: &[usize], failure: &Failure) -> Option<Hole> {
    let complete =
        repeats.subtraces.iter().zip(counts).filter(|(trace, _)| !failure.breaks_off(trace));
    let rows =
        complete.map(|(trace, &iterations)| (trace.row(), Scalar::Number(iterations as f64)));
    Some(decision_hole(repeats.context, rows))
        .filter(|count| count.target.iter().any(|n| n.number() > 1.0))
}

fn frames(trace: &SubTrace, name: &Name, count: usize) -> impl Iterator<Item = Frame> {
    (0..count).map(move |iteration| trace.frame.with_scalar(name, Scalar::Number(iteration as f64)))
}

/// The calls of each site that every sub-trace with calls has, of the sites that come first, or
/// those that end a series of retries or pages. Fewer iterations come first.
fn iteration_counts(search: &mut Search, repeats: &Repeats) -> Vec<Vec<usize>> {
    let subtraces = repeats.subtraces;
    let count = |is: &dyn Fn(&CallEvent) -> bool| -> Vec<usize> {
        subtraces.iter().map(|trace| trace.calls.iter().filter(|event| is(event)).count()).collect()
    };
    let opening: Group =
        subtraces.iter().filter_map(|trace| Some(trace.calls.first()?.site)).collect();
    let mut found = vec![count(&|event| opening.contains(&event.site))];
    found.extend(
        by_first_start(subtraces).into_iter().map(|site| count(&|event| event.site == site)),
    );
    for signal in Signal::all(search.schema, subtraces) {
        found.push(count(&|event| event.site == signal.site() && !signal.goes_on(event)));
    }
    // Where every iteration repeats the same calls, each distinct request comes once per iteration.
    found.extend(search.iterations_among(
        repeats,
        subtraces.iter().map(|trace| repetitions(&trace.calls)).collect(),
    ));
    found.retain(|counts| {
        counts.iter().zip(subtraces).all(|(&n, trace)| n > 0 || trace.calls.is_empty())
    });
    found.into_iter().unique().sorted_by_key(|counts| counts.iter().sum::<usize>()).collect()
}
