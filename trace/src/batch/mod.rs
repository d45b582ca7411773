//! Record batches: the parts of a recording that travel to a collector, each on its own.
//!
//! A batch is one block, whose first record says where it belongs. It usually holds one call.

mod batcher;

use std::ops::Range;

use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_proto::{OperationId, Protocol, Status};

pub use self::batcher::Batcher;
use crate::CallId;
use crate::file::record::{each_event, kind};
use crate::file::{VERSION, append_record, block};

/// A batch that is ready to be sent.
#[derive(Clone, Debug)]
pub struct RecordBatch {
    /// The block.
    pub bytes: Vec<u8>,
    /// The id of the recording.
    pub run: u64,
    /// Counts the recording's batches from 1. Its declarations have the number 0.
    pub number: u64,
    /// The time that the batch covers, in nanoseconds since 1970.
    pub time: Range<u64>,
    /// The call that this batch completes.
    pub call: Option<BatchedCall>,
}

/// What a receiver that cannot read batches should learn of the call in one.
#[derive(Clone, Debug)]
pub struct BatchedCall {
    /// The id of the call.
    pub id: CallId,
    /// The call that caused it, if that is in the same recording and was still open.
    pub parent: Option<CallId>,
    /// The first call in the chain of parents.
    pub root: CallId,
    /// What was called.
    pub operation: OperationId,
    /// What the call was made in.
    pub protocol: Protocol,
    /// How the call ended; none if it is unfinished.
    pub status: Option<Status>,
}

/// The first record of a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchHeader {
    pub(crate) recording: u64,
    pub(crate) number: u64,
    /// How many calls this batch and all earlier ones complete.
    pub(crate) calls: u64,
    /// When the batch was made, in nanoseconds since 1970.
    pub(crate) time: u64,
    /// Counts the parts of a large call from 0.
    pub(crate) part: u64,
    pub(crate) is_last_part: bool,
}

/// The records of a batch that was received.
#[derive(Clone, Copy)]
pub struct BatchRecords<'a> {
    pub(crate) header: BatchHeader,
    /// The records after the header.
    pub(crate) events: &'a [u8],
}

impl<'a> BatchRecords<'a> {
    /// Reads the [bytes](RecordBatch::bytes) of a batch, unless they are damaged or too new.
    pub fn unpack(bytes: &'a [u8]) -> Option<Self> {
        let (records, []) = block::split(bytes)? else { return None };
        let batch = Self::read(records).ok()?;
        each_event(batch.events, |_| Ok::<_, DecodeError>(())).ok()?;
        Some(batch)
    }

    /// Whether the records of a block are a batch.
    pub fn is_batch(records: &[u8]) -> bool {
        records.first() == Some(&kind::BATCH)
    }

    /// Reads the header from the records of a block.
    pub fn read(records: &'a [u8]) -> Result<Self, DecodeError> {
        let mut input = ByteReader(records);
        let kind = input.byte()?;
        let [version, recording, number, calls, time, part, is_last_part] =
            ByteReader(input.delimited()?).varints()?;
        if kind != kind::BATCH || version > VERSION.into() {
            return Err(DecodeError::Invalid);
        }
        let is_last_part = is_last_part != 0;
        let header = BatchHeader { recording, number, calls, time, part, is_last_part };
        Ok(Self { header, events: input.0 })
    }

    pub(crate) fn write(self, records: &mut Vec<u8>) {
        let BatchHeader { recording, number, calls, time, part, is_last_part } = self.header;
        append_record(records, |body| {
            body.varint(VERSION.into());
            body.varints(&[recording, number, calls, time, part, is_last_part.into()]);
            kind::BATCH
        });
        records.extend_from_slice(self.events);
    }
}
