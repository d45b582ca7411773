//! Collects the keys of one span, in whichever of the three formats they come.

use serde::Deserialize;
use serde::de::{Error, IgnoredAny, MapAccess};

use super::values::{Annotation, AttributeSet, Id, Reference, SpanStatus};
use crate::convention::Service;
use crate::raw::{self, Event, RawSpan, Value};
use crate::span::SpanId;

const NANOS_PER_MICRO: u64 = 1000;

/// The keys of spans and of the objects around them, under their names in OTLP where it has them.
#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
pub(super) enum Key {
    #[serde(
        alias = "resource_spans",
        alias = "batches",
        alias = "data",
        alias = "result",
        alias = "trace"
    )]
    ResourceSpans,
    #[serde(
        alias = "scope_spans",
        alias = "instrumentationLibrarySpans",
        alias = "instrumentation_library_spans"
    )]
    ScopeSpans,
    Spans,
    Resource,
    Processes,
    #[serde(alias = "traceID", alias = "trace_id")]
    TraceId,
    #[serde(alias = "spanID", alias = "span_id", alias = "id")]
    SpanId,
    #[serde(alias = "parentSpanID", alias = "parent_span_id", alias = "parentId")]
    ParentSpanId,
    References,
    Links,
    #[serde(alias = "operationName")]
    Name,
    Kind,
    #[serde(alias = "start_time_unix_nano")]
    StartTimeUnixNano,
    #[serde(alias = "end_time_unix_nano")]
    EndTimeUnixNano,
    #[serde(alias = "timestamp")]
    StartTime,
    Duration,
    #[serde(alias = "trace_state")]
    TraceState,
    Status,
    #[serde(alias = "tags")]
    Attributes,
    #[serde(alias = "logs")]
    Events,
    Annotations,
    #[serde(rename = "processID")]
    ProcessId,
    #[serde(alias = "process")]
    LocalEndpoint,
    RemoteEndpoint,
    BinaryAnnotations,
    #[serde(other)]
    Other,
}

/// A span whose keys are still being read.
#[derive(Default)]
pub(super) struct SpanBuilder {
    raw: RawSpan,
    references: Vec<Reference>,
    duration: Option<u64>,
    process: String,
    /// Zipkin's endpoint, or Jaeger's process where each span has its own.
    endpoint: Option<AttributeSet>,
    /// The times of the first and the last of Zipkin's annotations.
    annotated: Option<[u64; 2]>,
}

impl SpanBuilder {
    pub(super) fn has_ids(&self) -> bool {
        self.raw.id != 0 && self.raw.trace != 0
    }

