//! The size of a message in protobuf's wire format, as a term.
//!
//! A field takes a tag, a length prefix if it has a length, and its content. A `bytes` field with
//! `n` bytes, which is left out if it is empty, takes `min(n, 1) * tag + septets(n) + n`.
//!
//! Inside a list, each read of a variable is a new draw. A size is therefore a sum of parts that
//! each read a variable only once, which keeps its mean right.

use seffer_model::{Binary, Unary};
use seffer_proto::{Field, IntEncoding, Label, Path, Shape};

use super::SymbolicMessage;
use crate::palladio::lower::variable::MessageVariable::{Len, Value};
use crate::palladio::stoex::{Term, Type};

/// A length prefix repeats the term for the length, which doubles the text at each level of
/// messages. For a term with more nodes than this, the prefix is taken to be two bytes.
const MAX_PREFIXED_NODES: usize = 400;
/// A tag is the field's number, shifted left by the three bits of the wire type.
const TAG_FACTOR: f64 = 8.0;
const MAX_ONE_BYTE_VARINT: f64 = 127.0;
const NEGATIVE_VARINT_BYTES: f64 = 10.0;

impl SymbolicMessage<'_> {
    /// Adds up the fields of the message at `path`. A span's attributes have no encoded size.
    pub(super) fn size(&self, path: &Path) -> Term {
        let shape = self.message_type.shape(path.segments()).filter(|shape| !shape.attributes);
        let (mut total, mut fixed) = (Term::from(0.0), Term::from(0.0));
        for field in shape.into_iter().flat_map(|shape| &shape.fields) {
            let path = path.field(field.name.clone());
            let present = self.presence(path.segments());
            // Skipping absent fields also ends the descent into a recursive type.
            if present != false.into() {
                match present.if_else(self.field_size(field, &path), 0.0) {
                    size @ Term::Constant(_) => fixed = fixed + size,
                    size => total = total + size,
                }
            }
        }
        total + fixed
    }

    fn field_size(&self, field: &Field, path: &Path) -> Term {
        let tag = varint((f64::from(field.number) * TAG_FACTOR).into());
        let count = || self.read_if_present(&Len(path.clone()));
        let element = || self.value_size(&field.shape, &path.each());
        match field.label {
            Label::Single => self.size_unless_default(tag, &field.shape, path),
            Label::Optional => tag + self.value_size(&field.shape, path),
            Label::Stream => count().times_element(self.size(&path.each())),
            Label::Packed => delimited_unless_empty(tag, count(), count().times_element(element())),
            Label::Repeated | Label::Map => {
                count().times_element(element().map(|n| tag.clone() + n))
            }
        }
    }

    /// Returns the size of a field that is left out if it has its default value.
    fn size_unless_default(&self, tag: Term, shape: &Shape, path: &Path) -> Term {
        let value = |value_type| self.read_if_present(&Value(path.clone(), value_type));
        match shape {
            Shape::Text | Shape::Bytes | Shape::KeptText => self
                .read_if_present(&Len(path.clone()))
                .map(|len| delimited_unless_empty(tag.clone(), len.clone(), len)),
            Shape::Message(_) => tag + self.value_size(shape, path),
            Shape::Bool => value(Type::Flag).map(|truth| truth.if_else(tag.clone() + 1.0, 0.0)),
            Shape::Enum(name) => value(Type::Category).map(|case| {
                let defaults = self.enum_cases(name).filter(|(_, number)| *number == 0.0);
                let is_sent = defaults.fold(!case.clone().equals(""), |is_sent, (default, _)| {
                    is_sent.and(!case.clone().equals(default))
                });
                is_sent.if_else(tag.clone() + self.enum_size(name, case), 0.0)
            }),
            _ => value(Type::Number).map(|number| {
                let size = tag.clone() + number_size(shape, number.clone());
                number.binary(Binary::Equal, 0.0).if_else(0.0, size)
            }),
        }
    }

    /// Returns the size of what follows the tag.
    fn value_size(&self, shape: &Shape, path: &Path) -> Term {
        let value = |value_type| self.read_if_present(&Value(path.clone(), value_type));
        match shape {
            Shape::Text | Shape::Bytes | Shape::KeptText => {
                self.read_if_present(&Len(path.clone())).map(delimited)
            }
            Shape::Message(_) => self.size(path).map(delimited),
            Shape::Bool => 1.0.into(),
            Shape::Enum(name) => value(Type::Category).map(|case| self.enum_size(name, case)),
            _ => value(Type::Number).map(|number| number_size(shape, number)),
        }
    }

    fn enum_size(&self, name: &str, case: Term) -> Term {
        self.enum_cases(name).fold(1.0.into(), |size, (known, number)| {
            size + case.clone().equals(known).if_else(signed_varint(number.into()) - 1.0, 0.0)
        })
    }

    fn enum_cases(&self, name: &str) -> impl Iterator<Item = (&str, f64)> {
        let values = self.message_type.schema.enums.get(name).into_iter().flat_map(|e| &e.values);
        values.map(|(case, number)| (&**case, f64::from(*number)))
    }
}

fn number_size(shape: &Shape, number: Term) -> Term {
    use IntEncoding::{Fixed32, Fixed64, Sfixed32, Sfixed64, Sint32, Sint64};
    match shape {
        Shape::Float | Shape::Int(Fixed32 | Sfixed32) => 4.0.into(),
        Shape::Double | Shape::Int(Fixed64 | Sfixed64) => 8.0.into(),
        // Zigzag encoding maps 0, -1, 1, -2 to 0, 1, 2, 3.
        Shape::Int(Sint32 | Sint64) => varint((number * 2.0 + 0.5).unary(Unary::Abs) - 0.5),
        Shape::Int(encoding) if encoding.is_unsigned() => varint(number),
        Shape::Int(_) => signed_varint(number),
        _ => time_size(number),
    }
}

/// A timestamp or duration is a message of seconds and nanoseconds, each sent unless it is 0.
fn time_size(time: Term) -> Term {
    let size = |n: Term| n.clone().binary(Binary::Equal, 0.0).if_else(0.0, signed_varint(n) + 1.0);
    let fraction = time.clone().binary(Binary::Mod, 1.0);
    Term::from(1.0) + size(time - fraction.clone()) + size(fraction * 1e9)
}

/// Adds the length prefix to `length` bytes.
fn delimited(length: Term) -> Term {
    if length.is_within(0.0, MAX_ONE_BYTE_VARINT) {
        length + 1.0
    } else if length.nodes() > MAX_PREFIXED_NODES {
        length + 2.0
    } else {
        varint(length.clone()) + length
    }
}

/// Adds the tag and the length prefix to the `length` bytes of `count` elements, if there are any.
fn delimited_unless_empty(tag: Term, count: Term, length: Term) -> Term {
    count.binary(Binary::Min, 1.0) * tag + length.clone().septets() + length
}

fn signed_varint(number: Term) -> Term {
    if number.is_within(0.0, f64::MAX) {
        return varint(number);
    }
    number.clone().binary(Binary::Less, 0.0).if_else(NEGATIVE_VARINT_BYTES, varint(number))
}

fn varint(number: Term) -> Term {
    number.septets().binary(Binary::Max, 1.0)
}
