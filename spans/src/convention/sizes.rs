//! Reads the sizes of a request and its reply, from a span's events or else from its attributes.

use seffer_proto::Side;

use super::RawSpan;
use crate::raw::Event;
use crate::span::SpanKind;

const SIZE_KEYS: [&[&str]; 2] = [
    &[
        "rpc.request.size",
        "http.request.body.size",
        "http.request_content_length_uncompressed",
        "http.request_content_length",
        "http.request.size",
        "http.request.header.content-length",
        "http.request.header.content_length",
        "request_size",
        "messaging.message.body.size",
        "messaging.message.payload_size_bytes",
    ],
    &[
        "rpc.response.size",
        "http.response.body.size",
        "http.response_content_length_uncompressed",
        "http.response_content_length",
        "http.response.size",
        "http.response.header.content-length",
        "http.response.header.content_length",
        "response_size",
    ],
];
/// The size in an event of one message, by OpenTelemetry, gRPC's own tracing and OpenCensus.
const MESSAGE_SIZE_KEYS: [&str; 6] = [
    "rpc.message.uncompressed_size",
    "message.uncompressed_size",
    "message-size",
    "message.event.size.uncompressed",
    "opencensus.timeevent.messageevent.usize",
    "uncompressed_size",
];
const DIRECTION_KEYS: [&str; 6] = [
    "rpc.message.type",
    "message.type",
    "message.event.type",
    "opencensus.timeevent.messageevent.type",
    "event",
    "message",
];

pub(super) fn read(raw: &RawSpan, kind: SpanKind) -> [Option<u64>; 2] {
    [Side::Request, Side::Reply].map(|side| {
        let is_sent = (side == Side::Reply) == (kind == SpanKind::Server);
        let events = raw.events.iter().filter(|event| was_sent(event) == Some(is_sent));
        let sizes = events.filter_map(|event| event.attributes.count(&MESSAGE_SIZE_KEYS));
        sizes.reduce(u64::saturating_add).or_else(|| raw.attributes.count(SIZE_KEYS[side as usize]))
    })
}

/// Reads `SENT`, `received message`, `Inbound message` and the like.
fn was_sent(event: &Event) -> Option<bool> {
    let text = event.attributes.text(&DIRECTION_KEYS).unwrap_or(&event.name);
    match text.split(' ').next()?.to_ascii_lowercase().as_str() {
        "sent" | "outbound" => Some(true),
        "received" | "inbound" => Some(false),
        _ => None,
    }
}
