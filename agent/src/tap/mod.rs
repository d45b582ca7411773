//! A tap: a transparent proxy that shows each call to the recorder.
//!
//! ```text
//!                        ┌─ http2 ────┐
//! caller -> connection ──┼─ http1 ────┼─▶ service
//!                        └─ database ─┘
//!                   routes, gate, recorder
//! ```

mod connection;
mod context;
mod database;
mod discovery;
mod ends;
mod gate;
mod guard;
mod http1;
mod http2;
mod http_call;
mod named_routes;
mod pipe;
mod routes;
mod trace_id;
mod unread;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Once};

use http::HeaderMap;
use seffer_decoders::{Context, Unreadable};
use seffer_proto::{Name, Protocol};
use tokio::sync::OnceCell;

pub(crate) use self::connection::listen;
use self::discovery::Discovery;
pub(crate) use self::discovery::discover;
use self::gate::{Admission, Gate};
use self::named_routes::NamedRoutes;
use self::routes::{Route, Routes};
use crate::Config;
use crate::config::TapConfig;
use crate::options::Warn;
use crate::recorder::{CallInfo, CallRecorder, Recorder};

/// How far an agent is from stopping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Open,
    /// Taps take no new calls from outside, but open calls may still make calls of their own.
    Draining,
    Closing,
}

/// The state that all connections of one tap share.
pub(crate) struct Tap {
    /// The tap's index in the config, and its number in the trace.
    number: u32,
    config: TapConfig,
    /// The last phase in which the tap takes new calls.
    last_phase: Phase,
    routes: Mutex<Routes>,
    named_routes: Mutex<NamedRoutes>,
    discovery: Discovery,
    /// The callee's gate, if this tap queues calls.
    callee_gate: Option<Arc<Gate>>,
    /// The caller's gate, which calls through this tap keep shut.
    caller_gate: Option<Arc<Gate>>,
    /// The components through which a call that the callee makes can come back to this tap.
    reentry_path: HashSet<Name>,
    upstream_is_down: AtomicBool,
    /// Whether the service has sent a GOAWAY, and has taken no connection since.
    upstream_is_draining: AtomicBool,
    /// Whether the service speaks HTTP/2, once a caller has had the choice.
    speaks_http2: OnceCell<bool>,
    /// The causes of unread connections that have had their warning.
    unread_causes: Mutex<HashSet<Unreadable>>,
    handshake_warning: Once,
    login_warning: Once,
    recorder: Arc<Recorder>,
    warn: Warn,
}

impl Tap {
    /// The taps of a config, in order.
    pub(crate) fn all(config: Config, recorder: &Arc<Recorder>, warn: &Warn) -> Vec<Arc<Self>> {
        let Config { schema, taps, reflection, .. } = config;
        let schema = reflection.is_none().then(|| Arc::new(schema));
        let gated = taps.iter().filter(|tap| tap.one_at_a_time);
        let gates: HashMap<_, _> =
            gated.map(|tap| (tap.callee_replica(), Arc::new(Gate::new(tap.gate_wait)))).collect();
        let gate_of = |replica| gates.get(&replica).cloned();
        let is_internal =
            |tap: &TapConfig| taps.iter().any(|other| tap.caller.as_ref() == Some(&other.callee));
        let taps = taps.iter().zip(0..).map(|(tap, number)| Self {
            number,
            config: tap.clone(),
            last_phase: if is_internal(tap) { Phase::Draining } else { Phase::Open },
            routes: Mutex::new(Routes::new(schema.clone())),
            named_routes: Mutex::default(),
            discovery: Discovery::new(reflection.is_some() && tap.may_be_grpc()),
            callee_gate: if tap.one_at_a_time { gate_of(tap.callee_replica()) } else { None },
            caller_gate: tap.caller_replica().and_then(gate_of),
            reentry_path: gate::reentry_path(tap, &taps),
            upstream_is_down: AtomicBool::new(false),
            upstream_is_draining: AtomicBool::new(false),
            speaks_http2: OnceCell::new(),
            unread_causes: Mutex::default(),
            handshake_warning: Once::new(),
            login_warning: Once::new(),
            recorder: recorder.clone(),
            warn: warn.clone(),
        });
        taps.map(Arc::new).collect()
    }

    /// Whether its service may have a schema to ask for.
    pub(crate) fn may_be_grpc(&self) -> bool {
        self.config.may_be_grpc()
    }

    fn records_http(&self) -> bool {
        matches!(self.config.protocol, None | Some(Protocol::Http))
    }

    /// What the decoders of its connections share.
    fn context(&self) -> &Arc<Context> {
        &self.recorder.naming.contexts[self.number as usize]
    }

    /// Records the start of a call with these `headers`, and makes it their parent in `baggage`.
    fn start_call(
        &self,
        route: &Route,
        admission: &Admission,
        headers: &mut HeaderMap,
    ) -> CallRecorder<'_> {
        let call = self.recorder.start(CallInfo {
            tap: self.number,
            route: route.number,
            queued_since: admission.queued_since,
            parent: context::parent(headers),
            trace_id: trace_id::trace_id(headers),
            timeout: context::timeout(headers),
            kind: route.kind,
        });
        if self.config.baggage {
            context::set_parent(headers, call.id());
        }
        call
    }
}
