//! gRPC's framing: each message follows a compression flag and its length.

/// The bytes before each message: one for the flag, and four for the length.
pub const PREFIX_BYTES: usize = 5;

/// The length of the message that follows `prefix`.
pub fn message_length(prefix: &[u8; PREFIX_BYTES]) -> u32 {
    let [_, length @ ..] = *prefix;
    u32::from_be_bytes(length)
}

/// The prefix of an uncompressed message of this length.
///
/// ```
/// assert_eq!(seffer_proto::wire::frame::prefix(258), [0, 0, 0, 1, 2]);
/// ```
pub fn prefix(length: u32) -> [u8; PREFIX_BYTES] {
    let [a, b, c, d] = length.to_be_bytes();
    [0, a, b, c, d]
}
