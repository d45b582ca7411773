//! From spans to calls, one trace at a time.

mod directory;
mod family;
mod fields;
mod names;
mod repair;
mod tree;
mod weights;

use std::collections::{BTreeMap, HashMap};
use std::io;

use super::sorter::Sorter;
use super::timeline::Timeline;
use super::{Joined, count};
use crate::CallId;
use crate::{Event, Protocol, Route, Sampling, Side, Span, Start, Tap};
use directory::{Directory, Target};
use family::Family;
use fields::Fields;
use names::Names;
use seffer_proto::wire::Digest;
use seffer_proto::{Name, OperationId, Status};
use tree::Node;
use weights::Weights;

/// A trace is joined in pieces of so many spans, or bytes of their records.
const MAX_SPANS: usize = 250_000;
const MAX_BYTES: usize = 48 << 20;
/// A component's further operations are taken as one: such names hold ids.
const MAX_OPERATIONS: usize = 500;
/// There can be so many components, likewise.
const MAX_COMPONENTS: usize = 2000;
/// Each table of what all traces have in common stops growing here.
const MAX_ENTRIES: usize = 100_000;
const OTHERS: &str = "(others)";

#[derive(Default)]
pub(super) struct Spans {
    by_trace: Sorter,
    fields: Fields,
    directory: Directory,
    names: Names,
    has_lower_bound: bool,
}

impl Spans {
    pub(super) fn component(&self, service: &Name, namespace: Option<&str>) -> Name {
        self.names.component(service, namespace)
    }

    pub(super) fn add(&mut self, span: &Span) -> io::Result<()> {
        self.fields.note(span);
        self.directory.note_span(span);
        self.names.note(span);
        self.has_lower_bound |= span.sampling == Sampling::LowerBound;
        file(span, &mut self.by_trace)
    }

    pub(super) fn add_name(&mut self, number: u64, name: Name) {
        self.names.settle(number, name);
    }

    pub(super) fn write(self, timeline: &mut Timeline, joined: &mut Joined) -> io::Result<()> {
        let Self { mut by_trace, fields, mut directory, names, has_lower_bound } = self;
        if names.has_namesakes() {
            // It has taken the namesakes for one service.
            directory = Directory::default();
            by_trace = survey(by_trace, &names, |spans| {
                spans.iter().for_each(|span| directory.note_span(span));
            })?;
        }
        let mut weights = Weights::default();
        if directory.needs_calls() || has_lower_bound {
            by_trace = survey(by_trace, &names, |spans| {
                let family = Family::new(spans);
                weights.note(&family);
                tree::calls(&family).0.iter().for_each(|node| directory.note_call(node));
            })?;
        }
        let mut writer = Writer {
            schema: timeline.schemas.len() as u32,
            timeline,
            joined,
            fields,
            directory,
            weights,
            written: Weights::default(),
            operations: BTreeMap::new(),
            next_id: None,
            orphans: 0,
            unsettled: 0,
        };
        let is_cut = each_trace(by_trace, &names, |spans| writer.write(spans))?;
        writer.finish(is_cut);
        Ok(())
    }
}

/// Gives `look` each trace, and returns them all for the next pass.
fn survey(by_trace: Sorter, names: &Names, mut look: impl FnMut(Vec<Span>)) -> io::Result<Sorter> {
    let mut next = Sorter::default();
    each_trace(by_trace, names, |spans| {
        spans.iter().try_for_each(|span| file(span, &mut next))?;
        look(spans);
        Ok(())
    })?;
    Ok(next)
}

fn file(span: &Span, by_trace: &mut Sorter) -> io::Result<()> {
    by_trace.push([(span.trace >> 64) as u64, span.trace as u64, span.start], |out| span.write(out))
}

/// Says whether any trace had to be given in pieces.
fn each_trace(
    by_trace: Sorter,
    names: &Names,
    mut found: impl FnMut(Vec<Span>) -> io::Result<()>,
) -> io::Result<bool> {
    let (mut trace, mut is_cut, mut bytes) = (Vec::<Span>::new(), false, 0);
    by_trace.drain(|_, record| {
        let mut span = Span::read(record)?;
        names.apply(&mut span);
        let is_same = trace.last().is_some_and(|last| last.trace == span.trace);
        if !is_same || trace.len() >= MAX_SPANS || bytes >= MAX_BYTES {
            (is_cut, bytes) = (is_cut || is_same, 0);
            found(std::mem::take(&mut trace))?;
        }
        bytes += record.len();
        trace.push(span);
        Ok(())
    })?;
    found(trace).map(|()| is_cut)
}

struct Writer<'a> {
    timeline: &'a mut Timeline,
    joined: &'a mut Joined,
    /// The number that the spans' schema will have.
    schema: u32,
    fields: Fields,
    directory: Directory,
    /// Of all traces, if they were surveyed.
    weights: Weights,
    /// Of the traces so far.
    written: Weights,
    /// By component and name, the method.
    operations: BTreeMap<Name, HashMap<Name, Name>>,
    /// Counts up from the first trace's id.
    next_id: Option<u64>,
    orphans: u64,
    /// The calls whose names stay provisional.
    unsettled: u64,
}

