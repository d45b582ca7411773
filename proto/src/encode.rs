//! Encodes a characterisation as protobuf, with random content for strings and bytes.
//!
//! This is the inverse of characterising: `{limit: 3, name: Length(4)}` becomes the bytes of a
//! message such as `{limit: 3, name: "k2xq"}`.

use prost::Message as _;
use prost::encoding::WireType;
use prost_reflect::prost_types::Duration;

use crate::IntEncoding::{Fixed32, Fixed64, Int32, Sfixed32, Sfixed64, Sint32, Sint64, Uint32};
use crate::binary::WriteBinary;
use crate::{Field, Label, Message, STREAM_FIELD, Schema, Shape, Value};

/// The characters of random strings.
const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
/// The most memory that is reserved on the word of a message's stated size.
const MAX_RESERVED_BYTES: u64 = 16 << 20;
const MAX_NANOS: f64 = 999_999_999.0;

impl Schema {
    /// Encodes messages that have the characterisation `value`: one message, or those of a stream.
    ///
    /// `random` fills a buffer with the content of a string or bytes field; strings are then mapped
    /// to letters and digits. A [`Value::Category`] in such a field is sent as it is.
    pub fn encode(
        &self,
        message_type: &str,
        value: &Value,
        random: &mut dyn FnMut(&mut [u8]),
    ) -> Vec<Vec<u8>> {
        let mut encoder = Encoder { schema: self, random };
        let Some(element_type) = self.streamed_type(message_type) else {
            return vec![encoder.message(message_type, value)];
        };
        let list = value.as_message().and_then(|stream| stream.field(STREAM_FIELD)?.as_list());
        let messages = list.iter().flat_map(|list| &list.items);
        messages.map(|message| encoder.message(element_type, message)).collect()
    }
}

struct Encoder<'a> {
    schema: &'a Schema,
    random: &'a mut dyn FnMut(&mut [u8]),
}

impl Encoder<'_> {
    fn message(&mut self, type_name: &str, value: &Value) -> Vec<u8> {
        let Value::Message(message) = value else { return Vec::new() };
        let mut out = Vec::with_capacity(message.size.min(MAX_RESERVED_BYTES) as usize);
        self.write_fields(type_name, message, &mut out);
        out
    }

    fn write_fields(&mut self, type_name: &str, message: &Message, out: &mut Vec<u8>) {
        let Some(shape) = self.schema.messages.get(type_name) else { return };
        for (name, value) in &message.fields {
            let Some(field) = shape.field(name) else { continue };
            match value {
                // The payload of an `Any` is not generated.
                _ if field.payload_type().is_some() => {}
                Value::Unset => {}
                Value::List(list) if field.label == Label::Packed && !list.items.is_empty() => {
                    let mut packed = Vec::new();
                    for item in &list.items {
                        self.write_value(&field.shape, item, &mut packed);
                    }
                    write_tag(field, WireType::LengthDelimited, out);
                    out.delimited(&packed);
                }
                Value::List(list) => {
                    for item in &list.items {
                        self.write_tagged(field, item, out);
                    }
                }
                _ if !field.required && self.schema.is_omitted(field, value) => {}
                _ => self.write_tagged(field, value, out),
            }
        }
    }

    fn write_tagged(&mut self, field: &Field, value: &Value, out: &mut Vec<u8>) {
        if field.group
            && let (Shape::Message(name), Value::Message(group)) = (&field.shape, value)
        {
            write_tag(field, WireType::StartGroup, out);
            self.write_fields(name, group, out);
            write_tag(field, WireType::EndGroup, out);
        } else {
            write_tag(field, field.shape.wire_type(), out);
            self.write_value(&field.shape, value, out);
        }
    }

    fn write_value(&mut self, shape: &Shape, value: &Value, out: &mut Vec<u8>) {
        let (bits, number) = match *value {
            Value::Bool(flag) => (flag.into(), 0.0),
            Value::Int(number) => (number as u64, number as f64),
            Value::Uint(number) => (number, number as f64),
            Value::Float(number) => (number as i64 as u64, number),
            _ => (0, 0.0),
        };
        // A formula may give more than a 32-bit field holds. That must saturate, not wrap around.
        let bits = match shape {
            Shape::Int(Int32 | Sint32 | Sfixed32) => i64::from(number as i32) as u64,
            Shape::Int(Uint32 | Fixed32) => (number as u32).into(),
            _ => bits,
        };
        match (shape, value) {
            (Shape::Int(Fixed32 | Sfixed32), _) => out.extend((bits as u32).to_le_bytes()),
            (Shape::Int(Fixed64 | Sfixed64), _) => out.extend(bits.to_le_bytes()),
            (Shape::Int(Sint32 | Sint64), _) => out.signed(bits as i64),
            (Shape::Float, _) => out.extend((number as f32).to_le_bytes()),
            (Shape::Double, _) => out.extend(number.to_le_bytes()),
            (Shape::Enum(name), Value::Category(case)) => {
                out.varint(i64::from(self.schema.enum_number(name, case)) as u64);
            }
            (Shape::Bool | Shape::Int(_) | Shape::Enum(_), _) => out.varint(bits),
            // A timestamp's nanoseconds are never negative, while a duration's share its sign.
            (Shape::Timestamp, _) => write_time(number, number.floor(), out),
            (Shape::Duration, _) => write_time(number, number.trunc(), out),
            (Shape::Message(name), Value::Message(message)) => {
                // The length comes first but is known last. One byte is enough for most messages.
                let start = out.len();
                out.push(0);
                self.write_fields(name, message, out);
                match out.len() - start - 1 {
                    length @ ..0x80 => out[start] = length as u8,
                    length => {
                        let mut prefix = Vec::new();
                        prefix.varint(length as u64);
                        out.splice(start..=start, prefix);
                    }
                }
            }
            (_, Value::Category(text)) => out.delimited(text.as_bytes()),
            (_, &Value::Length(length)) => {
                out.varint(length);
                let start = out.len();
                out.resize(start + length as usize, 0);
                (self.random)(&mut out[start..]);
                if *shape != Shape::Bytes {
                    for byte in &mut out[start..] {
                        *byte = ALPHABET[usize::from(*byte) % ALPHABET.len()];
                    }
                }
            }
            _ => out.varint(0),
        }
    }
}

fn write_tag(field: &Field, wire_type: WireType, out: &mut Vec<u8>) {
    out.varint(u64::from(field.number) << 3 | wire_type as u64);
}

/// Writes a `Timestamp` or a `Duration`, which have the same two fields.
fn write_time(seconds: f64, whole_seconds: f64, out: &mut Vec<u8>) {
    let nanos = ((seconds - whole_seconds) * 1e9).round().clamp(-MAX_NANOS, MAX_NANOS);
    out.delimited(&Duration { seconds: whole_seconds as i64, nanos: nanos as i32 }.encode_to_vec());
}
