//! Builds the call tree of one request. A client span and its server span become one call, and the
//! spans in between become part of the execution around them.
//!
//! ```text
//! shop: server "buy"                       call of shop/buy
//!   shop: internal "helper"
//!     shop: client "Cart/Get"                call of cart/Get
//!       cart: server "Cart/Get"
//! ```
//!
//! Clock skew is adjusted on the way: a server span that does not lie within its client span is
//! moved to the middle of it, together with everything below it. A client that has not waited is a
//! call of its own, which causes those below it.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use seffer_proto::{Name, Status};

use super::MILLISECOND;
use super::graph::{Role, SpanGraph};
use super::senders::{Senders, outlast};
use crate::span::{Protocol, Span, SpanKind};

/// Only this many of the latest calls are searched for the execution that an orphan belongs to.
const MAX_CANDIDATES: usize = 512;

/// A call, which has a client span, a server span or both.
#[derive(Default)]
pub(super) struct SpanCall<'a> {
    /// The position of the call that caused it, which comes earlier.
    pub(super) parent: Option<usize>,
    pub(super) client: Option<&'a Span>,
    pub(super) server: Option<&'a Span>,
    /// If it only sets off the calls below it, the service that makes them.
    pub(super) worker: Option<&'a Name>,
    /// The spans of its execution that are not calls.
    inner: Vec<&'a Span>,
    pub(super) time: Range<u64>,
    pub(super) caller_time: Option<[u64; 2]>,
    pub(super) has_calls: bool,
    pub(super) is_incomplete: bool,
    /// What is added to times on the callee's clock.
    clock_offset: i64,
    /// The id of the missing span that the root of its tree names as its parent.
    missing_ancestor: Option<u64>,
}

impl<'a> SpanCall<'a> {
    /// The server span and then the client span, as far as they exist.
    pub(super) fn ends(&self) -> impl Iterator<Item = &'a Span> {
        self.server.into_iter().chain(self.client)
    }

    /// The span that describes the call best.
    pub(super) fn span(&self) -> &'a Span {
        self.ends().next().expect("a call has at least one end")
    }

    /// All spans whose attributes belong to the call, the most reliable first.
    pub(super) fn spans(&self) -> impl Iterator<Item = &'a Span> {
        self.ends().chain(self.inner.iter().copied())
    }

    /// The status that the caller saw, unless only the callee says what went wrong.
    pub(super) fn status(&self) -> Status {
        match [self.client, self.server].map(|span| span.map_or(Status::OK, |span| span.status)) {
            [Status::OK | Status::UNKNOWN, served] if !served.is_ok() => served,
            [seen, _] => seen,
        }
    }
}

pub(super) struct CallTree<'a> {
    /// The calls, each after its parent.
    pub(super) calls: Vec<SpanCall<'a>>,
    /// How many spans could not be placed with confidence, because their parent is missing.
    pub(super) orphans: u64,
    graph: &'a SpanGraph,
    senders: &'a Senders,
    is_visited: Vec<bool>,
    /// The calls whose own calls are still to be found, each with its server span.
    pending: VecDeque<(usize, usize)>,
    missing_ancestor: Option<u64>,
    /// Whether an orphan may belong to any of the executions.
    is_ambiguous: bool,
}

pub(super) fn build<'a>(graph: &'a SpanGraph, senders: &'a Senders) -> CallTree<'a> {
    let mut tree = CallTree {
        calls: Vec::new(),
        orphans: 0,
        graph,
        senders,
        is_visited: vec![false; graph.spans.len()],
        pending: VecDeque::new(),
        missing_ancestor: None,
        is_ambiguous: false,
    };
    // True roots come first, then orphans. Spans that are still unvisited then are in a cycle.
    let mut roots: Vec<_> = (0..graph.spans.len()).collect();
    roots.sort_by_key(|&at| (graph.parents[at].is_some(), graph.spans[at].parent.is_some()));
    for root in roots {
        if std::mem::replace(&mut tree.is_visited[root], true) {
            continue;
        }
        let named_parent = graph.spans[root].parent;
        let parent = if named_parent.is_some() { tree.adopt(root) } else { None };
        tree.missing_ancestor = parent.map_or(named_parent, |at| tree.calls[at].missing_ancestor);
        tree.expand(parent, vec![root]);
        while let Some((call, server)) = tree.pending.pop_front() {
            let children = tree.take_children(server);
            tree.expand(Some(call), children);
        }
    }
    for call in &mut tree.calls {
        call.is_incomplete |= tree.is_ambiguous;
    }
    tree
}

