//! A stratified, weighted sample of one operation's executions, bounded in number and in size.
//!
//! Each path through the operation is a stratum with a reservoir of its own, so that rare paths
//! stay. The first and the extreme executions are kept besides. Weights restore the true counts:
//!
//! ```text
//! path             recorded   kept   weight
//! OK, calls Get     145,000   1,450    100
//! NOT_FOUND              20      20      1
//! ```

mod extremes;
mod paths;
mod reservoir;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::execution::Execution;
use crate::hash::splitmix64;
use extremes::Extremes;
use paths::Paths;
pub(crate) use reservoir::{Reservoir, SampleLimits};

/// This many first executions are all kept, since they show how a service warms up.
pub(crate) const FIRST_EXECUTIONS: usize = 30;

/// An execution that several samples can share.
#[derive(Clone)]
pub(crate) struct SampledExecution {
    pub(crate) execution: Arc<Execution>,
    /// The seeded hash by which it is drawn.
    rank: u64,
    /// The approximate memory that it takes.
    bytes: usize,
}

impl SampledExecution {
    pub(crate) fn new(execution: Execution, bytes: usize, seed: u64) -> Self {
        let rank = splitmix64(seed, execution.call.number as u64);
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
    /// How many executions were added.
    pub(crate) seen: u64,
    pub(crate) makes_calls: bool,
    first: First,
    /// The executions after the first ones.
    paths: Paths,
    extremes: Extremes,
    /// A uniform sample, in which each execution is as likely as any other.
    pub(crate) even: Reservoir,
}

/// The executions that began first. They end, and so arrive, in any order.
#[derive(Default)]
struct First {
    kept: BTreeMap<usize, SampledExecution>,
    calls: usize,
    bytes: usize,
    /// The lowest number of an execution that did not fit.
    closed_from: Option<usize>,
}

impl Sample {
    pub(crate) fn add(&mut self, sampled: SampledExecution, limits: SampleLimits) {
        let children = &sampled.execution.children;
        self.seen += 1;
        self.makes_calls |= !children.is_empty();
        self.even.add(&sampled, limits);

        let Self { first, paths, extremes, .. } = self;
        let mut add_later = |sampled: SampledExecution, first: &First| {
            let path = paths.add(&sampled, limits.after(first.kept.len(), first.calls));
            extremes.add(&sampled, path, limits);
        };
        if first.closed_from.is_some_and(|number| number < sampled.number()) {
            return add_later(sampled, first);
        }
        first.calls += children.len();
        first.bytes += sampled.bytes;
        first.kept.insert(sampled.number(), sampled);
        while first.kept.len() > FIRST_EXECUTIONS || first.bytes > limits.most_bytes() {
            let Some((number, last)) = first.kept.pop_last() else { break };
            first.calls -= last.execution.children.len();
            first.bytes -= last.bytes;
            first.closed_from = Some(number);
            add_later(last, first);
        }
    }

    /// The executions to learn from. Their weights add up to the weight of all that were seen.
    ///
    /// The first and the extreme executions were not drawn at random, so they get a weight of 1.
    /// Formulas and ranges then see them, but they bias no probability.
    pub(crate) fn weighted(self) -> Vec<Execution> {
        let first = self.first.kept.values().map(|sampled| sampled.with_weight(1.0));
        let mut executions: Vec<_> = first.collect();
        for (at, path) in self.paths.reservoirs.iter().enumerate() {
            let extreme = self.extremes.on_path(at);
            let numbers: BTreeSet<_> = extreme.iter().map(|sampled| sampled.number()).collect();
            let drawn: Vec<_> = path.kept().filter(|k| !numbers.contains(&k.number())).collect();
            let own = if drawn.is_empty() { path.seen / extreme.len() as f64 } else { 1.0 };
            executions.extend(extreme.iter().map(|sampled| sampled.with_weight(own)));
            let weights = path.weights(&drawn, &extreme);
            executions.extend(
                drawn.iter().zip(weights).map(|(sampled, count)| sampled.with_weight(count)),
            );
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
