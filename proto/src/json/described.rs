//! Characterises a JSON request of a type whose fields only describe a message, as those that are
//! inferred from documents or from the attributes of spans do.
//!
//! ```text
//! {"query": {"limit": "5", "id": [7, 8]}, "body": {"items": [{"sku": "pear"}]}}
//! ```

use serde_json::Value as Json;

use super::RequestError;
use crate::document::{ENTRY_KEY, ENTRY_VALUE, INNER_LIST, INNER_MAP};
use crate::route::BODY_FIELD;
use crate::{
    Field, FingerprintKey, Label, List, Message, MessageShape, Schema, Shape, TextDigest, Value,
    did_you_mean, nearest,
};

type Characterised = Result<Value, RequestError>;

/// The request that `json` describes. Its size is that of its body.
pub(super) fn characterise(schema: &Schema, message_type: &str, json: &Json) -> Characterised {
    let shape = &schema.messages[message_type];
    if let Some(key) = json
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key)
        .find(|key| shape.field(key).is_none())
    {
        return Err(unknown_field(shape, key));
    }
    let mut request = message(schema, message_type, json)?;
    if let (Value::Message(request), Some(body)) = (&mut request, json.get(BODY_FIELD)) {
        request.size = text_of(body).len() as u64;
    }
    Ok(request)
}

fn message(schema: &Schema, name: &str, json: &Json) -> Characterised {
    let shape =
        schema.messages.get(name).ok_or_else(|| RequestError::unknown_type(schema, name))?;
    if let [inner] = &shape.fields[..]
        && [INNER_LIST, INNER_MAP].contains(&&*inner.name)
    {
        let fields = vec![(inner.name.clone(), field(schema, inner, json)?)];
        return Ok(Value::Message(Message::new(0, fields)));
    }
    let object = json.as_object().ok_or_else(|| RequestError::expected("an object", json))?;
    // A real request may have fields that were never recorded, so only a likely typo is an error.
    let absent = || {
        shape.fields.iter().map(|field| &field.name).filter(|name| !object.contains_key(&***name))
    };
    let mut unknown = object.keys().filter(|key| shape.field(key).is_none());
    if let Some(key) = unknown.find(|key| nearest(key, absent()).is_some()) {
        return Err(unknown_field(shape, key));
    }
    let mut fields = Vec::new();
    for known in &shape.fields {
        let value = field(schema, known, object.get(&*known.name).unwrap_or(&Json::Null));
        fields.push((known.name.clone(), value.map_err(|error| error.within(&known.name))?));
    }
    Ok(Value::Message(Message::new(0, fields)))
}

fn unknown_field(shape: &MessageShape, key: &str) -> RequestError {
    let names = Vec::from_iter(shape.fields.iter().map(|field| &*field.name));
    let known = if names.is_empty() {
        "none were recorded".into()
    } else {
        format!("the fields are {}", names.join(", "))
    };
    RequestError::new(format!("there is no field `{key}`; {}", did_you_mean(key, &names, &known)))
}

fn field(schema: &Schema, field: &Field, json: &Json) -> Characterised {
    let element = |(index, json)| {
        single(schema, &field.shape, json).map_err(|error| error.within(&format!("[{index}]")))
    };
    let items: Result<_, _> = match (field.label, json) {
        (Label::Single | Label::Optional, _) => return single(schema, &field.shape, json),
        (_, Json::Null) => Ok(Vec::new()),
        (Label::Map, Json::Object(entries)) => {
            let entry = |(key, value)| {
                Json::from_iter([
                    (ENTRY_KEY, Json::from(String::clone(key))),
                    (ENTRY_VALUE, Json::clone(value)),
                ])
            };
            entries.iter().map(entry).map(|entry| single(schema, &field.shape, &entry)).collect()
        }
        (Label::Map, _) => return Err(RequestError::expected("an object", json)),
        (_, Json::Array(items)) => items.iter().enumerate().map(element).collect(),
        (_, only) => element((0, only)).map(|item| vec![item]),
    };
    Ok(Value::List(List::new(items?)))
}

fn single(schema: &Schema, shape: &Shape, json: &Json) -> Characterised {
    // A query has only text, so a number or a truth value may be in quotes.
    let is_scalar = !json.is_array() && !json.is_object();
    let (expected, value) = match shape {
        _ if json.is_null() => return Ok(Value::Unset),
        Shape::Message(name) => return message(schema, name, json),
        Shape::Bytes => return Ok(text(json)),
        _ if !is_scalar => ("a single value", None),
        Shape::Bool => ("true or false", text_of(json).parse().ok().map(Value::Bool)),
        Shape::Int(encoding) if encoding.is_unsigned() => {
            ("a whole number", text_of(json).parse().ok().map(Value::Uint))
        }
        Shape::Int(_) => ("a whole number", text_of(json).parse().ok().map(Value::Int)),
        Shape::Text => return Ok(text(json)),
        Shape::KeptText | Shape::Enum(_) => return Ok(Value::Category(text_of(json).into())),
        _ => ("a number", text_of(json).parse().ok().map(Value::Float)),
    };
    value.ok_or_else(|| RequestError::expected(expected, json))
}

fn text(json: &Json) -> Value {
    let text = text_of(json);
    let fingerprint = Some(FingerprintKey::LOCAL.fingerprint(text.as_bytes()));
    TextDigest { length: text.len() as u64, fingerprint }.into()
}

fn text_of(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}
