//! Goes through the operations of a model along their calls.

use std::collections::BTreeSet;

use seffer_proto::{OperationId, Schema, Shape};

use crate::{Behaviour, Component, Model};

impl Model {
    /// All behaviours, depth first from the entry operations, so that callees follow their callers.
    pub fn callers_first(&self) -> Vec<&Behaviour> {
        let entries = self.behaviours.iter().filter(|behaviour| behaviour.outside_rate > 0.0);
        self.depth_first(entries.chain(&self.behaviours).collect()).0
    }

    /// All behaviours, each after those that it calls, unless they call it in turn.
    pub(crate) fn callees_first(&self) -> Vec<&Behaviour> {
        self.depth_first(self.behaviours.iter().collect()).1
    }

    /// The behaviour of `operation`, and those that it calls at any depth.
    pub fn reachable(&self, operation: &OperationId) -> Vec<&Behaviour> {
        self.depth_first(self.behaviour(operation).into_iter().collect()).0
    }

    /// Whether `behaviour` runs in, or calls, a component with a limit on workers, cores or
    /// connections.
    pub(crate) fn reaches_limit(&self, behaviour: &Behaviour) -> bool {
        let is_limited = |it: &Component| it.workers.or(it.cores).is_some() || !it.pools.is_empty();
        self.components.iter().any(is_limited) && {
            let mut reached = self.reachable(&behaviour.operation).into_iter();
            reached.any(|it| self.component(&it.operation.component).is_some_and(is_limited))
        }
    }

    /// The behaviour with the most requests from outside, among those that reach a limit.
    pub(crate) fn busiest_limited_entry(&self) -> Option<&Behaviour> {
        let mut entries = Vec::from_iter(self.behaviours.iter().filter(|it| it.outside_rate > 0.0));
        entries.sort_by(|a, b| b.outside_rate.total_cmp(&a.outside_rate));
        entries.into_iter().find(|entry| self.reaches_limit(entry))
    }

    /// A model of `operation` and what it calls, with only the types that they use.
    pub(crate) fn reached_from(&self, operation: &OperationId) -> Self {
        let behaviours = Vec::from_iter(self.reachable(operation).into_iter().cloned());
        let mut schema = Schema::default();
        let mut pending = Vec::new();
        for method in behaviours.iter().map(|behaviour| &behaviour.operation.method) {
            if let Some(types) = self.schema.methods.get(method) {
                schema.methods.insert(method.clone(), types.clone());
                pending.extend([&types.request, &types.reply].map(|it| Shape::Message(it.clone())));
            }
        }
        while let Some(shape) = pending.pop() {
            match shape {
                Shape::Message(name) if !schema.messages.contains_key(&name) => {
                    let Some(message) = self.schema.messages.get(&name) else { continue };
                    pending.extend(message.fields.iter().map(|field| field.shape.clone()));
                    schema.messages.insert(name, message.clone());
                }
                Shape::Enum(name) => {
                    schema.enums.extend(self.schema.enums.get(&name).map(|it| (name, it.clone())));
                }
                _ => {}
            }
        }
        Self::of_named(schema, behaviours)
    }

    /// The behaviours that `roots` reach, in pre-order and in post-order.
    fn depth_first<'a>(
        &'a self,
        roots: Vec<&'a Behaviour>,
    ) -> (Vec<&'a Behaviour>, Vec<&'a Behaviour>) {
        let (mut entered, mut left) = (Vec::new(), Vec::new());
        let mut seen = BTreeSet::new();
        let mut pending: Vec<_> = roots.into_iter().rev().map(|root| (root, false)).collect();
        while let Some((behaviour, is_done)) = pending.pop() {
            if is_done {
                left.push(behaviour);
            } else if seen.insert(&behaviour.operation) {
                entered.push(behaviour);
                pending.push((behaviour, true));
                let callees = behaviour.calls().filter_map(|call| self.behaviour(&call.operation));
                pending.extend(Vec::from_iter(callees).into_iter().rev().map(|it| (it, false)));
            }
        }
        (entered, left)
    }
}
