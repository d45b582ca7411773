//! Encodes JSON objects and lists as protobuf.

use serde_json::{Map, Value as Json};

use super::{RequestError, scalar, well_known};
use crate::binary::Output;
use crate::wire::WireType;
use crate::{Field, Label, MessageShape, Schema, Shape, did_you_mean};

/// One value without its tag or length.
pub(super) struct Encoded {
    pub(super) wire: WireType,
    pub(super) bytes: Vec<u8>,
}

/// The wire bytes of a message of the type `name`.
pub(super) fn message(schema: &Schema, name: &str, json: &Json) -> Result<Vec<u8>, RequestError> {
    let shape = schema.messages.get(name).ok_or_else(|| schema.unknown_type(name))?;
    let spelled_out = well_known::spell_out(schema, name, json)?;
    let Json::Object(object) = spelled_out.as_ref().unwrap_or(json) else {
        return Err(RequestError::expected(&format!("an object for `{name}`"), json));
    };
    let mut out = Vec::new();
    let mut seen: Vec<(&Field, &str)> = Vec::new();
    for (key, value) in object {
        let field = find_field(shape, name, key)?;
        if value.is_null() && !well_known::takes_null(field) {
            continue;
        }
        if let Some((_, earlier)) = seen.iter().find(|(other, _)| exclude_each_other(field, other))
        {
            return Err(RequestError::new(format!(
                "only one of `{earlier}` and `{key}` may be set"
            )));
        }
        seen.push((field, key));
        write_field(schema, field, value, &mut out).map_err(|error| error.within(key))?;
    }
    Ok(out)
}

fn find_field<'s>(
    shape: &'s MessageShape,
    name: &str,
    key: &str,
) -> Result<&'s Field, RequestError> {
    let by_json_name = || shape.fields.iter().find(|field| *field.json_name() == *key);
    shape.field(key).or_else(by_json_name).ok_or_else(|| {
        let names: Vec<&str> = shape.fields.iter().map(|field| &*field.name).collect();
        let all = if names.is_empty() {
            "it has none".to_owned()
        } else {
            format!("it has {}", names.join(", "))
        };
        RequestError::new(format!(
            "`{name}` has no field `{key}`; {}",
            did_you_mean(key, names, &all)
        ))
    })
}

fn exclude_each_other(a: &Field, b: &Field) -> bool {
    a.number == b.number || (a.oneof.is_some() && a.oneof == b.oneof)
}

fn write_field(
    schema: &Schema,
    field: &Field,
    json: &Json,
    out: &mut Vec<u8>,
) -> Result<(), RequestError> {
    match (field.label, json) {
        (Label::Map, Json::Object(entries)) => write_map(schema, field, entries, out),
        (Label::Map, _) => Err(RequestError::expected("an object", json)),
        (label, Json::Array(items)) if label.is_list() => write_list(schema, field, items, out),
        (label, _) if label.is_list() => Err(RequestError::expected("a list", json)),
        (label, _) => {
            let value = value(schema, &field.shape, json)?;
            if label == Label::Optional || field.default.is_some() || !value.is_zero() {
                value.write(field, out);
            }
            Ok(())
        }
    }
}

fn write_list(
    schema: &Schema,
    field: &Field,
    items: &[Json],
    out: &mut Vec<u8>,
) -> Result<(), RequestError> {
    let mut packed = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let value = value(schema, &field.shape, item)
            .map_err(|error| error.within(&format!("[{index}]")))?;
        match field.label {
            Label::Packed => packed.extend(value.bytes),
            _ => value.write(field, out),
        }
    }
    if !packed.is_empty() {
        Encoded::delimited(packed).write(field, out);
    }
    Ok(())
}

/// Writes keys and values even where they are defaults, as Google's libraries do.
fn write_map(
    schema: &Schema,
    field: &Field,
    entries: &Map<String, Json>,
    out: &mut Vec<u8>,
) -> Result<(), RequestError> {
    let parts = match &field.shape {
        Shape::Message(entry) => schema.messages.get(entry).map(|shape| &shape.fields),
        _ => None,
    };
    let parts = parts.ok_or_else(|| RequestError::new("the schema lacks the type of this map"))?;
    for (key, json) in entries {
        let mut entry = Vec::new();
        for (part, json) in parts.iter().zip([&Json::from(key.as_str()), json]) {
            let place = |error: RequestError| error.within(&format!("[{key:?}]"));
            value(schema, &part.shape, json).map_err(place)?.write(part, &mut entry);
        }
        Encoded::delimited(entry).write(field, out);
    }
    Ok(())
}

fn value(schema: &Schema, shape: &Shape, json: &Json) -> Result<Encoded, RequestError> {
    match shape {
        Shape::Bool => scalar::boolean(json),
        Shape::Int(encoding) => scalar::integer(*encoding, json),
        Shape::Float => scalar::float(json),
        Shape::Double => scalar::double(json),
        Shape::Text | Shape::KeptText => scalar::text(json),
        Shape::Bytes => scalar::bytes(json),
        Shape::Timestamp => well_known::timestamp(json),
        Shape::Duration => well_known::duration(json),
        Shape::Enum(name) => {
            let shape = schema.enums.get(name).ok_or_else(|| schema.unknown_type(name))?;
            scalar::enumeration(name, shape, json)
        }
        Shape::Message(name) => message(schema, name, json).map(Encoded::delimited),
    }
}

impl Encoded {
    pub(super) fn delimited(bytes: Vec<u8>) -> Self {
        Self { wire: WireType::Delimited, bytes }
    }

    fn is_zero(&self) -> bool {
        match self.wire {
            WireType::Delimited => self.bytes.is_empty(),
            _ => self.bytes.iter().all(|byte| *byte == 0),
        }
    }

    fn write(&self, field: &Field, out: &mut Vec<u8>) {
        let tag = |wire: WireType| u64::from(field.number) << 3 | wire as u64;
        let wire = if field.group { WireType::GroupStart } else { self.wire };
        out.varint(tag(wire));
        match wire {
            WireType::Delimited => out.delimited(&self.bytes),
            _ => out.extend_from_slice(&self.bytes),
        }
        if field.group {
            out.varint(tag(WireType::GroupEnd));
        }
    }
}