impl<'a> CallTree<'a> {
    fn take_children(&mut self, span: usize) -> Vec<usize> {
        let children = self.graph.children[span].iter().copied();
        children.filter(|&child| !std::mem::replace(&mut self.is_visited[child], true)).collect()
    }

    /// Chooses the call that a span with a missing parent belongs to, and notes how sure that is.
    fn adopt(&mut self, orphan: usize) -> Option<usize> {
        let span = &self.graph.spans[orphan];
        let is_serving = self.graph.roles[orphan] == Role::Serving;
        let enclosing = self.enclosing_call(span);
        let parent = match (enclosing, self.calls.first()) {
            (Some(enclosing), _) => enclosing,
            _ if span.kind == SpanKind::Consumer => return None,
            // If the request has a true root, the orphan cannot be a request from outside.
            (None, Some(root)) if root.missing_ancestor.is_none() && root.server.is_some() => 0,
            _ => {
                self.orphans += u64::from(!is_serving);
                return None;
            }
        };
        // Work of the parent's own service surely belongs to it, even if it runs after the parent.
        if is_serving || self.calls[parent].span().service != span.service {
            self.calls[parent].is_incomplete = true;
            self.orphans += 1;
            self.is_ambiguous |= enclosing.is_none();
        }
        Some(parent)
    }

    /// Finds the shortest execution that ran throughout `orphan`, if possible in the same service.
    /// Requests that share a parent outside the recorded system do not belong to each other.
    fn enclosing_call(&self, orphan: &Span) -> Option<usize> {
        let is_same_service =
            |server: &Span| server.service == orphan.service && orphan.kind != SpanKind::Server;
        let latest = self.calls.iter().enumerate().rev().take(MAX_CANDIDATES);
        latest
            .filter(|(_, call)| call.missing_ancestor != orphan.parent)
            .filter_map(|(at, call)| Some((at, call.server?)))
            .filter(|(_, server)| server.start <= orphan.start && orphan.end <= server.end)
            .min_by_key(|(_, server)| (!is_same_service(server), server.duration()))
            .map(|(at, _)| at)
    }

    /// Adds the calls that `parent` made, which are found at and below the spans in `stack`.
    fn expand(&mut self, parent: Option<usize>, mut stack: Vec<usize>) {
        let SpanGraph { spans, roles, parents, .. } = self.graph;
        let mut clients = Vec::new();
        let mut senders = Vec::new();
        let mut lone_servers = Vec::new();
        while let Some(at) = stack.pop() {
            match (roles[at], parent) {
                (Role::Calling, _) if self.senders.worker_of(&spans[at]).is_some() => {
                    senders.push(at)
                }
                (Role::Calling, _) => clients.push((at, self.servers_below(at))),
                (Role::Inner, Some(parent)) => {
                    self.calls[parent].inner.push(&spans[at]);
                    stack.extend(self.take_children(at));
                }
                // An inner span at the root is a job, which is treated like a request.
                _ => lone_servers.push(at),
            }
        }
        clients.sort_unstable();
        lone_servers.sort_unstable();
        pair_by_method(spans, &mut clients, &mut lone_servers);
        for (client, servers) in clients {
            let client = &spans[client];
            let waits = client.kind == SpanKind::Client && client.protocol != Protocol::Messaging;
            if waits && !servers.is_empty() {
                // A client span around several servers is not the end of any one of those calls.
                let own_end = (servers.len() == 1).then_some(client);
                for server in servers {
                    self.add_served(parent, own_end, server, Some(client));
                }
            } else {
                // The work of a broker's consumers is caused by the call that sent the message.
                let send = self.add(parent, Some(client), None, self.clock_offset(parent));
                for server in servers {
                    self.add_served(Some(send), None, server, None);
                }
            }
        }
        senders.sort_unstable();
        for sender in senders {
            let send = self.add(parent, Some(&spans[sender]), None, self.clock_offset(parent));
            self.calls[send].worker = self.senders.worker_of(&spans[sender]);
            self.pending.push_back((send, sender));
        }
        for server in lone_servers {
            let is_sent = parent.is_some_and(|parent| self.calls[parent].worker.is_some());
            let around = parents[server].map(|around| &spans[around]);
            let around = around.filter(|around| !is_sent && !outlast(&[&spans[server]], around));
            self.add_served(parent, None, server, around);
        }
    }

