//! What a load has measured.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use seffer_proto::{Name, Status};

use crate::grpc::Ending;

/// The calls that ended after the warm-up.
#[derive(Clone, Debug)]
pub struct Report {
    /// From the end of the warm-up to that of the last call.
    pub elapsed: Duration,
    /// For each workload.
    pub workloads: Vec<Figures>,
}

/// The calls of one workload.
#[derive(Clone, Debug)]
pub struct Figures {
    /// As in `pkg.Service/Method`.
    pub method: Name,
    /// For each error, how many ended with it, and the message of the first.
    pub errors: BTreeMap<Status, (u64, String)>,
    /// Of all calls, in nanoseconds.
    times: Histogram<u64>,
}

impl Report {
    pub(super) fn new<'a>(methods: impl Iterator<Item = &'a Name>) -> Self {
        let figures = |method: &Name| Figures {
            method: method.clone(),
            errors: BTreeMap::new(),
            times: Histogram::new(3).expect("three digits are allowed"),
        };
        Self { elapsed: Duration::ZERO, workloads: methods.map(figures).collect() }
    }

    pub(super) fn add(
        &mut self,
        workload: usize,
        ending: Ending,
        time: Duration,
        elapsed: Duration,
    ) {
        let figures = &mut self.workloads[workload];
        // The histogram grows to hold any time.
        let _ = figures.times.record(time.as_nanos() as u64);
        if ending.status != Status::OK {
            figures.errors.entry(ending.status).or_insert((0, ending.message)).0 += 1;
        }
        self.elapsed = elapsed;
    }
}

impl Figures {
    /// How many have ended.
    pub fn calls(&self) -> u64 {
        self.times.len()
    }

    /// How many have ended with an error.
    pub fn failed(&self) -> u64 {
        self.errors.values().map(|(calls, _)| calls).sum()
    }

    /// Their mean response time, in seconds.
    pub fn mean(&self) -> f64 {
        self.times.mean() / 1e9
    }

    /// The seconds within which this percentage of them ended, to three digits.
    pub fn percentile(&self, percent: f64) -> f64 {
        self.times.value_at_percentile(percent) as f64 / 1e9
    }
}
