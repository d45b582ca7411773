//! Reads the sizes of a request and its reply, from a span's events or else from its attributes.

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

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Sent,
    Received,
}

pub(super) fn read(raw: &RawSpan, kind: SpanKind) -> [Option<u64>; 2] {
    let total = |wanted: Direction| {
        let events = raw.events.iter().filter(|event| direction(event) == Some(wanted));
        events
            .filter_map(|event| event.attributes.count(&MESSAGE_SIZE_KEYS))
            .reduce(u64::saturating_add)
    };
    let directions = if kind == SpanKind::Server {
        [Direction::Received, Direction::Sent]
    } else {
        [Direction::Sent, Direction::Received]
    };
    [0, 1].map(|side| total(directions[side]).or_else(|| raw.attributes.count(SIZE_KEYS[side])))
}

/// Reads `SENT`, `received message`, `Inbound message` and the like.
fn direction(event: &Event) -> Option<Direction> {
    let text = event.attributes.text(&DIRECTION_KEYS).unwrap_or(&event.name);
    match text.split(' ').next()?.to_ascii_lowercase().as_str() {
        "sent" | "outbound" => Some(Direction::Sent),
        "received" | "inbound" => Some(Direction::Received),
        _ => None,
    }
}
