//! Finds the skeleton of a behaviour: its sequences, branches, loops and forks.
//!
//! This is process discovery: each execution is a sequence of call events, and the skeleton is the
//! program that describes them all in the fewest bits (minimum description length).
//!
//! ```text
//! len(files)  flag    calls                    skeleton
//!     2       false   Auth Put Put             Auth
//!     1       true    Auth Put Notify          for each files[]: Put
//!     3       true    Auth Put Put Put Notify  if ?: Notify
//! ```
//!
//! A block is learned from the front, out of a [`SubTrace`] for each pass through it. The call
//! sites that nothing precedes are a single [`call`], the arms of a [`branch`], or a [`region`] if
//! they repeat or overlap. A region may be one of the [`loops`], a [`fork`], or several [`sites`]
//! of one operation. Each such candidate divides the calls among inner blocks, which are learned in
//! the same way, and a [`best_first`] search finds the one with the least [`cost`].

mod align;
mod best_first;
mod branch;
mod call;
mod comparison;
mod cost;
mod derived;
mod early_exit;
mod fork;
mod lets;
mod loops;
mod order;
mod region;
mod running;
mod sites;
mod skeleton;
mod subtrace;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use seffer_model::{Frame, ListExpr};
use seffer_proto::{OperationId, Path, Schema};

use best_first::{Budget, Failed};
pub(crate) use comparison::{Comparison, Outcome};
use cost::Cost;
use order::{Group, Order};
pub(crate) use skeleton::{Node, Over, is_provisional};
use subtrace::{Block, CallEvent, Exit, Site, SubTrace, mark_detached};

use crate::execution::{Execution, RecordedCall};
use crate::features::{FeatureScope, Fitter, MessageLayout};

/// The search for one operation's skeleton.
struct Search<'a> {
    schema: &'a Schema,
    fitter: &'a mut Fitter,
    /// How often each operation was called in all.
    calls: HashMap<&'a OperationId, usize>,
    /// How many blocks enclose the current one.
    depth: usize,
    /// The calls are taken in another order than they were made.
    reordered: bool,
    budget: Budget,
    /// Whether an unlikely candidate has been passed over inside the one that is being expanded.
    has_passed_over: bool,
    /// Many candidates meet the same calls in the same scope. These keep what came of them.
    failures: HashMap<u64, Failed>,
    derived: HashMap<u64, Vec<ListExpr>>,
    /// The comparisons that led to the blocks so far.
    comparisons: Vec<Comparison>,
}

/// The skeleton that describes `executions` most briefly, and the comparisons that it won. They are of one operation, and there is
/// at least one. `averages_only` says that their calls are guessed, so that only counts mean much.
pub(crate) fn search(
    schema: &Schema,
    executions: &[Execution],
    fitter: &mut Fitter,
    averages_only: bool,
) -> (Vec<Node>, Vec<Comparison>) {
    let subtraces = subtraces(executions);
    let context = request_scope(schema, &subtraces);
    let mut search = Search {
        schema,
        fitter,
        calls: executions.iter().flat_map(|it| &it.children).map(|call| &call.operation).counts(),
        depth: 0,
        reordered: false,
        budget: Budget::WHOLE,
        has_passed_over: false,
        failures: HashMap::new(),
        derived: HashMap::new(),
        comparisons: Vec::new(),
    };
    let block =
        if averages_only { None } else { search.block(&context, subtraces.clone(), f64::INFINITY) };
    let block = block.or_else(|| {
        search.comparisons.clear();
        let calls = |search: &mut Search, subtraces: Vec<SubTrace>| {
            search.unordered(&context, &subtraces, f64::INFINITY)
        };
        let all = subtraces.iter().map(|trace| trace.calls.len()).collect::<Vec<_>>();
        search.then_rest(subtraces, &all, f64::INFINITY, calls)
    });
    (block.map(|block| block.nodes).unwrap_or_default(), search.comparisons)
}

/// What is in scope at the start of the executions.
fn request_scope(schema: &Schema, subtraces: &[SubTrace]) -> FeatureScope {
    let message = call::types(schema, &subtraces[0].execution.call.operation).0;
    let requests = subtraces.iter().map(|trace| &*trace.execution.call.request);
    let layout = MessageLayout::of(schema, &message, &Path::default(), requests);
    let starts: Vec<_> = subtraces.iter().map(SubTrace::row).collect();
    FeatureScope::of_request(layout, schema.explains_size(&message), &starts)
}

/// A sub-trace for each execution, with a site for each operation that is called.
fn subtraces<'a>(executions: &'a [Execution]) -> Vec<SubTrace<'a>> {
    let called: BTreeSet<_> =
        executions.iter().flat_map(|e| &e.children).map(|c| &c.operation).collect();
    let sites: BTreeMap<&OperationId, Site> = called.into_iter().zip(0..).collect();
    let event =
        |call: &'a RecordedCall| CallEvent { call, site: sites[&call.operation], detached: false };
    let subtraces = executions.iter().map(|execution| SubTrace {
        execution,
        calls: execution.children.iter().map(event).collect(),
        frame: Frame::new(execution.call.request.clone()),
        clock: execution.call.start,
        guessed_until: 0,
        horizon: execution.call.end,
        certain: true,
        ends: true,
        is_last: true,
        quits: false,
        breaks: false,
        weight: 1.0,
    });
    let mut subtraces: Vec<_> = subtraces.collect();
    mark_detached(&mut subtraces);
    subtraces
}

