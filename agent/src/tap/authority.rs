//! Makes an `:authority` that is a socket's path fit for h2, which would reset the call.
//!
//! Over a Unix socket, gRPC's C core (Python, C++, Ruby, PHP) sends `tmp%2Fshop.sock`. Each `%` and
//! `/` becomes `_` before h2 sees it. As no length changes, frames and HPACK's tables stay valid.
//! A value in Huffman code, which the C core does not use for it, is left alone.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

const NAME: &[u8] = b":authority";
/// The name's place in HPACK's static table.
const NAME_INDEX: usize = 1;

const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;
const PRIORITY_BYTES: usize = 5;

/// Reads a caller's frames, from the first one after the preface.
pub(super) struct Mended<R> {
    reader: R,
    frames: Option<Frames>,
}

impl<R> Mended<R> {
    pub(super) fn new(reader: R, is_needed: bool) -> Self {
        Self { reader, frames: is_needed.then(Frames::default) }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Mended<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        if let Some(frames) = &mut self.frames {
            frames.mend(&mut buffer.filled_mut()[start..]);
        }
        Poll::Ready(Ok(()))
    }
}

/// The place in a run of frames (RFC 9113). Malformed ones are h2's to refuse.
#[derive(Default)]
struct Frames {
    head: [u8; 9],
    /// How many bytes of the current frame have come, its head included.
    received: usize,
    padding: usize,
    block: Block,
}

impl Frames {
    fn mend(&mut self, mut bytes: &mut [u8]) {
        while let Some(byte) = bytes.first_mut() {
            let count = match self.received.checked_sub(self.head.len()) {
                None => {
                    (self.head[self.received], self.padding) = (*byte, 0);
                    1
                }
                Some(offset) if matches!(self.head[3], HEADERS | CONTINUATION) => {
                    self.mend_header_byte(offset, byte);
                    1
                }
                Some(offset) => bytes.len().min(self.length() - offset),
            };
            bytes = &mut bytes[count..];
            self.received += count;
            if self.received == self.head.len() + self.length() {
                self.received = 0;
            }
        }
    }

    fn length(&self) -> usize {
        u32::from_be_bytes([0, self.head[0], self.head[1], self.head[2]]) as usize
    }

    fn mend_header_byte(&mut self, offset: usize, byte: &mut u8) {
        let has = |flag| self.head[3] == HEADERS && self.head[4] & flag != 0;
        let start = usize::from(has(PADDED)) + usize::from(has(PRIORITY)) * PRIORITY_BYTES;
        if offset == 0 && has(PADDED) {
            self.padding = usize::from(*byte);
        } else if offset >= start && offset + self.padding < self.length() {
            self.block.mend(byte);
        }
    }
}

/// The place in a block of headers (RFC 7541).
#[derive(Default)]
struct Block {
    part: Part,
    step: Step,
    /// The number that begins the part; of a string, the bytes still to come.
    number: usize,
    is_huffman: bool,
    /// Whether the field's name is `:authority`, as far as it has come.
    is_authority: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    /// A whole field by its index, or a new size of the table.
    #[default]
    Reference,
    /// The index of a field's name, or zero if the name follows.
    NameIndex,
    Name,
    Value,
}

#[derive(Clone, Copy, Default)]
enum Step {
    #[default]
    First,
    /// A further byte of the number, worth this many bits more than it says.
    Number(u32),
    Text,
}

impl Block {
    fn mend(&mut self, byte: &mut u8) {
        let is_number_whole = match self.step {
            Step::First => self.begin_part(*byte),
            Step::Number(shift) => {
                let more = usize::from(*byte & 0x7f).checked_shl(shift).unwrap_or(0);
                self.number = self.number.saturating_add(more);
                self.step = Step::Number(shift.saturating_add(7));
                *byte < 0x80
            }
            Step::Text => return self.mend_text(byte),
        };
        if is_number_whole {
            self.end_number();
        }
    }

    /// Whether the part's number fits into this byte.
    fn begin_part(&mut self, byte: u8) -> bool {
        let mask;
        (self.part, mask) = match (self.part, byte) {
            (Part::Name | Part::Value, _) => (self.part, 0x7f),
            (_, 0x80..) => (Part::Reference, 0x7f),
            (_, 0x40..) => (Part::NameIndex, 0x3f),
            (_, 0x20..) => (Part::Reference, 0x1f),
            _ => (Part::NameIndex, 0x0f),
        };
        (self.number, self.is_huffman) = (usize::from(byte & mask), byte >= 0x80);
        self.step = Step::Number(0);
        byte & mask != mask
    }

    fn end_number(&mut self) {
        match self.part {
            Part::NameIndex => self.is_authority = self.number == NAME_INDEX,
            Part::Name => self.is_authority = self.number == NAME.len() && !self.is_huffman,
            Part::Value => self.is_authority &= !self.is_huffman,
            Part::Reference => {}
        }
        if matches!(self.part, Part::Name | Part::Value) && self.number > 0 {
            self.step = Step::Text;
        } else {
            self.end_part();
        }
    }

    fn mend_text(&mut self, byte: &mut u8) {
        match (self.part, *byte) {
            _ if !self.is_authority => {}
            (Part::Name, letter) => self.is_authority = letter == NAME[NAME.len() - self.number],
            // An IPv6 address, whose zone follows a `%`.
            (_, b'[') => self.is_authority = false,
            (_, b'%' | b'/') => *byte = b'_',
            _ => {}
        }
        self.number -= 1;
        if self.number == 0 {
            self.end_part();
        }
    }

    fn end_part(&mut self) {
        self.step = Step::First;
        self.part = match self.part {
            Part::NameIndex if self.number == 0 => Part::Name,
            Part::NameIndex | Part::Name => Part::Value,
            Part::Reference | Part::Value => Part::Reference,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, flags: u8, payload: &[u8]) -> Vec<u8> {
        let length = (payload.len() as u32).to_be_bytes();
        [&length[1..], &[kind, flags, 0, 0, 0, 1], payload].concat()
    }

    /// Each way to send an authority, with `path` as its value, among things that look like one.
    fn frames(path: &[u8; 6], cut: usize) -> Vec<u8> {
        let decoy = b"\x41\x06/a%2Fb";
        let block = [
            &b"\x3f\xe1\x1f\x83\xff\x41\x04\x04/a/b\x40\x0a:authority\x06"[..],
            path,
            b"\x00\x0a:authoritx\x01%\x00\x01x\x00\x00\x01y\x7f\x81\x01",
            &decoy.repeat(32),
            b"\x41\x06",
            path,
            b"\x41\x82%/\x0f\x01\x01%\x01\x0c[fe80::1%25]\x11\x06",
            path,
        ];
        let block = block.concat();
        let (first, second) = block.split_at(cut.min(block.len()));
        let first = [&[8, 0x41, 3, b'%', b'%', b'%'], first, decoy].concat();
        let headers = [frame(HEADERS, PADDED | PRIORITY, &first), frame(CONTINUATION, 4, second)];
        [frame(4, 0, b""), frame(0, 0, decoy), headers.concat()].concat().repeat(2)
    }

    #[test]
    fn only_authorities_change_wherever_frames_and_reads_end() {
        for cut in 0..400 {
            for piece in [1, 7, 4096] {
                let (mut bytes, mut state) = (frames(b"/a%2Fb", cut), Frames::default());
                bytes.chunks_mut(piece).for_each(|piece| state.mend(piece));
                assert_eq!(bytes, frames(b"_a_2Fb", cut), "cut at {cut}, in pieces of {piece}");
            }
        }
    }
}
