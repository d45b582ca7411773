//! Checks a service's certificate, and explains two common reasons for rejecting one.

use std::io;
use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// Makes the standard checks, but also accepts a certificate that is itself listed in `ca`.
/// `openssl req -x509` marks its certificates as authorities. webpki rejects those, whereas gRPC's
/// clients accept them.
#[derive(Debug)]
pub(super) struct ServiceVerifier {
    pub(super) standard: Arc<WebPkiServerVerifier>,
    /// The certificates in `ca`.
    pub(super) pinned: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for ServiceVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.standard.verify_server_cert(end_entity, chain, name, ocsp, now).or_else(|error| {
            // webpki has checked the period of validity before it reports this error.
            let is_authority = webpki_error(&error) == Some(&webpki::Error::CaUsedAsEndEntity);
            if !is_authority || !self.pinned.contains(end_entity) {
                return Err(error);
            }
            verify_server_name(&ParsedCertificate::try_from(end_entity)?, name)?;
            Ok(ServerCertVerified::assertion())
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        end_entity: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, end_entity, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        end_entity: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, end_entity, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

fn webpki_error(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

/// Says what to do about an error for which rustls has only a name.
pub(super) fn advice(error: &Error) -> Option<&'static str> {
    match webpki_error(error)? {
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

/// Replaces the text of a handshake's error by its [`advice`], if there is any.
pub(super) fn with_advice(error: io::Error) -> io::Error {
    let known = error.get_ref().and_then(|inner| advice(inner.downcast_ref()?));
    known.map(|text| io::Error::new(error.kind(), text)).unwrap_or(error)
}
