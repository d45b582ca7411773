//! `one_at_a_time`: lets only one execution run in a component, so that time alone tells which
//! execution has made a call.
//!
//! The gate stays shut until the incoming call and all calls that it has made have ended.
//!
//! ```text
//! incoming A         [=========]
//! outgoing, by A         [==========]
//! incoming B           . . queued . .[=====]
//! ```

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use humantime::format_duration;
use seffer_proto::Name;
use seffer_trace::CallId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::Tap;
use super::routes::Route;
use crate::config::TapConfig;
use crate::lock;
use crate::recorder::CallKind;

/// The first-come, first-served queue before one replica, which all its taps share.
pub(super) struct Gate {
    /// The `gate_wait` of the replica's last gated tap.
    gate_wait: Duration,
    semaphore: Arc<Semaphore>,
    /// The permit, for as long as the incoming call that took it is open.
    running: Mutex<Weak<Permit>>,
    /// The open calls of the running execution, each with its callee.
    members: Mutex<Vec<(CallId, Name)>>,
    timeout_warning: Once,
}

/// Keeps a gate shut. The incoming call takes it, and each call that it makes gets a clone.
type Permit = Arc<OwnedSemaphorePermit>;

/// Counts a call as part of a gate's running execution, until this is dropped.
struct Membership<'a> {
    gate: &'a Gate,
    call: CallId,
}

/// What a call holds after it has passed the gates of its callee and its caller.
#[derive(Default)]
pub(super) struct Admission<'a> {
    pub(super) queued_since: Option<u64>,
    callee_permit: Option<Arc<Permit>>,
    caller_permit: Option<Permit>,
    /// The caller's and the callee's gate, each if the call is part of its running execution.
    member_of: [Option<&'a Gate>; 2],
    /// After this long the call counts as open-ended, and releases both gates.
    limit: Option<Duration>,
}

impl Tap {
    /// Waits until a call may pass. After `gate_wait` it passes even without a permit.
    pub(super) async fn admit(&self, route: &Route, parent: Option<CallId>) -> Admission<'_> {
        let mut admission = Admission::default();
        if route.kind.is_open_ended() {
            return admission;
        }
        if let Some(gate) = &self.caller_gate {
            admission.caller_permit = gate.share_permit();
            admission.member_of[0] = admission.caller_permit.is_some().then_some(gate);
            admission.limit = Some(gate.gate_wait);
        }
        if let Some(gate) = &self.callee_gate {
            let mut permit = gate.semaphore.clone().try_acquire_owned().ok();
            let is_reentry = permit.is_none() && gate.is_reentry(parent, &self.reentry_path);
            if permit.is_none() && !is_reentry {
                let _queued = self.recorder.queued();
                admission.queued_since = Some(self.recorder.now());
                permit = self.queue_at(gate).await;
            }
            admission.member_of[1] = (is_reentry || permit.is_some()).then_some(gate);
            admission.callee_permit = permit.map(|permit| gate.begin_execution(permit));
            admission.limit = Some(self.config.gate_wait);
        }
        admission
    }

    async fn queue_at(&self, gate: &Gate) -> Option<OwnedSemaphorePermit> {
        let TapConfig { callee, gate_wait, .. } = &self.config;
        if let Ok(Ok(permit)) = timeout(*gate_wait, gate.semaphore.clone().acquire_owned()).await {
            return Some(permit);
        }
        gate.timeout_warning.call_once(|| {
            (self.warn)(&format!(
                "a call to {callee} waited {} and now runs beside another; send fewer calls at \
                 once, or raise `gate_wait`",
                format_duration(*gate_wait),
            ));
        });
        None
    }
}

impl Admission<'_> {
    /// Whether the call has anything to [hold](Self::hold).
    pub(super) fn is_gated(&self) -> bool {
        self.limit.is_some()
    }

    /// Keeps the gates shut until this future is dropped or the limit is reached. It never ends.
    pub(super) async fn hold(self, call: CallId, tap: &Tap, route: &Route) -> Infallible {
        let memberships = self.member_of.map(|gate| Some(gate?.join(call, &tap.config.callee)));
        if let Some(limit) = self.limit {
            // The timer is boxed, because it would otherwise enlarge every call's task.
            Box::pin(sleep(limit)).await;
            // The learner recognises an open stream by itself, but not a long poll.
            if self.callee_permit.is_some() && route.kind == CallKind::Unary {
                route.long_call_warning.call_once(|| {
                    (tap.warn)(&format!(
                        "a call of {} has run for {}, and no longer holds up others; list a long \
                         poll in `background`, give calls that come back a tap with `caller`, \
                         or raise `gate_wait`",
                        route.method,
                        format_duration(limit),
                    ));
                });
            }
            drop((memberships, self.callee_permit, self.caller_permit));
        }
        std::future::pending().await
    }
}

impl Gate {
    pub(super) fn new(gate_wait: Duration) -> Self {
        Self {
            gate_wait,
            semaphore: Arc::new(Semaphore::new(1)),
            running: Mutex::default(),
            members: Mutex::default(),
            timeout_warning: Once::new(),
        }
    }

    fn begin_execution(&self, permit: OwnedSemaphorePermit) -> Arc<Permit> {
        let permit = Arc::new(Permit::new(permit));
        *lock(&self.running) = Arc::downgrade(&permit);
        permit
    }

    /// A clone of the permit for an outgoing call. There is none once the incoming call has ended,
    /// because overlapping outgoing calls could otherwise keep the gate shut for ever.
    fn share_permit(&self) -> Option<Permit> {
        lock(&self.running).upgrade().map(|permit| Permit::clone(&permit))
    }

    fn join(&self, call: CallId, callee: &Name) -> Membership<'_> {
        lock(&self.members).push((call, callee.clone()));
        Membership { gate: self, call }
    }

    /// Whether the running execution may be waiting for this call, so that queueing would deadlock.
    fn is_reentry(&self, parent: Option<CallId>, path: &HashSet<Name>) -> bool {
        lock(&self.members).iter().any(|(id, callee)| Some(*id) == parent || path.contains(callee))
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        lock(&self.gate.members).retain(|(call, _)| *call != self.call);
    }
}

/// The caller of `tap`, and the components that reach it without passing the callee of `tap`.
pub(super) fn reentry_path(tap: &TapConfig, taps: &[TapConfig]) -> HashSet<Name> {
    let mut found = HashSet::new();
    let mut pending: Vec<&Name> = tap.caller.iter().collect();
    while let Some(component) = pending.pop() {
        if found.insert(component.clone()) && *component != tap.callee {
            let incoming = taps.iter().filter(|other| other.callee == *component);
            let callers = incoming.flat_map(|other| &other.caller);
            pending.extend(callers.filter(|caller| **caller != tap.callee));
        }
    }
    found
}
