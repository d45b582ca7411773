//! What all traces together say of who serves what. It names the calls that lack a server span.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::MAX_ENTRIES;
use super::tree::Node;
use crate::{Protocol, Span, SpanKind};
use seffer_proto::Name;

/// An RPC method whose calls nearly all last longer, and call nothing, is a standing stream.
const STANDING: u64 = 10_000_000_000;
/// How the paths of health checks and scrapes end.
const PROBES: [&str; 15] = [
    "/health",
    "/healthcheck",
    "/healthy",
    "/healthz",
    "/health/live",
    "/liveness",
    "/livez",
    "/readiness",
    "/ready",
    "/readyz",
    "/health/started",
    "/ping",
    "/metrics",
    "/prometheus",
    "/actuator/info",
];
const PROBE_PACKAGES: [&str; 3] = ["grpc.health.", "grpc.reflection.", "grpc.channelz."];

/// A client span's service, peer and name.
type Site = (Name, Option<Name>, Name);

#[derive(Default)]
pub(super) struct Directory {
    /// The components that serve each RPC method, and each RPC service.
    servers: BTreeMap<Name, BTreeSet<Name>>,
    /// What clients call each RPC service.
    peers: BTreeMap<Name, Name>,
    /// How many calls of each RPC method were served, and how many of them for long.
    lengths: HashMap<Name, (u64, u64)>,
    /// The component and the operation that other client spans led to, each if it was always one.
    targets: HashMap<Site, [Option<Name>; 2]>,
    has_other_clients: bool,
    services: BTreeSet<Name>,
}

/// Where a call went.
pub(super) struct Target {
    pub(super) component: Name,
    pub(super) name: Name,
    pub(super) is_rpc: bool,
    /// Whether the component reports spans of its own.
    pub(super) is_traced: bool,
}

impl Directory {
    pub(super) fn note_span(&mut self, span: &Span) {
        if self.services.len() < 2 {
            self.services.insert(span.service.clone());
        }
        match (span.kind, span.protocol) {
            (SpanKind::Client, Protocol::Http | Protocol::Unknown) => self.has_other_clients = true,
            _ if self.servers.len() + self.peers.len() >= MAX_ENTRIES => {}
            (SpanKind::Server, Protocol::Rpc) => {
                let (all, long) = self.lengths.entry(span.name.clone()).or_default();
                (*all, *long) = (*all + 1, *long + u64::from(span.duration() > STANDING));
                for name in [span.name.clone(), service_of(&span.name).into()] {
                    self.servers.entry(name).or_default().insert(span.service.clone());
                }
            }
            (SpanKind::Client, Protocol::Rpc) => {
                let Some(peer) = &span.peer else { return };
                let known = self.peers.entry(service_of(&span.name).into()).or_insert(peer.clone());
                *known = peer.clone().min(known.clone());
            }
            _ => {}
        }
    }

    /// Whether there are calls whose two ends have different names.
    pub(super) fn needs_calls(&self) -> bool {
        self.has_other_clients && self.services.len() > 1
    }

    pub(super) fn note_call(&mut self, node: &Node) {
        let Some((client, server)) = node.client.zip(node.server) else { return };
        if client.protocol != Protocol::Rpc
            && server.protocol != Protocol::Rpc
            && self.targets.len() < MAX_ENTRIES
        {
            let seen = [&server.service, &server.name];
            let known = self
                .targets
                .entry(site(client))
                .or_insert_with(|| seen.map(|name| Some(name.clone())));
            known
                .iter_mut()
                .zip(seen)
                .for_each(|(known, seen)| drop(known.take_if(|known| known != seen)));
        }
    }

    pub(super) fn target(&self, node: &Node) -> Target {
        // One end may know that it is an RPC where the other sees HTTP.
        let rpc =
            node.server.into_iter().chain(node.client).find(|span| span.protocol == Protocol::Rpc);
        let span = rpc.unwrap_or(node.span());
        let usual = node.client.filter(|_| node.server.is_none() && node.parent.is_some());
        let usual = usual.and_then(|client| self.targets.get(&site(client)).cloned());
        let [usual, name] = usual.filter(|[component, _]| component.is_some()).unwrap_or_default();
        let serving = || {
            let all = self
                .servers
                .get(&rpc?.name)
                .or_else(|| self.servers.get(service_of(&span.name)))?;
            span.peer.as_ref().and_then(|peer| all.get(peer)).or(all.first()).cloned()
        };
        let traced = node.server.map(|server| server.service.clone()).or(usual).or_else(serving);
        let peer =
            || span.peer.as_ref().or_else(|| self.peers.get(service_of(&rpc?.name))).cloned();
        let guess = || {
            rpc.map_or("unknown", |_| service_of(&span.name).rsplit('.').next().unwrap_or_default())
                .into()
        };
        Target {
            is_traced: traced.is_some(),
            component: traced.or_else(peer).unwrap_or_else(guess),
            name: name.unwrap_or_else(|| span.name.clone()),
            is_rpc: rpc.is_some(),
        }
    }

    /// Whether a call from outside is a probe or a standing stream.
    pub(super) fn is_standing(&self, node: &Node) -> bool {
        let Span { name, protocol, .. } = node.span();
        let is_probe = match protocol {
            Protocol::Rpc => {
                PROBE_PACKAGES.iter().any(|package| name.starts_with(package))
                    || self.lengths.get(name).is_some_and(|(all, long)| 10 * long >= 9 * all)
            }
            _ => {
                let is_plain = name.matches('/').count() <= 3
                    && !name.contains(['{', '*', ':', '<'])
                    && !["POST", "PUT", "PATCH", "DELETE"].iter().any(|verb| name.contains(verb));
                is_plain && PROBES.iter().any(|path| name.ends_with(path))
            }
        };
        is_probe && !node.has_calls
    }
}

fn site(client: &Span) -> Site {
    (client.service.clone(), client.peer.clone(), client.name.clone())
}

fn service_of(method: &str) -> &str {
    method.split_once('/').map_or(method, |(service, _)| service)
}
