//! The tables `listen_tls` and `upstream_tls` of a config. Their paths are relative to its folder.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Client, Identity, Server};
use crate::net::Address;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `cert` and `key`")]
pub(crate) struct ListenTls {
    cert: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

/// A config's settings for reaching a service over TLS.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as {} or { ca = \"ca.pem\" }")]
pub struct UpstreamTls {
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    server_name: Option<String>,
}

impl ListenTls {
    pub(crate) fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let paths = [&self.cert, &self.key].into_iter().chain(&self.client_ca);
        paths.map(|path| folder.join(path)).collect()
    }

    pub(crate) fn load(&self, folder: &Path) -> Result<Server, String> {
        let identity = Identity { cert: &folder.join(&self.cert), key: &folder.join(&self.key) };
        Server::new(identity, self.client_ca.as_ref().map(|ca| folder.join(ca)).as_deref())
    }
}

impl UpstreamTls {
    /// The paths of the certificates and the key, taken as relative to `folder`.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let paths = [&self.ca, &self.cert, &self.key].into_iter().flatten();
        paths.map(|path| folder.join(path)).collect()
    }

    pub(crate) fn load(&self, folder: &Path, upstream: &Address) -> Result<Client, String> {
        let [ca, cert, key] =
            [&self.ca, &self.cert, &self.key].map(|path| Some(folder.join(path.as_ref()?)));
        let identity = match (&cert, &key) {
            (Some(cert), Some(key)) => Some(Identity { cert, key }),
            (None, None) => None,
            _ => return Err("give both `cert` and `key`, or neither".into()),
        };
        let name = self.server_name.clone().unwrap_or_else(|| upstream.host_name());
        Client::new(&name, ca.as_deref(), identity)
    }
}
