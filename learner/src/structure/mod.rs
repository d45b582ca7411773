//! Finds the skeleton of a behaviour: its sequences, branches, loops and forks.
//!
//! A block is learned from the front. The sites that nothing precedes are a call, the arms of a
//! branch or, where they repeat or overlap, a tangle, for which rival readings compete by
//! description length. Each reading divides the calls among inner blocks, which are learned alike.

mod align;
mod branch;
mod case;
mod contest;
mod draft;
mod fork;
mod lets;
mod loops;
mod optional;
mod order;
mod sites;
mod tangle;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Frame;
use seffer_proto::{Name, OperationId, Path, Scalar, Schema};

use case::{Block, Case, Cost, Exit, Item, Site, logic, mark_detached, work};
use contest::Budget;
pub(crate) use draft::{Node, Over};
use order::Order;

use crate::execution::{Exchange, Execution, seconds};
use crate::tables::{Context, Fitter, MessageSlot, Purpose, Sheet, Slot, Survey};

/// So many of the calls before one are looked at for the last to end.
const LOOKBACK: usize = 256;

/// The search for one operation's skeleton.
struct Search<'a> {
    schema: &'a Schema,
    fitter: &'a mut Fitter,
    /// How many blocks enclose the current one.
    depth: usize,
    /// How many of them come from cutting a tangle apart, which has many ways to go on.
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
    let (cases, next_site) = cases(executions);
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
    let survey = Survey::of(schema, &message, &Path::default(), requests);
    let starts: Vec<_> = cases.iter().map(Case::point).collect();
    let context = Context::of_request(survey, schema.explains_size(&message), &starts);
    let block =
        if averages_only { None } else { search.block(&context, cases.clone(), f64::INFINITY) };
    let block = block.or_else(|| {
        let calls = |search: &mut Search, cases: Vec<Case>| {
            search.unordered(&context, &cases, f64::INFINITY)
        };
        let all = cases.iter().map(|case| case.calls.len()).collect::<Vec<_>>();
        search.then_rest(cases, &all, f64::INFINITY, calls)
    });
    block.map(|block| block.nodes).unwrap_or_default()
}

