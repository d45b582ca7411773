//! The blocks that a collector appends to a trace.

use std::path::Path;

use super::batch::{self, Head};
use super::block::{self, Block};
use super::record::{self, kind};
use super::{Form, Span, TraceError, header};
use seffer_proto::Name;
use seffer_proto::binary::{Fault, Input, Output};

/// Spans go into blocks of about this size.
const BLOCK_BYTES: usize = 4096;

/// Spans and batches that came together, as the next bytes of a [collected](Form::Collected) trace.
#[derive(Debug, Default)]
pub struct Delivery {
    sealed: Vec<u8>,
    records: Vec<u8>,
}

/// Whether a collector can go on with a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumption {
    /// At this length. What follows is a write that was cut off, and so never acknowledged.
    At(u64),
    /// No: it is damaged at this byte, and nothing after that would be read.
    Damaged(u64),
    /// No: it is not collected.
    OtherForm,
}

/// What a block of a collected trace holds.
pub(super) enum Item<'a> {
    Span(Span),
    RecordBatch(Head, &'a [u8]),
    /// The final name for the provisional ones of this number.
    Name(u64, Name),
}

impl Delivery {
    /// The bytes of a collected trace that holds nothing yet.
    pub fn empty_trace() -> Vec<u8> {
        let mut bytes = header::bytes();
        block::write(&[kind::COLLECTED, 0], &mut bytes);
        bytes
    }

    /// Adds a span.
    pub fn add_span(&mut self, span: &Span) {
        self.add_record(|body| {
            span.write(body);
            kind::SPAN
        });
    }

    /// Adds the final name for the [provisional](Span::name_number) ones of this number. The last counts.
    pub fn add_name(&mut self, number: u64, name: &str) {
        self.add_record(|body| {
            body.varint(number);
            body.delimited(name.as_bytes());
            kind::NAME
        });
    }

    fn add_record(&mut self, write: impl FnOnce(&mut Vec<u8>) -> u8) {
        record::append(&mut self.records, write);
        if self.records.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    /// Adds the [bytes](super::RecordBatch::bytes) of a batch, and says whether they are whole.
    pub fn add_batch(&mut self, bytes: &[u8]) -> bool {
        batch::unpack(bytes).inspect(|_| self.sealed.extend_from_slice(bytes)).is_some()
    }

    /// Whole blocks.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.seal();
        self.sealed
    }

    fn seal(&mut self) {
        if !self.records.is_empty() {
            block::write(&std::mem::take(&mut self.records), &mut self.sealed);
        }
    }
}

impl Resumption {
    /// Reads the trace at `path` to its end.
    pub fn of(path: &Path) -> Result<Self, TraceError> {
        let (mut file, Form::Collected) = header::open(path)? else { return Ok(Self::OtherForm) };
        let ending = block::each(&mut file, |_| Ok(true)).map_err(TraceError::io(path))?;
        Ok(if ending.found == Block::Damaged {
            Self::Damaged(ending.offset)
        } else {
            Self::At(ending.offset)
        })
    }
}

pub(super) fn items(records: &[u8]) -> Result<Vec<Item<'_>>, Fault> {
    if records.first() == Some(&kind::BATCH) {
        return Head::read(records).map(|(head, rest)| vec![Item::RecordBatch(head, rest)]);
    }
    let (mut input, mut items) = (Input(records), Vec::new());
    while !input.is_empty() {
        match (input.byte()?, input.delimited()?) {
            (kind::SPAN, body) => items.push(Item::Span(Span::read(body)?)),
            (kind::NAME, body) => {
                let mut body = Input(body);
                items.push(Item::Name(body.varint()?, body.name()?));
            }
            _ => {}
        }
    }
    Ok(items)
}
