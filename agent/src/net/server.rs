//! A small server for HTTP/1 and HTTP/2, for the collector and for metrics.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tonic::body::Body;

use super::{Acceptor, Socket};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failed `accept`, which would otherwise spin while no file can be opened.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves any number of listening sockets. Dropping it closes them and their connections at once.
#[derive(Default)]
pub(crate) struct Server {
    listeners: JoinSet<()>,
    stopping: watch::Sender<()>,
    pub(crate) addresses: Vec<String>,
}

impl Server {
    /// Answers each request that arrives at `acceptor` with `handler`.
    pub(crate) fn serve<F>(
        &mut self,
        acceptor: Acceptor,
        handler: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.addresses.push(acceptor.address().to_owned());
        let mut stopping = self.stopping.subscribe();
        self.listeners.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let accepted = tokio::select! {
                    accepted = acceptor.accept() => accepted,
                    Some(_) = connections.join_next() => continue,
                    _ = stopping.changed() => break,
                };
                let Ok(handshake) = accepted else {
                    sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                };
                connections.spawn(serve_connection(handshake, handler.clone(), stopping.clone()));
            }
            drop(acceptor);
            connections.join_all().await;
        });
    }

    /// Takes no more requests, and waits at most `grace` for the open ones.
    pub(crate) async fn stop(mut self, grace: Duration) {
        self.stopping.send_replace(());
        let _ = timeout(grace, async { while self.listeners.join_next().await.is_some() {} }).await;
    }
}

async fn serve_connection<F: Future<Output = Response<Body>> + Send + 'static>(
    handshake: impl Future<Output = io::Result<Socket>>,
    handler: impl Fn(Request<Incoming>) -> F,
    mut stopping: watch::Receiver<()>,
) {
    let Ok(Ok(socket)) = timeout(HANDSHAKE_TIMEOUT, handshake).await else { return };
    let service = service_fn(move |request| {
        let response = handler(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let builder = Builder::new(TokioExecutor::new());
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

pub(crate) fn response(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<bytes::Bytes>,
) -> Response<Body> {
    let mut response = Response::new(Body::new(Full::new(body.into())));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn text(status: StatusCode, line: &str) -> Response<Body> {
    response(status, "text/plain; charset=utf-8", format!("{line}\n"))
}
