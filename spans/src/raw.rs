//! A span as any format has it, before its attributes are understood.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use seffer_trace::SpanKind;

/// The attribute in which a span carries an agent's records.
pub const RECORDS: &str = "seffer.records";
/// OTLP's code for the status of a span that failed.
pub(super) const ERROR: u64 = 2;

/// An id of 0 is absent.
#[derive(Default)]
pub(super) struct RawSpan {
    pub(super) trace: u128,
    pub(super) id: u64,
    pub(super) parent: u64,
    pub(super) name: String,
    pub(super) kind: Option<SpanKind>,
    /// Nanoseconds since 1970.
    pub(super) start: Option<u64>,
    pub(super) end: Option<u64>,
    pub(super) is_error: bool,
    pub(super) status_message: String,
    pub(super) trace_state: String,
    /// The service at the other end, where the format has a place for it.
    pub(super) remote: Option<String>,
    pub(super) attributes: Attributes,
    pub(super) events: Vec<Event>,
}

/// An event, a log or an annotation.
pub(super) struct Event {
    pub(super) name: String,
    pub(super) attributes: Attributes,
}

#[derive(Default)]
pub(super) struct Attributes(pub(super) Vec<(String, Value)>);

#[derive(Default)]
pub(super) enum Value {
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
    /// Jaeger has it in a tag.
    pub(super) fn stated_kind(&self) -> Option<SpanKind> {
        self.kind.or_else(|| kind_named(self.attributes.text(&["span.kind"])?))
    }
}

/// `server`, `SERVER` or `SPAN_KIND_SERVER`.
pub(super) fn kind_named(name: &str) -> Option<SpanKind> {
    Some(match name.trim_start_matches("SPAN_KIND_").to_ascii_lowercase().as_str() {
        "internal" | "unspecified" => SpanKind::Internal,
        "server" => SpanKind::Server,
        "client" => SpanKind::Client,
        "producer" => SpanKind::Producer,
        "consumer" => SpanKind::Consumer,
        _ => return None,
    })
}

/// By OTLP's number. None for 0, which is unspecified, and for those of a later version.
pub(super) fn kind_numbered(number: u64) -> Option<SpanKind> {
    Some(match number {
        1 => SpanKind::Internal,
        2 => SpanKind::Server,
        3 => SpanKind::Client,
        4 => SpanKind::Producer,
        5 => SpanKind::Consumer,
        _ => return None,
    })
}

impl Attributes {
    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// Of the first of `keys` that has any text.
    pub(super) fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.get(key)?.text().filter(|text| !text.trim().is_empty()))
    }

    pub(super) fn is_true(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| matches!(value, Value::Flag(true)) || value.text() == Some("true"))
    }

    pub(super) fn count(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| self.get(key)?.count())
    }
}

impl Value {
    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Text counts too, as Zipkin has nothing else.
    pub(super) fn number(&self) -> Option<f64> {
        let number = match self {
            Self::Integer(number) => *number as f64,
            Self::Number(number) => *number,
            Self::Text(text) => text.parse().ok()?,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }

    pub(super) fn count(&self) -> Option<u64> {
        let exact = match self {
            Self::Integer(number) => u64::try_from(*number).ok(),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        };
        exact.or_else(|| {
            self.number().filter(|n| (0.0..u64::MAX as f64).contains(n)).map(|n| n as u64)
        })
    }

    /// Formats without bytes have them in Base64.
    pub(super) fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Some(bytes.clone()),
            _ => from_base64(self.text()?),
        }
    }
}

/// Protobuf's JSON allows both alphabets, with or without padding.
pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}
