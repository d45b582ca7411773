//! The steps that behaviours are made of.
//!
//! A path in a formula starts with a name that a step has bound, or else with a field of the
//! request. A formula reads only names that are bound on every path to it: what a loop's body
//! binds ends with the turn, and what an arm binds outlives the branch only if every arm that
//! goes on binds it. No step binds the name of a request's field.

use seffer_proto::{Name, OperationId, Path, Variable};
use serde::{Deserialize, Serialize};

use super::Formula;
use crate::text_form;

/// Names a step within its behaviour by what it does, such as `call-compress`, so that it stays
/// the same when other steps come and go.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub(crate) String);

impl StepId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One step of a behaviour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Given by [`Model::new`](crate::Model::new).
    pub id: StepId,
    /// What the step does.
    #[serde(flatten)]
    pub action: Action,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Calls another operation and waits for it.
    Call(Call),
    /// Spends time in the component itself.
    Work {
        /// How long.
        seconds: Formula,
    },
    /// Binds a name to a number or category.
    Let {
        /// The name.
        name: Name,
        /// The value.
        value: Formula,
    },
    /// Runs its body a number of times.
    Loop {
        /// The name of the turn's number, from 0.
        index: Name,
        /// How often; rounded, and at least 0.
        count: Formula,
        /// Whether turns overlap.
        #[serde(default)]
        turns: Turns,
        /// The steps of a turn.
        body: Vec<Step>,
    },
    /// Runs its body for each element of a list, or of several lists side by side.
    ForEach {
        /// The name of the element's position, from 0.
        index: Name,
        /// The lists, such as `files`; in the body, `files[]` is the current element. The
        /// shortest one gives the number of turns.
        #[serde(with = "text_form::paths")]
        lists: Vec<Path>,
        /// Whether turns overlap.
        #[serde(default)]
        turns: Turns,
        /// The steps of a turn.
        body: Vec<Step>,
    },
    /// Runs its body for each run of `size` elements of a list, and for the rest.
    ForEachBatch {
        /// The name of the current batch, which is a list.
        batch: Name,
        /// The list.
        #[serde(with = "text_form::path")]
        list: Path,
        /// The elements in a full batch; at least 1.
        size: u64,
        /// Whether turns overlap.
        #[serde(default)]
        turns: Turns,
        /// The steps of a turn.
        body: Vec<Step>,
    },
    /// Runs its body once, and again until a condition holds: retries, paging.
    ///
    /// What the last turn binds outlives the loop.
    Repeat {
        /// The name of the turn's number, from 0.
        index: Name,
        /// The steps of a turn.
        body: Vec<Step>,
        /// Asked after each turn, with what that turn bound.
        until: Formula,
        /// The most turns, if there is a cap.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at_most: Option<u64>,
    },
    /// Takes one of two ways.
    Branch {
        /// A condition, or a chance.
        guard: Formula,
        /// The steps if it holds.
        then: Vec<Step>,
        /// The steps if it does not.
        otherwise: Vec<Step>,
    },
    /// Runs several sequences at once. None of them returns.
    Fork {
        /// Those that are waited for. What they bind outlives the fork.
        joined: Vec<Vec<Step>>,
        /// Those that nothing waits for.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        detached: Vec<Vec<Step>>,
    },
    /// Ends the execution.
    Return {
        /// The name of a gRPC status, as a category.
        status: Formula,
        /// The reply, which is sent if the status is `"OK"`.
        reply: Payload,
    },
}

/// How the turns of a loop relate in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turns {
    /// Each starts when the one before has ended.
    #[default]
    InOrder,
    /// All start at once, and the loop ends with the last.
    AtOnce,
    /// At most this many run at a time.
    AtMost(u32),
}

/// A call site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Unique in the behaviour. Later formulas read `NAME.reply.…` and the category `NAME.status`.
    pub name: Name,
    /// What is called.
    pub operation: OperationId,
    /// The request.
    pub arguments: Payload,
    /// The seconds that the call spends between the components, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transit: Option<Formula>,
}

/// How a message is made.
///
/// Its encoded size is that of the assigned fields plus `other_bytes`. A field without an
/// assignment is absent: it reads as unset, and takes no bytes. An element without one takes the
/// bytes of a default value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Payload {
    /// Outer fields come before those inside them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Assignment>,
    /// The bytes of the fields that are not modelled one by one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_bytes: Option<Formula>,
}

