//! TLS for servers and clients. Errors in setting it up are worded for the user.

mod settings;
mod verifier;

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{LazyConfigAcceptor, StartHandshake, TlsConnector};

pub(crate) use self::settings::ListenTls;
pub use self::settings::UpstreamTls;
use self::verifier::{ServiceVerifier, advice, with_advice};
use super::Socket;

/// The PEM files with which one end proves who it is.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) cert: &'a Path,
    pub(crate) key: &'a Path,
}

/// The names of the two versions of HTTP in ALPN.
pub(crate) const HTTP_1: &[u8] = b"http/1.1";
pub(crate) const HTTP_2: &[u8] = b"h2";

/// What a client offers by ALPN.
#[derive(Clone, Copy)]
pub(crate) enum Alpn {
    Http2,
    None,
}

/// A handshake that a client has begun.
pub(crate) struct ClientHello(StartHandshake<Socket>);

#[derive(Clone, Debug)]
pub(crate) struct Server(Arc<ServerConfig>);

#[derive(Clone, Debug)]
pub(crate) struct Client {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Server {
    /// If `client_ca` is given, clients must present a certificate that this authority has signed.
    pub(crate) fn new(identity: Identity, client_ca: Option<&Path>) -> Result<Self, String> {
        let verifier = match client_ca {
            Some(ca) => WebPkiClientVerifier::builder_with_provider(roots(ca)?.into(), provider())
                .build()
                .map_err(|cause| format!("cannot use {}: {cause}", ca.display()))?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has TLS 1.2 and 1.3")
            .with_client_cert_verifier(verifier);
        Ok(Self(identity.load(|chain, key| builder.with_single_cert(chain, key))?.into()))
    }

    /// Accepts a client of either version of HTTP.
    pub(crate) async fn accept(&self, socket: Socket) -> io::Result<Socket> {
        ClientHello::read(socket).await?.accept(self, &[HTTP_2, HTTP_1]).await
    }
}

impl ClientHello {
    pub(crate) async fn read(socket: Socket) -> io::Result<Self> {
        let hello = LazyConfigAcceptor::new(Default::default(), socket).await;
        hello.map(Self).map_err(with_advice)
    }

    /// Whether the client offers this protocol by ALPN.
    pub(crate) fn offers(&self, protocol: &[u8]) -> bool {
        self.0.client_hello().alpn().into_iter().flatten().any(|offered| offered == protocol)
    }

    /// Completes the handshake, with the first of `protocols` that the client offers.
    pub(crate) async fn accept(self, server: &Server, protocols: &[&[u8]]) -> io::Result<Socket> {
        let mut config = ServerConfig::clone(&server.0);
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        Ok(Box::new(self.0.into_stream(config.into()).await.map_err(with_advice)?))
    }
}

impl Client {
    /// Expects a certificate for `name`, signed by `ca` or else by an authority that the system trusts.
    pub(crate) fn new(
        name: &str,
        ca: Option<&Path>,
        identity: Option<Identity>,
    ) -> Result<Self, String> {
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| format!("`{name}` is no host name; set `server_name` to one"))?;
        let (roots, pinned) = match ca {
            Some(ca) => (roots(ca)?, certificates(ca)?),
            None => (system_roots()?, Vec::new()),
        };
        let standard = WebPkiServerVerifier::builder_with_provider(roots.into(), provider())
            .build()
            .map_err(|cause| cause.to_string())?;
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(ServiceVerifier { standard, pinned }));
        let config = match identity {
            Some(own) => own.load(|chain, key| builder.with_client_auth_cert(chain, key))?,
            None => builder.with_no_client_auth(),
        };
        Ok(Self { config: config.into(), name })
    }

    pub(crate) async fn connect(&self, socket: Socket, alpn: Alpn) -> io::Result<Socket> {
        let alpn = match alpn {
            Alpn::Http2 => vec![HTTP_2.into()],
            Alpn::None => Vec::new(),
        };
        let connector = TlsConnector::from(self.config.clone());
        let secured = connector.with_alpn(alpn).connect(self.name.clone(), socket).await;
        Ok(Box::new(secured.map_err(with_advice)?))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

type Chain = Vec<CertificateDer<'static>>;

impl Identity<'_> {
    /// Reads the two files, and passes their contents to `build`.
    fn load<T>(
        self,
        build: impl FnOnce(Chain, PrivateKeyDer<'static>) -> Result<T, rustls::Error>,
    ) -> Result<T, String> {
        let chain = certificates(self.cert)?;
        let key = PrivateKeyDer::from_pem_file(self.key)
            .map_err(|error| unreadable(self.key, "unencrypted private key", error))?;
        build(chain, key).map_err(|cause| {
            let (cert, key) = (self.cert.display(), self.key.display());
            match cause {
                rustls::Error::InconsistentKeys(_) => format!("{key} is not the key of {cert}"),
                _ => {
                    let cause = advice(&cause).map_or_else(|| cause.to_string(), str::to_owned);
                    format!("cannot use {cert} with {key}: {cause}")
                }
            }
        })
    }
}

fn certificates(path: &Path) -> Result<Chain, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Chain, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(path, "certificate", error))
}

fn roots(path: &Path) -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    for certificate in certificates(path)? {
        store
            .add(certificate)
            .map_err(|cause| format!("cannot use {}: {cause}", path.display()))?;
    }
    Ok(store)
}

fn system_roots() -> Result<RootCertStore, String> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if store.is_empty() {
        return Err("the system trusts no authority; name the service's in `ca`".into());
    }
    Ok(store)
}

/// Leaves out the PEM parser's own message, because that may quote a private key.
fn unreadable(path: &Path, wanted: &str, error: pem::Error) -> String {
    match error {
        pem::Error::Io(cause) => format!("cannot read {}: {cause}", path.display()),
        _ => format!("{} holds no {wanted} in PEM format", path.display()),
    }
}
