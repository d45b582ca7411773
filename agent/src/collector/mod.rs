//! An OTLP receiver that writes a trace, and acknowledges only what is on the disk.

mod grpc;
mod http;
mod names;
mod receiver;
mod store;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use seffer_proto::Name;
use tokio::task::{JoinSet, spawn_blocking};

use self::receiver::Receiver;
use self::store::Store;
use crate::net::server::Server;
use crate::net::tls::{self, Identity};
use crate::options::Warn;
use crate::{Acceptor, Error};
use seffer_spans::SpanOptions;

/// How long open requests get when it stops.
const GRACE: Duration = Duration::from_secs(5);
/// How often the names of routes are settled while it runs.
const SETTLING_PERIOD: Duration = Duration::from_secs(20);
/// OTLP's ports for gRPC and for HTTP.
const USUAL_ADDRESSES: [&str; 2] = ["127.0.0.1:4317", "127.0.0.1:4318"];

/// How a [`Collector`] runs.
#[derive(Clone)]
#[must_use]
pub struct CollectorOptions {
    listen: Vec<String>,
    tls: Option<(PathBuf, PathBuf)>,
    token: Option<String>,
    spans: SpanOptions,
    overwrite: bool,
    warn: Warn,
}

impl Default for CollectorOptions {
    /// OTLP's two ports on loopback, without TLS or a token. Warnings are dropped.
    fn default() -> Self {
        let (listen, tls, token, spans, overwrite) = Default::default();
        Self { listen, tls, token, spans, overwrite, warn: Arc::new(|_| {}) }
    }
}

impl CollectorOptions {
    /// Listens on these addresses, if there are any. Each takes both gRPC and HTTP.
    pub fn listen(self, listen: Vec<String>) -> Self {
        Self { listen, ..self }
    }

    /// Speaks TLS, with a certificate chain and its key in PEM files.
    pub fn tls(self, cert: &Path, key: &Path) -> Self {
        Self { tls: Some((cert.to_owned(), key.to_owned())), ..self }
    }

    /// Refuses senders that lack this bearer token.
    pub fn token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    /// What is kept of spans.
    pub fn spans(self, spans: SpanOptions) -> Self {
        Self { spans, ..self }
    }

    /// Whether a file at the trace's path is replaced. Otherwise a collector's trace is continued.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Where warnings go. The function may be called from any thread.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self }
    }
}

/// A running receiver. Dropping it ends it at once, and loses nothing that was acknowledged.
pub struct Collector {
    server: Server,
    receiver: Arc<Receiver>,
    /// Settles the names of routes until it is dropped.
    settling: JoinSet<()>,
    addresses: Vec<String>,
    is_resumed: bool,
}

/// What a [`Collector`] has received since it started.
#[derive(Clone, Debug)]
pub struct Collected {
    /// The spans in the requests that it acknowledged.
    pub spans: u64,
    /// The requests that it refused.
    pub refused: u64,
    /// What was left out or not found, worded for the user.
    pub warnings: Vec<String>,
    /// Once it has stopped, the routes and hosts that it judged by their frequency, as it stored them.
    pub routes: BTreeSet<Name>,
    /// Likewise, as [`Imported::hiding_words`](crate::Imported::hiding_words).
    pub hiding_words: BTreeSet<String>,
}

impl Collector {
    /// Starts to listen, on the current tokio runtime. If it fails, no file has changed.
    pub async fn start(trace: &Path, options: CollectorOptions) -> Result<Self, Error> {
        let tls =
            options.tls.as_ref().map(|(cert, key)| tls::Server::new(Identity { cert, key }, None));
        let tls = tls.transpose().map_err(Error::Setting)?;
        let usual: &[&str] = if options.listen.is_empty() { &USUAL_ADDRESSES } else { &[] };
        let mut acceptors = Vec::new();
        for address in options.listen.iter().map(String::as_str).chain(usual.iter().copied()) {
            acceptors.push(Acceptor::of_flag(address, tls.clone(), "--listen").await?);
        }
        let (store, is_resumed) = Store::open(trace, options.overwrite)?;
        let risk = match (&options.token, &tls) {
            (None, _) => {
                Some("whoever reaches it can fill the trace; require a token with --token-env")
            }
            (_, None) => Some("the token travels unencrypted; set --tls-cert and --tls-key"),
            _ => None,
        };
        if let Some((exposed, risk)) =
            acceptors.iter().find(|acceptor| acceptor.is_exposed()).zip(risk)
        {
            (options.warn)(&format!("{} is open to other machines, and {risk}", exposed.address()));
        }

        let receiver = Arc::new(Receiver::new(store, options));
        let addresses = acceptors.iter().map(|acceptor| acceptor.address().to_owned()).collect();
        let mut server = Server::default();
        for acceptor in acceptors {
            let receiver = receiver.clone();
            server.serve(acceptor, move |request| http::answer(receiver.clone(), request));
        }
        let mut settling = JoinSet::new();
        settling.spawn(settle_periodically(receiver.clone()));
        Ok(Self { server, receiver, settling, addresses, is_resumed })
    }

    /// Where it listens; this tells what port 0 became.
    pub fn addresses(&self) -> &[String] {
        &self.addresses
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
        drop(self.settling);
        self.server.stop(GRACE).await;
        self.receiver.finish()
    }
}

async fn settle_periodically(receiver: Arc<Receiver>) {
    loop {
        tokio::time::sleep(SETTLING_PERIOD).await;
        let receiver = receiver.clone();
        // Names that cannot be written now are still due in the next period.
        let _ = spawn_blocking(move || receiver.settle(false)).await;
    }
}
