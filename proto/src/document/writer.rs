//! Writes a document, value by value.

use super::{Key, tag};
use crate::TextDigest;
use crate::binary::WriteBinary;
use crate::wire::Digest;

/// A document that is being written: the fields of its root, each a key followed by a value.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    bytes: Vec<u8>,
}

impl Writer {
    /// An empty document with room for `bytes`.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes) }
    }

    /// Begins a field or an entry. Its value must follow.
    #[inline]
    pub fn key(&mut self, key: Key) -> &mut Self {
        match key {
            Key::Name(name) => {
                self.bytes.push(tag::NAME_KEY);
                self.bytes.delimited(name.as_bytes());
            }
            Key::Word { alias, length } => {
                self.bytes.push(tag::WORD_KEY);
                self.bytes.varints(&[alias.0, length]);
            }
            Key::Data(text) => {
                self.bytes.push(tag::DATA_KEY);
                text.write(&mut self.bytes);
            }
        }
        self
    }

    /// Begins a field whose name is safe to store.
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.key(Key::Name(name))
    }

    /// Writes a value that is absent, or that is not to be recorded.
    pub fn null(&mut self) {
        self.bytes.push(tag::NULL);
    }

    /// Writes a boolean.
    pub fn flag(&mut self, flag: bool) {
        self.bytes.push(if flag { tag::TRUE } else { tag::FALSE });
    }

    /// Writes an integer.
    pub fn integer(&mut self, integer: i64) {
        self.bytes.push(tag::INTEGER);
        self.bytes.signed(integer);
    }

    /// Writes a count or a size.
    pub fn count(&mut self, count: u64) {
        self.integer(count.try_into().unwrap_or(i64::MAX));
    }

    /// Writes a number that need not be whole.
    pub fn float(&mut self, number: f64) {
        self.bytes.push(tag::FLOAT);
        self.bytes.extend(number.to_le_bytes());
    }

    /// Writes what is kept of a string.
    pub fn text(&mut self, text: TextDigest) {
        self.bytes.push(tag::TEXT);
        text.write(&mut self.bytes);
    }

    /// Writes what is kept of binary content.
    pub fn bytes(&mut self, content: TextDigest) {
        self.bytes.push(tag::BYTES);
        content.write(&mut self.bytes);
    }

    /// Writes text that is kept as it is.
    pub fn category(&mut self, text: &str) {
        self.bytes.push(tag::CATEGORY);
        self.bytes.delimited(text.as_bytes());
    }

    /// Begins an object. Keys and values follow in turn.
    pub fn begin_object(&mut self) {
        self.bytes.push(tag::OBJECT);
    }

    /// Ends an object that took `size` bytes on the wire, or 0 if it has no size of its own.
    pub fn end_object(&mut self, size: u64) {
        self.bytes.push(tag::END);
        self.bytes.varint(size);
    }

    /// Begins a list. Its elements follow.
    pub fn begin_list(&mut self) {
        self.bytes.push(tag::LIST);
    }

    /// Ends a list that has `unlisted` more elements than were written.
    pub fn end_list(&mut self, unlisted: u64) {
        self.bytes.push(tag::END);
        self.bytes.varint(unlisted.min(u32::MAX.into()));
    }

    /// How many bytes have been written.
    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    /// Begins a new document. It keeps only as much memory as a small one needs.
    pub fn clear(&mut self) -> &mut Self {
        const KEPT_BYTES: usize = 1 << 10;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        self
    }

    /// Takes back all that was written after `position`.
    pub fn rewind(&mut self, position: usize) {
        self.bytes.truncate(position);
    }

    /// The document as the digest of a message of `size` bytes.
    pub fn digest(&self, size: u64) -> Digest<'_> {
        Digest { size, compressed_size: None, fields: Some(&self.bytes) }
    }
}
