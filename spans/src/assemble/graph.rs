//! The spans of one request, without duplicates, and linked to their parents and children.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::repair;
use crate::span::{Protocol, Span, SpanKind};

/// The part that a span plays in the calls of its request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A part of the execution around it.
    Inner,
    Calling,
    Serving,
}

pub(super) struct SpanGraph {
    /// The spans, sorted by their starts. The other lists use the same positions.
    pub(super) spans: Vec<Span>,
    pub(super) parents: Vec<Option<usize>>,
    pub(super) children: Vec<Vec<usize>>,
    pub(super) roles: Vec<Role>,
}

/// In Zipkin, tags that come late are sent as a span of the same id, without a kind or a duration.
fn is_fragment(span: &Span) -> bool {
    span.kind == SpanKind::Internal && span.lacks_duration
}

impl SpanGraph {
    pub(super) fn new(mut spans: Vec<Span>) -> Self {
        // In Zipkin both ends of a call have one id, and a span may be reported again once it is
        // complete. Of such duplicates, the longest is kept.
        spans.sort_by_key(|span| {
            (span.id, is_fragment(span), span.is_serving(), Reverse(span.duration()))
        });
        spans.dedup_by(|later, first| {
            later.id == first.id && (is_fragment(later) || later.is_serving() == first.is_serving())
        });
        spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        let ids: HashMap<_, _> =
            spans.iter().map(|span| (span.id, span.is_serving())).zip(0..).collect();
        let find = |id: u64, is_serving: bool| ids.get(&(id, is_serving)).copied();
        let parent = |span: &Span| -> Option<usize> {
            if span.is_serving()
                && let Some(other_end) = find(span.id, false)
            {
                return Some(other_end);
            }
            let id = span.parent.filter(|id| *id != span.id)?;
            let is_ours = |at: &usize| spans[*at].service == span.service;
            let server = find(id, true);
            let client = find(id, false);
            server.filter(is_ours).or(client.filter(is_ours)).or(server).or(client)
        };
        let parents: Vec<_> = spans.iter().map(parent).collect();
        let mut children = vec![Vec::new(); spans.len()];
        for (child, parent) in parents.iter().enumerate() {
            if let Some(parent) = *parent {
                children[parent].push(child);
            }
        }
        repair::mend_spans(&mut spans, &parents, &children);
        let roles = roles(&spans, &parents, &children);
        Self { spans, parents, children, roles }
    }
}

fn roles(spans: &[Span], parents: &[Option<usize>], children: &[Vec<usize>]) -> Vec<Role> {
    // A client span that only wraps others, such as a library's span around its retries, is not a
    // call itself. To find those, each span gets a bit for the protocol of each call below it.
    let mut below = vec![0_u8; spans.len()];
    let bit = |span: &Span| 1 << span.protocol as u8;
    for (at, span) in spans.iter().enumerate().rev().filter(|(_, span)| !span.is_serving()) {
        let own = if span.is_calling() { bit(span) } else { 0 };
        if let Some(parent) = parents[at].filter(|&parent| spans[parent].service == span.service) {
            below[parent] |= below[at] | own;
        }
    }
    let wraps = |at: usize| match spans[at].protocol {
        Protocol::Unknown => below[at] != 0,
        _ => below[at] & bit(&spans[at]) != 0,
    };
    // If a service makes calls directly below another service's span, both run in one process.
    let mut shares_process = HashSet::new();
    for (parent, children) in children.iter().enumerate() {
        let callers =
            children.iter().map(|&child| &spans[child]).filter(|child| child.is_calling());
        let foreign = callers.filter(|child| child.service != spans[parent].service);
        shares_process.extend(foreign.map(|child| (parent, &child.service)));
    }
    let role = |(at, span): (usize, &Span)| {
        let parent = parents[at].map(|parent| &spans[parent]);
        let is_called = parents[at].is_some_and(|parent| {
            spans[parent].service != span.service
                && (spans[parent].is_calling()
                    || !shares_process.contains(&(parent, &span.service)))
        });
        let is_repeated = parent.is_some_and(|parent| {
            (parent.kind, &parent.service, &parent.name) == (span.kind, &span.service, &span.name)
        });
        match span.kind {
            _ if span.is_calling() && !wraps(at) => Role::Calling,
            _ if span.is_serving() && !is_repeated => Role::Serving,
            SpanKind::Internal if is_called => Role::Serving,
            _ => Role::Inner,
        }
    };
    spans.iter().enumerate().map(role).collect()
}
