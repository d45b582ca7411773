//! What a step decides and sets, and where the variables that it reads were set.

use seffer_proto::{Aspect, Name, OperationId, Path, Segment, Variable};

use super::{Action, Behaviour, Domain, Formula, ListExpr, Payload, Step, Walk};

/// Where a variable is set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// In the request of this operation.
    Request(OperationId),
    /// In the reply of this operation.
    Reply(OperationId),
    /// By a `let` of this operation.
    Local(OperationId),
}

impl Location {
    /// The message that a step of the operation `own` sends, if any, with its location.
    pub fn of_message<'a>(own: &OperationId, action: &'a Action) -> Option<(Self, &'a Payload)> {
        match action {
            Action::Call(call) => Some((Self::Request(call.operation.clone()), &call.arguments)),
            Action::Return { reply, .. } => Some((Self::Reply(own.clone()), reply)),
            _ => None,
        }
    }
}

impl Action {
    /// The formulas that decide what runs next: a guard, a status, or those of a loop or a list.
    pub fn decisions(&self) -> Vec<&Formula> {
        match self {
            Self::Branch { .. } | Self::Loop(_) | Self::List { .. } => self.formulas(),
            Self::Return { status, .. } => vec![status],
            Self::Call(_)
            | Self::Work { .. }
            | Self::Let { .. }
            | Self::Update { .. }
            | Self::Break {}
            | Self::Fork { .. } => Vec::new(),
        }
    }

    /// The list expression that the step loops over or binds.
    pub fn list(&self) -> Option<&ListExpr> {
        match self {
            Self::Loop(repeated) => repeated.domain.list(),
            Self::List { value, .. } => Some(value),
            _ => None,
        }
    }

    /// The mutable form of [`list`](Self::list).
    pub fn list_mut(&mut self) -> Option<&mut ListExpr> {
        match self {
            Self::Loop(repeated) => repeated.domain.list_mut(),
            Self::List { value, .. } => Some(value),
            _ => None,
        }
    }

    /// The lists that the step's list expression goes through.
    pub fn lists(&self) -> &[Path] {
        self.list().map_or(&[], |list| &list.lists)
    }

    /// The first name of each path that the step itself reads, with repeats.
    pub fn names_read(&self) -> impl Iterator<Item = &Name> {
        let variables = self.formulas().into_iter().flat_map(Formula::variables);
        variables.map(|variable| &variable.path).chain(self.lists()).filter_map(Path::root)
    }

    /// The variables that the step's decisions read, and the lengths of its lists.
    pub fn deciding_variables(&self) -> Vec<Variable> {
        let lengths = self.lists().iter().map(|list| Variable::new(list.clone(), Aspect::Len));
        self.decisions().into_iter().flat_map(Formula::variables).cloned().chain(lengths).collect()
    }

    /// Each variable that this step of `own` sets, with its location and its formula. A message's
    /// other bytes count as its `encoded_size()`.
    pub(crate) fn assignments(&self, own: &OperationId) -> Vec<(Location, Variable, &Formula)> {
        if let Self::Let { name, value } | Self::Update { name, value } = self {
            let target = Variable::new(Path::named(name.clone()), Aspect::Value);
            return vec![(Location::Local(own.clone()), target, value)];
        }
        let Some((location, payload)) = Location::of_message(own, self) else { return Vec::new() };
        let fields = payload.fields.iter();
        let mut assignments: Vec<_> =
            fields.map(|field| (location.clone(), field.target.clone(), &field.value)).collect();
        if let Some(bytes) = &payload.other_bytes {
            assignments.push((location, Variable::new(Path::default(), Aspect::Size), bytes));
        }
        assignments
    }
}

impl Step {
    /// Whether `steps` may leave the loop that they are in.
    pub fn any_breaks(steps: &[Self]) -> bool {
        steps.iter().any(|step| match &step.action {
            Action::Break {} => true,
            Action::Loop(_) => false,
            other => other.blocks().into_iter().any(|block| Self::any_breaks(block)),
        })
    }

    /// Whether a step of `readers` reads the reply of a call in `callers`, at any depth.
    pub fn any_reads_reply(readers: &[Self], callers: &[Self]) -> bool {
        let is_call = |name: &Name| {
            Walk::new(callers)
                .filter_map(|step| step.action.as_call())
                .any(|call| call.name == *name)
        };
        Walk::new(readers).any(|step| step.action.names_read().any(is_call))
    }
}

impl Behaviour {
    /// Where a variable that this behaviour reads is set, and what it is called there:
    /// `len(get.reply.items)` is `len(items)` in the reply of the operation that `get` calls.
    pub fn resolve(&self, variable: Variable) -> (Location, Variable) {
        let variable = self.in_message(variable);
        let root = variable.path.root();
        let resolved = self.walk().find_map(|step| match &step.action {
            Action::Call(call) if Some(&call.name) == root => {
                let inside = variable.path.segments().get(2..).unwrap_or_default();
                let inside = Variable::new(inside.into(), variable.aspect);
                Some((Location::Reply(call.operation.clone()), inside))
            }
            Action::Let { name, .. } if Some(name) == root => {
                Some((Location::Local(self.operation.clone()), variable.clone()))
            }
            _ => None,
        });
        resolved.unwrap_or((Location::Request(self.operation.clone()), variable))
    }

    /// The variable of the request or of a reply that a variable of a derived list comes from:
    /// `len(files[])` for `len(batch[])`, or `get.reply.found` for `replies[].found`.
    pub fn in_message(&self, variable: Variable) -> Variable {
        let [Segment::Field(root), rest @ ..] = variable.path.segments() else { return variable };
        let in_list = |list: &ListExpr| Some(list.lists.first()?.join(rest));
        let source = self.walk().find_map(|step| match &step.action {
            Action::List { name, value } if name == root => in_list(value),
            Action::Loop(repeated) => match &repeated.domain {
                Domain::Parts(parts) if parts.name == *root => in_list(&parts.of),
                _ => {
                    let call = &repeated.replies.iter().find(|list| list.name == *root)?.of;
                    Some(Path::named(call.clone()).field("reply").join(rest.get(1..)?))
                }
            },
            _ => None,
        });
        match source {
            Some(path) => self.in_message(Variable::new(path, variable.aspect)),
            None => variable,
        }
    }
}
