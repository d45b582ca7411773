//! Cuts a trace into batches that can travel alone: one per call, each a block of its records.

use std::collections::HashMap;
use std::ops::Range;

use super::block::{self, Block};
use super::record::{self, Codec, each_event, kind};
use super::{Event, Route, Start, Tap, header};
use crate::CallId;
use seffer_proto::binary::{Fault, Input, Output};
use seffer_proto::{Name, OperationId, Status};

/// A call whose records pass this is sent in parts.
const PART_BYTES: usize = 256 << 10;
/// A message with a larger digest is sent by its size alone, as receivers often stop at 4 MiB.
const MAX_DIGEST: usize = 3 << 20;

/// A block that says where it belongs.
#[derive(Clone, Debug)]
pub struct RecordBatch {
    /// The block.
    pub bytes: Vec<u8>,
    /// Tells the recording from others.
    pub run: u64,
    /// Counts the recording's batches from 1; 0 for its declarations.
    pub number: u64,
    /// What time it covers, in nanoseconds since 1970.
    pub time: Range<u64>,
    /// The call, if this is its last part.
    pub call: Option<Contents>,
}

/// What an outsider may want to know of the call in a batch.
#[derive(Clone, Debug)]
pub struct Contents {
    /// Its id.
    pub id: CallId,
    /// The call that caused it, if that is of this recording and was open.
    pub parent: Option<CallId>,
    /// The first call of that chain.
    pub root: CallId,
    /// The calling component.
    pub caller: Option<Name>,
    /// What was called.
    pub operation: OperationId,
    /// None if it is unfinished.
    pub status: Option<Status>,
}

/// The first record of a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub(super) run: u64,
    pub(super) number: u64,
    /// How many calls the batches up to this one complete.
    pub(super) calls: u64,
    /// When it was packed, since 1970.
    pub(super) time: u64,
    /// Counts the parts of a call from 0.
    pub(super) part: u64,
    pub(super) is_last_part: bool,
}

impl Head {
    pub(super) fn write(self, records: &mut Vec<u8>) {
        let Self { run, number, calls, time, part, is_last_part } = self;
        record::append(records, |body| {
            body.varints(&[
                header::VERSION.into(),
                run,
                number,
                calls,
                time,
                part,
                is_last_part.into(),
            ]);
            kind::BATCH
        });
    }

    /// The head of a batch's records, and the others.
    pub(super) fn read(records: &[u8]) -> Result<(Self, &[u8]), Fault> {
        let mut input = Input(records);
        let (found, body) = (input.byte()?, input.delimited()?);
        let [version, run, number, calls, time, part, last] = Input(body).varints()?;
        if found != kind::BATCH || version > header::VERSION.into() {
            return Err(Fault::Invalid);
        }
        Ok((Self { run, number, calls, time, part, is_last_part: last != 0 }, input.0))
    }
}

/// The records of `bytes`, if those are one whole batch of a known version.
pub(super) fn unpack(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let mut records = Vec::new();
    let is_whole = block::read(&mut bytes, &mut records).ok()? == Block::Whole && bytes.is_empty();
    let is_sound = is_whole && Head::read(&records).is_ok();
    (is_sound && each_event(&records, |_| Ok::<_, Fault>(())).is_ok()).then_some(records)
}

