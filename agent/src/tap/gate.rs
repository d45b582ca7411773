//! `one_at_a_time`: lets one execution run in a component, so that time alone attributes its calls.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use seffer_proto::Name;
use seffer_trace::CallId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::TapConfig;
use crate::options::Warn;

/// The queue before one replica of a component, shared by all its taps. First come, first served.
pub(super) struct Gate {
    component: Name,
    /// The `gate_wait` of the component's last gated tap.
    pub(super) patience: Duration,
    turn: Arc<Semaphore>,
    /// The incoming call that has the turn.
    running: Mutex<Weak<Hold>>,
    /// The open calls of the running execution, each with its callee.
    members: Mutex<Vec<(CallId, Name)>>,
    warn: Warn,
    warned: Once,
}

/// Keeps the gate shut. The incoming call has one, and so has each call that it makes.
#[derive(Clone)]
pub(super) struct Hold {
    _turn: Arc<OwnedSemaphorePermit>,
}

/// Counts a call as part of the running execution, until it is dropped.
pub(super) struct Member<'a> {
    gate: &'a Gate,
    call: CallId,
}

impl Gate {
    pub(super) fn new(tap: &TapConfig, warn: &Warn) -> Self {
        Self {
            component: tap.callee.clone(),
            patience: tap.gate_wait,
            turn: Arc::new(Semaphore::new(1)),
            running: Mutex::default(),
            members: Mutex::default(),
            warn: warn.clone(),
            warned: Once::new(),
        }
    }

    /// Takes the turn if it is free.
    pub(super) fn try_enter(&self) -> Option<Arc<Hold>> {
        self.turn.clone().try_acquire_owned().ok().map(|turn| self.begin(turn))
    }

    /// Waits for the turn. After `patience` the call goes through without it.
    pub(super) async fn enter(&self, patience: Duration) -> Option<Arc<Hold>> {
        if let Ok(Ok(turn)) =
            tokio::time::timeout(patience, self.turn.clone().acquire_owned()).await
        {
            return Some(self.begin(turn));
        }
        self.warned.call_once(|| {
            (self.warn)(&format!(
                "a call to {} waited {} and now runs beside another; send fewer calls at once, \
                 or raise `gate_wait`",
                self.component,
                humantime::format_duration(patience),
            ));
        });
        None
    }

    /// The hold for an outgoing call, if an incoming call has the turn.
    ///
    /// Once that call has ended none joins, or overlapping outgoing calls could shut the gate for ever.
    pub(super) fn join(&self) -> Option<Hold> {
        self.running().upgrade().map(|hold| Hold::clone(&hold))
    }

    pub(super) fn enrol(&self, call: CallId, callee: &Name) -> Member<'_> {
        self.members().push((call, callee.clone()));
        Member { gate: self, call }
    }

    /// Whether the running execution may be waiting for this call, which then must not wait for it.
    pub(super) fn is_reentry(&self, parent: Option<CallId>, way_back: &HashSet<Name>) -> bool {
        self.members().iter().any(|(id, callee)| Some(*id) == parent || way_back.contains(callee))
    }

    fn members(&self) -> MutexGuard<'_, Vec<(CallId, Name)>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn begin(&self, turn: OwnedSemaphorePermit) -> Arc<Hold> {
        let hold = Arc::new(Hold { _turn: Arc::new(turn) });
        *self.running() = Arc::downgrade(&hold);
        hold
    }

    fn running(&self) -> MutexGuard<'_, Weak<Hold>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.gate.members().retain(|(call, _)| *call != self.call);
    }
}

/// The caller of `tap`, and the components that reach it without passing the callee of `tap`.
pub(super) fn way_back(tap: &TapConfig, taps: &[TapConfig]) -> HashSet<Name> {
    let (mut found, mut next) = (HashSet::new(), Vec::from_iter(&tap.caller));
    while let Some(component) = next.pop() {
        if found.insert(component.clone()) && *component != tap.callee {
            let callers = taps.iter().filter(|t| t.callee == *component).flat_map(|t| &t.caller);
            next.extend(callers.filter(|caller| **caller != tap.callee));
        }
    }
    found
}
