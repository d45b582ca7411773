//! A tap: a transparent HTTP/2 proxy that shows each call to the recorder.

mod authority;
mod body;
mod caller;
mod connection;
mod context;
mod discovery;
mod exchange;
mod gate;
mod keepalive;
mod observer;
mod pump;
mod relay;
mod routes;
mod status;
mod trace_id;
pub(crate) mod upstream;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};

use seffer_proto::Name;

pub(crate) use self::connection::listen;
use self::discovery::Discovery;
pub(crate) use self::discovery::discover;
use self::gate::Gate;
use self::routes::Routes;
use crate::Config;
use crate::config::TapConfig;
use crate::options::Warn;
use crate::recorder::Recorder;

/// HTTP/2 settings of both legs. They are wide, so that only the endpoints' own limits apply.
mod settings {
    /// What one direction of a call can make the tap hold.
    pub(super) const STREAM_WINDOW: u32 = 1 << 20;
    /// Far above a stream's, or one stalled call would block the others.
    pub(super) const CONNECTION_WINDOW: u32 = 1 << 30;
    pub(super) const MAX_FRAME: u32 = 1 << 17;
    pub(super) const MAX_HEADER_LIST: u32 = 16 << 20;
    /// Cancelled calls that are remembered, so that their late frames are no protocol error.
    pub(super) const MAX_RESETS: usize = 1 << 16;
}

/// How far an agent is from stopping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Open,
    /// No new calls from outside; open calls may still make calls of their own.
    Draining,
    Closing,
}

/// What the connections of one tap share.
pub(crate) struct Tap {
    number: u32,
    config: TapConfig,
    last_phase: Phase,
    routes: Routes,
    discovery: Discovery,
    /// The callee's gate, if this tap queues calls.
    own_gate: Option<Arc<Gate>>,
    /// The caller's gate, which calls through this tap keep shut.
    callers_gate: Option<Arc<Gate>>,
    /// The components by which a call of the callee can come back through this tap.
    way_back: HashSet<Name>,
    upstream_is_down: AtomicBool,
    /// Whether the service has sent a GOAWAY, and taken no connection since.
    upstream_has_left: AtomicBool,
    handshake_failed: Once,
    recorder: Arc<Recorder>,
    warn: Warn,
}

impl Tap {
    /// The taps of a config, in order.
    pub(crate) fn all(config: Config, recorder: &Arc<Recorder>, warn: &Warn) -> Vec<Self> {
        let Config { schema, taps, reflection, .. } = config;
        let schema = Arc::new(schema);
        let gated = taps.iter().filter(|tap| tap.one_at_a_time);
        let gates: HashMap<_, _> =
            gated.map(|tap| (tap.serving(), Arc::new(Gate::new(tap, warn)))).collect();
        let is_inner =
            |tap: &TapConfig| taps.iter().any(|other| tap.caller.as_ref() == Some(&other.callee));
        let taps = taps.iter().zip(0..).map(|(tap, number)| Self {
            number,
            config: tap.clone(),
            last_phase: if is_inner(tap) { Phase::Draining } else { Phase::Open },
            routes: Routes::new(reflection.is_none().then(|| schema.clone())),
            discovery: Discovery::new(reflection.is_some()),
            own_gate: gates.get(&tap.serving()).filter(|_| tap.one_at_a_time).cloned(),
            callers_gate: tap.calling().and_then(|caller| gates.get(&caller)).cloned(),
            way_back: gate::way_back(tap, &taps),
            upstream_is_down: AtomicBool::new(false),
            upstream_has_left: AtomicBool::new(false),
            handshake_failed: Once::new(),
            recorder: recorder.clone(),
            warn: warn.clone(),
        });
        taps.collect()
    }
}
