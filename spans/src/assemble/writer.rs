//! Puts the calls of each request on the timeline, as the events that a tap would have recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use seffer_proto::count;
use seffer_proto::wire::Digest;
use seffer_proto::{Name, OperationId, Side};
use seffer_trace::merge::Timeline;
use seffer_trace::{CallId, Event, Route, Start, Tap};

use super::MAX_SPANS;
use super::directory::{Directory, Target};
use super::fields::Fields;
use super::graph::SpanGraph;
use super::tree::{self, SpanCall};
use super::weights::Weights;
use crate::span::{Protocol, Span};

/// Names beyond these limits must contain ids, so they all count as `OTHERS`.
const MAX_OPERATIONS: usize = 500;
const MAX_COMPONENTS: usize = 2000;
const OTHERS: &str = "(others)";
/// The multiplier of Fibonacci hashing, which spreads trace ids over the range of call ids.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct CallWriter<'a> {
    pub(super) timeline: &'a mut Timeline,
    pub(super) fields: Fields,
    pub(super) directory: Directory,
    /// From an earlier pass over all requests, if one was needed.
    pub(super) weights: Weights,
    pub(super) written: Written,
}

/// What has been written so far.
#[derive(Default)]
pub(super) struct Written {
    /// For each component, the method that each span name has become.
    methods: BTreeMap<Name, HashMap<Name, Name>>,
    routes: BTreeSet<OperationId>,
    weights: Weights,
    next_id: Option<u64>,
    orphans: u64,
    /// How many calls never got their final names.
    provisional: u64,
}

impl CallWriter<'_> {
    /// Writes the calls in the spans of one request.
    pub(super) fn write(&mut self, spans: Vec<Span>) -> io::Result<()> {
        let Some(trace_id) = spans.first().map(Span::trace_id) else { return Ok(()) };
        let received = spans.len();
        let graph = SpanGraph::new(spans);
        self.timeline.duplicates += (received - graph.spans.len()) as u64;
        let tree = tree::build(&graph);
        self.written.orphans += tree.orphans;
        self.written.weights.note(&graph);
        let first_id = self.written.next_id.unwrap_or(trace_id.wrapping_mul(GOLDEN_RATIO) >> 1);
        self.written.next_id = Some(first_id + tree.calls.len() as u64);
        let id_of = |position: usize| CallId(first_id + position as u64);
        let weight = self.weights.of(&graph);

        let mut callees: Vec<Name> = Vec::with_capacity(tree.calls.len());
        for (position, call) in tree.calls.iter().enumerate() {
            let target = self.directory.target(call);
            // If a callee that reports spans has none here, its own calls are missing as well.
            let lacks_server = target.is_traced && call.server.is_none() && call.status().is_ok();
            let operation = self.written.operation(target);
            let caller = match call.parent {
                Some(parent) => Some(callees[parent].clone()),
                None if call.server.is_none() => Some(call.span().service.clone()),
                None => None,
            };
            let route = Route {
                background: call.parent.is_none()
                    && (caller.is_some() || self.directory.is_background(call)),
                tap: self.timeline.tap(Tap::new(caller, operation.component.clone())),
                method: operation.method.clone(),
                // The schema of the spans is added last, once all their fields are known.
                schema: Some(self.timeline.schemas.len() as u32),
                weight: None,
                key_id: call.spans().find_map(|span| span.key_id),
            };
            let start = Start {
                parent: call.parent.map(id_of),
                trace_id: Some(trace_id),
                caller_time: call.caller_time,
                incomplete: call.is_incomplete || lacks_server,
                ..Start::new(id_of(position), call.time.start, self.timeline.route(route, weight))
            };
            self.timeline.push(&Event::Start(start))?;
            self.write_messages_and_end(call, start.call, &operation.method)?;
            self.written.note_name(call.span(), &operation);
            callees.push(operation.component);
        }
        Ok(())
    }

    fn write_messages_and_end(
        &mut self,
        call: &SpanCall,
        id: CallId,
        method: &Name,
    ) -> io::Result<()> {
        let status = call.status();
        for (side, time) in [(Side::Request, call.time.start), (Side::Reply, call.time.end)] {
            let size = call.ends().find_map(|span| span.sizes[side as usize]).unwrap_or(0);
            let fields = self.fields.digest(method, side, call.spans());
            let digest = Digest { size, compressed_size: None, fields: Some(&fields) };
            if side == Side::Request || status.is_ok() {
                self.timeline.push(&Event::Message { call: id, time, side, digest })?;
            }
        }
        self.timeline.push(&Event::End { call: id, time: call.time.end, status })
    }

    /// Adds the warnings and the schema, and returns the operations that are routes or destinations.
    pub(super) fn finish(self, was_split: bool) -> BTreeSet<OperationId> {
        let Self { timeline, fields, written, .. } = self;
        for (component, methods) in &written.methods {
            if methods.contains_key(OTHERS) {
                timeline.warn(format!("{component} has over {MAX_OPERATIONS} operations, and the further ones count as `{OTHERS}`; keep ids out of span names, or set `http.route`"));
            }
        }
        if written.methods.contains_key(OTHERS) {
            timeline.warn(format!("there are over {MAX_COMPONENTS} components, and the further ones count as `{OTHERS}`; set `peer.service` on client spans"));
        }
        if written.orphans > 0 {
            timeline.warn(format!(
                "the parent is missing for {}; the executions around those are not learned from, and without any they count as requests from outside",
                count(written.orphans, "span")
            ));
        }
        if written.provisional > 0 {
            timeline.warn(format!(
                "the collector had not yet settled the routes of {}, so their words are `*` and different routes may count as one; stop it with Ctrl-C or SIGTERM before learning, or give it --route",
                count(written.provisional, "call")
            ));
        }
        timeline.problems.extend(written.weights.problems());
        if was_split {
            timeline.warn(format!("a trace of over {MAX_SPANS} spans is joined in pieces, between which parents are missing"));
        }
        if written.next_id.is_some() {
            timeline.problems.extend(fields.problems());
            timeline.schemas.push(fields.schema());
        }
        written.routes
    }
}

impl Written {
    /// Names the operation of a call in the form `Service/Method`, within the limits on their number.
    fn operation(&mut self, target: Target) -> OperationId {
        let Target { mut component, name, is_rpc, .. } = target;
        if self.methods.len() >= MAX_COMPONENTS && !self.methods.contains_key(&component) {
            component = OTHERS.into();
        }
        let methods = self.methods.entry(component.clone()).or_default();
        let has_room = methods.len() < MAX_OPERATIONS || methods.contains_key(&name);
        let name = if has_room { name } else { OTHERS.into() };
        let method = methods.entry(name).or_insert_with_key(|name| {
            if is_rpc && has_room {
                return name.clone();
            }
            // A slash would end the service's name, and a dot its package.
            format!("{}/{name}", component.replace(['/', '.', ' '], "_")).into()
        });
        OperationId::new(component, method.clone())
    }

    fn note_name(&mut self, span: &Span, operation: &OperationId) {
        self.provisional += u64::from(span.name_number.or(span.peer_number).is_some());
        let is_route = match span.protocol {
            Protocol::Http | Protocol::Messaging => true,
            Protocol::Unknown => span.name.contains('/'),
            Protocol::Rpc | Protocol::Database => false,
        };
        if is_route {
            self.routes.insert(operation.clone());
        }
    }
}
