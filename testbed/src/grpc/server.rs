//! Answers calls of any method.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response};
use seffer_agent::Acceptor;
use seffer_proto::Status;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{WINDOW, take_message};
use crate::serving::{MAX_REQUEST, accept_all, sleep_precisely};

/// A service's reply to a request.
#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) status: Status,
    pub(crate) body: Bytes,
    /// The time from the end of the request until the reply is sent.
    pub(crate) delay: Duration,
}

pub(crate) trait Service: Send + Sync + 'static {
    /// Whether both sides of `method` are streams. Each message is then answered as it comes.
    fn is_bidirectional(&self, method: &str) -> bool;

    fn reply(&self, method: &str, messages: &[Bytes]) -> Reply;
}

/// Serves until the future is dropped, which ends all its calls.
pub(crate) async fn serve(acceptor: Acceptor, service: Arc<impl Service>) {
    accept_all(acceptor, move |socket| {
        let service = service.clone();
        async move {
            let mut builder = h2::server::Builder::new();
            builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
            let mut connection = builder.handshake(socket).await.ok()?;
            let mut calls = JoinSet::new();
            while let Some(Ok((request, respond))) = connection.accept().await {
                while calls.try_join_next().is_some() {}
                let responder = Responder { respond, stream: None };
                calls.spawn(serve_call(request, responder, service.clone()));
            }
            Some(())
        }
    })
    .await;
}

async fn serve_call(
    request: Request<RecvStream>,
    mut responder: Responder,
    service: Arc<impl Service>,
) -> Result<(), h2::Error> {
    let (head, mut body) = request.into_parts();
    let method = head.uri.path().trim_start_matches('/');
    let is_bidirectional = service.is_bidirectional(method);
    let mut unanswered = BytesMut::new();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        if unanswered.len() + data.len() > MAX_REQUEST {
            return responder.end(Status::RESOURCE_EXHAUSTED);
        }
        unanswered.extend_from_slice(&data);
        while is_bidirectional && let Some(message) = take_message(&mut unanswered) {
            let status = responder.send(|| service.reply(method, &[message])).await?;
            if !status.is_ok() {
                return responder.end(status);
            }
        }
    }
    if is_bidirectional {
        return responder.end(Status::OK);
    }
    let messages: Vec<_> = std::iter::from_fn(|| take_message(&mut unanswered)).collect();
    let status = responder.send(|| service.reply(method, &messages)).await?;
    responder.end(status)
}

/// The sending side of a call.
struct Responder {
    respond: SendResponse<Bytes>,
    /// The stream exists once the headers are sent.
    stream: Option<SendStream<Bytes>>,
}

impl Responder {
    /// Sends the messages of a reply once its delay is over, and returns its status. The time that
    /// it takes to make the reply is part of the delay.
    async fn send(&mut self, reply: impl FnOnce() -> Reply) -> Result<Status, h2::Error> {
        let began = Instant::now();
        let Reply { status, body, delay } = reply();
        sleep_precisely(began, delay).await;
        if status.is_ok() {
            let stream = match self.stream.take() {
                Some(stream) => stream,
                None => self.respond.send_response(response(HeaderMap::new()), false)?,
            };
            self.stream.insert(stream).send_data(body, false)?;
        }
        Ok(status)
    }

    fn end(mut self, status: Status) -> Result<(), h2::Error> {
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", status.0.into());
        match self.stream {
            Some(mut stream) => stream.send_trailers(trailers),
            None => self.respond.send_response(response(trailers), true).map(drop),
        }
    }
}

fn response(mut headers: HeaderMap) -> Response<()> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    let mut response = Response::new(());
    *response.headers_mut() = headers;
    response
}
