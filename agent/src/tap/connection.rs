//! Accepts connections, and the calls on them.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::authority::Mended;
use super::keepalive::peer_freezes;
use super::relay::relay;
use super::upstream::Upstream;
use super::{Phase, Tap, settings};
use crate::net::tls::Protocol;
use crate::net::{Listener, Socket};

/// What every HTTP/2 client sends first.
const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The pause after a failed `accept`, which would otherwise spin while no file can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves a tap until its last phase is over and its connections have ended. Dropping cuts them.
pub(crate) async fn listen(tap: Arc<Tap>, listener: Listener, mut phase: watch::Receiver<Phase>) {
    let mut connections = JoinSet::new();
    let mut failing = false;
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            () = tap.retirement(&mut phase) => break,
        };
        let was_failing = std::mem::replace(&mut failing, accepted.is_err());
        match accepted {
            Ok(socket) => drop(connections.spawn(serve(tap.clone(), socket, phase.clone()))),
            Err(_) if was_failing => tokio::time::sleep(ACCEPT_PAUSE).await,
            Err(cause) => {
                (tap.warn)(&format!("cannot accept a connection on {}: {cause}", tap.config.listen))
            }
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

impl Tap {
    /// Shakes hands if the tap listens with TLS. The first failure gets a warning.
    async fn secure(&self, socket: Socket) -> io::Result<Socket> {
        let Some(tls) = &self.config.listen_tls else { return Ok(socket) };
        tls.accept(socket).await.inspect_err(|cause| {
            // A probe of the port just hangs up.
            if cause.kind() == io::ErrorKind::InvalidData {
                self.recorder.count(self.number, |counts| &mut counts.refused);
                let callee = &self.config.callee;
                let warn =
                    || (self.warn)(&format!("TLS with a caller of {callee} failed: {cause}"));
                self.handshake_failed.call_once(warn);
            }
        })
    }

    /// Waits until this tap is to take no new calls.
    async fn retirement(&self, phase: &mut watch::Receiver<Phase>) {
        let _ = phase.wait_for(|phase| *phase > self.last_phase).await;
    }
}

/// An error here is the peer's to notice: its connection closes.
async fn serve(tap: Arc<Tap>, socket: Socket, phase: watch::Receiver<Phase>) -> io::Result<()> {
    let (mut reader, writer) = tokio::io::split(tap.secure(socket).await?);
    let opening = read_opening(&mut reader).await?;
    let (is_http2, is_silent) = (opening == PREFACE, opening.is_empty());
    let reader = Mended::new(reader, is_http2 && tap.config.listen.path().is_some());
    let mut socket = tokio::io::join(Cursor::new(opening).chain(reader), writer);
    if is_http2 {
        serve_http2(tap, socket, phase).await.map_err(io::Error::other)?;
    } else if !is_silent {
        tap.recorder.count(tap.number, |counts| &mut counts.piped);
        tokio::io::copy_bidirectional(&mut socket, &mut tap.dial(Protocol::Other).await?).await?;
    }
    Ok(())
}

/// Reads until the bytes are the preface or cannot become it.
async fn read_opening(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let (mut buffer, mut filled) = ([0; PREFACE.len()], 0);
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
    // Each open call has a handle of its own.
    let has_calls = || Arc::strong_count(&upstream) > 1;
    let mut frozen = std::pin::pin!(peer_freezes(connection.ping_pong(), has_calls));
    let mut retirement = std::pin::pin!(async {
        tokio::select! {
            () = tap.retirement(&mut phase) => {}
            () = upstream.dismissal() => {}
        }
    });
    let mut retired = false;
    loop {
        tokio::select! {
            biased;
            accepted = connection.accept() => {
                let Some((request, respond)) = accepted.transpose()? else { return Ok(()) };
                tokio::spawn(relay(upstream.clone(), request, respond));
            }
            () = &mut retirement, if !retired => {
                retired = true;
                connection.graceful_shutdown();
            }
            () = &mut frozen => return Ok(()),
        }
    }
}
