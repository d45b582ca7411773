//! Downloads a service's file descriptors, in one call on which requests and responses alternate.
//!
//! ```text
//! list_services                          shop.Shop
//! file_containing_symbol  shop.Shop      shop.proto, which imports money.proto
//! file_by_filename        money.proto    money.proto
//! ```

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use prost::Message;
use seffer_proto::{Schema, Status};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic_prost::ProstCodec;

use super::messages::{FileHeader, Request, Response};
use crate::Error;
use crate::config::is_built_in;
use crate::net::grpc::{self, CallError};
use crate::net::{Endpoint, Socket};

/// The time for connecting and for all responses together.
const TIMEOUT: Duration = Duration::from_secs(20);
/// The time for the service to end the call once we have all files.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);
/// The limit on all responses together, which is many times the size of the largest schemas.
const MAX_BYTES: usize = 32 << 20;

/// Why a service has given no schema.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReflectionError {
    /// The service takes no connection.
    #[error("{0}")]
    Unreachable(io::Error),
    /// The call failed, but another one may succeed.
    #[error("{0}")]
    Transient(String),
    /// The service has no reflection, or does not let us use it.
    #[error("{0}")]
    Refused(String),
}

/// Returns the service's schema, and warnings about the files that could not be used.
pub(super) async fn fetch_schema(
    service: &Endpoint,
) -> Result<(Schema, Vec<String>), ReflectionError> {
    let deadline = Instant::now() + TIMEOUT;
    let connect = async { timeout_at(deadline, service.connect()).await? };
    let socket = connect.await.map_err(ReflectionError::Unreachable)?;
    let files = timeout_at(deadline, download_any_version(socket, service)).await;
    let files = files.map_err(|_| CallError::transport("no answer in time"))??;
    // Compiling a large schema takes a while, and must not hold up the calls of other taps.
    let compiled = tokio::task::spawn_blocking(move || Schema::from_descriptors(&files)).await;
    Ok(compiled.map_err(CallError::transport)?)
}

async fn download_any_version(
    socket: Socket,
    service: &Endpoint,
) -> Result<Vec<Vec<u8>>, ReflectionError> {
    let mut client = grpc::handshake(socket, &service.origin(), MAX_BYTES).await?;
    match download(&mut client, "v1").await {
        Ok(files) => Ok(files),
        Err(ReflectionError::Refused(_)) => download(&mut client, "v1alpha").await,
        // A refusal is final only if both versions give one.
        Err(transient) => download(&mut client, "v1alpha").await.or(Err(transient)),
    }
}

async fn download(
    client: &mut grpc::Client,
    version: &str,
) -> Result<Vec<Vec<u8>>, ReflectionError> {
    let refused = |cause: &str| ReflectionError::Refused(cause.to_owned());
    let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
    let path = path.try_into().expect("the path is valid");
    let (requests, stream) = mpsc::unbounded_channel();
    let stream = tonic::Request::new(UnboundedReceiverStream::new(stream));
    // A service may hold back its headers until it has a request, so the first one is queued now.
    // Sending fails only after the service has ended the call, and then the response says why.
    let _ = requests.send(Request { list_services: Some("*".into()), ..Request::default() });
    let call = client.streaming(stream, path, ProstCodec::<Request, Response>::default());
    let mut responses = call.await?.into_inner();
    let listing = responses.message().await?.ok_or_else(|| refused("no answer"))?;
    let listing = listing.services.ok_or_else(|| refused("no list of services"))?;

    let names = listing.services.into_iter().map(|service| service.name);
    let mut services = names.filter(|name| !is_built_in(name));
    let mut files = FileSet::default();
    loop {
        let request = if let Some(service) = services.next() {
            Request { file_containing_symbol: Some(service), ..Request::default() }
        } else if let Some(import) = files.next_missing_import() {
            Request { file_by_filename: Some(import), ..Request::default() }
        } else {
            break;
        };
        let _ = requests.send(request);
        files.add(responses.message().await?.ok_or_else(|| refused("no answer"))?);
    }
    // Let the call end normally, so that the service does not log a cancellation.
    drop(requests);
    let _ = timeout(CLOSE_TIMEOUT, responses.trailers()).await;
    Ok(files.descriptors)
}

/// The files received so far. A service may repeat a file, or leave out imports until it is asked.
#[derive(Default)]
struct FileSet {
    descriptors: Vec<Vec<u8>>,
    names: BTreeSet<String>,
    imports: Vec<String>,
    requested: BTreeSet<String>,
}

impl FileSet {
    fn add(&mut self, response: Response) {
        for descriptor in response.files.unwrap_or_default().descriptors {
            let header = FileHeader::decode(&descriptor[..]).unwrap_or_default();
            if self.names.insert(header.name) {
                self.imports.extend(header.imports);
                self.descriptors.push(descriptor);
            }
        }
    }

    fn next_missing_import(&mut self) -> Option<String> {
        let mut imports = std::iter::from_fn(|| self.imports.pop());
        imports.find(|name| !self.names.contains(name) && self.requested.insert(name.clone()))
    }
}

impl ReflectionError {
    /// The error for the user, which names the service.
    pub(super) fn at(self, service: &Endpoint) -> Error {
        Error::Reflection { address: service.to_string(), cause: self.to_string() }
    }
}

impl<E: Into<CallError>> From<E> for ReflectionError {
    fn from(error: E) -> Self {
        match error.into() {
            CallError::Transport(cause) => Self::Transient(cause),
            CallError::Http(status) if status.is_server_error() => {
                Self::Transient(status.to_string())
            }
            CallError::Http(_) => Self::Refused("no answer".into()),
            CallError::TooLarge => Self::Refused(format!("more than {} MiB", MAX_BYTES >> 20)),
            CallError::Grpc { status: status @ Status::UNAVAILABLE, .. } => {
                Self::Transient(status.to_string())
            }
            CallError::Grpc { status, .. } => Self::Refused(status.to_string()),
        }
    }
}
