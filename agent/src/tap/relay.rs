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

use super::caller::Caller;
use super::context;
use super::exchange::exchange;
use super::observer::{ContentType, Observer};
use super::trace_id::trace_id;
use super::upstream::Upstream;
use crate::recorder::CallInfo;

pub(super) async fn relay(
    upstream: Arc<Upstream>,
    mut request: Request<RecvStream>,
    respond: SendResponse<Bytes>,
) {
    let tap = &*upstream.tap;
    let content_type = ContentType::of(request.headers());
    let mut caller = Caller::new(respond, content_type != ContentType::NotGrpc);
    if content_type == ContentType::NotGrpc {
        let ending = exchange(&upstream, request, &mut caller, None).await;
        return caller.finish(ending);
    }

    let parent = context::parent(request.headers());
    let path = request.uri().path();
    let admitted = async {
        let route = tap.route(path).await;
        (tap.admit(&route, parent).await, route)
    };
    let (admission, route) = tokio::select! {
        biased;
        admitted = admitted => admitted,
        // The service never saw this call, so it is not recorded.
        _ = poll_fn(|cx| caller.poll_reset(cx)) => return,
    };
    let call = tap.recorder.start(CallInfo {
        tap: tap.number,
        route: route.number,
        queued_since: admission.queued_since,
        parent,
        trace_id: trace_id(request.headers()),
        timeout: context::timeout(request.headers()),
        kind: route.kind,
    });
    if tap.config.baggage {
        context::set_parent(request.headers_mut(), call.id());
    }

    let holding = std::pin::pin!(admission.hold(call.id(), tap, &route));
    let mut observer = Observer::new(call, &route, content_type, request.headers());
    let ending = tokio::select! {
        biased;
        never = holding => match never {},
        ending = exchange(&upstream, request, &mut caller, Some(&mut observer)) => ending,
    };
    observer.end(&ending);
    caller.finish(ending);
}
