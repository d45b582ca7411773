//! The steps that behaviours are made of.
//!
//! A path in a formula starts with a name that a step has bound, or else with a field of the
//! request. A formula may read a name only if every path to the formula binds it. A name that a
//! loop's body binds is gone after the iteration, and a name that a branch's arm binds outlives the
//! branch only if every arm that does not return binds it. No name may hide a field of the request.

use seffer_proto::{Name, OperationId, Variable};
use serde::{Deserialize, Serialize};

use super::{Formula, ListExpr, Loop, text_form};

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
    /// The id, which [`Model::new`](crate::Model::new) assigns.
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
        /// The own time.
        seconds: Formula,
    },
    /// Binds a name to a number or category.
    Let {
        /// The name.
        name: Name,
        /// The value.
        value: Formula,
    },
    /// Binds a name to the elements of a list expression.
    List {
        /// The name.
        name: Name,
        /// The elements.
        value: Box<ListExpr>,
    },
    /// Gives a name that a `let` has bound another value, which outlives the loops in between.
    Update {
        /// The name.
        name: Name,
        /// The new value, which may read the old one.
        value: Formula,
    },
    /// Runs a body several times.
    Loop(Box<Loop>),
    /// Leaves the innermost loop, which is not one with a condition.
    Break {},
    /// Runs one of two arms.
    Branch {
        /// A condition, or a chance.
        guard: Formula,
        /// The steps if the guard holds.
        then: Vec<Step>,
        /// The steps if it does not.
        otherwise: Vec<Step>,
    },
    /// Runs several sequences at once. None of them returns.
    Fork {
        /// The sequences that the execution waits for. The names that they bind outlive the fork.
        /// A sequence may read a stream that an earlier one receives.
        joined: Vec<Vec<Step>>,
        /// The sequences that nothing waits for.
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

/// A call site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// A name, unique in the behaviour. Later formulas read `NAME.reply.…` and `NAME.status`.
    pub name: Name,
    /// What is called.
    pub operation: OperationId,
    /// The request.
    pub arguments: Payload,
    /// The transit time: the seconds that the call spends between the components, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transit: Option<Formula>,
    /// The callee's own time for calls from here, if that is not what its behaviour gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee_time: Option<Box<Formula>>,
}

/// The formulas that make a request or a reply.
///
/// The message's encoded size is that of the assigned fields plus `other_bytes`. A field without
/// an assignment is absent: it reads as unset and takes no bytes. A list element without an
/// assignment takes the bytes of a default value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Payload {
    /// The assignments. An outer field comes before the fields inside it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Assignment>,
    /// The bytes of the fields that are not modelled one by one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_bytes: Option<Formula>,
}

/// The formula for one variable of a message.
///
/// A target inside a list is evaluated once for each element. In `len(docs[]) = len(files[])`,
/// `files` is read at the same position as `docs`, unless an enclosing loop iterates over `files`.
///
/// An optional field is set if the assignment to its `has()`, or to its oneof's case, says so. If
/// there is neither, the field is set whenever anything inside it is assigned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// The variable, relative to the message.
    #[serde(with = "text_form::variable")]
    pub target: Variable,
    /// Its value.
    pub value: Formula,
    /// Whether the values are surrogates. The number is only ever passed on, so the model holds
    /// made-up numbers of the same encoded size in place of the recorded ones.
    #[serde(default, rename = "stand_in", skip_serializing_if = "std::ops::Not::not")]
    pub is_surrogate: bool,
    /// For a random field inside a list: its values in one message repeat as if they were drawn
    /// from this many equally likely ones. Its distribution gives each new value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<f64>,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { id: StepId::default(), action }
    }
}

impl Call {
    /// A call site without times of its own.
    pub fn new(name: impl Into<Name>, operation: OperationId, arguments: Payload) -> Self {
        Self { name: name.into(), operation, arguments, transit: None, callee_time: None }
    }

    /// The formulas for its times.
    pub fn times(&self) -> impl Iterator<Item = &Formula> {
        self.transit.iter().chain(self.callee_time.as_deref())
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
        Self { target, value: value.into(), is_surrogate: false, pool: None }
    }
}

impl Action {
    /// The call site, if this step is a call.
    pub fn as_call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    /// The loop, if this step is one.
    pub fn as_loop(&self) -> Option<&Loop> {
        if let Self::Loop(repeated) = self { Some(repeated) } else { None }
    }

    /// The sequences of steps directly inside this one.
    pub fn blocks(&self) -> Vec<&Vec<Step>> {
        match self {
            Self::Loop(repeated) => vec![&repeated.body],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Fork { joined, detached } => joined.iter().chain(detached).collect(),
            _ => Vec::new(),
        }
    }

    /// The mutable form of [`blocks`](Self::blocks).
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Step>> {
        match self {
            Self::Loop(repeated) => vec![&mut repeated.body],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Fork { joined, detached } => joined.iter_mut().chain(detached).collect(),
            _ => Vec::new(),
        }
    }

    /// The step's own formulas, without those of the steps inside it.
    pub fn formulas(&self) -> Vec<&Formula> {
        match self {
            Self::Call(call) => call.arguments.formulas().chain(call.times()).collect(),
            Self::Work { seconds: formula }
            | Self::Let { value: formula, .. }
            | Self::Update { value: formula, .. }
            | Self::Branch { guard: formula, .. } => vec![formula],
            Self::List { value, .. } => value.formulas(),
            Self::Loop(repeated) => repeated.domain.formulas(),
            Self::Return { status, reply } => {
                [status].into_iter().chain(reply.formulas()).collect()
            }
            Self::Break {} | Self::Fork { .. } => Vec::new(),
        }
    }

    /// The mutable form of [`formulas`](Self::formulas).
    pub fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        match self {
            Self::Call(call) => call
                .arguments
                .formulas_mut()
                .chain(&mut call.transit)
                .chain(call.callee_time.as_deref_mut())
                .collect(),
            Self::Work { seconds: formula }
            | Self::Let { value: formula, .. }
            | Self::Update { value: formula, .. }
            | Self::Branch { guard: formula, .. } => vec![formula],
            Self::List { value, .. } => value.formulas_mut(),
            Self::Loop(repeated) => repeated.domain.formulas_mut(),
            Self::Return { status, reply } => {
                [status].into_iter().chain(reply.formulas_mut()).collect()
            }
            Self::Break {} | Self::Fork { .. } => Vec::new(),
        }
    }

    /// The message that a call or a return sends.
    pub fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Call(call) => Some(&mut call.arguments),
            Self::Return { reply, .. } => Some(reply),
            _ => None,
        }
    }
}

/// An iterator over steps at any depth, in pre-order.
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
