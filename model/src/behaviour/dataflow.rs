//! What a step decides and sets, and where the variables that it reads were set.

use seffer_proto::{Aspect, OperationId, Path, Variable};

use super::{Action, Behaviour, Formula, Payload};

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
            Action::Work { .. }
            | Action::Let { .. }
            | Action::Loop { .. }
            | Action::ForEach { .. }
            | Action::ForEachBatch { .. }
            | Action::Repeat { .. }
            | Action::Branch { .. }
            | Action::Fork { .. } => None,
        }
    }
}

impl Action {
    /// The step's guard, count or status.
    pub fn decision(&self) -> Option<&Formula> {
        match self {
            Self::Loop { count: formula, .. }
            | Self::Repeat { until: formula, .. }
            | Self::Branch { guard: formula, .. }
            | Self::Return { status: formula, .. } => Some(formula),
            Self::Call(_)
            | Self::Work { .. }
            | Self::Let { .. }
            | Self::ForEach { .. }
            | Self::ForEachBatch { .. }
            | Self::Fork { .. } => None,
        }
    }

    /// The lists that the step loops over.
    pub fn lists(&self) -> &[Path] {
        match self {
            Self::ForEach { lists, .. } => lists,
            Self::ForEachBatch { list, .. } => std::slice::from_ref(list),
            Self::Call(_)
            | Self::Work { .. }
            | Self::Let { .. }
            | Self::Loop { .. }
            | Self::Repeat { .. }
            | Self::Branch { .. }
            | Self::Fork { .. }
            | Self::Return { .. } => &[],
        }
    }

    /// The variables that the step's guard, count or status reads, or the lengths of the lists that
    /// it loops over.
    pub fn deciding_variables(&self) -> Vec<Variable> {
        let lengths = self.lists().iter().map(|list| Variable::new(list.clone(), Aspect::Len));
        self.decision().into_iter().flat_map(Formula::variables).cloned().chain(lengths).collect()
    }

    /// Each variable that this step of `own` sets, with its location and its formula. A message's
    /// other bytes count as its `encoded_size()`. Surrogates are left out: they affect nothing.
    pub(crate) fn assignments(&self, own: &OperationId) -> Vec<(Location, Variable, &Formula)> {
        if let Self::Let { name, value } = self {
            let target = Variable::new(Path::named(name.clone()), Aspect::Value);
            return vec![(Location::Local(own.clone()), target, value)];
        }
        let Some((location, payload)) = Location::of_message(own, self) else { return Vec::new() };
        let fields = payload.fields.iter().filter(|field| !field.is_surrogate);
        let mut assignments: Vec<_> =
            fields.map(|field| (location.clone(), field.target.clone(), &field.value)).collect();
        if let Some(bytes) = &payload.other_bytes {
            assignments.push((location, Variable::new(Path::default(), Aspect::Size), bytes));
        }
        assignments
    }
}

impl Behaviour {
    /// Where a variable that this behaviour reads is set, and what it is called there:
    /// `len(get.reply.items)` is `len(items)` in the reply of the operation that `get` calls.
    pub fn resolve(&self, variable: Variable) -> (Location, Variable) {
        let root = variable.path.root();
        let segments = variable.path.segments();
        let with_path = |path| Variable::new(path, variable.aspect);
        for step in self.walk() {
            match &step.action {
                Action::Call(call) if Some(&call.name) == root => {
                    let in_reply = segments.get(2..).unwrap_or_default();
                    return (Location::Reply(call.operation.clone()), with_path(in_reply.into()));
                }
                Action::ForEachBatch { batch, list, .. } if Some(batch) == root => {
                    return self.resolve(with_path(list.join(&segments[1..])));
                }
                Action::Let { name, .. } if Some(name) == root => {
                    return (Location::Local(self.operation.clone()), variable);
                }
                Action::Call(_) | Action::ForEachBatch { .. } | Action::Let { .. } => {}
                // No formula sets an index, and the other steps bind no name.
                Action::Loop { .. } | Action::ForEach { .. } | Action::Repeat { .. } => {}
                Action::Work { .. }
                | Action::Branch { .. }
                | Action::Fork { .. }
                | Action::Return { .. } => {}
            }
        }
        (Location::Request(self.operation.clone()), variable)
    }
}
