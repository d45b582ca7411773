//! Takes calls in any order, and writes their events in the order of time, as a recorder would.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use seffer_proto::wire::{BodyDigester, Plan, frame};
use seffer_proto::{Schema, Side, Status};
use seffer_trace::{CallId, Clock, Encoder, Event, Route, Start, Tap};

/// Encoded events are written once there are more than this many bytes of them.
const BUFFER_BYTES: usize = 1 << 20;

/// The start or end of a call, with the body of its request or reply.
enum Planned {
    Start(Start, Vec<u8>),
    End(CallId, Vec<u8>),
}

pub(crate) struct TraceWriter {
    pub(crate) calls: u64,
    file: File,
    encoder: Encoder,
    digester: BodyDigester,
    /// The events that are not written yet, by their time and call.
    planned: BTreeMap<(u64, u64), Planned>,
}

impl TraceWriter {
    /// Each route is a caller, a callee and a method. All messages are of the type `message`.
    pub(crate) fn new(
        file: File,
        schema: &Schema,
        message: &str,
        routes: &[(Option<&str>, &str, &str)],
    ) -> Self {
        let mut encoder = Encoder::default();
        encoder.push(&Event::Clock(Clock::new("made-up".into(), 0)));
        encoder.push(&Event::Schema(Cow::Borrowed(schema)));
        for (&(caller, callee, method), tap) in routes.iter().zip(0..) {
            encoder.push(&Event::Tap(Tap::new(caller.map(Into::into), callee.into())));
            let mut route = Route::new(tap, method.into());
            route.schema = Some(0);
            encoder.push(&Event::Route(route));
        }
        let digester = BodyDigester::new(Plan::compile(schema, message).map(Arc::new), None);
        Self { calls: 0, file, encoder, digester, planned: BTreeMap::new() }
    }

    /// Plans a call that stays open until it is [ended](Self::end).
    pub(crate) fn begin(
        &mut self,
        route: u32,
        time: u64,
        parent: Option<CallId>,
        request: &impl prost::Message,
    ) -> CallId {
        self.calls += 1;
        let mut start = Start::new(CallId(self.calls), time, route);
        start.parent = parent;
        self.planned.insert((time, self.calls), Planned::Start(start, framed(request)));
        start.call
    }

    pub(crate) fn end(&mut self, call: CallId, time: u64, reply: &impl prost::Message) {
        self.planned.insert((time, call.0), Planned::End(call, framed(reply)));
    }

    pub(crate) fn call<M: prost::Message>(
        &mut self,
        route: u32,
        time: Range<u64>,
        parent: Option<CallId>,
        [request, reply]: [&M; 2],
    ) {
        let call = self.begin(route, time.start, parent, request);
        self.end(call, time.end, reply);
    }

    /// Writes what happens before `now`.
    pub(crate) fn advance(&mut self, now: u64) -> io::Result<()> {
        let Self { encoder, digester, planned, .. } = self;
        while let Some(entry) = planned.first_entry().filter(|entry| entry.key().0 < now) {
            let ((time, _), event) = entry.remove_entry();
            let (call, side, body) = match event {
                Planned::Start(start, body) => {
                    encoder.push(&Event::Start(start));
                    (start.call, Side::Request, body)
                }
                Planned::End(call, body) => (call, Side::Reply, body),
            };
            digester
                .feed(&body, |digest| encoder.push(&Event::Message { call, time, side, digest }));
            if side == Side::Reply {
                encoder.push(&Event::End { call, time, status: Status::OK });
            }
        }
        if encoder.backlog() > BUFFER_BYTES { self.file.write_all(&encoder.take()) } else { Ok(()) }
    }

    pub(crate) fn close(mut self, time: u64) -> io::Result<()> {
        self.advance(u64::MAX)?;
        self.encoder.push(&Event::Close { time });
        self.file.write_all(&self.encoder.take())
    }
}

fn framed(message: &impl prost::Message) -> Vec<u8> {
    let bytes = message.encode_to_vec();
    [&frame::prefix(bytes.len() as u32)[..], &bytes].concat()
}
