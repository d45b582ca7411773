//! The ends of a config's taps, for those who call them or stand behind them.

use std::net::SocketAddr;
use std::path::Path;
use std::{fmt, io};

use seffer_proto::{Name, Schema};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Address, Config, ConfigError, TapConfig, UpstreamTls};
use crate::net::tls::{Protocol, Server};
use crate::net::{self, Listener};
use crate::reflection::Reflector;
use crate::{Error, Options};

/// What a config says of one tap.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The file and line of its `listen`.
    pub place: String,
    /// None for the tap by which requests enter.
    pub caller: Option<Name>,
    /// The component behind it.
    pub callee: Name,
    /// Its address, unless the system is to choose the port.
    pub listen: Option<String>,
    /// Whether its callers speak TLS.
    pub has_tls: bool,
    /// The way to that component; none for a stub.
    pub upstream: Option<Dialer>,
}

/// The way to a gRPC service.
#[derive(Clone, Debug)]
pub struct Dialer(Box<TapConfig>);

/// A listening socket, with TLS if its tap has that.
pub struct Acceptor {
    listener: Listener,
    tls: Option<Server>,
    address: String,
}

impl Config {
    /// Its taps, in order.
    pub fn edges(&self) -> Vec<Edge> {
        let edge = |tap: &TapConfig| Edge {
            place: tap.place.clone(),
            caller: tap.caller.clone(),
            callee: tap.callee.clone(),
            listen: (!tap.listen.is_any_port()).then(|| tap.listen.to_string()),
            has_tls: tap.listen_tls.is_some(),
            upstream: (!tap.is_stub).then(|| Dialer(Box::new(tap.clone()))),
        };
        self.taps.iter().map(edge).collect()
    }

    /// The schema of its `protos`; none if that is to come from the services.
    pub fn schema(&self) -> Option<&Schema> {
        self.reflection.is_none().then_some(&self.schema)
    }

    /// What is allowed but may not be meant. An agent gives these warnings when it starts.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Records with `schema`. If it comes from the services, `keep_text` and `ignore` are applied.
    pub fn set_schema(&mut self, mut schema: Schema) -> Result<(), ConfigError> {
        let applied = self.reflection.take().map(|rules| rules.apply(&mut schema));
        self.schema = schema;
        let misfit = applied.and_then(|applied| applied.misfits.into_iter().flatten().next());
        misfit.map_or(Ok(()), |misfit| Err(ConfigError(misfit)))
    }

    /// Listens where the tap at this position would, in its place.
    pub async fn listen(&self, tap: usize) -> Result<Acceptor, Error> {
        let tap = &self.taps[tap];
        Acceptor::bind(&tap.listen, tap.listen_tls.clone(), &tap.place).await
    }

    /// Listens on a free loopback port, and makes that the upstream of the tap at this position.
    pub async fn redirect(&mut self, tap: usize) -> Result<Acceptor, Error> {
        let tap = &mut self.taps[tap];
        let acceptor = Acceptor::bind(&Address::any_loopback_port(), None, &tap.place).await?;
        tap.upstream = acceptor.listener.tcp_address().map_or(tap.upstream.clone(), Address::from);
        (tap.is_stub, tap.upstream_tls) = (false, None);
        Ok(acceptor)
    }

    /// Has the tap at this position listen on a free loopback port, without TLS.
    pub fn make_private(&mut self, tap: usize) {
        (self.taps[tap].listen, self.taps[tap].listen_tls) = (Address::any_loopback_port(), None);
    }
}

impl Dialer {
    /// The way to `host:port` or `unix:path`. Paths are relative to `folder`.
    ///
    /// # Errors
    /// What is wrong with the address or the files, worded for the user.
    pub fn new(address: &str, tls: Option<&UpstreamTls>, folder: &Path) -> Result<Self, String> {
        let mut address = Address::try_from(address.to_owned())?;
        address.resolve(folder);
        let mut tap = TapConfig::plain(Address::any_loopback_port(), address, "the service".into());
        tap.upstream_tls = tls.map(|tls| tls.load(folder, &tap.upstream)).transpose()?;
        Ok(Self(Box::new(tap)))
    }

    /// A connection on which HTTP/2 can be spoken.
    pub async fn connect(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        let socket = net::connect(&self.0.upstream).await?;
        match &self.0.upstream_tls {
            Some(tls) => tls.connect(socket, Protocol::Http2).await,
            None => Ok(socket),
        }
    }

    /// The scheme and authority of its requests, as in `https://example.org:443`.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.0.upstream_scheme(), self.0.upstream_authority())
    }

    /// The service's schema, by server reflection; none if it offers none.
    pub async fn reflect(&self) -> Result<Option<Schema>, Error> {
        let config = Config::of_tap(TapConfig::clone(&self.0));
        let Some(reflector) = Reflector::new(&config, &Options::default().warn) else {
            return Ok(None);
        };
        let schema = reflector.schema(&self.0).await;
        schema.map_err(|cause| Error::Reflection {
            address: self.to_string(),
            cause: cause.to_string(),
        })
    }
}

impl From<SocketAddr> for Dialer {
    fn from(address: SocketAddr) -> Self {
        Self(Box::new(TapConfig::plain(
            Address::any_loopback_port(),
            address.into(),
            "the service".into(),
        )))
    }
}

impl fmt::Display for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.upstream.fmt(f)
    }
}

impl Acceptor {
    async fn bind(address: &Address, tls: Option<Server>, place: &str) -> Result<Self, Error> {
        let listener = Listener::bind(address).await.map_err(|cause| Error::Listen {
            place: place.to_owned(),
            address: address.to_string(),
            cause,
        })?;
        let address =
            listener.tcp_address().map_or_else(|| address.to_string(), |at| at.to_string());
        Ok(Self { listener, tls, address })
    }

    /// Listens where a flag says, which errors name.
    pub(crate) async fn of_flag(
        address: &str,
        tls: Option<Server>,
        flag: &str,
    ) -> Result<Self, Error> {
        let address = Address::try_from(address.to_owned())
            .map_err(|cause| Error::Setting(format!("{flag}: {cause}")))?;
        Self::bind(&address, tls, flag).await
    }

    /// Whether other machines can reach it.
    pub(crate) fn is_exposed(&self) -> bool {
        self.listener.tcp_address().is_some_and(|address| !address.ip().is_loopback())
    }

    /// Where it listens.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Waits for a caller. What it gives completes the handshake, which may take long.
    pub async fn accept(
        &self,
    ) -> io::Result<
        impl Future<Output = io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>>>
        + Send
        + use<>,
    > {
        let (socket, tls) = (self.listener.accept().await?, self.tls.clone());
        Ok(async move {
            match tls {
                Some(tls) => tls.accept(socket).await,
                None => Ok(socket),
            }
        })
    }
}
