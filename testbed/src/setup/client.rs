//! Reads how calls are made: where to, with which metadata, and how long they may take.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use seffer_agent::{ConfigDuration, ConfigText, Endpoint, UpstreamTls};
use serde::Deserialize;
use toml::Spanned;

use crate::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// HTTP/2 or gRPC gives these headers a meaning of its own.
const RESERVED: [&str; 7] = [
    "content-type",
    "te",
    "connection",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [drive] table")]
pub(crate) struct ClientTable {
    pub(crate) target: Option<Spanned<String>>,
    pub(crate) tls: Option<UpstreamTls>,
    pub(crate) timeout: Option<ConfigDuration>,
    #[serde(default)]
    pub(crate) metadata: BTreeMap<Spanned<String>, MetadataValue>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a text, or a table such as { env = \"TOKEN\", prefix = \"Bearer \" }"
)]
pub(crate) enum MetadataValue {
    Text(String),
    Environment {
        env: String,
        #[serde(default)]
        prefix: String,
    },
}

pub(crate) struct ClientConfig {
    pub(crate) target: Option<Endpoint>,
    pub(crate) tls: Option<UpstreamTls>,
    /// The files that `tls` names.
    pub(crate) certificates: Vec<PathBuf>,
    pub(crate) timeout: Duration,
    /// Each entry begins with the file and line that it is from.
    metadata: Vec<(String, HeaderName, MetadataValue)>,
}

impl ClientTable {
    /// Checks the table. `target` overrides the table's own.
    pub(crate) fn resolve(
        self,
        text: &ConfigText,
        target: Option<&str>,
    ) -> Result<ClientConfig, Error> {
        let endpoint = |address: &str| Endpoint::new(address, self.tls.as_ref(), text.folder());
        let target = match (target, &self.target) {
            (Some(given), _) => Some(endpoint(given).map_err(Error::Other)?),
            (None, Some(own)) => {
                Some(endpoint(own.get_ref()).map_err(|e| text.error(own.span(), e))?)
            }
            (None, None) => None,
        };
        let mut metadata = Vec::new();
        for (key, value) in self.metadata {
            let invalid = || text.error(key.span(), format!("`{key}` cannot be a key of metadata"));
            let name = HeaderName::try_from(key.get_ref()).ok();
            let name =
                name.filter(|name| !RESERVED.contains(&name.as_str())).ok_or_else(invalid)?;
            metadata.push((text.place(key.span()), name, value));
        }
        let certificates = self.tls.iter().flat_map(|tls| tls.files(text.folder())).collect();
        let timeout = self.timeout.map_or(DEFAULT_TIMEOUT, |wait| wait.0);
        Ok(ClientConfig { target, tls: self.tls, certificates, timeout, metadata })
    }
}

impl ClientConfig {
    /// Makes the headers, and reads the environment for them. No error quotes a value, because it
    /// may be a secret.
    pub(crate) fn metadata(&self) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        for (place, name, source) in &self.metadata {
            let error = |cause| Error::Other(format!("{place}: {cause}"));
            let text = match source {
                MetadataValue::Text(text) => text.clone(),
                MetadataValue::Environment { env, prefix } => match std::env::var(env) {
                    Ok(value) if !value.trim().is_empty() => format!("{prefix}{}", value.trim()),
                    _ => return Err(error(format!("the environment variable {env} is not set"))),
                },
            };
            let mut value = match HeaderValue::try_from(&text) {
                Ok(value) if text.is_ascii() => value,
                _ => return Err(error(format!("the value of `{name}` must be printable ASCII"))),
            };
            value.set_sensitive(matches!(source, MetadataValue::Environment { .. }));
            headers.append(name, value);
        }
        Ok(headers)
    }
}
