//! Serves a report to a browser on the same machine, and answers its questions.
//!
//! Any site that the user has open can make the browser send requests to loopback. The `Host` header
//! keeps out a site that points its own name there (DNS rebinding). No other site can read a response,
//! or post JSON, as nothing here grants that.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::header::{self, HeaderValue};
use http::uri::Authority;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use seffer_model_export::{Report, WhatIf};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 64;
/// The cookies of all other programs on loopback count towards this.
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 8 << 10;
const MAX_CHANGES: usize = 32;
/// The time in which the head of a request has to arrive, and then its body.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failed `accept`, which would otherwise spin while no file can be opened.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

struct Site {
    report: Report<'static>,
    page: Bytes,
    /// One question is worked out at a time.
    turn: Arc<Semaphore>,
}

/// Why a request gets no page.
struct Refusal(StatusCode, String);

/// Serves `page` and the answers of `report` until the future is dropped.
pub(super) async fn serve(
    listener: std::net::TcpListener,
    report: Report<'static>,
    page: String,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let site = Arc::new(Site { report, page: page.into(), turn: Arc::new(Semaphore::new(1)) });
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let site = site.clone();
        let service = service_fn(move |request| site.clone().respond(request));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            let _ = connection.await;
            drop(permit);
        });
    }
    Ok(())
}

impl Site {
    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let (status, content_type, body) = match self.html(request).await {
            Ok(html) => (StatusCode::OK, "text/html; charset=utf-8", html),
            Err(Refusal(status, reason)) => (status, "text/plain; charset=utf-8", reason.into()),
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::X_FRAME_OPTIONS, "DENY"),
        ];
        let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(headers);
        Ok(response)
    }

    async fn html(self: Arc<Self>, request: Request<Incoming>) -> Result<Bytes, Refusal> {
        check_host(&request)?;
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/") => Ok(self.page.clone()),
            (&Method::POST, Report::ANSWER_PATH) => {
                let what_if = read_question(request).await?;
                // A question whose browser no longer waits is dropped here, before any work.
                let turn = self.turn.clone().acquire_owned().await;
                let answer = spawn_blocking(move || {
                    let _turn = turn;
                    self.report.answer(what_if)
                });
                let failed = |error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error);
                Ok(answer.await.map_err(failed)?.into())
            }
            _ => Err(Refusal::new(StatusCode::NOT_FOUND, "the report is at /")),
        }
    }
}

impl Refusal {
    fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self(status, reason.to_string())
    }
}

/// The port is not checked, so that a tunnel may use another.
fn check_host(request: &Request<Incoming>) -> Result<(), Refusal> {
    let host = request.headers().get(header::HOST).map_or(&[][..], HeaderValue::as_bytes);
    let is_loopback = Authority::try_from(host).is_ok_and(|authority| {
        LOOPBACK_NAMES.iter().any(|name| authority.host().eq_ignore_ascii_case(name))
    });
    if !is_loopback {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "open it as 127.0.0.1 or localhost"));
    }
    let origin = request.headers().get(header::ORIGIN);
    if origin.is_some_and(|origin| origin.as_bytes().strip_prefix(b"http://") != Some(host)) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "only the report's own page may ask"));
    }
    Ok(())
}

async fn read_question(request: Request<Incoming>) -> Result<WhatIf, Refusal> {
    if request.headers().get(header::CONTENT_TYPE).is_none_or(|it| it != "application/json") {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send application/json"));
    }
    let too_large = || {
        let reason =
            format!("a question may have {MAX_CHANGES} changes and {MAX_BODY_BYTES} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    };
    let body = Limited::new(request.into_body(), MAX_BODY_BYTES).collect();
    let body = match timeout(READ_TIMEOUT, body).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => return Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(elapsed) => return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, elapsed)),
    };
    let what_if: WhatIf = serde_json::from_slice(&body)
        .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?;
    if what_if.changes() > MAX_CHANGES { Err(too_large()) } else { Ok(what_if) }
}
