//! A tap for HTTP/1. It passes on every byte as it came, except for the headers that it has to set.
//!
//! Caller and service therefore settle keep-alive, `Expect`, chunks and upgrades between them. The
//! tap only holds back a request's head until that is complete.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use http::header::HOST;
use http::{HeaderMap, HeaderName};
use seffer_decoders::Unreadable;
use seffer_decoders::http::{Conversation, Event};
use seffer_proto::route::RequestLine;
use seffer_proto::{Side, Status};
use seffer_trace::CallId;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot, watch};

use super::context::{self, BAGGAGE};
use super::gate::Admission;
use super::guard::guarded;
use super::http_call::HttpCall;
use super::pipe::{Broken, Pipe, both_ways};
use super::routes::Route;
use super::{Phase, Tap};
use crate::net::Socket;
use crate::net::tls::Alpn;
use crate::{UPSTREAM_UNREACHABLE, lock};

/// The state that both directions of a connection share.
struct Connection<'a> {
    tap: &'a Tap,
    conversation: Conversation,
    /// The calls whose replies have not ended, the oldest first.
    calls: VecDeque<OpenCall<'a>>,
    is_unread: bool,
    /// Whether a panic has left the conversation in an unknown state.
    has_panicked: bool,
    /// Whether the caller has hung up, or at least has no more to send.
    is_caller_done: bool,
}

struct OpenCall<'a> {
    call: HttpCall<'a>,
    /// Dropping this opens the gates that the call keeps shut.
    _running: Option<oneshot::Sender<()>>,
}

/// The head of a request that has not been passed on yet.
struct Head {
    /// Where it lies among the unread bytes.
    bytes: Range<usize>,
    method: String,
    target: String,
    headers: HeaderMap,
}

/// A call that has passed a gate, and a signal for its end.
type Admitted<'a> = (Admission<'a>, CallId, Arc<Route>, oneshot::Receiver<()>);

/// Serves a caller that has already sent `opening`.
pub(super) async fn serve(
    tap: &Tap,
    caller: Socket,
    opening: Vec<u8>,
    phase: watch::Receiver<Phase>,
) {
    let service = tap.connect(Alpn::None).await.unwrap_or_else(|_| unreachable_service());
    let [mut requests, replies] = Pipe::pair(caller, service);
    requests.unread = opening;
    let connection = Mutex::new(Connection {
        tap,
        conversation: Conversation::default(),
        calls: VecDeque::new(),
        is_unread: false,
        has_panicked: false,
        is_caller_done: false,
    });
    let (admitted, gated) = mpsc::unbounded_channel();
    let forwarding = both_ways(
        forward_requests(tap, requests, &connection, &admitted),
        forward_replies(replies, &connection),
    );
    let running = async {
        tokio::select! {
            biased;
            () = forwarding => {}
            () = hold_gates(tap, gated) => {}
        }
    };
    tap.until_stopped(running, phase, || lock(&connection).conversation.is_idle()).await;
    lock(&connection).break_off(Status::CANCELLED);
}

/// Stands in for a service that is down, and answers the first request with 503.
fn unreachable_service() -> Socket {
    const BUFFER_BYTES: usize = 1 << 10;
    let (near, mut far) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(async move {
        let reply = format!(
            "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{UPSTREAM_UNREACHABLE}",
            UPSTREAM_UNREACHABLE.len()
        );
        far.read_u8().await?;
        far.write_all(reply.as_bytes()).await?;
        far.shutdown().await?;
        tokio::io::copy(&mut far, &mut tokio::io::sink()).await
    });
    Box::new(near)
}

async fn forward_requests<'a>(
    tap: &'a Tap,
    mut pipe: Pipe,
    connection: &Mutex<Connection<'a>>,
    admitted: &mpsc::UnboundedSender<Admitted<'a>>,
) -> Result<(), Broken> {
    // The bytes to send, if a head is among them. A head and its body leave in one write.
    let mut edited = Vec::new();
    loop {
        let mut copied = 0;
        let mut scanned = 0;
        loop {
            let head = lock(connection).scan(Side::Request, &pipe.unread, &mut scanned);
            let Some(mut head) = head else { break };
            edited.extend_from_slice(&pipe.unread[copied..head.bytes.start]);
            copied = head.bytes.end;
            if tap.callee_gate.is_some() {
                // This request may have to wait for the reply to an earlier one.
                pipe.send(&edited).await?;
                edited.clear();
            }
            let call = begin_call(tap, &mut head, admitted).await;
            lock(connection).calls.push_back(call);
            write_head(tap, &pipe.unread[head.bytes], &head.headers, &mut edited);
        }
        if copied == 0 {
            pipe.pass(scanned).await?;
        } else {
            edited.extend_from_slice(&pipe.unread.drain(..scanned).as_slice()[copied..]);
            pipe.send(&edited).await?;
            edited.clear();
        }
        if !pipe.fill().await? {
            lock(connection).is_caller_done = true;
            if pipe.has_given_up() {
                lock(connection).break_off(Status::CANCELLED);
            }
            return pipe.close().await;
        }
    }
}

