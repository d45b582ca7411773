//! Rewrites a JSON request into the form that [`pool`](super::pool) describes.
//!
//! ```text
//! {"pageSize": "3.0", "kind": "GIFT", "tags": {"a": 1}}
//! {"page_size": 3,    "kind": 1,      "tags": [{"key": "a", "value": 1}]}
//! ```
//!
//! Left to itself, `prost-reflect` would encode map entries in random order, silently take the last
//! of two spellings of a field, and suggest nothing for a misspelt name.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value as Json, json};

use super::{JsonEncoder, RequestError};
use crate::schema::{ANY, is_well_known_data};
use crate::{Field, IntEncoding, Label, MessageShape, Shape, did_you_mean};

const VALUE: &str = "google.protobuf.Value";
const NULL_VALUE: &str = "google.protobuf.NullValue";

impl JsonEncoder<'_> {
    pub(super) fn normalise_message(&self, name: &str, json: &Json) -> Result<Json, RequestError> {
        if name != ANY && is_well_known_data(name) {
            return Ok(json.clone());
        }
        let Json::Object(object) = json else {
            return Err(RequestError::expected(&format!("an object for `{name}`"), json));
        };
        if name == ANY {
            return self.pack_any(object.clone());
        }
        let unknown = || RequestError::unknown_type(self.schema, name);
        let shape = self.schema.messages.get(name).ok_or_else(unknown)?;
        let mut normalised = Map::new();
        let mut seen: Vec<(&Field, &str)> = Vec::new();
        for (key, value) in object {
            let field = find_field(shape, name, key)?;
            if value.is_null() && (field.label.is_list() || !accepts_null(&field.shape)) {
                continue;
            }
            if let Some((_, other)) = seen.iter().find(|(other, _)| are_exclusive(field, other)) {
                return Err(RequestError::new(format!(
                    "only one of `{other}` and `{key}` may be set"
                )));
            }
            seen.push((field, key));
            let value = self.normalise_field(field, value).map_err(|error| error.within(key))?;
            normalised.insert(field.name.to_string(), value);
        }
        Ok(normalised.into())
    }

    fn normalise_field(&self, field: &Field, json: &Json) -> Result<Json, RequestError> {
        let element = |(index, json): (usize, &Json)| {
            let locate = |error: RequestError| error.within(&format!("[{index}]"));
            self.normalise_value(&field.shape, json).map_err(locate)
        };
        let entry = |(key, value): (&String, &Json)| {
            let locate = |error: RequestError| error.within(&format!("[{key:?}]"));
            let entry = json!({ "key": key, "value": value });
            let entry = self.normalise_value(&field.shape, &entry).map_err(locate)?;
            if entry.get("value").is_none() {
                return Err(locate(RequestError::expected("a value", value)));
            }
            Ok(entry)
        };
        match (field.label, json) {
            (Label::Single | Label::Optional, _) => self.normalise_value(&field.shape, json),
            (Label::Map, Json::Object(map)) => map.iter().map(entry).collect(),
            (Label::Map, _) => Err(RequestError::expected("an object", json)),
            (_, Json::Array(items)) => items.iter().enumerate().map(element).collect(),
            _ => Err(RequestError::expected("a list", json)),
        }
    }

    fn normalise_value(&self, shape: &Shape, json: &Json) -> Result<Json, RequestError> {
        match (shape, json) {
            (Shape::Message(name), _) => self.normalise_message(name, json),
            (Shape::Int(encoding), _) => integer(*encoding, json),
            (Shape::Float, _) => float(json),
            // The keys of a map are always quoted.
            (Shape::Bool, Json::String(text)) => Ok(text.parse().map_or(json.clone(), Json::Bool)),
            (Shape::Enum(_), Json::Null) if accepts_null(shape) => Ok(0.into()),
            (Shape::Enum(name), Json::String(case)) if case.parse::<i32>().is_err() => {
                let values = self.schema.enums.get(name).map_or(&[][..], |shape| &shape.values);
                let declared = values.iter().find(|(known, _)| **known == **case);
                declared.map(|(_, number)| (*number).into()).ok_or_else(|| {
                    unknown_name(name, "value", case, values.iter().map(|(name, _)| &**name))
                })
            }
            (Shape::Enum(_), _) => integer(IntEncoding::Int32, json),
            _ => Ok(json.clone()),
        }
    }

    /// Turns `{"@type": URL, …fields}` into the two fields that an `Any` has on the wire.
    fn pack_any(&self, mut object: Map<String, Json>) -> Result<Json, RequestError> {
        if object.is_empty() {
            return Ok(object.into());
        }
        let Some(Json::String(url)) = object.shift_remove("@type") else {
            return Err(RequestError::new("an `Any` needs the key `@type`"));
        };
        let name = url.rsplit('/').next().unwrap_or_default();
        // A well-known type may be a bare string or number in JSON, so it stands under `value`.
        let wrapped = if is_well_known_data(name) { object.remove("value") } else { None };
        let payload = self.encode_message(name, &wrapped.unwrap_or(object.into()))?;
        Ok(json!({ "type_url": url, "value": BASE64_STANDARD.encode(payload) }))
    }
}

fn find_field<'s>(
    shape: &'s MessageShape,
    name: &str,
    key: &str,
) -> Result<&'s Field, RequestError> {
    let by_json_name = || shape.fields.iter().find(|field| *field.json_name() == *key);
    let names = shape.fields.iter().map(|field| &*field.name);
    shape.field(key).or_else(by_json_name).ok_or_else(|| unknown_name(name, "field", key, names))
}

/// The error that the type `owner` has no field or value (`kind`) of the name `typed`.
fn unknown_name<'a>(
    owner: &str,
    kind: &str,
    typed: &str,
    known: impl Iterator<Item = &'a str>,
) -> RequestError {
    let known: Vec<&str> = known.collect();
    let all = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    let advice = did_you_mean(typed, known, &format!("it has {all}"));
    RequestError::new(format!("`{owner}` has no {kind} `{typed}`; {advice}"))
}

/// Whether two fields are the same one, or are cases of the same oneof.
fn are_exclusive(a: &Field, b: &Field) -> bool {
    a.number == b.number || (a.oneof.is_some() && a.oneof == b.oneof)
}

/// Whether `null` is a value of this type. For all other types it means that the field is absent.
fn accepts_null(shape: &Shape) -> bool {
    matches!(shape, Shape::Message(name) | Shape::Enum(name) if matches!(&**name, VALUE | NULL_VALUE))
}

fn unquoted(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// `prost-reflect` would refuse the largest float, `3.4028235e38`, and read `"1e39"` as infinity.
fn float(json: &Json) -> Result<Json, RequestError> {
    match unquoted(json).parse::<f64>() {
        Ok(wide) if (wide as f32).is_finite() == wide.is_finite() => {
            Ok((wide as f32).to_string().into())
        }
        _ => Err(RequestError::expected("a 32-bit float", json)),
    }
}

/// Accepts `3`, `3.0` and `3e0`, with or without quotes.
fn integer(encoding: IntEncoding, json: &Json) -> Result<Json, RequestError> {
    let text = unquoted(json);
    let number = text.parse::<i128>().ok().or_else(|| {
        let float = text.parse::<f64>().ok().filter(|float| float.fract() == 0.0)?;
        Some(float as i128)
    });
    let range = encoding.range();
    number.filter(|number| range.contains(number)).map(|number| json!(number)).ok_or_else(|| {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        RequestError::expected(&expected, json)
    })
}
