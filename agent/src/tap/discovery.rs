//! When a tap asks its service for the schema, and how long calls wait for the answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::Tap;
use crate::reflection::{Failure, Reflector};

/// How long after the start of an attempt calls wait for it, to be recorded in full.
const PATIENCE: Duration = Duration::from_secs(1);
/// The pause after a broken attempt. It doubles, so that calls seldom wait in vain.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Discovery(watch::Sender<Stage>);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Asking {
        since: Instant,
    },
    /// The next call starts an attempt, as the service may be up by then.
    Due,
    /// Calls neither start an attempt nor wait for one.
    Idle,
}

impl Discovery {
    pub(super) fn new(reflects: bool) -> Self {
        let stage = if reflects { Stage::Asking { since: Instant::now() } } else { Stage::Idle };
        Self(watch::Sender::new(stage))
    }

    /// Gives the schema a chance to arrive before a call is recorded.
    pub(super) async fn settle(&self) {
        if *self.0.borrow() == Stage::Idle {
            return;
        }
        self.0.send_if_modified(|stage| {
            let is_due = *stage == Stage::Due;
            if is_due {
                *stage = Stage::Asking { since: Instant::now() };
            }
            is_due
        });
        let stage = *self.0.borrow();
        if let Stage::Asking { since } = stage {
            // Boxed, as the timer would enlarge every call's task.
            let _ = Box::pin(timeout_at(since + PATIENCE, self.until(|now| *now != stage))).await;
        }
    }

    async fn until(&self, is_reached: impl FnMut(&Stage) -> bool) {
        let _ = self.0.subscribe().wait_for(is_reached).await;
    }
}

/// Asks at once, and again when calls come, until the service answers or refuses.
pub(crate) async fn discover(tap: Arc<Tap>, reflector: Arc<Reflector>) {
    let (discovery, mut pause) = (&tap.discovery, FIRST_PAUSE);
    let schema = loop {
        match reflector.schema(&tap.config).await {
            Ok(schema) => break schema,
            // The calls fail too, and have their own warning.
            Err(Failure::Unreachable(_)) => {}
            Err(cause) => {
                if pause == FIRST_PAUSE {
                    let callee = &tap.config.callee;
                    (tap.warn)(&format!(
                        "reflection on {callee} failed: {cause}; only sizes are recorded until it works"
                    ));
                }
                discovery.0.send_replace(Stage::Idle);
                sleep(pause).await;
                pause *= 2;
            }
        }
        discovery.0.send_replace(Stage::Due);
        discovery.until(|stage| *stage != Stage::Due).await;
    };
    if let Some(schema) = schema {
        tap.adopt(schema);
    }
    discovery.0.send_replace(Stage::Idle);
}