impl Writer<'_> {
    fn write(&mut self, spans: Vec<Span>) -> io::Result<()> {
        let Some(trace) = spans.first().map(Span::trace_id) else {
            return Ok(());
        };
        let (received, family) = (spans.len(), Family::new(spans));
        self.joined.duplicates += (received - family.spans.len()) as u64;
        let (nodes, orphans) = tree::calls(&family);
        self.orphans += orphans;
        let first = *self.next_id.get_or_insert(trace.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1);
        self.next_id = Some(first + nodes.len() as u64);
        let weight = self.weights.of(&family);
        self.written.note(&family);

        let mut callees: Vec<Name> = Vec::with_capacity(nodes.len());
        for (node, id) in nodes.iter().zip(first..) {
            let (operation, is_served) = self.operation(node);
            let caller = match node.parent {
                Some(parent) => Some(callees[parent].clone()),
                None => node.server.is_none().then(|| node.span().service.clone()),
            };
            let mut route = Route::new(0, operation.method.clone());
            route.background =
                node.parent.is_none() && (caller.is_some() || self.directory.is_standing(node));
            route.tap = self.timeline.tap(Tap::new(caller, operation.component.clone()));
            route.schema = Some(self.schema);
            let mut start =
                Start::new(CallId(id), node.time.start, self.timeline.route(route, weight));
            start.parent = node.parent.map(|parent| CallId(first + parent as u64));
            (start.trace_id, start.caller_time) = (Some(trace), node.caller_time);
            // The callee reports spans, so the calls that it made here are lost with its own.
            start.incomplete = node.is_incomplete
                || is_served && node.server.is_none() && node.status() == Status::OK;
            self.timeline.start(start)?;
            self.finish_call(node, start.call, &operation.method)?;
            self.note_name(node.span(), &operation);
            callees.push(operation.component);
        }
        Ok(())
    }

    fn note_name(&mut self, span: &Span, operation: &OperationId) {
        self.unsettled += u64::from(span.name_number.or(span.peer_number).is_some());
        let is_route = match span.protocol {
            Protocol::Http | Protocol::Messaging => true,
            Protocol::Unknown => span.name.contains('/'),
            Protocol::Rpc | Protocol::Database => false,
        };
        if is_route {
            self.joined.routes.insert(operation.clone());
        }
    }

    fn finish_call(&mut self, node: &Node, call: CallId, method: &Name) -> io::Result<()> {
        let status = node.status();
        for (side, time) in [(Side::Request, node.time.start), (Side::Reply, node.time.end)] {
            let size = node
                .server
                .iter()
                .chain(&node.client)
                .find_map(|span| span.sizes[usize::from(side == Side::Reply)]);
            let fields = self.fields.digest(method, side, node.spans());
            let digest =
                Digest { size: size.unwrap_or(0), compressed_size: None, fields: Some(&fields) };
            if side == Side::Request || status == Status::OK {
                self.timeline.push(&Event::Message { call, time, side, digest })?;
            }
        }
        self.timeline.push(&Event::End { call, time: node.time.end, status })
    }

    /// What a call is to, and whether that reports spans of its own.
    fn operation(&mut self, node: &Node) -> (OperationId, bool) {
        let Target { mut component, name, is_rpc, is_traced } = self.directory.target(node);
        if self.operations.len() >= MAX_COMPONENTS && !self.operations.contains_key(&component) {
            component = OTHERS.into();
        }
        let methods = self.operations.entry(component.clone()).or_default();
        let has_room = methods.len() < MAX_OPERATIONS || methods.contains_key(&name);
        let name = if has_room { name } else { OTHERS.into() };
        let method = methods.entry(name).or_insert_with_key(|name| {
            if is_rpc && has_room {
                return name.clone();
            }
            // A slash would end the service's name, and a dot its package.
            format!("{}/{name}", component.replace(['/', '.', ' '], "_")).into()
        });
        (OperationId::new(component.clone(), method.clone()), is_traced)
    }

    fn finish(self, is_cut: bool) {
        let problems = &mut self.joined.problems;
        let crowded = self.operations.iter().filter(|(_, methods)| methods.contains_key(OTHERS));
        problems.extend(crowded.map(|(component, _)| {
            format!("{component} has over {MAX_OPERATIONS} operations, and the further ones count as `{OTHERS}`; keep ids out of span names, or set `http.route`")
        }));
        if self.operations.contains_key(OTHERS) {
            problems.push(format!("there are over {MAX_COMPONENTS} components, and the further ones count as `{OTHERS}`; set `peer.service` on client spans"));
        }
        if self.orphans > 0 {
            problems.push(format!(
                "the parent is missing for {}; the executions around those are not learned from, and without any they count as requests from outside",
                count(self.orphans, "span")
            ));
        }
        if self.unsettled > 0 {
            problems.push(format!(
                "the collector had not yet settled the routes of {}, so their words are `*` and different routes may count as one; stop it with Ctrl-C or SIGTERM before learning, or give it --route",
                count(self.unsettled, "call")
            ));
        }
        problems.extend(self.written.doubts());
        if is_cut {
            problems.push(format!("a trace of over {MAX_SPANS} spans is joined in pieces, between which parents are missing"));
        }
        if self.next_id.is_some() {
            self.timeline.schemas.push(self.fields.into_schema(problems));
        }
    }
}
