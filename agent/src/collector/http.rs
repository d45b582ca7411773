//! Routes requests, and answers OTLP over HTTP.

use std::sync::Arc;

use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use seffer_spans::Encoding;
use serde_json::json;
use tonic::body::Body;

use super::grpc;
use super::receiver::{Receiver, Refusal};
use crate::exporter::{EXPORT_PATH, PROTOBUF};
use crate::net::server::{response, text};

const JSON: &str = "application/json";

/// `google.rpc.Status`, the body of a refusal.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

pub(super) async fn answer(receiver: Arc<Receiver>, request: Request<Incoming>) -> Response<Body> {
    let content_type = header(&request, CONTENT_TYPE);
    if content_type.starts_with("application/grpc") {
        return grpc::answer(receiver, request).await;
    }
    let encoding = match content_type.as_str() {
        PROTOBUF | "application/protobuf" => Some(Encoding::Protobuf),
        JSON => Some(Encoding::Json),
        _ => None,
    };
    match (request.method(), request.uri().path()) {
        (&Method::GET, "/healthz") => text(StatusCode::OK, "ok"),
        (&Method::POST, EXPORT_PATH) => match export(&receiver, request, encoding).await {
            Ok(exported) => accepted(exported, encoding),
            Err(refusal) => refused(&receiver, &refusal, encoding),
        },
        (_, EXPORT_PATH) => text(StatusCode::METHOD_NOT_ALLOWED, "send spans with POST"),
        _ => text(StatusCode::NOT_FOUND, "seffer collects traces only, at /v1/traces"),
    }
}

/// The value of a header in lower case and without parameters; empty if it is absent.
fn header(request: &Request<Incoming>, name: HeaderName) -> String {
    let value =
        request.headers().get(name).and_then(|value| value.to_str().ok()?.split(';').next());
    value.unwrap_or_default().trim().to_ascii_lowercase()
}

async fn export(
    receiver: &Arc<Receiver>,
    request: Request<Incoming>,
    encoding: Option<Encoding>,
) -> Result<ExportTraceServiceResponse, Refusal> {
    receiver.authenticate(request.headers())?;
    let encoding = encoding.ok_or(Refusal::Unsupported(
        "its content type is neither application/x-protobuf nor application/json",
    ))?;
    let is_gzipped = match header(&request, CONTENT_ENCODING).as_str() {
        "" | "identity" => false,
        "gzip" => true,
        _ => return Err(Refusal::Unsupported("it is packed with something other than gzip")),
    };
    let (body, _permit) = receiver.read(request.into_body()).await?;
    receiver.clone().receive(body, encoding, is_gzipped).await
}

fn accepted(exported: ExportTraceServiceResponse, encoding: Option<Encoding>) -> Response<Body> {
    if encoding == Some(Encoding::Protobuf) {
        return response(StatusCode::OK, PROTOBUF, exported.encode_to_vec());
    }
    let body = exported.partial_success.map_or(json!({}), |part| {
        json!({"partialSuccess": {"rejectedSpans": part.rejected_spans.to_string(), "errorMessage": part.error_message}})
    });
    response(StatusCode::OK, JSON, body.to_string())
}

fn refused(receiver: &Receiver, refusal: &Refusal, encoding: Option<Encoding>) -> Response<Body> {
    let code = grpc::refuse(receiver, refusal).code() as i32;
    let message = refusal.to_string();
    let status = match refusal {
        Refusal::Token => StatusCode::UNAUTHORIZED,
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
        Refusal::Slow | Refusal::Unwritten(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    let mut response = match encoding {
        Some(Encoding::Protobuf) => {
            response(status, PROTOBUF, RpcStatus { code, message }.encode_to_vec())
        }
        _ => response(status, JSON, json!({"code": code, "message": message}).to_string()),
    };
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
