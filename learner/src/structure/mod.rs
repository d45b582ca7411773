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
//! sites that nothing precedes are a single call, the arms of a [`branch`], or an unordered
//! [`region`] if they repeat or overlap. A region may be one of the [`loops`], a [`fork`], or
//! several [`sites`] of one operation. Each such candidate divides the calls among inner blocks,
//! which are learned in the same way, and a [`selection`] keeps the cheapest within a budget.

mod align;
mod branch;
mod fork;
mod lets;
mod loops;
mod optional;
mod order;
mod region;
mod selection;
mod sites;
mod skeleton;
mod subtrace;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Frame;
use seffer_proto::{Name, OperationId, Path, Scalar, Schema};

use order::Order;
use selection::Budget;
pub(crate) use skeleton::{Node, Over, is_provisional};
use subtrace::{Block, CallEvent, Cost, Exit, Site, SubTrace, decision_hole, mark_detached, work};

use crate::execution::{Execution, RecordedCall, seconds};
use crate::features::{
    FeatureScope, FeatureTable, Fitter, Hole, MessageHole, MessageLayout, Purpose,
};

/// This many of the calls before one are looked at for the last to end.
const LOOKBACK: usize = 256;

/// The search for one operation's skeleton.
struct Search<'a> {
    schema: &'a Schema,
    fitter: &'a mut Fitter,
    /// How many blocks enclose the current one.
    depth: usize,
    /// How many of them come from cutting an unordered region apart, which has many ways to go on.
    cuts: usize,
    /// The calls are taken in another order than they were made.
    reordered: bool,
    next_site: Site,
    budget: Budget,
}

/// The skeleton that describes `executions` most briefly. They are of one operation, and there is
/// at least one. `averages_only` says that their calls are guessed, so that only counts mean much.
pub(crate) fn search(
    schema: &Schema,
    executions: &[Execution],
    fitter: &mut Fitter,
    averages_only: bool,
) -> Vec<Node> {
    let (subtraces, next_site) = subtraces(executions);
    let mut search = Search {
        schema,
        fitter,
        depth: 0,
        cuts: 0,
        reordered: false,
        next_site,
        budget: Budget::default(),
    };
    let message = search.types(&executions[0].call.operation).0;
    let requests = executions.iter().map(|execution| &*execution.call.request);
    let layout = MessageLayout::of(schema, &message, &Path::default(), requests);
    let starts: Vec<_> = subtraces.iter().map(SubTrace::row).collect();
    let context = FeatureScope::of_request(layout, schema.explains_size(&message), &starts);
    let block =
        if averages_only { None } else { search.block(&context, subtraces.clone(), f64::INFINITY) };
    let block = block.or_else(|| {
        let calls = |search: &mut Search, subtraces: Vec<SubTrace>| {
            search.unordered(&context, &subtraces, f64::INFINITY)
        };
        let all = subtraces.iter().map(|trace| trace.calls.len()).collect::<Vec<_>>();
        search.then_rest(subtraces, &all, f64::INFINITY, calls)
    });
    block.map(|block| block.nodes).unwrap_or_default()
}

/// A sub-trace for each execution, with a site for each operation that is called; and their number.
fn subtraces<'a>(executions: &'a [Execution]) -> (Vec<SubTrace<'a>>, Site) {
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
        weight: 1.0,
    });
    let mut subtraces: Vec<_> = subtraces.collect();
    mark_detached(&mut subtraces);
    (subtraces, sites.len() as Site)
}

