//! Spans of messages to and from a broker.

use seffer_trace::naming::{RawName, Syntax};

use super::url::Url;
use super::{Interpretation, Label, RawSpan, names};
use crate::span::{Protocol, SpanKind};

const DESTINATION_KEYS: [&str; 5] = [
    "messaging.destination.name",
    "messaging.destination",
    "messaging.source.name",
    "message_bus.destination",
    "kafka.topic",
];
/// If one of these is true, the destination's name is made up for one use.
const TEMPORARY_KEYS: [&str; 3] = [
    "messaging.destination.temporary",
    "messaging.destination.anonymous",
    "messaging.temp_destination",
];

pub(super) fn read(raw: &RawSpan) -> Option<Interpretation> {
    let text = |keys| raw.attributes.text(keys);
    let system = text(&["messaging.system"]).or_else(|| {
        // Spring's spans of RabbitMQ name only their destination.
        text(&DESTINATION_KEYS)?;
        Some(raw.remote.as_deref().or(text(&["peer.service"])).unwrap_or("broker"))
    })?;
    let action =
        text(&["messaging.operation.name", "messaging.operation.type", "messaging.operation"]);
    let prefix = format!("{} ", action.map_or_else(|| usual_action(raw).to_owned(), names::mask));
    let name = if let Some(template) = text(&["messaging.destination.template"]) {
        Label::Fixed(format!("{prefix}{template}"))
    } else if TEMPORARY_KEYS.iter().any(|key| raw.attributes.is_true(key)) {
        Label::Fixed(format!("{prefix}(temporary)"))
    } else if let Some(destination) = text(&DESTINATION_KEYS) {
        Label::Raw(RawName {
            syntax: Syntax::Destination,
            prefix,
            text: without_server(destination).to_owned(),
        })
    } else {
        names::of_span(&raw.name)
    };
    let peer = Some(Label::Fixed(names::mask(system)));
    Some(Interpretation { protocol: Protocol::Messaging, name, peer, status: None })
}

/// Derives the kind from the operation, as versions of the conventions disagree on the stated kind.
pub(super) fn kind(raw: &RawSpan, stated: SpanKind) -> SpanKind {
    let keys = ["messaging.operation.type", "messaging.operation", "messaging.operation.name"];
    match raw.attributes.text(&keys) {
        // The call is the `send` of the batch that the message goes into.
        Some("create") => SpanKind::Internal,
        Some("send" | "publish") => SpanKind::Producer,
        // Some libraries use `receive` for the whole handling of a message, which is an execution.
        Some("receive") if stated == SpanKind::Consumer && raw.parent == 0 => stated,
        Some("receive" | "settle") => SpanKind::Client,
        Some("process" | "deliver") => SpanKind::Consumer,
        _ => stated,
    }
}

/// Old conventions name no operation for sending.
fn usual_action(raw: &RawSpan) -> &'static str {
    match raw.stated_kind() {
        Some(SpanKind::Consumer | SpanKind::Server) => "process",
        _ => "send",
    }
}

/// Returns the path of `https://sqs.example/17/orders`, or the name in `queue://orders`.
fn without_server(destination: &str) -> &str {
    let path = Url::parse(destination).path;
    if destination.contains("://") && path != "/" {
        path
    } else {
        destination.rsplit("://").next().unwrap_or_default()
    }
}
