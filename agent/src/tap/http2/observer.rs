//! Digests a call's messages as its frames pass, and gives them to the recorder.
//!
//! A panic in a decoder or in the recorder is caught here, so that it never fails the call.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderName};
use http::{HeaderMap, Response, StatusCode};
use seffer_proto::Side;
use seffer_proto::wire::{BodyDigester, Digest, Plan};

use super::ending::Ending;
use crate::recorder::CallRecorder;
use crate::tap::guard::guarded;
use crate::tap::http_call::HttpCall;
use crate::tap::routes::Route;

static GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// What a request's `content-type` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ContentType {
    Protobuf,
    /// gRPC with another codec, such as `+json`. Its messages are only measured.
    OtherCodec,
    NotGrpc,
}

impl ContentType {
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

#[allow(clippy::large_enum_variant, reason = "a box would cost each call an allocation")]
pub(super) enum Observer<'a> {
    Grpc(GrpcCall<'a>),
    Http(HttpCall<'a>),
}

pub(super) struct GrpcCall<'a> {
    call: CallRecorder<'a>,
    request: BodyDigester,
    /// None until the reply's headers have arrived, and if its body holds no messages.
    reply: Option<BodyDigester>,
    reply_plan: Option<Arc<Plan>>,
    http_status: StatusCode,
}

impl Observer<'_> {
    pub(super) fn reply_begins(&mut self, head: &Response<()>) {
        match self {
            Self::Grpc(call) => call.reply_begins(head),
            Self::Http(call) => call.reply_begins(head.status().as_u16(), head.headers()),
        }
    }

    pub(super) fn data(&mut self, side: Side, bytes: &[u8]) {
        match self {
            Self::Grpc(call) => call.data(side, bytes),
            Self::Http(call) => call.content(side, bytes),
        }
    }

    pub(super) fn request_ends(&mut self) {
        if let Self::Http(call) = self {
            call.message_ends(Side::Request);
        }
    }

    pub(super) fn end(self, ending: &Ending) {
        match (self, ending) {
            (Self::Grpc(call), _) => call.end(ending),
            (Self::Http(call), Ending::TrailersOnly(_) | Ending::Body(_)) => call.end(),
            (Self::Http(call), _) => call.break_off(ending.status(StatusCode::OK)),
        }
    }
}

impl<'a> GrpcCall<'a> {
    pub(super) fn new(
        call: CallRecorder<'a>,
        route: &Route,
        content_type: ContentType,
        headers: &HeaderMap,
    ) -> Self {
        let decodes = content_type == ContentType::Protobuf && call.is_kept();
        let plan = |plan: &Option<Arc<Plan>>| if decodes { plan.clone() } else { None };
        Self {
            call,
            request: digester(plan(&route.request), headers),
            reply: None,
            reply_plan: plan(&route.reply),
            http_status: StatusCode::OK,
        }
    }

    fn reply_begins(&mut self, head: &Response<()>) {
        self.http_status = head.status();
        // Any other status comes with an error page, not with messages.
        if head.status() == StatusCode::OK {
            self.reply = Some(digester(self.reply_plan.take(), head.headers()));
        }
    }

    fn data(&mut self, side: Side, bytes: &[u8]) {
        let body =
            if side == Side::Request { Some(&mut self.request) } else { self.reply.as_mut() };
        if let Some(body) = body {
            feed(body, bytes, |digest| self.call.message(side, digest));
        }
    }

    /// Records the end of the call. If that panics, the trace has the call as unfinished.
    fn end(mut self, ending: &Ending) {
        guarded(move || {
            if let Some(truncated) = self.request.finish() {
                self.call.message(Side::Request, truncated);
            }
            if let Some(truncated) = self.reply.as_mut().and_then(BodyDigester::finish) {
                self.call.message(Side::Reply, truncated);
            }
            self.call.end(ending.status(self.http_status));
        });
    }
}

fn digester(plan: Option<Arc<Plan>>, headers: &HeaderMap) -> BodyDigester {
    BodyDigester::new(plan, headers.get(&GRPC_ENCODING).map(|value| value.as_bytes()))
}

/// Feeds `bytes` to `body`. After a panic, the current and all later messages are only measured.
fn feed(body: &mut BodyDigester, mut bytes: &[u8], mut report: impl FnMut(Digest)) {
    while guarded(|| body.consume(&mut bytes, &mut report)).is_none() {
        if let Some(digest) = body.recover() {
            guarded(|| report(digest));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(flag: u8, size: u32) -> Vec<u8> {
        [&[flag][..], &size.to_be_bytes(), &vec![7; size as usize]].concat()
    }

    #[test]
    fn after_a_panic_every_message_is_still_measured_once() {
        let bytes = [(0, 3), (0, 0), (1, 9000), (0, 260), (0, 0)].map(|(f, size)| framed(f, size));
        let bytes = bytes.concat();
        let mut expected = Vec::new();
        BodyDigester::new(None, None).feed(&bytes, |digest| expected.push(format!("{digest:?}")));
        assert_eq!(expected.len(), 5);

        for chunk_size in [1, 2, 7, 5000, bytes.len()] {
            for faulty in 0..expected.len() {
                let mut body = BodyDigester::new(None, None);
                let mut seen = Vec::new();
                let mut fault = Some(faulty);
                for chunk in bytes.chunks(chunk_size) {
                    feed(&mut body, chunk, |digest| {
                        assert!(fault.take_if(|at| *at == seen.len()).is_none(), "a fault");
                        seen.push(format!("{digest:?}"));
                    });
                }
                assert_eq!((&seen, fault, body.finish()), (&expected, None, None));
            }
        }
    }

    #[test]
    fn a_recorder_that_always_panics_does_not_stop_the_body() {
        let mut attempts = 0;
        feed(&mut BodyDigester::new(None, None), &framed(0, 3).repeat(2), |_| {
            attempts += 1;
            panic!("a fault");
        });
        assert_eq!(attempts, 4);
    }
}
