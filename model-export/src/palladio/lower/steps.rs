//! Sequences, branches and returns.
//!
//! No PCM action ends a SEFF early. What follows a branch with a returning arm moves into the
//! other arm; after any other step that may return, it is guarded by a flag.

use seffer_model::{Action as Does, Formula, Payload, Step, Walk};
use seffer_proto::{Name, Status};

use super::Lowering;
use super::builder::{Binding, Builder, recursion_depth, returned};
use super::figure::{Figure, MessageType};
use super::tidy::{sets_results, tidy};
use crate::OwnTime;
use crate::palladio::assumption::Assumption;
use crate::palladio::id::Id;
use crate::palladio::routine::{Host, Purpose};
use crate::palladio::stoex::{Characterisation, Key, RETURN, Term};
use crate::palladio::tree::{Action, Kind, Resource, Usage};

impl<'m> Builder<'_, 'm> {
    pub(super) fn seff(mut self) -> Vec<Action> {
        let cycle = self.lowering.cycles.through(&self.behaviour.operation);
        let mut actions = self.nested(|b| match cycle.filter(|_| b.knows_depth()) {
            Some(cycle) => {
                b.assume(Assumption::CutRecursion);
                let shallow = Term::from(cycle.max_depth()).exceeds(&recursion_depth());
                b.when("limit recursion", shallow, |b| b.block(&b.behaviour.steps));
            }
            None => b.block(&b.behaviour.steps),
        });
        if !sets_results(&actions) {
            let empty =
                self.nested(|b| b.give(Term::text(&*Status::OK.name()), &Payload::default()));
            actions.splice(..0, empty);
        }
        tidy(&self.routine.host, actions)
    }

    /// Whether callers pass [`recursion_depth`], if the operation is recursive.
    pub(super) fn knows_depth(&self) -> bool {
        matches!(self.routine.host, Host::Reentered(_))
            || matches!(self.routine.purpose, Purpose::Replay(_))
    }

    pub(super) fn block(&mut self, steps: &'m [Step]) {
        self.sequence(&Vec::from_iter(steps));
    }

    fn sequence(&mut self, steps: &[&'m Step]) {
        for (at, step) in steps.iter().enumerate() {
            let rest = &steps[at + 1..];
            self.step = Id::new(step.id.as_str());
            if let Does::Branch { guard, then, otherwise } = &step.action
                && (always_returns(then) || always_returns(otherwise))
            {
                let go_on = |arm: &'m [Step]| {
                    let rest = if always_returns(arm) { &[] } else { rest };
                    arm.iter().chain(rest.iter().copied()).collect::<Vec<_>>()
                };
                return self.branch(guard, &go_on(then), &go_on(otherwise));
            }
            self.lower_step(step);
            let step = std::slice::from_ref(*step);
            if always_returns(step) {
                return;
            } else if may_return(step) {
                return self.when("go on", !Term::from(&returned()), |b| b.sequence(rest));
            }
        }
    }

    fn lower_step(&mut self, step: &'m Step) {
        match &step.action {
            Does::Call(call) => self.call(call),
            Does::Work { seconds } => self.work(seconds),
            Does::Let { name, value } => self.assign(name, value),
            Does::Loop { index, count, turns, body } => {
                self.counted(step, index, count, *turns, body);
            }
            Does::ForEach { index, lists, turns, body } => {
                self.for_each(step, index, lists, *turns, body);
            }
            Does::ForEachBatch { batch, list, size, turns, body } => {
                self.batches(step, (batch, list, *size), *turns, body);
            }
            Does::Repeat { index, body, until, at_most } => {
                self.repeat(index, body, until, *at_most)
            }
            Does::Branch { guard, then, otherwise } => {
                self.branch(guard, &Vec::from_iter(then), &Vec::from_iter(otherwise));
            }
            Does::Fork { joined, detached } => self.fork(joined, detached),
            Does::Return { status, reply } => self.finish(status, reply),
            _ => drop(self.refuse_unknown(&format!("its step {}", step.id.as_str()))),
        }
    }

    /// With a measured share of CPU, the time is drawn once for each part. That keeps the means.
    fn work(&mut self, seconds: &Formula) {
        let Lowering { own_time, assumptions, .. } = &mut *self.lowering;
        let (cpu, assumption) = match (self.behaviour.cpu_share, own_time) {
            (Some(share), _) => (share.min(1.0), Assumption::TimeAsMeasured),
            (None, OwnTime::Cpu) => (1.0, Assumption::TimeAsCpu),
            (None, OwnTime::Delay) => (0.0, Assumption::TimeAsDelay),
        };
        assumptions.note(assumption);
        if self.behaviour.warm_up.is_some() {
            self.assume(Assumption::NoWarmUp);
        }
        if self.behaviour.cpu_includes_idling {
            self.assume(Assumption::IdleCpu);
        }
        if self.behaviour.cpu_share.is_some_and(|share| share > 1.0) {
            self.assume(Assumption::CappedCpu);
        }
        let first = if cpu > 0.0 && cpu < 1.0 { "compute" } else { "work" };
        for (name, resource, share) in
            [(first, Resource::Cpu, cpu), ("work", Resource::Delay, 1.0 - cpu)]
        {
            if share > 0.0 && !self.mode.replaying {
                let seconds = self.seconds(seconds).map(|seconds| seconds * share);
                self.emit(name, Kind::Demand { resource, seconds });
            }
        }
    }

    fn assign(&mut self, name: &Name, value: &Formula) {
        let value = self.formula(value);
        let key = Key::new(&[&self.local_root(name)], Characterisation::Value(value.value_type()));
        self.set(&key, value);
        self.bind(name, Binding::Value(Term::Read(key)));
    }

    fn branch(&mut self, guard: &Formula, then: &[&'m Step], otherwise: &[&'m Step]) {
        let name = guard.rule.expr().map_or("by chance".to_owned(), |expr| format!("if {expr}"));
        let guard = self.formula(guard);
        let [then, otherwise] = [then, otherwise].map(|arm| self.nested(|b| b.sequence(arm)));
        self.emit(name, Kind::Branch { guard, then, otherwise });
    }

    fn finish(&mut self, status: &Formula, reply: &Payload) {
        if !self.mode.in_turn {
            let status = self.formula(status);
            let status = self.steady("status", status);
            let failure = Payload::default();
            match status.clone().equals(&*Status::OK.name()) {
                Term::Constant(ok) => {
                    self.give(status, if ok.is_true() { reply } else { &failure })
                }
                _ if *reply == failure => self.give(status, reply),
                guard => {
                    let [then, otherwise] = [reply, &failure]
                        .map(|payload| self.nested(|b| b.give(status.clone(), payload)));
                    self.assist("if OK", Kind::Branch { guard, then, otherwise });
                }
            }
        }
        self.set(&returned(), true);
    }

    fn give(&mut self, status: Term, reply: &Payload) {
        let operation = &self.behaviour.operation;
        let message = MessageType::reply(&self.lowering.model.schema, &operation.method);
        let mut needed = self.lowering.needs.results.get(operation).cloned().unwrap_or_default();
        needed.remove(&Figure::Status);
        let mut results = vec![Usage::new(Figure::Status.key(Some(RETURN)), status)];
        results.extend(self.message(message, reply, needed, Some(RETURN)));
        self.emit("return", Kind::SetResults(results));
    }
}

pub(super) fn may_return(steps: &[Step]) -> bool {
    Walk::new(steps).any(|step| matches!(step.action, Does::Return { .. }))
}

fn always_returns(steps: &[Step]) -> bool {
    steps.iter().any(|step| match &step.action {
        Does::Branch { then, otherwise, .. } => always_returns(then) && always_returns(otherwise),
        other => matches!(other, Does::Return { .. }),
    })
}
