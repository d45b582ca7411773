//! Separates a warm-up and rare stalls from the own time of each step, and estimates [`cpu`] time.
//!
//! Each row is compared with a rough formula for its step's usual time. Only the steady rows are
//! left for fitting, so that the others bend no formula. The stalls become a step of their own, so
//! that they still count in means and percentiles.
//!
//! ```text
//! milliseconds   48 35 22   2 3 2 2   310     2 3 2
//! taken as       warm-up    steady    stall   steady
//! ```

mod call_sites;
mod cpu;
mod explained;
mod stalls;
mod tail;
#[cfg(test)]
mod tests;
mod warm_up;

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use seffer_model::{Formula, Stalls, WarmUp};

use crate::features::{Effort, Fitter, Hole, Row};
use crate::sampling::FIRST_EXECUTIONS;
use crate::structure::Node;
pub(crate) use call_sites::{CalleeTimes, leave_to_callees};
pub(crate) use cpu::{CpuDemand, CpuReadings, CpuWindows};

/// A shorter delay, in seconds, is ordinary scheduling, however short the step is.
const LEAST_DELAY: f64 = 1e-3;
/// The usual time counts as at least this many seconds, as a step may take none.
const LEAST_USUAL: f64 = 1e-6;

/// One row of a step's own time.
#[derive(Clone, Copy)]
struct OwnTime {
    index: usize,
    execution: u32,
    weight: f64,
    seconds: f64,
    /// What the step typically takes with this row's features.
    usual: f64,
}

/// The rows of one step's own time, by kind.
struct ClassifiedTimes {
    /// The formula for the time that its stalls add.
    stall: Option<Formula>,
    cold: Vec<OwnTime>,
    stalled: Vec<OwnTime>,
    steady: Vec<OwnTime>,
}

/// Leaves only the steady rows in the holes of own time, and summarises the others.
pub(crate) fn separate_slowdowns(
    nodes: &mut Vec<Node>,
    fitter: &Fitter,
) -> (Option<WarmUp>, Option<Stalls>) {
    let mut holes = Vec::new();
    collect_times(nodes, &mut holes);
    let steps: Vec<ClassifiedTimes> =
        holes.into_par_iter().map(|hole| classify(hole, fitter)).collect();
    insert_stalls(nodes, &mut steps.iter().map(|step| step.stall.clone()));
    (sum_warm_up(&steps), sum_stalls(&steps))
}

/// Puts each of `stalls` after its step. There is an entry for each step of own time, in order.
fn insert_stalls(nodes: &mut Vec<Node>, stalls: &mut impl Iterator<Item = Option<Formula>>) {
    for mut node in std::mem::take(nodes) {
        for block in node.blocks_mut() {
            insert_stalls(block, stalls);
        }
        let stall = if matches!(node, Node::Work(_)) { stalls.next().flatten() } else { None };
        nodes.push(node);
        nodes.extend(stall.map(Node::Stall));
    }
}

fn collect_times<'a>(nodes: &'a mut [Node], holes: &mut Vec<&'a mut Hole>) {
    for node in nodes {
        if let Node::Work(hole) = node {
            holes.push(hole);
        } else {
            for block in node.blocks_mut() {
                collect_times(block, holes);
            }
        }
    }
}

fn classify(hole: &mut Hole, fitter: &Fitter) -> ClassifiedTimes {
    // The engine's loss is robust, so the rows in question hardly bend this formula.
    let rough = hole.fit(fitter, Effort::Ranking);
    let mut steady = times(hole, &rough);
    let suspects = warm_up::find(&steady);
    let mut cold = explained::without_cause(hole, fitter, &suspects);
    // If the messages explain most of a slow start, it was the workload that began differently.
    if 2 * cold.len() <= suspects.len() {
        cold.clear();
    }
    remove(&mut steady, &cold);
    let stalled = explained::without_cause(hole, fitter, &stalls::find(&steady));
    remove(&mut steady, &stalled);
    let stall = stalls::formula(hole, &rough, &stalled, &steady);

    if steady.len() < hole.target.len() {
        *hole = hole.select(&steady.iter().map(|time| time.index).collect_vec());
    }
    ClassifiedTimes { stall, cold, stalled, steady }
}

/// Removes the `unwanted` rows, which are sorted by index.
fn remove(times: &mut Vec<OwnTime>, unwanted: &[OwnTime]) {
    times.retain(|time| unwanted.binary_search_by_key(&time.index, |s| s.index).is_err());
}

/// The rows of `hole`. Their usual times follow `rough`, scaled to the median.
fn times(hole: &Hole, rough: &Formula) -> Vec<OwnTime> {
    let mut times = Vec::new();
    for (index, (row, time)) in hole.observed().enumerate() {
        let shape = rough.rule.expr().map_or(1.0, |expr| row.value(expr).number());
        let usual = if shape.is_finite() { shape.max(LEAST_USUAL) } else { LEAST_USUAL };
        let Row { execution, weight, .. } = *row;
        times.push(OwnTime { index, execution, weight, seconds: time.number(), usual });
    }
    let scale = median(times.iter().map(|time| time.seconds / time.usual));
    for time in &mut times {
        time.usual = (scale * time.usual).max(LEAST_USUAL);
    }
    times
}

/// The upper median, or 0 if there are no values.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = values.sorted_by(f64::total_cmp).collect_vec();
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

impl OwnTime {
    fn delay(&self) -> f64 {
        self.seconds - self.usual
    }
}

/// The weight of each execution that these rows are from.
fn executions<'a>(rows: impl IntoIterator<Item = &'a OwnTime>) -> BTreeMap<u32, f64> {
    rows.into_iter().map(|time| (time.execution, time.weight)).collect()
}

fn total_weight<'a>(rows: impl IntoIterator<Item = &'a OwnTime>) -> f64 {
    executions(rows).values().sum()
}

fn sum_warm_up(steps: &[ClassifiedTimes]) -> Option<WarmUp> {
    let cold = || steps.iter().flat_map(|step| &step.cold);
    let sampled = executions(cold());
    // The first executions are all in the sample. Later ones stand for others too.
    let stands_for =
        |(&number, &weight)| if (number as usize) < FIRST_EXECUTIONS { 1.0 } else { weight };
    let recorded = sampled.iter().map(stands_for).sum::<f64>().round() as u64;
    let delay: f64 = cold().map(OwnTime::delay).sum();
    let seconds = delay / sampled.len() as f64;
    (delay > 0.0).then_some(WarmUp { executions: recorded.max(1), seconds })
}

fn sum_stalls(steps: &[ClassifiedTimes]) -> Option<Stalls> {
    let stalled = || steps.iter().flat_map(|step| &step.stalled);
    let steady = || steps.iter().flat_map(|step| &step.steady);
    let lost: f64 = stalled().map(|time| time.weight * time.delay()).sum();
    let worked = steady().map(|time| time.weight * time.seconds);
    let worked: f64 = worked.chain(stalled().map(|s| s.weight * s.usual)).sum();
    let hit = total_weight(stalled());
    let all = total_weight(stalled().chain(steady()));
    let stalls = Stalls { share: hit / all, seconds: lost / hit, overhead: lost / worked };
    (lost > 0.0).then_some(stalls)
}
