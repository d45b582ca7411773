//! The name of an operation, and its two messages.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// A method as served by one component. A proxy and its backend serve different operations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationId {
    /// The `callee` of the tap.
    pub component: Name,
    /// `pkg.Service/Method`; for a span that is no RPC, its component, `/` and its name.
    pub method: Name,
}

impl OperationId {
    /// The method `pkg.Service/Method` of a component.
    pub fn new(component: impl Into<Name>, method: impl Into<Name>) -> Self {
        Self { component: component.into(), method: method.into() }
    }

    /// `pkg.Service`.
    pub fn service(&self) -> &str {
        self.method.split_once('/').map_or("", |(service, _)| service)
    }

    /// `Service`.
    pub fn short_service(&self) -> &str {
        self.service().rsplit('.').next().unwrap_or_default()
    }

    /// `Method`.
    pub fn short_method(&self) -> &str {
        self.method.split_once('/').map_or(&self.method, |(_, method)| method)
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.component, self.method)
    }
}

/// A direction of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// From the caller.
    Request,
    /// To the caller.
    Reply,
}
