//! The life of one call: wait at the gate, record the start, forward, record the end, answer.
//!
//! The start is recorded before the service sees anything, and the end before the caller sees the
//! last frame. Sequential calls therefore never overlap in the trace, and a child lies within its
//! parent.

use std::future::poll_fn;
use std::sync::Arc;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use seffer_proto::route::RequestLine;

use super::caller::Caller;
use super::exchange::exchange;
use super::observer::{ContentType, GrpcCall, Observer};
use super::upstream::Upstream;
use crate::tap::context;
use crate::tap::http_call::HttpCall;

pub(super) async fn relay(
    upstream: Arc<Upstream>,
    mut request: Request<RecvStream>,
    respond: SendResponse<Bytes>,
) {
    let tap = &*upstream.tap;
    let content_type = ContentType::of(request.headers());
    let is_grpc = content_type != ContentType::NotGrpc;
    let mut caller = Caller::new(respond, is_grpc);
    if !is_grpc && !tap.records_http() {
        let ending = exchange(&upstream, request, &mut caller, None).await;
        return caller.finish(ending);
    }

    let parent = context::parent(request.headers());
    let line = request_line(&request);
    let path = request.uri().path();
    let admitted = async {
        let route = if is_grpc { tap.route(path).await } else { tap.http_route(line) };
        (tap.admit(&route, parent).await, route)
    };
    let (admission, route) = tokio::select! {
        biased;
        admitted = admitted => admitted,
        // The service never saw this call, so it is not recorded.
        _ = poll_fn(|cx| caller.poll_reset(cx)) => return,
    };
    let call = tap.start_call(&route, &admission, request.headers_mut());

    let holding = std::pin::pin!(admission.hold(call.id(), tap, &route));
    let mut observer = if is_grpc {
        Observer::Grpc(GrpcCall::new(call, &route, content_type, request.headers()))
    } else {
        let line = request_line(&request);
        Observer::Http(HttpCall::new(call, tap.context(), &route, line, request.headers()))
    };
    let ending = tokio::select! {
        biased;
        never = holding => match never {},
        ending = exchange(&upstream, request, &mut caller, Some(&mut observer)) => ending,
    };
    observer.end(&ending);
    caller.finish(ending);
}

fn request_line<B>(request: &Request<B>) -> RequestLine<'_> {
    let uri = request.uri();
    RequestLine { method: request.method().as_str(), path: uri.path(), query: uri.query() }
}
