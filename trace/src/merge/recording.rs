//! The clock, taps and routes that each recording has declared.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::Name;
use seffer_proto::binary::DecodeError;

use super::timeline::Timeline;
use crate::file::record::each_event;
use crate::{Event, Route, Tap};

#[derive(Default)]
pub(super) struct RecordingInfo {
    pub(super) id: u64,
    /// The wall time at the zero of the recording's clock.
    pub(super) zero: u64,
    pub(super) taps: Vec<Tap>,
    /// The routes, which refer to their schemas by the timeline's numbers.
    pub(super) routes: Vec<Route>,
    pub(super) sample_rate: Option<f64>,
    /// The numbers of the taps that saw a call.
    pub(super) used_taps: BTreeSet<u32>,
}

impl RecordingInfo {
    pub(super) fn tap_of(&self, route: u32) -> &Tap {
        &self.taps[self.routes[route as usize].tap as usize]
    }

    pub(super) fn used_taps(&self) -> impl Iterator<Item = &Tap> {
        self.used_taps.iter().map(|&tap| &self.taps[tap as usize])
    }

    pub(super) fn describe_agent(&self) -> String {
        match self.taps.first() {
            Some(tap) => format!("the agent with the tap to {}", tap.callee),
            None => "an agent".to_owned(),
        }
    }

    /// The components that the agent runs beside, as opposed to those that it only sees called.
    fn hosted(&self) -> BTreeSet<Name> {
        let calls_out = |name: &Name| self.taps.iter().any(|tap| tap.caller.as_ref() == Some(name));
        let entries = self.taps.iter().filter(|tap| tap.caller.is_none() || calls_out(&tap.callee));
        entries.map(|tap| tap.callee.clone()).collect()
    }
}

/// Returns the recordings in the order of their ids. One without declarations has no routes.
pub(super) fn declare_all(
    declarations: &BTreeMap<u64, Vec<u8>>,
    timeline: &mut Timeline,
) -> Vec<RecordingInfo> {
    let mut recordings: Vec<_> =
        declarations.iter().map(|(&id, records)| read(id, records, timeline)).collect();
    name_replicas(&mut recordings);
    let schemas = &timeline.schemas;
    let clash =
        |at: usize| schemas[..at].iter().find_map(|earlier| schemas[at].conflicting_field(earlier));
    if let Some(field) = (0..schemas.len()).find_map(clash) {
        timeline
            .warn(format!("the agents disagree on the field {field}; give all the same schema"));
    }
    recordings
}

fn read(id: u64, records: &[u8], timeline: &mut Timeline) -> RecordingInfo {
    let mut recording = RecordingInfo { id, ..RecordingInfo::default() };
    let mut schemas = Vec::new();
    let mut names = BTreeMap::new();
    // Declarations after an invalid one are ignored, and the calls that need them are reported.
    let _ = each_event(records, |event| {
        match event {
            Event::Clock(clock) => recording.zero = clock.unix_nanos,
            Event::Schema(schema) => schemas.push(timeline.schema(&schema)),
            Event::Tap(tap) => recording.taps.push(tap),
            Event::Name { alias, name } => {
                names.insert(alias, name);
            }
            Event::Problem(problem) => timeline.problems.push(problem),
            Event::Sampling { rate } => recording.sample_rate = Some(rate),
            Event::Route(mut route) => {
                recording.taps.get(route.tap as usize).ok_or(DecodeError::Invalid)?;
                if let Some(number) = &mut route.schema {
                    *number = *schemas.get(*number as usize).ok_or(DecodeError::Invalid)?;
                    let schema = &timeline.schemas[*number as usize];
                    schema.methods.get(&route.method).ok_or(DecodeError::Invalid)?;
                }
                recording.routes.push(route);
            }
            _ => {}
        }
        Ok::<_, DecodeError>(())
    });
    // Two agents know that they saw the same call only by the final name of its route.
    for route in &mut recording.routes {
        if let Some(name) = route.alias.and_then(|alias| names.get(&alias)) {
            route.method = name.clone();
            route.alias = None;
        }
    }
    timeline.names.append(&mut names);
    recording
}

/// Sidecars share a config, so only their recordings tell the replicas of a component apart.
fn name_replicas(recordings: &mut [RecordingInfo]) {
    let hosted: Vec<_> = recordings.iter().map(RecordingInfo::hosted).collect();
    for (at, recording) in recordings.iter_mut().enumerate() {
        let instance = |component: &Name| {
            let hosts = hosted.iter().filter(|names| names.contains(component)).count();
            (hosts > 1 && hosted[at].contains(component))
                .then(|| format!("agent {}", at + 1).into())
        };
        for tap in &mut recording.taps {
            tap.instance = tap.instance.take().or_else(|| instance(&tap.callee));
            tap.caller_instance =
                tap.caller_instance.take().or_else(|| instance(tap.caller.as_ref()?));
        }
    }
}
