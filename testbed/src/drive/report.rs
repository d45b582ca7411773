//! What a load has measured.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use seffer_proto::{Name, Status};

use crate::channel::CallResult;

/// The calls that began after the warm-up and have ended.
#[derive(Clone, Debug)]
pub struct Report {
    /// The time from the end of the warm-up to the end of the last call.
    pub elapsed: Duration,
    /// The statistics of each workload, in the config's order.
    pub workloads: Vec<Statistics>,
    /// The calls that were answered while measuring lasted, whenever they began.
    pub(super) served: u64,
}

/// The response times and errors of one workload.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// The method, as in `pkg.Service/Method`.
    pub method: Name,
    /// For each error status, how many calls ended with it, and the message of the first.
    pub errors: BTreeMap<Status, (u64, String)>,
    nanoseconds: Histogram<u64>,
}

impl Report {
    pub(super) fn new(methods: impl Iterator<Item = Name>) -> Self {
        let workloads = methods.map(Statistics::new).collect();
        Self { elapsed: Duration::ZERO, workloads, served: 0 }
    }

    /// The statistics of all workloads together, without a method.
    pub fn total(&self) -> Statistics {
        let mut total = Statistics::new("".into());
        for Statistics { errors, nanoseconds, .. } in &self.workloads {
            // This cannot fail, because the histogram grows to hold any time.
            let _ = total.nanoseconds.add(nanoseconds);
            for (status, (calls, message)) in errors {
                total.errors.entry(*status).or_insert((0, message.clone())).0 += calls;
            }
        }
        total
    }
}

impl Statistics {
    fn new(method: Name) -> Self {
        let nanoseconds = Histogram::new(3).expect("three digits are allowed");
        Self { method, errors: BTreeMap::new(), nanoseconds }
    }

    pub(super) fn add(&mut self, result: CallResult, time: Duration) {
        // This cannot fail, because the histogram grows to hold any time.
        let _ = self.nanoseconds.record(time.as_nanos() as u64);
        if !result.status.is_ok() {
            self.errors.entry(result.status).or_insert((0, result.message)).0 += 1;
        }
    }

    /// How many calls have ended.
    pub fn calls(&self) -> u64 {
        self.nanoseconds.len()
    }

    /// How many calls have ended with an error.
    pub fn failed(&self) -> u64 {
        self.errors.values().map(|(calls, _)| calls).sum()
    }

    /// The mean response time in seconds.
    pub fn mean(&self) -> f64 {
        self.nanoseconds.mean() / 1e9
    }

    /// The seconds within which this percentage of the calls ended, to three digits.
    pub fn percentile(&self, percent: f64) -> f64 {
        self.nanoseconds.value_at_percentile(percent) as f64 / 1e9
    }
}
