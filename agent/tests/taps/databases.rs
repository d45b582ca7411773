//! The pipes before databases, and the ways in which each starts TLS.

use std::sync::Arc;

use seffer_agent::Options;
use seffer_proto::Protocol;
use tokio::net::TcpStream;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::peer::Peer;
use crate::rig::*;

const LISTEN_TLS: &str = "listen_tls = { cert = 'cert.pem', key = 'key.pem' }";
const UPSTREAM_TLS: &str = "upstream_tls = { ca = 'cert.pem', server_name = 'localhost' }";
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const STARTUP: [u8; 9] = [0, 0, 0, 9, 0, 3, 0, 0, 0];
const READY: &[u8] = b"Z\0\0\0\x05I";
const GET: &str = "*2\r\n$3\r\nGET\r\n$7\r\nquillon\r\n";

/// Both roles in TLS, with one self-signed certificate.
struct Tls(TlsConnector, TlsAcceptor);

impl Tls {
    async fn connect(&self, peer: Peer, protocols: &[&str]) -> Peer<client::TlsStream<TcpStream>> {
        let alpn = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        Peer(self.0.with_alpn(alpn).connect("localhost".try_into().unwrap(), peer.0).await.unwrap())
    }

    async fn accept(&self, peer: Peer) -> Peer<server::TlsStream<TcpStream>> {
        Peer(self.1.accept(peer.0).await.unwrap())
    }
}

#[allow(deprecated, reason = "the agent uses this provider too")]
async fn rig_with_tls(protocol: &str, keys: &[&str]) -> (Rig, Tls) {
    let folder = tempfile::tempdir().unwrap();
    let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    std::fs::write(folder.path().join("cert.pem"), own.cert.pem()).unwrap();
    std::fs::write(folder.path().join("key.pem"), own.signing_key.serialize_pem()).unwrap();
    let provider = Arc::new(ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let client =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let client = client.unwrap().with_root_certificates(roots).with_no_client_auth();
    let server =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let server = server
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key.into());
    let config =
        |service| format!("{}\nprotocol = '{protocol}'\n{}", tap(service, "Db"), keys.join("\n"));
    let rig = Rig::configured(folder, Options::default(), config).await;
    (rig, Tls(Arc::new(client).into(), Arc::new(server.unwrap()).into()))
}

fn postgres_message(tag: u8, payload: &[u8]) -> Vec<u8> {
    [&[tag][..], &(payload.len() as u32 + 4).to_be_bytes(), payload].concat()
}

fn mysql_packet(number: u8, payload: &[u8]) -> Vec<u8> {
    [&[payload.len() as u8, 0, 0, number][..], payload].concat()
}

#[tokio::test]
async fn pipelined_calls_pass_unchanged_and_end_with_their_connection() {
    let rig = Rig::new("protocol = 'redis'\nbackground = ['BLPOP']").await;
    let (mut caller, mut service) = (rig.dial(FRONT).await, rig.pick_up().await);
    caller.tell(&mut service, [GET, GET, "BLPOP jobs 0\r\n"].concat()).await;
    service.tell(&mut caller, "$-1\r\n-WRONGTYPE quillon\r\n").await;
    drop(service);
    assert_eq!(caller.rest().await, "");

    rig.agent.stop().await.unwrap();
    assert!(!Rig::has_stored(&rig.folder, "quillon"));
    let recording = read_trace(&rig.folder);
    assert_eq!(statuses(&recording), ["OK", "FAILED_PRECONDITION", "UNAVAILABLE"]);
    let calls = recording
        .calls
        .iter()
        .map(|call| (&*call.operation.method, call.protocol, call.background));
    let get = ("Front/GET", Protocol::Redis, false);
    assert_eq!(Vec::from_iter(calls), [get, get, ("Front/BLPOP", Protocol::Redis, true)]);
}

#[tokio::test]
async fn without_a_certificate_tls_passes_unread_with_a_warning() {
    let rig = Rig::new("protocol = 'postgres'").await;
    let (mut caller, mut service) = (rig.dial(FRONT).await, rig.pick_up().await);
    caller.tell(&mut service, TLS_REQUEST).await;
    service.tell(&mut caller, "S").await;
    caller.tell(&mut service, "\x16\x03\x01 anything").await;
    rig.assert_warned("`sslmode=disable`");
    assert_eq!(rig.agent.summary().taps[FRONT].counts.unrecorded_connections, 1);
}

