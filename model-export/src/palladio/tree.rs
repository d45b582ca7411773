//! A system in PCM's terms, without the detail of its files.

use std::collections::{BTreeMap, BTreeSet};

use super::id::Id;
use super::routine::{Host, Port, Routine};
use super::stoex::{Key, Term};

/// All that a project's files say.
#[derive(Debug)]
pub(super) struct Architecture {
    pub(super) data_types: BTreeMap<Id, DataType>,
    pub(super) interfaces: BTreeMap<Id, Interface>,
    pub(super) seffs: BTreeMap<Routine, Vec<Action>>,
    pub(super) usage: Scenario,
}

#[derive(Debug)]
pub(super) enum DataType {
    Composite { name: String, fields: Vec<Declaration> },
    Collection { name: String, element: TypeRef },
}

#[derive(Clone, Debug)]
pub(super) enum TypeRef {
    Primitive(Primitive),
    Declared(Id),
}

/// Numbered as in Palladio's `PrimitiveTypes.repository`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Primitive {
    Int = 0,
    String = 1,
    Bool = 2,
    Double = 3,
    Byte = 5,
    Long = 6,
}

/// A parameter or a field.
#[derive(Clone, Debug)]
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) data_type: TypeRef,
}

#[derive(Debug)]
pub(super) struct Interface {
    pub(super) name: String,
    pub(super) signatures: BTreeMap<Id, Signature>,
}

#[derive(Debug)]
pub(super) struct Signature {
    pub(super) name: String,
    pub(super) parameters: Vec<Declaration>,
    pub(super) returns: TypeRef,
}

/// An open workload.
#[derive(Debug)]
pub(super) struct Scenario {
    /// Requests per second.
    pub(super) rate: f64,
    pub(super) visits: Vec<Visit>,
}

/// One kind of request.
#[derive(Debug)]
pub(super) struct Visit {
    pub(super) id: Id,
    pub(super) share: f64,
    /// Only calls.
    pub(super) actions: Vec<Action>,
}

#[derive(Clone, Debug)]
pub(super) struct Action {
    /// Relative to the SEFF.
    pub(super) id: Id,
    pub(super) name: String,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    /// The terms of `outputs` see the callee's results and nothing else.
    Call {
        routine: Routine,
        inputs: Vec<Usage>,
        outputs: Vec<Usage>,
    },
    Demand {
        resource: Resource,
        seconds: Term,
    },
    /// Writes results, which only the caller can read.
    SetResults(Vec<Usage>),
    Branch {
        guard: Term,
        then: Vec<Action>,
        otherwise: Vec<Action>,
    },
    Loop {
        count: Term,
        body: Vec<Action>,
    },
    /// Fixes one element of a parameter per turn. What a turn sets ends with it.
    Iterate {
        parameter: String,
        body: Vec<Action>,
    },
    /// What a thread sets ends with it.
    Fork {
        joined: Vec<Vec<Action>>,
        detached: Vec<Vec<Action>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    Delay,
    Cpu,
}

/// Sets a variable.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    pub(super) key: Key,
    pub(super) value: Term,
}

impl Usage {
    pub(super) fn new(key: Key, value: Term) -> Self {
        Self { key, value }
    }
}

impl Architecture {
    pub(super) fn hosts(&self) -> BTreeSet<&Host> {
        self.seffs.keys().map(|routine| &routine.host).collect()
    }

    pub(super) fn seffs_of(&self, host: &Host) -> impl Iterator<Item = (&Routine, &Vec<Action>)> {
        self.seffs.iter().filter(move |(routine, _)| routine.host == *host)
    }

    pub(super) fn provided_by(&self, host: &Host) -> BTreeSet<Port> {
        self.seffs_of(host).map(|(routine, _)| routine.port()).collect()
    }

    pub(super) fn required_by(&self, host: &Host) -> BTreeSet<Port> {
        self.seffs_of(host).flat_map(|(_, actions)| callees(actions)).map(Routine::port).collect()
    }

    /// What the system offers to the usage model.
    pub(super) fn entries(&self) -> BTreeSet<Port> {
        let visits = self.usage.visits.iter();
        visits.flat_map(|visit| callees(&visit.actions)).map(Routine::port).collect()
    }
}

/// Every action at any depth.
pub(super) fn walk(actions: &[Action]) -> impl Iterator<Item = &Action> {
    let mut ahead: Vec<_> = actions.iter().rev().collect();
    std::iter::from_fn(move || {
        let action = ahead.pop()?;
        ahead.extend(action.kind.blocks().into_iter().flatten().rev());
        Some(action)
    })
}

/// What is called at any depth, with repeats.
pub(super) fn callees(actions: &[Action]) -> impl Iterator<Item = &Routine> {
    walk(actions).filter_map(|action| match &action.kind {
        Kind::Call { routine, .. } => Some(routine),
        _ => None,
    })
}

/// The variables that are read at any depth, with repeats.
pub(super) fn reads(actions: &[Action]) -> impl Iterator<Item = &Key> {
    walk(actions).flat_map(|action| action.kind.reads())
}

/// The variables that are set at any depth, with repeats.
pub(super) fn writes(actions: &[Action]) -> impl Iterator<Item = &Key> {
    walk(actions).flat_map(|action| action.kind.writes())
}

impl Kind {
    pub(super) fn blocks(&self) -> Vec<&Vec<Action>> {
        match self {
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Iterate { body, .. } => vec![body],
            Self::Fork { joined, detached } => joined.iter().chain(detached).collect(),
            Self::Call { .. } | Self::Demand { .. } | Self::SetResults(_) => vec![],
        }
    }

    pub(super) fn blocks_mut(&mut self) -> Vec<&mut Vec<Action>> {
        match self {
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Iterate { body, .. } => vec![body],
            Self::Fork { joined, detached } => joined.iter_mut().chain(detached).collect(),
            Self::Call { .. } | Self::Demand { .. } | Self::SetResults(_) => vec![],
        }
    }

    /// The SEFF's variables that this action itself reads, with repeats.
    pub(super) fn reads(&self) -> Vec<&Key> {
        match self {
            Self::Call { inputs: usages, .. } | Self::SetResults(usages) => {
                usages.iter().flat_map(|usage| usage.value.reads()).collect()
            }
            Self::Demand { seconds: term, .. }
            | Self::Branch { guard: term, .. }
            | Self::Loop { count: term, .. } => term.reads(),
            Self::Iterate { .. } | Self::Fork { .. } => vec![],
        }
    }

    /// The SEFF's variables that this action itself sets.
    pub(super) fn writes(&self) -> impl Iterator<Item = &Key> {
        let outputs = if let Self::Call { outputs, .. } = self { &outputs[..] } else { &[] };
        outputs.iter().map(|usage| &usage.key)
    }

    /// The terms that read the SEFF's variables, each with whether it is evaluated just once.
    pub(super) fn terms_mut(&mut self) -> Vec<(&mut Term, bool)> {
        match self {
            Self::Call { inputs: usages, .. } | Self::SetResults(usages) => {
                usages.iter_mut().map(|Usage { key, value }| (value, !key.is_lazy())).collect()
            }
            Self::Demand { seconds: term, .. }
            | Self::Branch { guard: term, .. }
            | Self::Loop { count: term, .. } => vec![(term, true)],
            Self::Iterate { .. } | Self::Fork { .. } => vec![],
        }
    }
}
