//! What each sampled execution lost at limits, and how that is taken out of it.

use std::iter::zip;

use foldhash::HashMap;
use seffer_model::{Distribution, Waiting};
use seffer_proto::{OperationId, Scalar};

use super::limit::{Limit, losses};
use super::pool::Pool;
use super::timeline::Timeline;
use crate::execution::{Execution, seconds};

/// What one execution lost before each of its calls, and before its end.
struct Waits(Vec<Loss>);

/// The nanoseconds that one interval of own time and the call after it have lost.
#[derive(Clone, Copy, Default)]
struct Loss {
    queued: u64,
    /// What it lost on shared cores.
    slowed: u64,
    in_transit: u64,
}

/// The waiting in the executions of one or more components.
#[derive(Default)]
pub(super) struct AllWaits {
    /// Those of the sampled executions, by the numbers of their calls.
    sampled: HashMap<usize, Waits>,
    /// The number of executions that are at hand, and their own seconds without waiting.
    own_times: HashMap<OperationId, (u64, f64)>,
}

impl AllWaits {
    /// Adds the visits of `timeline`, whose operations are positions in `operations`.
    pub(super) fn add<'a>(
        &mut self,
        timeline: &Timeline,
        operations: &[OperationId],
        limit: Option<&Limit>,
        pools: impl Iterator<Item = &'a Pool>,
    ) {
        let mut losses = interval_losses(timeline, limit, pools).into_iter();
        for intervals in timeline.intervals.chunk_by(|a, b| a.visit.number == b.visit.number) {
            let visit = intervals[0].visit;
            let own: Vec<Loss> = losses.by_ref().take(intervals.len()).collect();
            if !visit.is_cut {
                let worked = zip(intervals, &own).map(|(it, loss)| it.nanoseconds() - loss.own());
                let operation = operations[visit.operation as usize].clone();
                let (executions, total) = self.own_times.entry(operation).or_default();
                *executions += 1;
                *total += seconds(worked.sum());
            }
            if visit.is_sampled() {
                self.sampled.insert(visit.number, Waits(own));
            }
        }
    }

    pub(super) fn include(&mut self, other: Self) {
        self.sampled.extend(other.sampled);
        self.own_times.extend(other.own_times);
    }

    /// Takes the waiting out of `executions`, which are a sample of so many `recorded` ones of one
    /// operation, and sums it up. Returns none if nothing was lost.
    pub(super) fn remove(&self, executions: &mut [Execution], recorded: u64) -> Option<Waiting> {
        let take = |execution: &mut Execution| {
            self.sampled
                .get(&execution.call.number)
                .map_or((0.0, 0.0), |it| it.take_from(execution))
        };
        let losses: Vec<(f64, f64)> = executions.iter_mut().map(take).collect();
        let own = |it: &Execution| seconds(it.own_intervals().map(|t| t.end - t.start).sum());
        let own: Vec<f64> = executions.iter().map(own).collect();
        if let Some(&(count, total)) = self.own_times.get(&executions.first()?.call.operation)
            && count == recorded
            && count > executions.len() as u64
        {
            calibrate(executions, &own, total / count as f64);
        }

        let (mut queues, mut slowdowns) = (Vec::new(), Vec::new());
        let (mut lost, mut all) = (0.0, 0.0);
        for (Execution { weight, .. }, ((queued, slowed), own)) in
            zip(&*executions, zip(losses, own))
        {
            queues.push((Scalar::Number(queued), *weight));
            // With these weights, the mean slowdown of the mean own time is the mean loss.
            slowdowns.push((Scalar::Number(slowed / own), weight * own));
            lost += weight * (queued + slowed);
            all += weight;
        }
        let distribution = |values| {
            Distribution::of(values).unwrap_or_else(|| Distribution::certain(Scalar::Number(0.0)))
        };
        (lost > 0.0).then(|| Waiting {
            mean_seconds: lost / all,
            queued: distribution(queues),
            slowdown: distribution(slowdowns),
        })
    }
}

/// Tilts the weights of a sample so that its `own` times have the `true_mean`, since a queue
/// magnifies any error in that. This is the regression estimator of survey sampling.
fn calibrate(executions: &mut [Execution], own: &[f64], true_mean: f64) {
    const MAX_TILT: f64 = 0.5;
    let all: f64 = executions.iter().map(|execution| execution.weight).sum();
    let mean_of = |value: &dyn Fn(f64) -> f64| {
        zip(&*executions, own).map(|(it, &own)| it.weight * value(own)).sum::<f64>() / all
    };
    let mean = mean_of(&|own| own);
    let slope = (true_mean - mean) / mean_of(&|own| (own - mean).powi(2));
    if slope.is_finite() {
        for (execution, own) in zip(executions, own) {
            execution.weight *= 1.0 + (slope * (own - mean)).clamp(-MAX_TILT, MAX_TILT);
        }
    }
}

fn interval_losses<'a>(
    timeline: &Timeline,
    limit: Option<&Limit>,
    pools: impl Iterator<Item = &'a Pool>,
) -> Vec<Loss> {
    let lost = losses(limit, timeline);
    let is_shared = limit.is_some_and(|limit| limit.discipline.is_shared());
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
    all
}

impl Loss {
    /// What the interval of own time has lost.
    fn own(&self) -> u64 {
        self.queued + self.slowed
    }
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
            shift += loss.own();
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
