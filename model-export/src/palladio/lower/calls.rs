//! Calls of other operations.

use seffer_model::Call;
use seffer_proto::OperationId;

use super::builder::{Binding, Builder, recursion_depth};
use super::figure::{Figure, MessageType};
use crate::palladio::assumption::Assumption;
use crate::palladio::routine::{Host, Purpose, Routine};
use crate::palladio::stoex::{RETURN, Term};
use crate::palladio::tree::{Kind, Resource, Usage};

impl<'m> Builder<'_, 'm> {
    pub(super) fn call(&mut self, call: &'m Call) {
        let callee = &call.operation;
        let request = MessageType::request(&self.lowering.model.schema, &callee.method);
        let needed = self.lowering.needs.inputs.get(callee).cloned().unwrap_or_default();
        let mut inputs = self.message(request, &call.arguments, needed, None);
        let (routine, depth) = self.route(callee);
        inputs.extend(depth.map(|depth| Usage::new(recursion_depth(), depth)));
        if let Some(transit) = call.transit.as_ref().filter(|_| !self.mode.replaying) {
            self.lowering.assumptions.note(Assumption::TransitAsDelay);
            let seconds = self.seconds(transit);
            self.assist("transit", Kind::Demand { resource: Resource::Delay, seconds });
        }
        let root = self.local_root(&call.name);
        let site = (self.behaviour.operation.clone(), call.name.clone(), callee.clone());
        let keep = |figure: &Figure| {
            Usage::new(figure.key(Some(&root)), Term::Read(figure.key(Some(RETURN))))
        };
        let outputs =
            self.lowering.needs.replies.get(&site).into_iter().flatten().map(keep).collect();
        self.emit(&*call.name, Kind::Call { routine, inputs, outputs });
        self.bind(&call.name, Binding::Call { call, root });
    }

    /// What serves a call of `callee`, and the depth of recursion if it has to be told.
    fn route(&self, callee: &OperationId) -> (Routine, Option<Term>) {
        let cycle = self.lowering.cycles.through(callee);
        let own_cycle = self.lowering.cycles.through(&self.behaviour.operation);
        let recursive = cycle.is_some() && cycle == own_cycle;
        let own_depth = if self.knows_depth() { Term::Read(recursion_depth()) } else { 0.0.into() };
        let depth = if recursive { own_depth + 1.0 } else { 0.0.into() };
        if self.mode.replaying {
            let replay = Routine::new(&self.routine.host, Purpose::Replay(callee.clone()));
            (replay, cycle.map(|_| depth))
        } else if recursive {
            let host = Host::Reentered(callee.component.clone());
            (Routine { host, ..Routine::serving(callee) }, Some(depth))
        } else {
            (Routine::serving(callee), None)
        }
    }
}
