//! Collects a string from its chunks, but only as long as it is short enough for a fingerprint.

use seffer_proto::{FingerprintKey, MAX_FINGERPRINTED_BYTES, TextDigest, query};

#[derive(Debug, Default)]
pub(crate) struct ShortText {
    start: Vec<u8>,
    length: u64,
}

impl ShortText {
    pub(crate) fn clear(&mut self) {
        self.start.clear();
        self.length = 0;
    }

    pub(crate) fn extend(&mut self, chunk: &[u8]) {
        let room = MAX_FINGERPRINTED_BYTES as usize - self.start.len();
        self.start.extend_from_slice(&chunk[..chunk.len().min(room)]);
        self.length += chunk.len() as u64;
    }

    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    /// The first bytes, which are all of a short string.
    pub(crate) fn start(&self) -> &[u8] {
        &self.start
    }

    /// The whole string, if it is short.
    pub(crate) fn content(&self) -> Option<&[u8]> {
        if self.length == self.start.len() as u64 { Some(&self.start) } else { None }
    }

    pub(crate) fn digest(&self, key: Option<&FingerprintKey>) -> TextDigest {
        match self.content() {
            Some(content) => TextDigest::of(content, key),
            None => TextDigest { length: self.length, fingerprint: None },
        }
    }
}

/// The integer that `text` spells, if it is small enough to be a limit, an offset or a count.
pub(crate) fn quantity(text: &[u8]) -> Option<i64> {
    query::quantity(text)?.parse().ok()
}
