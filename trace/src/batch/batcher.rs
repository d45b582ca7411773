//! Cuts a trace into batches while it is being written.

use std::collections::HashMap;

use seffer_proto::binary::DecodeError;
use seffer_proto::{OperationId, Status};

use super::{BatchHeader, BatchRecords, BatchedCall, RecordBatch};
use crate::file::record::{Codec, each_event};
use crate::file::{Form, block, stable_hash, write_block};
use crate::{CallId, Event, Start, Tap};

/// A call whose records are longer than this is sent in parts.
const PART_BYTES: usize = 256 << 10;
/// Only the size is sent of a message with a larger digest, as receivers often stop at 4 MiB.
const MAX_DIGEST: usize = 3 << 20;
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
    taps: Vec<Tap>,
    /// What each route calls.
    routes: Vec<OperationId>,
    open: HashMap<CallId, OpenCall>,
    batch_count: u64,
    call_count: u64,
    ready: Vec<RecordBatch>,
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

    fn declare(&mut self, event: Event) -> Result<(), DecodeError> {
        Codec::default().append(&event, &mut self.declarations);
        match event {
            Event::Clock(clock) => {
                self.recording = stable_hash(&clock.name);
                self.zero = clock.unix_nanos;
            }
            Event::Tap(tap) => self.taps.push(tap),
            Event::Route(route) => {
                let tap = self.taps.get(route.tap as usize).ok_or(DecodeError::Invalid)?;
                self.routes.push(OperationId::new(tap.callee.clone(), route.method));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_last_part(&mut self, call: OpenCall, status: Option<Status>) {
        let OpenCall { start, parent, root, records, part, .. } = call;
        self.call_count += u64::from(!start.dropped);
        let operation = self.routes[start.route as usize].clone();
        let start_time = self.zero.saturating_add(start.time);
        let batch = self.add_batch(part, true, &records);
        batch.time.start = start_time;
        batch.call = Some(BatchedCall { id: start.call, parent, root, operation, status });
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
