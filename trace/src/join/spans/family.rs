//! The spans of one trace, each once, with their parents and parts.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::repair;
use crate::{Protocol, Span, SpanKind};

pub(super) const MILLISECOND: u64 = 1_000_000;

/// What a span is to the calls of its trace.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A part of the execution around it.
    Inner,
    Calling,
    Serving,
}

pub(super) struct Family {
    /// By start.
    pub(super) spans: Vec<Span>,
    pub(super) parents: Vec<Option<usize>>,
    pub(super) children: Vec<Vec<usize>>,
    pub(super) roles: Vec<Role>,
}

pub(super) fn is_serving(span: &Span) -> bool {
    matches!(span.kind, SpanKind::Server | SpanKind::Consumer)
}

pub(super) fn is_calling(span: &Span) -> bool {
    matches!(span.kind, SpanKind::Client | SpanKind::Producer)
}

/// In Zipkin, tags that come late are sent as a span of the same id, without a kind or a duration.
fn is_fragment(span: &Span) -> bool {
    span.kind == SpanKind::Internal && span.is_endless
}

impl Family {
    pub(super) fn new(mut spans: Vec<Span>) -> Self {
        // In Zipkin both ends of a call have one id, and a span may be reported again when it is complete.
        spans.sort_by_key(|span| {
            (span.id, is_fragment(span), is_serving(span), Reverse(span.duration()))
        });
        spans.dedup_by(|later, first| {
            later.id == first.id && (is_fragment(later) || is_serving(later) == is_serving(first))
        });
        spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        let ids: HashMap<_, _> =
            spans.iter().map(|span| (span.id, is_serving(span))).zip(0..).collect();
        let find = |id: u64, is_serving: bool| ids.get(&(id, is_serving)).copied();
        let parent = |span: &Span| -> Option<usize> {
            if let Some(other_end) = find(span.id, false).filter(|_| is_serving(span)) {
                return Some(other_end);
            }
            let id = span.parent.filter(|id| *id != span.id)?;
            let is_ours = |at: &usize| spans[*at].service == span.service;
            let (server, client) = (find(id, true), find(id, false));
            server.filter(is_ours).or(client.filter(is_ours)).or(server).or(client)
        };
        let parents = Vec::from_iter(spans.iter().map(parent));
        let mut children = vec![Vec::new(); spans.len()];
        for (child, parent) in parents.iter().enumerate() {
            parent.iter().for_each(|&parent| children[parent].push(child));
        }
        repair::all(&mut spans, &parents, &children);
        let roles = roles(&spans, &parents, &children);
        Self { spans, parents, children, roles }
    }
}

fn roles(spans: &[Span], parents: &[Option<usize>], children: &[Vec<usize>]) -> Vec<Role> {
    // A client span that only wraps others, as a library's around its retries, is no call itself.
    // For each span, a bit for the protocol of each call below it.
    let (mut below, bit) = (vec![0_u8; spans.len()], |span: &Span| 1 << span.protocol as u8);
    for (at, span) in spans.iter().enumerate().rev().filter(|(_, span)| !is_serving(span)) {
        let own = if is_calling(span) { bit(span) } else { 0 };
        if let Some(parent) = parents[at].filter(|&parent| spans[parent].service == span.service) {
            below[parent] |= below[at] | own;
        }
    }
    let wraps = |at: usize| match spans[at].protocol {
        Protocol::Unknown => below[at] != 0,
        _ => below[at] & bit(&spans[at]) != 0,
    };
    // A service that makes calls directly below another's span runs in that one's process.
    let mut shares_process = HashSet::new();
    for (parent, children) in children.iter().enumerate() {
        let callers = children.iter().map(|&child| &spans[child]).filter(|child| is_calling(child));
        let foreign = callers.filter(|child| child.service != spans[parent].service);
        shares_process.extend(foreign.map(|child| (parent, &child.service)));
    }
    let role = |(at, span): (usize, &Span)| {
        let parent = parents[at].map(|parent| &spans[parent]);
        let is_called = parents[at].is_some_and(|parent| {
            spans[parent].service != span.service
                && (is_calling(&spans[parent])
                    || !shares_process.contains(&(parent, &span.service)))
        });
        let is_repeated = parent.is_some_and(|parent| {
            (parent.kind, &parent.service, &parent.name) == (span.kind, &span.service, &span.name)
        });
        match span.kind {
            _ if is_calling(span) && !wraps(at) => Role::Calling,
            _ if is_serving(span) && !is_repeated => Role::Serving,
            SpanKind::Internal if is_called => Role::Serving,
            _ => Role::Inner,
        }
    };
    spans.iter().enumerate().map(role).collect()
}
