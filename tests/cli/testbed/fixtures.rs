//! The schema of a picture gallery, and services that accept its messages.

use std::sync::{Arc, Mutex};

use seffer_proto::wire::frame;
use serde_json::Value;
use tokio::net::TcpListener;

use crate::common::{Folder, Running, tap};

const PROTO: &str = "syntax = 'proto3'; package box;
enum Format { FORMAT_UNSPECIFIED = 0; PNG = 1; SVG = 2; }
message Picture { bytes image = 1; int32 sizes = 2; string album = 3; Format format = 4; }
message Album {
  repeated bytes images = 1; repeated Format formats = 2; map<string, int32> ranks = 3;
  oneof owner { string user = 4; int64 team_id = 5; } Album parent = 6;
}
message Receipt { repeated fixed64 ids = 1; bytes preview = 2; }
service Gallery {
  rpc Add(Picture) returns (Receipt); rpc Import(Album) returns (Receipt);
  rpc Upload(stream Picture) returns (Receipt); rpc Convert(stream Picture) returns (stream Picture);
  rpc Delete(Picture) returns (Receipt);
}";
pub(crate) const PROTOS: &str = "protos = ['box.proto']\n";
pub(crate) const ADD: &str = "[[workload]]\noperation = 'box.Gallery/Add'\n";
/// The address of this stub is relative to the test's folder.
pub(crate) const STUB: &str = "[[tap]]\nlisten = 'unix:gallery'\ncallee = 'Gallery'\nstub = true\n";

pub(crate) fn gallery() -> Folder {
    let folder = Folder::new();
    folder.write("box.proto", PROTO);
    folder
}

/// Runs `seffer stub` with these `[[stub]]` tables.
pub(crate) fn stub(folder: &Folder, tables: &str) -> Running {
    folder.write("stub.toml", [PROTOS, STUB, tables].concat());
    Running::start(folder, &["stub", "stub.toml"])
}

/// Runs `seffer drive` against a stub, records to `calls.trace`, and returns the calls.
pub(crate) fn driven(folder: &Folder, tables: &str, options: &[&str]) -> Vec<Value> {
    folder.write("seffer.toml", [PROTOS, STUB, tables].concat());
    let record = ["record", "seffer.toml", "-o", "calls.trace", "--force", "--"];
    let drive = [env!("CARGO_BIN_EXE_seffer"), "drive", "seffer.toml"];
    folder.run(&[&record, &drive[..], options].concat()).succeeds();
    folder.run_line("inspect calls.trace --calls").json_lines()
}

/// A field of a call's request or reply.
pub(crate) fn field<'a>(call: &'a Value, side: &str, name: &str) -> &'a Value {
    &call[side]["fields"][name]
}

/// The length of a string, bytes field or list.
pub(crate) fn len(field: &Value) -> u64 {
    field["len"].as_u64().unwrap()
}

/// The headers and the body of a request.
type Call = (http::HeaderMap, Vec<u8>);

/// A service that keeps what it is sent, and answers with an empty message.
pub(crate) struct MockService {
    pub(crate) address: String,
    pub(crate) calls: Arc<Mutex<Vec<Call>>>,
}

impl MockService {
    /// The service takes one call at a time, and dies on a request of more than `fatal` bytes.
    pub(crate) fn start(fatal: usize) -> Self {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let this =
            Self { address: socket.local_addr().unwrap().to_string(), calls: Arc::default() };
        let calls = this.calls.clone();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                socket.set_nonblocking(true).unwrap();
                let socket = TcpListener::from_std(socket).unwrap();
                let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
                tokio::spawn(async move {
                    while let Ok((stream, _)) = socket.accept().await {
                        stream.set_nodelay(true).unwrap();
                        let sender = sender.clone();
                        tokio::spawn(async move {
                            let mut connection = h2::server::handshake(stream).await.ok()?;
                            while let Some(call) = connection.accept().await {
                                sender.send(call.ok()?).ok()?;
                            }
                            Some(())
                        });
                    }
                });
                while let Some((request, mut respond)) = requests.recv().await {
                    let (head, mut stream) = request.into_parts();
                    let mut body = Vec::new();
                    while let Some(Ok(data)) = stream.data().await {
                        stream.flow_control().release_capacity(data.len()).unwrap();
                        body.extend(data);
                    }
                    if body.len() > fatal {
                        return;
                    }
                    calls.lock().unwrap().push((head.headers, body));
                    let head = http::Response::builder().header("content-type", "application/grpc");
                    let mut reply = respond.send_response(head.body(()).unwrap(), false).unwrap();
                    reply.send_data(frame::prefix(0).to_vec().into(), false).unwrap();
                    let status = ("grpc-status".parse().unwrap(), 0.into());
                    reply.send_trailers(http::HeaderMap::from_iter([status])).unwrap();
                }
            });
        });
        this
    }

    /// The config of a tap in front of the service.
    pub(crate) fn tap(&self) -> String {
        tap("127.0.0.1:0", &self.address, "Gallery")
    }
}
