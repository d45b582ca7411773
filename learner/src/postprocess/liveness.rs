//! Liveness analysis across all behaviours: a model holds only the values that a formula reads.
//!
//! A variable is live if a guard, count or time reads it, or if a live variable is set from it. The
//! analysis repeats until nothing changes. Lengths and presence are always kept.
//!
//! ```text
//! Store/Put:     if size > 1000                         size is decisive
//! Front/Upload:  Store/Put(size = amount, pin = 1234)   amount is decisive, and pin is removed
//! ```

use std::collections::BTreeMap;

use seffer_model::{Action, Assignment, Behaviour, Expr, Formula, Location, Payload, Rule};
use seffer_proto::{Aspect, Field, Name, OperationId, Schema, Variable};

use super::local;

/// How a live variable is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    /// A field is set to it.
    Copied,
    /// A count, guard, time or other value is computed from it.
    Decisive,
}

/// The variables that the formulas of all behaviours read, directly or through each other.
pub(crate) struct Liveness<'a> {
    schema: &'a Schema,
    live: BTreeMap<(Location, Variable), Usage>,
}

impl<'a> Liveness<'a> {
    pub(super) fn of(schema: &'a Schema, behaviours: &[Behaviour]) -> Self {
        let mut liveness = Self { schema, live: BTreeMap::new() };
        loop {
            let before = liveness.live.clone();
            for behaviour in behaviours {
                liveness.add(behaviour);
            }
            if liveness.live == before {
                return liveness;
            }
        }
    }

    /// Whether a formula reads this variable of a request, and the model may hold its values.
    pub(crate) fn depends_on(&self, request: &Location, variable: &Variable) -> bool {
        let usage = self.usage(request, variable);
        usage.is_some_and(|usage| usage == Usage::Decisive || variable.aspect != Aspect::Value)
    }

    /// Whether something is computed from a variable. Otherwise it is at most handed on.
    pub(super) fn is_decisive(&self, location: &Location, variable: &Variable) -> bool {
        self.usage(location, variable) == Some(Usage::Decisive)
    }

    /// The field that a variable belongs to. A oneof, a `let` value and a loop's index have none.
    pub(super) fn field(&self, location: &Location, variable: &Variable) -> Option<&'a Field> {
        let message = match location {
            Location::Request(operation) => &self.schema.methods.get(&operation.method)?.request,
            Location::Reply(operation) => &self.schema.methods.get(&operation.method)?.reply,
            Location::Local(_) => return None,
        };
        self.schema.field_at(message, variable.path.segments())
    }

    fn usage(&self, location: &Location, variable: &Variable) -> Option<Usage> {
        self.live.get(&(location.clone(), variable.clone())).copied()
    }

    fn let_usage(&self, operation: &OperationId, name: &Name) -> Option<Usage> {
        self.usage(&Location::Local(operation.clone()), &local(name))
    }

    /// Marks what the live formulas of `behaviour` read.
    fn add(&mut self, behaviour: &Behaviour) {
        let own = &behaviour.operation;
        let decisive = |formula| (formula, Usage::Decisive);
        // The formulas that stay in the model, with how their results are used.
        let mut reads: Vec<(&Formula, Usage)> = Vec::new();
        for step in behaviour.walk() {
            if let Some((location, payload)) = Location::of_message(own, &step.action) {
                for field in &payload.fields {
                    let usage = self.field_usage(&location, field);
                    reads.extend(usage.map(|usage| (&field.value, usage)));
                }
                reads.extend(payload.other_bytes.iter().map(decisive));
            }
            match &step.action {
                Action::Call(call) => reads.extend(call.times().map(decisive)),
                Action::Work { seconds } => reads.push(decisive(seconds)),
                Action::Let { name, value } | Action::Update { name, value } => {
                    reads.extend(self.let_usage(own, name).map(|usage| (value, usage)));
                }
                action => reads.extend(action.decisions().into_iter().map(decisive)),
            }
        }
        for (formula, of_result) in reads {
            let Some(expr) = formula.rule.expr() else { continue };
            let copied = copied_variable(expr);
            for variable in expr.variables() {
                let is_copied = copied.is_some_and(|copied| std::ptr::eq(copied, variable));
                let usage = if is_copied { of_result } else { Usage::Decisive };
                let known = self.live.entry(behaviour.resolve(variable.clone())).or_insert(usage);
                *known = usage.max(*known);
            }
        }
    }

    /// Removes the `let`s that nothing reads, and the values that nothing depends on.
    pub(crate) fn prune(&self, behaviour: &mut Behaviour) {
        let own = behaviour.operation.clone();
        let is_dead = |name: &Name| self.let_usage(&own, name).is_none();
        behaviour.visit_mut(&mut |step| {
            for block in step.action.blocks_mut() {
                block.retain(
                    |step| !matches!(&step.action, Action::Let { name, .. } | Action::Update { name, .. } if is_dead(name)),
                );
            }
            let location = Location::of_message(&own, &step.action).map(|(location, _)| location);
            if let Some((location, payload)) = location.zip(step.action.payload_mut()) {
                self.prune_fields(&location, payload);
            }
        });
    }

    pub(crate) fn prune_fields(&self, location: &Location, payload: &mut Payload) {
        payload.fields.retain(|field| self.field_usage(location, field).is_some());
    }

    /// How a field is used, or `None` if it can go. An unread field stays if it gives the message
    /// its form, or if it shows where data flows.
    fn field_usage(&self, location: &Location, field: &Assignment) -> Option<Usage> {
        let flows = matches!(&field.value.rule, rule @ Rule::Exact(_) if !rule.is_independent());
        let stays = field.target.aspect != Aspect::Value
            || flows
            || self.field(location, &field.target).is_none();
        self.usage(location, &field.target).or(stays.then_some(Usage::Copied))
    }
}

/// The variable of which `expr` only hands on a value, as `id` and `first(ids[])` do.
pub(super) fn copied_variable(expr: &Expr) -> Option<&Variable> {
    match expr {
        Expr::Variable(variable) => Some(variable),
        Expr::Aggregate { op, term, .. } if op.selects_an_element() => copied_variable(term),
        _ => None,
    }
}
