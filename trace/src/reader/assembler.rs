//! Assembles events into whole calls.

use std::collections::{HashMap, VecDeque, hash_map};
use std::io;
use std::sync::Arc;

use seffer_proto::binary::DecodeError;
use seffer_proto::wire::{CappedList, Digest, MAX_ELEMENTS, Plan};
use seffer_proto::{
    KeyId, Message, OperationId, Protocol, STREAM_FIELD, Schema, Side, Status, Value,
};

use super::survey::Survey;
use super::{Detail, Entry};
use crate::file::Lookahead;
use crate::{Call, CallId, Connections, CpuUse, Event, Gap, Problem, Route, Start, Tap};

/// At most this many entries queue up behind a begun call that waits for the size of its request.
const LOOKAHEAD: usize = 256;

/// Holds the declarations and the open calls, and nothing of the calls that have been taken.
#[derive(Default)]
pub(super) struct Assembler {
    /// All schemas so far, merged.
    pub(super) schema: Schema,
    pub(super) taps: Vec<Tap>,
    pub(super) connections: Vec<(Tap, Connections)>,
    /// The latest time seen.
    pub(super) now: u64,
    pub(super) is_closed: bool,
    pub(super) sample_rate: Option<f64>,
    /// The problems that are stored in the trace itself.
    pub(super) problems: Vec<Problem>,
    /// If this is set, calls are also reported when they begin.
    detail: Option<Detail>,
    ready: VecDeque<Entry>,
    /// How many entries have left `ready`.
    taken: u64,
    schemas: Vec<Schema>,
    routes: Vec<ResolvedRoute>,
    open: HashMap<CallId, OpenCall>,
    /// This is used up by the survey, which the first route with documents causes.
    lookahead: Option<Lookahead>,
    survey: Survey,
    survey_error: Option<io::Error>,
    /// Whether a route has documents, and so the survey's schema is part of `schema`.
    has_documents: bool,
    has_unnamed_routes: bool,
}

struct ResolvedRoute {
    tap: Tap,
    operation: OperationId,
    protocol: Protocol,
    background: bool,
    is_timed_by_caller: bool,
    weight: f64,
    key_id: Option<KeyId>,
    /// For the request and the reply.
    plans: [Option<Arc<Plan>>; 2],
}

struct OpenCall {
    call: Call,
    /// The number of the call's [`Entry::Begun`], until that has got the size of the request.
    begun_entry: Option<u64>,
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
    pub(super) fn new(lookahead: Lookahead) -> Self {
        Self { lookahead: Some(lookahead), ..Self::default() }
    }

    /// An assembler for another pass over the same trace, which also reports when calls begin.
    pub(super) fn restart(self, detail: Detail) -> Self {
        let Self { lookahead, survey, survey_error, .. } = self;
        Self { detail: Some(detail), lookahead, survey, survey_error, ..Self::default() }
    }

    /// Makes the survey, unless that has been done, and returns the schema that it has inferred.
    pub(super) fn survey(&mut self) -> &mut Schema {
        match self.lookahead.take().map(|file| file.read(Survey::of)) {
            Some(Ok(survey)) => self.survey = survey,
            Some(Err(cause)) => self.survey_error = Some(cause),
            None => {}
        }
        &mut self.survey.schema
    }

    /// What the survey could not find, worded to follow the name of the trace.
    pub(super) fn survey_problem(&self) -> Option<String> {
        match &self.survey_error {
            Some(cause) => Some(format!(
                "cannot be read twice ({cause}), so calls in other protocols than gRPC have only their sizes; name a plain file"
            )),
            None if self.has_unnamed_routes => Some(
                "ends before all its routes were named, so their words are `*` and different routes may count as one; stop `record` with Ctrl-C or SIGTERM, or list `routes` in its config".into(),
            ),
            None => None,
        }
    }

