//! Learns the body of a loop from its iterations, and closes the loop around it.

use seffer_model::{Concurrency, Frame};
use seffer_proto::Name;

use super::{Failure, Repeats, overlap};
use crate::features::FeatureScope;
use crate::structure::subtrace::{Block, CallEvent, Cost, Exit, SubTrace, work};
use crate::structure::{Node, Over, Search};

/// One iteration of a loop in one sub-trace.
pub(super) struct Iteration<'a> {
    frame: Frame,
    calls: Vec<CallEvent<'a>>,
    certain: bool,
}

/// A way to read the sub-traces' calls as the iterations of a loop.
pub(super) struct LoopCandidate<'a> {
    /// Of the index or the batch.
    pub(super) name: Name,
    /// The context of an iteration.
    pub(super) inside: FeatureScope,
    /// For each sub-trace.
    pub(super) iterations: Vec<Vec<Iteration<'a>>>,
    pub(super) failure: Failure,
}

/// A learned body, and what is needed to close the loop around it.
pub(super) struct Body {
    pub(super) block: Block,
    /// The own time before the loop.
    opening: Option<Node>,
    concurrency: Concurrency,
    pub(super) exits: Vec<Option<Exit>>,
}

impl LoopCandidate<'_> {
    pub(super) fn overlap(&self) -> Concurrency {
        overlap::of_iterations(&self.spans())
    }

    fn spans(&self) -> Vec<Vec<(u64, u64)>> {
        self.iterations
            .iter()
            .map(|iterations| iterations.iter().filter_map(span).collect())
            .collect()
    }
}

impl Search<'_> {
    /// The loop of a candidate, where `over` costs `cost`.
    pub(super) fn close(
        &mut self,
        repeats: &Repeats,
        candidate: LoopCandidate,
        over: Over,
        cost: Cost,
        limit: f64,
    ) -> Option<Block> {
        let name = candidate.name.clone();
        let body = self.body(repeats, candidate, limit - cost.control)?;
        Some(body.close(repeats.context.clone(), name, over, cost))
    }

    pub(super) fn body(
        &mut self,
        repeats: &Repeats,
        candidate: LoopCandidate,
        limit: f64,
    ) -> Option<Body> {
        let (spans, overlap) = (candidate.spans(), candidate.overlap());
        let (context, mut subtraces) = (repeats.context, repeats.subtraces.to_vec());
        let usual = if overlap == Concurrency::Sequential {
            usual_pause(&subtraces, &spans)
        } else {
            Some(0)
        };
        let opening = usual.filter(|_| !self.reordered).and_then(|usual| {
            work(context, &mut subtraces, |trace| trace.idle_time().saturating_sub(usual))
        });

        let (mut inner, mut exits) = (Vec::new(), Vec::new());
        for ((trace, iterations), spans) in subtraces.iter().zip(candidate.iterations).zip(&spans) {
            let returns = candidate.failure.breaks_off(trace) && !iterations.is_empty();
            let (mut clock, last) = (trace.clock, iterations.len().wrapping_sub(1));
            for (nth, iteration) in iterations.into_iter().enumerate() {
                let (start, end) = span(&iteration).unwrap_or((clock, clock));
                let begun =
                    if overlap == Concurrency::Sequential { clock.min(start) } else { start };
                let (certain, ends) = (trace.certain && iteration.certain, returns && nth == last);
                inner.push(SubTrace {
                    execution: trace.execution,
                    calls: iteration.calls,
                    frame: iteration.frame,
                    clock: begun,
                    guessed_until: match trace.calls.first().filter(|_| opening.is_some()) {
                        Some(first) => first.call.start,
                        None => trace.guessed_until,
                    },
                    horizon: if ends { trace.horizon } else { end.min(trace.horizon) },
                    certain,
                    ends,
                    is_last: ends,
                    quits: trace.quits,
                    weight: trace.weight,
                });
                clock = clock.max(end);
            }
            let clock = trace.calls.iter().map(CallEvent::released).fold(clock, u64::max);
            // Iterations that all start at once in the model were started one by one. The time for
            // that is left for the next step.
            let longest = spans.iter().map(|(start, end)| end - start).max().unwrap_or(0);
            let clock = if overlap == Concurrency::Parallel {
                clock.min(trace.clock + longest)
            } else {
                clock
            };
            exits.push((!returns).then(|| Exit { frame: trace.frame.clone(), clock }));
        }
        // An iteration that is no simpler than the whole loop would be read as a loop without end.
        let longest =
            |subtraces: &[SubTrace]| subtraces.iter().map(|trace| trace.calls.len()).max();
        if longest(&inner) == longest(&subtraces)
            && inner.iter().filter(|iteration| !iteration.calls.is_empty()).count()
                <= subtraces.iter().filter(|trace| !trace.calls.is_empty()).count()
        {
            return None;
        }
        // A loop may always run to its end, and only a sub-trace that did shows what comes then.
        exits.iter().flatten().next()?;
        let inner = if overlap == Concurrency::Sequential {
            inner
        } else {
            overlap::without_jumbled(inner)
        };
        let block = self.inner(&candidate.inside, inner, limit)?;
        Some(Body { block, opening, concurrency: overlap, exits })
    }
}

impl Body {
    pub(super) fn close(self, context: FeatureScope, name: Name, over: Over, cost: Cost) -> Block {
        let mut cost = cost + self.block.cost;
        cost.control = cost.control.max(2.0 * Cost::STEP.control);
        let node = Node::Loop { name, over, concurrency: self.concurrency, body: self.block.nodes };
        Block {
            nodes: self.opening.into_iter().chain([node]).collect(),
            cost,
            context,
            exits: self.exits,
        }
    }
}

/// From the start of an iteration's first call to the end of its last.
fn span(iteration: &Iteration) -> Option<(u64, u64)> {
    Some((
        iteration.calls.first()?.call.start,
        iteration.calls.iter().map(CallEvent::released).max()?,
    ))
}

/// The mean pause between iterations, if the pause before the first is so much longer that most of
/// it must come before the loop.
fn usual_pause(subtraces: &[SubTrace], spans: &[Vec<(u64, u64)>]) -> Option<u64> {
    let mean = |pauses: Vec<u64>| pauses.iter().sum::<u64>().checked_div(pauses.len() as u64);
    let between = spans
        .iter()
        .flat_map(|spans| spans.windows(2))
        .map(|pair| pair[1].0.saturating_sub(pair[0].1));
    let first = subtraces.iter().filter(|trace| !trace.calls.is_empty()).map(SubTrace::idle_time);
    let first = mean(first.collect())?;
    mean(between.collect()).filter(|usual| first > 2 * usual)
}

/// An iteration for each frame. Each call goes into the one that `iteration_of` names, if any.
pub(super) fn assign<'a>(
    trace: &SubTrace<'a>,
    iteration_of: &[usize],
    frames: impl Iterator<Item = Frame>,
    certain: bool,
) -> Vec<Iteration<'a>> {
    let mut iterations: Vec<_> =
        frames.map(|frame| Iteration { frame, calls: Vec::new(), certain }).collect();
    for (event, &iteration) in trace.calls.iter().zip(iteration_of) {
        if let Some(iteration) = iterations.get_mut(iteration) {
            iteration.calls.push(*event);
        }
    }
    if !iteration_of.is_sorted() {
        iterations.sort_by_key(span);
    }
    iterations
}
