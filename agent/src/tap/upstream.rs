//! The connection from a tap to its service.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use h2::client::SendRequest;
use http::Uri;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

use super::keepalive::peer_freezes;
use super::{Tap, settings};
use crate::config::TapConfig;
use crate::net::tls::Protocol;
use crate::net::{self, Socket};

/// As long as gRPC's clients try.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Each incoming connection has one of its own, so the service sees as many as without the tap.
pub(super) struct Upstream {
    pub(super) tap: Arc<Tap>,
    link: Mutex<Link>,
    /// Set once the service has sent a GOAWAY. The channel closes when this is dropped.
    dismissal: (watch::Sender<bool>, watch::Receiver<bool>),
}

enum Link {
    Unopened,
    /// A task of its own, or calls that give up sooner than connecting takes would all fail.
    Opening(JoinSet<Link>),
    Open(SendRequest<Bytes>),
    Failed {
        at: Instant,
        cause: String,
    },
}

impl Link {
    fn open(tap: Arc<Tap>, handles: Weak<Upstream>, dismissal: watch::Sender<bool>) -> Self {
        // The caller's connection has one handle, and each open call another.
        let has_calls = move || handles.strong_count() > 1;
        let mut attempt = JoinSet::new();
        attempt.spawn(async move {
            match async { handshake(tap.dial(Protocol::Http2).await?, has_calls).await }.await {
                Ok((sender, connection)) => {
                    tap.upstream_has_left.store(false, Relaxed);
                    tokio::spawn(drive(connection, sender.clone(), tap, dismissal));
                    Self::Open(sender)
                }
                Err(cause) => {
                    // This caller came too late for the GOAWAY of a service that is draining.
                    if tap.upstream_has_left.load(Relaxed) {
                        dismissal.send_replace(true);
                    }
                    Self::Failed { at: Instant::now(), cause: cause.to_string() }
                }
            }
        });
        Self::Opening(attempt)
    }

    /// Waits for the attempt that is under way, if any.
    async fn settle(&mut self) {
        if let Self::Opening(attempt) = self {
            *self = attempt.join_next().await.and_then(Result::ok).unwrap_or(Self::Unopened);
        }
    }
}

impl Upstream {
    /// Connects at once, so that the service's GOAWAY also reaches a caller that has made no call yet.
    pub(super) fn new(tap: Arc<Tap>) -> Arc<Self> {
        Arc::new_cyclic(|handles| {
            let dismissal = watch::channel(false);
            let link = Link::open(tap.clone(), handles.clone(), dismissal.0.clone());
            Self { tap, link: Mutex::new(link), dismissal }
        })
    }

    /// Whether the service wants this caller to take a new connection, perhaps to another replica.
    pub(super) fn is_dismissed(&self) -> bool {
        *self.dismissal.1.borrow()
    }

    /// Waits until [`Self::is_dismissed`].
    pub(super) async fn dismissal(&self) {
        let _ = self.dismissal.1.clone().wait_for(|is_dismissed| *is_dismissed).await;
    }

    /// A handle for one call. A connection that has closed or sent GOAWAY is replaced.
    pub(super) async fn sender(self: &Arc<Self>) -> Result<SendRequest<Bytes>, String> {
        let asked = Instant::now();
        let mut link = self.link.lock().await;
        link.settle().await;
        match &mut *link {
            Link::Open(sender) => {
                // Only clones send, so this handle never has to wait for a free stream.
                if let Poll::Ready(Ok(())) =
                    sender.poll_ready(&mut Context::from_waker(Waker::noop()))
                {
                    return Ok(sender.clone());
                }
            }
            // Calls that waited for one attempt share its failure.
            Link::Failed { at, cause } if *at > asked => return Err(cause.clone()),
            Link::Failed { .. } | Link::Unopened | Link::Opening(_) => {}
        }
        *link = Link::open(self.tap.clone(), Arc::downgrade(self), self.dismissal.0.clone());
        link.settle().await;
        match &*link {
            Link::Open(sender) => Ok(sender.clone()),
            Link::Failed { cause, .. } => Err(cause.clone()),
            Link::Unopened | Link::Opening(_) => Err("connecting was broken off".into()),
        }
    }

