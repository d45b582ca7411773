//! Moves the bytes of a connection in both directions, for the taps that are no proxies of HTTP/2.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::watch;

use super::{Phase, Tap};
use crate::net::Socket;

/// A buffer begins small, and doubles while reads fill it.
const MIN_READ_BYTES: usize = 4 << 10;
const MAX_READ_BYTES: usize = 64 << 10;
/// A caller that only shuts its sending side does so within this time of its last request.
const HALF_CLOSE_WITHIN: Duration = Duration::from_millis(20);
/// How often a stopping tap looks whether a connection has become idle.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(5);

/// One direction of a connection.
pub(super) struct Pipe {
    from: ReadHalf<Socket>,
    to: WriteHalf<Socket>,
    /// The bytes that have been read, and that the tap has not dealt with yet.
    pub(super) unread: Vec<u8>,
    read_bytes: usize,
    /// When it last began to wait for bytes.
    waits_since: Instant,
}

/// Why a direction has broken off.
pub(super) enum Broken {
    Sender,
    Receiver,
}

impl Pipe {
    /// The pipe for the requests, and the one for the replies.
    pub(super) fn pair(caller: Socket, service: Socket) -> [Self; 2] {
        let (from_caller, to_caller) = tokio::io::split(caller);
        let (from_service, to_service) = tokio::io::split(service);
        let pipe = |(from, to)| Self {
            from,
            to,
            unread: Vec::new(),
            read_bytes: MIN_READ_BYTES,
            waits_since: Instant::now(),
        };
        [(from_caller, to_service), (from_service, to_caller)].map(pipe)
    }

    /// Adds to the unread bytes. Returns false once the sender has no more.
    pub(super) async fn fill(&mut self) -> Result<bool, Broken> {
        self.unread.reserve(self.read_bytes);
        self.waits_since = Instant::now();
        let count = match self.from.read_buf(&mut self.unread).await {
            // Many peers hang up without ending their TLS first.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => 0,
            result => result.map_err(|_| Broken::Sender)?,
        };
        if count >= self.read_bytes {
            self.read_bytes = MAX_READ_BYTES.min(2 * self.read_bytes);
        }
        Ok(count > 0)
    }

    /// Whether a sender that has just ended will read no more replies either. TCP does not tell.
    pub(super) fn has_given_up(&self) -> bool {
        self.waits_since.elapsed() > HALF_CLOSE_WITHIN
    }

    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), Broken> {
        write(&mut self.to, bytes).await
    }

    /// Passes on the first `count` unread bytes as they are.
    pub(super) async fn pass(&mut self, count: usize) -> Result<(), Broken> {
        write(&mut self.to, &self.unread[..count]).await?;
        self.unread.drain(..count);
        Ok(())
    }

    /// Passes on all unread bytes, and then the end of the direction.
    pub(super) async fn close(&mut self) -> Result<(), Broken> {
        self.pass(self.unread.len()).await?;
        self.to.shutdown().await.map_err(|_| Broken::Receiver)
    }

    /// Passes on all bytes until the sender has no more, and shows them to `observe` beforehand.
    pub(super) async fn copy(&mut self, mut observe: impl FnMut(&[u8])) -> Result<(), Broken> {
        while !self.unread.is_empty() || self.fill().await? {
            observe(&self.unread);
            self.pass(self.unread.len()).await?;
        }
        Ok(())
    }
}

async fn write(to: &mut WriteHalf<Socket>, bytes: &[u8]) -> Result<(), Broken> {
    let written = async {
        to.write_all(bytes).await?;
        to.flush().await
    };
    written.await.map_err(|_| Broken::Receiver)
}

/// Runs both directions until both have ended, or until the connection has failed.
///
/// A service that stops reading may still have a reply to give, such as that an upload is too large.
pub(super) async fn both_ways(
    requests: impl Future<Output = Result<(), Broken>>,
    replies: impl Future<Output = Result<(), Broken>>,
) {
    let requests = async {
        match requests.await {
            Err(Broken::Receiver) => Ok(()),
            other => other,
        }
    };
    let _ = tokio::try_join!(biased; requests, replies);
}

/// Passes on a connection without reading it. The caller has already sent `opening`.
pub(super) async fn pass_unread(caller: Socket, service: Socket, opening: Vec<u8>) {
    let [mut requests, replies] = Pipe::pair(caller, service);
    requests.unread = opening;
    let run = async |mut pipe: Pipe| {
        pipe.copy(|_| {}).await?;
        pipe.close().await
    };
    both_ways(run(requests), run(replies)).await;
}

impl Tap {
    /// Runs `connection` to its end, or until the tap is stopping and the connection `is_idle`.
    pub(super) async fn until_stopped(
        &self,
        connection: impl Future<Output = ()>,
        mut phase: watch::Receiver<Phase>,
        is_idle: impl Fn() -> bool,
    ) {
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            () = &mut connection => return,
            () = self.shutdown(&mut phase) => {}
        }
        // The last reply is recorded before it is sent, so it gets one more interval to leave.
        let mut was_idle = false;
        while tokio::time::timeout(IDLE_CHECK_INTERVAL, &mut connection).await.is_err() {
            if std::mem::replace(&mut was_idle, is_idle()) && was_idle {
                return;
            }
        }
    }
}
