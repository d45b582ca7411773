//! Cuts a byte stream into frames whose headers state their lengths.
//!
//! Only the first bytes of a frame are kept, so a value of a gigabyte takes no memory. A frame that
//! arrives in one chunk is not copied.
//!
//! ```text
//! chunks   [D 00 00] [00 09 a b c] [d e Z 00 00 00 05 I]
//! frames    D with "abc" of five bytes, if three are kept;  Z with "I"
//! ```

use crate::budget::FREE_BYTES;
use crate::{Budget, Lease, Unreadable};

const MAX_HEADER_BYTES: usize = 5;

pub(crate) struct Frame<'a> {
    pub(crate) header: &'a [u8],
    /// The first bytes of the payload.
    pub(crate) payload: &'a [u8],
    /// The length of the whole payload.
    pub(crate) length: u64,
}

/// What a header says of its frame.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The length of the payload.
    pub(crate) length: u64,
    /// How many bytes of the payload are wanted at most.
    pub(crate) kept: usize,
}

pub(crate) struct Framer {
    header: [u8; MAX_HEADER_BYTES],
    header_filled: usize,
    /// None until the header is complete.
    extent: Option<Extent>,
    received: u64,
    buffer: Vec<u8>,
    lease: Lease,
}

impl Frame<'_> {
    /// The bytes that the frame takes on the wire.
    pub(crate) fn size(&self) -> u64 {
        self.header.len() as u64 + self.length
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.payload.len() as u64 == self.length
    }
}

impl Framer {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            header: [0; MAX_HEADER_BYTES],
            header_filled: 0,
            extent: None,
            received: 0,
            buffer: Vec::new(),
            lease: budget.lease(),
        }
    }

    /// Consumes `input` up to the end of the next frame, or all of it if that frame is incomplete.
    pub(crate) fn next<'frame, 'input: 'frame>(
        &'frame mut self,
        input: &mut &'input [u8],
        header_bytes: usize,
        measure: impl FnOnce(&[u8]) -> Result<Extent, Unreadable>,
    ) -> Result<Option<Frame<'frame>>, Unreadable> {
        let mut extent = match self.extent {
            Some(extent) => extent,
            None => {
                self.free_buffer();
                let part = take(input, (header_bytes - self.header_filled) as u64);
                self.header[self.header_filled..][..part.len()].copy_from_slice(part);
                self.header_filled += part.len();
                if self.header_filled < header_bytes {
                    return Ok(None);
                }
                measure(&self.header[..header_bytes])?
            }
        };
        let part = take(input, extent.length - self.received);
        self.received += part.len() as u64;
        let is_contiguous = part.len() as u64 == extent.length;
        if !is_contiguous {
            self.keep(part, &mut extent);
        }
        if self.received < extent.length {
            self.extent = Some(extent);
            return Ok(None);
        }
        self.extent = None;
        self.header_filled = 0;
        self.received = 0;
        let payload =
            if is_contiguous { &part[..part.len().min(extent.kept)] } else { &self.buffer };
        Ok(Some(Frame { header: &self.header[..header_bytes], payload, length: extent.length }))
    }

    /// Buffers what is wanted of `part`. If the budget refuses, less of the frame is kept.
    fn keep(&mut self, part: &[u8], extent: &mut Extent) {
        if !self.lease.cover(extent.kept.min(self.buffer.len() + part.len())) {
            extent.kept = self.buffer.len().max(FREE_BYTES);
        }
        let room = extent.kept - self.buffer.len();
        self.buffer.extend_from_slice(&part[..part.len().min(room)]);
    }

    fn free_buffer(&mut self) {
        self.buffer.clear();
        self.buffer.shrink_to(FREE_BYTES);
        self.lease.release();
    }
}

/// Splits up to `most` bytes off the front of `input`.
pub(crate) fn take<'a>(input: &mut &'a [u8], most: u64) -> &'a [u8] {
    let (part, rest) = input.split_at(most.min(input.len() as u64) as usize);
    *input = rest;
    part
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_beyond_the_budget_is_cut_short_and_the_next_is_intact() {
        let mut framer = Framer::new(&Budget::new(1000));
        let stream = [&[200][..], &[7; 200_000], &[1], &[8; 1000]].concat();
        let measure =
            |header: &[u8]| Ok(Extent { length: 1000 * u64::from(header[0]), kept: 1 << 20 });
        let mut frames = Vec::new();
        for mut chunk in stream.chunks(100) {
            while let Some(frame) = framer.next(&mut chunk, 1, measure).unwrap() {
                frames.push((frame.length, frame.payload.len(), frame.payload[0]));
            }
        }
        assert_eq!(frames, [(200_000, 4999, 7), (1000, 1000, 8)]);
    }
}
