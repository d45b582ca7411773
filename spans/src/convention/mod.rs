//! Interprets a span's attributes by OpenTelemetry's semantic conventions, old and new, and by
//! those of OpenTracing, OpenCensus, gRPC, Micrometer and Envoy. The first convention that applies
//! gives the span its protocol, name, peer and status.

mod arguments;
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
mod url;

use seffer_proto::Status;
use seffer_trace::naming::RawName;

pub(super) use self::service::Service;
use crate::SpanOptions;
use crate::raw::{Attributes, RawSpan, Value};
use crate::span::{Attribute, Protocol, Span, SpanId, SpanKind};

/// A span that still lacks its service, its name and its peer.
pub(super) struct UnnamedSpan {
    pub(super) span: Span,
    pub(super) name: Label,
    pub(super) peer: Option<Label>,
}

/// The name of an operation or a peer.
pub(super) enum Label {
    /// The name holds no value, so it is final.
    Fixed(String),
    /// Only other spans can tell which of its segments are values.
    Raw(RawName),
}

/// What one convention makes of a span.
struct Interpretation {
    protocol: Protocol,
    name: Label,
    peer: Option<Label>,
    status: Option<Status>,
}

/// Interprets a span, or returns none if it lacks an id or a start.
pub(super) fn read(raw: &RawSpan, options: &SpanOptions) -> Option<UnnamedSpan> {
    let start = raw.start.filter(|start| *start > 0)?;
    if raw.trace == 0 || raw.id == 0 {
        return None;
    }
    let stated = raw.stated_kind().unwrap_or(SpanKind::Internal);
    let Interpretation { protocol, name, peer, status } = database::read(raw)
        .or_else(|| messaging::read(raw))
        .or_else(|| rpc::read(raw, stated))
        .or_else(|| http::read(raw))
        .unwrap_or_else(|| plain(raw));
    let kind = match (protocol, stated) {
        (Protocol::Messaging, _) => messaging::kind(raw, stated),
        (_, SpanKind::Internal) => implied_kind(raw, protocol),
        _ => stated,
    };

    let status = match status.or_else(|| rpc::status_of_any(raw)).unwrap_or(Status::OK) {
        Status::OK if has_failed(raw) => Status::UNKNOWN,
        status => status,
    };
    let kept = options.attributes.iter().filter_map(|wanted| {
        let key = options.fingerprint_key.as_ref().filter(|_| wanted.is_fingerprinted);
        let value = attribute::read(raw.attributes.get(&wanted.key)?, key)?;
        let is_withheld = wanted.is_private && attribute::is_revealing(&value);
        (!is_withheld).then(|| (wanted.side, wanted.field.clone(), value))
    });
    let mut span = Span {
        trace: raw.trace,
        id: raw.id,
        parent: (raw.parent != 0).then_some(raw.parent),
        links: causes(raw, kind, protocol),
        kind,
        protocol,
        start,
        end: raw.end.unwrap_or(0).max(start),
        lacks_duration: raw.end.unwrap_or(0) == 0,
        status,
        sizes: sizes::read(raw, kind),
        sampling: sampling::read(&raw.attributes, &raw.trace_state),
        attributes: kept.collect(),
        ..Span::default()
    };
    if protocol == Protocol::Http {
        span.attributes.extend(arguments::read(raw, options.fingerprint_key.as_ref()));
    }
    if span.attributes.iter().any(|(_, _, value)| matches!(value, Attribute::Texts(_))) {
        span.key_id = options.fingerprint_key.map(|key| key.id());
    }
    let may_call = span.is_calling() || protocol == Protocol::Messaging;
    Some(UnnamedSpan { span, name, peer: if may_call { peer } else { None } })
}

/// The links of a consumer or a job, which name its causes. Other links only relate it to other work.
fn causes(raw: &RawSpan, kind: SpanKind, protocol: Protocol) -> Vec<SpanId> {
    let has_causes = match kind {
        SpanKind::Consumer => true,
        SpanKind::Client => protocol == Protocol::Messaging,
        SpanKind::Internal => raw.parent == 0,
        SpanKind::Server | SpanKind::Producer => false,
    };
    let is_cause = |link: &SpanId| has_causes && link.trace != 0 && link.span != 0;
    raw.links.iter().copied().filter(is_cause).collect()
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

fn plain(raw: &RawSpan) -> Interpretation {
    let peer = peer::label(raw);
    Interpretation {
        protocol: Protocol::Unknown,
        name: names::of_span(&raw.name),
        peer,
        status: None,
    }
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
    /// The scope in which the paths of this peer share evidence. All bare addresses share one
    /// scope, as each may be a replica of anything.
    pub(super) fn scope(&self) -> &str {
        match self {
            Self::Fixed(host) if peer::is_address(host) => "",
            Self::Fixed(text) | Self::Raw(RawName { text, .. }) => text,
        }
    }
}
