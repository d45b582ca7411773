//! Documents: the digests of messages that have no schema, such as JSON bodies and SQL parameters.
//!
//! A document describes itself: each value has a tag, and each field a key. A [`Writer`] makes one
//! while a call passes. The reader of a trace first infers a schema from all documents of an
//! operation ([`Observed`]), and then [`expand`]s each of them into a message of that schema.
//!
//! ```text
//! documents   {id: 7}    {id: [8, 9], all: true}
//! schema      repeated int64 id; optional bool all;
//! messages    {id: [7], all: unset}    {id: [8, 9], all: true}
//! ```

mod expand;
mod inference;
mod node;
#[cfg(test)]
mod tests;
mod widening;
mod writer;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::expand::expand;
pub use self::inference::Observed;
pub use self::node::Node;
pub use self::writer::Writer;
use crate::{Name, TextDigest};

/// How deep objects and lists may nest.
pub const MAX_DEPTH: usize = 64;

/// Stands for a name that is not stored until it has proved to be no private text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Alias(pub u64);

/// The name of each alias that has been given one.
pub type Names = HashMap<Alias, Name>;

/// The key of a value in an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key<'a> {
    /// The name of a field.
    Name(&'a str),
    /// A word that is a field's name if the trace names its alias, and otherwise data.
    Word {
        /// Stands for the word.
        alias: Alias,
        /// The word's number of bytes.
        length: u64,
    },
    /// The key of an entry in a map, such as an id.
    Data(TextDigest),
}

/// The first byte of a value or a key.
mod tag {
    /// Ends an object, whose size follows, or a list, whose number of unlisted elements follows.
    pub(super) const END: u8 = 0;
    pub(super) const NULL: u8 = 1;
    pub(super) const FALSE: u8 = 2;
    pub(super) const TRUE: u8 = 3;
    pub(super) const INTEGER: u8 = 4;
    pub(super) const FLOAT: u8 = 5;
    pub(super) const TEXT: u8 = 6;
    pub(super) const BYTES: u8 = 7;
    pub(super) const CATEGORY: u8 = 8;
    pub(super) const OBJECT: u8 = 9;
    pub(super) const LIST: u8 = 10;
    pub(super) const NAME_KEY: u8 = 11;
    pub(super) const WORD_KEY: u8 = 12;
    pub(super) const DATA_KEY: u8 = 13;
}

/// A schema has no lists of lists, so an inner list is the only field of a message. This is its name.
pub const INNER_LIST: &str = "_items";
/// The same for a map in a list.
pub const INNER_MAP: &str = "_entries";
/// The field for the key of a map's entry.
pub const ENTRY_KEY: &str = "key";
/// The field for the value of such an entry.
pub const ENTRY_VALUE: &str = "value";
