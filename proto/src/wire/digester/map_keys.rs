//! Applies protobuf's rule that the last entry of a map key wins.

use std::ops::Range;

use crate::IntEncoding::{Int32, Sint32, Uint32};
use crate::wire::plan::Kind;

/// An integer key, or the hash of a string key. It is only compared, and never written to a digest.
///
/// The default stands for an absent key, which equals zero, false and the empty string.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MapKey(u64);

impl MapKey {
    /// The key that a token holds. A string key starts empty, and grows by [`Self::extend`].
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

/// A map entry, and the bytes that it takes in the digest.
pub(super) struct KeyedEntry {
    pub(super) field: usize,
    pub(super) key: MapKey,
    pub(super) bytes: Range<usize>,
}

/// Removes from `digest` each of one message's `entries` whose key comes again later.
pub(super) fn remove_replaced(entries: &mut [KeyedEntry], digest: &mut Vec<u8>) {
    entries.sort_unstable_by_key(|entry| (entry.field, entry.key, entry.bytes.start));
    let pairs = entries.windows(2);
    let replaced =
        pairs.filter(|pair| (pair[0].field, pair[0].key) == (pair[1].field, pair[1].key));
    let mut gaps: Vec<_> = replaced.map(|pair| pair[0].bytes.clone()).collect();
    gaps.sort_unstable_by_key(|gap| gap.start);
    let Some(mut length) = gaps.first().map(|gap| gap.start) else { return };
    for (at, gap) in gaps.iter().enumerate() {
        let kept = gap.end..gaps.get(at + 1).map_or(digest.len(), |next| next.start);
        digest.copy_within(kept.clone(), length);
        length += kept.len();
    }
    digest.truncate(length);
}
