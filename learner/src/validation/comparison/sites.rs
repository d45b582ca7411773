//! Lists where a behaviour calls and returns, each with its path condition: the loops and guards
//! that lead there. It also tracks which values are left to chance, as a taint analysis does.

use std::collections::BTreeSet;

use seffer_model::{
    Action, Assignment, Behaviour, Call, Domain, Formula, Loop, Partition, Parts, Payload, Rule,
    Step, StepId,
};
use seffer_proto::{Aspect, Name, OperationId, Status};

use super::FEW_BYTES;

/// The loops and guards between the start of a behaviour and a step.
#[derive(Clone, Default)]
pub(crate) struct PathCondition<'a> {
    counts: Vec<String>,
    conditions: Vec<String>,
    /// The loops and arms around the step, outermost first, each with its description.
    pub(crate) around: Vec<(&'a StepId, String)>,
    /// Whether chance decides if, or how often, the step runs.
    pub(crate) is_random: bool,
    /// The loops around the step, outermost first.
    loops: Vec<&'a StepId>,
}

pub(crate) struct CallSite<'a> {
    pub(crate) call: &'a Call,
    pub(crate) path: PathCondition<'a>,
}

pub(crate) struct ReturnSite<'a> {
    pub(crate) status: &'a Formula,
    pub(crate) reply: &'a Payload,
    pub(crate) path: PathCondition<'a>,
}

/// The calls and returns of one behaviour.
#[derive(Default)]
pub(crate) struct CallSites<'a> {
    pub(crate) calls: Vec<CallSite<'a>>,
    pub(crate) returns: Vec<ReturnSite<'a>>,
    /// The `let`s, lists and calls whose values or existence are left to chance.
    random_names: BTreeSet<&'a Name>,
    /// The loops that chance may end early.
    random_loops: BTreeSet<&'a StepId>,
}

impl<'a> CallSites<'a> {
    pub(crate) fn of(behaviour: &'a Behaviour) -> Self {
        let mut sites = Self::default();
        // What chance does late in one iteration affects the start of the next.
        loop {
            let known = sites.random_names.len() + sites.random_loops.len();
            (sites.calls, sites.returns) = Default::default();
            sites.visit(&behaviour.steps, PathCondition::default());
            if sites.random_names.len() + sites.random_loops.len() == known {
                return sites;
            }
        }
    }

    /// Whether the request and the recorded replies give a formula's value.
    pub(crate) fn decides(&self, formula: &Formula) -> bool {
        let Rule::Exact(expr) = &formula.rule else { return false };
        let mut roots = expr.variables().into_iter().filter_map(|variable| variable.path.root());
        !roots.any(|root| self.random_names.contains(root))
    }

    /// Whether a field's value is known. A surrogate says nothing about the real value.
    pub(super) fn is_certain(&self, field: &Assignment) -> bool {
        !field.is_surrogate && self.decides(&field.value)
    }

