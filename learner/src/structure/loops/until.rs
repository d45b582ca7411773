//! Loops that go on until something that their last iteration has seen.

use seffer_model::Concurrency;
use seffer_proto::Scalar;

use super::{Failure, Repeats, Segmentation, counts};
use crate::features::Hole;
use crate::structure::selection::Selection;
use crate::structure::subtrace::{Block, Cost, decision_hole};
use crate::structure::{Over, Search};

/// The bits that name a cap on the iterations.
const CAP: f64 = 6.0;

impl Search<'_> {
    pub(super) fn offer_until(
        &mut self,
        repeats: &Repeats,
        segments: &Segmentation,
        selection: &mut Selection,
    ) {
        for failure in Failure::possible(repeats.subtraces, false) {
            self.offer(selection, |search, limit| search.until(repeats, segments, &failure, limit));
            selection.settle_if(|cost| cost.is_exact() && cost.control < super::PLAIN_LOOP);
        }
    }

    fn until(
        &mut self,
        repeats: &Repeats,
        segments: &Segmentation,
        failure: &Failure,
        limit: f64,
    ) -> Option<Block> {
        let counts = counts(segments);
        let most = counts.iter().copied().max().filter(|&most| most > 1 && !counts.contains(&0))?;
        let candidate = self.numbered(repeats, segments, failure);
        let name =
            (candidate.overlap() == Concurrency::Sequential).then(|| candidate.name.clone())?;
        let mut body = self.body(repeats, candidate, limit - 2.0 * Cost::STEP.control)?;
        let iterations = (repeats.subtraces.iter().zip(&counts)).flat_map(|(trace, &count)| {
            (1..=count).map(move |iteration| (trace, iteration, count))
        });
        let after: Vec<_> = iterations.zip(&body.block.exits).collect();
        let done = |cap: Option<usize>| -> Hole {
            let asked = after.iter().filter(|((_, iteration, _), _)| Some(*iteration) != cap);
            let rows = asked.filter_map(|((trace, iteration, count), exit)| {
                Some((trace.row_in(exit.as_ref()?.frame.clone()), Scalar::Bool(iteration == count)))
            });
            decision_hole(&body.block.context, rows)
        };
        let (open, capped) = (done(None), done(Some(most)));
        let [open_cost, capped_cost] =
            [&open, &capped].map(|done| Cost::control(done.score(self.fitter)));
        let capped_cost = capped_cost + Cost::bits(CAP);
        let (done, at_most, cost) = match capped_cost.control < open_cost.control {
            true => (capped, Some(most as u64), capped_cost),
            false => (open, None, open_cost),
        };
        let last_iterations = after.iter().filter(|((_, iteration, count), _)| iteration == count);
        body.exits = last_iterations.map(|(_, exit)| (*exit).clone()).collect();
        let (context, over) = (body.block.context.clone(), Over::Until { done, at_most });
        Some(body.close(context, name, over, Cost::STEP + Cost::STEP + cost))
    }
}
