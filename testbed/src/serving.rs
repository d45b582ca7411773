//! What the servers for gRPC and for HTTP have in common.

use std::time::Duration;

use rand_pcg::Pcg64Mcg;
use seffer_agent::{Acceptor, Socket};
use seffer_proto::{Status, Value};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, sleep_until};

/// A request of more bytes is refused.
pub(crate) const MAX_REQUEST: usize = 1 << 30;
/// The runtime's timers are this coarse, so the rest of a delay is slept on a thread.
const TIMER_RESOLUTION: Duration = Duration::from_millis(2);
/// Accepting can fail for reasons that pass, such as too many open files.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// How a call is to be answered, in any protocol.
pub(crate) struct Answer {
    pub(crate) status: Status,
    pub(crate) reply: Value,
    /// The time from the end of the request until the reply is sent.
    pub(crate) delay: Duration,
    /// Makes the content of the reply's strings.
    pub(crate) rng: Pcg64Mcg,
}

/// Serves each connection in a task of its own, until the future is dropped.
pub(crate) async fn accept_all<F: Future + Send + 'static>(
    acceptor: Acceptor,
    serve: impl Fn(Socket) -> F + Clone + Send + 'static,
) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        let Ok(handshake) = acceptor.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        let serve = serve.clone();
        connections.spawn(async move {
            if let Ok(socket) = handshake.await {
                serve(socket).await;
            }
        });
    }
}

/// Waits until `delay` has passed since `began`.
pub(crate) async fn sleep_precisely(began: Instant, delay: Duration) {
    if let Some(due) = began.checked_add(delay).filter(|due| *due > Instant::now()) {
        if delay > TIMER_RESOLUTION {
            sleep_until(due - TIMER_RESOLUTION).await;
        }
        let _ = spawn_blocking(move || std::thread::sleep(due - Instant::now())).await;
    }
}