    pub(super) fn certain_fields<'p>(
        &self,
        payload: &'p Payload,
    ) -> impl Iterator<Item = &'p Assignment> {
        payload.fields.iter().filter(|field| self.is_certain(field))
    }

    /// Whether the request and the recorded replies give a message's size, to within a few bytes.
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
        self.returns.iter().all(|site| !site.path.is_random && self.decides(site.status))
    }

    pub(crate) fn of_callee(&self, callee: &OperationId) -> impl Iterator<Item = &CallSite<'a>> {
        self.calls.iter().filter(move |site| site.call.operation == *callee)
    }

    /// How often `callee` is called, such as `len(docs) if not cached`.
    pub(crate) fn count(&self, callee: &OperationId) -> String {
        let text = |CallSite { path, .. }: &CallSite| {
            path.qualify(if path.counts.is_empty() { "1".into() } else { path.counts.join(" * ") })
        };
        listed(self.of_callee(callee).map(text), ", plus ", "never called")
    }

    /// The statuses other than a plain OK, with their conditions.
    pub(crate) fn statuses(&self) -> String {
        let ok = Rule::Exact(Status::OK.into());
        let failing = self.returns.iter().filter(|site| site.status.rule != ok);
        let texts = failing.map(|site| site.path.qualify(site.status.rule.to_string()));
        listed(texts, "; ", "always OK")
    }

    fn visit(&mut self, steps: &'a [Step], mut path: PathCondition<'a>) {
        for step in steps {
            let returns_before = self.returns.len();
            let is_random =
                !step.action.formulas().into_iter().all(|formula| self.decides(formula))
                    || step.action.names_read().any(|name| self.random_names.contains(name))
                    || self.random_loops.contains(&step.id);
            match &step.action {
                Action::Call(call) => {
                    self.random_names.extend(path.is_random.then_some(&call.name));
                    self.calls.push(CallSite { call, path: path.clone() });
                }
                Action::Let { name, .. }
                | Action::List { name, .. }
                | Action::Update { name, .. } => {
                    self.random_names.extend((is_random || path.is_random).then_some(name))
                }
                Action::Break {} => {
                    self.random_loops.extend(path.loops.last().filter(|_| path.is_random))
                }
                Action::Return { status, reply } => {
                    self.random_loops.extend(path.loops.iter().filter(|_| path.is_random));
                    self.returns.push(ReturnSite { status, reply, path: path.clone() })
                }
                Action::Loop(repeated) => {
                    let count = iterations(repeated);
                    let mut inner = path.clone();
                    inner.around.push((&step.id, format!("the loop of {count} iterations")));
                    inner.counts.push(count);
                    inner.loops.push(&step.id);
                    inner.is_random |= is_random;
                    self.visit(&repeated.body, inner);
                    for list in &repeated.replies {
                        self.random_names
                            .extend(self.random_names.contains(&list.of).then_some(&list.name));
                    }
                }
                Action::Branch { guard, then, otherwise } => {
                    let conditions = [guard.rule.to_string(), format!("not ({})", guard.rule)];
                    for (arm, condition) in [then, otherwise].into_iter().zip(conditions.clone()) {
                        let mut inner = path.clone();
                        inner.around.push((&step.id, format!("the branch for {condition}")));
                        inner.conditions.push(condition);
                        inner.is_random |= is_random;
                        self.visit(arm, inner);
                    }
                    let ends = |arm: &&Vec<Step>| arm.last().is_some_and(is_return);
                    let ending = [then, otherwise].iter().position(ends);
                    path.conditions.extend(ending.map(|arm| conditions[1 - arm].clone()));
                }
                Action::Fork { joined, detached } => {
                    for thread in joined.iter().chain(detached) {
                        self.visit(thread, path.clone());
                    }
                }
                Action::Work { .. } => {}
            }
            // What follows a return that chance decides is left to chance too.
            path.is_random |= self.returns[returns_before..].iter().any(|site| site.path.is_random);
        }
    }
}

impl PathCondition<'_> {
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

/// The number of a loop's iterations, as a formula where there is one.
fn iterations(repeated: &Loop) -> String {
    let count = match &repeated.domain {
        Domain::Count(count) => count.rule.to_string(),
        Domain::Elements(list) => format!("len({list})"),
        Domain::Parts(Parts {
            of,
            partition: Partition::Batches { size: Some(size), total: None },
            ..
        }) => {
            format!("ceil(len({of}) / {})", size.rule)
        }
        Domain::Parts(parts) => format!("(each {parts})"),
        Domain::Until { condition, at_most } => {
            let cap = at_most.map(|cap| format!(", at most {cap}")).unwrap_or_default();
            format!("(until {}{cap})", condition.rule)
        }
    };
    if Step::any_breaks(&repeated.body) { format!("(up to {count})") } else { count }
}

fn is_return(step: &Step) -> bool {
    matches!(step.action, Action::Return { .. })
}

/// Joins `texts` with `joint`, or gives `none` if there are none.
pub(crate) fn listed(texts: impl Iterator<Item = String>, joint: &str, none: &str) -> String {
    texts.reduce(|all, next| all + joint + &next).unwrap_or_else(|| none.to_owned())
}
