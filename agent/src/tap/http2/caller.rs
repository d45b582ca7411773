//! The caller's end of a call.

use std::task::{Context, Poll};

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};

use super::ending::{Ending, unavailable_trailers};

pub(super) struct Caller {
    respond: SendResponse<Bytes>,
    /// The reply's body, once its headers have been sent.
    pub(super) body: Option<SendStream<Bytes>>,
    speaks_grpc: bool,
}

impl Caller {
    pub(super) fn new(respond: SendResponse<Bytes>, speaks_grpc: bool) -> Self {
        Self { respond, body: None, speaks_grpc }
    }

    /// Is ready once the caller has cancelled, with the error code to pass on to the service.
    /// That is never NO_ERROR, which the service could take for a normal end.
    pub(super) fn poll_reset(&mut self, cx: &mut Context) -> Poll<Reason> {
        let reset = match &mut self.body {
            Some(body) => body.poll_reset(cx),
            None => self.respond.poll_reset(cx),
        };
        reset.map(|reason| match reason {
            Ok(Reason::NO_ERROR) | Err(_) => Reason::CANCEL,
            Ok(reason) => reason,
        })
    }

    /// Sends an interim reply, such as `100 Continue`.
    pub(super) fn send_interim(&mut self, head: Response<()>) {
        // This fails only if the caller is gone.
        let _ = self.respond.send_informational(head);
    }

    /// Sends the headers of a reply that has a body. If the caller is gone, `body` stays empty.
    pub(super) fn begin_reply(&mut self, head: Response<()>) {
        self.body = self.respond.send_response(head, false).ok();
    }

    /// Sends the last frame. If the caller is still sending, h2 then stops it with NO_ERROR.
    pub(super) fn finish(mut self, ending: Ending) {
        match (ending, &mut self.body) {
            (Ending::TrailersOnly(head), _) => drop(self.respond.send_response(head, true)),
            (Ending::Body(last), Some(body)) => last.send(body),
            (Ending::Reset(reason), _) => self.respond.send_reset(reason),
            (Ending::Unavailable(cause), None) => {
                let head = self.unavailable(&cause);
                drop(self.respond.send_response(head, true));
            }
            (Ending::Unavailable(cause), Some(body)) if self.speaks_grpc => {
                drop(body.send_trailers(unavailable_trailers(&cause)));
            }
            _ => self.respond.send_reset(Reason::CANCEL),
        }
    }

    fn unavailable(&self, cause: &str) -> Response<()> {
        let mut head = Response::new(());
        if self.speaks_grpc {
            *head.headers_mut() = unavailable_trailers(cause);
            head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        } else {
            *head.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        }
        head
    }
}
