//! Keeps the executions with the smallest seeded hashes.

use std::collections::BTreeMap;

use super::Kept;
use crate::execution::Execution;

/// The bytes of a sample: for all operations together, and for one.
const ALL_BYTES: usize = 192 << 20;
const BYTES: (usize, usize) = (1 << 20, 24 << 20);
/// Executions that are too large for that may take this many times as much, to be enough.
const STRETCH: usize = 4;

/// The limits of one sample.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(super) executions: usize,
    pub(super) calls: usize,
    pub(super) bytes: usize,
    /// So many executions are kept even if they pass the limits on calls and bytes.
    pub(super) enough: usize,
}

impl Room {
    /// For each of so many operations.
    pub(crate) fn among(operations: usize) -> Self {
        let bytes = (ALL_BYTES / operations.max(1)).clamp(BYTES.0, BYTES.1);
        Self { executions: 1500, calls: 30_000, bytes, enough: 30 }
    }

    /// With another limit on the executions.
    pub(crate) fn of(self, executions: usize) -> Self {
        Self { executions, ..self }
    }

    /// What is left once so many executions with so many calls are kept.
    pub(super) fn after(self, executions: usize, calls: usize) -> Self {
        Self {
            executions: self.executions - executions,
            calls: self.calls - calls.min(self.calls / 2),
            enough: self.enough - executions.min(self.enough / 2),
            ..self
        }
    }

    /// Only a single execution takes more.
    pub(super) fn most_bytes(self) -> usize {
        STRETCH * self.bytes
    }
}

/// An even sample of executions: all whose hash lies below a bound that only ever falls.
#[derive(Default)]
pub(crate) struct Reservoir {
    kept: BTreeMap<u64, Kept>,
    bound: Option<u64>,
    /// The executions that were seen, their calls and their bytes.
    totals: [f64; 3],
    /// How many were offered, by [`Kept::time_class`].
    by_time: BTreeMap<u32, f64>,
}

impl Reservoir {
    pub(crate) fn add(&mut self, kept: &Kept, room: Room) {
        if self.offer(kept) {
            trim(&mut [self], room);
        }
    }

    /// Adds the request alone.
    pub(crate) fn add_request(&mut self, kept: &Kept, room: Room) {
        let bytes = kept.execution.call.footprint();
        self.count(0, bytes);
        if self.admits(kept) {
            let Execution { number, weight, call, .. } = &*kept.execution;
            let (number, weight, call) = (*number, *weight, call.clone());
            let execution = Execution { number, weight, call, children: Vec::new() }.into();
            self.kept.insert(kept.rank, Kept { execution, bytes, ..*kept });
            trim(&mut [self], room);
        }
    }

    /// Gives whether it is kept, until the next [`trim`].
    pub(super) fn offer(&mut self, kept: &Kept) -> bool {
        self.count(kept.execution.children.len(), kept.bytes);
        *self.by_time.entry(kept.time_class()).or_default() += 1.0;
        self.admits(kept) && self.kept.insert(kept.rank, kept.clone()).is_none()
    }

    /// How many executions each of `drawn` stands for, if `others` stand for themselves alone.
    ///
    /// This is post-stratification by response time: 1.3% of slow executions stay 1.3%, although a
    /// sample of 1,500 may hold 13 or 26 of them.
    pub(super) fn weights(&self, drawn: &[&Kept], others: &[&Kept]) -> Vec<f64> {
        let (mut seen, mut kept) = (self.by_time.clone(), BTreeMap::<u32, f64>::new());
        others.iter().for_each(|other| *seen.entry(other.time_class()).or_default() -= 1.0);
        drawn.iter().for_each(|one| *kept.entry(one.time_class()).or_default() += 1.0);
        let covered: f64 = kept.keys().map(|class| seen[class]).sum();
        let scale = (self.seen() - others.len() as f64) / covered;
        drawn.iter().map(|one| scale * seen[&one.time_class()] / kept[&one.time_class()]).collect()
    }

    pub(crate) fn seen(&self) -> f64 {
        self.totals[0]
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &Kept> {
        self.kept.values()
    }

    /// By hash.
    pub(crate) fn executions(&self) -> Vec<&Execution> {
        self.kept().map(|kept| &*kept.execution).collect()
    }

    fn admits(&self, kept: &Kept) -> bool {
        self.bound.is_none_or(|bound| kept.rank < bound)
    }

    fn count(&mut self, calls: usize, bytes: usize) {
        for (total, amount) in self.totals.iter_mut().zip([1, calls, bytes]) {
            *total += amount as f64;
        }
    }
}

/// Makes reservoirs fit into `room` together.
///
/// Each gets a number of executions, by the mean size of those that it has seen. Counting the sizes
/// of the kept ones instead would let one giant crowd out all others.
pub(super) fn trim(reservoirs: &mut [&mut Reservoir], room: Room) {
    let shares = |total: usize, limit: usize| {
        let demands: Vec<_> = reservoirs.iter().map(|reservoir| reservoir.totals[total]).collect();
        shares(&demands, limit as f64)
    };
    let [executions, calls, bytes, enough, most] = [
        shares(0, room.executions),
        shares(1, room.calls),
        shares(2, room.bytes),
        shares(0, room.enough),
        shares(2, room.most_bytes()),
    ];
    for (at, reservoir) in reservoirs.iter_mut().enumerate() {
        let share = executions[at].min(calls[at]).min(bytes[at]).max(enough[at]).min(most[at]);
        let count = ((share * reservoir.seen()).round() as usize).max(1);
        while reservoir.kept.len() > count {
            reservoir.bound = reservoir.kept.pop_last().map(|(rank, _)| rank);
        }
    }
}

/// The share of each demand that is met. Half of `limit` goes by demand, so that common paths give
/// precise probabilities, and half in equal parts, so that rare ones stay.
fn shares(demands: &[f64], limit: f64) -> Vec<f64> {
    let total: f64 = demands.iter().sum();
    if total <= limit {
        return vec![1.0; demands.len()];
    }
    let base = limit / 2.0 / total;
    let mut unmet: Vec<_> = demands.iter().map(|demand| demand * (1.0 - base)).collect();
    unmet.sort_unstable_by(f64::total_cmp);
    let (mut left, mut part) = (limit / 2.0, 0.0);
    for (claimants, demand) in (1..=unmet.len()).rev().zip(unmet) {
        part = left / claimants as f64;
        left -= demand.min(part);
    }
    demands.iter().map(|demand| (base + part / demand).min(1.0)).collect()
}
