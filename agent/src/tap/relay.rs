//! The life of one call: wait at the gate, stamp the start, forward, stamp the end, answer.
//!
//! The start is stamped before the service sees anything, and the end before the caller sees the
//! last frame. Calls made in turn thus never overlap in the trace, and a child lies within its parent.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use seffer_trace::CallId;

use super::caller::Caller;
use super::exchange::exchange;
use super::gate::{Gate, Hold};
use super::observer::{Content, Observer};
use super::routes::Route;
use super::trace_id::trace_id;
use super::upstream::Upstream;
use super::{Tap, context};
use crate::recorder::{Arrival, Span};

pub(super) async fn relay(
    upstream: Arc<Upstream>,
    mut request: Request<RecvStream>,
    respond: SendResponse<Bytes>,
) {
    let tap = &*upstream.tap;
    let content = Content::of(request.headers());
    let mut caller = Caller::new(respond, content != Content::NotGrpc);
    if content == Content::NotGrpc {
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
    let log = tap.recorder.start(Arrival {
        tap: tap.number,
        route: route.number,
        held_since: admission.held_since,
        parent,
        trace_id: trace_id(request.headers()),
        timeout: context::timeout(request.headers()),
        span: route.span,
    });
    if tap.config.baggage {
        context::set_parent(request.headers_mut(), log.id());
    }

    let holding = std::pin::pin!(admission.hold(log.id(), tap, &route));
    // The fields of a call that is not kept need no decoding.
    let content = if log.is_kept() { content } else { Content::OtherCodec };
    let mut observer = Observer::new(log, &route, content, request.headers());
    let ending = tokio::select! {
        biased;
        never = holding => match never {},
        ending = exchange(&upstream, request, &mut caller, Some(&mut observer)) => ending,
    };
    observer.end(&ending);
    caller.finish(ending);
}

/// A call's standing at the gates of its callee and its caller.
#[derive(Default)]
struct Admission<'a> {
    held_since: Option<u64>,
    turn: Option<Arc<Hold>>,
    callers_turn: Option<Hold>,
    /// The gates whose running execution the call is part of.
    part_of: [Option<&'a Gate>; 2],
    /// After this long the call counts as open-ended, and lets go of both.
    limit: Option<Duration>,
}

impl Tap {
    async fn admit(&self, route: &Route, parent: Option<CallId>) -> Admission<'_> {
        let mut admission = Admission::default();
        if route.span.is_open_ended() {
            return admission;
        }
        if let Some(gate) = &self.callers_gate {
            admission.callers_turn = gate.join();
            admission.part_of[0] = admission.callers_turn.is_some().then_some(gate);
            admission.limit = Some(gate.patience);
        }
        if let Some(gate) = &self.own_gate {
            admission.limit = Some(self.config.gate_wait);
            admission.turn = gate.try_enter();
            let is_reentry = admission.turn.is_none() && gate.is_reentry(parent, &self.way_back);
            if admission.turn.is_none() && !is_reentry {
                let _queued = self.recorder.queued();
                admission.held_since = Some(self.recorder.now());
                admission.turn = gate.enter(self.config.gate_wait).await;
            }
            admission.part_of[1] = (is_reentry || admission.turn.is_some()).then_some(gate);
        }
        admission
    }
}

impl Admission<'_> {
    /// Keeps the gates shut until it is dropped or the limit is reached.
    async fn hold(self, call: CallId, tap: &Tap, route: &Route) -> std::convert::Infallible {
        let members = self.part_of.map(|gate| Some(gate?.enrol(call, &tap.config.callee)));
        if let Some(limit) = self.limit {
            // Boxed, as the timer would enlarge every call's task.
            Box::pin(tokio::time::sleep(limit)).await;
            // `learn` knows an open stream for what it is, but not a long poll.
            if self.turn.is_some() && route.span == Span::Unary {
                route.overstayed.call_once(|| {
                    (tap.warn)(&format!(
                        "a call of {} has run for {}, and no longer holds up others; list a long \
                         poll in `background`, give calls that come back a tap with `caller`, \
                         or raise `gate_wait`",
                        route.method,
                        humantime::format_duration(limit),
                    ));
                });
            }
            drop((members, self.turn, self.callers_turn));
        }
        pending().await
    }
}
