//! Characterises messages straight from their wire bytes.
//!
//! This takes two steps. While a call passes, a [`BodyDigester`] reduces each message to a
//! [`Digest`]: its fields in wire order, with text replaced by its length. Whoever reads the trace
//! expands digests into [`Value`]s, and only then pays for defaults, merging and allocation.

mod any;
mod body;
mod digester;
mod expand;
pub mod frame;
mod keys;
mod plan;
mod shared;
#[cfg(test)]
pub(crate) mod tests;
mod token;
mod totals;
mod zstd;

pub use self::body::BodyDigester;
use self::digester::Digester;
pub use self::plan::Plan;
pub(crate) use self::token::WireType;
pub use self::totals::CappedList;
use crate::binary::Fault;
use crate::{Message, Schema, Value};

/// How many elements of a list, or messages of a stream, are kept one by one.
pub const MAX_ELEMENTS: usize = 4096;
/// How deep messages may nest; protobuf's C++ and Java parsers stop there too.
pub(crate) const MAX_DEPTH: usize = 100;

/// The codes that begin a digest's entries. From `FIRST_FIELD` on they are a field's position.
pub mod code {
    pub(super) const END: usize = 0;
    pub(super) const TOTALS: usize = 1;
    pub const FIRST_FIELD: usize = 2;
    /// In an `Any`, which has no list to total: the name of a type that was not decoded.
    pub(super) const TYPE_NAME: usize = TOTALS;
    /// The cases of an `Any` follow its two declared fields.
    pub(super) const FIRST_CASE: usize = FIRST_FIELD + 2;
}

/// What a trace stores of one message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digest<'a> {
    /// The encoded bytes; uncompressed, if the message could be inflated.
    pub size: u64,
    /// The bytes on the wire, if they were compressed.
    pub compressed_size: Option<u64>,
    /// None if only the size is known.
    pub fields: Option<&'a [u8]>,
}

impl Digest<'_> {
    /// The characterisation, given the plan that the digest was made with.
    pub fn expand(&self, plan: Option<&Plan>) -> Result<Message, Fault> {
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
    elements: usize,
    /// So do all elements once the digest has this many bytes.
    roomy_bytes: usize,
    /// Past this many bytes, the message is opaque.
    max_bytes: usize,
    /// Likewise past this many figures in the totals of one list.
    max_totals: usize,
    /// Likewise past this many bytes in one kept string.
    max_text: u64,
}

impl Limits {
    const RECORDING: Self = Self {
        elements: MAX_ELEMENTS,
        roomy_bytes: 1 << 20,
        max_bytes: 4 << 20,
        max_totals: 1 << 14,
        max_text: 4096,
    };

    pub(crate) const NONE: Self = Self {
        elements: usize::MAX,
        roomy_bytes: usize::MAX,
        max_bytes: usize::MAX,
        max_totals: usize::MAX,
        max_text: u64::MAX,
    };

    /// The limits for a digest that is to go into one that has `used` bytes.
    fn after(self, used: usize) -> Self {
        /// More than the codes and lengths around the inner digest take.
        const MARGIN: usize = 64;
        Self {
            roomy_bytes: self.roomy_bytes.saturating_sub(used),
            max_bytes: self.max_bytes.saturating_sub(used + MARGIN),
            ..self
        }
    }
}

impl Schema {
    /// What a tap would record of one encoded message; of a `stream T`, that is one `T`.
    ///
    /// The message is opaque if the type is unknown or the bytes do not decode.
    pub fn characterise(&self, message_type: &str, bytes: &[u8]) -> Value {
        let plan = Plan::compile(self, message_type);
        let message = plan.and_then(|plan| plan.characterise(bytes, Limits::RECORDING).ok());
        Value::Message(message.unwrap_or_else(|| Message::opaque(bytes.len() as u64)))
    }
}

impl Plan {
    pub(crate) fn characterise(&self, bytes: &[u8], limits: Limits) -> Result<Message, Fault> {
        let mut digester = Digester::new(limits);
        digester.begin(self);
        digester.feed(self, bytes)?;
        expand::message(self, digester.finish(self)?, bytes.len() as u64)
    }
}
