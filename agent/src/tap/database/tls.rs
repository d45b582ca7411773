//! Starts TLS on either side of a tap, in the way of each database.
//!
//! | Protocol | How TLS begins |
//! | --- | --- |
//! | Redis | With the first byte. |
//! | PostgreSQL | With the first byte, or after a request of the client and the server's consent. |
//! | MySQL | After the server's greeting and a request of the client. |

use std::io::{self, Cursor, ErrorKind};

use seffer_decoders::mysql::handshake;
use seffer_decoders::postgres::startup::{self, Opening};
use seffer_proto::{Protocol, Side};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::net::Socket;
use crate::net::tls::Alpn;
use crate::tap::Tap;

/// No message before the login is longer.
const MAX_MESSAGE_BYTES: usize = 1 << 16;

/// Connects to the service, and returns the caller's and the service's ends with the TLS that the
/// tap has. `observe` gets whatever is passed on meanwhile, except what only concerns that TLS.
pub(super) async fn negotiate(
    tap: &Tap,
    caller: Socket,
    protocol: Protocol,
    observe: impl FnMut(Side, &[u8]),
) -> io::Result<(Socket, Socket)> {
    let has_tls = tap.config.listen_tls.is_some() || tap.config.upstream.tls.is_some();
    match protocol {
        Protocol::Postgres if has_tls => postgres(tap, caller, observe).await,
        Protocol::Mysql if has_tls => mysql(tap, caller, observe).await,
        _ => Ok((tap.accept_tls(caller, &[]).await?, tap.connect(Alpn::None).await?)),
    }
}

async fn postgres(
    tap: &Tap,
    caller: Socket,
    mut observe: impl FnMut(Side, &[u8]),
) -> io::Result<(Socket, Socket)> {
    let (mut caller, opening, first_message) = accept_postgres(tap, caller).await?;
    let mut service = tap
        .connect_with(async {
            let mut service = tap.config.upstream.connect_without_tls().await?;
            if tap.config.upstream.tls.is_some() {
                send(&mut service, &startup::TLS_REQUEST).await?;
                if service.read_u8().await? != startup::CONSENT {
                    return Err(io::Error::other("it refuses TLS; leave out `upstream_tls`"));
                }
            }
            tap.config.upstream.start_tls(service, Alpn::None).await
        })
        .await?;
    observe(Side::Request, &first_message);
    send(&mut service, &first_message).await?;
    if tap.config.listen_tls.is_none() && opening == Opening::Session {
        // A client without TLS takes an offer of channel binding for an attack.
        let length = |header: &[u8]| {
            let stated = u32::from_be_bytes(*header.last_chunk()?) as usize;
            stated.checked_sub(size_of::<u32>())
        };
        let answer =
            startup::without_channel_binding(&read_message(&mut service, 5, length).await?);
        observe(Side::Reply, &answer);
        send(&mut caller, &answer).await?;
    }
    Ok((caller, service))
}

/// Answers the client's requests for encryption, and returns its first other message.
async fn accept_postgres(tap: &Tap, mut caller: Socket) -> io::Result<(Socket, Opening, Vec<u8>)> {
    let mut needs_tls = tap.config.listen_tls.is_some();
    loop {
        let first_byte = caller.read_u8().await?;
        if first_byte == startup::TLS_HANDSHAKE && needs_tls {
            let (reader, writer) = tokio::io::split(caller);
            let whole = tokio::io::join(Cursor::new([first_byte]).chain(reader), writer);
            caller = tap.accept_tls(Box::new(whole), &[startup::ALPN]).await?;
            needs_tls = false;
            continue;
        }
        let length =
            |rest: &[u8]| Some(startup::length([first_byte, rest[0], rest[1], rest[2]])? - 4);
        let message = [vec![first_byte], read_message(&mut caller, 3, length).await?].concat();
        let code = message[4..].first_chunk().copied();
        match code.and_then(Opening::of).ok_or(ErrorKind::InvalidData)? {
            Opening::Tls if needs_tls => {
                send(&mut caller, &[startup::CONSENT]).await?;
                caller = tap.accept_tls(caller, &[startup::ALPN]).await?;
                needs_tls = false;
            }
            Opening::Tls | Opening::Gss => send(&mut caller, &[startup::REFUSAL]).await?,
            Opening::Session if needs_tls => return Err(refuse_plain_caller(tap)),
            // Most clients send a cancellation without TLS. It holds a secret key of its own.
            opening @ (Opening::Session | Opening::Cancel) => {
                return Ok((caller, opening, message));
            }
        }
    }
}

/// The numbers of the packets count the request for TLS, so both sides have TLS or neither has.
async fn mysql(
    tap: &Tap,
    mut caller: Socket,
    mut observe: impl FnMut(Side, &[u8]),
) -> io::Result<(Socket, Socket)> {
    let length = |header: &[u8]| Some(handshake::length(header));
    let mut service = tap.connect_with(tap.config.upstream.connect_without_tls()).await?;
    let greeting = read_message(&mut service, handshake::HEADER_BYTES, length).await?;
    observe(Side::Reply, &greeting);
    send(&mut caller, &greeting).await?;
    let request = read_message(&mut caller, handshake::HEADER_BYTES, length).await?;
    if !handshake::asks_for_tls(&request[handshake::HEADER_BYTES..]) {
        return Err(refuse_plain_caller(tap));
    }
    send(&mut service, &request).await?;
    let service = tap.connect_with(tap.config.upstream.start_tls(service, Alpn::None)).await?;
    Ok((tap.accept_tls(caller, &[]).await?, service))
}

/// A caller without TLS would get round `client_ca`, and act with the tap's own certificate.
fn refuse_plain_caller(tap: &Tap) -> io::Error {
    let cause = io::Error::new(
        ErrorKind::InvalidData,
        "it does not ask for TLS, which `listen_tls` requires",
    );
    tap.note_failed_handshake(&cause);
    cause
}

/// Reads a header, and the payload whose `length` that header states.
async fn read_message(
    from: &mut Socket,
    header_bytes: usize,
    length: impl FnOnce(&[u8]) -> Option<usize>,
) -> io::Result<Vec<u8>> {
    let mut message = vec![0; header_bytes];
    from.read_exact(&mut message).await?;
    let Some(length @ ..=MAX_MESSAGE_BYTES) = length(&message) else {
        return Err(ErrorKind::InvalidData.into());
    };
    message.resize(header_bytes + length, 0);
    from.read_exact(&mut message[header_bytes..]).await?;
    Ok(message)
}

async fn send(to: &mut Socket, bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}
