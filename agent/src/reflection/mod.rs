//! Asks a service for its schema, by gRPC's server reflection.

mod messages;
mod reflector;
mod stream;

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use prost::Message;
use seffer_proto::Schema;
use tokio::time::timeout;

use self::messages::{FileHead, Question};
pub(crate) use self::reflector::Reflector;
use self::stream::{Stream, broken};
use crate::config::{TapConfig, is_built_in};
use crate::net::tls::Protocol;
use crate::tap::upstream::{connect, handshake};

/// For connecting and all answers.
const TIMEOUT: Duration = Duration::from_secs(20);
/// For the end of the call, which nothing depends on.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

/// Why there is no schema.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The service is not up.
    #[error("{0}")]
    Unreachable(std::io::Error),
    /// It may answer another time.
    #[error("{0}")]
    Broken(String),
    /// It has no reflection, or none for us.
    #[error("{0}")]
    Refused(String),
}

/// The schema of a tap's upstream, and warnings about the files that could not be used.
async fn fetch(tap: &TapConfig) -> Result<(Schema, Vec<String>), Failure> {
    let files =
        timeout(TIMEOUT, download(tap)).await.map_err(|_| broken("no answer in time"))??;
    // A large schema takes a while, in which the calls of other taps must go on.
    tokio::task::spawn_blocking(move || Schema::from_descriptors(&files)).await.map_err(broken)
}

async fn download(tap: &TapConfig) -> Result<Vec<Vec<u8>>, Failure> {
    let socket = connect(tap, Protocol::Http2).await.map_err(Failure::Unreachable)?;
    let (sender, connection) = handshake(socket, || true).await.map_err(broken)?;
    tokio::spawn(connection);
    let first = match download_by("v1", tap, sender.clone()).await {
        Ok(files) => return Ok(files),
        Err(failure) => failure,
    };
    // A refusal is final only if both versions give one.
    let second = download_by("v1alpha", tap, sender).await;
    second.map_err(|second| if matches!(first, Failure::Broken(_)) { first } else { second })
}

async fn download_by(
    version: &str,
    tap: &TapConfig,
    sender: SendRequest<Bytes>,
) -> Result<Vec<Vec<u8>>, Failure> {
    let method = format!("grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
    let uri = format!("{}://{}/{method}", tap.upstream_scheme(), tap.upstream_authority());
    let mut stream = Stream::open(sender, &uri).await?;
    let listing = Question { list_services: Some("*".into()), ..Question::default() };
    let services = stream.ask(listing).await?.services;
    let services = services.ok_or_else(|| Failure::Refused("no list of services".into()))?;

    let mut pool = Pool::default();
    for service in services.all.into_iter().filter(|service| !is_built_in(&service.name)) {
        let question = Question { file_with_symbol: Some(service.name), ..Question::default() };
        pool.add(stream.ask(question).await?);
    }
    while let Some(name) = pool.next_missing() {
        pool.add(stream.ask(Question { file_by_name: Some(name), ..Question::default() }).await?);
    }
    let _ = timeout(CLOSE_TIMEOUT, stream.close()).await;
    Ok(pool.files)
}

/// The files so far. A service may repeat one, and may leave out imports until it is asked.
#[derive(Default)]
struct Pool {
    files: Vec<Vec<u8>>,
    names: BTreeSet<String>,
    imports: Vec<String>,
    asked_for: BTreeSet<String>,
}

impl Pool {
    fn add(&mut self, answer: messages::Answer) {
        for file in answer.files.unwrap_or_default().encoded {
            let head = FileHead::decode(&file[..]).unwrap_or_default();
            if self.names.insert(head.name) {
                self.imports.extend(head.imports);
                self.files.push(file);
            }
        }
    }

    fn next_missing(&mut self) -> Option<String> {
        let mut imports = std::iter::from_fn(|| self.imports.pop());
        imports.find(|name| !self.names.contains(name) && self.asked_for.insert(name.clone()))
    }
}
