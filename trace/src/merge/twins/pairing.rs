//! Finds each call's twin: by trace id where both have one, and else by time.
//!
//! Matching by time is greedy. Of all pairs that overlap, those with the nearest ends go first:
//!
//! ```text
//! tap     |------ a ------|
//!              |--- b ---|           b and y are nearest, which leaves a and x
//! spans     |---- x ----|
//!               |-- y --|
//! ```

use std::io;

use super::{Pair, Sighting};
use crate::merge::sorter::Sorter;
use crate::merge::summary::{decode, encode};

/// Twins may be this many nanoseconds apart, as some libraries round their times.
const SLACK: u64 = 2_000_000;
/// At most this many calls are matched at once.
const MAX_GROUP: usize = 4096;
/// A call is compared with at most this many that begin after it.
const MAX_NEIGHBOURS: usize = 64;

#[derive(Default)]
pub(super) struct Pairing {
    /// The keys are the operation, the trace id and the start.
    by_trace: Sorter,
    /// The keys are the operation and the start.
    by_time: Sorter,
}

impl Pairing {
    pub(super) fn add(&mut self, operation: usize, call: &Sighting) -> io::Result<()> {
        let write = |out: &mut Vec<u8>| encode(call, out);
        match call.trace_id {
            Some(trace_id) => self.by_trace.push([operation as u64, trace_id, call.start], write),
            None => self.by_time.push([operation as u64, 0, call.start], write),
        }
    }

    /// Passes each pair to `found`, with its operation.
    pub(super) fn finish(
        self,
        mut found: impl FnMut(usize, Pair) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { by_trace, mut by_time } = self;
        each_group(by_trace, |operation, calls, _| {
            let (spans, tapped): (Vec<_>, Vec<_>) =
                calls.iter().copied().partition(|it| it.is_span);
            if spans.len() == tapped.len() {
                for (span, tapped) in spans.into_iter().zip(tapped) {
                    found(operation, Pair { tapped, span })?;
                }
            } else {
                for call in &*calls {
                    by_time.push([operation as u64, 0, call.start], |out| encode(call, out))?;
                }
            }
            calls.clear();
            Ok(())
        })?;
        each_group(by_time, |operation, calls, is_last| {
            // The calls that began last may have their twins among those that are still to come.
            let settled = if is_last { calls.len() } else { calls.len() - MAX_NEIGHBOURS };
            take_nearest(calls, settled).into_iter().try_for_each(|pair| found(operation, pair))
        })
    }
}

/// Passes `visit` the calls whose keys differ only in the start, with their operation. It gets a
/// large group in parts, is told which is the last, and leaves the calls that it wants again.
fn each_group(
    sorter: Sorter,
    mut visit: impl FnMut(usize, &mut Vec<Sighting>, bool) -> io::Result<()>,
) -> io::Result<()> {
    let mut calls = Vec::new();
    let mut group = [0; 2];
    sorter.drain(|[operation, trace_id, _], record| {
        let is_last = group != [operation, trace_id];
        if is_last || calls.len() >= MAX_GROUP {
            visit(group[0] as usize, &mut calls, is_last)?;
        }
        group = [operation, trace_id];
        calls.push(decode(record)?);
        Ok(())
    })?;
    visit(group[0] as usize, &mut calls, true)
}

/// Pairs `calls`, which are sorted by their starts. It takes the first `settled` ones out, and their
/// twins.
fn take_nearest(calls: &mut Vec<Sighting>, settled: usize) -> Vec<Pair> {
    let mut candidates = Vec::new();
    for (first, a) in calls.iter().enumerate() {
        for (second, b) in calls.iter().enumerate().skip(first + 1).take(MAX_NEIGHBOURS) {
            let ids_agree = a.trace_id.zip(b.trace_id).is_none_or(|(a, b)| a == b);
            if a.is_span != b.is_span && ids_agree && b.start <= a.end.saturating_add(SLACK) {
                candidates.push((
                    (b.start - a.start).saturating_add(a.end.abs_diff(b.end)),
                    first,
                    second,
                ));
            }
        }
    }
    candidates.sort_unstable();
    let mut is_paired = vec![false; calls.len()];
    let mut is_left: Vec<_> = (0..calls.len()).map(|at| at >= settled).collect();
    let mut pairs = Vec::new();
    for (_, first, second) in candidates {
        if is_paired[first] || is_paired[second] {
            continue;
        }
        is_paired[first] = true;
        is_paired[second] = true;
        if first < settled {
            is_left[second] = false;
            let [span, tapped] =
                if calls[first].is_span { [first, second] } else { [second, first] };
            pairs.push(Pair { tapped: calls[tapped], span: calls[span] });
        }
    }
    let mut is_left = is_left.into_iter();
    calls.retain(|_| is_left.next().unwrap_or(false));
    pairs
}
