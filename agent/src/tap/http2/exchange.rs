//! Forwards both directions of a call at once, up to but not including the reply's last frame.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream, SendStream};
use http::{Request, Response, Version};
use seffer_proto::Side;

use super::caller::Caller;
use super::ending::Ending;
use super::observer::Observer;
use super::pump::Pump;
use super::upstream::Upstream;

pub(super) async fn exchange(
    upstream: &Arc<Upstream>,
    request: Request<RecvStream>,
    caller: &mut Caller,
    mut observer: Option<&mut Observer<'_>>,
) -> Ending {
    let sender = tokio::select! {
        biased;
        sender = upstream.sender() => sender,
        _ = poll_fn(|cx| caller.poll_reset(cx)) => return Ending::Cancelled,
    };
    let (mut head, body) = request.into_parts();
    upstream.rewrite_uri(&mut head.uri);
    if head.uri.authority().is_none() {
        // `:authority` is optional, but h2 omits it only from requests that are marked as HTTP/1.
        head.version = Version::HTTP_11;
    }
    let is_empty = body.is_end_stream();
    if is_empty && let Some(observer) = &mut observer {
        observer.request_ends();
    }
    let sent = sender.and_then(|mut sender| {
        sender
            .send_request(Request::from_parts(head, ()), is_empty)
            .map_err(|error| error.to_string())
    });
    let (response, service) = match sent {
        Ok(streams) => streams,
        // The call arrived after the service's GOAWAY, so the caller can safely retry it elsewhere.
        Err(_) if upstream.is_going_away() => return Ending::Reset(Reason::REFUSED_STREAM),
        Err(cause) => return Ending::Unavailable(cause),
    };
    let request = (!is_empty).then(|| Pump::new(body));
    let mut exchange =
        Exchange { caller, service, request, reply: Reply::Pending(response), observer };
    poll_fn(|cx| exchange.poll(cx)).await
}

struct Exchange<'a, 'r> {
    caller: &'a mut Caller,
    service: SendStream<Bytes>,
    /// None once the request has ended.
    request: Option<Pump>,
    reply: Reply,
    observer: Option<&'a mut Observer<'r>>,
}

enum Reply {
    Pending(ResponseFuture),
    Streaming(Pump),
}

impl Exchange<'_, '_> {
    fn poll(&mut self, cx: &mut Context) -> Poll<Ending> {
        if let Poll::Ready(reason) = self.caller.poll_reset(cx) {
            return Poll::Ready(self.cancel(reason));
        }
        if let Poll::Ready(Err(_)) = self.poll_request(cx) {
            return Poll::Ready(self.cancel(Reason::CANCEL));
        }
        self.poll_reply(cx).map(|ending| ending.unwrap_or_else(|error| self.failure(&error)))
    }

    fn poll_request(&mut self, cx: &mut Context) -> Poll<Result<(), h2::Error>> {
        if let Some(pump) = &mut self.request {
            let on_data = observe(&mut self.observer, Side::Request);
            ready!(pump.poll(cx, &mut self.service, on_data))?.send(&mut self.service);
            self.request = None;
            if let Some(observer) = &mut self.observer {
                observer.request_ends();
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_reply(&mut self, cx: &mut Context) -> Poll<Result<Ending, h2::Error>> {
        if let Reply::Pending(response) = &mut self.reply {
            while let Poll::Ready(Some(interim)) = response.poll_informational(cx) {
                self.caller.send_interim(interim?);
            }
            let (head, body) = ready!(Pin::new(response).poll(cx))?.into_parts();
            let head = Response::from_parts(head, ());
            if let Some(observer) = &mut self.observer {
                observer.reply_begins(&head);
            }
            if body.is_end_stream() {
                return Poll::Ready(Ok(Ending::TrailersOnly(head)));
            }
            self.caller.begin_reply(head);
            self.reply = Reply::Streaming(Pump::new(body));
        }
        let (Reply::Streaming(pump), Some(to_caller)) = (&mut self.reply, &mut self.caller.body)
        else {
            return Poll::Ready(Ok(self.cancel(Reason::CANCEL)));
        };
        pump.poll(cx, to_caller, observe(&mut self.observer, Side::Reply)).map_ok(Ending::Body)
    }

    fn cancel(&mut self, reason: Reason) -> Ending {
        self.service.send_reset(reason);
        Ending::Cancelled
    }

    /// How the call ends after an error on the service's stream.
    fn failure(&self, error: &h2::Error) -> Ending {
        let is_unprocessed =
            error.is_go_away() && error.is_remote() && matches!(self.reply, Reply::Pending(_));
        match error.reason() {
            Some(reason) if error.is_reset() => Ending::Reset(reason),
            // This tells the caller that it is safe to try again.
            Some(Reason::NO_ERROR) if is_unprocessed => Ending::Reset(Reason::REFUSED_STREAM),
            _ => Ending::Unavailable(error.to_string()),
        }
    }
}

fn observe(observer: &mut Option<&mut Observer>, side: Side) -> impl FnMut(&[u8]) {
    move |bytes| {
        if let Some(observer) = observer {
            observer.data(side, bytes);
        }
    }
}
