//! An agent between a caller and a service that the test controls.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, Request, Response};
use seffer_agent::{Agent, Config, Options, Summary};
pub(crate) use seffer_proto::Status;
use seffer_proto::{FingerprintKey, Message, TextDigest, Value};
use seffer_trace::Recording;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

const PROTO: &str = "syntax = 'proto3'; package t; message M { string text = 1; }
    service S { rpc Call(M) returns (M); rpc Poll(M) returns (M);
                rpc Watch(M) returns (stream M); rpc Chat(stream M) returns (stream M); }";
pub(crate) const PROTOS: &str = "protos = ['t.proto']";
pub(crate) const CONTENT_TYPE: (&str, &str) = ("content-type", "application/grpc");
/// A message with three bytes of text.
pub(crate) const MESSAGE: Bytes = Bytes::from_static(b"\0\0\0\0\x05\x0a\x03abc");
/// The tap in front of the component `Front`, and the one from there to `Back`.
pub(crate) const FRONT: usize = 0;
pub(crate) const BACK: usize = 1;

pub(crate) struct Rig {
    pub(crate) agent: Agent,
    pub(crate) service: Service,
    warnings: Arc<Mutex<Vec<String>>>,
    pub(crate) folder: tempfile::TempDir,
}

/// The upstream of both taps.
pub(crate) struct Service {
    pub(crate) listener: TcpListener,
    connections: JoinSet<()>,
    arrivals: (mpsc::UnboundedSender<Incoming>, mpsc::UnboundedReceiver<Incoming>),
    /// How many calls one connection takes at once.
    pub(crate) max_streams: u32,
}

pub(crate) struct Incoming {
    pub(crate) request: Request<RecvStream>,
    pub(crate) respond: SendResponse<Bytes>,
}

pub(crate) struct Client(pub(crate) SendRequest<Bytes>);

pub(crate) struct Outgoing {
    pub(crate) response: ResponseFuture,
    pub(crate) body: SendStream<Bytes>,
}

impl Rig {
    /// An agent with the taps [`FRONT`] and [`BACK`]. `front` holds further keys for the first.
    pub(crate) async fn new(front: &str) -> Self {
        Self::with(front, Options::default(), None).await
    }

    /// The same, with a client of [`FRONT`].
    pub(crate) async fn with_client(front: &str) -> (Self, Client) {
        let rig = Self::new(front).await;
        let client = rig.client(FRONT).await;
        (rig, client)
    }

    pub(crate) async fn with(front: &str, options: Options, upstream: Option<SocketAddr>) -> Self {
        Self::configured(tempfile::tempdir().unwrap(), options, |service| {
            let upstream = upstream.unwrap_or(service);
            let [first, second] = ["Front", "Back"].map(|callee| tap(upstream, callee));
            format!("{PROTOS}\n{first}\n{front}\n{second}\ncaller = 'Front'")
        })
        .await
    }

    /// `config` makes the whole config from the service's address.
    pub(crate) async fn configured(
        folder: tempfile::TempDir,
        options: Options,
        config: impl FnOnce(SocketAddr) -> String,
    ) -> Self {
        let service = Service::new(TcpListener::bind("127.0.0.1:0").await.unwrap());
        let config = config(service.listener.local_addr().unwrap());
        std::fs::write(folder.path().join("t.proto"), PROTO).unwrap();
        std::fs::write(folder.path().join("seffer.toml"), config).unwrap();
        let config = Config::load(&folder.path().join("seffer.toml")).unwrap();

        let warnings = Arc::<Mutex<Vec<String>>>::default();
        let sink = warnings.clone();
        let options = options.on_warning(move |text| sink.lock().unwrap().push(text.to_owned()));
        let options = options.fingerprint_key(Some(key()));
        let agent =
            Agent::start(config, &folder.path().join("calls.trace"), options).await.unwrap();
        Self { agent, service, warnings, folder }
    }

    pub(crate) async fn client(&self, tap: usize) -> Client {
        let socket = TcpStream::connect(self.agent.addresses()[tap]).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut builder = h2::client::Builder::new();
        builder.initial_connection_window_size(1 << 30).max_local_error_reset_streams(None);
        let (sender, connection) = builder.handshake(socket).await.unwrap();
        tokio::spawn(connection);
        Client(sender)
    }

    /// Calls `t.S/Call` through [`FRONT`], on a new connection.
    pub(crate) async fn call(&self) -> Outgoing {
        self.client(FRONT).await.call("t.S/Call", &[])
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn assert_warned(&self, text: &str) {
        let warnings = self.warnings().join("\n");
        assert!(warnings.contains(text), "{warnings}");
    }

    /// Stops the agent, and reads its trace.
    pub(crate) async fn recording(self) -> Recording {
        self.stop().await.0
    }

    pub(crate) async fn statuses(self) -> Vec<String> {
        statuses(&self.recording().await)
    }

    pub(crate) async fn stop(self) -> (Recording, Summary) {
        let summary = self.agent.stop().await.unwrap();
        (read_trace(&self.folder), summary)
    }
}

/// The table of a tap on a free port.
pub(crate) fn tap(upstream: SocketAddr, callee: &str) -> String {
    format!("[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '{upstream}'\ncallee = '{callee}'")
}

pub(crate) fn read_trace(folder: &tempfile::TempDir) -> Recording {
    let recording = Recording::read(&folder.path().join("calls.trace")).unwrap();
    assert_eq!(recording.problems, [""; 0]);
    recording
}

/// A port that is taken but refuses connections, until the socket listens.
pub(crate) fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

impl Service {
    pub(crate) fn new(listener: TcpListener) -> Self {
        Self {
            listener,
            connections: JoinSet::new(),
            arrivals: mpsc::unbounded_channel(),
            max_streams: 1000,
        }
    }

