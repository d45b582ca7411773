//! Reads a span's attributes by OpenTelemetry's conventions, old and new, and by those of
//! OpenTracing, OpenCensus, gRPC, Micrometer and Envoy.

mod attribute;
mod database;
mod http;
mod messaging;
mod names;
mod peer;
mod rpc;
mod sampling;
mod service;
mod sizes;
mod sql;
mod url;

use seffer_proto::Status;
use seffer_trace::naming::RawName;
use seffer_trace::{Protocol, Span, SpanKind};

pub(super) use self::http::is_bare_method;
pub use self::names::line;
pub(super) use self::service::Service;
use super::SpanOptions;
use super::raw::{Attributes, RawSpan, Value};

/// A span that still lacks its service, its name and its peer.
pub(super) struct Unnamed {
    pub(super) span: Span,
    pub(super) name: Label,
    pub(super) peer: Option<Label>,
}

/// The name of an operation or a peer.
pub(super) enum Label {
    /// It holds no value.
    Fixed(String),
    /// Only other spans can tell which of its segments are values.
    Raw(RawName),
}

/// What one convention makes of a span.
struct Reading {
    protocol: Protocol,
    name: Label,
    peer: Option<Label>,
    status: Option<Status>,
}

/// None if the span lacks an id or a start.
pub(super) fn read(raw: &RawSpan, options: &SpanOptions) -> Option<Unnamed> {
    let start = raw.start.filter(|start| *start > 0)?;
    if raw.trace == 0 || raw.id == 0 {
        return None;
    }
    let stated = raw.stated_kind().unwrap_or(SpanKind::Internal);
    let Reading { protocol, name, peer, status } = database::read(raw)
        .or_else(|| messaging::read(raw))
        .or_else(|| rpc::read(raw, stated))
        .or_else(|| http::read(raw))
        .unwrap_or_else(|| plain(raw));
    let kind = match (protocol, stated) {
        (Protocol::Messaging, _) => messaging::kind(raw, stated),
        (_, SpanKind::Internal) => implied_kind(raw, protocol),
        _ => stated,
    };

    let mut span = Span::new(raw.trace, raw.id, kind, "".into(), start..raw.end.unwrap_or(start));
    span.is_endless = raw.end.unwrap_or(0) == 0;
    span.parent = (raw.parent != 0).then_some(raw.parent);
    span.protocol = protocol;
    span.status = match status.or_else(|| rpc::status_of_any(raw)).unwrap_or(Status::OK) {
        Status::OK if has_failed(raw) => Status::UNKNOWN,
        status => status,
    };
    span.sizes = sizes::read(raw, kind);
    span.sampling = sampling::read(&raw.attributes, &raw.trace_state);
    let kept = options.attributes.iter().filter_map(|wanted| {
        let value = attribute::read(raw.attributes.get(&wanted.key)?)?;
        let is_withheld = wanted.is_private && attribute::is_revealing(&value);
        (!is_withheld).then(|| (wanted.side, wanted.field.clone(), value))
    });
    span.attributes = kept.collect();
    let may_call =
        matches!(kind, SpanKind::Client | SpanKind::Producer) || protocol == Protocol::Messaging;
    Some(Unnamed { span, name, peer: if may_call { peer } else { None } })
}

/// The kind of a span that states none, or is internal because that is the default.
fn implied_kind(raw: &RawSpan, protocol: Protocol) -> SpanKind {
    let has_peer = raw.remote.is_some() && raw.stated_kind().is_none()
        || raw.attributes.text(&["service.peer.name", "peer.service"]).is_some();
    match rpc::kind_by_name(&raw.name) {
        Some(kind) => kind,
        None if protocol == Protocol::Database || has_peer => SpanKind::Client,
        None => SpanKind::Internal,
    }
}

fn plain(raw: &RawSpan) -> Reading {
    let peer = peer::named(raw).map(Label::Fixed).or_else(|| peer::host(raw).map(peer::of_host));
    Reading { protocol: Protocol::Unknown, name: names::of_span(&raw.name), peer, status: None }
}

fn has_failed(raw: &RawSpan) -> bool {
    // In Zipkin the tag holds the message, which may be empty.
    let is_tagged = raw.attributes.get("error").is_some_and(|tag| {
        !matches!(tag, Value::Flag(false) | Value::Nothing)
            && !matches!(tag.text(), Some("false" | "none"))
    });
    raw.is_error
        || is_tagged
        || raw.attributes.text(&["otel.status_code"]) == Some("ERROR")
        || raw.attributes.text(&["error.type"]).is_some()
}

impl Label {
    /// For a peer, the scope in which its paths share evidence. Addresses are replicas of anything.
    pub(super) fn scope(&self) -> &str {
        match self {
            Self::Fixed(host) if peer::is_address(host) => "",
            Self::Fixed(text) | Self::Raw(RawName { text, .. }) => text,
        }
    }
}
