//! The inputs and results of learning one block of steps.

use std::collections::BTreeMap;

use seffer_model::Frame;
use seffer_proto::{Path, Scalar, Status};

use super::Node;
use super::cost::Cost;
use crate::execution::{Execution, RecordedCall, seconds};
use crate::features::{FeatureScope, FeatureTable, Hole, Purpose, Row};

/// Tells apart calls that are taken to come from different places in the code.
pub(super) type Site = u32;

/// A recorded call that a block has to account for.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallEvent<'a> {
    pub(super) call: &'a RecordedCall,
    pub(super) site: Site,
    /// The caller does not wait for calls of this site.
    pub(super) detached: bool,
}

impl CallEvent<'_> {
    /// When the caller could go on.
    pub(super) fn released(&self) -> u64 {
        if self.detached { self.call.start } else { self.call.end }
    }
}

/// One pass of an execution through a block.
#[derive(Clone, Debug)]
pub(super) struct SubTrace<'a> {
    pub(super) execution: &'a Execution,
    /// The calls that it made there, by start.
    pub(super) calls: Vec<CallEvent<'a>>,
    pub(super) frame: Frame,
    /// The time up to which the execution is accounted for.
    pub(super) clock: u64,
    /// Up to this time, own time was shared with an earlier step by a guess, and gives no row.
    pub(super) guessed_until: u64,
    /// The time at which a later iteration or thread takes over.
    pub(super) horizon: u64,
    /// See [`Row::certain`].
    pub(super) certain: bool,
    /// The execution returns inside the block, after these calls.
    pub(super) ends: bool,
    /// No call follows these, so the execution could return as soon as they are made.
    pub(super) is_last: bool,
    /// Its return is taken to come early, as an error does, whatever its status.
    pub(super) quits: bool,
    /// Where it `ends`, it only leaves the loop whose iteration it is.
    pub(super) breaks: bool,
    /// How many passes of its execution this one stands for.
    pub(super) weight: f64,
}

impl<'a> SubTrace<'a> {
    /// This pass, through an inner block that makes these calls and does not return.
    pub(super) fn part(&self, calls: Vec<CallEvent<'a>>) -> Self {
        Self { calls, frame: self.frame.clone(), ends: false, is_last: false, ..*self }
    }

    pub(super) fn calls_of(&self, sites: &[Site]) -> Vec<CallEvent<'a>> {
        self.calls.iter().copied().filter(|event| sites.contains(&event.site)).collect()
    }

    /// Whether the execution ends with an error, or quits, once this sub-trace's calls are made.
    pub(super) fn fails(&self) -> bool {
        self.ends && (self.quits || self.execution.call.failed())
    }

    /// Whether it could have returned early without an error, as it makes no later call.
    pub(super) fn may_quit(&self) -> bool {
        self.is_last && !self.fails()
    }

    /// The status with which it ends. A break has no error.
    pub(super) fn exit_status(&self) -> Status {
        if self.breaks { Status::OK } else { self.execution.call.status }
    }

    /// How many elements of `list` were recorded, and how many it has.
    pub(super) fn held_and_all(&self, list: &Path) -> (usize, usize) {
        self.frame.value(list).as_list().map_or((0, 0), |it| (it.items.len(), it.len() as usize))
    }

    pub(super) fn fails_without_calls(&self) -> bool {
        self.fails() && self.calls.is_empty()
    }

    pub(super) fn row(&self) -> Row {
        self.row_in(self.frame.clone())
    }

    pub(super) fn row_in(&self, frame: Frame) -> Row {
        let (execution, weight) = (self.execution.number, self.execution.weight * self.weight);
        Row { frame, positions: Vec::new(), execution, weight, certain: self.certain }
    }

    /// The time from the clock to the execution's next call, or to the horizon.
    pub(super) fn idle_time(&self) -> u64 {
        let children = &self.execution.children;
        let following = || children.get(children.partition_point(|child| child.start < self.clock));
        let next = self.calls.first().map(|event| event.call).or_else(following);
        next.map_or(self.horizon, |next| next.start.min(self.horizon)).saturating_sub(self.clock)
    }

    pub(super) fn exit(&self) -> Option<Exit> {
        Some(Exit { frame: self.frame.clone(), clock: self.clock })
    }
}

/// Marks the sites whose calls are often still open when the caller replies as detached.
pub(super) fn mark_detached(subtraces: &mut [SubTrace]) {
    const OFTEN: f64 = 0.2;
    let mut counts: BTreeMap<Site, (f64, f64)> = BTreeMap::new();
    for trace in subtraces.iter().filter(|trace| !trace.execution.call.failed()) {
        for event in &trace.calls {
            let (calls, outliving) = counts.entry(event.site).or_default();
            *calls += 1.0;
            *outliving += f64::from(event.call.end > trace.execution.call.end);
        }
    }
    for event in subtraces.iter_mut().flat_map(|trace| &mut trace.calls) {
        if let Some((calls, outliving)) = counts.get(&event.site) {
            event.detached = *outliving >= OFTEN * calls;
        }
    }
}

/// The features that a count or a guard may read, with a row for each sub-trace.
pub(super) fn decision_table(context: &FeatureScope, subtraces: &[SubTrace]) -> FeatureTable {
    FeatureTable::in_scope(context, Purpose::Logic, subtraces.iter().map(SubTrace::row).collect())
}

/// The hole of a count or a guard.
pub(super) fn decision_hole(
    context: &FeatureScope,
    rows: impl IntoIterator<Item = (Row, Scalar)>,
) -> Hole {
    let (rows, target) = rows.into_iter().unzip();
    Hole { table: FeatureTable::in_scope(context, Purpose::Logic, rows), target }
}

/// A step for the time that each sub-trace spends from its clock on, which is moved past it.
pub(super) fn work(
    context: &FeatureScope,
    subtraces: &mut [SubTrace],
    time: impl Fn(&SubTrace) -> u64,
) -> Option<Node> {
    let any_known = subtraces.iter().any(|trace| trace.clock >= trace.guessed_until);
    let row = |trace: &mut SubTrace| {
        let (spent, is_row) = (time(trace), trace.clock >= trace.guessed_until || !any_known);
        trace.clock += spent;
        is_row.then(|| (trace.row(), Scalar::Number(seconds(spent))))
    };
    let (rows, target): (_, Vec<_>) = subtraces.iter_mut().filter_map(row).unzip();
    let any = target.iter().any(|time| time.number() > 0.0);
    any.then(|| {
        Node::Work(Hole { table: FeatureTable::in_scope(context, Purpose::Time, rows), target })
    })
}

/// The state in which a sub-trace leaves a block.
#[derive(Clone, Debug)]
pub(super) struct Exit {
    pub(super) frame: Frame,
    pub(super) clock: u64,
}

/// Steps that account for all calls of some sub-traces.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) nodes: Vec<Node>,
    pub(super) cost: Cost,
    /// What is in scope after them.
    pub(super) context: FeatureScope,
    /// For each sub-trace, in order; none if it returned.
    pub(super) exits: Vec<Option<Exit>>,
}
