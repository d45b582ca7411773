//! Identifies an operation, and the two directions of a call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// A method as served by one component. A proxy and its backend serve different operations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationId {
    /// The component that serves the method: the `callee` of a tap.
    pub component: Name,
    /// `pkg.Service/Method`, or `component/name` for a route, a statement or a span that is no RPC.
    pub method: Name,
}

impl OperationId {
    /// The method `pkg.Service/Method` of a component.
    pub fn new(component: impl Into<Name>, method: impl Into<Name>) -> Self {
        Self { component: component.into(), method: method.into() }
    }

    /// The operation of a component that is no RPC, and has a `name` such as `GET /cart`.
    pub fn named(component: Name, name: &str) -> Self {
        // A slash would end the service's name, and a dot its package.
        let method = format!("{}/{name}", component.replace(['/', '.', ' '], "_"));
        Self::new(component, method)
    }

    /// The service with its package: `pkg.Service`.
    pub fn service(&self) -> &str {
        self.method.split_once('/').map_or("", |(service, _)| service)
    }

    /// The service without its package.
    pub fn short_service(&self) -> &str {
        self.service().rsplit('.').next().unwrap_or_default()
    }

    /// The method without its service.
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
