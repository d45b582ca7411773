//! The actions that a SEFF is made of, and the variables that they read and write.

use seffer_proto::Name;

use super::{Id, SeffKey};
use crate::palladio::stoex::{PcmVariable, Term};

#[derive(Clone)]
pub(crate) struct SeffAction {
    /// The id within the SEFF, which the XML writer makes unique.
    pub(crate) id: Id,
    pub(crate) name: String,
    pub(crate) kind: ActionKind,
}

#[derive(Clone)]
pub(crate) enum ActionKind {
    /// The `inputs` set the callee's parameters. The `outputs` set variables of the caller, and
    /// their terms can read only the callee's results.
    Call {
        callee: SeffKey,
        inputs: Vec<VariableUsage>,
        outputs: Vec<VariableUsage>,
    },
    /// Spends time on a resource.
    Demand {
        resource: Resource,
        seconds: Term,
    },
    /// Waits for one unit of a resource of the SEFF's component.
    Acquire(PassiveResource),
    Release(PassiveResource),
    /// Sets the SEFF's results, which only its caller can read.
    SetResults(Vec<VariableUsage>),
    /// Runs one of two arms.
    Branch {
        guard: Term,
        then: Vec<SeffAction>,
        otherwise: Vec<SeffAction>,
    },
    /// Runs the body `count` times, without an index.
    Loop {
        count: Term,
        body: Vec<SeffAction>,
    },
    /// PCM's collection iterator, which draws one element of a parameter per iteration. Variables
    /// that an iteration sets end with it.
    Iterate {
        parameter: String,
        body: Vec<SeffAction>,
    },
    /// Runs threads at once. Variables that a thread sets end with it.
    Fork {
        joined: Vec<Vec<SeffAction>>,
        detached: Vec<Vec<SeffAction>>,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Delay,
    Cpu,
}

/// A component's workers, or its pool of connections to `callee`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PassiveResource {
    pub(crate) callee: Option<Name>,
    pub(crate) capacity: u32,
}

impl PassiveResource {
    pub(crate) fn name(&self) -> String {
        self.callee.as_ref().map_or("workers".to_owned(), |it| format!("connections to {it}"))
    }
}

/// PCM's name for an assignment.
#[derive(Clone)]
pub(crate) struct VariableUsage {
    pub(crate) variable: PcmVariable,
    pub(crate) value: Term,
}

impl VariableUsage {
    pub(crate) fn new(variable: PcmVariable, value: impl Into<Term>) -> Self {
        Self { variable, value: value.into() }
    }

    /// Prints the value as the variable needs it.
    pub(crate) fn to_stoex(&self) -> String {
        if self.variable.is_count() {
            self.value.to_stoex_count()
        } else {
            self.value.to_stoex_value()
        }
    }
}

/// Visits every action at any depth.
pub(crate) fn walk(actions: &[SeffAction]) -> impl Iterator<Item = &ActionKind> {
    let mut pending: Vec<_> = actions.iter().rev().collect();
    std::iter::from_fn(move || {
        let kind = &pending.pop()?.kind;
        pending.extend(kind.blocks().into_iter().flatten().rev());
        Some(kind)
    })
}

/// Lists the callee of every call at any depth.
pub(crate) fn callees(actions: &[SeffAction]) -> impl Iterator<Item = &SeffKey> {
    walk(actions).filter_map(|kind| match kind {
        ActionKind::Call { callee, .. } => Some(callee),
        _ => None,
    })
}

/// Lists every read of a variable at any depth.
pub(crate) fn reads(actions: &[SeffAction]) -> impl Iterator<Item = &PcmVariable> {
    walk(actions).flat_map(ActionKind::reads)
}

/// Lists every write to a variable at any depth.
pub(crate) fn writes(actions: &[SeffAction]) -> impl Iterator<Item = &PcmVariable> {
    walk(actions).flat_map(ActionKind::writes)
}

/// Replaces every read of `variable` with `value`, at any depth.
pub(crate) fn substitute(actions: &mut [SeffAction], variable: &PcmVariable, value: &Term) {
    for action in actions {
        for term in action.kind.terms_mut() {
            term.substitute(variable, value);
        }
        for block in action.kind.blocks_mut() {
            substitute(block, variable, value);
        }
    }
}

impl ActionKind {
    pub(crate) fn blocks(&self) -> Vec<&Vec<SeffAction>> {
        match self {
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Iterate { body, .. } => vec![body],
            Self::Fork { joined, detached } => joined.iter().chain(detached).collect(),
            Self::Call { .. } | Self::Demand { .. } | Self::SetResults(_) => vec![],
            Self::Acquire(_) | Self::Release(_) => vec![],
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Vec<SeffAction>> {
        match self {
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Iterate { body, .. } => vec![body],
            Self::Fork { joined, detached } => joined.iter_mut().chain(detached).collect(),
            Self::Call { .. } | Self::Demand { .. } | Self::SetResults(_) => vec![],
            Self::Acquire(_) | Self::Release(_) => vec![],
        }
    }

    /// Returns the parameter of a collection iterator.
    pub(crate) fn iterated(&self) -> Option<&String> {
        if let Self::Iterate { parameter, .. } = self { Some(parameter) } else { None }
    }

    /// Lists the reads of this action itself, without those in its blocks.
    pub(crate) fn reads(&self) -> Vec<&PcmVariable> {
        self.terms().into_iter().flat_map(|(_, term)| term.reads()).collect()
    }

    /// Lists the writes of this action itself. Only a call can set a variable of its own SEFF.
    pub(crate) fn writes(&self) -> impl Iterator<Item = &PcmVariable> {
        let outputs = if let Self::Call { outputs, .. } = self { &outputs[..] } else { &[] };
        outputs.iter().map(|usage| &usage.variable)
    }

    /// Lists the terms that read the SEFF's variables, each with the input or result that it sets.
    pub(crate) fn terms(&self) -> Vec<(Option<&PcmVariable>, &Term)> {
        match self {
            Self::Call { inputs: usages, .. } | Self::SetResults(usages) => {
                usages.iter().map(|usage| (Some(&usage.variable), &usage.value)).collect()
            }
            Self::Demand { seconds: term, .. }
            | Self::Branch { guard: term, .. }
            | Self::Loop { count: term, .. } => vec![(None, term)],
            Self::Iterate { .. } | Self::Fork { .. } | Self::Acquire(_) | Self::Release(_) => {
                vec![]
            }
        }
    }

    fn terms_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Call { inputs: usages, .. } | Self::SetResults(usages) => {
                usages.iter_mut().map(|usage| &mut usage.value).collect()
            }
            Self::Demand { seconds: term, .. }
            | Self::Branch { guard: term, .. }
            | Self::Loop { count: term, .. } => vec![term],
            Self::Iterate { .. } | Self::Fork { .. } | Self::Acquire(_) | Self::Release(_) => {
                vec![]
            }
        }
    }
}
