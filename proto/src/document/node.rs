//! Parses a document into a tree.

use std::fmt;

use super::{Alias, Key, MAX_DEPTH, Names, tag};
use crate::TextDigest;
use crate::binary::{ByteReader, DecodeError};

/// A value in a document. It prints like JSON, with `text(3)` for a string of three bytes and
/// `#text(3)` for one that has a fingerprint.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the methods of `Writer` explain them")]
pub enum Node<'a> {
    Null,
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(TextDigest),
    Bytes(TextDigest),
    Category(&'a str),
    Object { entries: Vec<(Key<'a>, Node<'a>)>, size: u64 },
    List { items: Vec<Node<'a>>, unlisted: u64 },
}

impl<'a> Node<'a> {
    /// Parses the document of a message of `size` bytes. Its root is an object.
    pub fn parse(document: &'a [u8], size: u64) -> Result<Self, DecodeError> {
        let mut input = ByteReader(document);
        let mut entries = Vec::new();
        while !input.is_empty() {
            let key = read_key(input.byte()?, &mut input)?;
            entries.push((key, read_value(input.byte()?, &mut input, 1)?));
        }
        Ok(Self::Object { entries, size })
    }
}

impl<'a> Key<'a> {
    /// The name of the field, unless the key is data.
    pub(super) fn name(&self, names: &'a Names) -> Option<&'a str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Word { alias, .. } => names.get(alias).map(|name| &**name),
            Self::Data(_) => None,
        }
    }
}

fn read_key<'a>(tag: u8, input: &mut ByteReader<'a>) -> Result<Key<'a>, DecodeError> {
    match tag {
        tag::NAME_KEY => read_str(input).map(Key::Name),
        tag::WORD_KEY => Ok(Key::Word { alias: Alias(input.varint()?), length: input.varint()? }),
        tag::DATA_KEY => TextDigest::read(input).map(Key::Data),
        _ => Err(DecodeError::Invalid),
    }
}

fn read_value<'a>(
    tag: u8,
    input: &mut ByteReader<'a>,
    depth: usize,
) -> Result<Node<'a>, DecodeError> {
    Ok(match tag {
        tag::NULL => Node::Null,
        tag::FALSE | tag::TRUE => Node::Flag(tag == tag::TRUE),
        tag::INTEGER => Node::Integer(input.signed()?),
        tag::FLOAT => Node::Float(input.double()?),
        tag::TEXT => Node::Text(TextDigest::read(input)?),
        tag::BYTES => Node::Bytes(TextDigest::read(input)?),
        tag::CATEGORY => Node::Category(read_str(input)?),
        tag::OBJECT if depth <= MAX_DEPTH => {
            let mut entries = Vec::new();
            while let Some(tag) = next_tag(input)? {
                let key = read_key(tag, input)?;
                entries.push((key, read_value(input.byte()?, input, depth + 1)?));
            }
            Node::Object { entries, size: input.varint()? }
        }
        tag::LIST if depth <= MAX_DEPTH => {
            let mut items = Vec::new();
            while let Some(tag) = next_tag(input)? {
                items.push(read_value(tag, input, depth + 1)?);
            }
            Node::List { items, unlisted: input.varint_as::<u32>()?.into() }
        }
        _ => return Err(DecodeError::Invalid),
    })
}

/// The tag of what comes next in an object or a list, or none at its end.
fn next_tag(input: &mut ByteReader) -> Result<Option<u8>, DecodeError> {
    match input.byte()? {
        tag::END => Ok(None),
        tag => Ok(Some(tag)),
    }
}

fn read_str<'a>(input: &mut ByteReader<'a>) -> Result<&'a str, DecodeError> {
    str::from_utf8(input.delimited()?).map_err(|_| DecodeError::Invalid)
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => f.write_str(&describe("text", text)),
            Self::Bytes(content) => f.write_str(&describe("bytes", content)),
            Self::Category(text) => write!(f, "{text:?}"),
            Self::Object { entries, .. } => {
                let entries = entries.iter().map(|(key, value)| match key {
                    Key::Name(name) => format!("{name}: {value}"),
                    Key::Word { length, .. } => format!("word({length}): {value}"),
                    Key::Data(text) => format!("{}: {value}", describe("text", text)),
                });
                write!(f, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
            Self::List { items, unlisted } => {
                let mut items = Vec::from_iter(items.iter().map(Self::to_string));
                if *unlisted > 0 {
                    items.push(format!("{unlisted} more"));
                }
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}

fn describe(kind: &str, text: &TextDigest) -> String {
    let mark = if text.fingerprint.is_some() { "#" } else { "" };
    format!("{mark}{kind}({})", text.length)
}
