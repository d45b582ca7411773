//! OTLP, Jaeger and Zipkin in JSON, whole or by lines.
//!
//! Their keys do not clash, so one walk reads all three: it descends into whatever holds spans,
//! and takes an object with a span's id as a span.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::json_values::{Annotation, Described, Id, Reference, Status, Ticks};
use super::{BUFFER, Failure, MAX_SPAN, Waiting, text, too_large, unreadable};
use crate::convention::{self, Service};
use crate::raw::{self, Event, RawSpan, Value};
use crate::{Intake, Pending};

pub fn read(source: impl Read, intake: &mut Intake) -> Result<(), Failure> {
    let (taken, mark) = (Cell::new(0), Cell::new(0));
    let source = text::mended(source);
    let source = BufReader::with_capacity(BUFFER, Guard { source, taken: &taken, mark: &mark });
    let mut json = serde_json::Deserializer::from_reader(source);
    let mut walk = Walk { intake, taken: &taken, mark: &mark, failure: None };
    let error = loop {
        match json.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => break error,
            Err(_) => {}
        }
        let mut owner = Owner::default();
        let value =
            Node { walk: &mut walk, owner: &mut owner, is_span: false }.deserialize(&mut json);
        if let Err(error) = value.and_then(|()| owner.release(&mut walk)) {
            break error;
        }
    };
    Err(walk.failure.map_or_else(|| Failure::Input(describe(error, taken.get())), Failure::Store))
}

fn describe(error: serde_json::Error, taken: u64) -> String {
    let (line, column) = (error.line(), error.column());
    if error.is_io() {
        return format!("near byte {taken}: {}", unreadable(&error.into()));
    }
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    let cause = match cause {
        _ if error.is_eof() => "the file is cut off".into(),
        "expected value" | "expected ident" if line == 1 && column < 5 => {
            "this is neither JSON nor OTLP in protobuf".into()
        }
        // It may quote the input.
        _ => convention::line(cause),
    };
    format!("line {line}, column {column}: {cause}")
}

/// Fails when too much has been read since the `mark`, which is where the last object ended.
struct Guard<'a, R> {
    source: R,
    taken: &'a Cell<u64>,
    mark: &'a Cell<u64>,
}

impl<R: Read> Read for Guard<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken.get() - self.mark.get() > MAX_SPAN {
            return Err(io::Error::other(too_large()));
        }
        self.source.read(buffer).inspect(|length| self.taken.set(self.taken.get() + *length as u64))
    }
}

struct Walk<'a, 'b> {
    intake: &'a mut Intake<'b>,
    taken: &'a Cell<u64>,
    mark: &'a Cell<u64>,
    /// Serde's errors cannot carry it.
    failure: Option<io::Error>,
}

impl Walk<'_, '_> {
    fn put<E: Error>(&mut self, item: Pending, service: &Service) -> Result<(), E> {
        self.failure = self.intake.put(item, service).err();
        self.failure.as_ref().map_or(Ok(()), |cause| Err(E::custom(cause)))
    }
}

/// An object that names the services of the spans in it: an OTLP resource or a Jaeger trace.
#[derive(Default)]
struct Owner {
    /// By a span's `processID`, which is empty in OTLP.
    services: HashMap<String, Service>,
    waiting: Waiting,
}

