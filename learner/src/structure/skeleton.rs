//! A skeleton: the steps of a behaviour, with a hole where each formula will go.
//!
//! Names are provisional. Each is made from the number of a recorded call at its step, which makes
//! it unique and the same in all candidate skeletons.

use seffer_model::{Concurrency, Domain, Expr, Formula, ListExpr, Replies};
use seffer_proto::{Name, OperationId};

use crate::features::{Hole, MessageHole};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a skeleton has few nodes")]
pub(crate) enum Node {
    Call {
        name: Name,
        operation: OperationId,
        arguments: MessageHole,
        transit: Option<Box<Hole>>,
        /// The seconds that the callee took for each row of the arguments.
        callee_times: Vec<f64>,
    },
    Work(Hole),
    /// The rare stalls of the work before it.
    Stall(Formula),
    /// Kept only if a formula comes to read it.
    Let {
        name: Name,
        value: Expr,
        rows: u64,
    },
    /// Kept only if a formula comes to read what it updates.
    Update {
        name: Name,
        value: Expr,
        rows: u64,
    },
    /// Kept only if a step comes to read it.
    List {
        name: Name,
        value: ListExpr,
    },
    Loop {
        index: Name,
        over: Over,
        concurrency: Concurrency,
        body: Vec<Node>,
        replies: Vec<Replies>,
    },
    Break,
    Branch {
        guard: Hole,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Fork {
        joined: Vec<Vec<Node>>,
        detached: Vec<Vec<Node>>,
    },
    Return {
        status: Hole,
        reply: MessageHole,
    },
}

impl Node {
    /// All of `nodes` and the nodes inside them, in the order of the text.
    pub(crate) fn walk(nodes: &[Self]) -> Vec<&Self> {
        let mut all = Vec::new();
        for node in nodes {
            all.push(node);
            let blocks = match node {
                Self::Loop { body, .. } => vec![body],
                Self::Branch { then, otherwise, .. } => vec![then, otherwise],
                Self::Fork { joined, detached } => joined.iter().chain(detached).collect(),
                _ => continue,
            };
            all.extend(blocks.into_iter().flat_map(|block| Self::walk(block)));
        }
        all
    }

    /// The name of its call site and the operation, if it is a call.
    pub(super) fn as_call(&self) -> Option<(&Name, &OperationId)> {
        if let Self::Call { name, operation, .. } = self { Some((name, operation)) } else { None }
    }

    /// The hole of its guard, count or status.
    pub(crate) fn decision(&self) -> Option<&Hole> {
        match self {
            Self::Loop { over: Over::Count(hole) | Over::Until { done: hole, .. }, .. }
            | Self::Branch { guard: hole, .. }
            | Self::Return { status: hole, .. } => Some(hole),
            _ => None,
        }
    }

    /// The hole of the message that it sends.
    pub(crate) fn message(&self) -> Option<&MessageHole> {
        match self {
            Self::Call { arguments: hole, .. } | Self::Return { reply: hole, .. } => Some(hole),
            _ => None,
        }
    }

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
            | Self::Update { .. }
            | Self::List { .. }
            | Self::Break
            | Self::Return { .. } => Vec::new(),
        }
    }
}

/// What decides a loop's iterations.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a skeleton has few loops")]
pub(crate) enum Over {
    Count(Hole),
    /// The elements or parts of a list, whose formulas had to be found with the loop.
    Known(Domain),
    Until {
        done: Hole,
        at_most: Option<u64>,
    },
}

pub(super) fn provisional(role: &str, call: usize, depth: usize) -> Name {
    format!("#{role}{call}.{depth}").into()
}

pub(crate) fn is_provisional(name: &Name) -> bool {
    name.starts_with('#')
}
