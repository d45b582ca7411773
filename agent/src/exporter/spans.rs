//! Turns record batches into OTLP spans. Any tracing tool can show a call's span as an ordinary
//! gRPC span, while seffer reads the records that one of its attributes carries.

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use seffer_proto::Protocol;
use seffer_spans::RECORDS_ATTRIBUTE;
use seffer_trace::{BatchedCall, RecordBatch};

/// The `service.name` of batches that are not a call, such as declarations.
const AGENT_SERVICE: &str = "seffer-agent";

pub(super) fn export_request(batches: &[RecordBatch]) -> ExportTraceServiceRequest {
    let mut by_service = BTreeMap::<&str, Vec<Span>>::new();
    for batch in batches {
        let service = batch.call.as_ref().map_or(AGENT_SERVICE, |call| &call.operation.component);
        by_service.entry(service).or_default().push(span(batch));
    }
    let scope = InstrumentationScope {
        name: "seffer".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let resource = |(service, spans): (&str, Vec<Span>)| ResourceSpans {
        resource: Some(Resource {
            attributes: vec![text("service.name", service)],
            ..Default::default()
        }),
        scope_spans: vec![ScopeSpans { scope: Some(scope.clone()), spans, ..Default::default() }],
        ..Default::default()
    };
    ExportTraceServiceRequest { resource_spans: by_service.into_iter().map(resource).collect() }
}

fn span(batch: &RecordBatch) -> Span {
    // All revisions of the declarations have the number 0, so their length serves as an id.
    let number = if batch.number == 0 { !(batch.bytes.len() as u64) } else { batch.number };
    let (trace, id) = batch.call.as_ref().map_or((number, number), |call| (call.root.0, call.id.0));
    let mut span = Span {
        trace_id: [batch.run.to_be_bytes(), trace.to_be_bytes()].concat(),
        span_id: id.to_be_bytes().into(),
        name: RECORDS_ATTRIBUTE.into(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: batch.time.start,
        end_time_unix_nano: batch.time.end,
        attributes: vec![attribute(RECORDS_ATTRIBUTE, Value::BytesValue(batch.bytes.clone()))],
        ..Default::default()
    };
    let Some(call) = &batch.call else { return span };
    span.kind = SpanKind::Server.into();
    span.parent_span_id = call.parent.map_or(Vec::new(), |parent| parent.0.to_be_bytes().into());
    describe(call, &mut span);
    if call.status != Some(seffer_proto::Status::OK) {
        span.status = Some(Status { code: StatusCode::Error.into(), ..Default::default() });
    }
    span
}

/// Names the span, and adds the attributes that the semantic conventions have for its protocol.
fn describe(call: &BatchedCall, span: &mut Span) {
    let name = call.operation.short_method();
    span.name = name.to_owned();
    match call.protocol {
        Protocol::Grpc => {
            span.name = call.operation.method.to_string();
            let service = call.operation.service();
            span.attributes.extend([
                text("rpc.system", "grpc"),
                text("rpc.service", service),
                text("rpc.method", name),
            ]);
            let code = |status: seffer_proto::Status| Value::IntValue(status.0.into());
            span.attributes
                .extend(call.status.map(|status| attribute("rpc.grpc.status_code", code(status))));
        }
        Protocol::Http => {
            let (method, route) = name.split_once(' ').unwrap_or((name, ""));
            span.attributes
                .extend([text("http.request.method", method), text("http.route", route)]);
        }
        Protocol::Postgres => span.attributes.push(text("db.system.name", "postgresql")),
        Protocol::Mysql | Protocol::Redis => {
            span.attributes.push(text("db.system.name", &call.protocol.to_string()));
        }
    }
}

fn text(key: &str, text: &str) -> KeyValue {
    attribute(key, Value::StringValue(text.into()))
}

fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}
