//! The OTLP messages that are decoded whole. Their text is declared as bytes, because SDKs send
//! invalid UTF-8, for which the published types would refuse the whole span.

use bytes::Bytes;
use prost::Message;

use crate::raw::{self, Attributes, RawSpan, Value};
use crate::span::SpanId;

#[derive(Message)]
pub(super) struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
pub(super) struct Span {
    #[prost(bytes = "bytes", tag = "1")]
    trace_id: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    span_id: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    trace_state: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    parent_span_id: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    name: Bytes,
    #[prost(int32, tag = "6")]
    kind: i32,
    #[prost(fixed64, tag = "7")]
    start: u64,
    #[prost(fixed64, tag = "8")]
    end: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<KeyValue>,
    #[prost(message, repeated, tag = "11")]
    events: Vec<Event>,
    #[prost(message, repeated, tag = "13")]
    links: Vec<Link>,
    #[prost(message, optional, tag = "15")]
    status: Option<Status>,
}

#[derive(Message)]
struct Event {
    #[prost(bytes = "bytes", tag = "2")]
    name: Bytes,
    #[prost(message, repeated, tag = "3")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct Link {
    #[prost(bytes = "bytes", tag = "1")]
    trace_id: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    span_id: Bytes,
}

#[derive(Message)]
struct Status {
    #[prost(bytes = "bytes", tag = "2")]
    message: Bytes,
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Message)]
struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    /// An [`AnyValue`], which is decoded separately so that a broken one costs nothing else.
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
struct AnyValue {
    #[prost(oneof = "TypedValue", tags = "1, 2, 3, 4, 5, 7")]
    typed: Option<TypedValue>,
}

#[derive(prost::Oneof)]
enum TypedValue {
    #[prost(bytes = "bytes", tag = "1")]
    Text(Bytes),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Integer(i64),
    #[prost(double, tag = "4")]
    Number(f64),
    #[prost(message, tag = "5")]
    List(ArrayValue),
    #[prost(bytes = "vec", tag = "7")]
    Bytes(Vec<u8>),
}

#[derive(Message)]
struct ArrayValue {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

impl Resource {
    pub(super) fn into_attributes(self) -> Attributes {
        attributes(self.attributes)
    }
}

impl Span {
    pub(super) fn into_raw(self) -> Result<RawSpan, String> {
        let id = |bytes: &[u8], most: usize| match bytes.len() {
            length if length <= most => {
                Ok(bytes.iter().fold(0, |id, byte| id << 8 | u128::from(*byte)))
            }
            length => Err(format!("an id has {length} bytes, where OTLP traces have {most}")),
        };
        let event = |event: Event| raw::Event {
            name: text(&event.name),
            attributes: attributes(event.attributes),
        };
        // A broken link does not spoil its span.
        let link = |link: &Link| {
            Some(SpanId {
                trace: id(&link.trace_id, 16).ok()?,
                span: id(&link.span_id, 8).ok()? as u64,
            })
        };
        let status = self.status.unwrap_or_default();
        Ok(RawSpan {
            trace: id(&self.trace_id, 16)?,
            id: id(&self.span_id, 8)? as u64,
            parent: id(&self.parent_span_id, 8)? as u64,
            links: self.links.iter().filter_map(link).collect(),
            name: text(&self.name),
            kind: raw::kind_numbered(self.kind as u64),
            start: Some(self.start),
            end: Some(self.end),
            is_error: status.code as u64 == raw::ERROR,
            status_message: text(&status.message),
            trace_state: text(&self.trace_state),
            remote: None,
            attributes: attributes(self.attributes),
            events: self.events.into_iter().map(event).collect(),
        })
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn attributes(pairs: Vec<KeyValue>) -> Attributes {
    let pair = |pair: KeyValue| {
        (text(&pair.key), AnyValue::decode(pair.value).map(value).unwrap_or_default())
    };
    Attributes(pairs.into_iter().map(pair).collect())
}

fn value(any: AnyValue) -> Value {
    match any.typed {
        Some(TypedValue::Text(bytes)) => Value::Text(text(&bytes)),
        Some(TypedValue::Flag(flag)) => Value::Flag(flag),
        Some(TypedValue::Integer(number)) => Value::Integer(number.into()),
        Some(TypedValue::Number(number)) => Value::Number(number),
        Some(TypedValue::Bytes(bytes)) => Value::Bytes(bytes),
        Some(TypedValue::List(list)) => Value::List(list.values.into_iter().map(value).collect()),
        None => Value::Nothing,
    }
}