    /// Fits a request's scheme and authority to this leg, where it differs from the caller's.
    pub(super) fn readdress(&self, uri: &mut Uri) {
        let tap = &self.tap.config;
        if tap.authority.is_none() && tap.listen_tls.is_some() == tap.upstream_tls.is_some() {
            return;
        }
        let mut parts = uri.clone().into_parts();
        parts.authority = tap.authority.clone().or(parts.authority);
        parts.scheme = Some(tap.upstream_scheme());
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
    dismissal: watch::Sender<bool>,
) {
    // h2 shows a GOAWAY only as the reason why no further call can be made.
    let mut has_gone_away = move || {
        let readiness = probe.poll_ready(&mut Context::from_waker(Waker::noop()));
        matches!(readiness, Poll::Ready(Err(error)) if error.is_go_away() && error.is_remote())
    };
    let mut connection = pin!(connection);
    let is_open = tokio::select! {
        biased;
        () = &mut connection => false,
        // This needs no waker: only the connection, polled just before, can have read the frame.
        () = poll_fn(|_| if has_gone_away() { Poll::Ready(()) } else { Poll::Pending }) => true,
        () = dismissal.closed() => true,
    };
    if has_gone_away() {
        tap.upstream_has_left.store(true, Relaxed);
        dismissal.send_replace(true);
    }
    // The probe is a handle too, which would keep the connection open.
    drop(has_gone_away);
    if is_open {
        connection.await;
    }
}

/// The handle for calls, and the future that runs the connection.
pub(crate) async fn handshake(
    socket: Socket,
    has_calls: impl Fn() -> bool + Send + 'static,
) -> io::Result<(SendRequest<Bytes>, impl Future<Output = ()> + Send + 'static)> {
    let (sender, mut connection) = h2::client::Builder::new()
        .initial_window_size(settings::STREAM_WINDOW)
        .initial_connection_window_size(settings::CONNECTION_WINDOW)
        .max_frame_size(settings::MAX_FRAME)
        .max_header_list_size(settings::MAX_HEADER_LIST)
        .max_concurrent_reset_streams(settings::MAX_RESETS)
        .max_local_error_reset_streams(None)
        // More calls wait until the service has said how many it takes, or it might refuse them.
        .initial_max_send_streams(1)
        .enable_push(false)
        .handshake(socket)
        .await
        .map_err(io::Error::other)?;
    let frozen = peer_freezes(connection.ping_pong(), has_calls);
    let running = async move {
        tokio::select! {
            biased;
            // It ends with its last handle. Its errors reach the calls, and so does dropping it.
            _ = connection => {}
            () = frozen => {}
        }
    };
    Ok((sender, running))
}

pub(crate) async fn connect(tap: &TapConfig, protocol: Protocol) -> io::Result<Socket> {
    let attempt = async {
        let socket = net::connect(&tap.upstream).await?;
        match &tap.upstream_tls {
            Some(tls) => tls.connect(socket, protocol).await,
            None => Ok(socket),
        }
    };
    tokio::time::timeout(CONNECT_TIMEOUT, attempt).await?
}

impl Tap {
    /// Connects to the upstream, with one warning per outage.
    pub(super) async fn dial(&self, protocol: Protocol) -> io::Result<Socket> {
        let (address, callee) = (&self.config.upstream, &self.config.callee);
        let socket = connect(&self.config, protocol).await;
        if !self.upstream_is_down.swap(socket.is_err(), Relaxed)
            && let Err(cause) = &socket
        {
            (self.warn)(&format!(
                "cannot reach {callee} at {address}: {cause}; its calls fail until it is up"
            ));
        }
        socket
    }
}
