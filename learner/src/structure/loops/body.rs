//! Learns the body of a loop from its iterations, and closes the loop around it.

use std::borrow::Cow;

use seffer_model::{Concurrency, Expr, Frame, Replies};
use seffer_proto::{Name, OperationId, Path, Scalar, Value};

use super::{EarlyExit, Head, LoopCandidate, count, overlap};
use crate::features::FeatureScope;
use crate::structure::call::reply_layout;
use crate::structure::cost::Cost;
use crate::structure::order::sites;
use crate::structure::region::Region;
use crate::structure::subtrace::{Block, CallEvent, Exit, SubTrace, work};
use crate::structure::values::ByTrace;
use crate::structure::{Node, Over, Search, running};

/// A shorter pause between two attempts, in nanoseconds, is the handling of an error.
const LEAST_BACK_OFF: u64 = 1_000_000;

/// One iteration of a loop in one sub-trace.
struct Iteration<'a> {
    /// Its place among the loop's elements.
    nth: usize,
    frame: Frame,
    calls: Vec<CallEvent<'a>>,
    certain: bool,
    /// Whether it leaves the loop. The last element's iteration may do so unseen.
    breaks: Option<bool>,
}

/// The sub-traces of a loop's iterations, and the state in which each pass leaves the loop.
struct Unrolled<'a> {
    iterations: Vec<SubTrace<'a>>,
    exits: Vec<Option<Exit>>,
}

impl Search<'_> {
    pub(in crate::structure) fn expand_loop(
        &mut self,
        region: &Region,
        candidate: &LoopCandidate,
        limit: f64,
    ) -> Option<Block> {
        let mut subtraces = candidate.subtraces(region.subtraces).into_owned();
        let iterations = candidate.iterations_of(&subtraces);
        let concurrency = overlap::of_iterations(&spans(&iterations));
        let is_sequential = concurrency == Concurrency::Sequential;
        let needs_order = candidate.carries_values
            || candidate.early_exit.is_some_and(|exit| exit != EarlyExit::Return)
            || matches!(candidate.head, Head::Until);
        (is_sequential || !needs_order).then_some(())?;

        let mut nodes = Vec::new();
        let pauses = mean_pauses(&subtraces, &iterations);
        // A much longer pause before the first iteration must come mostly before the loop.
        let usual = pauses.filter(|(first, later)| *first > 2 * later).map(|(_, later)| later);
        let pause = if is_sequential { usual } else { Some(0) };
        let backs_off = matches!(candidate.head, Head::Until)
            && pauses.is_some_and(|(first, later)| later > LEAST_BACK_OFF.max(2 * first));
        if let Some(usual) = pause.filter(|_| !self.reordered) {
            let before = |trace: &SubTrace| trace.idle_time().saturating_sub(usual);
            nodes.extend(work(region.context, &mut subtraces, before));
        }
        let has_opening = !nodes.is_empty();
        let mut inside = candidate.iterations.inside.clone().with_back_off(backs_off);
        let mut after = region.context.clone();
        if candidate.carries_values {
            for value in running::candidates(region, &candidate.iterations.numbers) {
                let start = value.kind.coerce(Scalar::Unset);
                for trace in &mut subtraces {
                    trace.frame = trace.frame.with_scalar(&value.name, start.clone());
                }
                let (name, rows) = (value.name.clone(), subtraces.len() as u64);
                after = after.with_let(&name, value.kind.clone());
                nodes.push(Node::Let { name, value: Expr::from(start), rows });
                inside = inside.with_running(value);
            }
        }

        let Unrolled { iterations: inner, exits } =
            unroll(candidate, &inside, &subtraces, &iterations, concurrency, has_opening)?;
        let rows = inner.len() as u64;
        let body = self.inner(&inside, inner, limit - candidate.cost.control)?;
        if candidate.must_be_exact && body.cost.is_unexplained {
            return None;
        }
        let mut block = Block { nodes, cost: candidate.cost + body.cost, context: after, exits };
        let over = match &candidate.head {
            Head::Count(count) => Over::Count((**count).clone()),
            Head::Known(domain) => Over::Known((**domain).clone()),
            Head::Until => self.close_until(&subtraces, candidate, &body, &mut block),
        };
        block.cost.control = block.cost.control.max(Cost::STEP.control + Cost::CALL.control);
        let replies = self.keep_replies(&candidate.head, &body.nodes, &iterations, &mut block);
        let key = candidate.iterations.key.clone();
        let key = key.map(|(name, value)| Node::Let { name, value, rows });
        let (index, body) = (candidate.iterations.index.clone(), key.into_iter().chain(body.nodes));
        block.nodes.push(Node::Loop { index, over, concurrency, body: body.collect(), replies });
        Some(block)
    }

    /// Binds a list in the exits of `block` for each call in `body` whose replies hold anything.
    fn keep_replies(
        &self,
        head: &Head,
        body: &[Node],
        iterations: &ByTrace<Iteration>,
        block: &mut Block,
    ) -> Vec<Replies> {
        let mut lists = Vec::new();
        for (call, operation) in only_calls(body) {
            let of_trace = |iterations: &Vec<Iteration<'_>>| -> Vec<Value> {
                let mut sorted: Vec<&Iteration> = iterations.iter().collect();
                sorted.sort_by_key(|iteration| iteration.nth);
                let calls = sorted.into_iter().flat_map(|it| &it.calls).map(|event| event.call);
                let calls = calls.filter(|call| call.operation == *operation && !call.failed());
                calls.map(|call| (*call.reply).clone()).collect()
            };
            let events = iterations.iter().flatten().flat_map(|iteration| &iteration.calls);
            let calls: Vec<_> =
                events.map(|it| it.call).filter(|it| it.operation == *operation).collect();
            let name = Name::from(format!("{call}.replies"));
            let layout = reply_layout(self.schema, &Path::named(name.clone()).each(), &calls);
            if layout.variables.is_empty() && !calls.iter().any(|call| call.failed()) {
                continue;
            }
            // After retries, the last call can be read, and it has the only reply.
            if matches!(head, Head::Until) && iterations.iter().all(|it| of_trace(it).len() <= 1) {
                continue;
            }
            block.context = block.context.with_replies(&name, layout);
            for (exit, iterations) in block.exits.iter_mut().zip(iterations) {
                if let Some(exit) = exit {
                    exit.frame = exit.frame.with_list(&name, of_trace(iterations));
                }
            }
            lists.push(Replies { name, of: call.clone() });
        }
        lists
    }
}

