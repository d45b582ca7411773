//! What each sampled execution lost at limits, and how that is taken out of it.

use std::iter::zip;

use seffer_model::{Distribution, Waiting};
use seffer_proto::Scalar;

use super::discipline::Discipline;
use super::limit::{Limit, losses};
use super::pool::Pool;
use super::timeline::Timeline;
use crate::execution::{Execution, seconds};

/// What one execution lost before each of its calls, and before its end.
pub(super) struct Waits(Vec<Loss>);

/// The nanoseconds that one interval of own time and the call after it have lost.
#[derive(Clone, Copy, Default)]
struct Loss {
    queued: u64,
    /// What it lost on shared cores.
    slowed: u64,
    in_transit: u64,
}

/// The waits of the sampled executions in `timeline`, by the numbers of their calls.
pub(super) fn of_sampled<'a>(
    timeline: &Timeline,
    limit: Option<&Limit>,
    pools: impl Iterator<Item = &'a Pool>,
) -> Vec<(usize, Waits)> {
    let lost = losses(limit, timeline);
    let is_shared = limit.is_some_and(|limit| limit.discipline == Discipline::SharedCores);
    let loss = |&lost: &u64| {
        let (queued, slowed) = if is_shared { (0, lost) } else { (lost, 0) };
        Loss { queued, slowed, in_transit: 0 }
    };
    let mut all: Vec<Loss> = lost.iter().map(loss).collect();
    for pool in pools {
        for (position, waited) in pool.waits(timeline, &lost) {
            let interval = &timeline.intervals[position];
            let transit = interval.call.map_or(0, |call| call.transit);
            let own = interval.nanoseconds() - lost[position];
            let in_transit = if pool.waits_in_transit {
                waited.min(transit)
            } else {
                waited.saturating_sub(own)
            };
            all[position].in_transit = in_transit;
            all[position].queued += waited - in_transit;
        }
    }
    let mut rest = &all[..];
    let mut waits = Vec::new();
    for intervals in timeline.intervals.chunk_by(|a, b| a.visit.number == b.visit.number) {
        let (visit, own) = (intervals[0].visit, rest.split_off(..intervals.len()));
        if let Some(own) = own.filter(|_| visit.is_sampled()) {
            waits.push((visit.number, Waits(own.to_vec())));
        }
    }
    waits
}

/// Takes their `waits` out of `executions`, and sums them up. Returns none if nothing was lost.
pub(super) fn remove<'a>(
    executions: &mut [Execution],
    waits: impl Fn(&Execution) -> Option<&'a Waits>,
) -> Option<Waiting> {
    let (mut queues, mut slowdowns) = (Vec::new(), Vec::new());
    let (mut lost, mut weight) = (0.0, 0.0);
    for execution in executions {
        let (queued, slowed) = waits(execution).map_or((0.0, 0.0), |it| it.take_from(execution));
        let own = seconds(execution.own_intervals().map(|time| time.end - time.start).sum());
        queues.push((Scalar::Number(queued), execution.weight));
        // With these weights, the mean slowdown of the mean own time is the mean loss.
        slowdowns.push((Scalar::Number(slowed / own), execution.weight * own));
        lost += execution.weight * (queued + slowed);
        weight += execution.weight;
    }
    let distribution = |values| {
        Distribution::of(values).unwrap_or_else(|| Distribution::certain(Scalar::Number(0.0)))
    };
    (lost > 0.0).then(|| Waiting {
        mean_seconds: lost / weight,
        queued: distribution(queues),
        slowdown: distribution(slowdowns),
    })
}

impl Waits {
    /// Moves the calls and the end of `execution` forward. Returns the seconds that it had queued,
    /// and those that it had lost on shared cores.
    fn take_from(&self, execution: &mut Execution) -> (f64, f64) {
        let losses = self.0.iter().copied().chain(std::iter::repeat(Loss::default()));
        let (mut shift, mut busy_until) = (0, 0);
        // Calls that overlap have waited side by side, so only the longest of their waits counts.
        let (mut in_transit, mut longest) = (0, 0);
        for (call, loss) in zip(&mut execution.children, losses) {
            if call.start >= busy_until {
                in_transit += std::mem::take(&mut longest);
            }
            busy_until = busy_until.max(call.end);
            longest = longest.max(loss.in_transit);
            shift += loss.queued + loss.slowed;
            call.start -= shift;
            call.end -= shift;
            call.transit -= loss.in_transit;
        }
        let total = |part: fn(&Loss) -> u64| self.0.iter().map(part).sum::<u64>();
        let (queued, slowed) = (total(|loss| loss.queued), total(|loss| loss.slowed));
        execution.call.end -= queued + slowed;
        (seconds(queued + in_transit + longest), seconds(slowed))
    }
}
