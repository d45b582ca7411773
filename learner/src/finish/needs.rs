//! Which recorded values a model may hold: only those that a behaviour depends on.
//!
//! Lengths and presence are always kept.

use std::collections::BTreeMap;

use seffer_model::{Action, Assignment, Behaviour, Expr, Formula, Holder, Model, Payload, Rule};
use seffer_proto::{Aspect, Field, Name, OperationId, Path, Schema, Variable};

use super::decisions::Decisions;
use super::privacy::StandIns;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// A field is set to it.
    Copied,
    /// A count, guard, time or other value is computed from it.
    Decisive,
}

/// What the formulas of all behaviours read, directly or through each other.
pub(crate) struct Needs<'a> {
    schema: &'a Schema,
    needs: BTreeMap<(Holder, Variable), Need>,
    behaviours: Vec<Behaviour>,
    pub(super) decisions: Decisions,
    pub(super) stand_ins: StandIns,
}

impl<'a> Needs<'a> {
    pub(crate) fn of<'b>(
        schema: &'a Schema,
        behaviours: impl Iterator<Item = &'b Behaviour> + Clone,
    ) -> Self {
        let mut all = Self {
            schema,
            needs: BTreeMap::new(),
            behaviours: behaviours.clone().cloned().collect(),
            decisions: Decisions::of(behaviours.clone()),
            stand_ins: StandIns::default(),
        };
        loop {
            let before = all.needs.clone();
            behaviours.clone().for_each(|behaviour| all.add(behaviour));
            if all.needs == before {
                all.stand_ins = StandIns::new(&all, &all.behaviours);
                return all;
            }
        }
    }

    /// The behaviours as they were drafted, to run them.
    pub(super) fn drafts(&self) -> Model {
        Model::new(self.schema.clone(), self.behaviours.clone())
    }

    /// Whether a formula reads this figure of a request, and the model may hold its values.
    pub(super) fn depends_on(&self, operation: &OperationId, figure: &Variable) -> bool {
        let need = self.need(&Holder::Request(operation.clone()), figure);
        need.is_some_and(|need| need == Need::Decisive || figure.aspect != Aspect::Value)
    }

    /// Whether something is computed from a figure. Otherwise it is at most handed on.
    pub(super) fn is_decisive(&self, holder: &Holder, figure: &Variable) -> bool {
        self.need(holder, figure) == Some(Need::Decisive)
    }

    /// The field that a figure is of. A oneof, a `let` value and a loop's index have none.
    pub(super) fn field(&self, holder: &Holder, figure: &Variable) -> Option<&'a Field> {
        let message = match holder {
            Holder::Request(operation) => &self.schema.methods.get(&operation.method)?.request,
            Holder::Reply(operation) => &self.schema.methods.get(&operation.method)?.reply,
            Holder::Local(_) => return None,
        };
        self.schema.field_at(message, figure.path.segments())
    }

    fn need(&self, holder: &Holder, variable: &Variable) -> Option<Need> {
        self.needs.get(&(holder.clone(), variable.clone())).copied()
    }

    /// The formula of each field, with how much the field is needed.
    fn fields<'p>(&self, holder: Holder, payload: &'p Payload) -> Vec<(&'p Formula, Need)> {
        let need = |field: &Assignment| {
            self.need(&holder, &field.target)
                .or(self.is_kept_anyway(&holder, field).then_some(Need::Copied))
        };
        let fields = payload.fields.iter().filter_map(|field| Some((&field.value, need(field)?)));
        fields.chain(payload.other_bytes.iter().map(|size| (size, Need::Decisive))).collect()
    }

    fn add(&mut self, behaviour: &Behaviour) {
        let own = &behaviour.operation;
        let mut reads: Vec<(&Formula, Need)> = Vec::new();
        for step in behaviour.walk() {
            match &step.action {
                Action::Call(call) => {
                    reads.extend(
                        self.fields(Holder::Request(call.operation.clone()), &call.arguments),
                    );
                    reads.extend(call.transit.iter().map(|time| (time, Need::Decisive)));
                }
                Action::Return { status, reply } => {
                    reads.extend(self.fields(Holder::Reply(own.clone()), reply));
                    reads.push((status, Need::Decisive));
                }
                Action::Let { name, value } => {
                    reads.extend(
                        self.need(&Holder::Local(own.clone()), &local(name))
                            .map(|need| (value, need)),
                    );
                }
                other => reads
                    .extend(other.formulas().into_iter().map(|formula| (formula, Need::Decisive))),
            }
        }
        for (formula, of_result) in reads {
            let Some(expr) = formula.rule.expr() else { continue };
            let need = if matches!(expr, Expr::Variable(_)) { of_result } else { Need::Decisive };
            for variable in expr.variables() {
                let known = self.needs.entry(behaviour.resolve(variable.clone())).or_insert(need);
                *known = need.max(*known);
            }
        }
    }

    /// Removes the `let`s that nothing reads, and the values that nothing depends on.
    pub(super) fn prune(&self, behaviour: &mut Behaviour) {
        let own = behaviour.operation.clone();
        let is_read = |name: &Name| self.need(&Holder::Local(own.clone()), &local(name)).is_some();
        behaviour.visit_mut(&mut |step| {
            for block in step.action.blocks_mut() {
                block.retain(
                    |step| !matches!(&step.action, Action::Let { name, .. } if !is_read(name)),
                );
            }
            match &mut step.action {
                Action::Call(call) => self.prune_request(&call.operation, &mut call.arguments),
                Action::Return { reply, .. } => {
                    self.prune_fields(&Holder::Reply(own.clone()), reply)
                }
                _ => {}
            }
        });
    }

    pub(super) fn prune_request(&self, operation: &OperationId, request: &mut Payload) {
        self.prune_fields(&Holder::Request(operation.clone()), request);
    }

    fn prune_fields(&self, holder: &Holder, payload: &mut Payload) {
        payload.fields.retain(|field| {
            self.need(holder, &field.target).is_some() || self.is_kept_anyway(holder, field)
        });
    }

    /// Whether a field is kept although nothing reads it: it gives the message its form, or it
    /// shows where data flows.
    fn is_kept_anyway(&self, holder: &Holder, field: &Assignment) -> bool {
        let flows = matches!(&field.value.rule, rule @ Rule::Exact(_) if !rule.is_independent());
        field.target.aspect != Aspect::Value || flows || self.field(holder, &field.target).is_none()
    }
}

pub(super) fn local(name: &Name) -> Variable {
    Variable::new(Path::named(name.clone()), Aspect::Value)
}
