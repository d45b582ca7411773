//! Encodes a characterisation as protobuf, with random content for strings and bytes.
//!
//! This is the inverse of characterising: `{limit: 3, name: Length(4)}` becomes the bytes of a
//! message such as `{limit: 3, name: "k2xq"}`. Strings with equal fingerprints get equal content.

use std::collections::HashMap;

use prost::Message as _;
use prost::encoding::WireType;
use prost_reflect::prost_types::Duration;

use crate::IntEncoding::{Fixed32, Fixed64, Int32, Sfixed32, Sfixed64, Sint32, Sint64, Uint32};
use crate::binary::ByteReader;
use crate::binary::WriteBinary;
use crate::fingerprint::MAX_FINGERPRINTED_BYTES;
use crate::wire::MAX_DEPTH;
use crate::{
    Field, Fingerprint, FingerprintKey, Label, Message, STREAM_FIELD, Schema, Shape, Value,
};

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
        self.encode_reply(message_type, value, &[], random)
    }

    /// Like [`Self::encode`], but a string that is a copy of one in the
    /// [characterised](Self::characterise_all) `request` gets the same content.
    pub fn encode_reply(
        &self,
        message_type: &str,
        value: &Value,
        request: &[&[u8]],
        random: &mut dyn FnMut(&mut [u8]),
    ) -> Vec<Vec<u8>> {
        let mut encoder = Encoder { schema: self, random, request, contents: None };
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
    request: &'a [&'a [u8]],
    /// The content of each fingerprint. It is filled from `request` when it is first needed.
    contents: Option<Contents>,
}

type Contents = HashMap<Fingerprint, Vec<u8>>;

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
                self.write_random(shape, length, out);
            }
            (_, &Value::Fingerprinted { length, fingerprint }) => {
                out.varint(length);
                self.write_content(shape, length, fingerprint, out);
            }
            _ => out.varint(0),
        }
    }

    fn write_content(&mut self, shape: &Shape, length: u64, of: Fingerprint, out: &mut Vec<u8>) {
        let contents = self.contents.get_or_insert_with(|| contents_of(self.request));
        let fits = |content: &&Vec<u8>| {
            content.len() as u64 == length
                && (*shape == Shape::Bytes || str::from_utf8(content).is_ok())
        };
        if let Some(content) = contents.get(&of).filter(fits) {
            return out.extend_from_slice(content);
        }
        let start = out.len();
        self.write_random(shape, length, out);
        self.contents.get_or_insert_default().entry(of).or_insert_with(|| out[start..].to_vec());
    }

    fn write_random(&mut self, shape: &Shape, length: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + length as usize, 0);
        (self.random)(&mut out[start..]);
        if *shape != Shape::Bytes {
            for byte in &mut out[start..] {
                *byte = ALPHABET[usize::from(*byte) % ALPHABET.len()];
            }
        }
    }
}

/// The short strings in `messages`. Without a schema a string looks like an inner message, so each
/// length-delimited field is taken for both.
fn contents_of(messages: &[&[u8]]) -> Contents {
    let mut contents = Contents::new();
    let mut pending: Vec<_> = messages.iter().map(|bytes| (ByteReader(bytes), 0)).collect();
    while let Some((mut input, depth)) = pending.pop() {
        while let Some(content) = next_delimited(&mut input) {
            if content.len() as u64 <= MAX_FINGERPRINTED_BYTES {
                contents.insert(FingerprintKey::LOCAL.fingerprint(content), content.to_vec());
            }
            if depth < MAX_DEPTH {
                pending.push((ByteReader(content), depth + 1));
            }
        }
    }
    contents
}

/// The content of the next length-delimited field, unless the input ends or is no message.
fn next_delimited<'a>(input: &mut ByteReader<'a>) -> Option<&'a [u8]> {
    loop {
        match WireType::try_from(input.varint().ok()? & 7).ok()? {
            WireType::LengthDelimited => return input.delimited().ok(),
            WireType::Varint => drop(input.varint().ok()?),
            WireType::ThirtyTwoBit => drop(input.array::<4>().ok()?),
            WireType::SixtyFourBit => drop(input.array::<8>().ok()?),
            WireType::StartGroup | WireType::EndGroup => {}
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
