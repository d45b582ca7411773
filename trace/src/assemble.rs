//! Joins events into calls.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::{Detail, Entry, Event, Route, Side, Start, Tap};
use crate::{Call, CallId, CpuUse, Gap};
use seffer_proto::STREAM_FIELD;
use seffer_proto::binary::Fault;
use seffer_proto::wire::{CappedList, Digest, MAX_ELEMENTS, Plan};
use seffer_proto::{Message, OperationId, Schema, Status, Value};

/// So many entries wait at most for the size of a request that has begun.
const LOOKAHEAD: usize = 256;

/// Holds the declarations and the calls that are open, and nothing of those that have ended.
#[derive(Default)]
pub(super) struct Assembler {
    /// All schemas so far, merged.
    pub(super) schema: Schema,
    pub(super) taps: Vec<Tap>,
    /// The latest time seen.
    pub(super) now: u64,
    pub(super) closed: bool,
    pub(super) sample_rate: Option<f64>,
    /// Those that the trace itself states.
    pub(super) problems: Vec<String>,
    /// Set if calls are reported when they begin, too.
    detail: Option<Detail>,
    ready: VecDeque<Entry>,
    /// How many entries have left `ready`.
    taken: u64,
    schemas: Vec<Schema>,
    routes: Vec<KnownRoute>,
    open: HashMap<CallId, OpenCall>,
}

struct KnownRoute {
    tap: Tap,
    operation: OperationId,
    background: bool,
    weight: f64,
    request: Option<Arc<Plan>>,
    reply: Option<Arc<Plan>>,
}

struct OpenCall {
    call: Call,
    /// Which entry reports its beginning, while that lacks the request's size.
    unsized_entry: Option<u64>,
    request: Body,
    reply: Body,
}

/// The messages of one direction.
struct Body {
    plan: Option<Arc<Plan>>,
    size: u64,
    messages: CappedList,
}

impl Assembler {
    pub(super) fn with_beginnings(detail: Detail) -> Self {
        Self { detail: Some(detail), ..Self::default() }
    }

    /// Whether further events are needed for the next entry.
    pub(super) fn is_waiting(&self) -> bool {
        match self.ready.front() {
            Some(Entry::Begun(call)) => {
                call.request == Value::Unset && self.ready.len() < LOOKAHEAD
            }
            front => front.is_none(),
        }
    }

    pub(super) fn take(&mut self) -> Option<Entry> {
        self.ready.pop_front().inspect(|_| self.taken += 1)
    }

    /// Fails on an event that refers to something undeclared.
    pub(super) fn apply(&mut self, event: Event) -> Result<(), Fault> {
        match event {
            Event::Clock(_) => {}
            Event::Schema(schema) => {
                self.schema.merge(&schema);
                self.schemas.push(schema.into_owned());
            }
            Event::Tap(tap) => self.taps.push(tap),
            Event::Route(route) => self.routes.push(self.resolve(route)?),
            Event::Sampling { rate } => self.sample_rate = Some(rate),
            Event::Problem(text) => self.problems.push(text.to_string()),
            Event::Cpu { tap, start, end, used } => {
                let Tap { callee, instance, .. } = declared(&self.taps, tap)?.clone();
                let reading = CpuUse { instance, ..CpuUse::new(callee, start..end, used) };
                self.ready.push_back(Entry::Cpu(reading));
                self.now = self.now.max(end);
            }
            Event::Start(start) => self.start(start)?,
            Event::Message { call, time, side, digest } => {
                let open = self.open.get_mut(&call).ok_or(Fault::Invalid)?;
                let body = if side == Side::Request { &mut open.request } else { &mut open.reply };
                if self.detail != Some(Detail::Times) {
                    body.push(digest)?;
                }
                let entry = open.unsized_entry.take_if(|_| side == Side::Request);
                let at = entry.and_then(|entry| entry.checked_sub(self.taken));
                if let Some(Entry::Begun(call)) = at.map(|at| &mut self.ready[at as usize]) {
                    call.request = Value::Message(Message::opaque(digest.size));
                }
                self.now = self.now.max(time);
            }
            Event::End { call, time, status } => {
                let open = self.open.remove(&call).ok_or(Fault::Invalid)?;
                self.ready.push_back(open.finish(time, Some(status)));
                self.now = self.now.max(time);
            }
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { tap, start, end, lost } => {
                let Tap { caller, callee, .. } = declared(&self.taps, tap)?.clone();
                self.ready.push_back(Entry::Gap(Gap::new(
                    caller,
                    callee,
                    start..end.max(start),
                    lost,
                )));
                self.now = self.now.max(end);
            }
            Event::Close { time } => (self.now, self.closed) = (self.now.max(time), true),
        }
        Ok(())
    }

