//! tonic's gRPC client on one of our sockets, for the calls that the agent itself makes.
//!
//! tonic's own `Channel` does not fit. It reconnects unnoticed, although the exporter must start
//! each connection with its declarations, and it does not limit the total size of a streamed reply.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use seffer_proto::Status;
use tonic::body::Body;
use tonic::codec::CompressionEncoding;

use super::Socket;

pub(crate) type Client = tonic::client::Grpc<Transport>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CallError {
    /// The connection or the stream broke.
    #[error("{0}")]
    Transport(String),
    /// The server sent an HTTP response that is not gRPC.
    #[error("{0}")]
    Http(StatusCode),
    #[error("its reply is too large")]
    TooLarge,
    #[error("{status}: {}", message.escape_debug())]
    Grpc { status: Status, message: String, details: Vec<u8> },
}

/// One HTTP/2 connection, which closes when this and its open calls are dropped.
pub(crate) struct Transport {
    sender: http2::SendRequest<Body>,
    max_reply_bytes: usize,
}

/// Starts a client on `socket`. All messages of one reply may have `max_reply_bytes` together.
pub(crate) async fn handshake(
    socket: Socket,
    origin: &str,
    max_reply_bytes: usize,
) -> Result<Client, CallError> {
    let origin = origin.parse().map_err(CallError::transport)?;
    let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(socket));
    let (sender, connection) = handshake.await.map_err(CallError::transport)?;
    tokio::spawn(connection);
    let client = Client::with_origin(Transport { sender, max_reply_bytes }, origin);
    Ok(client
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(max_reply_bytes))
}

impl tower::Service<Request<Body>> for Transport {
    type Response = Response<Body>;
    type Error = CallError;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, CallError>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), CallError>> {
        self.sender.poll_ready(cx).map_err(CallError::transport)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let response = self.sender.send_request(request);
        let max_bytes = self.max_reply_bytes;
        Box::pin(async move {
            let (mut head, body) = response.await.map_err(CallError::transport)?.into_parts();
            let is_grpc = |media_type: &[u8]| media_type.starts_with(b"application/grpc");
            if !head.status.is_success()
                || head.headers.get(CONTENT_TYPE).is_some_and(|value| !is_grpc(value.as_bytes()))
            {
                return Err(CallError::Http(head.status));
            }
            remove_invalid_details(&mut head.headers);
            let body = Limited::new(body, max_bytes).map_frame(|mut frame| {
                if let Some(trailers) = frame.trailers_mut() {
                    remove_invalid_details(trailers);
                }
                frame
            });
            Ok(Response::from_parts(head, Body::new(body)))
        })
    }
}

/// tonic panics on status details that are not valid base64.
fn remove_invalid_details(headers: &mut HeaderMap) {
    let is_base64 = |text| STANDARD.decode(text).is_ok() || STANDARD_NO_PAD.decode(text).is_ok();
    if !headers.get(tonic::Status::GRPC_STATUS_DETAILS).is_none_or(is_base64) {
        headers.remove(tonic::Status::GRPC_STATUS_DETAILS);
    }
}

impl CallError {
    pub(crate) fn transport(cause: impl ToString) -> Self {
        Self::Transport(cause.to_string())
    }
}

impl From<tonic::Status> for CallError {
    /// tonic reports a local error as a status too, and keeps the error as that status's source.
    fn from(failure: tonic::Status) -> Self {
        let message = failure.message().to_owned();
        match failure.source() {
            None => Self::Grpc {
                status: Status(failure.code() as u32),
                message,
                details: failure.details().to_vec(),
            },
            Some(cause) if cause.is::<LengthLimitError>() => Self::TooLarge,
            Some(cause) => cause.downcast_ref().cloned().unwrap_or(Self::Transport(message)),
        }
    }
}
