//! What limits the number of executions that a component can run at a time.

use seffer_proto::Name;
use serde::{Deserialize, Serialize};

use crate::Model;

/// How a component is deployed. Workers, cores and pools are those of one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    /// The component's name, as in its operations.
    pub name: Name,
    /// The number of copies that share its calls.
    pub replicas: u32,
    /// The executions that it runs at a time, first come, first served. A worker is held across
    /// the execution's calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
    /// The cores that its running executions share evenly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cores: Option<u32>,
    /// The limits on its calls to other components.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<ConnectionPool>,
}

/// A caller's limit on the calls that it has open to one component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionPool {
    /// The component that is called.
    pub callee: Name,
    /// The most calls at a time.
    pub connections: u32,
}

impl Model {
    /// How a component is deployed, if the recording showed that.
    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| *component.name == *name)
    }
}
