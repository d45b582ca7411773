//! Bottom-k sampling: keeps the executions with the smallest seeded hashes. The sample is uniform,
//! and stays so when its size is lowered.

use std::collections::BTreeMap;

use super::SampledExecution;
use crate::execution::Execution;

/// The bytes that the samples of all operations may take together.
const ALL_BYTES: usize = 192 << 20;
/// The share of one operation lies between these.
const MIN_BYTES: usize = 1 << 20;
const MAX_BYTES: usize = 24 << 20;
/// A sample of very large executions may take this many times its share, to hold enough of them.
const OVERDRAFT: usize = 4;
/// The workload of an operation is described from at most this many requests.
const MAX_REQUESTS: usize = 4000;

/// The limits of one sample.
#[derive(Clone, Copy)]
pub(crate) struct SampleLimits {
    pub(super) executions: usize,
    pub(super) calls: usize,
    pub(super) bytes: usize,
    /// This many executions are kept even if they pass the limits on calls and bytes.
    pub(super) enough: usize,
}

impl SampleLimits {
    /// The limits for each of this many `operations`.
    pub(crate) fn among(operations: usize) -> Self {
        let bytes = (ALL_BYTES / operations.max(1)).clamp(MIN_BYTES, MAX_BYTES);
        Self { executions: 1500, calls: 30_000, bytes, enough: 30 }
    }

    /// The limits that are left once this many `executions` with this many `calls` are kept.
    pub(super) fn after(self, executions: usize, calls: usize) -> Self {
        Self {
            executions: self.executions - executions,
            calls: self.calls - calls.min(self.calls / 2),
            enough: self.enough - executions.min(self.enough / 2),
            ..self
        }
    }

    /// The hard limit on bytes, which only a sample of a single execution may pass.
    pub(super) fn most_bytes(self) -> usize {
        OVERDRAFT * self.bytes
    }
}

/// A uniform sample of executions: all whose hash lies below a bound that only ever falls.
#[derive(Default)]
pub(crate) struct Reservoir {
    kept: BTreeMap<u64, SampledExecution>,
    bound: Option<u64>,
    /// How many executions were seen, and their calls and bytes.
    pub(super) seen: f64,
    calls: f64,
    bytes: f64,
    /// How many were offered, by [`SampledExecution::time_class`].
    by_time: BTreeMap<u32, f64>,
}

impl Reservoir {
    pub(crate) fn add(&mut self, sampled: &SampledExecution, limits: SampleLimits) {
        if self.offer(sampled) {
            trim(&mut [self], limits);
        }
    }

    /// Adds an execution without its calls.
    pub(crate) fn add_request(&mut self, sampled: &SampledExecution, limits: SampleLimits) {
        let bytes = sampled.execution.call.footprint();
        self.count(0, bytes);
        if self.admits(sampled) {
            let Execution { number, weight, ref call, .. } = *sampled.execution;
            let execution =
                Execution { number, weight, call: call.clone(), children: Vec::new() }.into();
            self.kept.insert(sampled.rank, SampledExecution { execution, bytes, ..*sampled });
            trim(&mut [self], SampleLimits { executions: MAX_REQUESTS, ..limits });
        }
    }

    /// Returns whether the execution is kept, at least until the next [`trim`].
    pub(super) fn offer(&mut self, sampled: &SampledExecution) -> bool {
        self.count(sampled.execution.children.len(), sampled.bytes);
        *self.by_time.entry(sampled.time_class()).or_default() += 1.0;
        self.admits(sampled) && self.kept.insert(sampled.rank, sampled.clone()).is_none()
    }

    /// How many executions each of `drawn` stands for, if `others` stand for themselves alone.
    ///
    /// This is post-stratification by response time: 1.3% of slow executions stay 1.3%, although a
    /// sample of 1,500 may hold 13 or 26 of them.
    pub(super) fn weights(
        &self,
        drawn: &[&SampledExecution],
        others: &[&SampledExecution],
    ) -> Vec<f64> {
        let mut seen = self.by_time.clone();
        for other in others {
            *seen.entry(other.time_class()).or_default() -= 1.0;
        }
        let mut kept: BTreeMap<u32, f64> = BTreeMap::new();
        for one in drawn {
            *kept.entry(one.time_class()).or_default() += 1.0;
        }
        let covered: f64 = kept.keys().map(|class| seen[class]).sum();
        let scale = (self.seen - others.len() as f64) / covered;
        drawn.iter().map(|one| scale * seen[&one.time_class()] / kept[&one.time_class()]).collect()
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &SampledExecution> {
        self.kept.values()
    }

    /// The kept executions, in the order of their hashes.
    pub(crate) fn executions(&self) -> Vec<&Execution> {
        self.kept().map(|sampled| &*sampled.execution).collect()
    }

    fn admits(&self, sampled: &SampledExecution) -> bool {
        self.bound.is_none_or(|bound| sampled.rank < bound)
    }

    fn count(&mut self, calls: usize, bytes: usize) {
        self.seen += 1.0;
        self.calls += calls as f64;
        self.bytes += bytes as f64;
    }
}

/// Shrinks reservoirs until they fit into `limits` together.
///
/// Each gets a number of executions that follows from the mean size of those that it has seen.
/// Counting the sizes of the kept ones instead would let one giant crowd out all others.
pub(super) fn trim(reservoirs: &mut [&mut Reservoir], limits: SampleLimits) {
    let shares = |demand: fn(&Reservoir) -> f64, limit: usize| {
        let demands: Vec<_> = reservoirs.iter().map(|reservoir| demand(reservoir)).collect();
        shares(&demands, limit as f64)
    };
    let executions = shares(|r| r.seen, limits.executions);
    let calls = shares(|r| r.calls, limits.calls);
    let bytes = shares(|r| r.bytes, limits.bytes);
    let enough = shares(|r| r.seen, limits.enough);
    let most = shares(|r| r.bytes, limits.most_bytes());
    for (at, reservoir) in reservoirs.iter_mut().enumerate() {
        let share = executions[at].min(calls[at]).min(bytes[at]).max(enough[at]).min(most[at]);
        let count = ((share * reservoir.seen).round() as usize).max(1);
        while reservoir.kept.len() > count {
            reservoir.bound = reservoir.kept.pop_last().map(|(rank, _)| rank);
        }
    }
}

/// The share of each demand that is met. Half of `limit` is allocated in proportion, so that common
/// paths give precise probabilities. The other half is allocated max-min fairly, so that rare paths
/// stay.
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
