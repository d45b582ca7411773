//! One connection to an OTLP receiver, over gRPC or HTTP/1.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use prost::Message;
use seffer_proto::Status;
use seffer_trace::RecordBatch;
use tokio::task::JoinSet;
use tonic::metadata::MetadataMap;
use tonic_prost::ProstCodec;

use super::{Destination, PROTOBUF, spans, throttling};
use crate::net::grpc::{self, CallError};

const MAX_RESPONSE_BYTES: usize = 1 << 20;

pub(super) enum ExportError {
    /// Another attempt may succeed, after the delay that the receiver has asked for.
    Retryable { cause: String, delay: Option<Duration> },
    /// The receiver will never accept this request.
    Permanent(String),
}

pub(super) enum Connection {
    Grpc(grpc::Client),
    Http {
        sender: http1::SendRequest<Full<Bytes>>,
        /// Dropping this task closes the connection.
        _driver: JoinSet<hyper::Result<()>>,
    },
}

impl Connection {
    pub(super) async fn open(destination: &Destination) -> Result<Self, ExportError> {
        let endpoint = &destination.endpoint;
        if destination.is_grpc {
            let socket = endpoint.connect().await.map_err(retryable)?;
            let client = grpc::handshake(socket, &endpoint.origin(), MAX_RESPONSE_BYTES).await?;
            return Ok(Self::Grpc(client));
        }
        let socket = endpoint.connect_for_http1().await.map_err(retryable)?;
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await.map_err(retryable)?;
        Ok(Self::Http { sender, _driver: JoinSet::from_iter([driver]) })
    }

    /// Waits until the connection can take a request. Returns false if it has closed.
    pub(super) async fn is_ready(&mut self) -> bool {
        match self {
            Self::Grpc(client) => client.ready().await.is_ok(),
            Self::Http { sender, .. } => sender.ready().await.is_ok(),
        }
    }

    /// Sends `batches` as one export request. A partial success counts as a permanent error.
    pub(super) async fn export(
        &mut self,
        destination: &Destination,
        batches: &[RecordBatch],
    ) -> Result<(), ExportError> {
        let spans = spans::export_request(batches);
        let response = match self {
            Self::Grpc(client) => {
                let metadata = MetadataMap::from_headers(destination.headers.clone());
                let request = tonic::Request::from_parts(metadata, Default::default(), spans);
                let call = client.unary(request, destination.path.clone(), ProstCodec::default());
                call.await.map_err(CallError::from)?.into_inner()
            }
            Self::Http { sender, .. } => post(sender, destination, &spans).await?,
        };
        match response.partial_success {
            Some(partial) if partial.rejected_spans > 0 => {
                Err(ExportError::Permanent(partial.error_message.escape_debug().to_string()))
            }
            _ => Ok(()),
        }
    }
}

async fn post(
    sender: &mut http1::SendRequest<Full<Bytes>>,
    destination: &Destination,
    spans: &ExportTraceServiceRequest,
) -> Result<ExportTraceServiceResponse, ExportError> {
    let mut request = Request::post(destination.path.as_str())
        .header(CONTENT_TYPE, PROTOBUF)
        .header(HOST, destination.endpoint.host())
        .body(Full::from(spans.encode_to_vec()))
        .map_err(retryable)?;
    request.headers_mut().extend(destination.headers.clone());
    sender.ready().await.map_err(retryable)?;
    let (head, body) = sender.send_request(request).await.map_err(retryable)?.into_parts();
    if !head.status.is_success() {
        let mut error = CallError::Http(head.status).into();
        if let ExportError::Retryable { delay, .. } = &mut error {
            *delay = throttling::http_delay(&head.headers, SystemTime::now());
        }
        return Err(error);
    }
    let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await.map_err(retryable)?;
    // The status alone acknowledges the request, whatever the body holds.
    Ok(Message::decode(body.to_bytes()).unwrap_or_default())
}

impl From<CallError> for ExportError {
    /// A wrong token or address can be put right at the receiver, so only a bad request is permanent.
    fn from(error: CallError) -> Self {
        match error {
            CallError::Http(status) if status.is_success() => {
                retryable("it does not speak gRPC; for OTLP/HTTP add /v1/traces to the URL")
            }
            CallError::Http(StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE)
            | CallError::Grpc { status: Status::INVALID_ARGUMENT | Status::OUT_OF_RANGE, .. } => {
                Self::Permanent(format!("it answers {error}"))
            }
            CallError::Http(_) => retryable(format!("it answers {error}")),
            CallError::Grpc { status, ref details, .. } => {
                let cause = format!("it answers {error}");
                match (status, throttling::grpc_delay(details)) {
                    // Without a delay, this status says that the request is too large.
                    (Status::RESOURCE_EXHAUSTED, None) => Self::Permanent(cause),
                    (_, delay) => Self::Retryable { cause, delay },
                }
            }
            CallError::Transport(_) | CallError::TooLarge => retryable(error),
        }
    }
}

pub(super) fn retryable(cause: impl ToString) -> ExportError {
    ExportError::Retryable { cause: cause.to_string(), delay: None }
}
