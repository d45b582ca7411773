//! Checks that the components of a model can be simulated.

use std::collections::BTreeSet;

use seffer_proto::Name;

use super::ModelError;
use super::validate::require;
use crate::{Component, Model};

pub(super) fn validate(model: &Model) -> Result<(), ModelError> {
    let serving = model.behaviours.iter().map(|behaviour| &behaviour.operation.component).collect();
    let mut listed = BTreeSet::new();
    for component in &model.components {
        let place = || format!("the component {}", component.name);
        require(listed.insert(&component.name), "it is listed twice")
            .and_then(|()| check(component, &serving))
            .map_err(|cause| ModelError::Invalid { place: place(), cause })?;
    }
    Ok(())
}

/// `serving` has the components with behaviours.
fn check(component: &Component, serving: &BTreeSet<&Name>) -> Result<(), String> {
    let Component { name, replicas, workers, cores, pools, latency, available_cores, .. } =
        component;
    require(serving.contains(name), "it has no behaviour")?;
    let most = Component::MAX_REPLICAS;
    require((1..=most).contains(replicas), &format!("it needs from 1 to {most} replicas"))?;
    let most = Component::MAX_SIZE;
    let mut sizes = workers.iter().chain(cores).chain(pools.iter().map(|pool| &pool.connections));
    require(
        sizes.all(|size| (1..=most).contains(size)),
        &format!("its workers, cores and connections must each be from 1 to {most}"),
    )?;
    require(
        available_cores.is_none_or(|cores| cores > 0.0),
        "its available cores must be above 0",
    )?;
    require(
        component.core_share.is_none_or(|share| share > 0.0 && share <= 1.0),
        "its core share must be above 0, and at most 1",
    )?;
    let mut latencies = pools.iter().map(|pool| &pool.latency).chain([latency]);
    require(latencies.all(|latency| *latency >= 0.0), "a latency is negative")?;
    let mut callees = BTreeSet::new();
    for callee in pools.iter().map(|pool| &pool.callee) {
        require(serving.contains(callee), &format!("its pool's callee {callee} has no behaviour"))?;
        require(callees.insert(callee), &format!("it has two pools for {callee}"))?;
    }
    Ok(())
}
