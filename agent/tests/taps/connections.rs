//! TLS and Unix sockets. Two taps in a row are each other's peer.

#![cfg(unix)]

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use seffer_agent::{Agent, Config, Options};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion, version,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::frames::*;
use crate::rig::*;

const SERVER: &str = "cert = 'shop.pem', key = 'shop.key'";
const CLIENT: &str = "cert = 'till.pem', key = 'till.key'";

/// Writes `ca.pem`, what it signs for `shop` and `till`, and three self-signed certificates:
/// `rogue` is a plain one, `solo` is an authority, and `stale` is an expired authority.
fn issue_certificates(folder: &Path) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    fs::write(folder.join("ca.pem"), authority.pem()).unwrap();
    for name in ["shop", "till", "rogue", "solo", "stale"] {
        let key = KeyPair::generate().unwrap();
        let mut subject = CertificateParams::new([name.into(), "localhost".into()]).unwrap();
        if ["solo", "stale"].contains(&name) {
            subject.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        if name == "stale" {
            subject.not_after = rcgen::date_time_ymd(2001, 1, 1);
        }
        let signed = if !["shop", "till"].contains(&name) {
            subject.self_signed(&key)
        } else {
            subject.signed_by(&key, &authority)
        };
        fs::write(folder.join(format!("{name}.pem")), signed.unwrap().pem()).unwrap();
        fs::write(folder.join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }
}

/// The first tap forwards over TLS on a Unix socket to the second.
async fn chain(upstream_tls: &str, listen_tls: &str) -> Rig {
    let folder = tempfile::tempdir().unwrap();
    issue_certificates(folder.path());
    Rig::configured(folder, Options::default(), |service| {
        format!(
            "{PROTOS}
            [[tap]]\nlisten = 'localhost:0'\nupstream = 'unix:tap.sock'\ncallee = 'Front'
            upstream_tls = {{ {upstream_tls} }}\nauthority = 'shop:443'
            [[tap]]\nlisten = 'unix:tap.sock'\nupstream = '{service}'\ncallee = 'Back'
            listen_tls = {{ {listen_tls} }}"
        )
    })
    .await
}

#[tokio::test]
async fn calls_are_recorded_inside_tls_and_mutual_tls() {
    let mutual = (format!("ca = 'ca.pem', {CLIENT}"), format!("{SERVER}, client_ca = 'ca.pem'"));
    for (client, server) in
        [("ca = 'ca.pem', server_name = 'shop'", SERVER), (&mutual.0, &mutual.1)]
    {
        let mut rig = chain(client, server).await;
        let call = rig.call().await;
        let incoming = rig.service.next().await;
        assert_eq!(incoming.request.uri(), "http://shop:443/t.S/Call");
        incoming.reply();
        assert_eq!(call.outcome().await, (MESSAGE.to_vec(), Status::OK));
        rig.agent.stop().await.unwrap();
        assert_eq!(statuses(&read_trace(&rig.folder)), ["OK", "OK"]);
        assert!(!rig.folder.path().join("tap.sock").exists());
    }
}

#[tokio::test]
async fn a_peer_without_the_right_certificate_is_refused() {
    for (client, warning) in [
        (format!("ca = 'rogue.pem', {CLIENT}"), "invalid peer certificate"),
        (format!("ca = 'ca.pem', server_name = 'bank', {CLIENT}"), "not valid for name \"bank\""),
        ("ca = 'ca.pem'".into(), "peer sent no certificates"),
        ("ca = 'ca.pem', cert = 'rogue.pem', key = 'rogue.key'".into(), "invalid peer certificate"),
    ] {
        let mut rig = chain(&client, &format!("{SERVER}, client_ca = 'ca.pem'")).await;
        assert_eq!(rig.call().await.outcome().await.1, Status::UNAVAILABLE);
        assert!(!rig.service.gets_a_call().await);
        rig.assert_warned(warning);
    }
}

#[tokio::test]
async fn a_service_may_present_its_own_authority_if_that_is_listed_and_valid() {
    for (own, client, warning) in [
        ("solo", "ca = 'solo.pem'", ""),
        ("solo", "ca = 'ca.pem'", "presents an authority's certificate"),
        ("solo", "ca = 'solo.pem', server_name = 'bank'", "not valid for name"),
        ("stale", "ca = 'stale.pem'", "expired"),
    ] {
        let mut rig = chain(client, &format!("cert = '{own}.pem', key = '{own}.key'")).await;
        let call = rig.call().await;
        if warning.is_empty() {
            rig.service.next().await.reply();
        }
        let expected = if warning.is_empty() { Status::OK } else { Status::UNAVAILABLE };
        assert_eq!(call.outcome().await.1, expected);
        rig.assert_warned(warning);
    }
}

/// A tap with TLS on both sides, a caller that has agreed on `h2` with it, and the service's TLS.
async fn secured(
    version: &'static SupportedProtocolVersion,
) -> (Rig, Peer<TlsStream<TcpStream>>, TlsAcceptor) {
    #[allow(deprecated, reason = "the taps use ring too")]
    let provider = || Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let folder = tempfile::tempdir().unwrap();
    issue_certificates(folder.path());
    let cert = |name| CertificateDer::from_pem_file(folder.path().join(name)).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("shop.key")).unwrap();
    let server = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth();
    let mut server = server.with_single_cert(vec![cert("shop.pem")], key).unwrap();
    server.alpn_protocols = vec![b"h2".into()];
    let mut roots = RootCertStore::empty();
    roots.add(cert("ca.pem")).unwrap();
    let client =
        ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[version]).unwrap();
    let client = client.with_root_certificates(roots).with_no_client_auth();
    let rig = Rig::configured(folder, Options::default(), |service| {
        let client = "upstream_tls = { ca = 'ca.pem', server_name = 'shop' }";
        format!("{PROTOS}\n{}\nlisten_tls = {{ {SERVER} }}\n{client}", tap(service, "Front"))
    })
    .await;

    let socket = TcpStream::connect(rig.agent.addresses()[FRONT]).await.unwrap();
    let connector = TlsConnector::from(Arc::new(client));
    let connector = connector.with_alpn(vec![b"h2".into()]);
    let socket = connector.connect("shop".try_into().unwrap(), socket).await.unwrap();
    assert_eq!(socket.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    (rig, Peer::caller_on(socket).await, Arc::new(server).into())
}

