//! The first messages of a connection, in which the two ends agree on TLS.

use crate::Unreadable;
use crate::cursor::Cursor;
use crate::framer::Extent;

/// The message with which a client asks for TLS.
pub const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// The server's answers to it.
pub const CONSENT: u8 = b'S';
/// See [`CONSENT`].
pub const REFUSAL: u8 = b'N';
/// The first byte of TLS, with which a client may also begin at once.
pub const TLS_HANDSHAKE: u8 = 0x16;
/// The name of the protocol in ALPN, which such a client has to offer.
pub const ALPN: &[u8] = b"postgresql";

/// The server refuses a longer first message.
const MAX_STARTUP_BYTES: u32 = 10_000;
const CHANNEL_BINDING_SUFFIX: &[u8] = b"-PLUS";

/// What a client's first message asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// A session in version 3 of the protocol.
    Session,
    /// TLS, after which the client begins anew.
    Tls,
    /// The encryption of GSSAPI.
    Gss,
    /// The cancellation of a query on another connection.
    Cancel,
}

impl Opening {
    /// Reads the code that follows the message's length.
    pub fn of(code: [u8; 4]) -> Option<Self> {
        match code {
            [0, 3, _, _] => Some(Self::Session),
            [0x04, 0xd2, 0x16, 0x2e] => Some(Self::Cancel),
            [0x04, 0xd2, 0x16, 0x2f] => Some(Self::Tls),
            [0x04, 0xd2, 0x16, 0x30] => Some(Self::Gss),
            _ => None,
        }
    }
}

/// The length of a first message that begins with these four bytes, if it is a valid one.
pub fn length(header: [u8; 4]) -> Option<usize> {
    match u32::from_be_bytes(header) {
        length @ 8..=MAX_STARTUP_BYTES => Some(length as usize),
        _ => None,
    }
}

/// Takes the mechanisms that need TLS out of a server's offer of SASL, for a client without TLS.
/// Any other `message` is returned as it is.
pub fn without_channel_binding(message: &[u8]) -> Vec<u8> {
    let [b'R', _, _, _, _, 0, 0, 0, 10, offer @ ..] = message else { return message.to_vec() };
    let mechanisms = offer.split_inclusive(|byte| *byte == 0);
    let kept = mechanisms.filter(|name| !binds_channel(name)).collect::<Vec<_>>().concat();
    let length = (message.len() - offer.len() - 1 + kept.len()) as u32;
    [b"R", &length.to_be_bytes()[..], &[0, 0, 0, 10], &kept].concat()
}

/// Whether `text` begins with the name of a mechanism of SASL that is bound to the TLS channel.
pub(super) fn binds_channel(text: &[u8]) -> bool {
    Cursor(text).terminated().is_some_and(|name| name.ends_with(CHANNEL_BINDING_SUFFIX))
}

pub(super) fn measure(header: &[u8]) -> Result<Extent, Unreadable> {
    if header.first() == Some(&TLS_HANDSHAKE) {
        return Err(Unreadable::Encrypted);
    }
    let length = header.try_into().ok().and_then(length).ok_or(Unreadable::Malformed)?;
    // Only the code is kept, and not the names of the user and the database.
    Ok(Extent { length: (length - header.len()) as u64, kept: 4 })
}
