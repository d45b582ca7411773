//! Makes calls in HTTP/1.1, each on a connection that no other call is using.

use std::io;
use std::sync::Mutex;

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use seffer_agent::Endpoint;
use seffer_proto::{NativeStatus, Status};

use super::Request;
use crate::channel::CallResult;
use crate::lock;

/// An error's message is the start of its body.
const MAX_MESSAGE_BYTES: usize = 200;

type Sender = SendRequest<Full<Bytes>>;

/// The connections to one service.
pub(crate) struct Pool {
    endpoint: Endpoint,
    idle: Mutex<Vec<Sender>>,
}

impl Pool {
    pub(crate) async fn connect(endpoint: &Endpoint) -> io::Result<Self> {
        let first = open(endpoint).await?;
        Ok(Self { endpoint: endpoint.clone(), idle: Mutex::new(vec![first]) })
    }

    /// Sends the request that is written in `bytes`, and reads the reply to its end.
    pub(crate) async fn exchange(
        &self,
        metadata: &HeaderMap,
        bytes: Bytes,
    ) -> io::Result<CallResult> {
        let mut request = self
            .complete(&bytes, metadata)
            .ok_or_else(|| io::Error::other("the request is invalid"))?;
        let (sender, reply) = loop {
            let reused = lock(&self.idle).pop();
            let is_reused = reused.is_some();
            let mut sender = match reused {
                Some(sender) => sender,
                None => open(&self.endpoint).await?,
            };
            // The service may have closed an idle connection. The request then comes back unsent.
            let _ = sender.ready().await;
            match sender.try_send_request(request).await {
                Ok(reply) => break (sender, reply),
                Err(mut error) => match error.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(io::Error::other(error.into_error())),
                },
            }
        };
        let (head, mut body) = reply.into_parts();
        let mut start = Vec::new();
        while let Some(frame) = body.frame().await.transpose().map_err(io::Error::other)? {
            start.extend(
                frame.data_ref().into_iter().flatten().take(MAX_MESSAGE_BYTES - start.len()),
            );
        }
        lock(&self.idle).push(sender);
        let status = Status::from(NativeStatus::Http(head.status.as_u16()));
        // Control characters could steer the terminal on which the message is printed.
        let said = String::from_utf8_lossy(&start).replace(char::is_control, " ");
        let message = if status.is_ok() {
            String::new()
        } else {
            format!("{} (HTTP status {})", said.trim(), head.status.as_u16())
        };
        Ok(CallResult::new(status, message.trim()))
    }

    fn complete(&self, bytes: &Bytes, metadata: &HeaderMap) -> Option<http::Request<Full<Bytes>>> {
        let Request { method, target, content_type, body } = Request::from_bytes(bytes)?;
        let mut request = http::Request::builder()
            .method(&*method)
            .uri(target)
            .header(HOST, self.endpoint.host());
        if let Some(content_type) = content_type {
            request = request.header(CONTENT_TYPE, content_type);
        }
        request.headers_mut()?.extend(metadata.clone());
        request.body(Full::new(body)).ok()
    }
}

async fn open(endpoint: &Endpoint) -> io::Result<Sender> {
    let socket = TokioIo::new(endpoint.connect_for_http1().await?);
    let (sender, connection) = http1::handshake(socket).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender)
}
