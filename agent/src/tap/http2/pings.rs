//! Makes a caller's keepalive test the service, and not only the tap.
//!
//! h2 answers a ping as soon as it reads one. So a ping that follows a silence is hidden from h2
//! until the service has answered a ping of the tap's. Other pings measure the bandwidth of this
//! hop, and a service might take them for abuse, so h2 gets those at once.
//!
//! ```text
//! caller --PING--> tap --PING--> service
//! caller <--ACK--- tap <--ACK--- service
//! ```

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::frame::{ACK, END_HEADERS, FrameHeader, kind};
use crate::lock;

/// Keepalive pings are at least a second apart.
const SILENCE: Duration = Duration::from_millis(500);
const PING_BYTES: usize = FrameHeader::BYTES + 8;
/// A caller that has this many pings unanswered is not waiting for them.
const MAX_HIDDEN: usize = 16;

/// A request to ping the service. It is dropped when the service answers or its connection ends.
pub(super) type Probe = oneshot::Sender<()>;

/// Carries probes to the present connection to the service, if there is one.
#[derive(Clone, Default)]
pub(super) struct Probes(Arc<Mutex<Option<mpsc::UnboundedSender<Probe>>>>);

impl Probes {
    /// Takes all further probes.
    pub(super) fn subscribe(&self) -> mpsc::UnboundedReceiver<Probe> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *lock(&self.0) = Some(sender);
        receiver
    }

    fn send(&self) -> oneshot::Receiver<()> {
        let (probe, outcome) = oneshot::channel();
        if let Some(sender) = &*lock(&self.0) {
            let _ = sender.send(probe);
        }
        outcome
    }
}

/// Wraps a caller's connection, starting right after the preface.
pub(super) struct PingRelay<S> {
    socket: S,
    probes: Probes,
    last_write: Instant,
    frames: Frames,
    /// The outcome of the probe that the hidden pings wait for.
    outcome: Option<oneshot::Receiver<()>>,
}

impl<S> PingRelay<S> {
    pub(super) fn new(socket: S, probes: Probes) -> Self {
        Self {
            socket,
            probes,
            last_write: Instant::now(),
            frames: Frames::default(),
            outcome: None,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for PingRelay<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        this.outcome.take_if(|outcome| Pin::new(outcome).poll(cx).is_ready());
        if this.outcome.is_none() && this.frames.reveal(buffer) {
            return Poll::Ready(Ok(()));
        }
        let start = buffer.filled().len();
        ready!(Pin::new(&mut this.socket).poll_read(cx, buffer))?;
        let is_silent = || this.last_write.elapsed() >= SILENCE;
        let has_hidden = this.frames.follow(&mut buffer.filled_mut()[start..], is_silent);
        if has_hidden && this.outcome.is_none() {
            this.outcome = Some(this.probes.send());
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for PingRelay<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        this.last_write = Instant::now();
        Pin::new(&mut this.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        this.last_write = Instant::now();
        Pin::new(&mut this.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

/// Follows the boundaries of the caller's frames, and takes pings out and puts them back there.
#[derive(Default)]
struct Frames {
    /// As much as has arrived of the next frame's header.
    header: Vec<u8>,
    /// The bytes of the current frame's payload that are still to come.
    remaining: usize,
    /// No other frame may come between those of one block of headers.
    is_in_headers: bool,
    /// The bytes of the pings that h2 has not seen.
    hidden: Vec<u8>,
}

impl Frames {
    /// Returns whether a ping was hidden. One that is cut between two reads never is.
    fn follow(&mut self, mut bytes: &mut [u8], is_silent: impl Fn() -> bool) -> bool {
        let hidden_before = self.hidden.len();
        while !bytes.is_empty() {
            let count = if self.remaining > 0 {
                let count = self.remaining.min(bytes.len());
                self.remaining -= count;
                count
            } else {
                if self.header.is_empty() && starts_with_ping(bytes) && is_silent() {
                    self.hide(&mut bytes[..PING_BYTES]);
                }
                self.read_header(bytes)
            };
            bytes = &mut bytes[count..];
        }
        self.hidden.len() > hidden_before
    }

    fn hide(&mut self, ping: &mut [u8]) {
        if self.hidden.len() < MAX_HIDDEN * PING_BYTES {
            self.hidden.extend_from_slice(ping);
            ping[FrameHeader::KIND_OFFSET] = kind::UNASSIGNED;
        }
    }

    /// Returns how many of the bytes belong to the header.
    fn read_header(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(FrameHeader::BYTES - self.header.len());
        self.header.extend_from_slice(&bytes[..count]);
        if let Some(header) = self.header.first_chunk().map(FrameHeader::read) {
            self.header.clear();
            self.remaining = header.length;
            self.is_in_headers = header.has_fields() && header.flags & END_HEADERS == 0;
        }
        count
    }

    /// Puts hidden pings into `buffer`, and returns whether there were any and they could go there.
    fn reveal(&mut self, buffer: &mut ReadBuf) -> bool {
        let is_between_frames = self.header.is_empty() && self.remaining == 0;
        let count = self.hidden.len().min(buffer.remaining());
        if count == 0 || !is_between_frames || self.is_in_headers {
            return false;
        }
        buffer.put_slice(self.hidden.drain(..count).as_slice());
        true
    }
}

fn starts_with_ping(bytes: &[u8]) -> bool {
    let is_ping = |header: FrameHeader| header.kind == kind::PING && header.flags & ACK == 0;
    let header = bytes.first_chunk().map(FrameHeader::read);
    bytes.len() >= PING_BYTES && header.is_some_and(is_ping)
}
