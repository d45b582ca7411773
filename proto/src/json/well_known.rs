//! The types of `google.protobuf` that have a JSON form of their own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::prost_types::{Duration, Timestamp};
use serde_json::{Value as Json, json};

use super::RequestError;
use super::encode::{self, Encoded};
use crate::{Field, Schema, Shape};

/// The JSON that such a type would have as an ordinary message; none for any other type.
pub(super) fn spell_out(
    schema: &Schema,
    name: &str,
    json: &Json,
) -> Result<Option<Json>, RequestError> {
    let Some(name) = name.strip_prefix("google.protobuf.") else { return Ok(None) };
    Ok(Some(match name {
        "BoolValue" | "BytesValue" | "DoubleValue" | "FloatValue" | "Int32Value" | "Int64Value"
        | "StringValue" | "UInt32Value" | "UInt64Value" => json!({ "value": json }),
        "Struct" => json!({ "fields": json }),
        "ListValue" => json!({ "values": json }),
        "Value" => json!({ case_of_value(json): json }),
        "FieldMask" => field_mask(json)?,
        "Any" => any(schema, json)?,
        // As fields these two are single values; here they are a whole request.
        "Timestamp" => {
            parse_timestamp(json).map(|t| json!({ "seconds": t.seconds, "nanos": t.nanos }))?
        }
        "Duration" => {
            parse_duration(json).map(|d| json!({ "seconds": d.seconds, "nanos": d.nanos }))?
        }
        _ => return Ok(None),
    }))
}

/// Whether `null` is a value of this field, and not its absence.
pub(super) fn takes_null(field: &Field) -> bool {
    let (Shape::Message(name) | Shape::Enum(name)) = &field.shape else { return false };
    !field.label.is_list()
        && matches!(&**name, "google.protobuf.Value" | "google.protobuf.NullValue")
}

pub(super) fn timestamp(json: &Json) -> Result<Encoded, RequestError> {
    parse_timestamp(json).map(|time| Encoded::delimited(time.encode_to_vec()))
}

pub(super) fn duration(json: &Json) -> Result<Encoded, RequestError> {
    parse_duration(json).map(|span| Encoded::delimited(span.encode_to_vec()))
}

fn parse_timestamp(json: &Json) -> Result<Timestamp, RequestError> {
    parse(json, "a time such as \"2024-01-31T12:00:00Z\"")
}

fn parse_duration(json: &Json) -> Result<Duration, RequestError> {
    parse(json, "a duration such as \"1.5s\"")
}

fn parse<T: std::str::FromStr>(json: &Json, what: &str) -> Result<T, RequestError> {
    // prost's parsers index by bytes.
    let text = json.as_str().filter(|text| text.is_ascii());
    text.and_then(|text| text.parse().ok()).ok_or_else(|| RequestError::expected(what, json))
}

fn case_of_value(json: &Json) -> &'static str {
    match json {
        Json::Null => "null_value",
        Json::Bool(_) => "bool_value",
        Json::Number(_) => "number_value",
        Json::String(_) => "string_value",
        Json::Array(_) => "list_value",
        Json::Object(_) => "struct_value",
    }
}

fn field_mask(json: &Json) -> Result<Json, RequestError> {
    let mask = json.as_str().ok_or_else(|| RequestError::expected("paths in one string", json))?;
    let mut snake_case = String::new();
    for letter in mask.chars() {
        snake_case.extend(letter.is_ascii_uppercase().then_some('_'));
        snake_case.push(letter.to_ascii_lowercase());
    }
    Ok(json!({ "paths": snake_case.split_terminator(',').collect::<Vec<_>>() }))
}

fn any(schema: &Schema, json: &Json) -> Result<Json, RequestError> {
    let mut fields =
        json.as_object().ok_or_else(|| RequestError::expected("an object", json))?.clone();
    if fields.is_empty() {
        return Ok(json!({}));
    }
    let Some(Json::String(url)) = fields.remove("@type") else {
        return Err(RequestError::new("an `Any` needs the key `@type`"));
    };
    let name = url.rsplit('/').next().unwrap_or_default();
    let special = name.starts_with("google.protobuf.").then(|| fields.remove("value")).flatten();
    let packed = special.unwrap_or(Json::Object(fields));
    let bytes = match name {
        "google.protobuf.Timestamp" => timestamp(&packed)?.bytes,
        "google.protobuf.Duration" => duration(&packed)?.bytes,
        _ => encode::message(schema, name, &packed)?,
    };
    Ok(json!({ "type_url": url, "value": STANDARD.encode(bytes) }))
}
