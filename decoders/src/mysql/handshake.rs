//! The first packets of a connection, in which the two ends agree on their capabilities and on TLS.

use crate::cursor::Cursor;

/// A packet begins with three bytes of length, and its number.
pub const HEADER_BYTES: usize = 4;

const PROTOCOL_VERSION: u8 = 10;
/// The reserved bytes of a greeting and of a response. MariaDB has more capabilities in the last four.
const GREETING_RESERVED_BYTES: usize = 10;
const RESPONSE_RESERVED_BYTES: usize = 23;

/// The features that one end offers, or that both use. Those of MariaDB are in the upper half.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Capabilities(pub(super) u64);

impl Capabilities {
    /// MariaDB leaves this out to say that it has capabilities of its own.
    pub(super) const MYSQL: u64 = 1;
    pub(super) const COMPRESS: u64 = 1 << 5;
    pub(super) const PROTOCOL_41: u64 = 1 << 9;
    pub(super) const SSL: u64 = 1 << 11;
    pub(super) const DEPRECATE_EOF: u64 = 1 << 24;
    pub(super) const OPTIONAL_METADATA: u64 = 1 << 25;
    pub(super) const ZSTD: u64 = 1 << 26;
    pub(super) const QUERY_ATTRIBUTES: u64 = 1 << 27;
    pub(super) const EXTENDED_METADATA: u64 = 1 << 35;
    pub(super) const CACHE_METADATA: u64 = 1 << 36;

    pub(super) fn of_greeting(payload: &[u8]) -> Option<Self> {
        let mut input = Cursor(payload.strip_prefix(&[PROTOCOL_VERSION])?);
        let _version = input.terminated()?;
        let _connection_and_salt = input.take(13)?;
        let lower = input.little_endian(2)?;
        let _character_set_and_status = input.take(3)?;
        let upper = input.little_endian(2)?;
        let _salt_length = input.byte()?;
        Self::with_extension(upper << 16 | lower, input.take(GREETING_RESERVED_BYTES)?)
    }

    pub(super) fn of_response(payload: &[u8]) -> Option<Self> {
        let mut input = Cursor(payload);
        let standard = input.little_endian(4)?;
        let _packet_size_and_character_set = input.take(5)?;
        Self::with_extension(standard, input.take(RESPONSE_RESERVED_BYTES)?)
    }

    /// Whether it has any of these `flags`.
    pub(super) fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    fn with_extension(standard: u64, reserved: &[u8]) -> Option<Self> {
        let extension = u64::from(u32::from_le_bytes(*reserved.last_chunk()?));
        Some(Self(if standard & Self::MYSQL == 0 { extension << 32 | standard } else { standard }))
    }
}

/// The length of the payload of a packet that begins with `header`.
pub fn length(header: &[u8]) -> usize {
    Cursor(header).little_endian(3).unwrap_or_default() as usize
}

/// Whether the client's first packet, which has this `payload`, only announces that TLS follows.
pub fn asks_for_tls(payload: &[u8]) -> bool {
    /// A whole response goes on with the name of the user.
    const REQUEST_BYTES: usize = 9 + RESPONSE_RESERVED_BYTES;
    payload.len() == REQUEST_BYTES
        && Capabilities::of_response(payload).is_some_and(|client| client.has(Capabilities::SSL))
}
