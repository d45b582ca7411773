//! The list `background`, which names methods that no request causes, such as polls.

/// Health checks and reflection, in any version, are always background traffic.
const BUILT_IN_PACKAGES: [&str; 2] = ["grpc.health.", "grpc.reflection."];

/// `pkg.Service/Method`, or `pkg.Service` for all its methods; either may follow `Component:`.
#[derive(Clone, Debug)]
pub(crate) struct MethodPattern {
    pub(super) component: Option<String>,
    pub(super) service: String,
    method: Option<String>,
}

impl MethodPattern {
    pub(super) fn parse(text: &str) -> Self {
        let (component, name) = text.rsplit_once(':').unzip();
        let name = name.unwrap_or(text).trim_start_matches('/');
        let (service, method) = name.split_once('/').unwrap_or((name, "*"));
        Self {
            component: component.map(str::to_owned),
            service: service.to_owned(),
            method: (method != "*").then(|| method.to_owned()),
        }
    }

    pub(super) fn applies_to(&self, component: &str) -> bool {
        self.component.as_ref().is_none_or(|own| own == component)
    }

    pub(crate) fn matches(&self, method: &str) -> bool {
        method.split_once('/').is_some_and(|(service, name)| {
            self.service == service && self.method.as_ref().is_none_or(|own| own == name)
        })
    }
}

/// Whether a service or method belongs to gRPC's own health checks or reflection.
pub(crate) fn is_built_in(name: &str) -> bool {
    BUILT_IN_PACKAGES.iter().any(|package| name.starts_with(package))
}
