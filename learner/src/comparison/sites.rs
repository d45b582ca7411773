//! Where a behaviour calls and returns, and under which loops and guards.

use seffer_model::{
    Action, Assignment, Behaviour, Call, Formula, Payload, Rule, Step, StepId, Walk,
};
use seffer_proto::{Aspect, Name, OperationId, Status};

use super::executions::FEW_BYTES;

/// What stands between the start of a behaviour and a step.
#[derive(Clone, Default)]
pub(crate) struct Way<'a> {
    counts: Vec<String>,
    conditions: Vec<String>,
    /// The loops and arms around the step, outermost first, each with its description.
    pub(crate) around: Vec<(&'a StepId, String)>,
    /// Chance has a say in whether and how often the step runs.
    pub(crate) is_open: bool,
}

#[derive(Default)]
pub(crate) struct Sites<'a> {
    pub(crate) calls: Vec<(&'a Call, Way<'a>)>,
    pub(crate) returns: Vec<(&'a Formula, &'a Payload, Way<'a>)>,
    /// The `let`s and calls so far whose values or existence are up to chance.
    open_names: Vec<&'a Name>,
}

impl<'a> Sites<'a> {
    pub(crate) fn of(behaviour: &'a Behaviour) -> Self {
        let mut sites = Self::default();
        sites.visit(&behaviour.steps, Way::default());
        sites
    }

    /// Whether the request and the recorded replies give a formula's value.
    pub(crate) fn decides(&self, formula: &Formula) -> bool {
        let Rule::Exact(expr) = &formula.rule else { return false };
        let mut roots = expr.variables().into_iter().filter_map(|variable| variable.path.root());
        !roots.any(|root| self.open_names.contains(&root))
    }

    /// A model holds a value only where a behaviour depends on it; others have stand-ins.
    pub(super) fn is_certain(&self, field: &Assignment) -> bool {
        !field.stand_in && self.decides(&field.value)
    }

    pub(super) fn certain_fields<'p>(
        &self,
        payload: &'p Payload,
    ) -> impl Iterator<Item = &'p Assignment> {
        payload.fields.iter().filter(|field| self.is_certain(field))
    }

    /// Whether the request and the recorded replies give a message's size, but for a few bytes.
    pub(super) fn decides_size(&self, payload: &Payload) -> bool {
        let is_near_enough = |size: &Formula| match &size.rule {
            Rule::Random(bytes) => {
                bytes.quantile(1.0).number() - bytes.quantile(0.0).number() <= FEW_BYTES
            }
            _ => self.decides(size),
        };
        let mut sizes = payload.fields.iter().filter(|field| field.target.aspect != Aspect::Value);
        sizes.all(|field| self.decides(&field.value))
            && payload.other_bytes.iter().all(is_near_enough)
    }

    pub(super) fn decides_status(&self) -> bool {
        self.returns.iter().all(|(status, _, way)| !way.is_open && self.decides(status))
    }

    pub(crate) fn of_callee(
        &self,
        callee: &OperationId,
    ) -> impl Iterator<Item = &(&'a Call, Way<'a>)> {
        self.calls.iter().filter(move |(call, _)| call.operation == *callee)
    }

    /// How often `callee` is called, such as `len(docs) if not cached`.
    pub(crate) fn count(&self, callee: &OperationId) -> String {
        let text = |(_, way): &(&Call, Way)| {
            way.qualify(if way.counts.is_empty() { "1".into() } else { way.counts.join(" * ") })
        };
        listed(self.of_callee(callee).map(text), ", plus ", "never called")
    }

    /// The statuses other than a plain OK, with their conditions.
    pub(crate) fn statuses(&self) -> String {
        let is_ok = |status: &Formula| status.rule == Rule::Exact(Status::OK.into());
        let failing = self.returns.iter().filter(|(status, ..)| !is_ok(status));
        listed(
            failing.map(|(status, _, way)| way.qualify(status.rule.to_string())),
            "; ",
            "always OK",
        )
    }

    fn visit(&mut self, steps: &'a [Step], mut way: Way<'a>) {
        for step in steps {
            let is_open = !step.action.formulas().into_iter().all(|formula| self.decides(formula));
            let inside = |count: String, is_open: bool| {
                let mut inner = way.clone();
                inner.around.push((&step.id, format!("the loop of {count} turns")));
                inner.counts.push(count);
                inner.is_open |= is_open;
                inner
            };
            match &step.action {
                Action::Call(call) => {
                    self.open_names.extend(way.is_open.then_some(&call.name));
                    self.calls.push((call, way.clone()));
                }
                Action::Let { name, .. } => {
                    self.open_names.extend((is_open || way.is_open).then_some(name))
                }
                Action::Return { status, reply } => self.returns.push((status, reply, way.clone())),
                Action::Loop { count, body, .. } => {
                    self.visit(body, inside(count.rule.to_string(), is_open))
                }
                Action::ForEach { lists, body, .. } => {
                    let list = lists.first().map(ToString::to_string).unwrap_or_default();
                    self.visit(body, inside(format!("len({list})"), false));
                }
                Action::ForEachBatch { list, size, body, .. } => {
                    self.visit(body, inside(format!("ceil(len({list}) / {size})"), false));
                }
                Action::Repeat { body, until, at_most, .. } => {
                    let cap = at_most.map(|cap| format!(", at most {cap}")).unwrap_or_default();
                    self.visit(body, inside(format!("(until {}{cap})", until.rule), is_open));
                }
                Action::Branch { guard, then, otherwise } => {
                    let conditions = [guard.rule.to_string(), format!("not ({})", guard.rule)];
                    for (arm, condition) in [then, otherwise].into_iter().zip(conditions.clone()) {
                        let mut inner = way.clone();
                        inner.around.push((&step.id, format!("the branch for {condition}")));
                        inner.conditions.push(condition);
                        inner.is_open |= is_open;
                        self.visit(arm, inner);
                    }
                    let ends = |arm: &&Vec<Step>| arm.last().is_some_and(is_return);
                    let ending = [then, otherwise].iter().position(ends);
                    way.conditions.extend(ending.map(|arm| conditions[1 - arm].clone()));
                }
                other => {
                    other.blocks().into_iter().for_each(|block| self.visit(block, way.clone()))
                }
            }
            // What follows a return that chance decides is up to chance too.
            let returns =
                Walk::new(std::slice::from_ref(step)).filter(|step| is_return(step)).count();
            way.is_open |= self.returns.iter().rev().take(returns).any(|(.., way)| way.is_open);
        }
    }
}

impl Way<'_> {
    pub(crate) fn repeats(&self) -> bool {
        !self.counts.is_empty()
    }

    fn qualify(&self, text: String) -> String {
        if self.conditions.is_empty() {
            text
        } else {
            format!("{text} if {}", self.conditions.join(" and "))
        }
    }
}

fn is_return(step: &Step) -> bool {
    matches!(step.action, Action::Return { .. })
}

pub(crate) fn listed(texts: impl Iterator<Item = String>, joint: &str, none: &str) -> String {
    texts.reduce(|all, next| all + joint + &next).unwrap_or_else(|| none.to_owned())
}
