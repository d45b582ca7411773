//! An OTLP receiver that writes a trace, and acknowledges only what is on the disk.

mod file;
mod grpc;
mod http;
mod receiver;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use seffer_proto::Name;
use seffer_spans::SpanOptions;
use tokio::task::{JoinSet, spawn_blocking};

use self::file::TraceFile;
use self::receiver::Receiver;
use crate::name_schedule::NAMING_PERIOD;
use crate::net::server::Server;
use crate::net::tls::{self, Identity};
use crate::options::Warn;
use crate::{Acceptor, Error};

/// How long open requests may still take when the collector stops.
const GRACE: Duration = Duration::from_secs(5);
/// OTLP's ports for gRPC and for HTTP.
const USUAL_ADDRESSES: [&str; 2] = ["127.0.0.1:4317", "127.0.0.1:4318"];

/// How a [`Collector`] runs.
#[derive(Clone)]
pub struct CollectorOptions {
    /// The addresses to listen on, each for both gRPC and HTTP. If there are none, it takes OTLP's
    /// two ports on loopback.
    pub listen: Vec<String>,
    /// The PEM files of a certificate chain and its key, if it should speak TLS.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// The bearer token that senders must present.
    pub token: Option<String>,
    /// What is kept of spans.
    pub spans: SpanOptions,
    /// Whether an existing file is replaced. Otherwise a collector's trace is continued.
    pub overwrite: bool,
    /// Receives warnings, from any thread.
    pub warn: Warn,
}

/// A running receiver. Dropping it ends it at once, and loses nothing that was acknowledged.
pub struct Collector {
    server: Server,
    receiver: Arc<Receiver>,
    /// Writes the final names of routes until it is dropped.
    naming: JoinSet<()>,
    is_resumed: bool,
}

/// What a [`Collector`] has received since it started.
#[derive(Clone, Debug, Default)]
pub struct Collected {
    /// The spans in the requests that it acknowledged.
    pub spans: u64,
    /// The requests that it refused.
    pub refused: u64,
    /// What was left out or not found, worded for the user.
    pub warnings: Vec<String>,
    /// The final names of the routes and hosts that it stored. Empty until it has stopped.
    pub routes: BTreeSet<Name>,
    /// The patterns whose last `*` hides something that looks like a word. Empty until it has
    /// stopped.
    pub hiding_words: BTreeSet<String>,
}

impl Collector {
    /// Starts to listen, on the current tokio runtime. If it fails, no file has changed.
    pub async fn start(trace: &Path, options: CollectorOptions) -> Result<Self, Error> {
        let tls =
            options.tls.as_ref().map(|(cert, key)| tls::Server::new(Identity { cert, key }, None));
        let tls = tls.transpose().map_err(Error::Setting)?;
        let mut addresses: Vec<_> = options.listen.iter().map(String::as_str).collect();
        if addresses.is_empty() {
            addresses.extend(USUAL_ADDRESSES);
        }
        let mut acceptors = Vec::new();
        for address in addresses {
            acceptors.push(Acceptor::bind_flag(address, tls.clone(), "--listen").await?);
        }
        let (file, is_resumed) = TraceFile::open(trace, options.overwrite)?;
        let risk = match (&options.token, &tls) {
            (None, _) => {
                Some("whoever reaches it can fill the trace; require a token with --token-env")
            }
            (_, None) => Some("the token travels unencrypted; set --tls-cert and --tls-key"),
            _ => None,
        };
        if let Some(risk) = risk
            && let Some(exposed) = acceptors.iter().find(|acceptor| acceptor.is_exposed())
        {
            (options.warn)(&format!("{} is open to other machines, and {risk}", exposed.address()));
        }

        let receiver = Arc::new(Receiver::new(file, options));
        let mut server = Server::default();
        for acceptor in acceptors {
            let receiver = receiver.clone();
            server.serve(acceptor, move |request| http::answer(receiver.clone(), request));
        }
        let mut naming = JoinSet::new();
        naming.spawn(write_names_periodically(receiver.clone()));
        Ok(Self { server, receiver, naming, is_resumed })
    }

    /// The addresses that it listens on, with the actual port in place of port 0.
    pub fn addresses(&self) -> &[String] {
        &self.server.addresses
    }

    /// Whether it continues an earlier trace.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// What it has received so far.
    pub fn collected(&self) -> Collected {
        self.receiver.collected()
    }

    /// Answers the open requests, and ends.
    pub async fn stop(self) -> Collected {
        drop(self.naming);
        self.server.stop(GRACE).await;
        self.receiver.finish()
    }
}

async fn write_names_periodically(receiver: Arc<Receiver>) {
    loop {
        tokio::time::sleep(NAMING_PERIOD).await;
        let receiver = receiver.clone();
        // Names that cannot be written now are still due in the next period.
        let _ = spawn_blocking(move || receiver.write_names(false)).await;
    }
}
