//! The connection from a tap to its service.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use bytes::Bytes;
use h2::client::SendRequest;
use http::Uri;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

use super::keepalive::peer_freezes;
use super::pings::Probes;
use super::settings;
use crate::net::tls::Alpn;
use crate::tap::Tap;

/// Each incoming connection has its own `Upstream`, so the service sees as many connections as it
/// would without the tap.
pub(super) struct Upstream {
    pub(super) tap: Arc<Tap>,
    state: Mutex<State>,
    probes: Probes,
    /// Set once the service has sent a GOAWAY. The channel closes when this is dropped.
    goaway: (watch::Sender<bool>, watch::Receiver<bool>),
}

enum State {
    Closed,
    /// Connecting has its own task. Otherwise calls with short deadlines would each abort it.
    Opening(JoinSet<State>),
    Open(SendRequest<Bytes>),
    Failed {
        at: Instant,
        cause: String,
    },
}

impl State {
    fn open(
        tap: Arc<Tap>,
        handles: Weak<Upstream>,
        goaway: watch::Sender<bool>,
        probes: Probes,
    ) -> Self {
        // The caller's connection has one handle, and each open call another.
        let has_calls = move || handles.strong_count() > 1;
        let mut attempt = JoinSet::new();
        attempt.spawn(async move {
            match handshake(&tap, has_calls, &probes).await {
                Ok((sender, connection)) => {
                    tap.upstream_is_draining.store(false, Relaxed);
                    tokio::spawn(drive(connection, sender.clone(), tap, goaway));
                    Self::Open(sender)
                }
                Err(cause) => {
                    // This caller connected too late to get the GOAWAY of a draining service.
                    if tap.upstream_is_draining.load(Relaxed) {
                        goaway.send_replace(true);
                    }
                    Self::Failed { at: Instant::now(), cause: cause.to_string() }
                }
            }
        });
        Self::Opening(attempt)
    }

    /// Waits for the attempt that is under way, if any.
    async fn finish_opening(&mut self) {
        if let Self::Opening(attempt) = self {
            *self = attempt.join_next().await.and_then(Result::ok).unwrap_or(Self::Closed);
        }
    }
}

impl Upstream {
    /// Connects at once, so that the service's GOAWAY also reaches a caller that has made no call yet.
    pub(super) fn new(tap: Arc<Tap>, probes: Probes) -> Arc<Self> {
        Arc::new_cyclic(|handles| {
            let goaway = watch::channel(false);
            let state = State::open(tap.clone(), handles.clone(), goaway.0.clone(), probes.clone());
            Self { tap, state: Mutex::new(state), probes, goaway }
        })
    }

    /// Whether the service wants this caller to take a new connection, perhaps to another replica.
    pub(super) fn is_going_away(&self) -> bool {
        *self.goaway.1.borrow()
    }

    /// Waits until [`Self::is_going_away`].
    pub(super) async fn goaway(&self) {
        let _ = self.goaway.1.clone().wait_for(|is_going_away| *is_going_away).await;
    }

    /// Returns a handle for one call. Reconnects if the connection has closed or had a GOAWAY.
    pub(super) async fn sender(self: &Arc<Self>) -> Result<SendRequest<Bytes>, String> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        state.finish_opening().await;
        match &mut *state {
            State::Open(sender) => {
                // Only its clones make calls, so this handle never has to wait for a free stream.
                if let Poll::Ready(Ok(())) = readiness(sender) {
                    return Ok(sender.clone());
                }
            }
            // Calls that waited for one attempt share its failure.
            State::Failed { at, cause } if *at > asked => return Err(cause.clone()),
            State::Failed { .. } | State::Closed | State::Opening(_) => {}
        }
        let handles = Arc::downgrade(self);
        *state = State::open(self.tap.clone(), handles, self.goaway.0.clone(), self.probes.clone());
        state.finish_opening().await;
        match &*state {
            State::Open(sender) => Ok(sender.clone()),
            State::Failed { cause, .. } => Err(cause.clone()),
            State::Closed | State::Opening(_) => Err("connecting was broken off".into()),
        }
    }

    /// Gives a request the upstream's scheme and authority, if they differ from the caller's.
    pub(super) fn rewrite_uri(&self, uri: &mut Uri) {
        let upstream = &self.tap.config.upstream;
        let has_same_scheme = self.tap.config.listen_tls.is_some() == upstream.tls.is_some();
        if upstream.authority.is_none() && has_same_scheme {
            return;
        }
        let mut parts = uri.clone().into_parts();
        parts.authority = upstream.authority.clone().or(parts.authority);
        parts.scheme = Some(upstream.scheme());
        if let Ok(changed) = Uri::from_parts(parts) {
            *uri = changed;
        }
    }
}

/// Runs a connection to the service, and reports its GOAWAY.
async fn drive(
    connection: impl Future<Output = ()>,
    mut probe: SendRequest<Bytes>,
    tap: Arc<Tap>,
    goaway: watch::Sender<bool>,
) {
    let mut connection = pin!(connection);
    let is_open = tokio::select! {
        biased;
        () = &mut connection => false,
        // This needs no waker: only the connection, polled just before, can have read the frame.
        () = poll_fn(|_| if has_gone_away(&mut probe) { Poll::Ready(()) } else { Poll::Pending }) => true,
        () = goaway.closed() => true,
    };
    if has_gone_away(&mut probe) {
        tap.upstream_is_draining.store(true, Relaxed);
        goaway.send_replace(true);
    }
    // The probe is a handle too, which would keep the connection open.
    drop(probe);
    if is_open {
        connection.await;
    }
}

/// Whether `sender` can make a call right now.
fn readiness(sender: &mut SendRequest<Bytes>) -> Poll<Result<(), h2::Error>> {
    sender.poll_ready(&mut Context::from_waker(Waker::noop()))
}

/// h2 shows a GOAWAY only as the reason why no further call can be made.
fn has_gone_away(sender: &mut SendRequest<Bytes>) -> bool {
    matches!(readiness(sender), Poll::Ready(Err(error)) if error.is_go_away() && error.is_remote())
}

/// Connects to the service. Returns the handle for calls, and the future that runs the connection.
async fn handshake<F: Fn() -> bool>(
    tap: &Tap,
    has_calls: F,
    probes: &Probes,
) -> io::Result<(SendRequest<Bytes>, impl Future<Output = ()> + use<F>)> {
    let (sender, mut connection) = h2::client::Builder::new()
        .initial_window_size(settings::STREAM_WINDOW)
        .initial_connection_window_size(settings::CONNECTION_WINDOW)
        .max_frame_size(settings::MAX_FRAME)
        .max_header_list_size(settings::MAX_HEADER_LIST)
        .max_concurrent_reset_streams(settings::MAX_RESETS)
        .max_local_error_reset_streams(None)
        // Further calls wait until the service has stated its limit, so that it refuses none.
        .initial_max_send_streams(1)
        .enable_push(false)
        .handshake(tap.connect(Alpn::Http2).await?)
        .await
        .map_err(io::Error::other)?;
    let frozen = peer_freezes(connection.ping_pong(), has_calls, Some(probes.subscribe()));
    let running = async move {
        tokio::select! {
            biased;
            // The connection ends with its last handle. If it fails or is dropped, its calls fail.
            _ = connection => {}
            () = frozen => {}
        }
    };
    Ok((sender, running))
}
