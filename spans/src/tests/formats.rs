use std::io::Write;

use flate2::write::GzEncoder;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;

const JAEGER: &str = r#"{"data": [{"traceID": "a", "spans": [{"traceID": "a", "spanID": "2", "operationName": "/a.Shop/Buy",
    "references": [{"refType": "FOLLOWS_FROM", "traceID": "a", "spanID": "9"}, {"refType": "CHILD_OF", "traceID": "a", "spanID": "1"}],
    "startTime": 5, "duration": 2, "tags": [{"key": "span.kind", "type": "string", "value": "server"}], "logs": null, "processID": "p1"}],
    "processes": {"p1": {"serviceName": "shop", "tags": []}}, "warnings": null}], "total": 0, "errors": null}"#;

fn protobuf() -> Vec<u8> {
    let text = |key: &str, text: &str| KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(any_value::Value::StringValue(text.into())) }),
        ..Default::default()
    };
    let span = otlp::Span {
        attributes: vec![text("note", "cafe")],
        trace_id: 10_u128.to_be_bytes().into(),
        span_id: 2_u64.to_be_bytes().into(),
        parent_span_id: 1_u64.to_be_bytes().into(),
        name: "/a.Shop/Buy".into(),
        kind: 2,
        start_time_unix_nano: 5000,
        end_time_unix_nano: 7000,
        ..Default::default()
    };
    let attributes = vec![text("service.name", "shop")];
    let resource = otlp::ResourceSpans {
        resource: Some(Resource { attributes, ..Default::default() }),
        scope_spans: vec![otlp::ScopeSpans { spans: vec![span], ..Default::default() }],
        ..Default::default()
    };
    otlp::TracesData { resource_spans: vec![resource] }.encode_to_vec()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_gives_the_same_span() {
    let expected = Span {
        trace: 10,
        id: 2,
        parent: Some(1),
        kind: SpanKind::Server,
        protocol: Protocol::Rpc,
        service: "shop".into(),
        name: "a.Shop/Buy".into(),
        start: 5000,
        end: 7000,
        ..Span::default()
    };
    let zipkin = zipkin("SERVER", "/a.Shop/Buy", json!({}));
    let tempo = OTLP
        .replace("resourceSpans", "batches")
        .replace("0000000000000002", "AAAAAAAAAAI=")
        .replace(": 2,", ": \"SPAN_KIND_SERVER\",");
    let texts =
        [OTLP.into(), tempo, JAEGER.into(), format!("[{zipkin}]"), format!("\n[[{zipkin}]]\r\n")];
    for bytes in
        texts.iter().map(|text| text.as_bytes().to_vec()).chain([protobuf(), framed(&protobuf())])
    {
        assert_eq!(read(&bytes), Ok(vec![expected.clone()]), "{}", String::from_utf8_lossy(&bytes));
        assert_eq!(read([gzip(&bytes), gzip(&bytes)].concat()), Ok(vec![expected.clone(); 2]));
    }
    let marked = format!("\u{feff}{JAEGER}");
    assert_eq!(read(&marked), Ok(vec![expected.clone()]));
    assert_eq!(
        read(Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes))),
        Ok(vec![expected])
    );
}

#[test]
fn a_service_s_name_stays_with_its_own_spans() {
    let lines = [
        OTLP.replace("\"shop\"", "\"first\""),
        r#"{"resourceMetrics": [{"id": 3}]}"#.into(),
        OTLP.replace("service.name", "other"),
    ];
    let spans = read(lines.join("\n")).unwrap();
    assert_eq!(
        Vec::from_iter(spans.iter().map(|span| &*span.service)),
        ["first", "unknown_service"]
    );
}

