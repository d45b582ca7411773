//! The list `background`, which names operations that no request causes, such as polls.

/// Health checks and reflection, in any version, are always background traffic.
const BUILT_IN_PACKAGES: [&str; 2] = ["grpc.health.", "grpc.reflection."];

/// `pkg.Service/Method`, `pkg.Service` for all its methods, or the name of a route, a statement or a
/// command. Each may follow `Component:`.
#[derive(Clone, Debug)]
pub(crate) struct MethodPattern {
    pub(super) component: Option<String>,
    /// All that follows the component.
    name: String,
    pub(super) service: String,
    method: Option<String>,
}

impl MethodPattern {
    pub(super) fn parse(text: &str) -> Self {
        // A route or a statement may have colons of its own.
        let split =
            text.split_once(':').filter(|(head, _)| !begins_like_name(head) || !head.contains(' '));
        let (component, name) = split.unzip();
        let name = name.unwrap_or(text).trim_start_matches('/');
        let (service, method) = name.split_once('/').unwrap_or((name, "*"));
        Self {
            component: component.map(str::to_owned),
            name: name.to_owned(),
            service: service.to_owned(),
            method: (method != "*").then(|| method.to_owned()),
        }
    }

    pub(super) fn applies_to(&self, component: &str) -> bool {
        self.component.as_ref().is_none_or(|own| own == component)
    }

    /// Whether it names a route, a statement or a command, and so nothing in a schema.
    pub(super) fn is_name(&self) -> bool {
        begins_like_name(&self.name) || self.name.contains(' ')
    }

    /// The path, if it names a route such as `GET /poll`.
    pub(super) fn path(&self) -> Option<&str> {
        self.name.split_once(' ').map(|(_, path)| path).filter(|path| path.starts_with('/'))
    }

    pub(crate) fn matches(&self, method: &str) -> bool {
        method.split_once('/').is_some_and(|(service, name)| {
            self.service == service && self.method.as_ref().is_none_or(|own| own == name)
        })
    }

    pub(crate) fn matches_name(&self, name: &str) -> bool {
        self.name == name
    }
}

/// Whether the first word is in capitals, as in `GET /poll` and `BLPOP`.
fn begins_like_name(text: &str) -> bool {
    let word = text.split(' ').next().unwrap_or_default();
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether a service or method belongs to gRPC's own health checks or reflection.
pub(crate) fn is_built_in(name: &str) -> bool {
    BUILT_IN_PACKAGES.iter().any(|package| name.starts_with(package))
}
