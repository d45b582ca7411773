//! The components of the exported system, and the names of their SEFFs.

use seffer_model::StepId;
use seffer_proto::{Name, OperationId};

use super::Id;
use crate::palladio::names::signature_name;

/// A PCM component.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Component {
    /// A component of the model.
    Recorded(Name),
    /// A copy that serves the calls which re-enter the component. Only these pass their depth, and
    /// they take no worker.
    Reentered(Name),
    /// Takes the system's calls of the component, and adds the variables that callers need not know.
    Facade(Name),
    /// Makes requests out of the values that the usage model draws.
    Workload,
}

/// What a SEFF does. All kinds but `Operation` make up for something that PCM lacks.
///
/// `Hold` comes first, as the search for a component's SEFFs starts there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SeffKind {
    /// Returns its argument's `VALUE`. A call's result is PCM's only way to name a value.
    Hold,
    /// Returns its argument's `NUMBER_OF_ELEMENTS`.
    HoldCount,
    /// Returns its argument's `INNER.VALUE`, which is still drawn anew at each read.
    HoldValues,
    /// Likewise returns its argument's `INNER.NUMBER_OF_ELEMENTS`.
    HoldCounts,
    /// Adds up a list's elements.
    Sum,
    /// Serves an operation of the model.
    Operation(OperationId),
    /// Sends an entry operation a request of the class with this number.
    Request(OperationId, usize),
    /// Draws an operation's reply without spending its time or making its calls.
    Replay(OperationId),
    /// Runs the iterations of a loop at once, by forking in two until one is left.
    ParallelLoop(OperationId, StepId),
}

/// Identifies a SEFF.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SeffKey {
    pub(crate) component: Component,
    pub(crate) kind: SeffKind,
}

/// An interface together with a component that provides it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProvidedRole {
    pub(crate) component: Component,
    pub(crate) interface: Id,
}

impl Component {
    pub(crate) fn id(&self) -> Id {
        match self {
            Self::Recorded(name) => Id::new("component").child(name),
            Self::Reentered(name) => Id::new("reentered").child(name),
            Self::Facade(name) => Id::new("facade").child(name),
            Self::Workload => Id::new("workload"),
        }
    }

    /// Returns the name of the model's component that this one is or copies.
    pub(crate) fn recorded_name(&self) -> Option<&Name> {
        match self {
            Self::Recorded(name) | Self::Reentered(name) | Self::Facade(name) => Some(name),
            Self::Workload => None,
        }
    }

    /// Returns the component that this one stands for, or else itself. They share a host.
    pub(crate) fn original(&self) -> Self {
        self.recorded_name().cloned().map_or(Self::Workload, Self::Recorded)
    }

    pub(crate) fn facade(&self) -> Self {
        self.recorded_name().cloned().map_or(Self::Workload, Self::Facade)
    }

    pub(crate) fn seff(&self, kind: SeffKind) -> SeffKey {
        SeffKey { component: self.clone(), kind }
    }
}

impl SeffKey {
    /// Names the SEFF with which the operation's own component serves it.
    pub(crate) fn serving(operation: &OperationId) -> Self {
        Component::Recorded(operation.component.clone())
            .seff(SeffKind::Operation(operation.clone()))
    }

    /// Returns the role through which the SEFF is called.
    pub(crate) fn role(&self) -> ProvidedRole {
        let interface = match &self.kind {
            SeffKind::Operation(operation) => Id::new("interface").child(operation.service()),
            SeffKind::Request(..) => Id::new("requests"),
            _ => Id::new("internal").join(&self.component.id()),
        };
        ProvidedRole { component: self.component.clone(), interface }
    }

    pub(crate) fn signature_id(&self) -> Id {
        let interface = self.role().interface;
        match &self.kind {
            SeffKind::Replay(operation) => interface.child("replay").operation(operation),
            SeffKind::ParallelLoop(operation, step) => {
                interface.child("iterations").operation(operation).child(step.as_str())
            }
            SeffKind::Request(operation, class) => {
                interface.operation(operation).child(&class.to_string())
            }
            _ => interface.child(&self.name()),
        }
    }

    /// Returns the name in words, of which the signature's name is made.
    pub(crate) fn name(&self) -> String {
        match &self.kind {
            SeffKind::Operation(operation) => operation.short_method().to_owned(),
            SeffKind::Hold => "hold".to_owned(),
            SeffKind::HoldCount => "holdCount".to_owned(),
            SeffKind::HoldValues => "holdValues".to_owned(),
            SeffKind::HoldCounts => "holdCounts".to_owned(),
            SeffKind::Sum => "sum".to_owned(),
            SeffKind::Request(of, class) => format!("send_{}_{class}", short_name(of)),
            SeffKind::Replay(of) => format!("replay {}", short_name(of)),
            SeffKind::ParallelLoop(of, step) => format!("{} in {}", step.as_str(), short_name(of)),
        }
    }

    /// Whether a call has no effect but its results, so that it can go if they are not read.
    pub(crate) fn is_pure(&self) -> bool {
        self.is_intrinsic() || matches!(self.kind, SeffKind::Replay(_))
    }

    /// Whether the SEFF is the same in every model.
    pub(crate) fn is_intrinsic(&self) -> bool {
        use SeffKind::{Hold, HoldCount, HoldCounts, HoldValues, Sum};
        matches!(self.kind, Hold | HoldCount | HoldValues | HoldCounts | Sum)
    }
}

fn short_name(operation: &OperationId) -> String {
    signature_name(operation.short_method())
}
