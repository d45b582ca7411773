//! A skeleton: the steps of a behaviour, with a table where each formula will go.
//!
//! Names are provisional. Each is made from the number of a recorded call at its step, which makes
//! it unique and the same in rival skeletons.

use seffer_model::{Expr, Formula, Turns};
use seffer_proto::{Name, OperationId, Path};

use crate::tables::{MessageSlot, Slot};

#[derive(Debug)]
pub(crate) enum Node {
    Call {
        name: Name,
        operation: OperationId,
        arguments: MessageSlot,
        transit: Option<Box<Slot>>,
    },
    Work(Slot),
    /// The rare stalls of the work before it.
    Stall(Formula),
    /// Kept only if a formula comes to read it.
    Let {
        name: Name,
        value: Expr,
        rows: u64,
    },
    Loop {
        name: Name,
        over: Over,
        turns: Turns,
        body: Vec<Node>,
    },
    Branch {
        guard: Slot,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Fork {
        joined: Vec<Vec<Node>>,
        detached: Vec<Vec<Node>>,
    },
    Return {
        status: Slot,
        reply: MessageSlot,
    },
}

impl Node {
    /// The sequences directly inside this node.
    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::Loop { body, .. } => vec![body],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Fork { joined, detached } => joined.iter_mut().chain(detached).collect(),
            Self::Call { .. }
            | Self::Work(_)
            | Self::Stall(_)
            | Self::Let { .. }
            | Self::Return { .. } => Vec::new(),
        }
    }
}

/// What decides a loop's turns.
#[derive(Debug)]
pub(crate) enum Over {
    Count(Slot),
    /// Lists that are always equally long.
    Elements(Vec<Path>),
    Batches {
        list: Path,
        size: u64,
    },
    Until {
        done: Slot,
        at_most: Option<u64>,
    },
}

pub(super) fn provisional(role: &str, call: usize, depth: usize) -> Name {
    format!("#{role}{call}.{depth}").into()
}

pub(super) fn is_provisional(name: &Name) -> bool {
    name.starts_with('#')
}
