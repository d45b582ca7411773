//! Finds the calls that a timer made, and that time alone would give to whatever was running.

use std::collections::{BTreeSet, HashMap, HashSet};

use seffer_proto::{Aspect, Call, OperationId, Recording};

use super::Cause;
use super::running::{Replica, calling, serving};
use super::standing::span;

/// Fewer calls than this while nothing runs say nothing about a rate.
const OFTEN: usize = 3;
/// Fewer calls than this say nothing about a rhythm.
const BEATS: usize = 12;

/// Calls of one operation by one replica: all of them, or those of one request size. A poll
/// always has the same size, which tells it from other calls of its operation.
type Kind<'a> = (Replica<'a>, &'a OperationId, Option<u64>);

fn kinds(call: &Call) -> impl Iterator<Item = Kind<'_>> {
    let size = (!call.dropped).then(|| Some(call.request.aspect(Aspect::Size).number() as u64));
    let sizes = [None].into_iter().chain(size);
    sizes.filter_map(move |size| Some((calling(call)?, &call.operation, size)))
}

/// The calls of one kind that came without context.
#[derive(Default)]
struct Series<'a> {
    /// By start, dropped ones too.
    all: Vec<&'a Call>,
    idle: usize,
    /// By the operation that time gave them to, with its execution.
    busy: HashMap<&'a OperationId, Vec<(&'a Call, &'a Call)>>,
}

/// The time in which at least one of some calls was running.
#[derive(Default)]
struct Busy {
    total: u64,
    until: u64,
    calls: usize,
}

#[derive(Default)]
struct Census<'a> {
    series: HashMap<Kind<'a>, Series<'a>>,
    replicas: HashMap<Replica<'a>, Busy>,
    /// Of the executions that were kept.
    operations: HashMap<(Replica<'a>, &'a OperationId), Busy>,
}

/// Takes back the calls that time gave to an execution, where a timer explains them.
pub(super) fn reclaim(recording: &Recording, causes: &mut [Cause]) {
    let calls = &recording.calls;
    let (census, span) = (Census::of(calls, causes), span(calls));
    let mut timers = HashSet::new();
    for (kind, series) in census.series.iter().filter(|(_, series)| !series.busy.is_empty()) {
        let idle_time = span.saturating_sub(census.replicas[&kind.0].total).max(1) as f64;
        let idle_rate = series.idle as f64 / recording.sample_rate.unwrap_or(1.0) / idle_time;
        let keeps_time = series.keeps_time(idle_time / span as f64);
        for (parent, seen) in &series.busy {
            let (busy, seen) = (&census.operations[&(kind.0, *parent)], seen.len() as f64);
            let per_execution = seen / busy.calls as f64;
            // A few coincidences are likelier than a rare branch that looks just like the timer.
            let luck = if per_execution < 0.25 { 6.0 } else { 2.0 };
            let as_when_idle = seen <= 3.0 * idle_rate * busy.total as f64 + luck;
            // Steady requests that each make one call keep time too.
            let is_one_each = (per_execution - 1.0).abs() < 0.15;
            if series.idle >= OFTEN && as_when_idle || keeps_time && !is_one_each {
                timers.insert((*kind, *parent));
            }
        }
    }
    for (call, cause) in calls.iter().zip(causes) {
        let parent = by_time(calls, *cause).map(|parent| &parent.operation);
        if parent.is_some_and(|parent| kinds(call).any(|kind| timers.contains(&(kind, parent)))) {
            *cause = Cause::Background;
        }
    }
}

/// The operations that never get context from a component that otherwise sends it, each behind
/// an operation that time gave it to. An irregular timer would look like this.
pub(crate) fn strays(calls: &[Call], causes: &[Cause]) -> BTreeSet<(OperationId, OperationId)> {
    let with_context = calls.iter().zip(causes).filter(|(_, c)| matches!(c, Cause::Context(_)));
    let traced: HashSet<_> = with_context.map(|(c, _)| (&c.caller, &c.operation)).collect();
    let senders: HashSet<_> = traced.iter().map(|(caller, _)| *caller).collect();
    let strays = calls.iter().zip(causes).filter_map(|(call, cause)| {
        let is_stray =
            senders.contains(&call.caller) && !traced.contains(&(&call.caller, &call.operation));
        let parent = by_time(calls, *cause).filter(|_| is_stray)?;
        Some((parent.operation.clone(), call.operation.clone()))
    });
    strays.collect()
}

/// The kept execution that time gave a call to.
fn by_time(calls: &[Call], cause: Cause) -> Option<&Call> {
    let parent = cause.parent().filter(|_| !matches!(cause, Cause::Context(_)));
    parent.map(|at| &calls[at]).filter(|parent| !parent.dropped)
}

impl<'a> Census<'a> {
    fn of(calls: &'a [Call], causes: &[Cause]) -> Self {
        let mut census = Self::default();
        for (call, &cause) in calls.iter().zip(causes).filter(|(_, c)| **c != Cause::Standing) {
            census.replicas.entry(serving(call)).or_default().add(call);
            if !call.dropped {
                census.operations.entry((serving(call), &call.operation)).or_default().add(call);
            }
            if matches!(cause, Cause::Context(_)) || call.dropped && call.parent.is_some() {
                continue;
            }
            for kind in kinds(call) {
                let series = census.series.entry(kind).or_default();
                series.all.push(call);
                series.idle += usize::from(cause == Cause::Background);
                if let Some(parent) = by_time(calls, cause) {
                    series.busy.entry(&parent.operation).or_default().push((call, parent));
                }
            }
        }
        census
    }
}

impl Series<'_> {
    /// Whether short calls come at a steady period, whatever the executions are doing. This tells
    /// a timer in a component that is seldom idle.
    fn keeps_time(&self, idle_share: f64) -> bool {
        if self.all.len() < BEATS {
            return false;
        }
        let gaps = sorted(self.all.windows(2).map(|pair| (pair[1].start - pair[0].start) as f64));
        let durations = sorted(self.all.iter().map(|c| c.end.saturating_sub(c.start) as f64));
        let period = gaps[gaps.len() / 2];
        let on_time = gaps.iter().filter(|gap| (*gap / period - 1.0).abs() <= 0.25).count();

        // An execution makes its first call at its own pace; a timer's falls anywhere.
        let busy = || self.busy.values().flatten();
        let phases = sorted(busy().filter_map(|(call, parent)| {
            let offset = (call.start - parent.start) as f64;
            (offset < period).then(|| offset / period.min((parent.end - parent.start) as f64))
        }));
        let quartile = |nth: usize| phases[nth * (phases.len() - 1) / 4];
        let expected_idle = idle_share * (self.idle + busy().count()) as f64;

        on_time as f64 >= 0.85 * gaps.len() as f64
            && durations[durations.len() / 2] < period / 2.0
            && phases.len() >= 5
            && quartile(3) - quartile(1) >= 0.25
            && (self.idle + OFTEN) as f64 >= expected_idle / 2.0
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

impl Busy {
    /// Calls must come by start.
    fn add(&mut self, call: &Call) {
        self.total += call.end.saturating_sub(call.start.max(self.until));
        self.until = self.until.max(call.end);
        self.calls += 1;
    }
}
