//! The steps that have no blocks inside: a call, and the end of a block.

use std::collections::BTreeSet;

use seffer_proto::{Name, OperationId, Path, Scalar, Schema};

use super::cost::Cost;
use super::skeleton::provisional;
use super::subtrace::{Block, CallEvent, Exit, SubTrace, decision_hole, work};
use super::{Node, Search, running};
use crate::execution::{RecordedCall, seconds};
use crate::features::{FeatureScope, FeatureTable, Hole, MessageHole, MessageLayout, Purpose};

/// This many of the calls before one are looked at for the last to end.
const LOOKBACK: usize = 256;

/// The names of an operation's request and reply types; empty without a schema.
pub(super) fn types(schema: &Schema, operation: &OperationId) -> (Name, Name) {
    let method = schema.methods.get(&operation.method);
    method.map_or(("".into(), "".into()), |method| (method.request.clone(), method.reply.clone()))
}

/// The variables in the replies to `calls`, which are of one operation. Their paths start at `root`.
pub(super) fn reply_layout(schema: &Schema, root: &Path, calls: &[&RecordedCall]) -> MessageLayout {
    let reply = types(schema, &calls[0].operation).1;
    MessageLayout::of(schema, &reply, root, calls.iter().map(|call| &*call.reply))
}

/// `context` with the status and reply of a step that made `calls`.
pub(super) fn after_call(
    schema: &Schema,
    context: &FeatureScope,
    name: &Name,
    calls: &[&RecordedCall],
) -> FeatureScope {
    let layout = reply_layout(schema, &Path::named(name.clone()).field("reply"), calls);
    let statuses: BTreeSet<_> = calls.iter().map(|call| call.status.name()).collect();
    let size_follows = schema.explains_size(&types(schema, &calls[0].operation).1);
    context.with_reply(name, layout, Vec::from_iter(statuses), size_follows)
}

impl Search<'_> {
    /// One call in each sub-trace.
    pub(super) fn call(&mut self, context: &FeatureScope, mut subtraces: Vec<SubTrace>) -> Block {
        let CallEvent { call: sample, detached, .. } = subtraces[0].calls[0];
        let (name, operation) = (provisional("call", sample.number, 0), &sample.operation);
        let mut nodes = Vec::from_iter(self.work_before(context, &mut subtraces));
        let calls: Vec<&RecordedCall> = subtraces.iter().map(|trace| trace.calls[0].call).collect();
        let arguments = MessageHole {
            context: context.clone(),
            message: types(self.schema, operation).0,
            rows: subtraces.iter().map(SubTrace::row).collect(),
            values: calls.iter().map(|call| call.request.clone()).collect(),
        };
        let share = calls.len() as f64 / self.calls[operation] as f64;
        let fields = arguments.scores(self.schema, self.fitter).into_iter();
        let cost = fields.fold(Cost::CALL, |cost, it| cost + Cost::field(it, calls.len(), share));
        let transit = calls.iter().any(|call| call.transit > 0).then(|| {
            let table = FeatureTable::new(context.features(Purpose::Time), arguments.rows.clone());
            let target = calls.iter().map(|call| Scalar::Number(seconds(call.transit))).collect();
            Box::new(Hole { table, target })
        });
        let served = |call: &&RecordedCall| (call.end - call.start).saturating_sub(call.transit);
        let callee_times = calls.iter().map(served).map(seconds).collect();
        let node = Node::Call {
            name: name.clone(),
            operation: operation.clone(),
            arguments,
            transit,
            callee_times,
        };
        if detached {
            nodes.push(Node::Fork { joined: Vec::new(), detached: vec![vec![node]] });
            return Block { nodes, ..Block::empty(context, &subtraces, cost) };
        }
        nodes.push(node);
        let updates = running::updates(context, operation, &name);
        let exits = subtraces.iter().zip(&calls).map(|(trace, call)| {
            let frame = trace.frame.with_call(&name, call.status, call.reply.clone());
            Some(Exit { frame: running::apply(&updates, frame), clock: trace.clock.max(call.end) })
        });
        let (exits, rows) = (exits.collect(), calls.len() as u64);
        nodes.extend(updates.into_iter().map(|(name, value)| Node::Update { name, value, rows }));
        Block { nodes, cost, context: after_call(self.schema, context, &name, &calls), exits }
    }

    /// The own time before each sub-trace's first call.
    pub(super) fn work_before(
        &self,
        context: &FeatureScope,
        subtraces: &mut [SubTrace],
    ) -> Option<Node> {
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

    /// The end of a block, where some sub-traces may leave their loop, and then some may return.
    pub(super) fn ending(&mut self, context: &FeatureScope, mut subtraces: Vec<SubTrace>) -> Block {
        let exits = subtraces.iter().map(|trace| trace.exit().filter(|_| !trace.ends)).collect();
        let mut block =
            Block { nodes: Vec::new(), cost: Cost::default(), context: context.clone(), exits };
        for breaks in [true, false] {
            let leaves = |trace: &SubTrace| trace.ends && trace.breaks == breaks;
            if !subtraces.iter().any(leaves) {
                continue;
            }
            let rows = subtraces.iter().map(|trace| (trace.row(), Scalar::Bool(leaves(trace))));
            let guard = decision_hole(context, rows);
            let leaving: Vec<SubTrace> = subtraces.extract_if(.., |trace| leaves(trace)).collect();
            let then = if breaks {
                vec![Node::Break]
            } else {
                self.returning(context, leaving, &mut block.cost)
            };
            if subtraces.is_empty() {
                block.nodes.extend(then);
            } else {
                block.cost += Cost::STEP + Cost::decision(guard.score(self.fitter));
                block.nodes.push(Node::Branch { guard, then, otherwise: Vec::new() });
            }
        }
        block
    }

    /// The last own time of `subtraces` and their return, whose bits are added to `cost`.
    fn returning(
        &mut self,
        context: &FeatureScope,
        mut subtraces: Vec<SubTrace>,
        cost: &mut Cost,
    ) -> Vec<Node> {
        let rest = |trace: &SubTrace| trace.execution.call.end.saturating_sub(trace.clock);
        let mut nodes = Vec::from_iter(work(context, &mut subtraces, rest));
        let statuses = subtraces.iter().map(|it| (it.row(), it.execution.call.status.into()));
        let status = decision_hole(context, statuses);
        *cost += Cost::decision(status.score(self.fitter));
        nodes.push(Node::Return { status, reply: self.replies(context, &subtraces) });
        nodes
    }

    /// The replies of those of `subtraces` whose executions succeed. There is at least one sub-trace.
    pub(super) fn replies(&self, context: &FeatureScope, subtraces: &[SubTrace]) -> MessageHole {
        let succeeding = || subtraces.iter().filter(|trace| !trace.execution.call.failed());
        MessageHole {
            context: context.clone(),
            message: types(self.schema, &subtraces[0].execution.call.operation).1,
            rows: succeeding().map(SubTrace::row).collect(),
            values: succeeding().map(|trace| trace.execution.call.reply.clone()).collect(),
        }
    }
}