impl Search<'_> {
    /// The names of an operation's request and reply types; empty without a schema.
    fn types(&self, operation: &OperationId) -> (Name, Name) {
        let method = self.schema.methods.get(&operation.method);
        method
            .map_or(("".into(), "".into()), |method| (method.request.clone(), method.reply.clone()))
    }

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
        subtraces: Vec<SubTrace>,
        limit: f64,
    ) -> Option<Block> {
        if limit < 0.0 || self.is_past_deadline() {
            return None;
        } else if subtraces.iter().all(|trace| trace.calls.is_empty()) {
            return Some(self.ending(context, subtraces));
        }
        let order = Order::of(&subtraces);
        if let Some((sides, runs)) = self.early_exit(context, &subtraces, &order) {
            return self.branch_then_rest(context, subtraces, &sides, &runs, limit);
        }
        let [first] = order.first_groups()[..] else {
            return self.choice(context, subtraces, &order, limit);
        };
        let runs: Vec<usize> = subtraces.iter().map(|trace| trace.run_of(first)).collect();
        let repeats = first.len() > 1 || runs.iter().any(|&run| run > 1);
        if !runs.contains(&0) {
            return self.then_rest(subtraces, &runs, limit, |search, heads| {
                if repeats {
                    search.unordered_region(context, heads, limit)
                } else {
                    Some(search.call(context, heads))
                }
            });
        }
        let heads = subtraces.iter().zip(&runs).map(|(trace, &run)| head(trace, run)).collect();
        match repeats.then(|| self.unguarded_loop(context, heads, limit)).flatten() {
            Some(block) => self.then_rest(subtraces, &runs, limit, |_, _| Some(block)),
            None => self.choice(context, subtraces, &order, limit),
        }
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

    /// One call in each sub-trace.
    fn call(&mut self, context: &FeatureScope, mut subtraces: Vec<SubTrace>) -> Block {
        let CallEvent { call: sample, detached, .. } = subtraces[0].calls[0];
        let name = skeleton::provisional("call", sample.number, 0);
        let request = self.types(&sample.operation).0;
        let mut nodes = Vec::from_iter(self.work_before(context, &mut subtraces));
        let calls = || subtraces.iter().map(|trace| trace.calls[0].call);
        let arguments = MessageHole {
            context: context.clone(),
            message: request,
            rows: subtraces.iter().map(SubTrace::row).collect(),
            values: calls().map(|call| call.request.clone()).collect(),
        };
        let cost = Cost::STEP + Cost::data(arguments.score(self.schema, self.fitter));
        let transit = calls().any(|call| call.transit > 0).then(|| {
            let table = FeatureTable::new(context.features(Purpose::Time), arguments.rows.clone());
            let target = calls().map(|call| Scalar::Number(seconds(call.transit))).collect();
            Box::new(Hole { table, target })
        });
        let node = Node::Call {
            name: name.clone(),
            operation: sample.operation.clone(),
            arguments,
            transit,
        };
        if detached {
            nodes.push(Node::Fork { joined: Vec::new(), detached: vec![vec![node]] });
            return Block { nodes, ..Block::empty(context, &subtraces, cost) };
        }
        nodes.push(node);
        let context = self.after_call(context, &name, &Vec::from_iter(calls()));
        let exits = subtraces.iter().zip(calls()).map(|(trace, call)| {
            let frame = trace.frame.with_call(&name, call.status, call.reply.clone());
            Some(Exit { frame, clock: trace.clock.max(call.end) })
        });
        Block { nodes, cost, context, exits: exits.collect() }
    }

    /// `context` with the status and reply of a step that made `calls`.
    fn after_call(
        &self,
        context: &FeatureScope,
        name: &Name,
        calls: &[&RecordedCall],
    ) -> FeatureScope {
        let (reply, root) =
            (self.types(&calls[0].operation).1, Path::named(name.clone()).field("reply"));
        let layout =
            MessageLayout::of(self.schema, &reply, &root, calls.iter().map(|call| &*call.reply));
        let statuses: BTreeSet<_> = calls.iter().map(|call| call.status.name()).collect();
        context.with_reply(
            name,
            layout,
            Vec::from_iter(statuses),
            self.schema.explains_size(&reply),
        )
    }

    /// The own time before each sub-trace's first call.
    fn work_before(&self, context: &FeatureScope, subtraces: &mut [SubTrace]) -> Option<Node> {
        if self.reordered {
            for trace in &mut *subtraces {
                let start = trace.calls.first().map_or(trace.clock, |event| event.call.start);
                let children = &trace.execution.children;
                let earlier =
                    children[..children.partition_point(|other| other.start < start)].iter();
                let ends = earlier.rev().take(LOOKBACK).map(|other| other.end);
                trace.clock = ends.fold(trace.execution.call.start, u64::max);
            }
        }
        work(context, subtraces, |trace| trace.idle_time())
    }

    /// The end of a block, where some sub-traces may return.
    fn ending(&mut self, context: &FeatureScope, mut subtraces: Vec<SubTrace>) -> Block {
        let exits = subtraces.iter().map(|trace| trace.exit().filter(|_| !trace.ends)).collect();
        let guard = decision_hole(
            context,
            subtraces.iter().map(|trace| (trace.row(), Scalar::Bool(trace.ends))),
        );
        let all = subtraces.len();
        subtraces.retain(|trace| trace.ends);
        let mut block =
            Block { nodes: Vec::new(), cost: Cost::default(), context: context.clone(), exits };
        if subtraces.is_empty() {
            return block;
        }
        block.nodes.extend(work(context, &mut subtraces, |trace| {
            trace.execution.call.end.saturating_sub(trace.clock)
        }));
        let statuses = subtraces.iter().map(|c| (c.row(), c.execution.call.status.into()));
        let status = decision_hole(context, statuses);
        block.cost = Cost::control(status.score(self.fitter));
        block.nodes.push(Node::Return { status, reply: self.replies(context, &subtraces) });
        if subtraces.len() < all {
            block.cost += Cost::STEP + Cost::control(guard.score(self.fitter));
            block.nodes = vec![Node::Branch { guard, then: block.nodes, otherwise: Vec::new() }];
        }
        block
    }

    /// The replies of those of `subtraces` whose executions succeed. There is at least one sub-trace.
    fn replies(&self, context: &FeatureScope, subtraces: &[SubTrace]) -> MessageHole {
        let succeeding = || subtraces.iter().filter(|trace| !trace.execution.call.failed());
        MessageHole {
            context: context.clone(),
            message: self.types(&subtraces[0].execution.call.operation).1,
            rows: succeeding().map(SubTrace::row).collect(),
            values: succeeding().map(|trace| trace.execution.call.reply.clone()).collect(),
        }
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
