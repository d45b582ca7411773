//! Records one call of HTTP, in any version, as its head and its bodies pass.

use std::sync::Arc;

use http::HeaderMap;
use seffer_decoders::Context;
use seffer_decoders::http::{MessageDigester, RoutePlaces};
use seffer_proto::route::RequestLine;
use seffer_proto::{NativeStatus, Side, Status};

use super::guard::guarded;
use super::routes::Route;
use crate::recorder::CallRecorder;

pub(super) struct HttpCall<'a> {
    call: CallRecorder<'a>,
    /// None if the call's messages are not recorded.
    places: Option<Arc<RoutePlaces>>,
    context: &'a Arc<Context>,
    /// The request and the reply, each while it arrives.
    messages: [Option<MessageDigester>; 2],
    /// None until the reply has begun.
    status: Option<u16>,
}

impl<'a> HttpCall<'a> {
    pub(super) fn new(
        call: CallRecorder<'a>,
        context: &'a Arc<Context>,
        route: &Route,
        line: RequestLine,
        headers: &HeaderMap,
    ) -> Self {
        let places = if call.is_kept() { route.places.clone() } else { None };
        let digester =
            |places| guarded(|| MessageDigester::request(context, places, line, headers));
        let request = places.as_deref().and_then(digester);
        Self { call, places, context, messages: [request, None], status: None }
    }

    pub(super) fn reply_begins(&mut self, status: u16, headers: &HeaderMap) {
        self.status = Some(status);
        let digester =
            |places| guarded(|| MessageDigester::reply(self.context, places, status, headers));
        self.messages[Side::Reply as usize] = self.places.as_deref().and_then(digester);
    }

    pub(super) fn content(&mut self, side: Side, bytes: &[u8]) {
        self.messages[side as usize].take_if(|message| guarded(|| message.feed(bytes)).is_none());
    }

    /// Records the message of one side, unless that has been done.
    pub(super) fn message_ends(&mut self, side: Side) {
        if let Some(mut message) = self.messages[side as usize].take() {
            guarded(|| self.call.message(side, message.finish()));
        }
    }

    /// Records the end of a call whose reply is complete.
    pub(super) fn end(self) {
        let status = self.status.map_or(Status::UNKNOWN, |code| NativeStatus::Http(code).into());
        self.break_off(status);
    }

    /// Records the end of a call, with as much of its messages as has arrived.
    pub(super) fn break_off(mut self, status: Status) {
        self.message_ends(Side::Request);
        self.message_ends(Side::Reply);
        guarded(|| self.call.end(status));
    }

    /// Gives up on a call whose end cannot be found.
    pub(super) fn abandon(self) {
        self.call.abandon();
    }
}
