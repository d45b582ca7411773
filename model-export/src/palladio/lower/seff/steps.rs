//! Lowers sequences of steps, and the steps that need no file of their own.
//!
//! No PCM action ends a SEFF or a loop early. If an arm of a branch always returns or breaks, the
//! steps after the branch move into its other arm. After any other step that may, a flag guards them.
//!
//! ```text
//! if c { return }; a            →   if c { set results } else { a }
//! loop { if c { return } }; a   →   loop { … returned = true … }; if not returned { a }
//! ```

use seffer_model::{Action, Expr, Formula, MAX_RECURSION, Payload, Rule, Step, Walk};
use seffer_proto::{Aspect, Name, Status};

use super::loops::goes_on;
use super::{Binding, SeffBuilder, has_returned, recursion_depth};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, Id, SeffAction, SeffKey, SeffKind};
use crate::palladio::lower::latency::Latencies;
use crate::palladio::lower::passes;
use crate::palladio::lower::resources::holding;
use crate::palladio::stoex::{CharacterisationType, Term};

impl<'m> SeffBuilder<'_, 'm> {
    /// Builds the behaviour's SEFF, or the one that only replays its reply.
    pub(crate) fn build(mut self) -> Vec<SeffAction> {
        let is_replay = matches!(self.key.kind, SeffKind::Replay(_));
        self.mode.replaying = is_replay;
        self.knows_depth |= is_replay;
        let Self { behaviour, knows_depth, .. } = self;
        let is_served = self.key == SeffKey::serving(&behaviour.operation);
        if let Some(component) = self.lowering.limits.get(&behaviour.operation.component) {
            self.latencies = Latencies::of(behaviour, component, is_served);
        }
        let mut actions = self.block(|b| match b.lowering.cycles.through(&behaviour.operation) {
            Some(cycle) if knows_depth => {
                b.assume(Assumption::CappedRecursion);
                let max_depth = Term::from((MAX_RECURSION * cycle.operations) as f64);
                let is_shallow = max_depth.exceeds(&recursion_depth());
                b.emit_if("limit recursion", is_shallow, |b| b.lower_steps(&behaviour.steps));
            }
            _ => b.lower_steps(&behaviour.steps),
        });
        if !always_sets_results(&actions) {
            let ok = Term::text(&Status::OK.name());
            actions.splice(..0, self.block(|b| b.lower_reply(ok, &Payload::default())));
        }
        let workers = self.lowering.limits.workers(&behaviour.operation.component);
        let actions = passes::complete(&self.key.component, actions);
        self.emit_delay("latency", self.latencies.before_worker.into());
        self.actions.extend(holding(workers.filter(|_| is_served), &self.step, actions));
        self.actions
    }

    pub(super) fn lower_steps(&mut self, steps: &'m [Step]) {
        self.lower_sequence(&Vec::from_iter(steps));
    }

    fn lower_sequence(&mut self, steps: &[&'m Step]) {
        for (index, step) in steps.iter().enumerate() {
            let rest = &steps[index + 1..];
            self.step = Id::new(step.id.as_str());
            if let Action::Branch { guard, then, otherwise } = &step.action
                && (always_exits(then) || always_exits(otherwise) || binds_list_for(step, rest))
            {
                return self.lower_branch(guard, [then, otherwise], rest);
            }
            self.lower_step(step);
            let step = std::slice::from_ref(*step);
            let goes_on = goes_on(step, &self.has_left);
            if always_exits(step) {
                return;
            } else if goes_on != true.into() {
                return self.emit_if("go on", goes_on, |b| b.lower_sequence(rest));
            }
        }
    }

    fn lower_step(&mut self, step: &'m Step) {
        match &step.action {
            Action::Call(call) => self.lower_call(&step.id, call),
            Action::Work { seconds } => self.lower_work(&step.id, seconds),
            Action::Let { name, value } => self.lower_let(name, value),
            Action::List { name, value } => self.lower_list(name, value),
            Action::Update { name, value } => self.lower_update(name, value),
            Action::Loop(repeated) => self.lower_loop(&step.id, repeated),
            Action::Break {} => self.emit_set(&self.has_left.clone(), true),
            Action::Branch { guard, then, otherwise } => {
                self.lower_branch(guard, [then, otherwise], &[])
            }
            Action::Fork { joined, detached } => self.lower_fork(joined, detached),
            Action::Return { status, reply } => self.lower_return(status, reply),
        }
    }

    fn lower_let(&mut self, name: &Name, value: &Formula) {
        let value = self.lower_formula(value);
        let characterisation = if self.is_always_a_length(name) {
            CharacterisationType::NumberOfElements
        } else {
            CharacterisationType::Value(value.value_type())
        };
        let variable = characterisation.of(&[&self.local_root(name)]);
        self.emit_set(&variable, value);
        self.bind(name, Binding::Value(Term::Read(variable)));
    }

    /// Whether every step that sets `name` copies a length. Its readers then need not round it.
    fn is_always_a_length(&self, name: &Name) -> bool {
        self.behaviour.walk().all(|step| match &step.action {
            Action::Let { name: set, value } | Action::Update { name: set, value }
                if set == name =>
            {
                matches!(&value.rule, Rule::Exact(Expr::Variable(it)) if it.aspect == Aspect::Len)
            }
            _ => true,
        })
    }

    fn lower_update(&mut self, name: &Name, value: &Formula) {
        let Some(Binding::Value(Term::Read(variable))) = self.names.get(name).cloned() else {
            unreachable!("a valid model updates only what a `let` has bound");
        };
        let value = self.lower_formula(value);
        self.emit_set(&variable, value);
        self.bind(name, Binding::Value(Term::Read(variable)));
    }

    /// Lowers a branch, and appends the steps of `rest` to each arm that does not always exit.
    fn lower_branch(&mut self, guard: &Formula, arms: [&'m [Step]; 2], rest: &[&'m Step]) {
        let name = guard.rule.expr().map_or("by chance".to_owned(), |expr| format!("if {expr}"));
        let guard = self.lower_formula(guard);
        let mut lists = self.names.clone();
        lists.retain(|_, binding| matches!(binding, Binding::List(_)));
        let [then, otherwise] = arms.map(|arm| {
            self.names.extend(lists.clone());
            let rest = if always_exits(arm) { &[] } else { rest };
            let steps: Vec<_> = arm.iter().chain(rest.iter().copied()).collect();
            self.block(|b| b.lower_sequence(&steps))
        });
        self.emit(&name, ActionKind::Branch { guard, then, otherwise });
    }

    fn lower_return(&mut self, status: &Formula, reply: &Payload) {
        if !self.mode.in_parallel_loop {
            let status = self.lower_formula(status);
            self.lower_outcome(status, reply);
        }
        self.emit_set(&has_returned(), true);
    }

    /// Sets the results. The reply is sent only with the status OK, and is empty otherwise.
    fn lower_outcome(&mut self, status: Term, reply: &Payload) {
        let (ok, empty) = (Status::OK.name(), &Payload::default());
        let (guard, failure) = match status {
            _ if reply == empty => return self.lower_reply(status, empty),
            // The branch draws whether the call fails, and its second arm how.
            Term::Pmf(ref outcomes) => {
                let failures = outcomes.iter().filter(|(name, _)| name.category() != &*ok);
                (status.clone().equals(&ok), Term::pmf(failures.cloned()))
            }
            _ => {
                let status = self.evaluate_once("status", status);
                (status.clone().equals(&ok), status)
            }
        };
        let succeed = |b: &mut Self| b.lower_reply(Term::text(&ok), reply);
        let fail = |b: &mut Self| b.lower_reply(failure, empty);
        if guard == true.into() {
            succeed(self);
        } else if guard == false.into() {
            fail(self);
        } else {
            let (then, otherwise) = (self.block(succeed), self.block(fail));
            self.emit_auxiliary("if OK", ActionKind::Branch { guard, then, otherwise });
        }
    }
}

fn always_exits(steps: &[Step]) -> bool {
    steps.iter().any(|step| {
        matches!(&step.action, Action::Return { .. } | Action::Break {})
            || matches!(&step.action, Action::Branch { then, otherwise, .. }
                if always_exits(then) && always_exits(otherwise))
    })
}

/// Whether `branch` binds a list that the `rest` reads. Each arm has its own variables for that.
fn binds_list_for(branch: &Step, rest: &[&Step]) -> bool {
    let walk = |step| Walk::new(std::slice::from_ref(step)).map(|step| &step.action);
    let read: Vec<_> =
        rest.iter().flat_map(|step| walk(*step)).flat_map(Action::names_read).collect();
    walk(branch).any(|action| match action {
        Action::List { name, .. } => read.contains(&name),
        Action::Loop(repeated) => repeated.replies.iter().any(|list| read.contains(&&list.name)),
        _ => false,
    })
}

fn always_sets_results(actions: &[SeffAction]) -> bool {
    actions.iter().any(|action| match &action.kind {
        ActionKind::Branch { then, otherwise, .. } => {
            always_sets_results(then) && always_sets_results(otherwise)
        }
        other => matches!(other, ActionKind::SetResults(_)),
    })
}
