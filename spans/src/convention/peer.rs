//! Finds the name that a client span gives to the other end of its call.

use std::net::IpAddr;

use seffer_trace::naming::{RawName, Syntax, mask_ids};

use super::url::Url;
use super::{Label, RawSpan};

const HOST_KEYS: [&str; 8] = [
    "server.address",
    "net.peer.name",
    "peer.hostname",
    "http.host",
    "grpc.authority",
    "url.full",
    "http.url",
    "client.name",
];

/// The service that the span names as its peer, or else the host.
pub(super) fn label(raw: &RawSpan) -> Option<Label> {
    named(raw).map(Label::Fixed).or_else(|| host(raw).map(of_host))
}

/// The service that was called, if the span names it.
pub(super) fn named(raw: &RawSpan) -> Option<String> {
    let stated = raw.attributes.text(&["service.peer.name", "peer.service"]);
    let name = stated.or(raw.remote.as_deref()).or_else(|| cluster(raw))?;
    // Some libraries put an address here, or a whole connection string.
    if name.contains([':', '@']) {
        Some(Url::parse(name).host?.to_owned())
    } else {
        Some(name.to_owned())
    }
}

/// Envoy's upstream, which Istio writes as `outbound|8080|subset|host`.
fn cluster(raw: &RawSpan) -> Option<&str> {
    let cluster = raw.attributes.text(&["upstream_cluster.name", "upstream_cluster"])?;
    let is_catch_all = ["PassthroughCluster", "BlackHoleCluster", "-"].contains(&cluster);
    let name = cluster.rsplit('|').next()?.trim_end_matches(';');
    if is_catch_all { None } else { Url::parse(name).host }
}

pub(super) fn host(raw: &RawSpan) -> Option<String> {
    // gRPC writes its targets as `dns:///host:port`.
    let in_value = |text: &str| {
        let address = text.split_once(":///").map_or(text, |(_, address)| address);
        Url::parse(address).host.map(str::to_ascii_lowercase)
    };
    HOST_KEYS.iter().find_map(|key| in_value(raw.attributes.text(&[key])?))
}

/// Whether `host` is the address of a replica, and not the name of a service.
pub(super) fn is_address(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok() || host == "localhost"
}

/// The first label of a host in a domain may name a customer or an upload, as in `ann.blog.example`.
pub(super) fn of_host(host: String) -> Label {
    if is_address(&host) {
        return Label::Fixed(host);
    }
    let Some((first, domain)) = host.split_once('.').filter(|(_, domain)| domain.contains('.'))
    else {
        return Label::Fixed(mask_ids(&host));
    };
    let domain = domain.split('.').map(mask_ids).collect::<Vec<_>>().join(".");
    Label::Raw(RawName {
        syntax: Syntax::Host,
        prefix: String::new(),
        text: format!("{first}.{domain}"),
    })
}
