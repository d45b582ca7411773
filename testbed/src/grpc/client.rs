//! Makes calls on one connection, and reconnects when that is lost.

use std::io;

use bytes::Bytes;
use h2::client::SendRequest;
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, Request, StatusCode, Version};
use percent_encoding::percent_decode;
use seffer_agent::Endpoint;
use seffer_proto::Status;
use tokio::sync::Mutex;

use super::WINDOW;
use crate::Error;
use crate::channel::{CallResult, RequestHead};

/// A connection to a service.
pub(crate) struct Connection {
    endpoint: Endpoint,
    sender: Mutex<SendRequest<Bytes>>,
}

pub(crate) fn head(endpoint: &Endpoint, method: &str) -> Result<RequestHead, Error> {
    let uri = format!("{}/{method}", endpoint.origin());
    let head = Request::post(&uri).version(Version::HTTP_2);
    let head = head.header(CONTENT_TYPE, "application/grpc").header(TE, "trailers").body(());
    head.map_err(|_| Error::Other(format!("`{uri}` is no valid URI")))
}

impl Connection {
    pub(crate) async fn open(endpoint: &Endpoint) -> io::Result<Self> {
        Ok(Self { endpoint: endpoint.clone(), sender: Mutex::new(handshake(endpoint).await?) })
    }

    /// Sends all of `body`, and reads the reply to its end.
    pub(crate) async fn exchange(&self, head: &RequestHead, body: Bytes) -> io::Result<CallResult> {
        let (response, mut stream) = {
            let mut sender = self.sender.lock().await;
            if std::future::poll_fn(|context| sender.poll_ready(context)).await.is_err() {
                *sender = handshake(&self.endpoint).await?;
            }
            sender.send_request(head.clone(), false).map_err(io::Error::other)?
        };
        // Sending fails if the service has ended the call already, and then its reply tells why.
        let _ = stream.send_data(body, true);
        let (reply, mut body) = response.await.map_err(io::Error::other)?.into_parts();
        if let Some(result) = stated_result(&reply.headers) {
            return Ok(result);
        }
        if reply.status != StatusCode::OK {
            let status = Status::of_http(reply.status.as_u16());
            return Ok(CallResult::new(status, format!("HTTP status {}", reply.status)));
        }
        while let Some(data) = body.data().await {
            let _ = body.flow_control().release_capacity(data.map_err(io::Error::other)?.len());
        }
        let trailers = body.trailers().await.map_err(io::Error::other)?;
        let missing = || CallResult::new(Status::UNKNOWN, "the reply has no gRPC status");
        Ok(trailers.as_ref().and_then(stated_result).unwrap_or_else(missing))
    }
}

/// Reads the status that the service has sent, if these headers or trailers have one.
fn stated_result(headers: &HeaderMap) -> Option<CallResult> {
    let status = Status(headers.get("grpc-status")?.to_str().ok()?.parse().ok()?);
    let message = match headers.get("grpc-message") {
        Some(message) if !status.is_ok() => message.as_bytes(),
        _ => b"",
    };
    // Control characters could steer the terminal on which the message is printed.
    let message = percent_decode(message).decode_utf8_lossy().replace(char::is_control, " ");
    Some(CallResult::new(status, message))
}

/// Connects, and waits for the answer to a ping, which proves that the service speaks HTTP/2.
async fn handshake(endpoint: &Endpoint) -> io::Result<SendRequest<Bytes>> {
    let no_grpc =
        |cause| io::Error::other(format!("it does not speak gRPC, or needs TLS ({cause})"));
    let mut builder = h2::client::Builder::new();
    builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
    let handshake = builder.enable_push(false).handshake(endpoint.connect().await?);
    let (sender, mut connection) = handshake.await.map_err(no_grpc)?;
    let mut pings = connection.ping_pong().expect("the first request for pings is granted");
    tokio::spawn(connection);
    pings.ping(h2::Ping::opaque()).await.map_err(no_grpc)?;
    Ok(sender)
}
