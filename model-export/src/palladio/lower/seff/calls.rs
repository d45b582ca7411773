//! Lowers calls, both those of a behaviour and those from outside.

use seffer_model::{Call, Payload, StepId};
use seffer_proto::OperationId;

use super::{Binding, Reply, SeffBuilder, recursion_depth};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{
    ActionKind, Component, PassiveResource, SeffAction, SeffKey, SeffKind, VariableUsage,
};
use crate::palladio::lower::kinds::overwrite;
use crate::palladio::lower::message::SymbolicMessage;
use crate::palladio::lower::passes;
use crate::palladio::lower::resources::holding;
use crate::palladio::stoex::{RETURN, Term};

impl<'m> SeffBuilder<'_, 'm> {
    /// Builds a call of this operation from outside, after the draws that several inputs read. The
    /// `request` is the `class` as PCM can draw it.
    pub(crate) fn build_entry_call(
        mut self,
        class: &Payload,
        request: &Payload,
    ) -> Vec<SeffAction> {
        let operation = &self.behaviour.operation;
        self.own_request = Some(SymbolicMessage::empty(self.request_type));
        let mut inputs = self.lower_request(operation, request);
        for by_kind in self.sizes_by_kind() {
            for size in by_kind.inputs(class, self.request_type) {
                overwrite(&mut inputs, &size.variable, size.value);
            }
        }
        let call =
            ActionKind::Call { callee: SeffKey::serving(operation), inputs, outputs: vec![] };
        self.emit(&self.signature_name(), call);
        passes::complete(&self.key.component, self.actions)
    }

    pub(super) fn lower_call(&mut self, step: &StepId, call: &'m Call) {
        let mut inputs = self.lower_request(&call.operation, &call.arguments);
        self.hand_on_sizes(&call.operation, &mut inputs);
        let (callee, depth) = self.resolve_callee(&call.operation);
        inputs.extend(depth.map(|depth| VariableUsage::new(recursion_depth(), depth)));
        let transit = call.transit.as_ref().filter(|_| !self.mode.replaying);
        let transit = transit.map(|seconds| self.lower_time(seconds, 1.0));
        if call.callee_time.is_some() {
            self.assume(Assumption::AverageCalleeTime);
        }
        // The call copies all results. Dead code elimination drops those that are never read.
        let root = self.local_root(&call.name);
        let results = self.lowering.in_reply.get(&call.operation, &self.key);
        let outputs = results
            .iter()
            .map(|result| {
                VariableUsage::new(result.to_pcm(Some(&root)), &result.to_pcm(Some(RETURN)))
            })
            .collect();
        let pool = self.pool_for(&callee);
        let actions = self.block(|b| {
            if let Some(seconds) = transit {
                b.lowering.assumptions.add(Assumption::TransitAsDelay);
                b.emit_delay(&format!("transit of {}", call.name), seconds);
            }
            b.emit(&call.name, ActionKind::Call { callee, inputs, outputs });
            b.emit_delay(&format!("latency of {}", call.name), b.latencies.at(step).into());
        });
        self.actions.extend(holding(pool, &self.step, actions));
        let reply = Reply { callee: &call.operation, root };
        self.collect_reply(&call.name, &reply);
        self.bind(&call.name, Binding::Reply(reply));
    }

    /// Returns the connections of which a call of `callee` takes one.
    fn pool_for(&mut self, callee: &SeffKey) -> Option<PassiveResource> {
        let is_copy = |seff: &SeffKey| matches!(seff.component, Component::Reentered(_));
        // Each level of a recursion would keep a connection while it waits for the next.
        if self.mode.replaying || (is_copy(&self.key) && is_copy(callee)) {
            return None;
        }
        let caller = &self.behaviour.operation.component;
        let pool = self.lowering.limits.connections(caller, callee.component.recorded_name()?)?;
        if is_copy(&self.key) {
            self.lowering.assumptions.add_for(Assumption::ReenteredPool, caller);
        }
        Some(pool)
    }

    /// Returns the SEFF that serves a call, and the depth of recursion if that SEFF expects one.
    fn resolve_callee(&mut self, callee: &OperationId) -> (SeffKey, Option<Term>) {
        let cycle = self.lowering.cycles.through(callee);
        let own_cycle = self.lowering.cycles.through(&self.behaviour.operation);
        let is_recursive = cycle.is_some() && cycle == own_cycle;
        let own_depth = if self.knows_depth { Term::Read(recursion_depth()) } else { 0.0.into() };
        let depth = if is_recursive { own_depth + 1.0 } else { 0.0.into() };
        let holds_worker =
            self.lowering.cycles.may_hold_worker(&self.behaviour.operation, &callee.component);
        if self.mode.replaying {
            (self.key.component.seff(SeffKind::Replay(callee.clone())), cycle.map(|_| depth))
        } else if is_recursive || holds_worker {
            if self.lowering.limits.workers(&callee.component).is_some() {
                self.lowering.assumptions.add_at(Assumption::ReenteredWithoutWorker, callee);
            }
            let copy = Component::Reentered(callee.component.clone());
            (copy.seff(SeffKind::Operation(callee.clone())), cycle.map(|_| depth))
        } else {
            (SeffKey::serving(callee), None)
        }
    }
}