    fn servers_below(&mut self, client: usize) -> Vec<usize> {
        let mut stack = self.take_children(client);
        let mut servers = Vec::new();
        while let Some(at) = stack.pop() {
            match self.graph.roles[at] {
                Role::Serving => servers.push(at),
                Role::Inner | Role::Calling => stack.extend(self.take_children(at)),
            }
        }
        servers.sort_unstable();
        servers
    }

    fn clock_offset(&self, call: Option<usize>) -> i64 {
        call.map_or(0, |call| self.calls[call].clock_offset)
    }

    /// Adds a call with the server span `at`, and moves it into the span `around` if need be.
    fn add_served(
        &mut self,
        parent: Option<usize>,
        client: Option<&'a Span>,
        at: usize,
        around: Option<&Span>,
    ) {
        let server = &self.graph.spans[at];
        let mut offset = self.clock_offset(parent);
        if let Some(around) = around
            && server.kind != SpanKind::Consumer
            && (client.is_some() || around.service != server.service)
        {
            let least = difference(around.start, server.start).saturating_add(offset);
            let most = difference(around.end, server.end).saturating_add(offset).max(least);
            if !(least..=most).contains(&offset) {
                offset =
                    if client.is_some() { least.midpoint(most) } else { offset.clamp(least, most) };
            }
        }
        let call = self.add(parent, client, Some(server), offset);
        self.pending.push_back((call, at));
    }

    /// Adds a call, and returns its position.
    fn add(
        &mut self,
        parent: Option<usize>,
        client: Option<&'a Span>,
        server: Option<&'a Span>,
        clock_offset: i64,
    ) -> usize {
        let missing_ancestor = self.missing_ancestor;
        let mut call = SpanCall { parent, client, server, missing_ancestor, ..SpanCall::default() };
        let earliest = parent.map_or(0, |parent| self.calls[parent].time.start);
        let place = |span: &Span, offset: i64| {
            let start = span.start.saturating_add_signed(offset).max(earliest);
            [start, start.saturating_add(span.duration())]
        };
        let span = call.span();
        let [start, mut end] = place(span, clock_offset);
        // The callee may work on after its caller has given up or got the reply. A tap would not see that.
        if let Some(client) = client
            && (!client.status.is_ok()
                || span.duration().saturating_sub(client.duration()) > MILLISECOND)
        {
            end = end.min(start.saturating_add(client.duration()));
        }
        call.time = start..end;
        call.clock_offset = difference(start, span.start);
        if let Some(parent) = parent {
            let parent = &mut self.calls[parent];
            parent.has_calls = true;
            call.caller_time = server.and(client).map(|client| place(client, parent.clock_offset));
        }
        self.calls.push(call);
        self.calls.len() - 1
    }
}

/// Gives each RPC client that has no server one of the `lone_servers` with the same method. Some
/// libraries propagate the context from before their own span, which makes the two ends siblings.
fn pair_by_method(
    spans: &[Span],
    clients: &mut [(usize, Vec<usize>)],
    lone_servers: &mut Vec<usize>,
) {
    if lone_servers.is_empty() {
        return;
    }
    let mut unserved: HashMap<&str, VecDeque<&mut Vec<usize>>> = HashMap::new();
    for (client, servers) in clients {
        if servers.is_empty() && spans[*client].protocol == Protocol::Rpc {
            unserved.entry(&spans[*client].name).or_default().push_back(servers);
        }
    }
    lone_servers.retain(|&server| {
        let unserved = unserved.get_mut(&*spans[server].name).and_then(VecDeque::pop_front);
        let Some(servers) = unserved else { return true };
        servers.push(server);
        false
    });
}

fn difference(a: u64, b: u64) -> i64 {
    a.wrapping_sub(b) as i64
}
