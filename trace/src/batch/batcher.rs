//! Cuts a trace into batches while it is being written.

use std::borrow::Cow;
use std::collections::HashMap;

use seffer_proto::binary::DecodeError;
use seffer_proto::{OperationId, Protocol, Schema, Status};

use super::{BatchHeader, BatchRecords, BatchedCall, RecordBatch};
use crate::file::record::{Codec, each_event};
use crate::file::{Form, block, stable_hash, write_block};
use crate::{CallId, Event, Start, Tap};

/// A call whose records are longer than this is sent in parts.
const PART_BYTES: usize = 256 << 10;
/// Only the size is sent of a message with a larger digest, as receivers often stop at 4 MiB.
const MAX_DIGEST: usize = 3 << 20;
/// Of a larger schema, only the methods that are called are declared, for the same reason.
const MAX_SCHEMA: usize = 1 << 20;
/// The room that is reserved for a batch's header record.
const USUAL_HEADER_BYTES: usize = 40;

/// Gathers the events of each open call, and makes a batch of them when the call ends.
#[derive(Default)]
pub struct Batcher {
    recording: u64,
    /// The wall time at the zero of the trace's clock.
    zero: u64,
    now: u64,
    /// The records of all declarations so far.
    declarations: Vec<u8>,
    schemas: Vec<KnownSchema>,
    /// How many schemas `declarations` holds.
    declared_schemas: u32,
    taps: Vec<Tap>,
    /// What each route calls, and in which protocol.
    routes: Vec<(OperationId, Protocol)>,
    open: HashMap<CallId, OpenCall>,
    batch_count: u64,
    call_count: u64,
    ready: Vec<RecordBatch>,
}

/// A schema of the trace that is being cut.
enum KnownSchema {
    /// It has this number in the batches.
    Declared(u32),
    TooLarge(Schema),
}

struct OpenCall {
    start: Start,
    parent: Option<CallId>,
    root: CallId,
    /// The records of the current part.
    records: Vec<u8>,
    codec: Codec,
    part: u64,
}

