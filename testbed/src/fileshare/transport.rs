//! Servers and connections on loopback.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

use super::Error;

/// Lifts tonic's limit of 4 MiB from a generated client or server.
macro_rules! unlimited {
    ($service:expr) => {
        $service.max_decoding_message_size(usize::MAX)
    };
}
pub(super) use unlimited;

/// A server on a free port. It stops accepting connections when dropped.
#[derive(Debug)]
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    task: JoinHandle<Result<(), tonic::transport::Error>>,
}

/// A free port that nothing serves yet.
#[derive(Debug)]
pub(crate) struct Socket {
    pub(crate) address: SocketAddr,
    incoming: TcpIncoming,
}

impl Socket {
    pub(crate) fn bind() -> Result<Self, Error> {
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).map_err(Error::Listen)?;
        Ok(Self { address: incoming.local_addr().map_err(Error::Listen)?, incoming })
    }

    pub(super) fn serve(self, routes: Routes) -> Listener {
        let incoming = self.incoming.with_nodelay(Some(true));
        let task = tokio::spawn(Server::builder().serve_with_incoming(routes, incoming));
        Listener { address: self.address, task }
    }
}

impl Listener {
    pub(super) fn start(routes: Routes) -> Result<Self, Error> {
        Ok(Socket::bind()?.serve(routes))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Connects at the first call, so nothing has to listen yet.
pub(super) fn channel(address: SocketAddr) -> Channel {
    // A URI cannot hold an IPv6 scope, and loopback needs none.
    let address = SocketAddr::new(address.ip(), address.port());
    Endpoint::from_shared(format!("http://{address}")).expect("a valid URI").connect_lazy()
}
