//! Sends uploads.

use std::net::SocketAddr;

use tonic::transport::Channel;

use super::api::file_share_client::FileShareClient;
use super::transport::channel;
use super::{Error, Upload};

/// A connection to the business logic, or to a tap in front of it. Clones share it.
#[derive(Clone, Debug)]
pub struct Client {
    address: SocketAddr,
    channel: Channel,
}

impl Client {
    /// Connects at the first upload. Needs a tokio runtime.
    pub fn new(address: SocketAddr) -> Self {
        Self { address, channel: channel(address) }
    }

    /// Sends `upload` and waits for the reply.
    ///
    /// # Errors
    /// If the call ends with another status than OK.
    pub async fn upload(&self, upload: &Upload) -> Result<(), Error> {
        let reply = FileShareClient::new(self.channel.clone()).upload_files(upload.request()).await;
        reply.map(drop).map_err(|status| Error::Upload {
            address: self.address,
            cause: format!("{:?}, {}", status.code(), status.message()),
        })
    }
}
