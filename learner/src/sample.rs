//! Bounds the executions that an operation is learned from.

use std::collections::{BTreeMap, BTreeSet};

use crate::execution::{Execution, scramble};

const MAX_EXECUTIONS: usize = 1500;
const MAX_CALLS: usize = 30_000;
/// So many are kept however many calls they made.
const MIN_EXECUTIONS: usize = 30;

/// A seeded sample, numbered from 0 in the order of the recording.
///
/// Each path (a status, and the operations called) gets an equal share, so that rare ones stay.
/// An execution's weight is the number seen on its path over the number kept.
pub(crate) fn sample(executions: Vec<Execution>, seed: u64) -> Vec<Execution> {
    let mut kept = stratified(executions, seed);
    kept.sort_by_key(|execution| execution.number);
    kept.into_iter().zip(0..).map(|(execution, number)| Execution { number, ..execution }).collect()
}

/// A seeded sample in which each execution is as likely as any other.
pub(crate) fn evenly(executions: &[Execution], seed: u64) -> Vec<&Execution> {
    let mut kept = Vec::from_iter(executions);
    kept.sort_by_key(|execution| scramble(seed, execution.number.into()));
    kept.truncate(room_for(executions));
    kept
}

fn room_for(executions: &[Execution]) -> usize {
    let calls: usize = executions.iter().map(|execution| execution.children.len()).sum();
    (MAX_CALLS * executions.len() / calls.max(1)).clamp(MIN_EXECUTIONS, MAX_EXECUTIONS)
}

fn stratified(executions: Vec<Execution>, seed: u64) -> Vec<Execution> {
    let mut room = room_for(&executions);
    if executions.len() <= room {
        return executions;
    }
    let mut paths: BTreeMap<_, Vec<Execution>> = BTreeMap::new();
    for execution in executions {
        let called: BTreeSet<_> = execution.children.iter().map(|c| c.operation.clone()).collect();
        paths.entry((execution.call.status.clone(), called)).or_default().push(execution);
    }
    let mut paths: Vec<_> = paths.into_values().collect();
    paths.sort_by_key(Vec::len);
    // With more paths than that, the rarest are pooled.
    let pooled = paths.drain(..paths.len().saturating_sub(room / 10)).flatten().collect();
    paths.push(pooled);
    paths.sort_by_key(Vec::len);

    let mut kept = Vec::new();
    for (paths_left, mut path) in (1..=paths.len()).rev().zip(paths) {
        let seen = path.len();
        path.sort_by_key(|execution| scramble(seed, execution.number.into()));
        path.truncate(room / paths_left);
        room -= path.len();
        let weight = seen as f64 / path.len() as f64;
        kept.extend(path.into_iter().map(|execution| Execution { weight, ..execution }));
    }
    kept
}
