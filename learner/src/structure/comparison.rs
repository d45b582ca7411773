//! Keeps what the search compared, for `learn --explain`.

use itertools::Itertools;

use super::order::sites;
use super::region::{Candidate, Region};

/// The candidates that competed for some calls of an operation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    /// The operations that are called, as `Service/Method`.
    pub(crate) calls: Vec<String>,
    /// Each candidate in words, with how it fared. The winner comes first, and then the closest.
    pub(crate) candidates: Vec<(String, Outcome)>,
}

/// How a candidate fared. Each number is in bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// It accounts for all calls, at this cost.
    Finished(f64),
    /// It was given up, as its steps, counts and guards alone cost more than this.
    Above(f64),
    /// It was given up, as it took too long to learn.
    OutOfWork,
    /// It was not tried. It would have cost at least this.
    Untried(f64),
}

impl Outcome {
    fn rank(self) -> (u8, u64) {
        match self {
            Self::Finished(bits) => (0, bits as u64),
            Self::Above(_) => (1, 0),
            Self::OutOfWork => (2, 0),
            Self::Untried(bits) => (3, bits as u64),
        }
    }
}

impl Comparison {
    pub(super) fn new(region: &Region, candidates: &[(Candidate, Outcome)], winner: usize) -> Self {
        let events = region.subtraces.iter().flat_map(|trace| &trace.calls);
        let operations = events.map(|event| &event.call.operation).unique();
        let calls = operations.map(|it| format!("{}/{}", it.short_service(), it.short_method()));
        let ranked =
            (0..candidates.len()).sorted_by_key(|&at| (at != winner, candidates[at].1.rank()));
        let described = ranked
            .map(|at| (region.context.spelled_out(describe(&candidates[at].0)), candidates[at].1));
        // Candidates that differ only in how calls are matched to iterations read alike.
        let candidates = described.unique_by(|(text, _)| text.clone()).collect();
        Self { calls: calls.collect(), candidates }
    }
}

pub(super) fn describe(candidate: &Candidate) -> String {
    match candidate {
        Candidate::Loop(candidate) => candidate.to_string(),
        Candidate::Fork(threads) => format!("{} sequences in parallel", threads.len()),
        Candidate::Split(split) => format!("{} call sites", sites(split).len()),
        Candidate::Guarded(_) => "a guard around all of them".to_owned(),
        Candidate::Unordered => "each operation by itself, in no order".to_owned(),
    }
}