/// The calls of `body` that are waited for, in no inner loop, and the only ones of their operation.
fn only_calls(body: &[Node]) -> Vec<(&Name, &OperationId)> {
    let all = Node::walk(body);
    let hidden = all.iter().flat_map(|node| match node {
        Node::Loop { body, .. } => Node::walk(body),
        Node::Fork { detached, .. } => detached.iter().flat_map(|it| Node::walk(it)).collect(),
        _ => Vec::new(),
    });
    let hidden: Vec<&Name> = hidden.filter_map(Node::as_call).map(|(name, _)| name).collect();
    let calls: Vec<_> = all.into_iter().filter_map(Node::as_call).collect();
    let is_only = |operation| calls.iter().filter(|(_, other)| *other == operation).count() == 1;
    calls.iter().copied().filter(|(name, it)| is_only(*it) && !hidden.contains(name)).collect()
}

impl LoopCandidate {
    /// `subtraces` as this candidate reads them.
    fn subtraces<'s, 'a>(&self, subtraces: &'s [SubTrace<'a>]) -> Cow<'s, [SubTrace<'a>]> {
        if self.early_exit == Some(EarlyExit::Return) {
            Cow::Owned(quitting(subtraces))
        } else {
            Cow::Borrowed(subtraces)
        }
    }

    pub(super) fn concurrency(&self, subtraces: &[SubTrace]) -> Concurrency {
        overlap::of_iterations(&spans(&self.iterations_of(subtraces)))
    }

    /// The iterations that each sub-trace began, in the order in which it did.
    fn iterations_of<'a>(&self, subtraces: &[SubTrace<'a>]) -> ByTrace<Iteration<'a>> {
        let mut all = Vec::new();
        for (at, (trace, frames)) in subtraces.iter().zip(&self.iterations.frames).enumerate() {
            let (matching, certain) = (&self.matchings[at].iterations, self.matchings[at].certain);
            let calling = count(matching);
            let (begun, last_breaks) = match self.early_exit {
                _ if self.failure.breaks_off(trace) => {
                    (self.failure.iterations_begun(trace, calling), Some(false))
                }
                Some(EarlyExit::BreakAfterCall) => {
                    (calling, (calling < frames.len()).then_some(true))
                }
                Some(EarlyExit::BreakBeforeCall) => (calling + 1, Some(calling < frames.len())),
                Some(EarlyExit::Return) | None => (frames.len(), Some(false)),
            };
            let iteration = |(nth, frame): (usize, &Frame)| Iteration {
                nth,
                frame: frame.clone(),
                calls: Vec::new(),
                certain,
                breaks: Some(false),
            };
            let mut iterations: Vec<_> =
                frames.iter().take(begun).enumerate().map(iteration).collect();
            if let Some(last) = iterations.last_mut() {
                last.breaks = last_breaks;
            }
            for (event, &nth) in trace.calls.iter().zip(matching) {
                if let Some(iteration) = iterations.get_mut(nth) {
                    iteration.calls.push(*event);
                }
            }
            if !matching.is_sorted() {
                iterations.sort_by_key(span);
            }
            all.push(iterations);
        }
        all
    }
}

