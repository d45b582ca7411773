//! Decides when a tap asks its service for the schema, and how long calls wait for the answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::Tap;
use crate::reflection::{ReflectionError, Reflector};

/// Calls wait for an attempt until it is this old, so that their fields can be recorded.
const MAX_CALL_DELAY: Duration = Duration::from_secs(1);
/// The pause after the first failed attempt. It doubles, so that calls seldom wait in vain.
const MIN_BACKOFF: Duration = Duration::from_millis(250);

pub(super) struct Discovery(watch::Sender<State>);

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// An attempt has been under way since this time.
    Asking(Instant),
    /// The next call starts an attempt, as the service may be up by then.
    Due,
    /// Calls neither start an attempt nor wait for one.
    Idle,
}

impl Discovery {
    pub(super) fn new(uses_reflection: bool) -> Self {
        let state = if uses_reflection { State::Asking(Instant::now()) } else { State::Idle };
        Self(watch::Sender::new(state))
    }

    /// Gives the schema a chance to arrive before a call is recorded.
    pub(super) async fn wait_for_schema(&self) {
        if *self.0.borrow() == State::Idle {
            return;
        }
        self.0.send_if_modified(|state| {
            let is_due = *state == State::Due;
            if is_due {
                *state = State::Asking(Instant::now());
            }
            is_due
        });
        let state = *self.0.borrow();
        if let State::Asking(since) = state {
            // The timer is boxed, because it would otherwise enlarge every call's task.
            let _ =
                Box::pin(timeout_at(since + MAX_CALL_DELAY, self.until(|now| *now != state))).await;
        }
    }

    async fn until(&self, is_reached: impl FnMut(&State) -> bool) {
        let _ = self.0.subscribe().wait_for(is_reached).await;
    }
}

/// Asks at once, and again when calls come, until the service answers or refuses.
pub(crate) async fn discover(tap: Arc<Tap>, reflector: Arc<Reflector>) {
    let discovery = &tap.discovery;
    let mut backoff = MIN_BACKOFF;
    let mut is_grpc = tap.config.protocol.is_some();
    let mut has_warned = false;
    let schema = loop {
        match reflector.schema(&tap.config).await {
            Ok(schema) => break schema,
            // The calls fail too, and have their own warning.
            Err(ReflectionError::Unreachable(_)) => {}
            Err(cause) => {
                // Until a gRPC call has come, the service may well speak only HTTP/1.
                if is_grpc && !std::mem::replace(&mut has_warned, true) {
                    let callee = &tap.config.callee;
                    (tap.warn)(&format!(
                        "reflection on {callee} failed: {cause}; only sizes are recorded until it works"
                    ));
                }
                discovery.0.send_replace(State::Idle);
                sleep(backoff).await;
                backoff *= 2;
            }
        }
        discovery.0.send_replace(State::Due);
        discovery.until(|state| *state != State::Due).await;
        is_grpc = true;
    };
    if let Some(schema) = schema {
        tap.use_schema(schema);
    }
    discovery.0.send_replace(State::Idle);
}