impl Batcher {
    /// Takes the next bytes from an [`Encoder`](crate::Encoder), and returns the completed batches.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<RecordBatch> {
        let mut blocks = bytes.strip_prefix(&*Form::Calls.empty_trace()).unwrap_or(bytes);
        while let Some((records, rest)) = block::split(blocks)
            && each_event(records, |event| self.push(event)).is_ok()
        {
            blocks = rest;
        }
        self.take()
    }

    /// The clock, schemas, taps and routes so far. No other batch can be read without them.
    pub fn declarations(&self) -> RecordBatch {
        self.pack(0, 0, true, &self.declarations)
    }

    /// A number that grows whenever the [declarations](Self::declarations) change.
    pub fn revision(&self) -> usize {
        self.declarations.len()
    }

    /// Returns the batches that were completed since the last call.
    pub(crate) fn take(&mut self) -> Vec<RecordBatch> {
        std::mem::take(&mut self.ready)
    }

    /// Makes batches of the open calls, which stay unfinished.
    pub(crate) fn finish(&mut self) {
        let mut open: Vec<_> = std::mem::take(&mut self.open).into_values().collect();
        open.sort_by_key(|call| (call.start.time, call.start.call));
        for call in open {
            self.add_last_part(call, None);
        }
    }

    /// Fails on an event that refers to something unknown.
    pub(crate) fn push(&mut self, mut event: Event) -> Result<(), DecodeError> {
        self.now = self.now.max(event.time().unwrap_or(0));
        if let Event::Message { digest, .. } = &mut event {
            digest.fields = digest.fields.filter(|fields| fields.len() <= MAX_DIGEST);
        }
        match event {
            Event::Start(start) => {
                self.routes.get(start.route as usize).ok_or(DecodeError::Invalid)?;
                let parent = start.parent.and_then(|id| self.open.get(&id));
                let mut open = OpenCall {
                    start,
                    parent: parent.map(|parent| parent.start.call),
                    root: parent.map_or(start.call, |parent| parent.root),
                    records: Vec::new(),
                    codec: Codec::default(),
                    part: 0,
                };
                open.codec.append(&event, &mut open.records);
                self.open.insert(start.call, open);
            }
            Event::Message { call, .. } => {
                let open = self.open.get_mut(&call).ok_or(DecodeError::Invalid)?;
                open.codec.append(&event, &mut open.records);
                if open.records.len() > PART_BYTES {
                    let records = std::mem::take(&mut open.records);
                    let part = open.part;
                    open.part += 1;
                    open.codec = Codec::default();
                    self.add_batch(part, false, &records);
                }
            }
            Event::End { call, status, .. } => {
                let mut open = self.open.remove(&call).ok_or(DecodeError::Invalid)?;
                open.codec.append(&event, &mut open.records);
                self.add_last_part(open, Some(status));
            }
            // A merged trace has other taps than its recordings, and so no counts for them.
            Event::Connections { .. } => {}
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { .. } | Event::Cpu { .. } | Event::Close { .. } => {
                if matches!(event, Event::Close { .. }) {
                    self.finish();
                }
                let mut records = Vec::new();
                Codec::default().append(&event, &mut records);
                self.add_batch(0, true, &records);
            }
            declaration => self.declare(declaration)?,
        }
        Ok(())
    }

    fn declare(&mut self, mut event: Event) -> Result<(), DecodeError> {
        if let Event::Route(route) = &mut event
            && let Some(number) = route.schema
        {
            route.schema = Some(self.schema_for(number, &route.method)?);
        }
        let start = self.declarations.len();
        Codec::default().append(&event, &mut self.declarations);
        match event {
            Event::Schema(schema) if self.declarations.len() - start > MAX_SCHEMA => {
                self.declarations.truncate(start);
                self.schemas.push(KnownSchema::TooLarge(schema.into_owned()));
            }
            Event::Schema(_) => {
                self.schemas.push(KnownSchema::Declared(self.declared_schemas));
                self.declared_schemas += 1;
            }
            Event::Clock(clock) => {
                self.recording = stable_hash(&clock.name);
                self.zero = clock.unix_nanos;
            }
            Event::Tap(tap) => self.taps.push(tap),
            Event::Route(route) => {
                let tap = self.taps.get(route.tap as usize).ok_or(DecodeError::Invalid)?;
                self.routes
                    .push((OperationId::new(tap.callee.clone(), route.method), route.protocol));
            }
            _ => {}
        }
        Ok(())
    }

    /// The number in the batches of a schema that has `method` as the trace's schema `number` has it.
    fn schema_for(&mut self, number: u32, method: &str) -> Result<u32, DecodeError> {
        match self.schemas.get(number as usize).ok_or(DecodeError::Invalid)? {
            KnownSchema::Declared(number) => Ok(*number),
            KnownSchema::TooLarge(schema) => {
                let part = Event::Schema(Cow::Owned(schema.for_method(method)));
                Codec::default().append(&part, &mut self.declarations);
                self.declared_schemas += 1;
                Ok(self.declared_schemas - 1)
            }
        }
    }

    fn add_last_part(&mut self, call: OpenCall, status: Option<Status>) {
        let OpenCall { start, parent, root, records, part, .. } = call;
        self.call_count += u64::from(!start.dropped);
        let (operation, protocol) = self.routes[start.route as usize].clone();
        let start_time = self.zero.saturating_add(start.time);
        let batch = self.add_batch(part, true, &records);
        batch.time.start = start_time;
        batch.call =
            Some(BatchedCall { id: start.call, parent, root, operation, protocol, status });
    }

    fn add_batch(&mut self, part: u64, is_last_part: bool, events: &[u8]) -> &mut RecordBatch {
        self.batch_count += 1;
        self.ready.push_mut(self.pack(self.batch_count, part, is_last_part, events))
    }

    fn pack(&self, number: u64, part: u64, is_last_part: bool, events: &[u8]) -> RecordBatch {
        let Self { recording, call_count: calls, .. } = *self;
        let time = self.zero.saturating_add(self.now);
        let header = BatchHeader { recording, number, calls, time, part, is_last_part };
        let mut records = Vec::with_capacity(USUAL_HEADER_BYTES + events.len());
        BatchRecords { header, events }.write(&mut records);
        let mut bytes = Vec::with_capacity(block::PREFIX_BYTES + records.len());
        write_block(&records, &mut bytes);
        RecordBatch { bytes, run: recording, number, time: time..time, call: None }
    }
}

#[cfg(test)]
mod tests {
    use seffer_proto::{Field, Label, MessageShape, MethodShape, Name, Shape};

    use super::*;
    use crate::Route;

    /// Each method has a message of its own, with a field of this name.
    fn schema(methods: &[&str], field: &str) -> Schema {
        let mut schema = Schema::default();
        for name in methods.iter().map(|name| Name::from(*name)) {
            let fields = vec![Field::new(field, 1, Shape::Bool, Label::Single)];
            schema.messages.insert(name.clone(), MessageShape::new(fields));
            schema.methods.insert(name.clone(), MethodShape { request: name.clone(), reply: name });
        }
        schema
    }

    #[test]
    fn of_a_large_schema_only_the_called_methods_are_declared() {
        let long = "x".repeat(MAX_SCHEMA / 2);
        let small = Event::Schema(Cow::Owned(schema(&["S/D"], "x")));
        let tap = Event::Tap(Tap::new(None, "S".into()));
        let route = |method: &str, number| {
            Event::Route(Route { schema: Some(number), ..Route::new(0, method.into()) })
        };
        let large = Event::Schema(Cow::Owned(schema(&["S/A", "S/B", "S/C"], &long)));
        let mut batcher = Batcher::default();
        for event in [large, small.clone(), tap.clone(), route("S/B", 0), route("S/D", 1)] {
            batcher.push(event).unwrap();
        }

        let part = Event::Schema(Cow::Owned(schema(&["S/B"], &long)));
        let mut expected = Vec::new();
        for event in [small, tap, part, route("S/B", 1), route("S/D", 0)] {
            Codec::default().append(&event, &mut expected);
        }
        assert!(batcher.declarations == expected);
    }
}
