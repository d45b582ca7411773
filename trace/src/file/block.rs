//! The checksummed frame around a sequence of records.

/// The length of the records, their checksum, and a checksum of those two.
pub(crate) const PREFIX_BYTES: usize = 12;

/// What was found where a block should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockState {
    Whole,
    /// The bytes end within the block, so its records could not be checked.
    Torn,
    /// A checksum is wrong.
    Damaged,
    /// The bytes end before the block.
    Missing,
}

/// Appends a block that holds `records` to `out`.
pub fn write_block(records: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&(records.len() as u32).to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(records).to_le_bytes());
    out.extend_from_slice(&crc32fast::hash(&out[start..]).to_le_bytes());
    out.extend_from_slice(records);
}

/// If `bytes` begin with a whole block, returns its records and the bytes after it.
pub(crate) fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (state, length) = check(bytes);
    (state == BlockState::Whole).then(|| (&bytes[PREFIX_BYTES..length], &bytes[length..]))
}

/// Returns the state of the block at the start of `bytes`, and its length as far as that is known.
pub(super) fn check(bytes: &[u8]) -> (BlockState, usize) {
    let Some((prefix, rest)) = bytes.split_first_chunk::<PREFIX_BYTES>() else {
        let state = if bytes.is_empty() { BlockState::Missing } else { BlockState::Torn };
        return (state, PREFIX_BYTES);
    };
    let [length, records_checksum, prefix_checksum] =
        std::array::from_fn(|index| u32::from_le_bytes(prefix.as_chunks().0[index]));
    if crc32fast::hash(&prefix[..8]) != prefix_checksum {
        return (BlockState::Damaged, PREFIX_BYTES);
    }
    let state = match rest.get(..length as usize) {
        None => BlockState::Torn,
        Some(records) if crc32fast::hash(records) == records_checksum => BlockState::Whole,
        Some(_) => BlockState::Damaged,
    };
    (state, PREFIX_BYTES.saturating_add(length as usize))
}
