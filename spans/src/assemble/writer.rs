//! Puts the calls of each request on the timeline, as the events that a tap would have recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::ops::Range;

use seffer_proto::count;
use seffer_proto::wire::Digest;
use seffer_proto::{Name, OperationId, Side};
use seffer_trace::merge::Timeline;
use seffer_trace::{CallId, Event, Route, Start, Tap};

use super::directory::{Directory, Target};
use super::fields::Fields;
use super::graph::SpanGraph;
use super::links;
use super::requests::{MAX_SPANS, Request};
use super::senders::Senders;
use super::tree::{self, SpanCall};
use super::weights::Weights;
use crate::span::{Protocol, Span};

/// Names beyond these limits must contain ids, so they all count as `OTHERS`.
const MAX_OPERATIONS: usize = 500;
const MAX_COMPONENTS: usize = 2000;
/// Further replicas of a component count as one, as each needs routes of its own.
const MAX_REPLICAS: usize = 256;
const OTHERS: &str = "(others)";
/// The multiplier of Fibonacci hashing, which spreads trace ids over the range of call ids.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct CallWriter<'a> {
    pub(super) timeline: &'a mut Timeline,
    pub(super) fields: Fields,
    pub(super) directory: Directory,
    pub(super) senders: &'a Senders,
    /// From an earlier pass over all requests, if one was needed.
    pub(super) weights: Weights,
    pub(super) written: Written,
}

/// What has been written so far.
#[derive(Default)]
pub(super) struct Written {
    /// For each component, the method that each span name has become.
    methods: BTreeMap<Name, HashMap<Name, Name>>,
    /// For each component, the number of each replica.
    replicas: HashMap<Name, HashMap<u32, usize>>,
    routes: BTreeSet<OperationId>,
    weights: Weights,
    ids: CallIds,
    orphans: u64,
    /// How many calls have links that lead to no call.
    unlinked: u64,
    /// How many calls never got their final names.
    provisional: u64,
}

/// Gives consecutive ids to the calls of all requests.
#[derive(Default)]
pub(super) struct CallIds {
    next: Option<u64>,
}

/// Where a call of the current request has been put.
struct Placed {
    callee: Name,
    /// How much later than its spans say, so that it follows the call that its links lead to.
    delay: u64,
}

impl CallIds {
    /// Takes the ids for the `calls` of one request, and returns the id of each position.
    pub(super) fn take(&mut self, trace_id: u64, calls: usize) -> impl Fn(usize) -> CallId + use<> {
        let first = self.next.unwrap_or(trace_id.wrapping_mul(GOLDEN_RATIO) >> 1);
        self.next = Some(first + calls as u64);
        move |position| CallId(first + position as u64)
    }
}

