//! A span as the parsers deliver it, before its attributes are interpreted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::span::{SpanId, SpanKind};

/// The attribute in which a span carries an agent's records.
pub const RECORDS_ATTRIBUTE: &str = "seffer.records";
/// OTLP's code for the status of a span that failed.
pub(crate) const ERROR: u64 = 2;

/// An id of 0 stands for an absent one.
#[derive(Default)]
pub(crate) struct RawSpan {
    pub(crate) trace: u128,
    pub(crate) id: u64,
    pub(crate) parent: u64,
    pub(crate) links: Vec<SpanId>,
    pub(crate) name: String,
    pub(crate) kind: Option<SpanKind>,
    /// Nanoseconds since 1970.
    pub(crate) start: Option<u64>,
    pub(crate) end: Option<u64>,
    pub(crate) is_error: bool,
    pub(crate) status_message: String,
    pub(crate) trace_state: String,
    /// The service at the other end, where the format has a place for it.
    pub(crate) remote: Option<String>,
    pub(crate) attributes: Attributes,
    pub(crate) events: Vec<Event>,
}

/// An event, a log or an annotation.
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) attributes: Attributes,
}

#[derive(Default)]
pub(crate) struct Attributes(pub(crate) Vec<(String, Value)>);

#[derive(Default)]
pub(crate) enum Value {
    /// Null, or a map.
    #[default]
    Nothing,
    Flag(bool),
    Integer(i128),
    Number(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
}

impl RawSpan {
    /// The kind from the span's own field, or from the tag that Jaeger uses.
    pub(crate) fn stated_kind(&self) -> Option<SpanKind> {
        self.kind.or_else(|| kind_named(self.attributes.text(&["span.kind"])?))
    }
}

/// Reads a kind that is written as `server`, `SERVER` or `SPAN_KIND_SERVER`.
pub(crate) fn kind_named(name: &str) -> Option<SpanKind> {
    Some(match name.trim_start_matches("SPAN_KIND_").to_ascii_lowercase().as_str() {
        "internal" | "unspecified" => SpanKind::Internal,
        "server" => SpanKind::Server,
        "client" => SpanKind::Client,
        "producer" => SpanKind::Producer,
        "consumer" => SpanKind::Consumer,
        _ => return None,
    })
}

/// The kind with OTLP's `number`, which counts from 1. It is 0 if the kind is unspecified.
pub(crate) fn kind_numbered(number: u64) -> Option<SpanKind> {
    SpanKind::ALL.get(usize::try_from(number.checked_sub(1)?).ok()?).copied()
}

impl Attributes {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// The value of the first of `keys` that is present.
    pub(crate) fn first(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().find_map(|key| self.get(key))
    }

    /// The text of the first of `keys` whose text is not blank.
    pub(crate) fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.get(key)?.text().filter(|text| !text.trim().is_empty()))
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| matches!(value, Value::Flag(true)) || value.text() == Some("true"))
    }

    pub(crate) fn count(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| self.get(key)?.single().count())
    }
}

impl Value {
    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The only element of a list, as the conventions have a header, or else the value itself.
    pub(crate) fn single(&self) -> &Self {
        match self {
            Self::List(all) if all.len() == 1 => &all[0],
            other => other,
        }
    }

    /// The value as a finite number. Text is parsed, because Zipkin has no other type.
    pub(crate) fn number(&self) -> Option<f64> {
        let number = match self {
            Self::Integer(number) => *number as f64,
            Self::Number(number) => *number,
            Self::Text(text) => text.parse().ok()?,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }

    pub(crate) fn count(&self) -> Option<u64> {
        let exact = match self {
            Self::Integer(number) => u64::try_from(*number).ok(),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        };
        exact.or_else(|| {
            self.number().filter(|n| (0.0..u64::MAX as f64).contains(n)).map(|n| n as u64)
        })
    }

    /// The value as bytes. Formats that lack such a type write them in Base64.
    pub(crate) fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Some(bytes.clone()),
            _ => from_base64(self.text()?),
        }
    }
}

/// Protobuf's JSON allows both alphabets, with or without padding.
pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}
