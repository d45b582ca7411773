//! Turns events into the bytes of a trace file.

use super::record::{Codec, append_record, kind};
use super::{Form, write_block};
use crate::Event;

/// A block is sealed once it has this many bytes. Damage costs a whole block, so they are small.
const BLOCK_BYTES: usize = 1024;

/// A recap repeats all declarations so far, for a reader that has lost one to damage. Recaps are
/// this many times their own size apart, and at least `MIN_RECAP_DISTANCE` bytes.
const RECAP_RATIO: usize = 50;
const MIN_RECAP_DISTANCE: usize = 16 << 10;

/// Encodes events in memory. The results of [`Encoder::take`], one after another, are a trace file.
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
        Self {
            sealed: Form::Calls.empty_trace(),
            records: Vec::new(),
            codec: Codec::default(),
            declarations: Vec::new(),
            since_recap: 0,
        }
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

    /// Roughly how many bytes [`Self::push`] would write before the record of `event`; usually 0.
    pub fn extra_bytes(&self, event: &Event) -> usize {
        let distance = MIN_RECAP_DISTANCE.max(RECAP_RATIO * self.declarations.len());
        let is_due = matches!(event, Event::Start(_)) && self.since_recap >= distance;
        if is_due { self.declarations.len() } else { 0 }
    }

    /// How many bytes wait to be taken.
    pub fn backlog(&self) -> usize {
        self.sealed.len() + self.records.len()
    }

    /// Returns the file's next bytes, which include every event so far.
    pub fn take(&mut self) -> Vec<u8> {
        self.take_reusing(Vec::new())
    }

    /// Works like [`Self::take`], and goes on in the memory of `spare`, as new pages are costly.
    pub fn take_reusing(&mut self, mut spare: Vec<u8>) -> Vec<u8> {
        self.seal();
        spare.clear();
        std::mem::replace(&mut self.sealed, spare)
    }

    /// Writes a recap, which must be the first record of its block.
    fn recap(&mut self) {
        self.seal();
        append_record(&mut self.records, |body| {
            body.extend_from_slice(&self.declarations);
            kind::RECAP
        });
        self.since_recap = 0;
    }

    fn seal(&mut self) {
        if !self.records.is_empty() {
            write_block(&self.records, &mut self.sealed);
            self.records.clear();
            self.codec = Codec::default();
        }
    }
}

fn is_declaration(event: &Event) -> bool {
    use Event::{Clock, Name, Route, Sampling, Schema, Tap};
    matches!(event, Clock(_) | Schema(_) | Tap(_) | Route(_) | Name { .. } | Sampling { .. })
}
