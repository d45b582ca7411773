//! Computes the encoded size of a message from its characterisation, without encoding it.

use prost::encoding::{encoded_len_varint, key_len};

use super::any::PAYLOAD_NUMBER;
use super::{Field, IntEncoding, Label, Schema, Shape};
use crate::binary::zigzag;
use crate::{Name, Value};

impl Schema {
    /// The bytes that `fields` take in a message of the type `message`.
    ///
    /// An inner message counts with its stored size, and an absent field counts as nothing.
    pub fn encoded_size(&self, message: &str, fields: &[(Name, Value)]) -> u64 {
        let Some(shape) = self.messages.get(message).filter(|shape| !shape.attributes) else {
            return 0;
        };
        fields
            .iter()
            .filter_map(|(name, value)| Some(self.field_size(shape.field(name)?, value)))
            .fold(0, u64::saturating_add)
    }

    /// The bytes that one field takes with this value, its tags included.
    pub fn field_size(&self, field: &Field, value: &Value) -> u64 {
        if field.payload_type().is_some() && *value != Value::Unset {
            // The payload of an `Any` is sent as the field `value`, which is omitted if empty.
            let size = self.value_size(&field.shape, value);
            let tag_size = key_len(PAYLOAD_NUMBER) as u64;
            return if size == delimited_size(0) { 0 } else { tag_size.saturating_add(size) };
        }
        let tag_size = key_len(field.number) as u64;
        let tagged = |value: &Value| match value {
            Value::Message(group) if field.group => group.size.saturating_add(2 * tag_size),
            _ => tag_size.saturating_add(self.value_size(&field.shape, value)),
        };
        let Value::List(list) = value else {
            return if self.is_omitted(field, value) { 0 } else { tagged(value) };
        };
        let sizes = list.items.iter().map(|item| match (field.label, item) {
            (Label::Stream, Value::Message(message)) => message.size,
            (Label::Packed, _) => self.value_size(&field.shape, item),
            _ => tagged(item),
        });
        let total = sizes.fold(0, u64::saturating_add);
        if field.label == Label::Packed && total > 0 {
            tag_size + delimited_size(total)
        } else {
            total
        }
    }

    /// Whether an encoder leaves the field out: it is unset, or has no presence and is the default.
    pub(crate) fn is_omitted(&self, field: &Field, value: &Value) -> bool {
        matches!(value, Value::Unset)
            || field.label == Label::Single && self.is_default(field, value)
    }

    fn is_default(&self, field: &Field, value: &Value) -> bool {
        if let Some(declared) = field.declared_default() {
            return declared == *value;
        }
        match (&field.shape, value) {
            (Shape::Enum(name), Value::Category(case)) => self.enum_number(name, case) == 0,
            (_, Value::Category(text)) => text.is_empty(),
            (_, Value::Float(number)) => number.to_bits() == 0,
            _ => matches!(
                value,
                Value::Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Length(0)
            ),
        }
    }

    /// The bytes of one value without its tag.
    fn value_size(&self, shape: &Shape, value: &Value) -> u64 {
        use IntEncoding::{Fixed32, Fixed64, Sfixed32, Sfixed64, Sint32, Sint64};
        match (shape, value) {
            (Shape::Float | Shape::Int(Fixed32 | Sfixed32), _) => 4,
            (Shape::Double | Shape::Int(Fixed64 | Sfixed64), _) => 8,
            (Shape::Int(Sint32 | Sint64), Value::Int(n)) => varint_size(zigzag(*n)),
            (_, Value::Int(number)) => varint_size(*number as u64),
            (_, Value::Uint(number)) => varint_size(*number),
            (Shape::Enum(name), Value::Category(case)) => {
                varint_size(i64::from(self.enum_number(name, case)) as u64)
            }
            (_, Value::Category(text)) => delimited_size(text.len() as u64),
            (_, Value::Length(length) | Value::Fingerprinted { length, .. }) => {
                delimited_size(*length)
            }
            (_, Value::Message(message)) => delimited_size(message.size),
            (Shape::Timestamp | Shape::Duration, Value::Float(seconds)) => {
                let parts = [seconds.trunc() as i64, (seconds.fract() * 1e9) as i64];
                delimited_size(
                    parts.iter().filter(|&&n| n != 0).map(|&n| 1 + varint_size(n as u64)).sum(),
                )
            }
            _ => 1,
        }
    }

    /// The number of `case` in the enum `name`. An undeclared value is named by its digits.
    pub(crate) fn enum_number(&self, name: &str, case: &str) -> i32 {
        let values = self.enums.get(name).map_or(&[][..], |shape| &shape.values);
        let declared = values.iter().find(|(known, _)| **known == *case);
        declared.map_or_else(|| case.parse().unwrap_or(0), |(_, number)| *number)
    }
}

fn varint_size(number: u64) -> u64 {
    encoded_len_varint(number) as u64
}

fn delimited_size(length: u64) -> u64 {
    varint_size(length).saturating_add(length)
}