    /// Whether further events are needed for the next entry.
    pub(super) fn needs_events(&self) -> bool {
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
    pub(super) fn apply(&mut self, event: Event) -> Result<(), DecodeError> {
        let time = event.time();
        match event {
            Event::Clock(_) | Event::Name { .. } => {}
            Event::Schema(schema) => {
                self.schema.merge(&schema);
                self.schemas.push(schema.into_owned());
            }
            Event::Tap(tap) => self.taps.push(tap),
            Event::Route(route) => self.add_route(route)?,
            Event::Sampling { rate } => self.sample_rate = Some(rate),
            Event::Problem(problem) => self.problems.push(problem),
            Event::Cpu { tap, start, end, used, millicores } => {
                let Tap { callee: component, instance, .. } = declared(&self.taps, tap)?.clone();
                let cores = (millicores > 0).then(|| millicores as f64 / 1000.0);
                let reading = CpuUse { component, instance, start, end, used, cores };
                self.ready.push_back(Entry::Cpu(reading));
            }
            Event::Start(start) => self.start(start)?,
            Event::Message { call, side, digest, .. } => self.add_message(call, side, digest)?,
            Event::End { call, time, status } => {
                let open = self.open.remove(&call).ok_or(DecodeError::Invalid)?;
                self.ready.push_back(open.finish(time, Some(status)));
            }
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { tap, start, end, lost } => {
                let Tap { caller, callee, .. } = declared(&self.taps, tap)?.clone();
                let end = end.max(start);
                self.ready.push_back(Entry::Gap(Gap { caller, callee, start, end, lost }));
            }
            Event::Connections { tap, connections } => {
                self.connections.push((declared(&self.taps, tap)?.clone(), connections));
            }
            Event::Close { .. } => self.is_closed = true,
        }
        self.now = self.now.max(time.unwrap_or(0));
        Ok(())
    }

    /// Adds gaps whose times count from 1970. The trace's own clock began at `zero`.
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

    fn add_message(&mut self, call: CallId, side: Side, digest: Digest) -> Result<(), DecodeError> {
        let open = self.open.get_mut(&call).ok_or(DecodeError::Invalid)?;
        let body = if side == Side::Request { &mut open.request } else { &mut open.reply };
        if self.detail != Some(Detail::Times) {
            let message = if open.call.protocol.is_grpc() {
                Value::Message(digest.expand(body.plan.as_deref())?)
            } else {
                self.survey.expand(&open.call.operation.method, side, digest)?
            };
            body.push(message, digest.size);
        }
        if side == Side::Request
            && let Some(entry) = open.begun_entry.take()
            && let Some(position) = entry.checked_sub(self.taken)
            && let Entry::Begun(call) = &mut self.ready[position as usize]
        {
            call.request = Value::Message(Message::opaque(digest.size));
        }
        Ok(())
    }

    fn add_route(&mut self, mut route: Route) -> Result<(), DecodeError> {
        if !route.protocol.is_grpc() && !self.has_documents {
            self.survey();
            self.schema.merge(&self.survey.schema);
            self.has_documents = true;
        }
        match self.survey.method(&route) {
            Some(method) => route.method = method,
            None => self.has_unnamed_routes = true,
        }
        self.routes.push(self.resolve(route)?);
        Ok(())
    }

    fn resolve(&self, route: Route) -> Result<ResolvedRoute, DecodeError> {
        let tap = declared(&self.taps, route.tap)?.clone();
        let mut plans = [None, None];
        if let Some(number) = route.schema {
            let schema = declared(&self.schemas, number)?;
            let method = schema.methods.get(&route.method).ok_or(DecodeError::Invalid)?;
            plans = [&method.request, &method.reply]
                .map(|name| Plan::compile(schema, name).map(Arc::new));
        }
        let operation = OperationId::new(tap.callee.clone(), route.method);
        let weight = route.weight.unwrap_or(1.0);
        if !(weight > 0.0 && weight.is_finite()) {
            return Err(DecodeError::Invalid);
        }
        let Route { protocol, background, is_timed_by_caller, key_id, .. } = route;
        Ok(ResolvedRoute {
            tap,
            operation,
            protocol,
            background,
            is_timed_by_caller,
            weight,
            key_id,
            plans,
        })
    }

    fn start(&mut self, start: Start) -> Result<(), DecodeError> {
        let route = declared(&self.routes, start.route)?;
        let call = Call {
            caller: route.tap.caller.clone(),
            protocol: route.protocol,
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
            is_timed_by_caller: route.is_timed_by_caller,
            incomplete: start.incomplete,
            weight: route.weight,
            key_id: route.key_id,
            ..Call::new(start.call, route.operation.clone(), start.time, start.time)
        };
        let hash_map::Entry::Vacant(slot) = self.open.entry(start.call) else {
            return Err(DecodeError::Invalid);
        };
        let mut begun_entry = None;
        if self.detail.is_some() {
            begun_entry = Some(self.taken + self.ready.len() as u64);
            let begun = Call { request: Value::Unset, status: None, ..call.clone() };
            self.ready.push_back(Entry::Begun(Box::new(begun)));
        }
        let body = |plan| Body { plan, size: 0, messages: CappedList::new(MAX_ELEMENTS) };
        let [request, reply] = route.plans.clone().map(body);
        slot.insert(OpenCall { call, begun_entry, request, reply });
        Ok(())
    }
}

fn declared<T>(declarations: &[T], number: u32) -> Result<&T, DecodeError> {
    declarations.get(number as usize).ok_or(DecodeError::Invalid)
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
    fn push(&mut self, message: Value, size: u64) {
        self.messages.push(message);
        self.size = self.size.saturating_add(size);
    }

    /// Several messages on a method that is not known to stream become an opaque stream.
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
