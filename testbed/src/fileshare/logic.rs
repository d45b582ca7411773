//! The business logic, which is the black box whose behaviour is to be recovered.

use std::net::SocketAddr;
use std::sync::Arc;

use prost::Message;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status};

use super::backends::Backend;
use super::messages::{self, Ack, Blob, Digest, FileType, Lookup};
use super::transport::{Client, Server, Socket};
use super::workload::Upload;
use crate::Error;

/// The headers that OpenTelemetry's default propagators hand on.
const PROPAGATED: [&str; 3] = ["baggage", "traceparent", "tracestate"];

/// The running business logic. It stops listening when this is dropped.
#[derive(Debug)]
pub struct FileShare(Server);

struct Logic {
    backends: [Client; Backend::ALL.len()],
    large: usize,
}

impl FileShare {
    /// The name of the component.
    pub const NAME: &str = "FileShare";
    /// Its only method.
    pub const METHOD: &str = "fileshare.FileShare/UploadFiles";
    /// Files of more bytes than this, after compression, usually go to the large storage.
    pub const LARGE: usize = 200_000;

    /// Starts it on the current tokio runtime. Files of over `large` bytes go to the large storage.
    pub fn serve(socket: Socket, large: usize, locate: impl FnMut(Backend) -> SocketAddr) -> Self {
        let logic = Arc::new(Logic { backends: Backend::ALL.map(locate).map(Client::new), large });
        Self(socket.serve(Self::METHOD, move |request| logic.clone().upload_files(request)))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }
}

impl Client {
    /// Sends `upload` to the business logic. Fails unless the call ends with `OK`.
    pub async fn upload(&self, upload: &Upload) -> Result<(), Error> {
        let reply = self.call::<Ack>(FileShare::METHOD, Request::new(upload.request())).await;
        reply.map(drop).map_err(|status| {
            let cause = format!("{:?}, {}", status.code(), status.message());
            Error::Other(format!("the upload to {} failed: {cause}", self.address))
        })
    }
}

impl Logic {
    async fn upload_files(
        self: Arc<Self>,
        request: Request<messages::Upload>,
    ) -> tonic::Result<Response<Ack>> {
        let (context, _, messages::Upload { files, types }) = request.into_parts();
        if files.len() != types.len() {
            return Err(Status::invalid_argument("each file needs one type"));
        }
        for (data, kind) in files.into_iter().zip(types) {
            let mut file = Blob { data };
            if kind == FileType::Text as i32 {
                file = self.call(Backend::Compression, file, &context).await?;
            }
            self.store_if_allowed(file, &context).await?;
        }
        Ok(Response::new(Ack {}))
    }

    async fn store_if_allowed(&self, file: Blob, context: &MetadataMap) -> tonic::Result<Ack> {
        let digest: Digest = self.call(Backend::Hashing, file.clone(), context).await?;
        for registry in [Backend::ExistingFiles, Backend::CopyrightedFiles] {
            if self.call::<Lookup>(registry, digest.clone(), context).await?.found {
                return Ok(Ack {});
            }
        }
        let is_large = file.data.len() > self.large;
        let storage = if is_large { Backend::LargeStorage } else { Backend::SmallStorage };
        self.call(storage, file, context).await
    }

    /// Calls `backend`, and hands on the tracing headers of the incoming call.
    async fn call<Out: Message + Default + 'static>(
        &self,
        backend: Backend,
        message: impl Message + 'static,
        context: &MetadataMap,
    ) -> tonic::Result<Out> {
        let mut request = Request::new(message);
        for name in PROPAGATED {
            for value in context.get_all(name) {
                request.metadata_mut().append(name, value.clone());
            }
        }
        self.backends[backend as usize].call(backend.method(), request).await
    }
}
