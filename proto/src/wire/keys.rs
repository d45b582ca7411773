//! Removes the entries of a map that a later one with the same key replaces.

use std::ops::Range;

use super::plan::Kind;
use crate::IntEncoding::{Int32, Sint32, Uint32};

/// Tells the keys of a map apart without holding their text. It never reaches a digest.
///
/// The default is that of an absent key, which equals zero, false and the empty string.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u64);

impl Key {
    /// The key behind a tag. A string starts empty.
    pub(super) fn new(kind: &Kind, bits: u64) -> Self {
        Self(match kind {
            Kind::Bool => u64::from(bits != 0),
            Kind::Int(Int32 | Sint32 | Uint32) => u64::from(bits as u32),
            Kind::Int(_) => bits,
            _ => 0,
        })
    }

    /// Hashes a string's next bytes.
    pub(super) fn extend(&mut self, text: &[u8]) {
        const ODD_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        for byte in text {
            self.0 = (self.0 ^ (u64::from(*byte) + 1)).wrapping_mul(ODD_MULTIPLIER).rotate_left(29);
        }
    }
}

/// A map's entry in a digest.
pub(super) struct KeyedEntry {
    pub(super) field: usize,
    pub(super) key: Key,
    pub(super) bytes: Range<usize>,
}

/// Leaves in `digest` only the last of one message's `entries` for each key.
pub(super) fn remove_replaced(entries: &mut [KeyedEntry], digest: &mut Vec<u8>) {
    entries.sort_unstable_by_key(|entry| (entry.field, entry.key, entry.bytes.start));
    let pairs = entries.windows(2);
    let replaced =
        pairs.filter(|pair| (pair[0].field, pair[0].key) == (pair[1].field, pair[1].key));
    let mut holes: Vec<_> = replaced.map(|pair| pair[0].bytes.clone()).collect();
    holes.sort_unstable_by_key(|hole| hole.start);
    let Some(mut length) = holes.first().map(|hole| hole.start) else { return };
    for (at, hole) in holes.iter().enumerate() {
        let kept = hole.end..holes.get(at + 1).map_or(digest.len(), |next| next.start);
        digest.copy_within(kept.clone(), length);
        length += kept.len();
    }
    digest.truncate(length);
}