impl Owner {
    fn release<E: Error>(&mut self, walk: &mut Walk) -> Result<(), E> {
        if self.waiting.0.is_empty() {
            return Ok(());
        }
        let unknown = Service::unknown();
        let mut waiting = self.waiting.0.drain(..);
        waiting
            .try_for_each(|(item, key)| walk.put(item, self.services.get(&key).unwrap_or(&unknown)))
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Key {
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

/// Any value on the way to a span.
struct Node<'n, 'a, 'b> {
    walk: &'n mut Walk<'a, 'b>,
    owner: &'n mut Owner,
    /// Whether it is in a list of spans.
    is_span: bool,
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("spans in OTLP, Jaeger or Zipkin JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Self { walk, owner, is_span } = self;
        while seq.next_element_seed(Node { walk, owner, is_span })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { walk, owner, is_span } = self;
        let (mut draft, mut is_owner) = (Draft::default(), false);
        while let Some(key) = map.next_key()? {
            match key {
                Key::ResourceSpans | Key::ScopeSpans if !is_span => {
                    is_owner |= matches!(key, Key::ScopeSpans);
                    map.next_value_seed(Node { walk, owner, is_span })?;
                }
                Key::Spans if !is_span => {
                    map.next_value_seed(Node { walk, owner, is_span: true })?
                }
                Key::Resource if !is_span => {
                    let resource = map.next_value::<Option<Described>>()?.unwrap_or_default();
                    owner.services.insert(String::new(), resource.service());
                    is_owner = true;
                }
                Key::Processes if !is_span => {
                    let all = map
                        .next_value::<Option<HashMap<String, Described>>>()?
                        .into_iter()
                        .flatten();
                    owner.services.extend(all.map(|(key, process)| (key, process.service())));
                    is_owner = true;
                }
                key => draft.read(key, &mut map)?,
            }
        }
        walk.mark.set(walk.taken.get());
        if is_owner {
            owner.release(walk)?;
            owner.services.clear();
        }
        if is_span || draft.raw.id != 0 && draft.raw.trace != 0 {
            draft.finish(walk, owner)
        } else {
            Ok(())
        }
    }
}

/// A span while its keys are read.
#[derive(Default)]
struct Draft {
    raw: RawSpan,
    references: Vec<Reference>,
    nanoseconds: Option<u64>,
    process: String,
    /// Zipkin's endpoint, or Jaeger's process where each span has its own.
    endpoint: Option<Described>,
    /// The times of the first and the last of Zipkin's annotations.
    annotated: Option<[u64; 2]>,
}

impl Draft {
    fn read<'de, A: MapAccess<'de>>(&mut self, key: Key, map: &mut A) -> Result<(), A::Error> {
        let raw = &mut self.raw;
        match key {
            Key::TraceId => raw.trace = or_default::<Id, _>(map)?.0,
            Key::SpanId => raw.id = or_default::<Id, _>(map)?.short(),
            Key::ParentSpanId => raw.parent = or_default::<Id, _>(map)?.short(),
            Key::References => self.references = or_default(map)?,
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
            Key::StartTime => raw.start = nanoseconds(map, 1000)?,
            // A clock that was set back leaves a negative duration, which Jaeger wraps around.
            Key::Duration => {
                self.nanoseconds =
                    map.next_value::<Value>()?.count().and_then(|micros| micros.checked_mul(1000));
            }
            Key::TraceState => raw.trace_state = or_default(map)?,
            Key::Status => {
                let Status { code, message } = or_default(map)?;
                let name = code.text().unwrap_or_default().trim_start_matches("STATUS_CODE_");
                raw.is_error =
                    code.count() == Some(raw::ERROR) || name.eq_ignore_ascii_case("error");
                raw.status_message = message.text().unwrap_or_default().to_owned();
            }
            Key::Attributes => raw.attributes = map.next_value()?,
            Key::Events => {
                let event = |Described { name, attributes, .. }| Event {
                    name: name.unwrap_or_default(),
                    attributes,
                };
                raw.events = or_default::<Vec<Described>, _>(map)?.into_iter().map(event).collect();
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
                    or_default::<Described, _>(map)?.service_name.filter(|name| !name.is_empty())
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

    fn finish<E: Error>(self, walk: &mut Walk, owner: &mut Owner) -> Result<(), E> {
        let Self { mut raw, references, nanoseconds, process, endpoint, annotated } = self;
        if let (None, Some([first, last])) = (raw.start, annotated) {
            (raw.start, raw.end) = (Some(first), Some(last));
        }
        raw.end = raw.end.or_else(|| raw.start?.checked_add(nanoseconds?));
        let references =
            references.iter().filter(|to| to.trace.is_none_or(|trace| trace.0 == raw.trace));
        if let Some(reference) =
            references.min_by_key(|to| to.kind != "CHILD_OF").filter(|_| raw.parent == 0)
        {
            raw.parent = reference.span.short();
        }
        // Zipkin has a resource's attributes among the tags of each span.
        let own = endpoint.filter(|endpoint| endpoint.service_name.is_some()).map(|endpoint| {
            let attributes = if endpoint.attributes.0.is_empty() {
                &raw.attributes
            } else {
                &endpoint.attributes
            };
            Service::new(endpoint.service_name.as_deref(), attributes)
        });
        let Some(item) = walk.intake.convert(raw) else { return Ok(()) };
        match own.or_else(|| owner.services.get(&process).cloned()) {
            Some(service) => walk.put(item, &service),
            None => owner.waiting.push(item, process).map_err(E::custom),
        }
    }
}

fn or_default<'de, T: Deserialize<'de> + Default, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<T, A::Error> {
    map.next_value().map(Option::unwrap_or_default)
}

fn nanoseconds<'de, A: MapAccess<'de>>(map: &mut A, unit: u64) -> Result<Option<u64>, A::Error> {
    let Some(Ticks(ticks)) = map.next_value()? else { return Ok(None) };
    ticks
        .checked_mul(unit)
        .map(Some)
        .ok_or_else(|| A::Error::custom("this is too large for microseconds"))
}
