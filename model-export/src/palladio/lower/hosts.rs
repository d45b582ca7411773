//! Gives each component a host. Its cores are the replicas of the host's processor.

use std::collections::BTreeMap;

use seffer_model::Model;

use super::resources::Limits;
use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::ir::{ActionKind, Component, Host, Resource, Seffs, walk};
use crate::palladio::stoex::short;

/// A resource without a limit has at least this many replicas. More would slow the simulators, which
/// visit every replica at each demand.
const MIN_UNLIMITED: f64 = 1024.0;
const MAX_UNLIMITED: f64 = 1_048_576.0;
/// It has this many times as many replicas as the recording had requests open, on average.
const HEADROOM: f64 = 32.0;

/// Makes a host for each component that is no copy.
pub(super) fn hosts(
    model: &Model,
    limits: &Limits,
    seffs: &Seffs,
    assumptions: &mut Assumptions,
) -> BTreeMap<Component, Host> {
    let open: f64 = model.behaviours.iter().map(|it| it.outside_rate * it.mean_seconds).sum();
    let unlimited = (HEADROOM * open).clamp(MIN_UNLIMITED, MAX_UNLIMITED) as u32;
    let unlimited = unlimited.next_power_of_two();
    let uses_cpu =
        |it: &ActionKind| matches!(it, ActionKind::Demand { resource: Resource::Cpu, .. });
    let mut hosts = BTreeMap::new();
    for (seff, actions) in seffs {
        let name = seff.component.recorded_name();
        let cores = name.and_then(|name| limits.cores(name));
        let host = hosts.entry(seff.component.original()).or_insert(host(cores, unlimited));
        let Some(name) = name else { continue };
        if host.speed != 1.0 {
            assumptions.add_for(Assumption::PartOfCore, name);
        }
        if !host.is_limited && walk(actions).any(uses_cpu) {
            assumptions.add_for(Assumption::UnknownCores(unlimited), name);
        }
    }
    hosts
}

/// A quota may give a part of a core. Whole cores of another speed then have the same capacity.
fn host(cores: Option<f64>, unlimited: u32) -> Host {
    let capacity = cores.unwrap_or(unlimited.into());
    let whole = capacity.round().max(1.0);
    Host {
        cores: whole as u32,
        speed: short(capacity / whole),
        is_limited: cores.is_some(),
        delays: unlimited,
    }
}
