//! Extracts the host and the path of a URL or an address, and never its credentials. Spans often
//! hold only a part of a URL, or a malformed one, which a strict parser would refuse.

/// Kubernetes appends these to `service.namespace`, which is what Istio calls the service.
const CLUSTER_DOMAINS: [&str; 2] = [".svc.cluster.local", ".svc"];

pub(super) struct Url<'a> {
    /// The host, without a user, a password or a port.
    pub(super) host: Option<&'a str>,
    /// The path, without a query.
    pub(super) path: &'a str,
}

impl<'a> Url<'a> {
    /// Reads `https://user:password@host:8443/path?query`, or any run of its parts.
    pub(super) fn parse(url: &'a str) -> Self {
        let rest = match url.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['/', '?', '#']) => rest,
            _ => url,
        };
        let rest = without_credentials(rest).split(['?', '#']).next().unwrap_or_default();
        let (authority, path) = rest.find('/').map_or((rest, "/"), |at| rest.split_at(at));
        let host = without_port(authority.split(';').next().unwrap_or_default());
        let in_cluster = CLUSTER_DOMAINS.iter().find_map(|domain| host.strip_suffix(domain));
        Self { host: Some(in_cluster.unwrap_or(host)).filter(|host| !host.is_empty()), path }
    }
}

/// A password may hold an unescaped `/`, `?` or `#`. This shows when the first colon has no port.
fn without_credentials(rest: &str) -> &str {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let has_password = !authority.starts_with('[')
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let end = if has_password && !authority.contains('@') { rest } else { authority }.rfind('@');
    end.map_or(rest, |at| &rest[at + 1..])
}

fn without_port(host: &str) -> &str {
    match host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, _)) => address,
        None if host.parse::<std::net::Ipv6Addr>().is_ok() => host,
        None => host.split(':').next().unwrap_or_default(),
    }
}
