//! Finds the service that reported a span, and its replica.

use seffer_proto::Name;
use seffer_trace::naming::single_line;

use super::{Attributes, sampling};
use crate::span::Sampling;

/// What OpenTelemetry calls a service without a name. It may append `:` and the executable.
const UNKNOWN: &str = "unknown_service";
/// The attributes that can stand in for a missing service name, the best first.
const WORKLOAD_KEYS: [&str; 7] = [
    "k8s.deployment.name",
    "k8s.statefulset.name",
    "k8s.daemonset.name",
    "k8s.cronjob.name",
    "faas.name",
    "k8s.container.name",
    "container.name",
];
/// The attributes that tell replicas apart, the best first.
const REPLICA_KEYS: [&str; 6] =
    ["service.instance.id", "k8s.pod.uid", "k8s.pod.name", "container.id", "host.name", "hostname"];

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) name: Name,
    /// Its environment and namespace, if it states any.
    pub(crate) namespace: Option<Name>,
    /// A checksum of the replica's name, or 0 if it states none.
    pub(crate) replica: u32,
    /// The sampling of those of its spans that state none.
    pub(crate) sampling: Sampling,
}

impl Service {
    /// Reads the attributes of a resource. Formats that have a field for the `name` pass that too.
    pub(crate) fn new(name: Option<&str>, attributes: &Attributes) -> Self {
        let stated = name
            .filter(|name| !name.trim().is_empty())
            .or_else(|| attributes.text(&["service.name"]));
        let name =
            stated.filter(|name| !is_placeholder(name)).or_else(|| attributes.text(&WORKLOAD_KEYS));
        let scopes = [
            attributes.text(&["deployment.environment.name", "deployment.environment"]),
            attributes.text(&["service.namespace", "k8s.namespace.name"]),
        ];
        let namespace = scopes.into_iter().flatten().collect::<Vec<_>>().join("/");
        Self {
            name: single_line(name.or(stated).unwrap_or(UNKNOWN)),
            namespace: (!namespace.is_empty()).then(|| single_line(&namespace)),
            replica: attributes.text(&REPLICA_KEYS).map_or(0, |it| crc32fast::hash(it.as_bytes())),
            sampling: sampling::read(attributes, ""),
        }
    }

    pub(crate) fn unknown() -> Self {
        Self::new(None, &Attributes::default())
    }

    pub(crate) fn is_unknown(&self) -> bool {
        is_placeholder(&self.name)
    }
}

fn is_placeholder(name: &str) -> bool {
    name.starts_with(UNKNOWN) || name == "OTLPResourceNoServiceName"
}