async fn forward_replies(mut pipe: Pipe, connection: &Mutex<Connection<'_>>) -> Result<(), Broken> {
    loop {
        let has_more = pipe.fill().await;
        if !matches!(has_more, Ok(true)) {
            lock(connection).service_hangs_up(has_more.is_ok());
            has_more?;
            return pipe.close().await;
        }
        let mut scanned = 0;
        lock(connection).scan(Side::Reply, &pipe.unread, &mut scanned);
        pipe.pass(scanned).await?;
    }
}

/// Waits at the gate, records the start of the call, and sets its `baggage`.
async fn begin_call<'a>(
    tap: &'a Tap,
    head: &mut Head,
    admitted: &mpsc::UnboundedSender<Admitted<'a>>,
) -> OpenCall<'a> {
    let line = RequestLine::new(&head.method, &head.target);
    let route = tap.http_route(line);
    let admission = tap.admit(&route, context::parent(&head.headers)).await;
    let call = tap.start_call(&route, &admission, &mut head.headers);
    let mut running = None;
    if admission.is_gated() {
        let (sender, receiver) = oneshot::channel();
        running = Some(sender);
        let _ = admitted.send((admission, call.id(), route.clone(), receiver));
    }
    let call = HttpCall::new(call, tap.context(), &route, line, &head.headers);
    OpenCall { call, _running: running }
}

/// Keeps the gates shut for each call in turn, which is the order in which the calls end.
async fn hold_gates(tap: &Tap, mut gated: mpsc::UnboundedReceiver<Admitted<'_>>) {
    while let Some((admission, call, route, ended)) = gated.recv().await {
        tokio::select! {
            biased;
            _ = ended => {}
            never = admission.hold(call, tap, &route) => match never {},
        }
    }
}

/// Appends the `original` head to `out`, with the headers that the tap sets in place of the caller's.
fn write_head(tap: &Tap, original: &[u8], headers: &HeaderMap, out: &mut Vec<u8>) {
    let baggage = if tap.config.baggage { headers.get(&BAGGAGE) } else { None };
    let host = tap.config.upstream.authority.as_ref();
    let replacements = [
        baggage.map(|value| (&BAGGAGE, value.as_bytes())),
        host.map(|authority| (&HOST, authority.as_str().as_bytes())),
    ];
    let has_name = |line: &[u8], name: &HeaderName| {
        let name = name.as_str().as_bytes();
        line.get(name.len()) == Some(&b':') && line[..name.len()].eq_ignore_ascii_case(name)
    };
    for line in original.split_inclusive(|byte| *byte == b'\n') {
        if matches!(line, b"\r\n" | b"\n") {
            for (name, value) in replacements.iter().flatten() {
                for part in [name.as_str().as_bytes(), b": ", value, b"\r\n"] {
                    out.extend_from_slice(part);
                }
            }
        }
        if !replacements.iter().flatten().any(|(name, _)| has_name(line, name)) {
            out.extend_from_slice(line);
        }
    }
}

impl Connection<'_> {
    /// Follows the `bytes` of one side from `scanned` on, and advances that past all that may be
    /// passed on. It stops after the head of a request, which it returns.
    fn scan(&mut self, side: Side, bytes: &[u8], scanned: &mut usize) -> Option<Head> {
        while !self.has_panicked {
            let start = *scanned;
            let mut input = &bytes[start..];
            let Some(next) = guarded(|| self.conversation.next(side, &mut input)) else {
                self.has_panicked = true;
                self.give_up(Side::Reply, Unreadable::Malformed);
                break;
            };
            let (consumed, event) = next?;
            *scanned += consumed.len();
            // A request can begin only after the previous one, so its call is the latest.
            let open =
                if side == Side::Request { self.calls.back_mut() } else { self.calls.front_mut() };
            match (event, open.map(|open| &mut open.call)) {
                (Event::Request { method, target, headers }, _) => {
                    let [method, target] = [method, target].map(str::to_owned);
                    return Some(Head { bytes: start..*scanned, method, target, headers });
                }
                (Event::Reply { status, headers }, Some(call)) => {
                    call.reply_begins(status, &headers)
                }
                (Event::Content(content), Some(call)) => call.content(side, content),
                (Event::End, Some(call)) if side == Side::Request => call.message_ends(side),
                (Event::End, Some(_)) => self.end_oldest(),
                (Event::Unreadable(cause), _) => self.give_up(side, cause),
                _ => {}
            }
        }
        *scanned = bytes.len();
        None
    }

    fn end_oldest(&mut self) {
        if let Some(open) = self.calls.pop_front() {
            open.call.end();
        }
    }

    /// The replies to earlier requests can still be read, unless it is their side that has failed.
    fn give_up(&mut self, side: Side, cause: Unreadable) {
        if !std::mem::replace(&mut self.is_unread, true) {
            self.tap.note_unread(cause);
        }
        if side == Side::Reply {
            for open in self.calls.drain(..) {
                open.call.abandon();
            }
        }
    }

    fn service_hangs_up(&mut self, is_orderly: bool) {
        if is_orderly && self.conversation.ends_with_connection() {
            self.end_oldest();
        }
        self.break_off(if self.is_caller_done { Status::CANCELLED } else { Status::UNAVAILABLE });
    }

    fn break_off(&mut self, status: Status) {
        for open in self.calls.drain(..) {
            open.call.break_off(status);
        }
    }
}
