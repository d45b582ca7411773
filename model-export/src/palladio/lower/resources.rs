//! Adds up the limits of each component's replicas, which share one of each resource in PCM.
//!
//! Workers and connections are passive resources, which a SEFF acquires and releases.

use std::collections::BTreeMap;

use seffer_model::Model;
use seffer_proto::Name;

use crate::palladio::ir::{ActionKind, Id, PassiveResource, SeffAction};
use crate::palladio::stoex::MAX_COUNT;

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
    pub(super) fn cores(&self, component: &Name) -> Option<f64> {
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
