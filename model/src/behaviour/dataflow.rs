//! What a step decides and sets, and where the variables that it reads were set.

use seffer_proto::{Aspect, OperationId, Path, Variable};

use super::{Action, Behaviour, Formula, Payload};

/// Where a variable is set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// In the request of this operation.
    Request(OperationId),
    /// In its reply.
    Reply(OperationId),
    /// By one of its `let`s.
    Local(OperationId),
}

impl Holder {
    /// Where the message goes that a step of `own` sends, if it sends one.
    pub fn of_message<'a>(own: &OperationId, action: &'a Action) -> Option<(Self, &'a Payload)> {
        match action {
            Action::Call(call) => Some((Self::Request(call.operation.clone()), &call.arguments)),
            Action::Return { reply, .. } => Some((Self::Reply(own.clone()), reply)),
            _ => None,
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

    /// The variables that its guard, count or status reads, or the lengths of the lists that it
    /// loops over.
    pub fn deciding_variables(&self) -> Vec<Variable> {
        let lists = match self {
            Self::ForEach { lists, .. } => lists.as_slice(),
            Self::ForEachBatch { list, .. } => std::slice::from_ref(list),
            _ => &[],
        };
        let lengths = lists.iter().map(|list| Variable::new(list.clone(), Aspect::Len));
        self.decision().into_iter().flat_map(Formula::variables).cloned().chain(lengths).collect()
    }

    /// What this step of `operation` sets, and by which formula. A message's other bytes count as
    /// its `encoded_size()`. Stand-ins are left out, as nothing depends on them.
    pub(crate) fn assignments(&self, operation: &OperationId) -> Vec<(Holder, Variable, &Formula)> {
        if let Self::Let { name, value } = self {
            let target = Variable::new(Path::named(name.clone()), Aspect::Value);
            return vec![(Holder::Local(operation.clone()), target, value)];
        }
        let Some((holder, message)) = Holder::of_message(operation, self) else {
            return Vec::new();
        };
        let fields = message.fields.iter().filter(|field| !field.stand_in);
        let fields = fields.map(|field| (field.target.clone(), &field.value));
        let size = || Variable::new(Path::default(), Aspect::Size);
        let all = fields.chain(message.other_bytes.iter().map(|bytes| (size(), bytes)));
        all.map(|(target, formula)| (holder.clone(), target, formula)).collect()
    }
}

impl Formula {
    pub(crate) fn variables(&self) -> Vec<&Variable> {
        self.rule.expr().map(|expr| expr.variables()).unwrap_or_default()
    }
}

impl Behaviour {
    /// Where a variable that this behaviour reads is set, and what it is called there:
    /// `len(get.reply.items)` is `len(items)` in the reply of the operation that `get` calls.
    pub fn resolve(&self, variable: Variable) -> (Holder, Variable) {
        let (root, segments) = (variable.path.root(), variable.path.segments());
        let moved = |path| Variable::new(path, variable.aspect);
        for step in self.walk() {
            match &step.action {
                Action::Call(call) if Some(&call.name) == root => {
                    let inside = segments.get(2..).unwrap_or_default();
                    return (Holder::Reply(call.operation.clone()), moved(inside.into()));
                }
                Action::ForEachBatch { batch, list, .. } if Some(batch) == root => {
                    return self.resolve(moved(list.join(&segments[1..])));
                }
                Action::Let { name, .. } if Some(name) == root => {
                    return (Holder::Local(self.operation.clone()), variable);
                }
                _ => {}
            }
        }
        (Holder::Request(self.operation.clone()), variable)
    }
}
