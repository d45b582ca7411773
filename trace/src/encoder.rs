//! Turns events into the bytes of a trace file.

use super::record::{self, Codec};
use super::{Event, block, header};

/// A block is sealed once it has this many bytes. Damage costs a whole block, so they are small.
const BLOCK_BYTES: usize = 1024;

/// The kind of the record that repeats all declarations so far, for a reader that has lost one.
pub(super) const RECAP: u8 = 32;
/// Between two recaps lie so many times their own size, and at least so many bytes.
const RECAP_RATIO: usize = 50;
const MIN_RECAP_DISTANCE: usize = 16 << 10;

/// Collects events in memory. What [`Encoder::take`] returns, joined in order, is a trace file.
pub struct Encoder {
    sealed: Vec<u8>,
    /// The records of the open block.
    records: Vec<u8>,
    codec: Codec,
    /// The records of all declarations so far.
    declarations: Vec<u8>,
    /// The bytes of the records since the last recap.
    since_recap: usize,
}

impl Default for Encoder {
    fn default() -> Self {
        let (records, codec, declarations, since_recap) = Default::default();
        Self { sealed: header::bytes(), records, codec, declarations, since_recap }
    }
}

impl Encoder {
    /// Appends an event.
    pub fn push(&mut self, event: &Event) {
        if self.extra_bytes(event) > 0 {
            self.recap();
        }
        let start = self.records.len();
        self.codec.append(event, &mut self.records);
        self.since_recap += self.records.len() - start;
        if is_declaration(event) {
            self.declarations.extend_from_slice(&self.records[start..]);
        }
        if self.records.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    /// About how many bytes [`Self::push`] would write before the record of `event`; mostly none.
    pub fn extra_bytes(&self, event: &Event) -> usize {
        let distance = MIN_RECAP_DISTANCE.max(RECAP_RATIO * self.declarations.len());
        let is_due = matches!(event, Event::Start(_)) && self.since_recap >= distance;
        if is_due { self.declarations.len() } else { 0 }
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

    /// A recap is the first record of its block.
    fn recap(&mut self) {
        self.seal();
        record::append(&mut self.records, |body| {
            body.extend_from_slice(&self.declarations);
            RECAP
        });
        self.since_recap = 0;
    }

    fn seal(&mut self) {
        if !self.records.is_empty() {
            block::write(&self.records, &mut self.sealed);
            self.records.clear();
            self.codec = Codec::default();
        }
    }
}

fn is_declaration(event: &Event) -> bool {
    use Event::{Clock, Route, Sampling, Schema, Tap};
    matches!(event, Clock(_) | Schema(_) | Tap(_) | Route(_) | Sampling { .. })
}
