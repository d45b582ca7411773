//! Takes a warm-up and rare stalls out of the rows that own time is fitted to. The stalls become a
//! step of their own, so that they count in means and percentiles and bend no formula.
//!
//! Each step is judged on its own, against a rough formula for its usual time.

mod explained;
mod stalls;
mod tail;
mod warm_up;

use std::collections::BTreeMap;

use rayon::prelude::*;
use seffer_model::{Formula, Stalls, WarmUp};

use crate::structure::Node;
use crate::tables::{Effort, Fitter, Slot};

/// A shorter delay, in seconds, is ordinary scheduling, however short the step is.
const LEAST_DELAY: f64 = 1e-3;
/// No time is judged against less than this, as a step may usually take none.
const LEAST_USUAL: f64 = 1e-6;
/// A sample holds so many first executions without a gap; later ones stand for others too.
const FIRST_EXECUTIONS: u32 = 30;

/// One row of a step's own time.
#[derive(Clone, Copy)]
struct Stretch {
    row: usize,
    execution: u32,
    weight: f64,
    seconds: f64,
    /// What the step typically takes with these inputs.
    usual: f64,
}

/// The rows of a step, by kind.
struct Sorted {
    /// The step for its stalls.
    stall: Option<Formula>,
    cold: Vec<Stretch>,
    stalled: Vec<Stretch>,
    steady: Vec<Stretch>,
}

/// Leaves only steady rows in the tables of own time, and sums up the others.
pub(super) fn set_apart(
    nodes: &mut Vec<Node>,
    fitter: &Fitter,
) -> (Option<WarmUp>, Option<Stalls>) {
    let mut slots = Vec::new();
    collect_times(nodes, &mut slots);
    let steps: Vec<Sorted> = slots.into_par_iter().map(|slot| sort_out(slot, fitter)).collect();
    insert_stalls(nodes, &mut steps.iter().map(|step| step.stall.clone()));
    (sum_warm_up(&steps), sum_stalls(&steps))
}

/// `stalls` has an entry for each step of own time, in the order of the text.
fn insert_stalls(nodes: &mut Vec<Node>, stalls: &mut impl Iterator<Item = Option<Formula>>) {
    for mut node in std::mem::take(nodes) {
        node.blocks_mut().into_iter().for_each(|block| insert_stalls(block, stalls));
        let stall = if matches!(node, Node::Work(_)) { stalls.next().flatten() } else { None };
        nodes.push(node);
        nodes.extend(stall.map(Node::Stall));
    }
}

fn collect_times<'a>(nodes: &'a mut [Node], slots: &mut Vec<&'a mut Slot>) {
    for node in nodes {
        match node {
            Node::Work(slot) => slots.push(slot),
            _ => node.blocks_mut().into_iter().for_each(|block| collect_times(block, slots)),
        }
    }
}

fn sort_out(slot: &mut Slot, fitter: &Fitter) -> Sorted {
    // The engine's loss is robust, so the rows in question hardly bend this formula.
    let rough = slot.fit(fitter, Effort::Ranking);
    let mut steady = stretches(slot, &rough);
    let suspects = warm_up::find(&steady);
    let mut cold = explained::without_cause(slot, fitter, &suspects);
    // Where the messages explain most of a slow start, the workload began differently.
    if 2 * cold.len() <= suspects.len() {
        cold.clear();
    }
    remove(&mut steady, &cold);
    let stalled = explained::without_cause(slot, fitter, &stalls::find(&steady));
    remove(&mut steady, &stalled);
    let stall = stalls::formula(slot, &rough, &stalled, &steady);

    if steady.len() < slot.target.len() {
        let rows: Vec<usize> = steady.iter().map(|stretch| stretch.row).collect();
        slot.sheet = slot.sheet.select(&rows);
        slot.target = rows.iter().map(|&row| slot.target[row].clone()).collect();
    }
    Sorted { stall, cold, stalled, steady }
}

/// `unwanted` is in the order of the rows.
fn remove(stretches: &mut Vec<Stretch>, unwanted: &[Stretch]) {
    stretches.retain(|stretch| unwanted.binary_search_by_key(&stretch.row, |s| s.row).is_err());
}

fn stretches(slot: &Slot, rough: &Formula) -> Vec<Stretch> {
    let rows = slot.sheet.points.iter().zip(&slot.target).enumerate();
    let stretch = rows.map(|(row, (point, time))| {
        let shape = rough.rule.expr().map_or(1.0, |expr| point.value(expr).number());
        let usual = if shape.is_finite() { shape.max(LEAST_USUAL) } else { LEAST_USUAL };
        let (execution, weight) = (point.execution, point.weight);
        Stretch { row, execution, weight, seconds: time.number(), usual }
    });
    let mut stretches: Vec<_> = stretch.collect();
    let scale = median(stretches.iter().map(|stretch| stretch.seconds / stretch.usual));
    for stretch in &mut stretches {
        stretch.usual = (scale * stretch.usual).max(LEAST_USUAL);
    }
    stretches
}

/// 0 if there are no values.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

impl Stretch {
    fn delay(&self) -> f64 {
        self.seconds - self.usual
    }
}

/// The weight of each execution that these rows are from.
fn executions<'a>(rows: impl IntoIterator<Item = &'a Stretch>) -> BTreeMap<u32, f64> {
    rows.into_iter().map(|stretch| (stretch.execution, stretch.weight)).collect()
}

fn total_weight<'a>(rows: impl IntoIterator<Item = &'a Stretch>) -> f64 {
    executions(rows).values().sum()
}

fn sum_warm_up(steps: &[Sorted]) -> Option<WarmUp> {
    let cold = || steps.iter().flat_map(|step| &step.cold);
    let sampled = executions(cold());
    let stands_for = |(&number, &weight)| if number < FIRST_EXECUTIONS { 1.0 } else { weight };
    let recorded = sampled.iter().map(stands_for).sum::<f64>().round() as u64;
    let delay: f64 = cold().map(Stretch::delay).sum();
    (delay > 0.0).then(|| WarmUp::new(recorded.max(1), delay / sampled.len() as f64))
}

fn sum_stalls(steps: &[Sorted]) -> Option<Stalls> {
    let stalled = || steps.iter().flat_map(|step| &step.stalled);
    let steady = || steps.iter().flat_map(|step| &step.steady);
    let lost: f64 = stalled().map(|stretch| stretch.weight * stretch.delay()).sum();
    let worked = steady().map(|stretch| stretch.weight * stretch.seconds);
    let worked: f64 = worked.chain(stalled().map(|s| s.weight * s.usual)).sum();
    let (hit, all) = (total_weight(stalled()), total_weight(stalled().chain(steady())));
    (lost > 0.0).then(|| Stalls::new(hit / all, lost / hit, lost / worked))
}

#[cfg(test)]
mod tests;
