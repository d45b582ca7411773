//! Loops that go on until something that their last iteration has seen.

use seffer_proto::Scalar;

use super::{Failure, Head, Iterations, LoopCandidate, count, counts, in_turn};
use crate::features::{Fitter, Hole};
use crate::structure::cost::Cost;
use crate::structure::region::{Proposal, Region, Support};
use crate::structure::subtrace::{Block, SubTrace, decision_hole};
use crate::structure::{Over, Search};

/// The bits that name a cap on the iterations.
const CAP_BITS: f64 = 6.0;

/// A loop for each segmentation. It is confirmed if a reply says where the segments end.
pub(in crate::structure) fn until<'a>(
    region: &Region<'_, 'a>,
    _: &mut Fitter,
) -> Vec<Proposal<'a>> {
    let mut proposals = Vec::new();
    if region.subtraces.iter().any(|trace| trace.calls.is_empty()) {
        return proposals;
    }
    for segments in region.segmentations() {
        let counts = counts(segments);
        if counts.iter().all(|&count| count <= 1) {
            continue;
        }
        let is_signalled = region.signals().iter().any(|it| it.ends(region.subtraces, segments));
        let support = if is_signalled { Support::Confirmed } else { Support::Possible };
        let iterations = Iterations::numbered(region, &counts);
        let mut candidate =
            LoopCandidate::new(Head::Until, Cost::STEP, &iterations, in_turn(segments));
        // Chances inside such a loop could stand in for any order of calls.
        candidate.must_be_exact = !is_signalled;
        for failure in Failure::possible(region.subtraces, false) {
            proposals
                .extend(LoopCandidate { failure, ..candidate.clone() }.proposals(0.0, support));
        }
    }
    proposals
}

impl Search<'_> {
    /// Finds the condition after `body`. The steps after the loop go on from its last iteration, so
    /// `block` gets the scope and the exits of that.
    pub(super) fn close_until(
        &mut self,
        subtraces: &[SubTrace],
        candidate: &LoopCandidate,
        body: &Block,
        block: &mut Block,
    ) -> Over {
        let counts = Vec::from_iter(candidate.matchings.iter().map(|it| count(&it.iterations)));
        let iterations = subtraces.iter().zip(&counts).flat_map(|(trace, &count)| {
            (1..=count).map(move |iteration| (trace, iteration, count))
        });
        let after: Vec<_> = iterations.zip(&body.exits).collect();
        let done = |cap: Option<usize>| -> Hole {
            let asked = after.iter().filter(|((_, iteration, _), _)| Some(*iteration) != cap);
            let rows = asked.filter_map(|((trace, iteration, count), exit)| {
                Some((trace.row_in(exit.as_ref()?.frame.clone()), Scalar::Bool(iteration == count)))
            });
            decision_hole(&body.context, rows)
        };
        let most = counts.iter().copied().max();
        let ways = [(None, 0.0), (most, CAP_BITS)].map(|(cap, bits)| {
            let done = done(cap);
            (Cost::decision(done.score(self.fitter)) + Cost::bits(bits), done, cap)
        });
        let [open, capped] = ways;
        let (cost, done, cap) = if capped.0.control < open.0.control { capped } else { open };

        let last_iterations = after.iter().filter(|((_, iteration, count), _)| iteration == count);
        block.exits = last_iterations.map(|(_, exit)| (*exit).clone()).collect();
        block.context = body.context.with_running_of(&block.context).with_back_off(false);
        block.cost += cost;
        Over::Until { done, at_most: cap.map(|cap| cap as u64) }
    }
}
