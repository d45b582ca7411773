//! The six services that the business logic calls.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prost::bytes::Bytes;
use sha2::{Digest as _, Sha256};
use tonic::service::Routes;
use tonic::{Request, Response, Result};
use weezl::BitOrder;
use weezl::encode::Encoder;

use super::api::compression_server::{Compression, CompressionServer};
use super::api::copyrighted_files_server::{CopyrightedFiles, CopyrightedFilesServer};
use super::api::existing_files_server::{ExistingFiles, ExistingFilesServer};
use super::api::hashing_server::{Hashing, HashingServer};
use super::api::large_storage_server::{LargeStorage, LargeStorageServer};
use super::api::small_storage_server::{SmallStorage, SmallStorageServer};
use super::api::{Ack, Blob, Digest, FileType, Lookup};
use super::transport::{Listener, unlimited};
use super::{Error, Upload};

/// A service that the business logic calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "named as in fileshare.proto")]
pub enum Backend {
    Compression,
    Hashing,
    ExistingFiles,
    CopyrightedFiles,
    LargeStorage,
    SmallStorage,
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

    /// The name of the component, and of its gRPC service.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compression => "Compression",
            Self::Hashing => "Hashing",
            Self::ExistingFiles => "ExistingFiles",
            Self::CopyrightedFiles => "CopyrightedFiles",
            Self::LargeStorage => "LargeStorage",
            Self::SmallStorage => "SmallStorage",
        }
    }

    fn routes(self, state: Arc<State>) -> Routes {
        match self {
            Self::Compression => Routes::new(unlimited!(CompressionServer::from_arc(state))),
            Self::Hashing => Routes::new(unlimited!(HashingServer::from_arc(state))),
            Self::ExistingFiles => Routes::new(ExistingFilesServer::from_arc(state)),
            Self::CopyrightedFiles => Routes::new(CopyrightedFilesServer::from_arc(state)),
            Self::LargeStorage => Routes::new(unlimited!(LargeStorageServer::from_arc(state))),
            Self::SmallStorage => Routes::new(unlimited!(SmallStorageServer::from_arc(state))),
        }
    }
}

/// The running backends, each on a port of its own. They stop listening when this is dropped.
#[derive(Debug)]
pub struct Backends {
    listeners: Vec<Listener>,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    seen: Mutex<HashSet<Bytes>>,
    copyrighted: Mutex<HashSet<Bytes>>,
    calls: [AtomicU64; Backend::ALL.len()],
}

impl Backends {
    /// Starts them on the current tokio runtime.
    ///
    /// # Errors
    /// If there are no free ports.
    pub fn start() -> Result<Self, Error> {
        let state = Arc::new(State::default());
        let start = |backend: Backend| Listener::start(backend.routes(state.clone()));
        Ok(Self {
            listeners: Backend::ALL.into_iter().map(start).collect::<Result<_, _>>()?,
            state,
        })
    }

    /// Where `backend` listens.
    pub fn address(&self, backend: Backend) -> SocketAddr {
        self.listeners[backend as usize].address
    }

    /// How many calls `backend` has had.
    pub fn calls(&self, backend: Backend) -> u64 {
        self.state.calls[backend as usize].load(Ordering::Relaxed)
    }

    /// Makes the upload's copyrighted files known as such, without a call. Do so before sending it.
    pub fn register_copyrights(&self, upload: &Upload) {
        for file in upload.files.iter().filter(|file| file.copyrighted) {
            let digest = match file.kind {
                FileType::Text => digest(&compress(&file.data)),
                FileType::Compressed => digest(&file.data),
            };
            lock(&self.state.copyrighted).insert(digest);
        }
    }
}

pub(super) fn compress(data: &[u8]) -> Bytes {
    Encoder::new(BitOrder::Msb, 8).encode(data).expect("every byte is an 8-bit symbol").into()
}

fn digest(data: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&Sha256::digest(data))
}

fn lock(digests: &Mutex<HashSet<Bytes>>) -> MutexGuard<'_, HashSet<Bytes>> {
    digests.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn answer<T>(&self, backend: Backend, reply: T) -> Result<Response<T>> {
        self.calls[backend as usize].fetch_add(1, Ordering::Relaxed);
        Ok(Response::new(reply))
    }
}

#[tonic::async_trait]
impl Compression for State {
    async fn compress(&self, request: Request<Blob>) -> Result<Response<Blob>> {
        self.answer(Backend::Compression, Blob { data: compress(&request.get_ref().data) })
    }
}

#[tonic::async_trait]
impl Hashing for State {
    async fn hash(&self, request: Request<Blob>) -> Result<Response<Digest>> {
        self.answer(Backend::Hashing, Digest { digest: digest(&request.get_ref().data) })
    }
}

#[tonic::async_trait]
impl ExistingFiles for State {
    async fn contains(&self, request: Request<Digest>) -> Result<Response<Lookup>> {
        // A copy, as the request's own bytes would keep its whole buffer alive.
        let found = !lock(&self.seen).insert(Bytes::copy_from_slice(&request.get_ref().digest));
        self.answer(Backend::ExistingFiles, Lookup { found })
    }
}

#[tonic::async_trait]
impl CopyrightedFiles for State {
    async fn contains(&self, request: Request<Digest>) -> Result<Response<Lookup>> {
        let found = lock(&self.copyrighted).contains(&request.get_ref().digest);
        self.answer(Backend::CopyrightedFiles, Lookup { found })
    }
}

#[tonic::async_trait]
impl LargeStorage for State {
    async fn store(&self, _: Request<Blob>) -> Result<Response<Ack>> {
        self.answer(Backend::LargeStorage, Ack {})
    }
}

#[tonic::async_trait]
impl SmallStorage for State {
    async fn store(&self, _: Request<Blob>) -> Result<Response<Ack>> {
        self.answer(Backend::SmallStorage, Ack {})
    }
}
