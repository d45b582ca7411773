//! One end of a plain connection through a tap, which sends and expects exact bytes.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::Rig;

pub(crate) struct Peer<S = TcpStream>(pub(crate) S);

impl Rig {
    pub(crate) async fn dial(&self, tap: usize) -> Peer {
        Peer(TcpStream::connect(self.agent.addresses()[tap]).await.unwrap())
    }

    /// The service's end of the next connection.
    pub(crate) async fn pick_up(&self) -> Peer {
        Peer(self.service.listener.accept().await.unwrap().0)
    }

    /// Whether the trace so far holds this text.
    pub(crate) fn has_stored(folder: &tempfile::TempDir, text: &str) -> bool {
        let trace = std::fs::read(folder.path().join("calls.trace")).unwrap();
        trace.windows(text.len()).any(|window| window == text.as_bytes())
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub(crate) async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    pub(crate) async fn expect(&mut self, bytes: impl AsRef<[u8]>) {
        let mut received = vec![0; bytes.as_ref().len()];
        self.0.read_exact(&mut received).await.unwrap();
        assert_eq!(received.escape_ascii().to_string(), bytes.as_ref().escape_ascii().to_string());
    }

    /// Sends `bytes`, and expects the `other` end to get them unchanged.
    pub(crate) async fn tell(
        &mut self,
        other: &mut Peer<impl AsyncRead + AsyncWrite + Unpin>,
        bytes: impl AsRef<[u8]>,
    ) {
        tokio::join!(self.send(bytes.as_ref()), other.expect(bytes.as_ref()));
    }

    /// Reads the head of an HTTP message.
    pub(crate) async fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(self.0.read_u8().await.unwrap().into());
        }
        head
    }

    pub(crate) async fn rest(mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).await.unwrap();
        rest
    }
}