    pub(crate) async fn next(&mut self) -> Incoming {
        self.within(Duration::from_secs(60)).await.expect("a call arrives")
    }

    /// Replies to the next call, and expects `call` to succeed through that.
    pub(crate) async fn complete(&mut self, call: Outgoing) {
        self.next().await.reply();
        call.succeeds().await;
    }

    /// Whether a call arrives soon. On a slow machine the answer may wrongly be no.
    pub(crate) async fn gets_a_call(&mut self) -> bool {
        self.within(Duration::from_millis(100)).await.is_some()
    }

    pub(crate) async fn crash(&mut self) {
        self.connections.shutdown().await;
    }

    async fn within(&mut self, limit: Duration) -> Option<Incoming> {
        loop {
            tokio::select! {
                incoming = self.arrivals.1.recv() => return incoming,
                accepted = self.listener.accept() => self.serve(accepted.unwrap().0),
                () = tokio::time::sleep(limit) => return None,
            }
        }
    }

    fn serve(&mut self, socket: TcpStream) {
        socket.set_nodelay(true).unwrap();
        let mut builder = h2::server::Builder::new();
        builder.max_concurrent_streams(self.max_streams).max_pending_accept_reset_streams(1 << 16);
        builder.initial_connection_window_size(1 << 30).max_local_error_reset_streams(None);
        let (handshake, arrivals) = (builder.handshake(socket), self.arrivals.0.clone());
        self.connections.spawn(async move {
            let mut connection = handshake.await.unwrap();
            while let Some(Ok((request, respond))) = connection.accept().await {
                drop(arrivals.send(Incoming { request, respond }));
            }
        });
    }
}

impl Incoming {
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        self.request.headers().get(name).map(|value| value.to_str().unwrap().to_owned())
    }

    pub(crate) fn begin_reply(&mut self) -> SendStream<Bytes> {
        self.respond.send_response(Response::new(()), false).unwrap()
    }

    /// Ends the call with a trailers-only reply.
    pub(crate) fn fail(mut self, status: Status) {
        let head = head(200, &[("grpc-status", &status.0.to_string())]);
        self.respond.send_response(head, true).unwrap();
    }

    pub(crate) fn reply(mut self) {
        let mut body = self.begin_reply();
        body.send_data(MESSAGE, false).unwrap();
        body.send_trailers(trailers(Status::OK)).unwrap();
    }
}

pub(crate) fn header_map(headers: &[(&str, &str)]) -> HeaderMap {
    headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

pub(crate) fn head(http_status: u16, headers: &[(&str, &str)]) -> Response<()> {
    let mut head = Response::builder().status(http_status).body(()).unwrap();
    *head.headers_mut() = header_map(headers);
    head
}

pub(crate) fn trailers(status: Status) -> HeaderMap {
    header_map(&[("grpc-status", &status.0.to_string())])
}

/// A gRPC message with this compression flag.
pub(crate) fn framed(flag: u8, content: &[u8]) -> Vec<u8> {
    [&[flag][..], &(content.len() as u32).to_be_bytes(), content].concat()
}

fn key() -> FingerprintKey {
    FingerprintKey::from_secret(b"the key of the tests")
}

/// What is recorded of a message `t.M` of `size` bytes with this `text`.
pub(crate) fn decoded(size: u64, text: &str) -> Value {
    let text = TextDigest::of(text.as_bytes(), Some(&key()));
    Value::Message(Message::new(size, vec![("text".into(), text.into())]))
}

pub(crate) fn opaque(size: usize) -> Value {
    Value::Message(Message::opaque(size as u64))
}

/// How many messages a recorded stream has.
pub(crate) fn message_count(stream: &Value) -> u64 {
    stream.as_message().unwrap().field("messages").unwrap().as_list().unwrap().len()
}

impl Client {
    /// Sends only the headers.
    pub(crate) fn open(&self, method: &str, headers: &[(&str, &str)]) -> Outgoing {
        let mut request = Request::post(format!("http://shop.test/{method}")).body(()).unwrap();
        *request.headers_mut() = header_map(&[headers, &[CONTENT_TYPE]].concat());
        let (response, body) = self.0.clone().send_request(request, false).unwrap();
        Outgoing { response, body }
    }

    pub(crate) fn call(&self, method: &str, headers: &[(&str, &str)]) -> Outgoing {
        let mut call = self.open(method, headers);
        call.body.send_data(MESSAGE, true).unwrap();
        call
    }
}

impl Outgoing {
    /// The reply's bytes and its `grpc-status`.
    pub(crate) async fn outcome(self) -> (Vec<u8>, Status) {
        let (head, mut body) = self.response.await.unwrap().into_parts();
        let bytes = read_all(&mut body).await;
        let trailers = body.trailers().await.unwrap().unwrap_or(head.headers);
        (bytes, Status(trailers["grpc-status"].to_str().unwrap().parse().unwrap()))
    }

    pub(crate) async fn succeeds(self) {
        assert_eq!(self.outcome().await.1, Status::OK);
    }
}

pub(crate) async fn read_all(body: &mut RecvStream) -> Vec<u8> {
    let mut all = Vec::new();
    while let Some(bytes) = body.data().await {
        let bytes = bytes.unwrap();
        body.flow_control().release_capacity(bytes.len()).unwrap();
        all.extend(bytes);
    }
    all
}

/// The status of each call, in the order of their starts. An unfinished call has `-`.
pub(crate) fn statuses(recording: &Recording) -> Vec<String> {
    let statuses = recording.calls.iter().map(|call| call.status);
    statuses.map(|status| status.map_or("-".into(), |status| status.to_string())).collect()
}
