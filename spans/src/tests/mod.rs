mod conventions;
mod formats;

use serde_json::{Value, json};

use super::formats::Failure;
use super::*;

/// The spans with their final names, and the warnings.
fn read_with(bytes: &[u8], options: &SpanOptions) -> Result<(Vec<Span>, Vec<String>), String> {
    let (mut spans, mut tally, namer) =
        (Vec::new(), Tally::default(), Mutex::new(options.namer(1)));
    let store = &mut |item: Item| {
        if let Item::Span(span) = item {
            spans.push(span.clone());
        }
        Ok(true)
    };
    match super::formats::read(
        &mut &*bytes,
        &mut Intake { options, namer: &namer, tally: &mut tally, store },
    ) {
        Ok(()) => {}
        Err(Failure::Input(cause)) => return Err(cause),
        Err(Failure::Store(cause)) => panic!("{cause}"),
    }
    let namer = namer.into_inner().unwrap();
    let verdicts = namer.verdicts();
    let settled = |number: Option<u64>| Some(verdicts.names[&number?].name.clone());
    for span in &mut spans {
        span.name = settled(span.name_number).unwrap_or(span.name.clone());
        span.peer = settled(span.peer_number).or(span.peer.clone());
    }
    Ok((spans, tally.warnings(options, &namer)))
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
