//! Rewrites an `:authority` that is the path of a Unix socket, because h2 would reset such a call.
//!
//! gRPC's C core (Python, C++, Ruby, PHP) sends these. Each `%` and `/` becomes `_` before h2 sees
//! it. No length changes, so frames and HPACK's tables stay valid. A Huffman-coded value is left
//! alone; the C core does not use that code for the authority.
//!
//! ```text
//! :authority: tmp%2Fshop.sock    becomes    :authority: tmp_2Fshop.sock
//! ```

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

use super::frame::{FrameHeader, PADDED, PRIORITY, kind};

const NAME: &[u8] = b":authority";
/// The name's index in HPACK's static table.
const NAME_INDEX: usize = 1;

const PRIORITY_BYTES: usize = 5;

/// Wraps the reading half of a caller's connection, starting right after the preface.
pub(super) struct AuthorityRewriter<R> {
    reader: R,
    /// None if bytes are passed on unchanged.
    frames: Option<FrameScanner>,
}

impl<R> AuthorityRewriter<R> {
    pub(super) fn new(reader: R, is_needed: bool) -> Self {
        Self { reader, frames: is_needed.then(FrameScanner::default) }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for AuthorityRewriter<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        if let Some(frames) = &mut self.frames {
            frames.rewrite(&mut buffer.filled_mut()[start..]);
        }
        Poll::Ready(Ok(()))
    }
}

/// Follows a sequence of HTTP/2 frames (RFC 9113). Rejecting malformed ones is left to h2.
#[derive(Default)]
struct FrameScanner {
    header: [u8; FrameHeader::BYTES],
    /// How many bytes of the current frame have arrived, its header included.
    received: usize,
    padding: usize,
    block: HpackScanner,
}

impl FrameScanner {
    fn rewrite(&mut self, mut bytes: &mut [u8]) {
        while let Some(byte) = bytes.first_mut() {
            let count = match self.received.checked_sub(self.header.len()) {
                None => {
                    self.header[self.received] = *byte;
                    self.padding = 0;
                    1
                }
                Some(offset) if FrameHeader::read(&self.header).has_fields() => {
                    self.rewrite_header_byte(offset, byte);
                    1
                }
                Some(offset) => bytes.len().min(self.length() - offset),
            };
            bytes = &mut bytes[count..];
            self.received += count;
            if self.received == self.header.len() + self.length() {
                self.received = 0;
            }
        }
    }

    fn length(&self) -> usize {
        FrameHeader::read(&self.header).length
    }

    fn rewrite_header_byte(&mut self, offset: usize, byte: &mut u8) {
        let header = FrameHeader::read(&self.header);
        let has = |flag| header.kind == kind::HEADERS && header.flags & flag != 0;
        let start = usize::from(has(PADDED)) + usize::from(has(PRIORITY)) * PRIORITY_BYTES;
        if offset == 0 && has(PADDED) {
            self.padding = usize::from(*byte);
        } else if offset >= start && offset + self.padding < self.length() {
            self.block.rewrite(byte);
        }
    }
}

/// Follows a block of compressed header fields (RFC 7541), byte by byte.
#[derive(Default)]
struct HpackScanner {
    part: FieldPart,
    position: Position,
    /// The integer that begins the part. Within a string, it counts the bytes still to come.
    integer: usize,
    is_huffman: bool,
    /// Whether the field's name is `:authority`, judging by its bytes so far.
    is_authority: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum FieldPart {
    /// A whole field by its index, or a new size of the table.
    #[default]
    Reference,
    /// The index of a field's name, or zero if the name follows.
    NameIndex,
    Name,
    Value,
}

#[derive(Clone, Copy, Default)]
enum Position {
    #[default]
    First,
    /// A further byte of the integer, whose seven bits are shifted left by this much.
    Integer(u32),
    String,
}

impl HpackScanner {
    fn rewrite(&mut self, byte: &mut u8) {
        let is_integer_complete = match self.position {
            Position::First => self.begin_part(*byte),
            Position::Integer(shift) => {
                let more = usize::from(*byte & 0x7f).checked_shl(shift).unwrap_or(0);
                self.integer = self.integer.saturating_add(more);
                self.position = Position::Integer(shift.saturating_add(7));
                *byte < 0x80
            }
            Position::String => return self.rewrite_string(byte),
        };
        if is_integer_complete {
            self.end_integer();
        }
    }

    /// Reads the first byte of a part, and returns whether the part's integer ends in it.
    fn begin_part(&mut self, byte: u8) -> bool {
        let (part, mask) = match (self.part, byte) {
            (FieldPart::Name | FieldPart::Value, _) => (self.part, 0x7f),
            (_, 0x80..) => (FieldPart::Reference, 0x7f),
            (_, 0x40..) => (FieldPart::NameIndex, 0x3f),
            (_, 0x20..) => (FieldPart::Reference, 0x1f),
            _ => (FieldPart::NameIndex, 0x0f),
        };
        self.part = part;
        self.integer = usize::from(byte & mask);
        self.is_huffman = byte >= 0x80;
        self.position = Position::Integer(0);
        byte & mask != mask
    }

    fn end_integer(&mut self) {
        match self.part {
            FieldPart::NameIndex => self.is_authority = self.integer == NAME_INDEX,
            FieldPart::Name => self.is_authority = self.integer == NAME.len() && !self.is_huffman,
            FieldPart::Value => self.is_authority &= !self.is_huffman,
            FieldPart::Reference => {}
        }
        if matches!(self.part, FieldPart::Name | FieldPart::Value) && self.integer > 0 {
            self.position = Position::String;
        } else {
            self.end_part();
        }
    }

    fn rewrite_string(&mut self, byte: &mut u8) {
        match (self.part, *byte) {
            _ if !self.is_authority => {}
            (FieldPart::Name, letter) => {
                self.is_authority = letter == NAME[NAME.len() - self.integer]
            }
            // This is an IPv6 address, in which a `%` rightly precedes the zone.
            (_, b'[') => self.is_authority = false,
            (_, b'%' | b'/') => *byte = b'_',
            _ => {}
        }
        self.integer -= 1;
        if self.integer == 0 {
            self.end_part();
        }
    }

    fn end_part(&mut self) {
        self.position = Position::First;
        self.part = match self.part {
            FieldPart::NameIndex if self.integer == 0 => FieldPart::Name,
            FieldPart::NameIndex | FieldPart::Name => FieldPart::Value,
            FieldPart::Reference | FieldPart::Value => FieldPart::Reference,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::kind::{CONTINUATION, HEADERS};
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
            for size in [1, 7, 4096] {
                let mut bytes = frames(b"/a%2Fb", cut);
                let mut scanner = FrameScanner::default();
                for chunk in bytes.chunks_mut(size) {
                    scanner.rewrite(chunk);
                }
                assert_eq!(bytes, frames(b"_a_2Fb", cut), "cut at {cut}, in chunks of {size}");
            }
        }
    }
}
