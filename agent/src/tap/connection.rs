//! Accepts connections, and the calls on them.

use std::io::{self, Cursor};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::authority::AuthorityRewriter;
use super::keepalive::peer_freezes;
use super::relay::relay;
use super::upstream::Upstream;
use super::{Phase, Tap, settings};
use crate::net::tls::Protocol;
use crate::net::{Acceptor, Socket};

/// What every HTTP/2 client sends first.
const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The pause after a failed `accept`, which would otherwise spin while no file can be opened.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Serves a tap until its last phase is over and its connections have ended. Dropping this future
/// cuts the connections.
pub(crate) async fn listen(tap: Arc<Tap>, acceptor: Acceptor, mut phase: watch::Receiver<Phase>) {
    let mut connections = JoinSet::new();
    let mut is_failing = false;
    loop {
        let accepted = tokio::select! {
            accepted = acceptor.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            () = tap.shutdown(&mut phase) => break,
        };
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok(handshake) => drop(connections.spawn(serve(tap.clone(), handshake, phase.clone()))),
            Err(_) if was_failing => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
            Err(cause) => {
                (tap.warn)(&format!("cannot accept a connection on {}: {cause}", tap.config.listen))
            }
        }
    }
    drop(acceptor);
    while connections.join_next().await.is_some() {}
}

impl Tap {
    /// Counts a failed TLS handshake, and warns of the first. A port probe, which only hangs up,
    /// gives another kind of error and does not count.
    fn note_failed_handshake(&self, cause: &io::Error) {
        if cause.kind() == io::ErrorKind::InvalidData {
            self.recorder.count(self.number, |counts| &mut counts.failed_handshakes);
            let callee = &self.config.callee;
            let warn = || (self.warn)(&format!("TLS with a caller of {callee} failed: {cause}"));
            self.handshake_warning.call_once(warn);
        }
    }

    /// Waits until this tap is to take no new calls.
    async fn shutdown(&self, phase: &mut watch::Receiver<Phase>) {
        let _ = phase.wait_for(|phase| *phase > self.last_phase).await;
    }
}

/// Serves one connection. Anything but HTTP/2 is forwarded as it is, and is not recorded.
/// Errors are not reported, because the peer sees its connection close.
async fn serve(
    tap: Arc<Tap>,
    handshake: impl Future<Output = io::Result<Socket>>,
    phase: watch::Receiver<Phase>,
) -> io::Result<()> {
    let socket = handshake.await.inspect_err(|cause| tap.note_failed_handshake(cause))?;
    let (mut reader, writer) = tokio::io::split(socket);
    let opening = read_opening(&mut reader).await?;
    if opening.is_empty() {
        return Ok(());
    }
    let is_http2 = opening == PREFACE;
    let reader = AuthorityRewriter::new(reader, is_http2 && tap.config.listen.path().is_some());
    let mut socket = tokio::io::join(Cursor::new(opening).chain(reader), writer);
    if is_http2 {
        return serve_http2(tap, socket, phase).await.map_err(io::Error::other);
    }
    tap.recorder.count(tap.number, |counts| &mut counts.unrecorded_connections);
    tokio::io::copy_bidirectional(&mut socket, &mut tap.connect(Protocol::Other).await?).await?;
    Ok(())
}

/// Reads until the bytes are the preface or cannot become it.
async fn read_opening(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut buffer = [0; PREFACE.len()];
    let mut filled = 0;
    while filled < buffer.len() && PREFACE.starts_with(&buffer[..filled]) {
        match reader.read(&mut buffer[filled..]).await? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(buffer[..filled].to_vec())
}

async fn serve_http2(
    tap: Arc<Tap>,
    socket: impl AsyncRead + AsyncWrite + Unpin,
    mut phase: watch::Receiver<Phase>,
) -> Result<(), h2::Error> {
    let mut connection = h2::server::Builder::new()
        .initial_window_size(settings::STREAM_WINDOW)
        .initial_connection_window_size(settings::CONNECTION_WINDOW)
        .max_frame_size(settings::MAX_FRAME)
        .max_header_list_size(settings::MAX_HEADER_LIST)
        .max_concurrent_reset_streams(settings::MAX_RESETS)
        .max_pending_accept_reset_streams(settings::MAX_RESETS)
        .max_local_error_reset_streams(None)
        .handshake(socket)
        .await?;
    let upstream = Upstream::new(tap.clone());
    // This function holds one reference, and each open call another.
    let has_calls = || Arc::strong_count(&upstream) > 1;
    let mut frozen = pin!(peer_freezes(connection.ping_pong(), has_calls));
    let mut shutdown = pin!(async {
        tokio::select! {
            () = tap.shutdown(&mut phase) => {}
            () = upstream.goaway() => {}
        }
    });
    let mut is_shutting_down = false;
    loop {
        tokio::select! {
            biased;
            accepted = connection.accept() => {
                let Some((request, respond)) = accepted.transpose()? else { return Ok(()) };
                tokio::spawn(relay(upstream.clone(), request, respond));
            }
            () = &mut shutdown, if !is_shutting_down => {
                is_shutting_down = true;
                connection.graceful_shutdown();
            }
            () = &mut frozen => return Ok(()),
        }
    }
}