/// The run of the recording whose clock has this name (FNV-1a).
pub(super) fn run_of(clock: &str) -> u64 {
    clock.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Makes batches of a trace while it is written. It holds the open calls.
#[derive(Default)]
pub struct Batcher {
    run: u64,
    zero: u64,
    now: u64,
    declarations: Vec<u8>,
    taps: Vec<Tap>,
    routes: Vec<Route>,
    open: HashMap<CallId, OpenCall>,
    batches: u64,
    calls: u64,
}

struct OpenCall {
    start: Start,
    parent: Option<CallId>,
    root: CallId,
    records: Vec<u8>,
    codec: Codec,
    part: u64,
}

impl Batcher {
    /// The batches that are complete with `bytes`, which an [`Encoder`](super::Encoder) has given.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<RecordBatch> {
        let (mut batches, header) = (Vec::new(), header::bytes());
        let mut blocks = bytes.strip_prefix(&header[..]).unwrap_or(bytes);
        let _ = block::each(&mut blocks, |records| Ok(self.add(records, &mut batches).is_ok()));
        batches
    }

    /// The clock, schemas, taps and routes so far, without which no other batch can be read.
    pub fn declarations(&self) -> RecordBatch {
        self.batch(0, 0, true, &self.declarations)
    }

    /// Grows whenever the [declarations](Self::declarations) do.
    pub fn revision(&self) -> usize {
        self.declarations.len()
    }

    /// Takes the records of a block.
    pub(super) fn add(
        &mut self,
        records: &[u8],
        batches: &mut Vec<RecordBatch>,
    ) -> Result<(), Fault> {
        each_event(records, |event| self.push(event, batches))
    }

    /// Packs the open calls as unfinished.
    pub(super) fn finish(&mut self, batches: &mut Vec<RecordBatch>) {
        let mut open = Vec::from_iter(self.open.drain().map(|(_, call)| call));
        open.sort_by_key(|call| (call.start.time, call.start.call));
        batches.extend(open.into_iter().map(|call| self.last_part(call, None)));
    }

    fn push(&mut self, mut event: Event, batches: &mut Vec<RecordBatch>) -> Result<(), Fault> {
        self.now = self.now.max(event.time().unwrap_or(0));
        if let Event::Message { digest, .. } = &mut event {
            digest.fields = digest.fields.filter(|fields| fields.len() <= MAX_DIGEST);
        }
        match event {
            Event::Start(start) => {
                self.routes.get(start.route as usize).ok_or(Fault::Invalid)?;
                let parent = start.parent.and_then(|id| self.open.get(&id));
                let root = parent.map_or(start.call, |parent| parent.root);
                let (parent, (mut records, mut codec)) =
                    (parent.and(start.parent), Default::default());
                Codec::append(&mut codec, &event, &mut records);
                self.open
                    .insert(start.call, OpenCall { start, parent, root, records, codec, part: 0 });
            }
            Event::Message { call, .. } => {
                let open = self.open.get_mut(&call).ok_or(Fault::Invalid)?;
                open.codec.append(&event, &mut open.records);
                if open.records.len() > PART_BYTES {
                    let (records, part) = (std::mem::take(&mut open.records), open.part);
                    (open.codec, open.part) = (Codec::default(), part + 1);
                    batches.push(self.next(part, false, &records));
                }
            }
            Event::End { call, status, .. } => {
                let mut open = self.open.remove(&call).ok_or(Fault::Invalid)?;
                open.codec.append(&event, &mut open.records);
                batches.push(self.last_part(open, Some(status)));
            }
            Event::Abandon { call } => drop(self.open.remove(&call)),
            Event::Gap { .. } | Event::Cpu { .. } | Event::Close { .. } => {
                if matches!(event, Event::Close { .. }) {
                    self.finish(batches);
                }
                let mut records = Vec::new();
                Codec::default().append(&event, &mut records);
                batches.push(self.next(0, true, &records));
            }
            declaration => self.declare(declaration)?,
        }
        Ok(())
    }

    fn declare(&mut self, event: Event) -> Result<(), Fault> {
        Codec::default().append(&event, &mut self.declarations);
        match event {
            Event::Clock(clock) => (self.run, self.zero) = (run_of(&clock.name), clock.unix_nanos),
            Event::Tap(tap) => self.taps.push(tap),
            Event::Route(route) if route.tap as usize >= self.taps.len() => {
                return Err(Fault::Invalid);
            }
            Event::Route(route) => self.routes.push(route),
            _ => {}
        }
        Ok(())
    }

    fn last_part(&mut self, call: OpenCall, status: Option<Status>) -> RecordBatch {
        let OpenCall { start, parent, root, records, part, .. } = call;
        self.calls += u64::from(!start.dropped);
        let mut batch = self.next(part, true, &records);
        let route = &self.routes[start.route as usize];
        let Tap { caller, callee, .. } = &self.taps[route.tap as usize];
        let (caller, operation) =
            (caller.clone(), OperationId::new(callee.clone(), route.method.clone()));
        batch.time.start = self.zero.saturating_add(start.time);
        batch.call = Some(Contents { id: start.call, parent, root, caller, operation, status });
        batch
    }

    fn next(&mut self, part: u64, is_last_part: bool, records: &[u8]) -> RecordBatch {
        self.batches += 1;
        self.batch(self.batches, part, is_last_part, records)
    }

    fn batch(&self, number: u64, part: u64, is_last_part: bool, records: &[u8]) -> RecordBatch {
        let (run, calls, time) = (self.run, self.calls, self.zero.saturating_add(self.now));
        let mut all = Vec::with_capacity(records.len() + 40);
        Head { run, number, calls, time, part, is_last_part }.write(&mut all);
        all.extend_from_slice(records);
        let mut bytes = Vec::with_capacity(block::HEADER_BYTES + all.len());
        block::write(&all, &mut bytes);
        RecordBatch { bytes, run, number, time: time..time, call: None }
    }
}