#[test]
fn a_malformed_file_gets_its_place_and_cause() {
    let cut = |bytes: &[u8]| bytes[..bytes.len() - 9].to_vec();
    for (bytes, expected) in [
        (Vec::new(), "it is empty"),
        ("id,name\n".into(), "line 1, column 1: this is neither JSON nor OTLP"),
        (cut(OTLP.as_bytes()), "line 4, column 85: the file is cut off"),
        (OTLP.replace("0000000000000002", "zz").into(), "line 2, column 19: an id must"),
        (OTLP.replace("7000", "-1").into(), "must be a number, and not negative"),
        (OTLP.replace(": 2,", ": \"BOTH\",").into(), "no kind of span"),
        (JAEGER.replace(": 5,", ": 1700000000000000000,").into(), "too large for microseconds"),
        (r#"[{"binaryAnnotations": []}]"#.into(), "Zipkin's version 1"),
        ("[".repeat(100_000).into(), "recursion limit"),
        (format!("[{{\"name\": \"{}", "a".repeat(17 << 20)).into(), "over 16 MiB"),
        (cut(&protobuf()), "the file is cut off"),
        (cut(&gzip(OTLP.as_bytes())), "the file is cut off"),
        (b"\n\x02\x12\x7f".into(), "byte 2: a field is longer than the message around it"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.contains(expected), "{error}, not {expected}");
    }
}

#[test]
fn no_changed_byte_causes_a_panic() {
    for valid in [protobuf(), OTLP.into(), JAEGER.into()] {
        let changes = (0..valid.len()).flat_map(|at| [0, b'"', b'9', 0xff].map(|byte| (at, byte)));
        let refused = changes.filter(|&(at, byte)| {
            read([&valid[..at], &[byte], &valid[at + 1..]].concat()).is_err()
        });
        assert!(refused.count() > valid.len() / 2);
    }
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[..], bytes].concat()
}

#[test]
fn the_collector_s_files_are_read_in_each_container() {
    let json = OTLP.as_bytes();
    let binary = protobuf();
    let skippable = b"\x50\x2a\x4d\x18\x01\0\0\0x";
    for request in [
        framed(json),
        framed(&zstd(json)),
        framed(&zstd(&binary)),
        gzip(&framed(&zstd(json))),
        zstd(json),
        zstd(&framed(&binary)),
        [&skippable[..], &zstd(json)].concat(),
    ] {
        assert_eq!(read(request.repeat(3)).map(|spans| spans.len()), Ok(3));
        let cut = read(&request[..request.len() - 5]).unwrap_err();
        assert!(cut.contains("the file is cut off"), "{cut}");
    }
    let mut changed = zstd(json);
    *changed.last_mut().unwrap() ^= 1;
    assert!(read(changed).unwrap_err().contains("checksum"));
    assert!(read(gzip(&gzip(&gzip(&gzip(json))))).unwrap_err().contains("too many times"));
}

#[test]
fn a_broken_attribute_costs_nothing_else() {
    let valid = read(OTLP).unwrap();
    for value in [
        &br#"{"stringValue": "cut \ud83d"}"#[..],
        b"{\"stringValue\": \"caf\xc3\"}",
        b"{\"stringValue\": \"a\tb\\x\"}",
        br#"{"intValue": "many"}"#,
        br#"{"doubleValue": "NaN"}"#,
        br#"{"doubleValue": NaN}"#,
        br#"{"arrayValue": {"values": [Infinity, {"doubleValue": -Infinity}]}}"#,
        br#"{"bytesValue": "?"}"#,
        b"null",
    ] {
        let (before, after) = OTLP.split_once("\"status\"").unwrap();
        let key = br#""attributes": [{"key": "note", "value": "#;
        let json = [before.as_bytes(), key, value, b"}], \"status\"", after.as_bytes()].concat();
        assert_eq!(read(json), Ok(valid.clone()), "{}", String::from_utf8_lossy(value));
    }
    let mut binary = protobuf();
    let at = binary.windows(4).position(|bytes| bytes == b"cafe").unwrap();
    binary[at + 3] = 0xc3;
    assert_eq!(read(&binary), Ok(valid.clone()));
    // The value's length, which now passes its end.
    binary[at - 1] = 9;
    assert_eq!(read(&binary), Ok(valid));
}

#[test]
fn otlp_s_json_may_have_numbers_as_text_and_unknown_fields() {
    let json = OTLP.replace(
        "\"kind\": 2",
        "\"kind\": \"2\", \"flags\": 1, \"later\": {\"id\": [1]}, \"events\": null",
    );
    assert_eq!(read(json), read(OTLP));
}

#[test]
fn a_span_needs_no_duration() {
    let wrapped = JAEGER.replace("\"duration\": 2", "\"duration\": 18446744073709551000");
    let (spans, warnings) = read_with(wrapped.as_bytes(), &SpanOptions::default()).unwrap();
    assert!(
        spans[0].start == spans[0].end && warnings[0].contains("have no duration"),
        "{warnings:?}"
    );
    let annotated = json!([{"traceId": "a", "id": "1", "annotations": [{"timestamp": 5, "value": "wr"}, {"timestamp": 8, "value": "ws"}]}]);
    let span = read(annotated.to_string()).unwrap().remove(0);
    assert_eq!(span.start..span.end, 5000..8000);
}
