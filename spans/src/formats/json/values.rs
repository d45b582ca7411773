//! The small parts of a span in JSON, as OTLP, Jaeger and Zipkin each write them.

use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::convention::Service;
use crate::raw::{Attributes, Event, Value, from_base64};

/// A resource, an event, a log or a process: anything with attributes.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub(super) struct AttributeSet {
    #[serde(alias = "fields", alias = "tags")]
    pub(super) attributes: Attributes,
    #[serde(rename = "serviceName")]
    pub(super) service_name: Option<String>,
    pub(super) name: Option<String>,
}

impl AttributeSet {
    pub(super) fn service(&self) -> Service {
        Service::new(self.service_name.as_deref(), &self.attributes)
    }
}

/// An event in Zipkin.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an annotation")]
pub(super) struct Annotation {
    timestamp: Value,
    value: Value,
}

impl Annotation {
    pub(super) fn nanoseconds(&self) -> Option<u64> {
        self.timestamp.count()?.checked_mul(1000)
    }

    /// OpenTelemetry's exporters write an event with attributes as `"name":{"key":1}`.
    pub(super) fn event(&self) -> Option<Event> {
        let text = self.value.text()?;
        let (name, rest) = text.split_at(text.find('{')?);
        let attributes =
            Attributes::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?;
        Some(Event { name: name.trim_matches(['"', ':', '|', ' ']).to_owned(), attributes })
    }
}

/// A link, or Jaeger's way to name a parent.
#[derive(Deserialize)]
#[serde(expecting = "a reference to a span")]
pub(super) struct Reference {
    #[serde(default, rename = "refType")]
    pub(super) kind: String,
    #[serde(rename = "traceID", alias = "traceId", alias = "trace_id")]
    pub(super) trace: Option<Id>,
    #[serde(default, rename = "spanID", alias = "spanId", alias = "span_id")]
    pub(super) span: Id,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a status, such as {\"code\": 2}")]
pub(super) struct SpanStatus {
    pub(super) code: Value,
    pub(super) message: Value,
}

/// An id in hexadecimal, or in Base64 as protobuf's own JSON has it. An empty id is 0.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Id(pub(super) u128);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.trim_start_matches("0x");
        if digits.len() <= 32 && digits.chars().all(|c| c.is_ascii_hexdigit()) {
            return Ok(Self(u128::from_str_radix(digits, 16).unwrap_or(0)));
        }
        let bytes = from_base64(&text).filter(|bytes| matches!(bytes.len(), 8 | 16));
        let bytes = bytes.ok_or("an id must have up to 32 hexadecimal digits")?;
        Ok(Self(bytes.iter().fold(0, |id, byte| id << 8 | u128::from(*byte))))
    }
}

impl Id {
    /// Folds the id to the 64 bits that a span's id has.
    pub(super) fn short(self) -> u64 {
        (self.0 >> 64) as u64 ^ self.0 as u64
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AttributesVisitor)
    }
}

struct AttributesVisitor;

impl<'de> Visitor<'de> for AttributesVisitor {
    type Value = Attributes;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("attributes, as an object or as a list of keys and values")
    }

    fn visit_unit<E>(self) -> Result<Attributes, E> {
        Ok(Attributes::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Attributes, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "an attribute with a key and a value")]
        struct Pair {
            key: Option<String>,
            value: Value,
        }
        let pairs = Vec::<Pair>::deserialize(SeqAccessDeserializer::new(seq))?.into_iter();
        Ok(Attributes(pairs.map(|pair| (pair.key.unwrap_or_default(), pair.value)).collect()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Attributes, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Attributes)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

/// The keys under which OTLP wraps a value.
#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum OtlpValueKey {
    #[serde(alias = "int_value", alias = "doubleValue", alias = "double_value")]
    IntValue,
    #[serde(alias = "string_value", alias = "boolValue", alias = "bool_value", alias = "values")]
    StringValue,
    #[serde(alias = "bytes_value")]
    BytesValue,
    #[serde(alias = "array_value")]
    ArrayValue,
    #[serde(other)]
    Other,
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut value = Value::Nothing;
        while let Some(key) = map.next_key()? {
            value = match key {
                OtlpValueKey::Other => map.next_value().map(|IgnoredAny| value)?,
                OtlpValueKey::StringValue => map.next_value()?,
                OtlpValueKey::ArrayValue => match map.next_value()? {
                    Value::Nothing => Value::List(Vec::new()),
                    list => list,
                },
                OtlpValueKey::IntValue => match map.next_value()? {
                    Value::Text(text) => {
                        let integer = text.parse().map(Value::Integer);
                        integer.or_else(|_| text.parse().map(Value::Number)).unwrap_or_default()
                    }
                    number => number,
                },
                OtlpValueKey::BytesValue => {
                    map.next_value::<Value>()?.bytes().map(Value::Bytes).unwrap_or_default()
                }
            };
        }
        Ok(value)
    }
}
