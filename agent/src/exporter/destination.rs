//! The OTLP receiver to which an agent exports its calls.

use std::fmt;
use std::path::Path;

use http::header::AUTHORIZATION;
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Uri};

use super::{EXPORT_METHOD, EXPORT_PATH};
use crate::Error;
use crate::net::{Address, Endpoint, tls};

const OTLP_GRPC_PORT: u16 = 4317;
const OTLP_HTTP_PORT: u16 = 4318;

/// An OTLP receiver.
#[derive(Clone, Debug)]
#[must_use]
pub struct Destination {
    pub(super) endpoint: Endpoint,
    pub(super) path: PathAndQuery,
    pub(super) is_grpc: bool,
    /// The headers that every request carries.
    pub(super) headers: HeaderMap,
}

impl Destination {
    /// A URL with a path, or with port 4318, means OTLP/HTTP; any other means gRPC. For `https`,
    /// `ca` names the authority to trust in place of the system's.
    pub fn new(url: &str, ca: Option<&Path>) -> Result<Self, Error> {
        let error = |cause: &str| Error::Setting(format!("--otlp: {cause}"));
        let malformed =
            || error("write a URL, such as http://127.0.0.1:4317 or https://example.org/v1/traces");
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let authority = uri.authority().ok_or_else(malformed)?;
        if authority.as_str().contains('@') {
            let cause = "a URL with a user is not supported; pass a token with --otlp-token-env";
            return Err(error(cause));
        }
        let scheme = uri.scheme_str().unwrap_or("http");
        let path = uri.path_and_query().filter(|path| path.as_str().len() > 1);
        let default_port = match (scheme, path) {
            ("https", _) => 443,
            ("http", Some(_)) => 80,
            ("http", None) => OTLP_GRPC_PORT,
            _ => return Err(malformed()),
        };
        let mut address = authority.to_string();
        if address == authority.host() {
            address = format!("{address}:{default_port}");
        }
        let address = Address::try_from(address).map_err(|_| malformed())?;
        let tls = match scheme {
            "https" => Some(tls::Client::new(&address.host_name(), ca, None)),
            _ if ca.is_some() => {
                return Err(error("--otlp-ca needs a URL that begins with https://"));
            }
            _ => None,
        };
        let tls = tls.transpose().map_err(|cause| error(&cause))?;
        let is_grpc = path.is_none() && authority.port_u16() != Some(OTLP_HTTP_PORT);
        let default_path = if is_grpc { EXPORT_METHOD } else { EXPORT_PATH };
        Ok(Self {
            endpoint: Endpoint { address, tls, authority: Some(authority.clone()) },
            path: path.cloned().unwrap_or(PathAndQuery::from_static(default_path)),
            is_grpc,
            headers: HeaderMap::new(),
        })
    }

    /// Sends a bearer token with every request.
    pub fn token(mut self, token: &str) -> Result<Self, Error> {
        let invalid = |_| Error::Setting("the token has characters that no header may hold".into());
        let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(invalid)?;
        value.set_sensitive(true);
        self.headers.insert(AUTHORIZATION, value);
        Ok(self)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (OTLP/{})", self.endpoint, if self.is_grpc { "gRPC" } else { "HTTP" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_tells_the_protocol() {
        let read = |url| Destination::new(url, None).map(|to| format!("{to} {}", to.path));
        for (url, receiver, path) in [
            ("localhost:9", "localhost:9 (OTLP/gRPC)", EXPORT_METHOD),
            ("http://[::1]/", "[::1]:4317 (OTLP/gRPC)", EXPORT_METHOD),
            ("http://localhost:4318", "localhost:4318 (OTLP/HTTP)", "/v1/traces"),
            ("http://localhost/otlp/in", "localhost:80 (OTLP/HTTP)", "/otlp/in"),
        ] {
            assert_eq!(read(url).unwrap(), format!("{receiver} {path}"));
        }
        for url in [
            "",
            "ftp://localhost",
            "/v1/traces",
            "http://localhost:99999",
            "http://a:secret@localhost",
        ] {
            let error = read(url).unwrap_err().to_string();
            assert!(error.starts_with("--otlp: ") && !error.contains("secret"), "{error}");
        }
    }
}
