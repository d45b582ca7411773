//! What limits the number of executions that a component can run at a time.

use std::collections::BTreeSet;

use seffer_proto::Name;
use serde::{Deserialize, Serialize};

use crate::{Behaviour, Model};

/// How a component is deployed. Workers, cores and pools are those of one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    /// The component's name, as in its operations.
    pub name: Name,
    /// The number of copies that share its calls.
    pub replicas: u32,
    /// How the calls are shared among them.
    #[serde(default, skip_serializing_if = "Balancing::is_random")]
    pub balancing: Balancing,
    /// The executions that it runs at a time, first come, first served. A worker is held across
    /// the execution's calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
    /// The cores that its running executions share evenly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cores: Option<u32>,
    /// The share of own time that needs those cores, if queueing showed it to be less than all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_share: Option<f64>,
    /// The limits on its calls to other components.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<ConnectionPool>,
    /// The seconds of each execution's own time that hold no worker, as they pass in the network.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub latency: f64,
    /// The cores that its process may use, by its affinity and its quota, if its CPU time was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_cores: Option<f64>,
    /// The most executions that it often had at once. A greater limit could not have been seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at_once: Option<u32>,
    /// The reasons not to rely on its limits, worded for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
}

/// How a call's replica is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Balancing {
    /// Each is as likely as any other.
    #[default]
    Random,
    /// They take turns.
    RoundRobin,
}

impl Balancing {
    fn is_random(&self) -> bool {
        *self == Self::Random
    }
}

/// A caller's limit on the calls that it has open to one component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionPool {
    /// The component that is called.
    pub callee: Name,
    /// The most calls at a time.
    pub connections: u32,
    /// The seconds of the caller's own time for which each call holds its connection too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub latency: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

impl Component {
    /// The most replicas that a model may have of one component.
    pub const MAX_REPLICAS: u32 = 10_000;
    /// The most workers, cores or connections.
    pub(crate) const MAX_SIZE: u32 = 1_000_000;

    /// One replica without any limit.
    pub fn new(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            replicas: 1,
            balancing: Balancing::Random,
            workers: None,
            cores: None,
            core_share: None,
            pools: Vec::new(),
            latency: 0.0,
            available_cores: None,
            seen_at_once: None,
            doubts: Vec::new(),
        }
    }

    /// Whether anything is known to bound its rate.
    pub fn has_limit(&self) -> bool {
        self.workers.or(self.cores).is_some()
            || self.available_cores.is_some()
            || !self.pools.is_empty()
    }

    /// The cores that executions of `behaviour` share, and the CPU seconds that one uses per second
    /// of its own time. Where CPU time was not read, all own time counts as such, unless queueing showed less.
    pub fn cpu(&self, behaviour: &Behaviour) -> Option<(f64, f64)> {
        match (self.cores, behaviour.cpu_share) {
            (Some(cores), share) => Some((cores.into(), share.or(self.core_share).unwrap_or(1.0))),
            (None, share) => self.available_cores.zip(share),
        }
    }
}

impl ConnectionPool {
    /// A pool of this many `connections` to `callee`.
    pub fn new(callee: impl Into<Name>, connections: u32) -> Self {
        Self { callee: callee.into(), connections, latency: 0.0 }
    }
}

impl Model {
    /// How a component is deployed, if the recording showed that.
    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| *component.name == *name)
    }

    /// Sets its components, without those and the pools that none of its behaviours has to do with.
    pub fn deploy(&mut self, mut components: Vec<Component>) {
        let serving: BTreeSet<&Name> =
            self.behaviours.iter().map(|it| &it.operation.component).collect();
        components.retain(|component| serving.contains(&component.name));
        for component in &mut components {
            component.pools.retain(|pool| serving.contains(&pool.callee));
        }
        self.components = components;
    }

    /// Whether any behaviour of the component `caller` calls one of `callee`.
    pub(crate) fn has_calls(&self, caller: &Name, callee: &Name) -> bool {
        let own = self.behaviours.iter().filter(|it| it.operation.component == *caller);
        own.flat_map(Behaviour::calls).any(|call| call.operation.component == *callee)
    }
}