#[tokio::test]
async fn postgres_starts_tls_on_request_or_at_once() {
    let (rig, tls) = rig_with_tls("postgres", &[LISTEN_TLS, UPSTREAM_TLS]).await;
    for asks_first in [true, false] {
        let mut caller = rig.dial(FRONT).await;
        if asks_first {
            caller.send(TLS_REQUEST).await;
            caller.expect("S").await;
        }
        let mut caller = tls.connect(caller, &["postgresql"]).await;
        caller.send(STARTUP).await;
        let mut service = rig.pick_up().await;
        service.expect(TLS_REQUEST).await;
        service.send("S").await;
        let mut service = tls.accept(service).await;
        service.expect(STARTUP).await;
        service.tell(&mut caller, READY).await;
        caller.tell(&mut service, postgres_message(b'Q', b"COMMIT\0")).await;
        service.tell(&mut caller, READY).await;
    }
    let mut plain = rig.dial(FRONT).await;
    plain.send(STARTUP).await;
    assert_eq!(plain.rest().await, "");
    rig.assert_warned("does not ask for TLS");
    assert_eq!(rig.statuses().await, ["OK", "OK"]);
}

#[tokio::test]
async fn a_client_without_tls_is_not_offered_channel_binding() {
    let (rig, tls) = rig_with_tls("postgres", &[UPSTREAM_TLS]).await;
    let mut caller = rig.dial(FRONT).await;
    caller.send(TLS_REQUEST).await;
    caller.expect("N").await;
    caller.send(STARTUP).await;
    let mut service = rig.pick_up().await;
    service.expect(TLS_REQUEST).await;
    service.send("S").await;
    let mut service = tls.accept(service).await;
    service.send(postgres_message(b'R', b"\0\0\0\x0aSCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0")).await;
    caller.expect(postgres_message(b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0")).await;
}

#[tokio::test]
async fn mysql_starts_tls_after_its_greeting() {
    let (rig, tls) = rig_with_tls("mysql", &[LISTEN_TLS, UPSTREAM_TLS]).await;
    let (mut caller, mut service) = (rig.dial(FRONT).await, rig.pick_up().await);
    let capabilities = [0x01, 0x0a];
    let greeting = [&b"\x0a8\0"[..], &[0; 13], &capabilities, &[0; 16]].concat();
    let request = [&capabilities[..], &[0; 30]].concat();
    service.tell(&mut caller, mysql_packet(0, &greeting)).await;
    caller.tell(&mut service, mysql_packet(1, &request)).await;
    let (mut caller, mut service) = tokio::join!(tls.connect(caller, &[]), tls.accept(service));
    caller.tell(&mut service, mysql_packet(2, &[&request[..], b"app\0"].concat())).await;
    service.tell(&mut caller, mysql_packet(3, &[0; 7])).await;
    caller.tell(&mut service, mysql_packet(0, b"\x03COMMIT")).await;
    service.tell(&mut caller, mysql_packet(1, &[0; 7])).await;
    assert_eq!(&*rig.recording().await.calls[0].operation.method, "Db/COMMIT");
}

#[tokio::test]
async fn a_caller_gets_the_version_of_http_that_the_service_speaks() {
    let (rig, tls) = rig_with_tls("http", &[LISTEN_TLS]).await;
    let refuse_http2 = async { rig.pick_up().await.send("HTTP/1.1 505 No\r\n\r\n").await };
    let (caller, ()) =
        tokio::join!(tls.connect(rig.dial(FRONT).await, &["h2", "http/1.1"]), refuse_http2);
    assert_eq!(caller.0.get_ref().1.alpn_protocol(), Some(&b"http/1.1"[..]));

    let (mut rig, tls) = rig_with_tls("http", &[LISTEN_TLS]).await;
    let connect = tls.connect(rig.dial(FRONT).await, &["h2", "http/1.1"]);
    let caller = tokio::select! { caller = connect => caller, _ = rig.service.next() => panic!() };
    assert_eq!(caller.0.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
}
