//! The server's side of a connection.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;

use super::{Address, Socket, tcp, tls};
use crate::Error;

/// A listening socket, with or without TLS.
pub struct Acceptor {
    listener: Listener,
    tls: Option<tls::Server>,
    /// The address that was asked for, but with the port that the system chose.
    pub(crate) address: Address,
}

enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(super::unix::Listener),
}

impl Acceptor {
    /// Starts to listen. An error names `place`, the line or flag that gave the address.
    pub(crate) async fn bind(
        address: &Address,
        tls: Option<tls::Server>,
        place: &str,
    ) -> Result<Self, Error> {
        let (listener, address) = listen(address).await.map_err(|cause| Error::Listen {
            place: place.to_owned(),
            address: address.to_string(),
            cause,
        })?;
        Ok(Self { listener, tls, address })
    }

    /// Starts to listen on the address that a command-line flag gives.
    pub(crate) async fn bind_flag(
        address: &str,
        tls: Option<tls::Server>,
        flag: &str,
    ) -> Result<Self, Error> {
        let address = Address::try_from(address.to_owned())
            .map_err(|cause| Error::Setting(format!("{flag}: {cause}")))?;
        Self::bind(&address, tls, flag).await
    }

    /// The address that it listens on, as `ip:port` or `unix:path`.
    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Whether other machines can reach it.
    pub(crate) fn is_exposed(&self) -> bool {
        self.address().parse::<SocketAddr>().is_ok_and(|address| !address.ip().is_loopback())
    }

    /// Waits for a client, and returns a future that completes the TLS handshake, if there is one.
    /// Run that future in a task of its own, because a client may stall it.
    pub async fn accept(&self) -> io::Result<impl Future<Output = io::Result<Socket>> + use<>> {
        let socket: Socket = match &self.listener {
            Listener::Tcp(listener) => Box::new(tcp::configure(listener.accept().await?.0)),
            #[cfg(unix)]
            Listener::Unix(listener) => Box::new(listener.socket.accept().await?.0),
        };
        let tls = self.tls.clone();
        Ok(async move {
            match tls {
                Some(tls) => tls.accept(socket).await,
                None => Ok(socket),
            }
        })
    }
}

async fn listen(address: &Address) -> io::Result<(Listener, Address)> {
    #[cfg(unix)]
    if let Some(path) = address.path() {
        return Ok((Listener::Unix(super::unix::Listener::bind(path).await?), address.clone()));
    }
    let listener = TcpListener::bind(address.as_str()).await?;
    let address = listener.local_addr()?.into();
    Ok((Listener::Tcp(listener), address))
}
