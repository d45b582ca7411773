//! A tap: a transparent HTTP/2 proxy that shows each call to the recorder.
//!
//! ```text
//! caller -> connection -> relay -> exchange -> upstream -> service
//!                           |         |
//!                   routes, gate   observer -> recorder
//! ```

mod authority;
mod caller;
mod connection;
mod context;
mod discovery;
mod ending;
mod exchange;
mod gate;
mod keepalive;
mod observer;
mod pump;
mod relay;
mod routes;
mod trace_id;
mod upstream;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Once};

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

/// The HTTP/2 settings on both sides. They are generous, so that only the peers' own limits apply.
mod settings {
    /// The most that the tap buffers for one direction of a call.
    pub(super) const STREAM_WINDOW: u32 = 1 << 20;
    /// This is far above a stream's window, so that a stalled call does not block the others.
    pub(super) const CONNECTION_WINDOW: u32 = 1 << 30;
    pub(super) const MAX_FRAME: u32 = 1 << 17;
    pub(super) const MAX_HEADER_LIST: u32 = 16 << 20;
    /// How many cancelled calls are remembered, so that their late frames are not protocol errors.
    pub(super) const MAX_RESETS: usize = 1 << 16;
}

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
    handshake_warning: Once,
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
            discovery: Discovery::new(reflection.is_some()),
            callee_gate: if tap.one_at_a_time { gate_of(tap.callee_replica()) } else { None },
            caller_gate: tap.caller_replica().and_then(gate_of),
            reentry_path: gate::reentry_path(tap, &taps),
            upstream_is_down: AtomicBool::new(false),
            upstream_is_draining: AtomicBool::new(false),
            handshake_warning: Once::new(),
            recorder: recorder.clone(),
            warn: warn.clone(),
        });
        taps.map(Arc::new).collect()
    }
}
