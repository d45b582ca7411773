//! Characterises messages straight from their wire bytes.
//!
//! This takes two steps. While a call passes the tap, a [`BodyDigester`] reduces each message to a
//! [`Digest`]: its fields in wire order, with text replaced by its length and fingerprint. The
//! reader of the trace later expands digests into [`Value`]s, and only then pays for defaults,
//! merging and allocation.

mod body;
mod digester;
mod expand;
pub mod frame;
mod inflater;
mod plan;
#[cfg(test)]
pub(crate) mod tests;
mod totals;
mod zstd;

pub use self::body::BodyDigester;
use self::digester::Digester;
pub use self::inflater::{Encoding, Inflater};
pub use self::plan::Plan;
pub use self::totals::CappedList;
use crate::binary::DecodeError;
use crate::fingerprint::MAX_FINGERPRINTED_BYTES;
use crate::{Message, Schema, Value};

/// How many elements of a list, or messages of a stream, are kept one by one.
pub const MAX_ELEMENTS: usize = 4096;
/// How deep messages may nest. Protobuf's C++ and Java parsers have the same limit.
pub(crate) const MAX_DEPTH: usize = 100;

/// The codes that begin the entries of a digest.
pub mod code {
    /// Ends an inner message. Its encoded size follows.
    pub const END: usize = 0;
    /// The index of a list field and the totals of its overflow follow.
    pub(super) const TOTALS: usize = 1;
    /// `FIRST_FIELD + n` begins a value of the field with the index `n` in its type.
    pub const FIRST_FIELD: usize = 2;
    /// The name of an undecoded type follows. An `Any` has no lists, so it can reuse this code.
    pub(super) const TYPE_NAME: usize = TOTALS;
    /// The cases of an `Any` follow its two declared fields.
    pub(super) const FIRST_CASE: usize = FIRST_FIELD + 2;
}

/// What a trace stores of one message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digest<'a> {
    /// The encoded size. It is the uncompressed size if the message could be inflated.
    pub size: u64,
    /// The size on the wire, if the message was compressed.
    pub compressed_size: Option<u64>,
    /// The entries for the fields, or `None` if only the size is known.
    pub fields: Option<&'a [u8]>,
}

impl Digest<'_> {
    /// The digest of a message of which only the size is known.
    pub fn opaque(size: u64) -> Self {
        Self { size, compressed_size: None, fields: None }
    }

    /// Expands the digest into a characterisation. `plan` must be the one that it was made with.
    pub fn expand(&self, plan: Option<&Plan>) -> Result<Message, DecodeError> {
        match (self.fields, plan) {
            (Some(fields), Some(plan)) => expand::message(plan, fields, self.size),
            _ => Ok(Message::opaque(self.size)),
        }
    }
}

/// What one digest may hold.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A list's elements past this many go into its totals.
    max_elements: usize,
    /// Once the digest has this many bytes, all further elements go into totals.
    soft_bytes: usize,
    /// A message whose digest would have more bytes is opaque.
    max_bytes: usize,
    /// A message is opaque if the totals of one list would have more sums and counts.
    max_totals: usize,
    /// A message is opaque if one kept string has more bytes.
    max_text: u64,
    /// A string with more bytes gets no fingerprint.
    max_fingerprinted: u64,
}

impl Limits {
    const RECORDING: Self = Self {
        max_elements: MAX_ELEMENTS,
        soft_bytes: 1 << 20,
        max_bytes: 4 << 20,
        max_totals: 1 << 14,
        max_text: 4096,
        max_fingerprinted: MAX_FINGERPRINTED_BYTES,
    };

    pub(crate) const NONE: Self = Self {
        max_elements: usize::MAX,
        soft_bytes: usize::MAX,
        max_bytes: usize::MAX,
        max_totals: usize::MAX,
        max_text: u64::MAX,
        max_fingerprinted: u64::MAX,
    };

    /// The limits for an inner digest that will be appended to one of `used` bytes.
    fn after(self, used: usize) -> Self {
        /// An upper bound for the codes and lengths around the inner digest.
        const MARGIN: usize = 64;
        Self {
            soft_bytes: self.soft_bytes.saturating_sub(used),
            max_bytes: self.max_bytes.saturating_sub(used + MARGIN),
            ..self
        }
    }
}

impl Schema {
    /// What a tap would record of one encoded message. For a `stream T`, that is one `T`.
    ///
    /// The message is opaque if the type is unknown or the bytes do not decode.
    pub fn characterise(&self, message_type: &str, bytes: &[u8]) -> Value {
        Value::Message(characterise(Plan::local(self, message_type).as_ref(), bytes))
    }

    /// What a tap would record of a request or reply that consists of `messages`.
    pub fn characterise_all(&self, message_type: &str, messages: &[&[u8]]) -> Value {
        let plan = Plan::local(self, message_type);
        let mut each = messages.iter().map(|bytes| characterise(plan.as_ref(), bytes));
        if self.is_stream(message_type) {
            Value::Message(Message::stream(each.collect()))
        } else {
            each.next().map_or(Value::Unset, Value::Message)
        }
    }
}

fn characterise(plan: Option<&Plan>, bytes: &[u8]) -> Message {
    let message = plan.and_then(|plan| plan.characterise(bytes, Limits::RECORDING).ok());
    message.unwrap_or_else(|| Message::opaque(bytes.len() as u64))
}

impl Plan {
    pub(crate) fn characterise(
        &self,
        bytes: &[u8],
        limits: Limits,
    ) -> Result<Message, DecodeError> {
        let mut digester = Digester::new(limits);
        digester.begin(self);
        digester.feed(self, bytes)?;
        expand::message(self, digester.finish(self)?, bytes.len() as u64)
    }
}
