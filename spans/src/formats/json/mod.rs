//! Parses the JSON of OTLP, Jaeger and Zipkin, as one value or as one value per line.
//!
//! The keys of the three formats do not clash, so one streaming walk reads them all. It descends
//! into whatever can hold spans, and takes an object for a span if it has the keys of one.

mod repair;
mod span;
mod values;

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use seffer_trace::naming::single_line;
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

use self::span::{Key, SpanBuilder, or_default};
use self::values::AttributeSet;
use super::{BUFFER_BYTES, MAX_SPAN_BYTES, ReadError, Waiting, too_large, unreadable};
use crate::convention::Service;
use crate::pipeline::{Pending, Pipeline};

pub(crate) fn read(source: impl Read, pipeline: &mut Pipeline) -> Result<(), ReadError> {
    let progress = Progress::default();
    let source = SizeLimit { source: repair::repaired(source), progress: &progress };
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER_BYTES, source));
    let mut parser = Parser {
        pipeline,
        progress: &progress,
        services: HashMap::new(),
        waiting: Waiting::default(),
        store_error: None,
    };
    let error = loop {
        match json.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => break error,
            // Another value follows.
            Err(_) => {}
        }
        let value = Walk { parser: &mut parser, is_span: false }.deserialize(&mut json);
        if let Err(error) = value.and_then(|()| parser.end_scope()) {
            break error;
        }
    };
    Err(match parser.store_error {
        Some(cause) => ReadError::Store(cause),
        None => ReadError::Malformed(describe(error, progress.read.get())),
    })
}

fn describe(error: serde_json::Error, bytes_read: u64) -> String {
    let line = error.line();
    let column = error.column();
    if error.is_io() {
        return format!("near byte {bytes_read}: {}", unreadable(&error.into()));
    }
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    let cause = match cause {
        _ if error.is_eof() => "the file is cut off".into(),
        "expected value" | "expected ident" if line == 1 && column < 5 => {
            "this is neither JSON nor OTLP in protobuf".into()
        }
        // The cause may quote the input, which can be long.
        _ => single_line(cause),
    };
    format!("line {line}, column {column}: {cause}")
}

/// Offsets in the input, which the reader and the parser share.
#[derive(Default)]
struct Progress {
    read: Cell<u64>,
    last_object_end: Cell<u64>,
}

/// Fails if too much is read without an object ending, which bounds the memory.
struct SizeLimit<'a, R> {
    source: R,
    progress: &'a Progress,
}

impl<R: Read> Read for SizeLimit<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Progress { read, last_object_end } = self.progress;
        if read.get() - last_object_end.get() > MAX_SPAN_BYTES {
            return Err(io::Error::other(too_large()));
        }
        self.source.read(buffer).inspect(|length| read.set(read.get() + *length as u64))
    }
}

struct Parser<'a, 'b> {
    pipeline: &'a mut Pipeline<'b>,
    progress: &'a Progress,
    /// The services of the current scope, by the `processID` of their spans, which is empty in OTLP.
    /// A scope is an object that names the services of its spans: a resource or a Jaeger trace.
    services: HashMap<String, Service>,
    waiting: Waiting,
    /// Kept here because serde's errors cannot carry it.
    store_error: Option<io::Error>,
}

impl Parser<'_, '_> {
    fn add_span<E: Error>(&mut self, builder: SpanBuilder) -> Result<(), E> {
        let (raw, own_service, process) = builder.finish();
        let Some(span) = self.pipeline.prepare(&raw) else { return Ok(()) };
        match own_service.or_else(|| self.services.get(&process).cloned()) {
            Some(service) => self.store(span, &service),
            None => self.waiting.push(span, process).map_err(E::custom),
        }
    }

    /// Stores the waiting spans, whose services are as well known now as they will ever be.
    fn end_scope<E: Error>(&mut self) -> Result<(), E> {
        for (span, process) in std::mem::take(&mut self.waiting.0) {
            let service = self.services.get(&process).cloned().unwrap_or_else(Service::unknown);
            self.store(span, &service)?;
        }
        self.services.clear();
        Ok(())
    }

    fn store<E: Error>(&mut self, span: Pending, service: &Service) -> Result<(), E> {
        self.pipeline
            .store(span, service)
            .map_err(|cause| E::custom(self.store_error.insert(cause)))
    }
}

/// Walks through any JSON value on the way to spans.
struct Walk<'w, 'a, 'b> {
    parser: &'w mut Parser<'a, 'b>,
    /// Whether the value is in a list of spans.
    is_span: bool,
}

impl<'de> DeserializeSeed<'de> for Walk<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("spans in OTLP, Jaeger or Zipkin JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Self { parser, is_span } = self;
        while seq.next_element_seed(Walk { parser, is_span })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { parser, is_span } = self;
        let mut span = SpanBuilder::default();
        let mut is_scope = false;
        while let Some(key) = map.next_key()? {
            is_scope |= !is_span && matches!(key, Key::ScopeSpans | Key::Resource | Key::Processes);
            match key {
                _ if is_span => span.read(key, &mut map)?,
                Key::ResourceSpans | Key::ScopeSpans => {
                    map.next_value_seed(Walk { parser, is_span })?
                }
                Key::Spans => map.next_value_seed(Walk { parser, is_span: true })?,
                Key::Resource => {
                    let resource: AttributeSet = or_default(&mut map)?;
                    parser.services.insert(String::new(), resource.service());
                }
                Key::Processes => {
                    for (key, process) in or_default::<HashMap<String, AttributeSet>, _>(&mut map)?
                    {
                        parser.services.insert(key, process.service());
                    }
                }
                _ => span.read(key, &mut map)?,
            }
        }
        parser.progress.last_object_end.set(parser.progress.read.get());
        if is_scope {
            parser.end_scope()?;
        }
        if is_span || span.has_ids() { parser.add_span(span) } else { Ok(()) }
    }
}
