//! Finds the operations that both taps and spans record, and gives their components one name.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Name, OperationId};

use crate::merge::timeline::Timeline;
use crate::{Route, Tap};

/// The part that a route has in a shared operation.
#[derive(Clone, Copy)]
pub(super) struct Role {
    /// The position of the operation.
    pub(super) operation: usize,
    pub(super) is_span: bool,
}

#[derive(Default)]
pub(super) struct SharedOperations {
    operations: Vec<Shared>,
    /// By the number of the route.
    roles: BTreeMap<u32, Role>,
    /// The components that make calls which only spans see.
    pub(super) traced_callers: BTreeSet<Name>,
}

struct Shared {
    /// What the taps call it.
    tapped: OperationId,
    /// What the spans call its component.
    service: Name,
    /// Whether any of its calls has a twin.
    is_confirmed: bool,
}

/// A route, as far as it tells which calls take it.
struct Signature<'a> {
    number: u32,
    caller: Option<&'a Name>,
    operation: OperationId,
}

impl SharedOperations {
    pub(super) fn find(timeline: &Timeline) -> Self {
        let mut spans = Vec::new();
        let mut tapped: BTreeMap<String, Vec<Signature>> = BTreeMap::new();
        for ((route, _), number) in timeline.routes.iter().zip(0..) {
            let Tap { caller, callee, .. } = &timeline.taps[route.tap as usize];
            let operation = OperationId::new(callee.clone(), route.method.clone());
            let signature = Signature { number, caller: caller.as_ref(), operation };
            if is_from_spans(route, timeline) {
                spans.push(signature);
            } else {
                tapped
                    .entry(signature.operation.short_method().into())
                    .or_default()
                    .push(signature);
            }
        }
        let mut shared = Self::default();
        // The second round knows more callers, by the operations that they were found to serve.
        for _ in 0..2 {
            for span in &spans {
                for tap in tapped.get(span.operation.short_method()).into_iter().flatten() {
                    if shared.may_be_same(tap, span) {
                        shared.add(tap, span);
                    }
                }
            }
        }
        shared
    }

    pub(super) fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    pub(super) fn role_of(&self, route: u32) -> Option<Role> {
        self.roles.get(&route).copied()
    }

    /// Notes that a call of the operation has a twin.
    pub(super) fn confirm(&mut self, operation: usize) {
        self.operations[operation].is_confirmed = true;
    }

    /// Forgets the operations that have no twins. For the others, the names and the types of the
    /// taps replace those of the spans.
    pub(super) fn adapt(&mut self, timeline: &mut Timeline) {
        self.roles.retain(|_, role| self.operations[role.operation].is_confirmed);
        for Shared { tapped, service, is_confirmed } in &self.operations {
            if *is_confirmed {
                timeline.rename_component(service, &tapped.component);
            } else {
                timeline.warn(format!(
                    "both a tap and spans saw calls of {tapped}, but none with the same trace id or time, so they count apart; if they are the same calls, synchronise the clocks or send a `traceparent` header"
                ));
            }
        }
        let mut replaced = BTreeSet::new();
        let mut needed = BTreeSet::new();
        for number in 0..timeline.routes.len() {
            let route = &timeline.routes[number].0;
            if !is_from_spans(route, timeline) {
                continue;
            }
            let method = (route.schema, route.method.clone());
            if self.roles.contains_key(&(number as u32)) {
                replaced.insert(method);
                timeline.routes[number].0.schema = None;
            } else {
                needed.insert(method);
                self.traced_callers.extend(timeline.taps[route.tap as usize].caller.clone());
            }
        }
        for (schema, method) in replaced.difference(&needed) {
            if let Some(schema) = *schema {
                timeline.schemas[schema as usize].methods.remove(method);
            }
        }
    }

    /// The name of an RPC's method is unique. A route or a statement also needs one end to agree.
    fn may_be_same(&self, tap: &Signature, span: &Signature) -> bool {
        let callers = tap.caller.zip(span.caller).map(|(tap, span)| self.is_same(tap, span));
        let is_named_alike = tap.operation.method == span.operation.method
            || self.is_same(&tap.operation.component, &span.operation.component);
        callers.unwrap_or(is_named_alike)
    }

    fn is_same(&self, component: &Name, service: &Name) -> bool {
        let pairs = |it: &Shared| it.tapped.component == *component && it.service == *service;
        component.eq_ignore_ascii_case(service) || self.operations.iter().any(pairs)
    }

    fn add(&mut self, tap: &Signature, span: &Signature) {
        let known = self.operations.iter().position(|known| known.tapped == tap.operation);
        let operation = known.unwrap_or_else(|| {
            let service = span.operation.component.clone();
            self.operations.push(Shared {
                tapped: tap.operation.clone(),
                service,
                is_confirmed: false,
            });
            self.operations.len() - 1
        });
        self.roles.entry(tap.number).or_insert(Role { operation, is_span: false });
        self.roles.entry(span.number).or_insert(Role { operation, is_span: true });
    }
}

/// Only the calls of spans have attributes for their fields.
fn is_from_spans(route: &Route, timeline: &Timeline) -> bool {
    let request = || {
        let schema = timeline.schemas.get(route.schema? as usize)?;
        schema.messages.get(&schema.methods.get(&route.method)?.request)
    };
    request().is_some_and(|request| request.attributes)
}
