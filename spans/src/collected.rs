//! The blocks of a [collected](seffer_trace::Form::Collected) trace. Each holds either one record
//! batch of an agent, or some spans and final names.

use std::io;

use seffer_proto::Name;
use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_trace::BatchRecords;
use seffer_trace::file::{append_record, write_block};

use crate::pipeline::Store;
use crate::span::Span;

/// The kinds of records.
const SPAN: u8 = 13;
const NAME: u8 = 15;
/// A block is sealed once it has this many bytes.
const BLOCK_BYTES: usize = 4096;

pub(crate) enum CollectedRecord<'a> {
    Span(Box<Span>),
    Batch(BatchRecords<'a>),
    /// The final name for the provisional names with this number.
    Name(u64, Name),
}

/// Decodes the records of a block.
pub(crate) fn read(records: &[u8]) -> Result<Vec<CollectedRecord<'_>>, DecodeError> {
    if BatchRecords::is_batch(records) {
        return Ok(vec![CollectedRecord::Batch(BatchRecords::read(records)?)]);
    }
    let mut input = ByteReader(records);
    let mut decoded = Vec::new();
    while !input.is_empty() {
        match (input.byte()?, &mut ByteReader(input.delimited()?)) {
            (SPAN, body) => decoded.push(CollectedRecord::Span(Span::read(body)?.into())),
            (NAME, body) => decoded.push(CollectedRecord::Name(body.varint()?, body.name()?)),
            _ => {}
        }
    }
    Ok(decoded)
}

/// Returns blocks for a collected trace that give provisional names, by their numbers, their final
/// names. If a trace has several final names for one number, the last one counts.
pub fn name_blocks(names: &[(u64, Name)]) -> Vec<u8> {
    let mut blocks = BlockWriter::default();
    for (number, name) in names {
        blocks.add_record(|body| {
            body.varint(*number);
            body.delimited(name.as_bytes());
            NAME
        });
    }
    blocks.into_bytes()
}

/// Encodes spans and batches as the next bytes of a collected trace.
#[derive(Default)]
pub(crate) struct BlockWriter {
    sealed: Vec<u8>,
    /// The records of the open block.
    records: Vec<u8>,
}

impl BlockWriter {
    pub(crate) fn into_bytes(mut self) -> Vec<u8> {
        self.seal();
        self.sealed
    }

    fn add_record(&mut self, write: impl FnOnce(&mut Vec<u8>) -> u8) {
        append_record(&mut self.records, write);
        if self.records.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    fn seal(&mut self) {
        if !self.records.is_empty() {
            write_block(&std::mem::take(&mut self.records), &mut self.sealed);
        }
    }
}

impl Store for BlockWriter {
    fn add_span(&mut self, span: &Span) -> io::Result<()> {
        self.add_record(|body| {
            span.write(body);
            SPAN
        });
        Ok(())
    }

    fn add_batch(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let is_intact = BatchRecords::unpack(bytes).is_some();
        if is_intact {
            self.sealed.extend_from_slice(bytes);
        }
        Ok(is_intact)
    }
}
