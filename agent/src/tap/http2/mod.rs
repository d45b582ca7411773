//! A tap for HTTP/2, and so for gRPC: a proxy that forwards each frame as it arrives.
//!
//! ```text
//! caller -> relay -> exchange -> upstream -> service
//!                       |
//!                    observer -> recorder
//! ```

mod authority;
mod caller;
mod ending;
mod exchange;
mod frame;
mod keepalive;
mod observer;
mod pings;
mod pump;
mod relay;
mod upstream;

use std::io::Cursor;
use std::pin::pin;
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::sync::watch;

use self::authority::AuthorityRewriter;
use self::keepalive::peer_freezes;
use self::pings::{PingRelay, Probes};
use self::relay::relay;
use self::upstream::Upstream;
use super::{Phase, Tap};
use crate::net::Socket;

/// What every HTTP/2 client sends first.
pub(super) const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// The HTTP/2 settings on both sides. They are generous, so that only the peers' own limits apply.
mod settings {
    /// The most that the tap buffers for one direction of a call.
    pub(super) const STREAM_WINDOW: u32 = 256 << 10;
    /// The most that it buffers for one direction of a connection. This is far above a stream's
    /// window, so that stalled calls do not block the others.
    pub(super) const CONNECTION_WINDOW: u32 = 256 << 20;
    pub(super) const MAX_FRAME: u32 = 1 << 17;
    pub(super) const MAX_HEADER_LIST: u32 = 16 << 20;
    /// How many cancelled calls are remembered, so that their late frames are not protocol errors.
    pub(super) const MAX_RESETS: usize = 1 << 16;
}

/// Serves a caller that has sent the preface.
pub(super) async fn serve(
    tap: Arc<Tap>,
    socket: Socket,
    mut phase: watch::Receiver<Phase>,
) -> Result<(), h2::Error> {
    let probes = Probes::default();
    let (reader, writer) = tokio::io::split(PingRelay::new(socket, probes.clone()));
    let reader = AuthorityRewriter::new(reader, tap.config.listen.path().is_some());
    let socket = tokio::io::join(Cursor::new(PREFACE).chain(reader), writer);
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
    let upstream = Upstream::new(tap.clone(), probes);
    // This function holds one reference, and each open call another.
    let has_calls = || Arc::strong_count(&upstream) > 1;
    let mut frozen = pin!(peer_freezes(connection.ping_pong(), has_calls, None));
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
                // Spawning copies a future several times, and this one is large.
                tokio::spawn(Box::pin(relay(upstream.clone(), request, respond)));
            }
            () = &mut shutdown, if !is_shutting_down => {
                is_shutting_down = true;
                connection.graceful_shutdown();
            }
            () = &mut frozen => return Ok(()),
        }
    }
}
