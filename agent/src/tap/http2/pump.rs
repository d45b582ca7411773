//! Moves one direction of a call from stream to stream, frame by frame.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::{RecvStream, SendStream};
use http::HeaderMap;

/// Flow-control window is released in steps of at least this size, so small calls skip that work.
const RELEASE_BYTES: usize = 32 << 10;
/// h2 needs hundreds of bytes for a frame that waits, however small that is. So if this many may
/// be waiting, further ones are joined.
const MAX_WAITING_FRAMES: usize = 64;

pub(super) enum LastFrame {
    Data(Bytes),
    Trailers(HeaderMap),
}

impl LastFrame {
    pub(super) fn send(self, to: &mut SendStream<Bytes>) {
        // This fails only if the receiver is gone.
        let _ = match self {
            Self::Data(bytes) => to.send_data(bytes, true),
            Self::Trailers(trailers) => to.send_trailers(trailers),
        };
    }
}

pub(super) struct Pump {
    from: RecvStream,
    /// The bytes that were forwarded but still count against the sender's window.
    unreleased: usize,
    /// The frames that were forwarded since the receiver last had room for all.
    forwarded_frames: usize,
    /// The data of the frames after those.
    joined: Vec<u8>,
}

impl Pump {
    pub(super) fn new(from: RecvStream) -> Self {
        Self { from, unreleased: 0, forwarded_frames: 0, joined: Vec::new() }
    }

    /// Passes each frame to `observe` and forwards it, but returns the last frame unsent.
    ///
    /// An error is always the sender's. A failure of the receiver shows in the other direction.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context,
        to: &mut SendStream<Bytes>,
        observe: impl FnMut(&[u8]),
    ) -> Poll<Result<LastFrame, h2::Error>> {
        let last = self.forward(cx, to, observe);
        if last.is_ready() {
            self.send_joined(to);
        } else {
            self.release_window(cx, to);
        }
        last
    }

    fn forward(
        &mut self,
        cx: &mut Context,
        to: &mut SendStream<Bytes>,
        mut observe: impl FnMut(&[u8]),
    ) -> Poll<Result<LastFrame, h2::Error>> {
        while let Poll::Ready(frame) = self.from.poll_data(cx) {
            let Some(bytes) = frame.transpose()? else {
                let trailers = ready!(self.from.poll_trailers(cx))?;
                let last = trailers.map_or(LastFrame::Data(Bytes::new()), LastFrame::Trailers);
                return Poll::Ready(Ok(last));
            };
            observe(&bytes);
            if self.from.is_end_stream() {
                return Poll::Ready(Ok(LastFrame::Data(bytes)));
            }
            self.unreleased += bytes.len();
            if self.forwarded_frames < MAX_WAITING_FRAMES {
                self.forwarded_frames += 1;
                let _ = to.send_data(bytes, false);
            } else {
                self.joined.extend_from_slice(&bytes);
            }
        }
        Poll::Pending
    }

    fn send_joined(&mut self, to: &mut SendStream<Bytes>) {
        if !self.joined.is_empty() {
            let _ = to.send_data(std::mem::take(&mut self.joined).into(), false);
        }
    }

    /// Lets the sender go on once the receiver has room for all data so far. This backpressure
    /// bounds what the tap buffers.
    fn release_window(&mut self, cx: &mut Context, to: &mut SendStream<Bytes>) {
        while self.unreleased >= RELEASE_BYTES || self.forwarded_frames == MAX_WAITING_FRAMES {
            to.reserve_capacity(1);
            if to.capacity() == 0 && !matches!(to.poll_capacity(cx), Poll::Ready(Some(Ok(_)))) {
                return;
            }
            to.reserve_capacity(0);
            let taken = self.unreleased - self.joined.len();
            let _ = self.from.flow_control().release_capacity(taken);
            self.unreleased -= taken;
            self.forwarded_frames = 0;
            self.send_joined(to);
        }
    }
}
