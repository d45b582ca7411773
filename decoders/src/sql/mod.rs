//! What the SQL databases have in common: a statement makes a request, and rows make a reply.

mod reply;
mod statement;

use std::borrow::Cow;

use seffer_proto::document::Writer;
use seffer_proto::{FingerprintKey, TextDigest};

pub(crate) use self::reply::{Columns, Reply};
pub(crate) use self::statement::{Session, Statement};
use crate::short_text::quantity;

/// Only this many bytes of a request are read. A longer one is named, but has no arguments.
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Only this many bytes of a row are read. Later cells are left out.
pub(crate) const MAX_ROW_BYTES: usize = 16 << 10;

/// A parameter or a cell. Integers are in decimal, whichever way they were sent, so that equal
/// values have equal fingerprints in all protocols.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum<'a> {
    Null,
    Text(Cow<'a, [u8]>),
    /// A value of this length, whose content was not read.
    Unread(u64),
    Array(Vec<Datum<'a>>),
}

impl Datum<'_> {
    pub(crate) fn decimal(number: impl ToString) -> Self {
        Self::Text(number.to_string().into_bytes().into())
    }

    /// Writes the length and, with a key, the fingerprint.
    fn write(&self, key: Option<&FingerprintKey>, out: &mut Writer) {
        match self {
            Self::Null => out.null(),
            Self::Text(text) => out.text(TextDigest::of(text, key)),
            Self::Unread(length) => out.text(TextDigest { length: *length, fingerprint: None }),
            Self::Array(elements) => {
                write_list(elements, out, |element, out| element.write(key, out))
            }
        }
    }

    /// Writes the value of a limit, an offset or a count.
    fn write_quantity(&self, out: &mut Writer) {
        match self {
            Self::Text(text) if let Some(number) = quantity(text) => out.integer(number),
            _ => out.null(),
        }
    }
}

fn write_list<T>(elements: &[T], out: &mut Writer, mut write: impl FnMut(&T, &mut Writer)) {
    let listed = elements.len().min(seffer_proto::wire::MAX_ELEMENTS);
    out.begin_list();
    for element in &elements[..listed] {
        write(element, out);
    }
    out.end_list((elements.len() - listed) as u64);
}
