//! What can be called in the exported system, and where it lives.

use seffer_model::StepId;
use seffer_proto::{Name, OperationId};

use super::id::Id;

/// A PCM component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Host {
    /// A component of the model.
    Component(Name),
    /// Its copy for recursive calls, which is told their depth. Other callers need not know.
    Reentered(Name),
    /// Holds the values that the usage model draws.
    Workload,
}

/// What a SEFF is for. All but `Operation` make up for something that PCM lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// An operation of the model.
    Operation(OperationId),
    /// Returns its argument's `VALUE`. A call's result is PCM's only way to name a value.
    Hold,
    /// Returns its argument's `NUMBER_OF_ELEMENTS`.
    HoldCount,
    /// Adds up a list's elements.
    Sum,
    /// Draws an operation's reply without its time and its calls.
    Replay(OperationId),
    /// Runs a loop's turns at once, by forking in two until one is left.
    Turns(OperationId, StepId),
}

/// A SEFF of a component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Routine {
    pub(super) host: Host,
    pub(super) purpose: Purpose,
}

/// An interface as one component provides it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Port {
    pub(super) host: Host,
    pub(super) interface: Id,
}

impl Host {
    pub(super) fn id(&self) -> Id {
        match self {
            Self::Component(name) => Id::new("component").child(name),
            Self::Reentered(name) => Id::new("reentered").child(name),
            Self::Workload => Id::new("workload"),
        }
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Component(name) => name.to_string(),
            Self::Reentered(name) => format!("{name}_reentered"),
            Self::Workload => "Workload".to_owned(),
        }
    }

    /// The component whose machine this one runs on.
    pub(super) fn machine(&self) -> Self {
        match self {
            Self::Reentered(name) => Self::Component(name.clone()),
            other => other.clone(),
        }
    }
}

impl Routine {
    pub(super) fn new(host: &Host, purpose: Purpose) -> Self {
        Self { host: host.clone(), purpose }
    }

    /// The operation as its own component serves it.
    pub(super) fn serving(operation: &OperationId) -> Self {
        let host = Host::Component(operation.component.clone());
        Self { host, purpose: Purpose::Operation(operation.clone()) }
    }

    pub(super) fn port(&self) -> Port {
        let interface = match &self.purpose {
            Purpose::Operation(operation) => Id::new("interface").child(operation.service()),
            _ => Id::new("internal").join(&self.host.id()),
        };
        Port { host: self.host.clone(), interface }
    }

    pub(super) fn signature(&self) -> Id {
        let whole = |what: &str, operation: &OperationId| {
            Id::new(what).child(&operation.component).child(&operation.method)
        };
        let own = match &self.purpose {
            Purpose::Operation(operation) => Id::new(operation.short_method()),
            Purpose::Hold | Purpose::HoldCount | Purpose::Sum => Id::new(&self.name()),
            Purpose::Replay(operation) => whole("replay", operation),
            Purpose::Turns(operation, step) => whole("turns", operation).child(step.as_str()),
        };
        self.port().interface.join(&own)
    }

    pub(super) fn name(&self) -> String {
        match &self.purpose {
            Purpose::Operation(operation) => operation.short_method().to_owned(),
            Purpose::Hold => "hold".to_owned(),
            Purpose::HoldCount => "holdCount".to_owned(),
            Purpose::Sum => "sum".to_owned(),
            Purpose::Replay(operation) => format!("replay {operation}"),
            Purpose::Turns(operation, step) => format!("turns of {} in {operation}", step.as_str()),
        }
    }

    /// Whether a call matters only for what it returns.
    pub(super) fn is_pure(&self) -> bool {
        !matches!(self.purpose, Purpose::Operation(_) | Purpose::Turns(..))
    }
}
