//! A tap for a database: a pipe for the bytes, with a decoder beside it.
//!
//! The decoder sees each chunk before the chunk is passed on. A call therefore starts before the
//! database has its whole request, and ends before the caller has its whole reply.

mod tls;

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use seffer_decoders::{CallSink, Decoder, Lease, Operation, Unreadable};
use seffer_proto::wire::Digest;
use seffer_proto::{Protocol, Side, Status};
use tokio::sync::watch;

use super::guard::guarded;
use super::pipe::{Broken, Pipe, both_ways};
use super::{Phase, Tap};
use crate::lock;
use crate::net::Socket;
use crate::recorder::{CallInfo, CallRecorder};

struct Observer<'a> {
    /// None once the connection has become unreadable.
    decoder: Option<Box<dyn Decoder>>,
    calls: OpenCalls<'a>,
    /// Covers the open calls, of which a pipeline may have very many.
    lease: Lease,
    /// Whether the caller has hung up, or at least has no more to send.
    is_caller_done: bool,
}

struct OpenCalls<'a> {
    tap: &'a Tap,
    protocol: Protocol,
    /// The oldest first.
    calls: VecDeque<CallRecorder<'a>>,
}

pub(super) async fn serve(
    tap: &Tap,
    caller: Socket,
    protocol: Protocol,
    phase: watch::Receiver<Phase>,
) -> io::Result<()> {
    let mut observer = Observer {
        decoder: seffer_decoders::decoder(protocol, tap.context().clone()),
        calls: OpenCalls { tap, protocol, calls: VecDeque::new() },
        lease: tap.context().lease(),
        is_caller_done: false,
    };
    let (caller, service) =
        tls::negotiate(tap, caller, protocol, |side, bytes| observer.feed(side, bytes)).await?;
    let [mut requests, mut replies] = Pipe::pair(caller, service);
    let observer = Mutex::new(observer);
    let requests = async {
        requests.copy(|bytes| lock(&observer).feed(Side::Request, bytes)).await?;
        lock(&observer).is_caller_done = true;
        if requests.has_given_up() {
            lock(&observer).break_off(true);
        }
        requests.close().await
    };
    let replies = async {
        let copied = replies.copy(|bytes| lock(&observer).feed(Side::Reply, bytes)).await;
        lock(&observer).break_off(matches!(copied, Err(Broken::Receiver)));
        copied?;
        replies.close().await
    };
    tap.until_stopped(both_ways(requests, replies), phase, || lock(&observer).is_idle()).await;
    lock(&observer).break_off(true);
    Ok(())
}

impl Observer<'_> {
    fn feed(&mut self, side: Side, bytes: &[u8]) {
        let Some(decoder) = &mut self.decoder else { return };
        let mut result = guarded(|| decoder.feed(side, bytes, &mut self.calls))
            .unwrap_or(Err(Unreadable::Malformed));
        if !self.lease.cover(self.calls.calls.len() * size_of::<CallRecorder>()) {
            result = Err(Unreadable::OutOfMemory);
        }
        if let Err(cause) = result {
            self.decoder = None;
            self.lease.release();
            self.calls.tap.note_unread(cause);
            for call in std::mem::take(&mut self.calls.calls) {
                call.abandon();
            }
        }
    }

    /// A connection that is not read may be busy at any time.
    fn is_idle(&self) -> bool {
        self.decoder.is_some() && self.calls.calls.is_empty()
    }

    /// Ends the open calls, as no more replies will reach the caller.
    fn break_off(&mut self, is_caller_gone: bool) {
        let status = if is_caller_gone || self.is_caller_done {
            Status::CANCELLED
        } else {
            Status::UNAVAILABLE
        };
        for call in self.calls.calls.drain(..) {
            call.end(status);
        }
    }
}

impl CallSink for OpenCalls<'_> {
    fn start(&mut self, operation: Operation, request: Digest) {
        let route = self.tap.database_route(self.protocol, operation);
        let info = CallInfo {
            tap: self.tap.number,
            route: route.number,
            kind: route.kind,
            ..CallInfo::default()
        };
        self.calls.push_back(self.tap.recorder.start_with(info, request));
    }

    fn end(&mut self, status: Status, reply: Digest) {
        if let Some(call) = self.calls.pop_front() {
            call.end_with(status, reply);
        }
    }

    fn channel_binding_failed(&mut self) {
        let callee = &self.tap.config.callee;
        self.tap.login_warning.call_once(|| {
            (self.tap.warn)(&format!(
                "a login to {callee} with channel binding failed; give the tap the server's own \
                 certificate in `listen_tls`, or the client `channel_binding=disable`"
            ));
        });
    }
}
