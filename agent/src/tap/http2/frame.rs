//! The header of an HTTP/2 frame (RFC 9113), for the code that reads ahead of h2.

/// The types of frames.
pub(super) mod kind {
    pub(in super::super) const HEADERS: u8 = 1;
    pub(in super::super) const PING: u8 = 6;
    pub(in super::super) const CONTINUATION: u8 = 9;
    /// A receiver ignores a frame whose type it does not know.
    pub(in super::super) const UNASSIGNED: u8 = 0xef;
}

// The flags of PING and of HEADERS.
pub(super) const ACK: u8 = 0x01;
pub(super) const END_HEADERS: u8 = 0x04;
pub(super) const PADDED: u8 = 0x08;
pub(super) const PRIORITY: u8 = 0x20;

#[derive(Clone, Copy)]
pub(super) struct FrameHeader {
    /// The bytes of the payload.
    pub(super) length: usize,
    pub(super) kind: u8,
    pub(super) flags: u8,
}

impl FrameHeader {
    /// Three bytes of length, then the type, the flags and four bytes of stream id.
    pub(super) const BYTES: usize = 9;
    pub(super) const KIND_OFFSET: usize = 3;

    pub(super) fn read(bytes: &[u8; Self::BYTES]) -> Self {
        let [high, middle, low, kind, flags, ..] = *bytes;
        Self { length: u32::from_be_bytes([0, high, middle, low]) as usize, kind, flags }
    }

    /// Whether the payload is a part of a block of header fields.
    pub(super) fn has_fields(self) -> bool {
        matches!(self.kind, kind::HEADERS | kind::CONTINUATION)
    }
}
