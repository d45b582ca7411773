//! The doubts that touch only a prediction of load.

use std::collections::BTreeSet;

use seffer_proto::Name;

use super::mix::Mix;
use super::{Bound, Limit, LoadedTimes, Resource};
use crate::schedule::{Station, Usage};
use crate::units::{count, number, percent};
use crate::{Model, Question};

/// The doubts of another operation are passed on if it has this share of the time of all requests.
const MIN_TIME_SHARE: f64 = 0.1;
/// Background traffic is mentioned if it takes this share of a component's workers or cores.
const MIN_BACKGROUND_SHARE: f64 = 0.05;
/// A limit that was not seen would matter if this share of executions met it.
const OFTEN_CROWDED: f64 = 0.25;
/// From this share of one core on, it matters whether a component can use another.
const BUSY_CORE: f64 = 0.5;
/// A closed loop's rate may pass the greatest by this factor through chance.
const OVERRUN: f64 = 1.1;
/// Queues need about this many requests to show their usual lengths.
const FEW_REQUESTS: usize = 1000;

/// The doubts that hold at any load.
pub(super) fn about_mix(model: &Model, mix: &Mix, seed: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut times = vec![0.0; mix.operations.len()];
    for entry in &mix.entries {
        times[entry.operation] += entry.weight * entry.plan.seconds;
    }
    let all: f64 = times.iter().sum();
    for (operation, time) in mix.operations.iter().zip(times).skip(1) {
        let question = Question { seed, means_only: true, ..Question::new(operation.clone()) };
        if time >= MIN_TIME_SHARE * all
            && model.predict(&question).is_ok_and(|answer| !answer.warnings.is_empty())
        {
            warnings.push(format!(
                "{} makes {} of the load and has doubts of its own; predict it to see them",
                model.abbreviated_label(operation),
                percent(time / all)
            ));
        }
    }

    let limits = &mix.stations.limits;
    let reached: BTreeSet<&Name> = limits.iter().map(|limit| &limit.component).collect();
    for component in reached.into_iter().filter_map(|name| model.component(name)) {
        let doubts = component.doubts.iter();
        warnings.extend(doubts.map(|doubt| format!("{}: {doubt}", component.name)));
    }
    for limit in limits.iter().filter(|it| !matches!(it.resource, Resource::Connections(_))) {
        let own = model.background.iter().filter(|it| it.operation.component == limit.component);
        let at_once =
            own.filter_map(|it| Some(it.rate * model.behaviour(&it.operation)?.mean_seconds));
        let share = at_once.sum::<f64>() / limit.total();
        if share >= MIN_BACKGROUND_SHARE {
            warnings.push(format!(
                "background traffic is left out, and may take {} of what {} has ({limit})",
                percent(share.min(1.0)),
                limit.component
            ));
        }
    }
    warnings
}

/// A warning if components without a known limit would run more executions than they were seen to.
pub(super) fn beyond_recording(mix: &Mix, stations: &[Station], usage: &[Usage]) -> Option<String> {
    let mut beyond = Vec::new();
    for ((limit, station), usage) in mix.stations.limits.iter().zip(stations).zip(usage) {
        if usage.crowded >= OFTEN_CROWDED {
            beyond.push(format!("{} (seen up to {})", limit.component, station.crowd));
        }
    }
    if beyond.is_empty() {
        return None;
    }
    Some(format!(
        "more executions would run at a time than the recording showed, so a limit may be missing \
         in {}; record at a higher rate, or give it with --set 'workers(COMPONENT)=N'",
        beyond.join(", ")
    ))
}

/// The rate at which each component would fill one core, if it has not shown at the `recorded` rate
/// that it can use a second.
pub(super) fn single_core_bounds(model: &Model, mix: &Mix, recorded: f64) -> Vec<Bound> {
    let is_unproven = |limit: &Limit| {
        let has_seen_cores = model.component(&limit.component).is_some_and(|it| it.cores.is_some());
        limit.resource == Resource::Cores && limit.size > 1.0 && !has_seen_cores
    };
    let demands = mix.stations.limits.iter().zip(mix.demands()).filter(|(it, _)| is_unproven(it));
    let bounds = demands.map(|(limit, seconds)| Bound {
        rate: f64::from(limit.replicas) / seconds,
        limit: limit.clone(),
    });
    bounds.filter(|bound| recorded < bound.rate).collect()
}

/// A warning if `rate` comes near such a `bound`.
pub(super) fn about_threads(bound: &Bound, rate: f64) -> Option<String> {
    let name = &bound.limit.component;
    (rate >= BUSY_CORE * bound.rate).then(|| {
        format!(
            "{name} was not seen to need a second core; if it has a single thread, it takes at most \
             {} a second, so try --set 'cores({name})=1'",
            number(bound.rate)
        )
    })
}

/// A warning if a closed loop passes the `greatest` rate, as it does not wait for all its calls.
pub(super) fn about_backlog(greatest: &Bound, rate: f64) -> Option<String> {
    (rate > OVERRUN * greatest.rate).then(|| {
        format!(
            "the users do not wait for {}, so its queue grows without end, and this rate cannot last",
            greatest.limit.component
        )
    })
}

/// A warning if the `times` of this many simulated `requests` say little.
pub(super) fn about_precision(times: &LoadedTimes, requests: usize) -> Option<String> {
    if requests < FEW_REQUESTS {
        return Some(format!(
            "only {} of this size and share could be simulated, so their waiting is a rough figure",
            count(requests as u64, "request")
        ));
    }
    let text = "this rate is so near the greatest that the times could be any amount longer";
    times.mean.high.is_infinite().then(|| text.to_owned())
}
