//! Finds a warm-up: the first executions, if a step was much slower in them than later on.
//!
//! The test is a cumulative sum (CUSUM). Each slow execution adds its surprise, every execution
//! subtracts a constant, and the warm-up ends where the sum peaks.

use std::collections::BTreeMap;

use super::tail::surprise;
use super::{LEAST_DELAY, OwnTime, median};

/// With fewer executions than this, the usual time is not known.
const FEW_EXECUTIONS: usize = 30;
/// A cold execution takes at least this many times the usual time.
const SLOW: f64 = 2.0;
/// Each execution subtracts this from the sum. By chance, a surprise is 1 on average.
const DRIFT: f64 = 2.0;
/// The sum has to exceed this, which it does by chance in fewer than 2 of 1,000 steps.
const THRESHOLD: f64 = 6.0;
/// A surprise is capped, so that one stall does not make a warm-up of all executions before it.
const MAX_SURPRISE: f64 = 10.0;
/// This many executions after a warm-up must mostly be back to normal.
const AFTERMATH: usize = 7;

/// The rows of the warm-up, in their order.
pub(super) fn find(times: &[OwnTime]) -> Vec<OwnTime> {
    let mut totals: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for time in times {
        let (seconds, usual) = totals.entry(time.execution).or_default();
        *seconds += time.seconds;
        *usual += time.usual;
    }
    let factors: Vec<f64> =
        totals.values().map(|(seconds, usual)| (seconds / usual).max(f64::EPSILON)).collect();
    let Some(&first_warm) = length(&factors).and_then(|length| totals.keys().nth(length)) else {
        return Vec::new();
    };
    let mut cold = times.to_vec();
    cold.retain(|time| time.execution < first_warm);
    if cold.iter().map(OwnTime::delay).sum::<f64>() < LEAST_DELAY {
        cold.clear();
    }
    cold
}

/// The number of executions in the warm-up, given each one's time over the usual. A warm-up ends
/// within the first third.
fn length(factors: &[f64]) -> Option<usize> {
    if factors.len() < FEW_EXECUTIONS {
        return None;
    }
    let mut later = factors[factors.len() / 3..].to_vec();
    later.sort_by(|a, b| b.total_cmp(a));
    let limit = SLOW * later[later.len() / 2].max(1.0);

    let mut evidence = 0.0;
    let mut slow = 0;
    let mut best = (THRESHOLD, None);
    for (&factor, length) in factors[..factors.len() / 3].iter().zip(1..) {
        evidence -= DRIFT;
        if factor >= limit {
            evidence += surprise(&later, factor).min(MAX_SURPRISE);
            slow += 1;
        }
        if evidence > best.0 && 2 * slow > length {
            best = (evidence, Some(length));
        }
    }
    // A slow start that goes on is another level of load.
    let goes_on = |length: usize| {
        let next = factors[length..].iter().take(AFTERMATH).copied();
        length + AFTERMATH > factors.len() / 3 && median(next) >= limit
    };
    best.1.filter(|&length| !goes_on(length))
}