/// The formula for one figure of a message.
///
/// A target inside a list, such as `len(docs[])`, is evaluated for each element. A list that the
/// formula enters, and that no loop stands on, is then read at the same position.
///
/// An optional field is set if its `has()` says so, or its oneof's case; with neither, if anything
/// in it is assigned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// The figure, relative to the message.
    #[serde(with = "text_form::variable")]
    pub target: Variable,
    /// Its value.
    pub value: Formula,
    /// The number is only ever handed on, so the model holds other numbers of the same encoded
    /// size in place of the recorded ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { id: StepId::default(), action }
    }
}

impl Call {
    /// A call site without a transit time.
    pub fn new(name: impl Into<Name>, operation: OperationId, arguments: Payload) -> Self {
        Self { name: name.into(), operation, arguments, transit: None }
    }
}

impl Payload {
    /// A message that has only these fields.
    pub fn new(fields: Vec<Assignment>) -> Self {
        Self { fields, other_bytes: None }
    }

    /// The formulas of the fields and of the other bytes.
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.fields.iter().map(|field| &field.value).chain(&self.other_bytes)
    }

    fn formulas_mut(&mut self) -> impl Iterator<Item = &mut Formula> {
        self.fields.iter_mut().map(|field| &mut field.value).chain(&mut self.other_bytes)
    }
}

impl Assignment {
    /// Sets `target` to `value`.
    pub fn new(target: Variable, value: impl Into<Formula>) -> Self {
        Self { target, value: value.into(), stand_in: false }
    }
}

impl Action {
    /// The sequences of steps directly inside this one.
    pub fn blocks(&self) -> Vec<&Vec<Step>> {
        match self {
            Self::Loop { body, .. }
            | Self::ForEach { body, .. }
            | Self::ForEachBatch { body, .. }
            | Self::Repeat { body, .. } => vec![body],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Fork { joined, detached } => joined.iter().chain(detached).collect(),
            Self::Call(_) | Self::Work { .. } | Self::Let { .. } | Self::Return { .. } => vec![],
        }
    }

    /// As [`blocks`](Self::blocks), to change them.
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Step>> {
        match self {
            Self::Loop { body, .. }
            | Self::ForEach { body, .. }
            | Self::ForEachBatch { body, .. }
            | Self::Repeat { body, .. } => vec![body],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Fork { joined, detached } => joined.iter_mut().chain(detached).collect(),
            Self::Call(_) | Self::Work { .. } | Self::Let { .. } | Self::Return { .. } => vec![],
        }
    }

    /// The step's own formulas, without those of the steps inside it.
    pub fn formulas(&self) -> Vec<&Formula> {
        match self {
            Self::Call(call) => call.arguments.formulas().chain(&call.transit).collect(),
            Self::Work { seconds: formula }
            | Self::Let { value: formula, .. }
            | Self::Loop { count: formula, .. }
            | Self::Repeat { until: formula, .. }
            | Self::Branch { guard: formula, .. } => vec![formula],
            Self::Return { status, reply } => {
                [status].into_iter().chain(reply.formulas()).collect()
            }
            Self::ForEach { .. } | Self::ForEachBatch { .. } | Self::Fork { .. } => vec![],
        }
    }

    /// The message that a call or a return sends, to change it.
    pub fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Call(call) => Some(&mut call.arguments),
            Self::Return { reply, .. } => Some(reply),
            _ => None,
        }
    }

    /// As [`formulas`](Self::formulas), to change them.
    pub fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        match self {
            Self::Call(call) => call.arguments.formulas_mut().chain(&mut call.transit).collect(),
            Self::Work { seconds: formula }
            | Self::Let { value: formula, .. }
            | Self::Loop { count: formula, .. }
            | Self::Repeat { until: formula, .. }
            | Self::Branch { guard: formula, .. } => vec![formula],
            Self::Return { status, reply } => {
                [status].into_iter().chain(reply.formulas_mut()).collect()
            }
            Self::ForEach { .. } | Self::ForEachBatch { .. } | Self::Fork { .. } => vec![],
        }
    }
}

/// Visits steps at any depth, in the order of the text.
#[derive(Debug)]
pub struct Walk<'a>(Vec<&'a Step>);

impl<'a> Walk<'a> {
    /// Visits `steps` and all that is inside them.
    pub fn new(steps: &'a [Step]) -> Self {
        Self(steps.iter().rev().collect())
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = &'a Step;

    fn next(&mut self) -> Option<&'a Step> {
        let step = self.0.pop()?;
        self.0.extend(step.action.blocks().into_iter().flatten().rev());
        Some(step)
    }
}
