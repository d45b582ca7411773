//! The time over which requests arrived, which their rate is taken over.
//!
//! A recording also runs before and after its workload, and may join several sittings. So the time
//! runs from the first request to the last, without a few long pauses.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::execution::seconds;

/// A silence is a pause if it has this binary logarithm in nanoseconds (about a second) or more,
const LEAST_PAUSE: u32 = 30;
/// and is so many times the mean time between requests. Random arrivals stay below 20 times.
const LONG: f64 = 30.0;
/// With fewer requests between two pauses, the pauses are the usual time between requests.
const FEW_REQUESTS: u64 = 10;
/// More pauses than this are the rhythm of the workload, and count towards its time.
const MAX_PAUSES: u64 = 3;
const SECOND: u64 = 1_000_000_000;

/// The requests from outside in one recording.
#[derive(Default)]
pub(crate) struct Arrivals {
    requests: u64,
    /// From the first start to the last end.
    span: Option<Range<u64>>,
    /// The number and total length of the silences, by the binary logarithm of their length.
    silences: BTreeMap<u32, (u64, u64)>,
    /// Likewise for those that meet a gap in the trace. They are no pauses.
    in_gaps: (u64, u64),
    /// The latest second, and the requests so far that ended in it.
    second: (u64, u64),
    /// For each request, the others in its second.
    neighbours: u64,
}

impl Arrivals {
    /// Requests come in about the order of their ends. `gaps` are in order, and apart.
    pub(crate) fn add(&mut self, time: Range<u64>, gaps: &[Range<u64>]) {
        self.requests += 1;
        if time.end / SECOND > self.second.0 {
            self.second = (time.end / SECOND, 0);
        }
        self.neighbours += 2 * self.second.1;
        self.second.1 += 1;
        let span = self.span.get_or_insert(time.clone());
        let silence = time.start.saturating_sub(span.end);
        let next_gap = gaps.get(gaps.partition_point(|gap| gap.end < span.end));
        if next_gap.is_some_and(|gap| gap.start <= time.start) {
            self.in_gaps = (self.in_gaps.0 + 1, self.in_gaps.1 + time.end.saturating_sub(span.end));
        } else if let Some(size @ LEAST_PAUSE..) = silence.checked_ilog2() {
            let (count, length) = self.silences.entry(size).or_default();
            (*count, *length) = (*count + 1, *length + silence);
        }
        *span = span.start.min(time.start)..span.end.max(time.end);
    }

    /// How many requests each recorded one stands for, if they came in the gaps as they did outside.
    /// A damaged trace cannot say how many it lost.
    pub(crate) fn gap_factor(&self) -> f64 {
        let (all, outside) = (self.seconds(), self.requests - self.in_gaps.0);
        let time_outside = all - seconds(self.in_gaps.1);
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

    pub(crate) fn seconds(&self) -> f64 {
        let span = self.span.as_ref().map_or(0, |span| span.end - span.start);
        let (mut count, mut length, mut pauses) = (0, 0, (0, 0));
        for (&size, silences) in self.silences.iter().rev() {
            (count, length) = (count + silences.0, length + silences.1);
            let usual = span.saturating_sub(length) as f64 / self.requests as f64;
            if (1_u64 << size) as f64 >= LONG * usual && self.requests >= FEW_REQUESTS * (count + 1)
            {
                pauses = (count, length);
            }
        }
        let (count, length) = pauses;
        seconds(if count > MAX_PAUSES { span } else { span.saturating_sub(length) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bursts of 100 requests in a second, which begin at these seconds.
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
