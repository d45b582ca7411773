//! Makes calls on one connection, and reconnects when that is lost.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, Request, StatusCode, Version};
use percent_encoding::percent_decode;
use seffer_agent::Endpoint;
use seffer_proto::Status;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::WINDOW;
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The URI and headers that all calls of one method share.
pub(crate) type RequestHead = Request<()>;

/// How a call ended.
#[derive(Clone, Debug)]
pub(crate) struct CallResult {
    pub(crate) status: Status,
    /// What the service said about an error, or what went wrong on the way.
    pub(crate) message: String,
    /// Whether the time was up before the service had answered.
    pub(crate) timed_out: bool,
}

/// A connection to a service.
pub(crate) struct Channel {
    pub(crate) endpoint: Endpoint,
    sender: Mutex<SendRequest<Bytes>>,
}

impl CallResult {
    fn new(status: Status, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), timed_out: false }
    }

    /// Reads the status that the service has sent, if these headers or trailers have one.
    fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let status = Status(headers.get("grpc-status")?.to_str().ok()?.parse().ok()?);
        let message = match headers.get("grpc-message") {
            Some(message) if !status.is_ok() => message.as_bytes(),
            _ => b"",
        };
        // Control characters could steer the terminal on which the message is printed.
        let message = percent_decode(message).decode_utf8_lossy().replace(char::is_control, " ");
        Some(Self { status, message, timed_out: false })
    }
}

impl Channel {
    pub(crate) async fn connect(endpoint: &Endpoint) -> Result<Self, Error> {
        let sender = handshake(endpoint).await;
        let sender = sender.map_err(|cause| Error::Unreachable(endpoint.to_string(), cause))?;
        Ok(Self { endpoint: endpoint.clone(), sender: Mutex::new(sender) })
    }

    pub(crate) fn head(&self, method: &str, metadata: &HeaderMap) -> Result<RequestHead, Error> {
        let uri = format!("{}/{method}", self.endpoint.origin());
        let mut head = Request::post(&uri).version(Version::HTTP_2);
        for (name, value) in metadata {
            head = head.header(name, value);
        }
        let head = head.header(CONTENT_TYPE, "application/grpc").header(TE, "trailers").body(());
        head.map_err(|_| Error::Other(format!("`{uri}` is no valid URI")))
    }

    /// Sends all of `body` and reads the reply to its end, within the time `limit`.
    pub(crate) async fn call(
        &self,
        head: &RequestHead,
        body: Bytes,
        limit: Duration,
    ) -> CallResult {
        let Ok(result) = timeout(limit, self.exchange(head, body)).await else {
            let message = "no answer in time".to_owned();
            return CallResult { status: Status::DEADLINE_EXCEEDED, message, timed_out: true };
        };
        result.unwrap_or_else(|cause| CallResult::new(Status::UNAVAILABLE, cause))
    }

    async fn exchange(&self, head: &RequestHead, body: Bytes) -> io::Result<CallResult> {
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
        if let Some(result) = CallResult::from_headers(&reply.headers) {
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
        Ok(trailers.as_ref().and_then(CallResult::from_headers).unwrap_or_else(missing))
    }
}

/// Connects, and waits for the answer to a ping, which proves that the service speaks HTTP/2.
async fn handshake(endpoint: &Endpoint) -> io::Result<SendRequest<Bytes>> {
    let no_grpc =
        |cause| io::Error::other(format!("it does not speak gRPC, or needs TLS ({cause})"));
    let connect = async {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let handshake = builder.enable_push(false).handshake(endpoint.connect().await?);
        let (sender, mut connection) = handshake.await.map_err(no_grpc)?;
        let mut pings = connection.ping_pong().expect("the first request for pings is granted");
        tokio::spawn(connection);
        pings.ping(h2::Ping::opaque()).await.map_err(no_grpc)?;
        Ok(sender)
    };
    let connected = timeout(CONNECT_TIMEOUT, connect).await;
    connected.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "no answer in 10 s"))?
}
