//! Turns events into the bytes of a trace file.

use super::record::Codec;
use super::{Event, MAGIC, VERSION, block};
use crate::binary::Output;

/// A block is sealed once it has this many bytes. Damage costs a whole block, so they are small.
const BLOCK_BYTES: usize = 1024;

/// Collects events in memory. What [`Encoder::take`] returns, joined in order, is a trace file.
pub struct Encoder {
    sealed: Vec<u8>,
    /// The records of the open block.
    records: Vec<u8>,
    /// Scratch space, as a record's length precedes its body.
    body: Vec<u8>,
    codec: Codec,
}

impl Default for Encoder {
    fn default() -> Self {
        let sealed = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        Self { sealed, records: Vec::new(), body: Vec::new(), codec: Codec::default() }
    }
}

impl Encoder {
    /// Appends an event.
    pub fn push(&mut self, event: &Event) {
        self.body.clear();
        self.records.push(self.codec.write(event, &mut self.body));
        self.records.delimited(&self.body);
        if self.records.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    /// How many bytes wait to be taken.
    pub fn backlog(&self) -> usize {
        self.sealed.len() + self.records.len()
    }

    /// The file's next bytes, with every event so far.
    pub fn take(&mut self) -> Vec<u8> {
        self.seal();
        std::mem::take(&mut self.sealed)
    }

    fn seal(&mut self) {
        if !self.records.is_empty() {
            block::write(&self.records, &mut self.sealed);
            self.records.clear();
            self.codec = Codec::default();
        }
    }
}
