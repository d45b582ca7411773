//! Notices a peer that has frozen while calls are open.
//!
//! An HTTP/2 ping travels only one hop, so the pings of caller and service reach the tap and not
//! each other. The tap therefore has to ping both of them itself: now and then, and whenever the
//! caller's keepalive [asks](super::pings).

use std::future::pending;
use std::time::Duration;

use h2::{Ping, PingPong};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::pings::Probe;

/// By default, a gRPC server hangs up on pings that are under five minutes apart.
const PING_INTERVAL: Duration = Duration::from_secs(330);
/// This is generous, because neither end has asked for a limit and a busy process may answer late.
const PING_TIMEOUT: Duration = Duration::from_secs(270);

/// Returns once the peer has left a ping unanswered.
///
/// Servers also hang up on pings without calls, so an idle connection gets only the `probes`.
pub(super) async fn peer_freezes(
    pings: Option<PingPong>,
    has_calls: impl Fn() -> bool,
    mut probes: Option<UnboundedReceiver<Probe>>,
) {
    let Some(mut pings) = pings else { return pending().await };
    loop {
        let probe = tokio::select! {
            () = sleep(PING_INTERVAL) => None,
            Some(probe) = async { probes.as_mut()?.recv().await } => Some(probe),
        };
        let is_due = probe.is_some() || has_calls();
        // If the connection has failed, it reports that itself.
        if is_due && timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await.is_err() {
            return;
        }
    }
}
