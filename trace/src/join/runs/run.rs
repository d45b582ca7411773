//! What one agent has declared.

use std::collections::{BTreeMap, BTreeSet};

use crate::join::timeline::Timeline;
use crate::record::each_event;
use crate::{Event, Route, Tap};
use seffer_proto::Name;
use seffer_proto::binary::Fault;

#[derive(Default)]
pub(super) struct Run {
    pub(super) id: u64,
    /// The wall time at its clock's zero.
    pub(super) zero: u64,
    pub(super) taps: Vec<Tap>,
    /// With the timeline's numbers for their schemas.
    pub(super) routes: Vec<Route>,
    pub(super) sample_rate: Option<f64>,
    /// The taps that a call passed.
    pub(super) used_taps: BTreeSet<u32>,
}

impl Run {
    pub(super) fn tap_of(&self, route: u32) -> &Tap {
        &self.taps[self.routes[route as usize].tap as usize]
    }

    /// What a message calls it.
    pub(super) fn title(&self) -> String {
        match self.taps.first() {
            Some(tap) => format!("the agent with the tap to {}", tap.callee),
            None => "an agent".to_owned(),
        }
    }

    /// The components that it stands beside, and does not merely call.
    fn hosted(&self) -> BTreeSet<Name> {
        let calls_out = |name: &Name| self.taps.iter().any(|tap| tap.caller.as_ref() == Some(name));
        let entries = self.taps.iter().filter(|tap| tap.caller.is_none() || calls_out(&tap.callee));
        entries.map(|tap| tap.callee.clone()).collect()
    }
}

/// The runs, by id. One whose declarations are missing has no routes.
pub(super) fn all(
    declarations: &BTreeMap<u64, Vec<u8>>,
    timeline: &mut Timeline,
    problems: &mut Vec<String>,
) -> Vec<Run> {
    let mut runs =
        Vec::from_iter(declarations.iter().map(|(&id, records)| read(id, records, timeline)));
    name_replicas(&mut runs);
    let schemas = &timeline.schemas;
    let mut clashes = schemas
        .iter()
        .enumerate()
        .flat_map(|(at, a)| schemas[..at].iter().filter_map(|b| a.clash(b)));
    problems.extend(clashes.next().map(|field| {
        format!("the agents disagree on the field {field}; give all the same schema")
    }));
    runs
}

fn read(id: u64, records: &[u8], timeline: &mut Timeline) -> Run {
    let (mut run, mut schemas) = (Run { id, ..Run::default() }, Vec::new());
    // What follows a fault stays undeclared, and the calls that need it are reported.
    let _ = each_event(records, |event| {
        match event {
            Event::Clock(clock) => run.zero = clock.unix_nanos,
            Event::Schema(schema) => schemas.push(timeline.schema(&schema)),
            Event::Tap(tap) => run.taps.push(tap),
            Event::Sampling { rate } => run.sample_rate = Some(rate),
            Event::Route(mut route) => {
                run.taps.get(route.tap as usize).ok_or(Fault::Invalid)?;
                if let Some(number) = &mut route.schema {
                    *number = *schemas.get(*number as usize).ok_or(Fault::Invalid)?;
                    timeline.schemas[*number as usize]
                        .methods
                        .get(&route.method)
                        .ok_or(Fault::Invalid)?;
                }
                run.routes.push(route);
            }
            _ => {}
        }
        Ok::<_, Fault>(())
    });
    run
}

/// Sidecars share a config, so only their runs tell the replicas of a component apart.
fn name_replicas(runs: &mut [Run]) {
    let hosted = Vec::from_iter(runs.iter().map(Run::hosted));
    for (at, run) in runs.iter_mut().enumerate() {
        let instance = |component: &Name| {
            let hosts = hosted.iter().filter(|names| names.contains(component)).count();
            (hosts > 1 && hosted[at].contains(component))
                .then(|| format!("agent {}", at + 1).into())
        };
        for tap in &mut run.taps {
            tap.instance = tap.instance.take().or_else(|| instance(&tap.callee));
            tap.caller_instance =
                tap.caller_instance.take().or_else(|| instance(tap.caller.as_ref()?));
        }
    }
}
