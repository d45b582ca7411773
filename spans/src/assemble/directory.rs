//! Learns from all requests which component serves what, to name the calls that lack a server span.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use seffer_proto::Name;

use super::MAX_ENTRIES;
use super::tree::SpanCall;
use crate::span::{Protocol, Span, SpanKind};

/// An RPC method is a long-lived stream if nine in ten of its calls last longer than this.
const LONG_LIVED: u64 = 10_000_000_000;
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
type CallSite = (Name, Option<Name>, Name);

#[derive(Default)]
pub(super) struct Directory {
    /// The components that serve each RPC method, and each RPC service.
    servers: BTreeMap<Name, BTreeSet<Name>>,
    /// The peer name that clients use for each RPC service.
    peers: BTreeMap<Name, Name>,
    /// How many calls of each RPC method were served, and how many of them for long.
    durations: HashMap<Name, (u64, u64)>,
    /// For other protocols, the component and the operation behind each call site, if they never
    /// vary.
    targets: HashMap<CallSite, [Option<Name>; 2]>,
    has_other_clients: bool,
    /// Up to two of the services that report spans.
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
                let (all, long) = self.durations.entry(span.name.clone()).or_default();
                *all += 1;
                *long += u64::from(span.duration() > LONG_LIVED);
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

    /// Whether [`Self::note_call`] is needed, because the two ends of a call may have different
    /// names.
    pub(super) fn needs_calls(&self) -> bool {
        self.has_other_clients && self.services.len() > 1
    }

    pub(super) fn note_call(&mut self, call: &SpanCall) {
        let Some((client, server)) = call.client.zip(call.server) else { return };
        if call.ends().any(|span| span.protocol == Protocol::Rpc)
            || self.targets.len() >= MAX_ENTRIES
        {
            return;
        }
        let first = || [Some(server.service.clone()), Some(server.name.clone())];
        let [component, operation] = self.targets.entry(site(client)).or_insert_with(first);
        component.take_if(|component| *component != server.service);
        operation.take_if(|operation| *operation != server.name);
    }

    pub(super) fn target(&self, call: &SpanCall) -> Target {
        // One end may know that the call is an RPC where the other sees only HTTP.
        let rpc = call.ends().find(|span| span.protocol == Protocol::Rpc);
        let span = rpc.unwrap_or(call.span());
        let mut name = span.name.clone();
        let mut traced = call.server.map(|server| server.service.clone());
        if call.server.is_none()
            && call.parent.is_some()
            && let Some([Some(component), operation]) = self.targets.get(&site(span))
        {
            traced = Some(component.clone());
            name = operation.clone().unwrap_or(name);
        }
        let traced = traced.or_else(|| self.server_of(rpc?));
        let peer =
            || span.peer.as_ref().or_else(|| self.peers.get(service_of(&rpc?.name))).cloned();
        // A call that only sets off work has no server span, and lacks none.
        if let Some(worker) = call.worker {
            let component = peer().unwrap_or_else(|| worker.clone());
            return Target {
                component,
                name: span.name.clone(),
                is_rpc: rpc.is_some(),
                is_traced: false,
            };
        }
        let guess = || match rpc {
            Some(rpc) => service_of(&rpc.name).rsplit('.').next().unwrap_or_default().into(),
            None => "unknown".into(),
        };
        Target {
            is_traced: traced.is_some(),
            component: traced.or_else(peer).unwrap_or_else(guess),
            name,
            is_rpc: rpc.is_some(),
        }
    }

    /// A component that serves the method of `rpc` in other requests; if possible, its stated peer.
    fn server_of(&self, rpc: &Span) -> Option<Name> {
        let all =
            self.servers.get(&rpc.name).or_else(|| self.servers.get(service_of(&rpc.name)))?;
        rpc.peer.as_ref().and_then(|peer| all.get(peer)).or(all.first()).cloned()
    }

    /// Whether a call from outside is a probe or a long-lived stream, and makes no calls.
    pub(super) fn is_background(&self, call: &SpanCall) -> bool {
        let Span { name, protocol, .. } = call.span();
        let is_probe = match protocol {
            Protocol::Rpc => {
                PROBE_PACKAGES.iter().any(|package| name.starts_with(package))
                    || self.durations.get(name).is_some_and(|(all, long)| 10 * long >= 9 * all)
            }
            _ => {
                let is_plain = name.matches('/').count() <= 3
                    && !name.contains(['{', '*', ':', '<'])
                    && !["POST", "PUT", "PATCH", "DELETE"].iter().any(|verb| name.contains(verb));
                is_plain && PROBES.iter().any(|path| name.ends_with(path))
            }
        };
        is_probe && !call.has_calls
    }
}

fn site(client: &Span) -> CallSite {
    (client.service.clone(), client.peer.clone(), client.name.clone())
}

fn service_of(method: &str) -> &str {
    method.split_once('/').map_or(method, |(service, _)| service)
}