    /// Reads the value of `key`, or skips it if it is not a key of a span.
    pub(super) fn read<'de, A: MapAccess<'de>>(
        &mut self,
        key: Key,
        map: &mut A,
    ) -> Result<(), A::Error> {
        let raw = &mut self.raw;
        match key {
            Key::TraceId => raw.trace = or_default::<Id, _>(map)?.0,
            Key::SpanId => raw.id = or_default::<Id, _>(map)?.short(),
            Key::ParentSpanId => raw.parent = or_default::<Id, _>(map)?.short(),
            Key::References => self.references = or_default(map)?,
            Key::Links => raw.links.extend(links(&or_default::<Vec<_>, _>(map)?, 0)),
            Key::Name => raw.name = or_default(map)?,
            Key::Kind => {
                let kind: Value = map.next_value()?;
                raw.kind = match (kind.count(), kind.text()) {
                    (None, Some(name)) if !name.is_empty() => {
                        let unknown =
                            || A::Error::custom("this is no kind of span, such as 2 or \"SERVER\"");
                        Some(raw::kind_named(name).ok_or_else(unknown)?)
                    }
                    (number, _) => number.and_then(raw::kind_numbered),
                }
            }
            Key::StartTimeUnixNano => raw.start = nanoseconds(map, 1)?,
            Key::EndTimeUnixNano => raw.end = nanoseconds(map, 1)?,
            Key::StartTime => raw.start = nanoseconds(map, NANOS_PER_MICRO)?,
            // A clock that was set back leaves a negative duration, which Jaeger wraps around.
            Key::Duration => {
                let micros = map.next_value::<Value>()?.count();
                self.duration = micros.and_then(|micros| micros.checked_mul(NANOS_PER_MICRO));
            }
            Key::TraceState => raw.trace_state = or_default(map)?,
            Key::Status => {
                let SpanStatus { code, message } = or_default(map)?;
                let name = code.text().unwrap_or_default().trim_start_matches("STATUS_CODE_");
                raw.is_error =
                    code.count() == Some(raw::ERROR) || name.eq_ignore_ascii_case("error");
                raw.status_message = message.text().unwrap_or_default().to_owned();
            }
            Key::Attributes => raw.attributes = map.next_value()?,
            Key::Events => {
                let event = |AttributeSet { name, attributes, .. }| Event {
                    name: name.unwrap_or_default(),
                    attributes,
                };
                raw.events =
                    or_default::<Vec<AttributeSet>, _>(map)?.into_iter().map(event).collect();
            }
            Key::Annotations => {
                let annotations: Vec<Annotation> = or_default(map)?;
                let times = || annotations.iter().filter_map(Annotation::nanoseconds);
                self.annotated = times().min().zip(times().max()).map(Into::into);
                raw.events = annotations.iter().filter_map(Annotation::event).collect();
            }
            Key::ProcessId => self.process = or_default(map)?,
            Key::LocalEndpoint => self.endpoint = map.next_value()?,
            Key::RemoteEndpoint => {
                raw.remote =
                    or_default::<AttributeSet, _>(map)?.service_name.filter(|name| !name.is_empty())
            }
            Key::BinaryAnnotations => {
                return Err(A::Error::custom(
                    "this is Zipkin's version 1; fetch the spans from /api/v2/traces",
                ));
            }
            _ => map.next_value().map(|IgnoredAny| ())?,
        }
        Ok(())
    }

    /// Returns the span, its service if the span itself names that, and its `processID`.
    pub(super) fn finish(self) -> (RawSpan, Option<Service>, String) {
        let Self { mut raw, references, duration, process, endpoint, annotated } = self;
        if let (None, Some([first, last])) = (raw.start, annotated) {
            raw.start = Some(first);
            raw.end = Some(last);
        }
        raw.end = raw.end.or_else(|| raw.start?.checked_add(duration?));
        if raw.parent == 0 {
            let in_trace =
                references.iter().filter(|to| to.trace.is_none_or(|id| id.0 == raw.trace));
            raw.parent =
                in_trace.min_by_key(|to| to.kind != "CHILD_OF").map_or(0, |to| to.span.short());
        }
        // Jaeger has a span's links among its references.
        raw.links.extend(links(&references, raw.trace).filter(|link| link.span != raw.parent));
        let service = endpoint.and_then(|AttributeSet { attributes, service_name, .. }| {
            // Zipkin has a resource's attributes among the tags of each span.
            let attributes = if attributes.0.is_empty() { &raw.attributes } else { &attributes };
            Some(Service::new(Some(&service_name?), attributes))
        });
        (raw, service, process)
    }
}

/// The spans that `references` name. One that names no trace is in `own_trace`.
fn links(references: &[Reference], own_trace: u128) -> impl Iterator<Item = SpanId> {
    references.iter().map(move |to| SpanId {
        trace: to.trace.map_or(own_trace, |id| id.0),
        span: to.span.short(),
    })
}

/// Reads the next value, where `null` stands for the default.
pub(super) fn or_default<'de, T: Deserialize<'de> + Default, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<T, A::Error> {
    map.next_value().map(Option::unwrap_or_default)
}

/// Reads a time, as a number or as its digits.
fn nanoseconds<'de, A: MapAccess<'de>>(map: &mut A, unit: u64) -> Result<Option<u64>, A::Error> {
    let Some(value) = map.next_value::<Option<Value>>()? else { return Ok(None) };
    let invalid = || A::Error::custom("a time or a duration must be a number, and not negative");
    let too_large = || A::Error::custom("this is too large for microseconds");
    value.count().ok_or_else(invalid)?.checked_mul(unit).ok_or_else(too_large).map(Some)
}
