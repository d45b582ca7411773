//! Bounds the executions that an operation is learned from, in number and in size.

mod extremes;
mod paths;
mod reservoir;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::execution::{Execution, scramble};
use extremes::Extremes;
use paths::Paths;
pub(crate) use reservoir::{Reservoir, Room};

/// The first executions are kept as they are, since they show how a service warms up.
const FIRST: usize = 30;

/// An execution, as samples share it.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(crate) execution: Arc<Execution>,
    /// The seeded hash by which it is drawn.
    rank: u64,
    /// About the memory that it takes.
    bytes: usize,
}

impl Kept {
    pub(crate) fn new(execution: Execution, bytes: usize, seed: u64) -> Self {
        let rank = scramble(seed, execution.call.number as u64);
        Self { execution: Arc::new(execution), rank, bytes }
    }

    fn number(&self) -> usize {
        self.execution.call.number
    }

    /// Response times within a factor of four have the same class.
    fn time_class(&self) -> u32 {
        let call = &self.execution.call;
        call.end.saturating_sub(call.start).max(1).ilog2() / 2
    }

    /// The execution, standing for `count` recorded ones of its own weight.
    fn with_weight(&self, count: f64) -> Execution {
        Execution { weight: count * self.execution.weight, ..Execution::clone(&self.execution) }
    }
}

/// What is kept of any number of executions of one operation.
#[derive(Default)]
pub(crate) struct Sample {
    pub(crate) seen: u64,
    pub(crate) makes_calls: bool,
    first: First,
    /// Of all others.
    paths: Paths,
    extremes: Extremes,
    /// Each execution is as likely as any other.
    pub(crate) even: Reservoir,
}

/// The executions that began first. They end, and so arrive, in any order.
#[derive(Default)]
struct First {
    kept: BTreeMap<usize, Kept>,
    calls: usize,
    bytes: usize,
    /// The least number that found no room.
    closed_from: Option<usize>,
}

impl Sample {
    pub(crate) fn add(&mut self, kept: Kept, room: Room) {
        let children = &kept.execution.children;
        self.seen += 1;
        self.makes_calls |= !children.is_empty();
        self.even.add(&kept, room);

        let Self { first, paths, extremes, .. } = self;
        let mut add_later = |kept: Kept, first: &First| {
            let path = paths.add(&kept, room.after(first.kept.len(), first.calls));
            extremes.add(&kept, path, room);
        };
        if first.closed_from.is_some_and(|number| number < kept.number()) {
            return add_later(kept, first);
        }
        (first.calls, first.bytes) = (first.calls + children.len(), first.bytes + kept.bytes);
        first.kept.insert(kept.number(), kept);
        while first.kept.len() > FIRST || first.bytes > room.most_bytes() {
            let Some((number, last)) = first.kept.pop_last() else { break };
            first.calls -= last.execution.children.len();
            (first.bytes, first.closed_from) = (first.bytes - last.bytes, Some(number));
            add_later(last, first);
        }
    }

    /// The executions to learn from. Their weights add up to that of all that were seen.
    ///
    /// The first and the extreme ones were not drawn, so they stand for themselves alone. That
    /// gives them to formulas and ranges, and keeps them from bending a probability.
    pub(crate) fn weighted(self) -> Vec<Execution> {
        let first = self.first.kept.values().map(|kept| kept.with_weight(1.0));
        let mut executions: Vec<_> = first.collect();
        for (at, path) in self.paths.all().enumerate() {
            let extreme = self.extremes.on_path(at);
            let numbers: BTreeSet<_> = extreme.iter().map(|kept| kept.number()).collect();
            let drawn: Vec<_> = path.kept().filter(|k| !numbers.contains(&k.number())).collect();
            let own = if drawn.is_empty() { path.seen() / extreme.len() as f64 } else { 1.0 };
            executions.extend(extreme.iter().map(|kept| kept.with_weight(own)));
            let weights = path.weights(&drawn, &extreme);
            executions
                .extend(drawn.iter().zip(weights).map(|(kept, count)| kept.with_weight(count)));
        }
        executions
    }
}

/// Numbers executions from 0, in the order of the recording.
pub(crate) fn in_order(mut executions: Vec<Execution>) -> Vec<Execution> {
    executions.sort_by_key(|execution| execution.call.number);
    let numbered = executions.into_iter().zip(0..);
    numbered.map(|(execution, number)| Execution { number, ..execution }).collect()
}
