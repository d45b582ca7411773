//! Accepts connections, and finds out what each of them speaks.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use seffer_decoders::Unreadable;
use seffer_proto::Protocol;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Phase, Tap, database, http1, http2, pipe};
use crate::net::tls::Alpn;
use crate::net::{Acceptor, Socket};

/// The first byte of TLS.
const TLS_HANDSHAKE: u8 = 0x16;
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

/// What the first bytes of a connection are.
enum Opening {
    Http1,
    Http2,
    Other,
}

impl Tap {
    /// Waits until this tap is to take no new calls.
    pub(super) async fn shutdown(&self, phase: &mut watch::Receiver<Phase>) {
        let _ = phase.wait_for(|phase| *phase > self.last_phase).await;
    }
}

/// Serves one connection. Errors are not reported, because the peer sees its connection close.
async fn serve(
    tap: Arc<Tap>,
    accepted: impl Future<Output = io::Result<Socket>>,
    phase: watch::Receiver<Phase>,
) -> io::Result<()> {
    let caller = accepted.await?;
    tap.recorder.count(tap.number, |counts| &mut counts.connections);
    let protocol = tap.config.protocol;
    if let Some(protocol @ (Protocol::Postgres | Protocol::Mysql | Protocol::Redis)) = protocol {
        return database::serve(&tap, caller, protocol, phase).await;
    }
    let mut caller = tap.accept_tls_for_http(caller).await?;
    let Some((opening, bytes)) = read_opening(&mut caller).await? else { return Ok(()) };
    match opening {
        Opening::Http2 => http2::serve(tap, caller, phase).await.map_err(io::Error::other)?,
        Opening::Http1 if tap.records_http() => http1::serve(&tap, caller, bytes, phase).await,
        Opening::Http1 | Opening::Other => {
            let is_tls = bytes[0] == TLS_HANDSHAKE;
            tap.note_unread(if is_tls { Unreadable::Encrypted } else { Unreadable::Malformed });
            pipe::pass_unread(caller, tap.connect(Alpn::None).await?, bytes).await;
        }
    }
    Ok(())
}

/// Reads until the bytes show what the connection is, but never past the preface of HTTP/2.
/// Returns none if the caller sends nothing, as a probe of the port does.
async fn read_opening(caller: &mut Socket) -> io::Result<Option<(Opening, Vec<u8>)>> {
    let mut buffer = [0; http2::PREFACE.len()];
    let mut filled = 0;
    loop {
        let count = caller.read(&mut buffer[filled..]).await?;
        filled += count;
        let bytes = &buffer[..filled];
        // A request of HTTP/1 begins with a method in capitals, and a space.
        let is_method = |byte: &&u8| byte.is_ascii_uppercase() || **byte == b'-';
        let after_method = &bytes[bytes.iter().take_while(is_method).count()..];
        let is_undecided = http2::PREFACE.starts_with(bytes) || after_method.is_empty();
        let opening = match bytes {
            [] => return Ok(None),
            _ if bytes == http2::PREFACE => Opening::Http2,
            _ if is_undecided && count > 0 && filled < buffer.len() => continue,
            [b'A'..=b'Z', ..] if after_method.starts_with(b" ") => Opening::Http1,
            _ => Opening::Other,
        };
        return Ok(Some((opening, bytes.to_vec())));
    }
}
