//! Looks at a call's frames as they pass, and tells the recorder.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderName};
use http::{HeaderMap, Response, StatusCode};
use seffer_proto::Side;
use seffer_proto::wire::{BodyDigester, Plan};

use super::body::{Body, panics};
use super::exchange::Ending;
use super::routes::Route;
use super::status::status_of;
use crate::recorder::CallLog;

static GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// What a request's `content-type` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Protobuf,
    /// gRPC with another codec, such as `+json`. Its messages are only measured.
    OtherCodec,
    /// Passed on unrecorded.
    NotGrpc,
}

impl Content {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let value = headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let media_type = value.split(|byte| *byte == b';').next().unwrap_or_default();
        match media_type.trim_ascii().strip_prefix(b"application/grpc") {
            Some(b"" | b"+proto") => Self::Protobuf,
            Some([b'+', ..]) => Self::OtherCodec,
            _ => Self::NotGrpc,
        }
    }
}

pub(super) struct Observer<'a> {
    log: CallLog<'a>,
    request: Body,
    reply: Option<Body>,
    reply_plan: Option<Arc<Plan>>,
    http_status: StatusCode,
}

impl<'a> Observer<'a> {
    pub(super) fn new(
        log: CallLog<'a>,
        route: &Route,
        content: Content,
        headers: &HeaderMap,
    ) -> Self {
        let usable =
            |plan: &Option<Arc<Plan>>| plan.clone().filter(|_| content == Content::Protobuf);
        Self {
            log,
            request: body(usable(&route.request), headers),
            reply: None,
            reply_plan: usable(&route.reply),
            http_status: StatusCode::OK,
        }
    }

    pub(super) fn reply_begins(&mut self, head: &Response<()>) {
        self.http_status = head.status();
        // Any other status comes with an error page, not with messages.
        if head.status() == StatusCode::OK {
            self.reply = Some(body(self.reply_plan.take(), head.headers()));
        }
    }

    pub(super) fn data(&mut self, side: Side, bytes: &[u8]) {
        let body =
            if side == Side::Request { Some(&mut self.request) } else { self.reply.as_mut() };
        if let Some(body) = body {
            body.feed(bytes, |digest| self.log.message(side, digest));
        }
    }

    pub(super) fn end(self, ending: &Ending) {
        // The caller gets its last frame even so, and the trace has the call as unfinished.
        panics(|| self.record_end(ending));
    }

    fn record_end(mut self, ending: &Ending) {
        if let Some(cut_off) = self.request.finish() {
            self.log.message(Side::Request, cut_off);
        }
        if let Some(cut_off) = self.reply.as_mut().and_then(Body::finish) {
            self.log.message(Side::Reply, cut_off);
        }
        self.log.end(status_of(ending, self.http_status));
    }
}

fn body(plan: Option<Arc<Plan>>, headers: &HeaderMap) -> Body {
    Body::new(BodyDigester::new(plan, headers.get(&GRPC_ENCODING).map(|value| value.as_bytes())))
}
