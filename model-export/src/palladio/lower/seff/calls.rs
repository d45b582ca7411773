//! Lowers calls, both those of a behaviour and those from outside.

use seffer_model::{Call, Payload};
use seffer_proto::OperationId;

use super::{Binding, Reply, SeffBuilder, recursion_depth};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{
    ActionKind, Component, Resource, SeffAction, SeffKey, SeffKind, VariableUsage,
};
use crate::palladio::lower::message::SymbolicMessage;
use crate::palladio::lower::passes;
use crate::palladio::stoex::{RETURN, Term};

impl<'m> SeffBuilder<'_, 'm> {
    /// Builds the usage model's call of this operation. The inputs of a call cannot read each
    /// other, so a field that others depend on is drawn by a further call before it.
    pub(crate) fn build_entry_call(mut self, request: &Payload) -> Vec<SeffAction> {
        let operation = &self.behaviour.operation;
        self.own_request = Some(SymbolicMessage::empty(self.request_type));
        let inputs = self.lower_request(operation, request);
        let call =
            ActionKind::Call { callee: SeffKey::serving(operation), inputs, outputs: vec![] };
        self.emit(&self.lowering.model.label(operation), call);
        passes::run(&self.component, self.actions)
    }

    pub(super) fn lower_call(&mut self, call: &'m Call) {
        let mut inputs = self.lower_request(&call.operation, &call.arguments);
        let (callee, depth) = self.resolve_callee(&call.operation);
        inputs.extend(depth.map(|depth| VariableUsage::new(recursion_depth(), depth)));
        if let Some(transit) = &call.transit
            && !self.mode.replaying
        {
            self.lowering.assumptions.add(Assumption::TransitAsDelay);
            let seconds = self.lower_time(transit);
            self.emit_auxiliary(
                "transit",
                ActionKind::Demand { resource: Resource::Delay, seconds },
            );
        }
        // The call copies all results. Dead code elimination drops those that are never read.
        let root = self.local_root(&call.name);
        let results = self.lowering.required.in_reply.get(&call.operation).into_iter().flatten();
        let outputs = results
            .map(|result| {
                VariableUsage::new(result.to_pcm(Some(&root)), &result.to_pcm(Some(RETURN)))
            })
            .collect();
        self.emit(&call.name, ActionKind::Call { callee, inputs, outputs });
        let reply = Reply { callee: &call.operation, root };
        self.collect_reply(&call.name, &reply);
        self.bind(&call.name, Binding::Reply(reply));
    }

    /// Returns the SEFF that serves a call, and the depth of recursion if that SEFF expects one.
    fn resolve_callee(&self, callee: &OperationId) -> (SeffKey, Option<Term>) {
        let cycle = self.lowering.cycles.through(callee);
        let own_cycle = self.lowering.cycles.through(&self.behaviour.operation);
        let is_recursive = cycle.is_some() && cycle == own_cycle;
        let own_depth = if self.knows_depth { Term::Read(recursion_depth()) } else { 0.0.into() };
        let depth = if is_recursive { own_depth + 1.0 } else { 0.0.into() };
        if self.mode.replaying {
            (self.component.seff(SeffKind::Replay(callee.clone())), cycle.map(|_| depth))
        } else if is_recursive {
            let copy = Component::Reentered(callee.component.clone());
            (copy.seff(SeffKind::Operation(callee.clone())), Some(depth))
        } else {
            (SeffKey::serving(callee), None)
        }
    }
}
