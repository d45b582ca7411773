//! The file-sharing application of Krogmann, Kuperberg and Reussner, on loopback sockets.
//!
//! It starts in two steps, so that taps can go between the business logic and its backends:
//!
//! ```
//! use seffer_testbed::fileshare::{Backends, Client, FileShare, Workload};
//!
//! # #[tokio::main] async fn main() -> Result<(), seffer_testbed::fileshare::Error> {
//! let backends = Backends::start()?;
//! let logic = FileShare::start(|backend| backends.address(backend))?;
//! let upload = Workload::new(1).upload();
//! backends.register_copyrights(&upload);
//! Client::new(logic.address()).upload(&upload).await?;
//! # Ok(()) }
//! ```

mod backends;
mod client;
mod content;
mod logic;
#[cfg(test)]
mod tests;
mod transport;
mod workload;

#[allow(unreachable_pub, clippy::all, reason = "generated")]
mod api {
    tonic::include_proto!("fileshare");
}

use std::io;
use std::net::SocketAddr;

pub use backends::{Backend, Backends};
pub use client::Client;
pub use logic::FileShare;
pub(crate) use transport::Socket;
pub use workload::{Upload, Workload};

/// The text of `fileshare.proto`.
pub const PROTO: &str = include_str!("../../proto/fileshare.proto");

/// The application did not start, or did not take an upload.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A service found no port.
    #[error("cannot listen on a loopback port: {0}")]
    Listen(io::Error),
    /// An upload failed.
    #[error("the upload to {address} failed: {cause}")]
    Upload {
        /// Where it was sent.
        address: SocketAddr,
        /// The status and its message.
        cause: String,
    },
}
