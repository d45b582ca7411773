//! The six services that the business logic calls.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use sha2::{Digest as _, Sha256};
use tokio::sync::Semaphore;
use tonic::{Request, Response};
use weezl::BitOrder;
use weezl::encode::Encoder;

use super::messages::{Ack, Blob, Digest, FileType, Lookup};
use super::transport::{Server, Socket};
use super::workload::Upload;
use crate::{Error, lock};

/// The large storage writes this many files at a time, if it has disks, and each takes this long.
const DISKS: usize = 2;
const WRITE_TIME: Duration = Duration::from_millis(50);

/// A service that the business logic calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in fileshare.proto")]
pub enum Backend {
    Compression,
    Hashing,
    ExistingFiles,
    CopyrightedFiles,
    LargeStorage,
    SmallStorage,
}

/// The running backends, each on a port of its own. They stop listening when this is dropped.
#[derive(Debug)]
pub struct Backends {
    servers: Vec<Server>,
    pub(super) state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    seen_digests: HashSet<Vec<u8>>,
    copyrighted_digests: HashSet<Vec<u8>>,
    /// How many calls each backend has answered.
    pub(super) calls: [u64; Backend::ALL.len()],
    /// The large storage's disks, unless it writes at once.
    disks: Option<Arc<Semaphore>>,
}

impl Backend {
    /// All six, in the order in which a file meets them.
    pub const ALL: [Self; 6] = [
        Self::Compression,
        Self::Hashing,
        Self::ExistingFiles,
        Self::CopyrightedFiles,
        Self::LargeStorage,
        Self::SmallStorage,
    ];

    /// The name of the component, which is also that of its gRPC service.
    pub fn name(self) -> &'static str {
        self.method().split(['.', '/']).nth(1).expect("a method is `package.Service/Method`")
    }

    pub(super) fn method(self) -> &'static str {
        match self {
            Self::Compression => "fileshare.Compression/Compress",
            Self::Hashing => "fileshare.Hashing/Hash",
            Self::ExistingFiles => "fileshare.ExistingFiles/Contains",
            Self::CopyrightedFiles => "fileshare.CopyrightedFiles/Contains",
            Self::LargeStorage => "fileshare.LargeStorage/Store",
            Self::SmallStorage => "fileshare.SmallStorage/Store",
        }
    }

    fn start(self, state: Arc<Mutex<State>>) -> Result<Server, Error> {
        match self {
            Self::Compression => self.serve(state, |_, Blob { data }| Blob { data: lzw(&data) }),
            Self::Hashing => self.serve(state, |_, Blob { data }| Digest { digest: sha256(&data) }),
            Self::ExistingFiles => self.serve(state, |state, Digest { digest }| Lookup {
                found: !state.seen_digests.insert(digest),
            }),
            Self::CopyrightedFiles => self.serve(state, |state, Digest { digest }| Lookup {
                found: state.copyrighted_digests.contains(&digest),
            }),
            Self::LargeStorage | Self::SmallStorage => self.serve(state, |_, _: Blob| Ack {}),
        }
    }

    fn serve<In: Message + Default + 'static, Out: Message + 'static>(
        self,
        state: Arc<Mutex<State>>,
        answer: fn(&mut State, In) -> Out,
    ) -> Result<Server, Error> {
        Ok(Socket::bind()?.serve(self.method(), move |request: Request<In>| {
            let mut state = lock(&state);
            state.calls[self as usize] += 1;
            let reply = answer(&mut state, request.into_inner());
            let disks = state.disks.clone().filter(|_| self == Self::LargeStorage);
            async move {
                if let Some(disks) = disks {
                    let _disk = disks.acquire().await;
                    tokio::time::sleep(WRITE_TIME).await;
                }
                Ok(Response::new(reply))
            }
        }))
    }
}

impl Backends {
    /// Starts the backends on the current tokio runtime. Fails if there are no free ports.
    pub fn start() -> Result<Self, Error> {
        let state = Arc::default();
        let servers = Backend::ALL.iter().map(|backend| backend.start(Arc::clone(&state)));
        Ok(Self { servers: servers.collect::<Result<_, _>>()?, state })
    }

    /// Gives the large storage two slow disks, which limit the load that the system can take.
    #[must_use]
    pub fn with_disks(self) -> Self {
        lock(&self.state).disks = Some(Arc::new(Semaphore::new(DISKS)));
        self
    }

    /// Where `backend` listens.
    pub fn address(&self, backend: Backend) -> SocketAddr {
        self.servers[backend as usize].address
    }

    /// Registers the copyrighted files of `upload` without a call. Do so before sending it.
    pub fn register_copyrights(&self, upload: &Upload) {
        for file in upload.files.iter().filter(|file| file.copyrighted) {
            let digest = match file.kind {
                FileType::Text => sha256(&lzw(&file.data)),
                FileType::Compressed => sha256(&file.data),
            };
            lock(&self.state).copyrighted_digests.insert(digest);
        }
    }
}

pub(super) fn lzw(data: &[u8]) -> Bytes {
    Encoder::new(BitOrder::Msb, 8).encode(data).expect("every byte is an 8-bit symbol").into()
}

fn sha256(data: &[u8]) -> Vec<u8> {
    Sha256::digest(data).to_vec()
}