/// `subtraces`, of which each that makes no later call returns as early as an error would.
pub(super) fn quitting<'a>(subtraces: &[SubTrace<'a>]) -> Vec<SubTrace<'a>> {
    let mut subtraces = subtraces.to_vec();
    for trace in subtraces.iter_mut().filter(|trace| trace.may_quit()) {
        (trace.ends, trace.quits) = (true, true);
    }
    subtraces
}

/// A sub-trace for each iteration, unless the loop would explain nothing.
fn unroll<'a>(
    candidate: &LoopCandidate,
    inside: &FeatureScope,
    subtraces: &[SubTrace<'a>],
    iterations: &ByTrace<Iteration<'a>>,
    concurrency: Concurrency,
    has_opening: bool,
) -> Option<Unrolled<'a>> {
    let carried: Vec<&Name> = inside.running().iter().map(|value| &value.name).collect();
    let (mut inner, mut exits) = (Vec::new(), Vec::new());
    for (trace, iterations) in subtraces.iter().zip(iterations) {
        let returns = candidate.failure.breaks_off(trace) && !iterations.is_empty();
        let (mut clock, mut latest) = (trace.clock, trace.frame.clone());
        for (at, iteration) in iterations.iter().enumerate() {
            let (start, end) = span(iteration).unwrap_or((clock, clock));
            let returns = returns && at + 1 == iterations.len();
            let frame = iteration.frame.with_values_of(&latest, &carried);
            latest = running::after(inside, &frame, &iteration.calls);
            let first = trace.calls.first().filter(|_| has_opening);
            inner.extend(iteration.breaks.map(|breaks| SubTrace {
                execution: trace.execution,
                calls: iteration.calls.clone(),
                frame,
                clock: if concurrency == Concurrency::Sequential {
                    clock.min(start)
                } else {
                    start
                },
                guessed_until: first.map_or(trace.guessed_until, |first| first.call.start),
                horizon: if returns { trace.horizon } else { end.min(trace.horizon) },
                certain: trace.certain && iteration.certain,
                ends: returns || breaks,
                is_last: returns,
                quits: trace.quits || breaks,
                breaks,
                weight: trace.weight,
            }));
            clock = clock.max(end);
        }
        clock = trace.calls.iter().map(CallEvent::released).fold(clock, u64::max);
        // Iterations that all start at once in the model were started one by one. The time for that
        // is left for the next step.
        if concurrency == Concurrency::Parallel {
            let longest = iterations.iter().filter_map(span).map(|(start, end)| end - start).max();
            clock = clock.min(trace.clock + longest.unwrap_or(0));
        }
        let frame = trace.frame.with_values_of(&latest, &carried);
        exits.push((!returns).then_some(Exit { frame, clock }));
    }
    // An iteration that is no simpler than the whole loop would be read as a loop without end.
    let longest = |all: &[SubTrace]| all.iter().map(|trace| trace.calls.len()).max();
    let calling = |all: &[SubTrace]| all.iter().filter(|trace| !trace.calls.is_empty()).count();
    let is_simpler = longest(&inner) != longest(subtraces) || calling(&inner) > calling(subtraces);
    // A loop may always run to its end, and only a sub-trace that did shows what comes then.
    let may_end = exits.iter().any(Option::is_some);
    if concurrency != Concurrency::Sequential {
        inner = overlap::without_jumbled(inner);
    }
    // A site that only the unseen iterations called would be lost.
    let has_all_sites = sites(&inner).len() == sites(subtraces).len()
        || candidate.early_exit != Some(EarlyExit::BreakAfterCall);
    (is_simpler && may_end && has_all_sites).then_some(Unrolled { iterations: inner, exits })
}

/// From the start of an iteration's first call to the end of its last.
fn span(iteration: &Iteration) -> Option<(u64, u64)> {
    let end = iteration.calls.iter().map(CallEvent::released).max()?;
    Some((iteration.calls.first()?.call.start, end))
}

fn spans(iterations: &ByTrace<Iteration>) -> ByTrace<(u64, u64)> {
    iterations.iter().map(|iterations| iterations.iter().filter_map(span).collect()).collect()
}

/// The mean pause before the first iteration, and that between two. No pause goes on after the reply.
fn mean_pauses(subtraces: &[SubTrace], iterations: &ByTrace<Iteration>) -> Option<(u64, u64)> {
    let mean = |pauses: Vec<u64>| pauses.iter().sum::<u64>().checked_div(pauses.len() as u64);
    let spans = spans(iterations);
    let between = spans.iter().zip(subtraces).flat_map(|(spans, trace)| {
        spans.windows(2).map(|pair| pair[1].0.min(trace.horizon).saturating_sub(pair[0].1))
    });
    let first = subtraces.iter().filter(|trace| !trace.calls.is_empty()).map(SubTrace::idle_time);
    mean(first.collect()).zip(mean(between.collect()))
}
