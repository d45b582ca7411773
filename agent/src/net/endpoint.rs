//! The client's side of a connection.

use std::net::SocketAddr;
use std::path::Path;
use std::{fmt, io};

use http::uri::{Authority, Scheme};
use tokio::net::TcpStream;

use super::tls::{self, Alpn, UpstreamTls};
use super::{Address, Socket, tcp};

/// A server's address, with all that is needed to connect to it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(crate) address: Address,
    pub(crate) tls: Option<tls::Client>,
    /// The `:authority` of requests, if that is not to be derived from the address.
    pub(crate) authority: Option<Authority>,
}

impl Endpoint {
    /// The endpoint at `host:port` or `unix:path`. Paths are relative to `folder`.
    ///
    /// # Errors
    /// If the address or a TLS file is wrong. The text is worded for the user.
    pub fn new(address: &str, tls: Option<&UpstreamTls>, folder: &Path) -> Result<Self, String> {
        let mut address = Address::try_from(address.to_owned())?;
        address.resolve(folder);
        let tls = tls.map(|tls| tls.load(folder, &address)).transpose()?;
        Ok(Self { address, tls, authority: None })
    }

    /// Opens a connection for HTTP/2.
    pub async fn connect(&self) -> io::Result<Socket> {
        self.connect_for(Alpn::Http2).await
    }

    /// Opens a connection for HTTP/1.
    pub async fn connect_for_http1(&self) -> io::Result<Socket> {
        self.connect_for(Alpn::None).await
    }

    pub(crate) async fn connect_for(&self, alpn: Alpn) -> io::Result<Socket> {
        self.start_tls(self.connect_without_tls().await?, alpn).await
    }

    /// Opens a connection, but does not start the TLS that the server may need.
    pub async fn connect_without_tls(&self) -> io::Result<Socket> {
        Ok(match self.address.path() {
            #[cfg(unix)]
            Some(path) => Box::new(tokio::net::UnixStream::connect(path).await?),
            _ => Box::new(tcp::configure(TcpStream::connect(self.address.as_str()).await?)),
        })
    }

    /// Starts TLS on a connection to it, if it has TLS.
    pub(crate) async fn start_tls(&self, socket: Socket, alpn: Alpn) -> io::Result<Socket> {
        match &self.tls {
            Some(tls) => tls.connect(socket, alpn).await,
            None => Ok(socket),
        }
    }

    /// The scheme and authority of requests to it, as in `https://example.org:443`.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.host())
    }

    pub(crate) fn scheme(&self) -> Scheme {
        if self.tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP }
    }

    /// The `Host` or `:authority` of requests to it.
    pub fn host(&self) -> &str {
        match &self.authority {
            Some(authority) => authority.as_str(),
            None if self.address.path().is_some() => "localhost",
            None => self.address.as_str(),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { address: address.into(), tls: None, authority: None }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
