//! A socket address as a user writes it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// `host:port`, where the host is a name or an IP address, or `unix:path`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Address {
    text: String,
    host: Host,
    port: u16,
}

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Ip(IpAddr),
    Name(String),
    Unix(PathBuf),
}

impl Address {
    pub(crate) fn any_loopback_port() -> Self {
        SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// The file of a Unix socket.
    pub(crate) fn path(&self) -> Option<&Path> {
        if let Host::Unix(path) = &self.host { Some(path) } else { None }
    }

    /// The name that a certificate for this address would have.
    pub(crate) fn host_name(&self) -> String {
        match &self.host {
            Host::Ip(ip) => ip.to_string(),
            Host::Name(name) => name.clone(),
            Host::Unix(_) => "localhost".into(),
        }
    }

    /// Makes the path of a Unix socket relative to `folder`.
    pub(crate) fn resolve(&mut self, folder: &Path) {
        if let Host::Unix(path) = &mut self.host {
            *path = folder.join(&path);
            self.text = format!("unix:{}", path.display());
        }
    }

    /// Whether the system is to choose the port.
    pub(crate) fn is_any_port(&self) -> bool {
        self.port == 0 && self.path().is_none()
    }

    /// Whether a socket that listens here receives connections to `other`. No name is looked up.
    pub(crate) fn receives(&self, other: &Self) -> bool {
        let overlap = self.host.includes(&other.host) || other.host.includes(&self.host);
        self.port == other.port && !self.is_any_port() && (self.host == other.host || overlap)
    }
}

impl Host {
    /// Whether this host may stand for several local addresses, as `0.0.0.0` and `localhost` do.
    fn is_wildcard(&self) -> bool {
        match self {
            Self::Ip(ip) => ip.is_unspecified(),
            Self::Name(name) => name == "localhost",
            Self::Unix(_) => false,
        }
    }

    fn includes(&self, other: &Self) -> bool {
        let is_loopback = matches!(other, Self::Ip(ip) if ip.is_loopback());
        self.is_wildcard() && (is_loopback || other.is_wildcard())
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self { text: address.to_string(), host: Host::Ip(address.ip()), port: address.port() }
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (host, port) = parse(&text).map_err(|cause| {
            format!(
                "`{text}` {cause}; write host:port, such as \"127.0.0.1:7000\" or \"[::1]:7000\", or unix:path"
            )
        })?;
        Ok(Self { text, host, port })
    }
}

fn parse(text: &str) -> Result<(Host, u16), &'static str> {
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok((Host::Ip(address.ip()), address.port()));
    }
    if let Some(path) = text.strip_prefix("unix:") {
        return match path.strip_prefix("//").unwrap_or(path) {
            _ if cfg!(not(unix)) => Err("is a Unix socket, which this system lacks"),
            "" => Err("lacks a path"),
            path => Ok((Host::Unix(path.into()), 0)),
        };
    }
    if text.contains('/') {
        return Err("is a URL or a path");
    }
    let (host, port) = text.rsplit_once(':').ok_or("lacks a host or a port")?;
    let port = port.parse().map_err(|_| "has no port from 0 to 65535")?;
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && host.chars().any(|c| c.is_ascii_alphabetic());
    if !is_name {
        return Err("has no valid host");
    }
    Ok((Host::Name(host.to_ascii_lowercase()), port))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
