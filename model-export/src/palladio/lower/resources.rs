//! Turns the limits of components into PCM's resources.
//!
//! Workers and connections are passive resources, which a SEFF acquires and releases. Cores are the
//! replicas of a host's processor. The replicas of a component share one of each.

use std::collections::BTreeMap;

use seffer_model::Model;
use seffer_proto::Name;

use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::ir::{
    ActionKind, Component, Host, Id, PassiveResource, Resource, SeffAction, Seffs, walk,
};
use crate::palladio::stoex::{MAX_COUNT, short};

/// A resource without a limit has at least this many replicas. More would slow the simulators, which
/// visit every replica at each demand.
const MIN_UNLIMITED: f64 = 1024.0;
const MAX_UNLIMITED: f64 = 1_048_576.0;
/// It has this many times as many replicas as the recording had requests open, on average.
const HEADROOM: f64 = 32.0;

pub(super) struct Limits<'m>(BTreeMap<&'m Name, &'m seffer_model::Component>);

impl<'m> Limits<'m> {
    pub(super) fn of(model: &'m Model) -> Self {
        Self(model.components.iter().map(|component| (&component.name, component)).collect())
    }

    pub(super) fn get(&self, component: &Name) -> Option<&'m seffer_model::Component> {
        self.0.get(component).copied()
    }

    pub(super) fn workers(&self, component: &Name) -> Option<PassiveResource> {
        let capacity = self.in_all_replicas(component, |it| it.workers)?;
        Some(PassiveResource { callee: None, capacity })
    }

    pub(super) fn connections(&self, caller: &Name, callee: &Name) -> Option<PassiveResource> {
        let capacity = self.in_all_replicas(caller, |it| {
            it.pools.iter().find(|pool| pool.callee == *callee).map(|pool| pool.connections)
        })?;
        Some(PassiveResource { callee: Some(callee.clone()), capacity })
    }

    /// Returns the cores that queueing showed, or else those that the process may use.
    fn cores(&self, component: &Name) -> Option<f64> {
        let component = self.get(component)?;
        let cores = component.cores.map(f64::from).or(component.available_cores)?;
        Some((cores * f64::from(component.replicas)).min(MAX_COUNT))
    }

    fn in_all_replicas(
        &self,
        component: &Name,
        limit: impl Fn(&seffer_model::Component) -> Option<u32>,
    ) -> Option<u32> {
        let component = self.get(component)?;
        Some(limit(component)?.saturating_mul(component.replicas).min(MAX_COUNT as u32))
    }

    /// Makes a host for each component that is no copy.
    pub(super) fn hosts(
        &self,
        model: &Model,
        seffs: &Seffs,
        assumptions: &mut Assumptions,
    ) -> BTreeMap<Component, Host> {
        let open: f64 = model.behaviours.iter().map(|it| it.outside_rate * it.mean_seconds).sum();
        let unlimited = (HEADROOM * open).clamp(MIN_UNLIMITED, MAX_UNLIMITED) as u32;
        let unlimited = unlimited.next_power_of_two();
        let mut hosts = BTreeMap::new();
        for (seff, actions) in seffs {
            let owner = seff.component.original();
            let name = owner.recorded_name().cloned();
            let cores = name.as_ref().and_then(|name| self.cores(name));
            let host = hosts.entry(owner).or_insert_with(|| idle_host(cores));
            if let Some(name) = name.as_ref().filter(|_| host.speed != 1.0) {
                assumptions.add_for(Assumption::PartOfCore, name);
            }
            for action in walk(actions) {
                match (action, &name) {
                    (ActionKind::Demand { resource: Resource::Delay, .. }, _) => {
                        host.delays = unlimited;
                    }
                    (ActionKind::Demand { .. }, Some(name)) if cores.is_none() => {
                        host.cores = unlimited;
                        assumptions.add_for(Assumption::UnknownCores(unlimited), name);
                    }
                    _ => {}
                }
            }
        }
        for component in self.0.values() {
            let is_limited = component.workers.is_some() || self.cores(&component.name).is_some();
            if component.replicas > 1 && (is_limited || !component.pools.is_empty()) {
                assumptions.add_for(Assumption::PooledReplicas, &component.name);
            }
        }
        hosts
    }
}

/// A quota may give a part of a core. Whole cores of another speed then have the same capacity.
fn idle_host(cores: Option<f64>) -> Host {
    let capacity = cores.unwrap_or(1.0);
    let whole = capacity.round().max(1.0);
    Host {
        cores: whole as u32,
        speed: short(capacity / whole),
        is_limited: cores.is_some(),
        delays: 1,
    }
}

/// Puts `actions` between an acquire and a release. No PCM action leaves a sequence early, so every
/// path passes both.
pub(super) fn holding(
    resource: Option<PassiveResource>,
    step: &Id,
    mut actions: Vec<SeffAction>,
) -> Vec<SeffAction> {
    let Some(resource) = resource else { return actions };
    let unit = match &resource.callee {
        Some(callee) => format!("connection to {callee}"),
        None => "worker".to_owned(),
    };
    let action =
        |verb, kind| SeffAction { id: step.child(verb), name: format!("{verb} {unit}"), kind };
    actions.insert(0, action("acquire", ActionKind::Acquire(resource.clone())));
    actions.push(action("release", ActionKind::Release(resource)));
    actions
}