#[tokio::test]
async fn both_sides_negotiate_h2_and_the_service_is_named() {
    for version in [&version::TLS12, &version::TLS13] {
        let (rig, mut caller, tls) = secured(version).await;
        caller.open(1, Some("shop")).await;
        let socket = tls.accept(rig.service.listener.accept().await.unwrap().0).await.unwrap();
        let session = socket.get_ref().1;
        assert_eq!(session.alpn_protocol(), Some(&b"h2"[..]));
        assert_eq!(session.server_name(), Some("shop"));
    }
}

#[tokio::test]
async fn connecting_goes_on_when_the_call_that_began_it_is_cancelled() {
    let (rig, mut caller, tls) = secured(&version::TLS13).await;
    caller.open(1, Some("impatient")).await;
    let socket = rig.service.listener.accept().await.unwrap().0;
    caller.send(RESET, 0, 1, &CANCEL).await;
    caller.sync().await;

    let mut service = h2::server::handshake(tls.accept(socket).await.unwrap()).await.unwrap();
    caller.open(3, Some("next")).await;
    assert_eq!(service.accept().await.unwrap().unwrap().0.uri().host(), Some("next"));
}

#[tokio::test]
async fn a_socket_path_may_be_the_authority() {
    let mut rig = Rig::configured(tempfile::tempdir().unwrap(), Options::default(), |service| {
        let tap = format!("listen = 'unix:tap.sock'\nupstream = '{service}'\ncallee = 'Front'");
        format!("{PROTOS}\n[[tap]]\n{tap}")
    })
    .await;
    let socket = UnixStream::connect(rig.folder.path().join("tap.sock")).await.unwrap();
    let mut caller = Peer::caller_on(socket).await;
    // The second call names the first one's entry in HPACK's table.
    for (stream, authority, seen) in [
        (1, &b"\x40\x0a:authority\x0ctmp%2Fx.sock"[..], "tmp_2Fx.sock"),
        (3, b"\xbe", "tmp_2Fx.sock"),
        (5, b"\x01\x0b/tmp/x.sock", "_tmp_x.sock"),
    ] {
        caller.send(HEADERS, END_HEADERS, stream, &[authority, &request(None)].concat()).await;
        let uri = rig.service.next().await.request.uri().to_string();
        assert_eq!(uri, format!("http://{seen}/t.S/Chat"));
    }
}

fn load(folder: &Path, keys: &str) -> Result<Config, String> {
    let tap = "[[tap]]\nlisten = 'unix:tap.sock'\nupstream = 'unix:service.sock'\ncallee = 'Shop'";
    fs::write(folder.join("seffer.toml"), format!("{tap}\n{keys}")).unwrap();
    Config::load(&folder.join("seffer.toml")).map_err(|error| error.to_string())
}

#[test]
fn unusable_tls_settings_are_named() {
    let folder = tempfile::tempdir().unwrap();
    issue_certificates(folder.path());
    for (keys, expected) in [
        ("listen_tls = { cert = 'shop.pem', key = 'till.key' }", "till.key is not the key of"),
        ("listen_tls = { cert = 'shop.key', key = 'shop.key' }", "holds no certificate"),
        ("listen_tls = { cert = 'shop.pem', key = 'shop.pem' }", "holds no unencrypted private"),
        ("listen_tls = { cert = 'shop.pem', key = 'shop.key', ca = 'ca.pem' }", "`client_ca`"),
        ("upstream_tls = { ca = 'gone.pem' }", "cannot read"),
        ("upstream_tls = { cert = 'till.pem' }", "give both `cert` and `key`"),
        ("upstream_tls = true", "expected a table"),
        ("authority = 'a/b'", "`a/b` is no authority"),
    ] {
        let error = load(folder.path(), keys).unwrap_err();
        assert!(error.contains("seffer.toml:5: ") && error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn only_an_abandoned_socket_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (socket, trace) = (folder.path().join("tap.sock"), folder.path().join("calls.trace"));
    let start = || Agent::start(load(folder.path(), "").unwrap(), &trace, Options::default());
    fs::write(&socket, "notes").unwrap();
    assert!(start().await.is_err());
    assert_eq!(fs::read(&socket).unwrap(), b"notes");

    fs::remove_file(&socket).unwrap();
    let other = UnixListener::bind(&socket).unwrap();
    assert!(start().await.is_err());
    drop(other);
    start().await.unwrap();
}
