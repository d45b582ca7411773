//! Gives spans the names that are known only once all spans have been read.

use std::collections::HashMap;

use seffer_proto::Name;

use super::MAX_ENTRIES;
use crate::span::Span;

#[derive(Default)]
pub(crate) struct Names {
    /// The final name for the number of each provisional one.
    pub(crate) final_names: HashMap<u64, Name>,
    /// The namespace of each service; none if services of that name are in several.
    namespaces: HashMap<Name, Option<Name>>,
}

impl Names {
    pub(super) fn note(&mut self, span: &Span) {
        if span.namespace.is_none() {
            return;
        }
        if let Some(known) = self.namespaces.get_mut(&span.service) {
            if *known != span.namespace {
                *known = None;
            }
        } else if self.namespaces.len() < MAX_ENTRIES {
            self.namespaces.insert(span.service.clone(), span.namespace.clone());
        }
    }

    /// Whether different services have the same name.
    pub(super) fn has_namesakes(&self) -> bool {
        self.namespaces.values().any(Option::is_none)
    }

    /// Renames `span`. A provisional name that has no final one keeps its number.
    pub(super) fn apply(&self, span: &mut Span) {
        let final_name = |number: Option<u64>| self.final_names.get(&number?).cloned();
        if let Some(name) = final_name(span.name_number) {
            span.name = name;
            span.name_number = None;
        }
        if let Some(peer) = final_name(span.peer_number) {
            span.peer = Some(peer);
            span.peer_number = None;
        }
        if let Some(namespace) = span.namespace.take() {
            span.service = self.component(&span.service, Some(&namespace));
        }
    }

    /// The name of a service's component: `shop`, or `eu/shop` if there are several of that name.
    pub(crate) fn component(&self, service: &Name, namespace: Option<&str>) -> Name {
        match (namespace, self.namespaces.get(service)) {
            (Some(namespace), Some(None)) => format!("{namespace}/{service}").into(),
            _ => service.clone(),
        }
    }
}
