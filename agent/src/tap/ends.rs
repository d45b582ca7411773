//! Opens the two ends of a tap: the TLS towards the caller, and the connection to the service.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::timeout;

use super::Tap;
use crate::config::TapConfig;
use crate::net::Socket;
use crate::net::tls::{Alpn, ClientHello, HTTP_1, HTTP_2};

/// gRPC's own clients try for as long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a service gets to show that it speaks HTTP/2.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

impl Tap {
    /// Connects to the upstream, with its TLS.
    pub(super) async fn connect(&self, alpn: Alpn) -> io::Result<Socket> {
        self.connect_with(self.config.upstream.connect_for(alpn)).await
    }

    /// Runs an `attempt` to reach the upstream, with a time limit and one warning per outage.
    pub(super) async fn connect_with(
        &self,
        attempt: impl Future<Output = io::Result<Socket>>,
    ) -> io::Result<Socket> {
        let TapConfig { upstream, callee, .. } = &self.config;
        let socket =
            timeout(CONNECT_TIMEOUT, attempt).await.unwrap_or_else(|late| Err(late.into()));
        if !self.upstream_is_down.swap(socket.is_err(), Relaxed)
            && let Err(cause) = &socket
        {
            (self.warn)(&format!(
                "cannot reach {callee} at {upstream}: {cause}; its calls fail until it is up"
            ));
        }
        socket
    }

    /// Ends the caller's TLS, if the tap has a certificate, and offers it these protocols by ALPN.
    pub(super) async fn accept_tls(
        &self,
        caller: Socket,
        protocols: &[&[u8]],
    ) -> io::Result<Socket> {
        let Some(tls) = &self.config.listen_tls else { return Ok(caller) };
        let accepted = async { ClientHello::read(caller).await?.accept(tls, protocols).await };
        accepted.await.inspect_err(|cause| self.note_failed_handshake(cause))
    }

    /// Works like [`Self::accept_tls`]. A tap does not translate between the versions of HTTP, so a
    /// caller that can speak both gets HTTP/2 only if the service speaks that too.
    pub(super) async fn accept_tls_for_http(&self, caller: Socket) -> io::Result<Socket> {
        let Some(tls) = &self.config.listen_tls else { return Ok(caller) };
        let accepted = async {
            let hello = ClientHello::read(caller).await?;
            let has_choice = hello.offers(HTTP_1) && hello.offers(HTTP_2);
            if has_choice && self.records_http() && !self.service_speaks_http2().await {
                hello.accept(tls, &[HTTP_1]).await
            } else {
                hello.accept(tls, &[HTTP_2, HTTP_1]).await
            }
        };
        accepted.await.inspect_err(|cause| self.note_failed_handshake(cause))
    }

    /// Counts a failed TLS handshake, and warns of the first. A port probe, which only hangs up,
    /// gives another kind of error and does not count.
    pub(super) fn note_failed_handshake(&self, cause: &io::Error) {
        if cause.kind() == io::ErrorKind::InvalidData {
            self.recorder.count(self.number, |counts| &mut counts.failed_handshakes);
            let callee = &self.config.callee;
            let warn = || (self.warn)(&format!("TLS with a caller of {callee} failed: {cause}"));
            self.handshake_warning.call_once(warn);
        }
    }

    /// Asks the service once, by a ping. While it is down, the answer is no.
    async fn service_speaks_http2(&self) -> bool {
        let upstream = &self.config.upstream;
        let probe = async || {
            let socket = self.connect_with(upstream.connect_without_tls()).await?;
            let answer =
                async { answers_ping(upstream.start_tls(socket, Alpn::Http2).await.ok()?).await };
            io::Result::Ok(matches!(timeout(PROBE_TIMEOUT, answer).await, Ok(Some(()))))
        };
        matches!(self.speaks_http2.get_or_try_init(probe).await, Ok(true))
    }
}

async fn answers_ping(socket: Socket) -> Option<()> {
    let (_sender, mut connection) = h2::client::handshake(socket).await.ok()?;
    let mut pings = connection.ping_pong()?;
    tokio::select! {
        _ = connection => None,
        pong = pings.ping(h2::Ping::opaque()) => pong.ok().map(drop),
    }
}
