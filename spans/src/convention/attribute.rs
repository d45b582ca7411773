//! What is kept of an attribute that the user has asked for.

use super::{Value, names};
use crate::span::{Attribute, Number};

pub(super) fn read(value: &Value) -> Option<Attribute> {
    Some(match value {
        Value::Nothing => return None,
        Value::Text(text) if text.trim().is_empty() => return None,
        Value::Flag(flag) => Attribute::Flag(*flag),
        Value::Integer(_) | Value::Number(_) => Attribute::Number(number(value)?),
        Value::Bytes(bytes) => Attribute::Number((bytes.len() as f64).into()),
        Value::List(all) => match all.iter().map(number).collect() {
            Some(numbers) => Attribute::Numbers(numbers),
            None => Attribute::Lengths(all.iter().map(length).collect()),
        },
        // Zipkin and Jaeger write a value as JSON text if they have no type for it.
        Value::Text(text) => match serde_json::from_str(text) {
            Ok(Value::Text(_) | Value::Nothing | Value::Bytes(_)) | Err(_) => {
                Attribute::Text(names::single_line(text))
            }
            Ok(parsed) => read(&parsed)?,
        },
    })
}

/// Whether the attribute could reveal private data, which a flag or a list of lengths cannot.
pub(super) fn is_revealing(attribute: &Attribute) -> bool {
    !matches!(attribute, Attribute::Flag(_) | Attribute::Lengths(_))
}

fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Integer(integer) => Some((*integer).into()),
        Value::Number(_) => value.number().map(Number::from),
        _ => None,
    }
}

fn length(value: &Value) -> u64 {
    match value {
        Value::Text(text) => text.len() as u64,
        Value::Bytes(bytes) => bytes.len() as u64,
        _ => 0,
    }
}