impl CallWriter<'_> {
    /// Writes the calls in the spans of one request.
    pub(super) fn write(&mut self, Request { spans, queries, answers }: Request) -> io::Result<()> {
        let Some(trace_id) = spans.first().map(Span::trace_id) else { return Ok(()) };
        let received = spans.len();
        let graph = SpanGraph::new(spans);
        self.timeline.duplicates += (received - graph.spans.len()) as u64;
        let tree = tree::build(&graph, self.senders);
        self.written.orphans += tree.orphans;
        self.written.weights.note(&graph);
        let id_of = self.written.ids.take(trace_id, tree.calls.len());
        let weight = self.weights.of(&graph);
        let causes = links::latest_by_span(if weight > 1.0 { &[] } else { &answers });
        let linked: HashSet<_> = queries.iter().map(|query| query.linked.span).collect();

        let mut placed: Vec<Placed> = Vec::with_capacity(tree.calls.len());
        for (position, call) in tree.calls.iter().enumerate() {
            let target = self.directory.target(call);
            // If a callee that reports spans has none here, its own calls are missing as well.
            let lacks_server = target.is_traced && call.server.is_none() && call.status().is_ok();
            let operation = self.written.operation(target);
            let linking = links::linking_span(call, &tree);
            let link = linking.and_then(|span| causes.get(&span.id));
            let mut delay = call.parent.map_or(0, |parent| placed[parent].delay);
            let (parent, caller) = match (link, call.parent) {
                (Some(link), _) => {
                    delay = link.start.saturating_add(1).saturating_sub(call.time.start);
                    (Some(link.cause), Some(link.component.clone()))
                }
                (None, Some(at)) => (Some(id_of(at)), Some(placed[at].callee.clone())),
                // A client span at the root that causes nothing is no request.
                (None, None)
                    if call.server.is_none()
                        && !call.has_calls
                        && !linked.contains(&call.span().id) =>
                {
                    (None, Some(call.span().service.clone()))
                }
                (None, None) => (None, None),
            };
            self.written.unlinked += u64::from(linking.is_some() && parent.is_none());
            let delayed = |time: u64| time.saturating_add(delay);
            let time = delayed(call.time.start)..delayed(call.time.end);
            let instance = call.server.and_then(|it| self.written.instance(&operation, it.replica));
            let is_background =
                parent.is_none() && (caller.is_some() || self.directory.is_background(call));
            let tap = Tap { instance, ..Tap::new(caller, operation.component.clone()) };
            let route = Route {
                background: is_background,
                is_timed_by_caller: call.server.is_none(),
                tap: self.timeline.tap(tap),
                // The schema of the spans is added last, once all their fields are known.
                schema: Some(self.timeline.schemas.len() as u32),
                key_id: call.spans().find_map(|span| span.key_id),
                ..Route::new(0, operation.method.clone())
            };
            let start = Start {
                parent,
                trace_id: Some(trace_id),
                caller_time: call.caller_time.map(|ends| ends.map(delayed)),
                incomplete: call.is_incomplete || lacks_server,
                ..Start::new(id_of(position), time.start, self.timeline.route(route, weight))
            };
            self.timeline.push(&Event::Start(start))?;
            self.write_messages_and_end(call, start.call, time, &operation.method)?;
            self.written.note_name(call.span(), &operation);
            placed.push(Placed { callee: operation.component, delay });
        }
        Ok(())
    }

    fn write_messages_and_end(
        &mut self,
        call: &SpanCall,
        id: CallId,
        time: Range<u64>,
        method: &Name,
    ) -> io::Result<()> {
        let status = call.status();
        for (side, time) in [(Side::Request, time.start), (Side::Reply, time.end)] {
            let size = call.ends().find_map(|span| span.sizes[side as usize]).unwrap_or(0);
            let fields = self.fields.digest(method, side, call.spans());
            let digest = Digest { size, compressed_size: None, fields: Some(&fields) };
            if side == Side::Request || status.is_ok() {
                self.timeline.push(&Event::Message { call: id, time, side, digest })?;
            }
        }
        self.timeline.push(&Event::End { call: id, time: time.end, status })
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
        if written.unlinked > 0 {
            timeline.warn(format!(
                "the links of {} lead to spans that are missing or sampled, so those count as requests from outside; import the senders' spans too, without sampling",
                count(written.unlinked, "consumer")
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
        if written.ids.next.is_some() {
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
            OperationId::named(component.clone(), name).method
        });
        OperationId::new(component, method.clone())
    }

    /// Numbers the replicas that serve `operation`. The first has no name, as if it were alone.
    fn instance(&mut self, operation: &OperationId, replica: u32) -> Option<Name> {
        let numbers = self.replicas.entry(operation.component.clone()).or_default();
        if numbers.len() < MAX_REPLICAS && !numbers.contains_key(&replica) {
            numbers.insert(replica, numbers.len() + 1);
        }
        let number = numbers.get(&replica).copied().unwrap_or(MAX_REPLICAS + 1);
        (number > 1).then(|| number.to_string().into())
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
