mod assembly;
mod causes;
mod collected;
mod conventions;
mod formats;
mod twins;

use std::io;

use seffer_proto::{FingerprintKey, Side, Status, TextDigest};
use serde_json::{Value, json};

use crate::pipeline::Store;
use crate::span::{Attribute, Protocol, Sampling, Span, SpanKind};
use crate::{SpanOptions, SpanReader};

impl Store for Vec<Span> {
    fn add_span(&mut self, span: &Span) -> io::Result<()> {
        self.push(span.clone());
        Ok(())
    }

    fn add_batch(&mut self, _: &[u8]) -> io::Result<bool> {
        Ok(true)
    }
}

/// Returns the spans with their final names, and the warnings.
fn read_with(mut bytes: &[u8], options: &SpanOptions) -> Result<(Vec<Span>, Vec<String>), String> {
    let reader = SpanReader::new(options.clone(), 1);
    let mut spans = Vec::new();
    let mut pipeline = reader.pipeline(&mut spans);
    crate::formats::read(&mut bytes, &mut pipeline).map_err(|error| error.to_string())?;
    let warnings = reader.warnings(&pipeline.statistics);
    let names = reader.final_names().names;
    let final_name = |number: Option<u64>| Some(names[&number?].name.clone());
    for span in &mut spans {
        span.name = final_name(span.name_number).unwrap_or(span.name.clone());
        span.peer = final_name(span.peer_number).or(span.peer.clone());
    }
    Ok((spans, warnings))
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Span>, String> {
    read_with(bytes.as_ref(), &SpanOptions::default()).map(|(spans, _)| spans)
}

fn zipkin(kind: &str, name: &str, tags: Value) -> Value {
    json!({"traceId": "0a", "id": "02", "parentId": "01", "kind": kind, "name": name, "timestamp": 5, "duration": 2,
        "localEndpoint": {"serviceName": "shop"}, "tags": tags})
}

const OTLP: &str = r#"{"resourceSpans": [{"scopeSpans": [{"scope": {"name": "x"}, "spans": [{"traceId": "0000000000000000000000000000000A",
    "spanId": "0000000000000002", "parentSpanId": "0000000000000001", "kind": 2, "name": "/a.Shop/Buy", "status": {},
    "startTimeUnixNano": "5000", "endTimeUnixNano": 7000}]}],
    "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}}]}"#;
