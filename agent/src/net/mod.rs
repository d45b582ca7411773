//! Connections over TCP or Unix sockets, with or without TLS. An [`Endpoint`] opens them, and an
//! [`Acceptor`] accepts them.

mod acceptor;
mod address;
mod endpoint;
pub(crate) mod grpc;
pub(crate) mod server;
mod tcp;
pub(crate) mod tls;
#[cfg(unix)]
mod unix;

use tokio::io::{AsyncRead, AsyncWrite};

pub use self::acceptor::Acceptor;
pub(crate) use self::address::Address;
pub use self::endpoint::Endpoint;

/// A connection of any kind.
pub type Socket = Box<dyn Duplex>;

/// A byte stream in both directions.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