    /// Adds gaps whose times count from 1970, to a trace whose clock began at `zero`.
    pub(super) fn add_gaps(&mut self, gaps: &[Gap], zero: u64) {
        self.ready.extend(gaps.iter().map(|gap| {
            let [start, end] = [gap.start, gap.end].map(|time| time.saturating_sub(zero));
            Entry::Gap(Gap { start, end, ..gap.clone() })
        }));
    }

    /// Ends the open calls as unfinished, and returns their number.
    pub(super) fn finish(&mut self) -> usize {
        let mut open: Vec<OpenCall> = self.open.drain().map(|(_, open)| open).collect();
        open.sort_by_key(|open| (open.call.start, open.call.id));
        let count = open.iter().filter(|open| !open.call.dropped).count();
        self.ready.extend(open.into_iter().map(|open| open.finish(self.now, None)));
        count
    }

    fn resolve(&self, route: Route) -> Result<KnownRoute, Fault> {
        let tap = declared(&self.taps, route.tap)?.clone();
        let (mut request, mut reply) = (None, None);
        if let Some(number) = route.schema {
            let schema = declared(&self.schemas, number)?;
            let method = schema.methods.get(&route.method).ok_or(Fault::Invalid)?;
            request = Plan::compile(schema, &method.request).map(Arc::new);
            reply = Plan::compile(schema, &method.reply).map(Arc::new);
        }
        let operation = OperationId::new(tap.callee.clone(), route.method);
        let weight = route.weight.unwrap_or(1.0);
        if !(weight > 0.0 && weight.is_finite()) {
            return Err(Fault::Invalid);
        }
        Ok(KnownRoute { tap, operation, background: route.background, weight, request, reply })
    }

    fn start(&mut self, start: Start) -> Result<(), Fault> {
        let route = declared(&self.routes, start.route)?;
        let call = Call {
            caller: route.tap.caller.clone(),
            caller_instance: route.tap.caller_instance.clone(),
            instance: route.tap.instance.clone(),
            dropped: start.dropped,
            surplus: start.surplus,
            waited: start.waited,
            parent: start.parent,
            trace_id: start.trace_id,
            deadline: start.deadline,
            background: route.background,
            caller_time: start.caller_time.map(|[start, end]| start..end.max(start)),
            incomplete: start.incomplete,
            weight: route.weight,
            ..Call::new(start.call, route.operation.clone(), start.time, start.time)
        };
        let (request, reply) = (Body::new(route.request.clone()), Body::new(route.reply.clone()));
        self.now = self.now.max(start.time);
        let Slot::Vacant(slot) = self.open.entry(start.call) else { return Err(Fault::Invalid) };
        let unsized_entry = self.detail.map(|_| {
            let begun = Call { request: Value::Unset, status: None, ..call.clone() };
            self.ready.push_back(Entry::Begun(Box::new(begun)));
            self.taken + self.ready.len() as u64 - 1
        });
        slot.insert(OpenCall { call, unsized_entry, request, reply });
        Ok(())
    }
}

fn declared<T>(declarations: &[T], number: u32) -> Result<&T, Fault> {
    declarations.get(number as usize).ok_or(Fault::Invalid)
}

impl OpenCall {
    fn finish(self, time: u64, status: Option<Status>) -> Entry {
        let entry = if self.call.dropped { Entry::Dropped } else { Entry::Call };
        entry(Box::new(Call {
            end: time.max(self.call.start),
            status,
            request: self.request.into_value().unwrap_or(Value::Message(Message::opaque(0))),
            reply: self.reply.into_value().unwrap_or(Value::Unset),
            ..self.call
        }))
    }
}

impl Body {
    fn new(plan: Option<Arc<Plan>>) -> Self {
        Self { plan, size: 0, messages: CappedList::new(MAX_ELEMENTS) }
    }

    fn push(&mut self, digest: Digest) -> Result<(), Fault> {
        self.messages.push(Value::Message(digest.expand(self.plan.as_deref())?));
        self.size = self.size.saturating_add(digest.size);
        Ok(())
    }

    /// Several messages where no stream was declared make an opaque stream, which counts them.
    fn into_value(self) -> Option<Value> {
        let is_stream = self.plan.is_some_and(|plan| plan.is_stream());
        let mut messages = self.messages.into_list();
        if !is_stream && messages.len() <= 1 {
            return messages.items.pop();
        }
        let fields = vec![(STREAM_FIELD.into(), Value::List(messages))];
        Some(Value::Message(Message { size: self.size, fields, opaque: !is_stream }))
    }
}
