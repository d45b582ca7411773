//! What is kept of an attribute that the user has asked for.

use seffer_proto::{FingerprintKey, TextDigest};
use seffer_trace::naming::single_line;

use super::Value;
use crate::span::{Attribute, Number};

pub(super) fn read(value: &Value, key: Option<&FingerprintKey>) -> Option<Attribute> {
    Some(match value {
        Value::Nothing => return None,
        Value::Text(text) if text.trim().is_empty() => return None,
        Value::Flag(flag) => Attribute::Flag(*flag),
        Value::Integer(_) | Value::Number(_) => Attribute::Number(number(value)?),
        Value::Bytes(bytes) => Attribute::Number((bytes.len() as f64).into()),
        Value::List(all) => match all.iter().map(number).collect() {
            Some(numbers) => Attribute::Numbers(numbers),
            None => {
                Attribute::Texts(all.iter().map(|it| TextDigest::of(content(it), key)).collect())
            }
        },
        // Zipkin and Jaeger write a value as JSON text if they have no type for it.
        Value::Text(text) => match serde_json::from_str(text) {
            Ok(Value::Text(_) | Value::Nothing | Value::Bytes(_)) | Err(_) => {
                Attribute::Text(single_line(text))
            }
            Ok(parsed) => read(&parsed, key)?,
        },
    })
}

/// Whether the attribute could reveal private data, which a flag or the digests of texts cannot.
pub(super) fn is_revealing(attribute: &Attribute) -> bool {
    !matches!(attribute, Attribute::Flag(_) | Attribute::Texts(_))
}

fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Integer(integer) => Some((*integer).into()),
        Value::Number(_) => value.number().map(Number::from),
        _ => None,
    }
}

fn content(value: &Value) -> &[u8] {
    match value {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}
