//! A peer that writes its own frames, for what h2 would not send or would not show.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{FRONT, Rig};

pub(crate) const DATA: u8 = 0;
pub(crate) const HEADERS: u8 = 1;
pub(crate) const RESET: u8 = 3;
const SETTINGS: u8 = 4;
pub(crate) const PING: u8 = 6;
pub(crate) const GOAWAY: u8 = 7;
pub(crate) const CONTINUATION: u8 = 9;

pub(crate) const END_STREAM: u8 = 1;
pub(crate) const ACK: u8 = 1;
pub(crate) const END_HEADERS: u8 = 4;
/// `:status: 200`.
pub(crate) const OK: &[u8] = b"\x88";
/// The payload of a reset with the code CANCEL.
pub(crate) const CANCEL: [u8; 4] = 8_u32.to_be_bytes();

const PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

pub(crate) struct Peer<S = TcpStream> {
    socket: S,
    unacknowledged_settings: usize,
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) flags: u8,
    pub(crate) stream: u32,
    pub(crate) payload: Vec<u8>,
}

pub(crate) fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A short header, uncompressed.
pub(crate) fn header(name: &str, value: &str) -> Vec<u8> {
    [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
}

/// The headers of a call to `t.S/Chat`.
pub(crate) fn request(authority: Option<&str>) -> Vec<u8> {
    let authority = authority.map(|value| header(":authority", value)).unwrap_or_default();
    let content_type = header("content-type", "application/grpc");
    [authority, b"\x83\x86".into(), header(":path", "/t.S/Chat"), content_type].concat()
}

/// A caller and a service, with one call open between them.
pub(crate) async fn open_call(rig: &Rig) -> [Peer; 2] {
    let caller = Peer::calling(rig).await;
    let mut service = Peer::service(rig).await;
    service.next(HEADERS).await;
    [caller, service]
}

impl Peer {
    pub(crate) async fn caller(rig: &Rig) -> Self {
        let socket = TcpStream::connect(rig.agent.addresses()[FRONT]).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self::caller_on(socket).await
    }

    /// A caller that has opened a call on the stream 1.
    pub(crate) async fn calling(rig: &Rig) -> Self {
        let mut caller = Self::caller(rig).await;
        caller.open(1, None).await;
        caller
    }

    /// Takes the tap's next connection.
    pub(crate) async fn service(rig: &Rig) -> Self {
        let mut socket = rig.service.listener.accept().await.unwrap().0;
        socket.set_nodelay(true).unwrap();
        socket.read_exact(&mut [0; PREFACE.len()]).await.unwrap();
        Self::greet(socket).await
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub(crate) async fn caller_on(mut socket: S) -> Self {
        socket.write_all(PREFACE).await.unwrap();
        Self::greet(socket).await
    }

    async fn greet(socket: S) -> Self {
        let mut this = Self { socket, unacknowledged_settings: 1 };
        this.send(SETTINGS, 0, 0, b"").await;
        this.next(SETTINGS).await;
        this.send(SETTINGS, ACK, 0, b"").await;
        this
    }

    /// Writes frames in one go, so that the tap reads them together.
    pub(crate) async fn burst(&mut self, frames: &[Vec<u8>]) {
        self.socket.write_all(&frames.concat()).await.unwrap();
        self.socket.flush().await.unwrap();
    }

    pub(crate) async fn send(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        self.burst(&[frame(kind, flags, stream, payload)]).await;
    }

    pub(crate) async fn open(&mut self, stream: u32, authority: Option<&str>) {
        self.send(HEADERS, END_HEADERS, stream, &request(authority)).await;
    }

    /// Ends a call as its service, with the status OK and no message.
    pub(crate) async fn succeed(&mut self, stream: u32) {
        let block = [OK, &header("grpc-status", "0")].concat();
        self.send(HEADERS, END_HEADERS | END_STREAM, stream, &block).await;
    }

    pub(crate) async fn go_away(&mut self, last_stream: u32) {
        self.send(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), [0; 4]].concat()).await;
    }

    /// Closes the connection, and waits for the tap to do so too.
    pub(crate) async fn hang_up(mut self) {
        self.socket.shutdown().await.unwrap();
        while self.read().await.is_some() {}
    }

    /// Waits until the tap has read all so far, and returns what it has sent by then.
    pub(crate) async fn sync(&mut self) -> Vec<Frame> {
        // The answer to a ping might have to wait for the other peer.
        self.send(SETTINGS, 0, 0, b"").await;
        self.unacknowledged_settings += 1;
        let mut frames = Vec::new();
        while self.unacknowledged_settings > 0 {
            frames.push(self.read().await.expect("the connection stays open"));
        }
        frames.retain(|frame| frame.kind != SETTINGS);
        frames
    }

    /// Waits for a frame of this kind, and skips all others.
    pub(crate) async fn next(&mut self, kind: u8) -> Frame {
        loop {
            let frame = self.read().await.expect("the connection stays open");
            if frame.kind == kind {
                return frame;
            }
        }
    }

    /// The next frame, or none once the connection has closed.
    pub(crate) async fn read(&mut self) -> Option<Frame> {
        let mut head = [0; 9];
        let read = tokio::time::timeout(Duration::from_secs(60), self.socket.read_exact(&mut head));
        read.await.expect("a frame arrives").ok()?;
        let [a, b, c, kind, flags, stream @ ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, a, b, c]) as usize];
        self.socket.read_exact(&mut payload).await.ok()?;
        self.unacknowledged_settings -= usize::from((kind, flags) == (SETTINGS, ACK));
        Some(Frame { kind, flags, stream: u32::from_be_bytes(stream), payload })
    }
}
