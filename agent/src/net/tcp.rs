//! The options of a tap's TCP sockets.

use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

/// The silence before the system's first probe, and between later ones.
const PROBE_PAUSE: Duration = Duration::from_secs(15);
/// How long a peer's host may leave probes or data unanswered.
#[cfg(target_os = "linux")]
const PATIENCE: Duration = Duration::from_secs(60);

/// Sends without delay, and notices a host that is gone. Unlike pings, probes bother no process.
pub(super) fn tune(socket: &TcpStream) {
    // These fail if the peer is gone, which the first read tells too.
    let _ = socket.set_nodelay(true);
    let keepalive = TcpKeepalive::new().with_time(PROBE_PAUSE);
    #[cfg(any(target_os = "linux", target_os = "macos", windows))]
    let keepalive = keepalive.with_interval(PROBE_PAUSE);
    let _ = SockRef::from(socket).set_tcp_keepalive(&keepalive);
    #[cfg(target_os = "linux")]
    let _ = SockRef::from(socket).set_tcp_user_timeout(Some(PATIENCE));
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_system_takes_every_option() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tune(&socket);
        let socket = SockRef::from(&socket);
        assert!(socket.tcp_nodelay().unwrap() && socket.keepalive().unwrap());
        assert_eq!(socket.tcp_keepalive_time().unwrap(), PROBE_PAUSE);
        assert_eq!(socket.tcp_keepalive_interval().unwrap(), PROBE_PAUSE);
        assert_eq!(socket.tcp_user_timeout().unwrap(), Some(PATIENCE));
    }
}
