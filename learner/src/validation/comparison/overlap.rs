//! Tests whether the calls that a behaviour runs concurrently still overlap.
//!
//! A replay takes the recorded duration of each call, so it says which calls would overlap in this
//! very execution if the loop or fork were still concurrent.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use seffer_model::{Behaviour, Overlap, Replay};
use seffer_proto::OperationId;

use super::{Deviation, Quantity};
use crate::execution::{Execution, seconds};

/// The share that is assumed where a behaviour has none stored.
const USUAL_SHARE: f64 = 0.5;
/// No stored share is believed beyond this, as a fresh trace may come from a faster machine.
const MOST_RELIABLE: f64 = 0.97;
/// Calls have become sequential if they overlap less than this fraction as often as they did,
const SELDOM: f64 = 0.1;
/// and if luck would give so few overlaps less often than this.
const LUCK: f64 = 0.001;

/// Two operations in sorted order, or one operation and `None` for the reply.
type Pair = (OperationId, Option<OperationId>);

/// For each pair, the number of executions in which the model lets it overlap, and in which it did.
#[derive(Default)]
pub(super) struct Overlaps(BTreeMap<Pair, [u64; 2]>);

impl Overlaps {
    pub(super) fn add(&mut self, replay: &Replay, execution: &Execution) {
        let calls = replay.calls.iter().map(|call| (&call.operation, call.time.clone()));
        let expected = overlapping(calls.collect(), replay.seconds);
        if expected.is_empty() {
            return;
        }
        let since_start = |time: u64| seconds(time.saturating_sub(execution.call.start));
        let calls = execution.children.iter();
        let calls =
            calls.map(|call| (&call.operation, since_start(call.start)..since_start(call.end)));
        let seen = overlapping(calls.collect(), since_start(execution.call.end));
        for pair in expected {
            let [could, did] = self.0.entry((pair.0.clone(), pair.1.cloned())).or_default();
            *could += 1;
            *did += u64::from(seen.contains(&pair));
        }
    }

    /// The shares that a behaviour stores, for a later trace to be compared with.
    pub(super) fn shares(&self) -> Vec<Overlap> {
        let overlap = |((callee, beside), &[could, did]): (&Pair, &[u64; 2])| {
            // Laplace's rule, so that a few executions claim no certainty.
            let share = did as f64 / (could + 1) as f64;
            let share = (share * 100.0).floor() / 100.0;
            Overlap { callee: callee.clone(), beside: beside.clone(), share }
        };
        self.0.iter().map(overlap).collect()
    }

    /// Compares the shares of executions with an overlap. Only a loss can be significant.
    pub(super) fn deviations(
        &self,
        behaviour: &Behaviour,
        judged: u64,
    ) -> Vec<(Quantity, Deviation)> {
        let deviation = |((callee, beside), &[could, did]): (&Pair, &[u64; 2])| {
            let mut stored = behaviour.overlaps.iter();
            let stored = stored.find(|known| known.callee == *callee && known.beside == *beside);
            let expected = stored.map_or(USUAL_SHARE, |known| known.share);
            let seen = did as f64 / could as f64;
            let enough =
                (libm::log(LUCK) / libm::log(1.0 - expected.min(MOST_RELIABLE))).abs().ceil();
            let is_lost = seen < SELDOM * expected && (could - did) as f64 >= enough;
            let is_open = did == 0 && expected >= USUAL_SHARE;
            let deviation = Deviation {
                contradictions: if is_lost { could - did } else { 0 },
                needed: Some(if is_open { (enough as u64 * judged).div_ceil(could) } else { 1 }),
                ..Deviation::of_means(expected, seen, f64::INFINITY, 0.0)
            };
            (Quantity::Overlap(callee.clone(), beside.clone()), deviation)
        };
        self.0.iter().map(deviation).collect()
    }
}

/// The pairs among `calls` that overlap, and the calls that outlast a reply at `replied`.
fn overlapping(
    mut calls: Vec<(&OperationId, Range<f64>)>,
    replied: f64,
) -> BTreeSet<(&OperationId, Option<&OperationId>)> {
    /// Sums of the same times differ by less than this, in seconds.
    const ROUNDING: f64 = 1e-8;
    calls.sort_by(|a, b| a.1.start.total_cmp(&b.1.start));
    let mut pairs = BTreeSet::new();
    let mut open_until: BTreeMap<&OperationId, f64> = BTreeMap::new();
    for (callee, time) in calls {
        open_until.retain(|_, end| *end > time.start + ROUNDING);
        pairs.extend(open_until.keys().map(|&other| (callee.min(other), Some(callee.max(other)))));
        if time.end > replied + ROUNDING {
            pairs.insert((callee, None));
        }
        let end = open_until.entry(callee).or_default();
        *end = end.max(time.end);
    }
    pairs
}
