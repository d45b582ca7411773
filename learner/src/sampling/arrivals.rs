//! Measures the time over which requests arrived, to give their rate.
//!
//! A recording also runs before and after its workload, and may join several runs. So the time is
//! taken from the first request to the last, without a few long pauses.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::execution::{SECOND, meets_any, seconds};

/// A pause lasts at least 2 to the power of this in nanoseconds, which is about a second.
const MIN_PAUSE_LOG2: u32 = 30;
/// A pause is also this many times the mean time between requests. Random arrivals stay below 20.
const PAUSE_FACTOR: f64 = 30.0;
/// With fewer requests between two pauses, the pauses are the usual time between requests.
const FEW_REQUESTS: u64 = 10;
/// More pauses than this are the rhythm of the workload, and count towards its time.
const MAX_PAUSES: u64 = 3;

/// The requests from outside in one recording.
#[derive(Default)]
pub(crate) struct Arrivals {
    requests: u64,
    /// The time from the first start to the last end.
    span: Option<Range<u64>>,
    /// The silences between requests, by the binary logarithm of their length.
    silences: BTreeMap<u32, Silences>,
    /// The silences that meet a gap in the trace. They are no pauses.
    in_gaps: Silences,
    /// The latest second in which a request ended, and how many have ended in it.
    second: u64,
    in_second: u64,
    /// The number of other requests in the same second, summed over all requests.
    neighbours: u64,
}

#[derive(Clone, Copy, Default)]
struct Silences {
    count: u64,
    nanoseconds: u64,
}

impl Silences {
    fn add(&mut self, count: u64, nanoseconds: u64) {
        self.count += count;
        self.nanoseconds += nanoseconds;
    }
}

impl Arrivals {
    /// Requests must come in about the order of their ends, and `gaps` be sorted and disjoint.
    pub(crate) fn add(&mut self, time: Range<u64>, gaps: &[Range<u64>]) {
        self.requests += 1;
        if time.end / SECOND > self.second {
            self.second = time.end / SECOND;
            self.in_second = 0;
        }
        self.neighbours += 2 * self.in_second;
        self.in_second += 1;
        let span = self.span.get_or_insert(time.clone());
        let silence = time.start.saturating_sub(span.end);
        if meets_any(gaps, span.end, time.start) {
            self.in_gaps.add(1, time.end.saturating_sub(span.end));
        } else if let Some(size @ MIN_PAUSE_LOG2..) = silence.checked_ilog2() {
            self.silences.entry(size).or_default().add(1, silence);
        }
        *span = span.start.min(time.start)..span.end.max(time.end);
    }

    /// How many requests each recorded one stands for, if they arrived during the gaps at the same
    /// rate as outside them. This is needed because a damaged trace cannot say how many it lost.
    pub(crate) fn gap_factor(&self) -> f64 {
        let all = self.seconds();
        let outside = self.requests - self.in_gaps.count;
        let time_outside = all - seconds(self.in_gaps.nanoseconds);
        if outside < FEW_REQUESTS || time_outside <= 0.0 {
            return 1.0;
        }
        outside as f64 / time_outside * all / self.requests as f64
    }

    /// The rate that a request met in its second, over the mean rate. It is 1 for steady or random
    /// arrivals, and for too few to tell.
    pub(crate) fn burstiness(&self) -> f64 {
        let met = self.neighbours as f64 / self.requests.max(1) as f64;
        if met < FEW_REQUESTS as f64 { 1.0 } else { met * self.seconds() / self.requests as f64 }
    }

    /// The time from the first request to the last, without the pauses.
    pub(crate) fn seconds(&self) -> f64 {
        let span = self.span.as_ref().map_or(0, |span| span.end - span.start);
        let mut longest = Silences::default();
        let mut pauses = Silences::default();
        for (&size, silences) in self.silences.iter().rev() {
            longest.add(silences.count, silences.nanoseconds);
            let usual = span.saturating_sub(longest.nanoseconds) as f64 / self.requests as f64;
            let is_long = (1_u64 << size) as f64 >= PAUSE_FACTOR * usual;
            if is_long && self.requests >= FEW_REQUESTS * (longest.count + 1) {
                pauses = longest;
            }
        }
        let paused = if pauses.count > MAX_PAUSES { 0 } else { pauses.nanoseconds };
        seconds(span.saturating_sub(paused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The duration and burstiness of bursts of 100 requests in a second, which begin at `starts`.
    fn duration(starts: &[u64]) -> [f64; 2] {
        let mut arrivals = Arrivals::default();
        for start in starts.iter().flat_map(|start| (0..100).map(move |nth| 100 * start + nth)) {
            arrivals.add(start * 10_000_000..(start + 1) * 10_000_000, &[]);
        }
        [arrivals.seconds(), arrivals.burstiness().round()]
    }

    #[test]
    fn a_few_pauses_are_left_out_and_many_are_a_rhythm() {
        assert_eq!(duration(&[5, 6, 7]), [3.0, 1.0]);
        assert_eq!(duration(&[5, 6, 3600, 3660]), [4.0, 1.0]);
        assert_eq!(duration(&[0, 10, 20, 30, 40]), [41.0, 8.0]);
    }

    #[test]
    fn slow_requests_have_no_pauses() {
        let mut arrivals = Arrivals::default();
        for start in (0..50).map(|nth| nth * 60_000_000_000) {
            arrivals.add(start..start + 1_000_000_000, &[]);
        }
        assert_eq!(arrivals.seconds(), 49.0 * 60.0 + 1.0);
    }
}
