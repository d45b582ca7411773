//! Checks a service's certificate, and words the refusals that common certificates meet.

use std::io;
use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{
    VerifierBuilderError, WebPkiServerVerifier, verify_server_name,
};
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// The usual checks, but a service may also present a certificate that is itself listed in `ca`.
/// `openssl req -x509` marks its certificates as authorities, and gRPC's clients accept them so.
#[derive(Debug)]
pub(super) struct ServiceVerifier {
    usual: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServiceVerifier {
    pub(super) fn new(
        roots: RootCertStore,
        listed: Vec<CertificateDer<'static>>,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, VerifierBuilderError> {
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        Ok(Self { usual, listed })
    }
}

impl ServerCertVerifier for ServiceVerifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.usual.verify_server_cert(own, chain, name, ocsp, now).or_else(|error| {
            // webpki has checked the period of validity before it finds this fault.
            let is_authority = fault(&error) == Some(&webpki::Error::CaUsedAsEndEntity);
            if !is_authority || !self.listed.contains(own) {
                return Err(error);
            }
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
            Ok(ServerCertVerified::assertion())
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

fn fault(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

/// What to do about a fault for which rustls has only a name.
pub(super) fn remedy(error: &Error) -> Option<&'static str> {
    match fault(error)? {
        webpki::Error::UnsupportedCertVersion => Some(
            "the certificate is of X.509 version 1; issue it with an extension, such as a \
             subjectAltName, which makes it version 3",
        ),
        webpki::Error::CaUsedAsEndEntity => Some(
            "the peer presents an authority's certificate; list a service's in `ca`, or issue \
             one with `basicConstraints=CA:FALSE`",
        ),
        _ => None,
    }
}

pub(super) fn explained(error: io::Error) -> io::Error {
    let known = error.get_ref().and_then(|inner| remedy(inner.downcast_ref()?));
    known.map(|text| io::Error::new(error.kind(), text)).unwrap_or(error)
}