/// A case for each execution, with a site for each operation that is called; and their number.
fn cases<'a>(executions: &'a [Execution]) -> (Vec<Case<'a>>, Site) {
    let called: BTreeSet<_> =
        executions.iter().flat_map(|e| &e.children).map(|c| &c.operation).collect();
    let sites: BTreeMap<&OperationId, Site> = called.into_iter().zip(0..).collect();
    let item = |call: &'a Exchange| Item { call, site: sites[&call.operation], detached: false };
    let cases = executions.iter().map(|execution| Case {
        execution,
        calls: execution.children.iter().map(item).collect(),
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
    let mut cases: Vec<_> = cases.collect();
    mark_detached(&mut cases);
    (cases, sites.len() as Site)
}

impl Search<'_> {
    /// The names of an operation's request and reply types; empty without a schema.
    fn types(&self, operation: &OperationId) -> (Name, Name) {
        let method = self.schema.methods.get(&operation.method);
        method
            .map_or(("".into(), "".into()), |method| (method.request.clone(), method.reply.clone()))
    }

    /// Learns a block inside the current one.
    fn inner(&mut self, context: &Context, cases: Vec<Case>, limit: f64) -> Option<Block> {
        self.depth += 1;
        let block = self.block(context, cases, limit);
        self.depth -= 1;
        block
    }

    /// Steps for all calls of `cases`, unless their control would cost more than `limit`.
    fn block(&mut self, context: &Context, cases: Vec<Case>, limit: f64) -> Option<Block> {
        if limit < 0.0 || self.is_late() {
            return None;
        } else if cases.iter().all(|case| case.calls.is_empty()) {
            return Some(self.ending(context, cases));
        }
        let order = Order::of(&cases);
        if let Some((sides, runs)) = self.early_exit(context, &cases, &order) {
            return self.branch_then_rest(context, cases, &sides, &runs, limit);
        }
        let [first] = order.first_groups()[..] else {
            return self.choice(context, cases, &order, limit);
        };
        let runs: Vec<usize> = cases.iter().map(|case| case.run_of(first)).collect();
        let repeats = first.len() > 1 || runs.iter().any(|&run| run > 1);
        if !runs.contains(&0) {
            return self.then_rest(cases, &runs, limit, |search, heads| match repeats {
                true => search.tangle(context, heads, limit),
                false => Some(search.call(context, heads)),
            });
        }
        let heads = cases.iter().zip(&runs).map(|(case, &run)| head(case, run)).collect();
        match repeats.then(|| self.unguarded_loop(context, heads, limit)).flatten() {
            Some(block) => self.then_rest(cases, &runs, limit, |_, _| Some(block)),
            None => self.choice(context, cases, &order, limit),
        }
    }

    /// What `first` makes of the first `runs` calls of each case, and then a block for the others.
    fn then_rest<'a>(
        &mut self,
        cases: Vec<Case<'a>>,
        runs: &[usize],
        limit: f64,
        first: impl FnOnce(&mut Self, Vec<Case<'a>>) -> Option<Block>,
    ) -> Option<Block> {
        let block =
            first(self, cases.iter().zip(runs).map(|(case, &run)| head(case, run)).collect())?;
        self.go_on(block, cases, runs, limit)
    }

    /// Appends to `block`, which accounts for the first `runs` calls, the steps for the others.
    fn go_on(
        &mut self,
        mut block: Block,
        cases: Vec<Case>,
        runs: &[usize],
        limit: f64,
    ) -> Option<Block> {
        let going =
            cases.into_iter().zip(runs).zip(&block.exits).filter_map(|((mut case, &run), exit)| {
                let Exit { frame, clock } = exit.clone()?;
                case.calls.drain(..run);
                Some(Case { frame, clock, ..case })
            });
        let rest = self.block(&block.context, going.collect(), limit - block.cost.control)?;
        block.append(rest);
        Some(block)
    }

    /// One call in each case.
    fn call(&mut self, context: &Context, mut cases: Vec<Case>) -> Block {
        let Item { call: sample, detached, .. } = cases[0].calls[0];
        let name = draft::provisional("call", sample.number, 0);
        let request = self.types(&sample.operation).0;
        let mut nodes = Vec::from_iter(self.work_before(context, &mut cases));
        let calls = || cases.iter().map(|case| case.calls[0].call);
        let arguments = MessageSlot {
            context: context.clone(),
            message: request,
            points: cases.iter().map(Case::point).collect(),
            values: calls().map(|call| call.request.clone()).collect(),
        };
        let cost = Cost::STEP + Cost::data(arguments.judge(self.schema, self.fitter));
        let transit = calls().any(|call| call.transit > 0).then(|| {
            let sheet = Sheet::new(context.inputs(Purpose::Time), arguments.points.clone());
            let target = calls().map(|call| Scalar::Number(seconds(call.transit))).collect();
            Box::new(Slot { sheet, target })
        });
        let node = Node::Call {
            name: name.clone(),
            operation: sample.operation.clone(),
            arguments,
            transit,
        };
        if detached {
            nodes.push(Node::Fork { joined: Vec::new(), detached: vec![vec![node]] });
            return Block {
                nodes,
                cost,
                context: context.clone(),
                exits: cases.iter().map(Case::exit).collect(),
            };
        }
        nodes.push(node);
        let context = self.after_call(context, &name, &Vec::from_iter(calls()));
        let exits = cases.iter().zip(calls()).map(|(case, call)| {
            let frame = case.frame.with_call(&name, call.status, call.reply.clone());
            Some(Exit { frame, clock: case.clock.max(call.end) })
        });
        Block { nodes, cost, context, exits: exits.collect() }
    }

    /// `context` with the status and reply of a step that made `calls`.
    fn after_call(&self, context: &Context, name: &Name, calls: &[&Exchange]) -> Context {
        let (reply, root) =
            (self.types(&calls[0].operation).1, Path::named(name.clone()).field("reply"));
        let survey = Survey::of(self.schema, &reply, &root, calls.iter().map(|call| &*call.reply));
        let statuses: BTreeSet<_> = calls.iter().map(|call| call.status.name()).collect();
        context.with_reply(
            name,
            survey,
            Vec::from_iter(statuses),
            self.schema.explains_size(&reply),
        )
    }

    /// The own time before each case's first call.
    fn work_before(&self, context: &Context, cases: &mut [Case]) -> Option<Node> {
        if self.reordered {
            for case in &mut *cases {
                let start = case.calls.first().map_or(case.clock, |item| item.call.start);
                let children = &case.execution.children;
                let earlier =
                    children[..children.partition_point(|other| other.start < start)].iter();
                let ends = earlier.rev().take(LOOKBACK).map(|other| other.end);
                case.clock = ends.fold(case.execution.call.start, u64::max);
            }
        }
        work(context, cases, |case| case.lull())
    }

    /// The end of a block, where some cases may return.
    fn ending(&mut self, context: &Context, mut cases: Vec<Case>) -> Block {
        let exits = cases.iter().map(|case| case.exit().filter(|_| !case.ends)).collect();
        let guard =
            logic(context, cases.iter().map(|case| (case.point(), Scalar::Bool(case.ends))));
        let all = cases.len();
        cases.retain(|case| case.ends);
        let mut block =
            Block { nodes: Vec::new(), cost: Cost::default(), context: context.clone(), exits };
        if cases.is_empty() {
            return block;
        }
        block.nodes.extend(work(context, &mut cases, |case| {
            case.execution.call.end.saturating_sub(case.clock)
        }));
        let statuses = cases.iter().map(|c| (c.point(), c.execution.call.status.into()));
        let status = logic(context, statuses);
        block.cost = Cost::control(status.judge(self.fitter));
        block.nodes.push(Node::Return { status, reply: self.replies(context, &cases) });
        if cases.len() < all {
            block.cost += Cost::STEP + Cost::control(guard.judge(self.fitter));
            block.nodes = vec![Node::Branch { guard, then: block.nodes, otherwise: Vec::new() }];
        }
        block
    }

    /// The replies of those of `cases` whose executions succeed. There is at least one case.
    fn replies(&self, context: &Context, cases: &[Case]) -> MessageSlot {
        let succeeding = || cases.iter().filter(|case| !case.execution.call.failed());
        MessageSlot {
            context: context.clone(),
            message: self.types(&cases[0].execution.call.operation).1,
            points: succeeding().map(Case::point).collect(),
            values: succeeding().map(|case| case.execution.call.reply.clone()).collect(),
        }
    }
}

/// The first `run` calls of a case. An error may end the execution there, if no call follows.
fn head<'a>(case: &Case<'a>, run: usize) -> Case<'a> {
    let is_all = run == case.calls.len();
    let (ends, is_last) = (case.fails() && is_all, case.is_last && is_all);
    Case { ends, is_last, ..case.part(case.calls[..run].to_vec()) }
}

impl Block {
    /// Adds `rest`, which was learned from the cases that leave this block.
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
