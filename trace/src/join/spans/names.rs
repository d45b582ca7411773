//! Gives spans the names that are known only once all have been read.

use std::collections::HashMap;

use super::MAX_ENTRIES;
use crate::Span;
use seffer_proto::Name;

#[derive(Default)]
pub(super) struct Names {
    /// By the number of a provisional name.
    settled: HashMap<u64, Name>,
    /// By service, its one namespace; none if it has several.
    namespaces: HashMap<Name, Option<Name>>,
}

impl Names {
    pub(super) fn settle(&mut self, number: u64, name: Name) {
        self.settled.insert(number, name);
    }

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

    /// A provisional name that was never settled keeps its number.
    pub(super) fn apply(&self, span: &mut Span) {
        let settled = |number: Option<u64>| self.settled.get(&number?).cloned();
        if let Some(name) = settled(span.name_number) {
            (span.name, span.name_number) = (name, None);
        }
        if let Some(peer) = settled(span.peer_number) {
            (span.peer, span.peer_number) = (Some(peer), None);
        }
        if let Some(namespace) = span.namespace.take() {
            span.service = self.component(&span.service, Some(&namespace));
        }
    }

    /// A service's name, after its namespace if it has namesakes.
    pub(super) fn component(&self, service: &Name, namespace: Option<&str>) -> Name {
        match (namespace, self.namespaces.get(service)) {
            (Some(namespace), Some(None)) => format!("{namespace}/{service}").into(),
            _ => service.clone(),
        }
    }
}