impl Search<'_> {
    /// Learns a block inside the current one.
    fn inner(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        limit: f64,
    ) -> Option<Block> {
        self.depth += 1;
        let block = self.block(context, subtraces, limit);
        self.depth -= 1;
        block
    }

    /// Steps for all calls of `subtraces`, unless their control would cost more than `limit`.
    fn block(
        &mut self,
        context: &FeatureScope,
        mut subtraces: Vec<SubTrace>,
        limit: f64,
    ) -> Option<Block> {
        if limit < 0.0 || self.is_past_deadline() {
            return None;
        } else if subtraces.iter().all(|trace| trace.calls.is_empty()) {
            return Some(self.ending(context, subtraces));
        }
        self.fitter.spend(subtraces.iter().map(|trace| trace.calls.len()).sum::<usize>() / 2);
        let order = Order::of(&subtraces);
        if let Some((sides, runs)) = self.early_exit(context, &subtraces, &order) {
            return self.branch_then_rest(context, subtraces, &sides, &runs, limit);
        }
        let first: Group = order.first_groups().into_iter().flatten().copied().collect();
        let mut context = context.clone();
        let lists = self.bind_derived_lists(&mut context, &mut subtraces, &first);
        let mut block = self.first_calls(&context, subtraces, &order, limit)?;
        block.nodes.splice(0..0, lists);
        Some(block)
    }

    /// A step for the calls that nothing precedes, and then the rest of the block.
    fn first_calls(
        &mut self,
        context: &FeatureScope,
        subtraces: Vec<SubTrace>,
        order: &Order,
        limit: f64,
    ) -> Option<Block> {
        let [first] = order.first_groups()[..] else {
            return self.choice(context, subtraces, order, limit);
        };
        let runs: Vec<usize> = subtraces.iter().map(|trace| trace.run_of(first)).collect();
        let repeats = first.len() > 1 || runs.iter().any(|&run| run > 1);
        if !repeats && runs.contains(&0) {
            return self.choice(context, subtraces, order, limit);
        } else if !repeats {
            return self
                .then_rest(subtraces, &runs, limit, |it, heads| Some(it.call(context, heads)));
        }
        let heads =
            Vec::from_iter(subtraces.iter().zip(&runs).map(|(trace, &run)| head(trace, run)));
        let known = self.comparisons.len();
        let winner = self.best_first(context, &heads, limit)?;
        if winner.is_guarded {
            // The guard may cover later calls too, so its arm is learned again.
            self.comparisons.truncate(known + 1);
            return self.choice(context, subtraces, order, limit);
        }
        self.go_on(winner.block, subtraces, &runs, limit)
    }

    /// Lets `first` learn the first `runs` calls of each sub-trace, and then learns the rest.
    fn then_rest<'a>(
        &mut self,
        subtraces: Vec<SubTrace<'a>>,
        runs: &[usize],
        limit: f64,
        first: impl FnOnce(&mut Self, Vec<SubTrace<'a>>) -> Option<Block>,
    ) -> Option<Block> {
        let block = first(
            self,
            subtraces.iter().zip(runs).map(|(trace, &run)| head(trace, run)).collect(),
        )?;
        self.go_on(block, subtraces, runs, limit)
    }

    /// Appends to `block`, which accounts for the first `runs` calls, the steps for the others.
    fn go_on(
        &mut self,
        mut block: Block,
        subtraces: Vec<SubTrace>,
        runs: &[usize],
        limit: f64,
    ) -> Option<Block> {
        let going = subtraces.into_iter().zip(runs).zip(&block.exits).filter_map(
            |((mut trace, &run), exit)| {
                let Exit { frame, clock } = exit.clone()?;
                trace.calls.drain(..run);
                Some(SubTrace { frame, clock, ..trace })
            },
        );
        let rest = self.block(&block.context, going.collect(), limit - block.cost.control)?;
        block.append(rest);
        Some(block)
    }
}

/// The first `run` calls of a sub-trace. An error may end the execution there, if no call follows.
fn head<'a>(trace: &SubTrace<'a>, run: usize) -> SubTrace<'a> {
    let is_all = run == trace.calls.len();
    let (ends, is_last) = (trace.fails() && is_all, trace.is_last && is_all);
    SubTrace { ends, is_last, ..trace.part(trace.calls[..run].to_vec()) }
}

impl Block {
    /// A block without steps, which every sub-trace leaves as it came.
    fn empty(context: &FeatureScope, subtraces: &[SubTrace], cost: Cost) -> Self {
        let exits = subtraces.iter().map(SubTrace::exit).collect();
        Self { nodes: Vec::new(), cost, context: context.clone(), exits }
    }

    /// Adds `rest`, which was learned from the sub-traces that leave this block.
    fn append(&mut self, rest: Self) {
        let mut later = rest.exits.into_iter();
        for exit in self.exits.iter_mut().filter(|exit| exit.is_some()) {
            *exit = later.next().flatten();
        }
        self.nodes.extend(rest.nodes);
        self.cost += rest.cost;
        self.context = rest.context;
    }
}
