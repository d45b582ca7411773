//! The options of all our TCP sockets.

use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

/// The idle time before the first keepalive probe, and between later ones.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
/// How long a peer's host may leave probes or data unanswered.
#[cfg(target_os = "linux")]
const USER_TIMEOUT: Duration = Duration::from_secs(60);

/// Turns off Nagle's algorithm, and turns on TCP keepalive to notice a host that is gone.
/// The peer's kernel answers these probes, so unlike HTTP/2 pings they never reach its process.
pub(super) fn configure(socket: TcpStream) -> TcpStream {
    // Setting an option fails only if the peer is gone, which the first read reports too.
    let _ = socket.set_nodelay(true);
    let keepalive = TcpKeepalive::new().with_time(PROBE_INTERVAL);
    #[cfg(any(target_os = "linux", target_os = "macos", windows))]
    let keepalive = keepalive.with_interval(PROBE_INTERVAL);
    let _ = SockRef::from(&socket).set_tcp_keepalive(&keepalive);
    #[cfg(target_os = "linux")]
    let _ = SockRef::from(&socket).set_tcp_user_timeout(Some(USER_TIMEOUT));
    socket
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_system_takes_every_option() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = configure(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
        let socket = SockRef::from(&socket);
        assert!(socket.tcp_nodelay().unwrap() && socket.keepalive().unwrap());
        assert_eq!(socket.tcp_keepalive_time().unwrap(), PROBE_INTERVAL);
        assert_eq!(socket.tcp_keepalive_interval().unwrap(), PROBE_INTERVAL);
        assert_eq!(socket.tcp_user_timeout().unwrap(), Some(USER_TIMEOUT));
    }
}
