//! Notices a peer that has frozen while calls are open.
//!
//! Pings go only one hop, so the endpoints' own keepalive tests the tap and not each other.

use std::future::pending;
use std::time::Duration;

use h2::{Ping, PingPong};
use tokio::time::{sleep, timeout};

/// By default, a gRPC server hangs up on pings that are under five minutes apart.
const PAUSE: Duration = Duration::from_secs(330);
/// Generous, as neither end has asked for a limit and a busy process may answer late.
const PATIENCE: Duration = Duration::from_secs(270);

/// Returns once the peer has left a ping unanswered.
///
/// Servers also hang up on pings without calls, so an idle connection gets none.
pub(super) async fn peer_freezes(pings: Option<PingPong>, has_calls: impl Fn() -> bool) {
    let Some(mut pings) = pings else { return pending().await };
    loop {
        sleep(PAUSE).await;
        // If the connection has failed, it reports that itself.
        if has_calls() && timeout(PATIENCE, pings.ping(Ping::opaque())).await.is_err() {
            return;
        }
    }
}
