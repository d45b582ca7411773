//! Joins the two ends of each call, folds what lies between calls, and puts all on one clock.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::family::{Family, MILLISECOND, Role};
use crate::{Protocol, Span, SpanKind};
use seffer_proto::Status;

/// So many executions are looked at for a span whose parent is missing.
const MAX_HOSTS: usize = 512;

/// A call. It has a client span, a server span or both.
pub(super) struct Node<'a> {
    /// The position of the call that made it, which comes earlier.
    pub(super) parent: Option<usize>,
    pub(super) client: Option<&'a Span>,
    pub(super) server: Option<&'a Span>,
    inner: Vec<&'a Span>,
    pub(super) time: Range<u64>,
    pub(super) caller_time: Option<[u64; 2]>,
    pub(super) has_calls: bool,
    pub(super) is_incomplete: bool,
    /// What is added to the times of the callee's clock.
    shift: i64,
    /// The parent that the root of its tree names.
    origin: Option<u64>,
}

impl<'a> Node<'a> {
    pub(super) fn span(&self) -> &'a Span {
        self.server.or(self.client).expect("a call has one end at least")
    }

    /// All whose attributes are the call's, the most telling first.
    pub(super) fn spans(&self) -> impl Iterator<Item = &'a Span> {
        self.server.into_iter().chain(self.client).chain(self.inner.iter().copied())
    }

    /// As the caller saw it, unless only the callee says what went wrong.
    pub(super) fn status(&self) -> Status {
        match [self.client, self.server].map(|span| span.map_or(Status::OK, |span| span.status)) {
            [Status::OK | Status::UNKNOWN, served] if served != Status::OK => served,
            [seen, _] => seen,
        }
    }
}

/// The calls of a trace, and how many spans could not be placed.
pub(super) fn calls(family: &Family) -> (Vec<Node<'_>>, u64) {
    let is_seen = vec![false; family.spans.len()];
    let mut tree =
        Tree { family, is_seen, nodes: Vec::new(), pending: VecDeque::new(), origin: None };
    let (mut order, mut orphans) = (Vec::from_iter(0..family.spans.len()), 0);
    let mut is_in_doubt = false;
    // True roots, then orphans, and then what is left: spans that are their own ancestors.
    order.sort_by_key(|&at| (family.parents[at].is_some(), family.spans[at].parent.is_some()));
    for root in order {
        if std::mem::replace(&mut tree.is_seen[root], true) {
            continue;
        }
        let span = &family.spans[root];
        let mut host = span.parent.and_then(|_| tree.host_of(span));
        if host.is_none() && span.parent.is_some() && span.kind != SpanKind::Consumer {
            // Below a true root it is no request from outside, and any execution may have caused it.
            host = tree
                .nodes
                .first()
                .filter(|first| first.origin.is_none() && first.server.is_some())
                .map(|_| 0);
            orphans += u64::from(host.is_none() && family.roles[root] != Role::Serving);
            // One of the root's own service may well come after the root has ended.
            is_in_doubt |= host.is_some()
                && (tree.nodes[0].span().service != span.service
                    || family.roles[root] == Role::Serving);
        }
        tree.origin = host.map_or(span.parent, |host| tree.nodes[host].origin);
        if let Some(host) = host.map(|host| &mut tree.nodes[host]) {
            let is_guessed =
                host.span().service != span.service || family.roles[root] == Role::Serving;
            (host.is_incomplete, orphans) =
                (host.is_incomplete || is_guessed, orphans + u64::from(is_guessed));
        }
        tree.expand(host, vec![root]);
        while let Some((node, span)) = tree.pending.pop_front() {
            let children = tree.take_children(span);
            tree.expand(Some(node), children);
        }
    }
    tree.nodes.iter_mut().for_each(|node| node.is_incomplete |= is_in_doubt);
    (tree.nodes, orphans)
}

struct Tree<'a> {
    family: &'a Family,
    is_seen: Vec<bool>,
    nodes: Vec<Node<'a>>,
    /// The calls whose own calls are still to be found, each with its server span.
    pending: VecDeque<(usize, usize)>,
    origin: Option<u64>,
}

impl<'a> Tree<'a> {
    fn take_children(&mut self, span: usize) -> Vec<usize> {
        let children = self.family.children[span].iter().copied();
        children.filter(|&child| !std::mem::replace(&mut self.is_seen[child], true)).collect()
    }

    /// The execution that an orphan most likely belongs to: the shortest that ran all the while.
    /// Requests that share a parent outside the recorded system are not each other's.
    fn host_of(&self, orphan: &Span) -> Option<usize> {
        let hosts = self.nodes.iter().enumerate().rev().take(MAX_HOSTS);
        let hosts = hosts.filter(|(_, node)| node.origin != orphan.parent);
        let hosts = hosts.filter_map(|(at, node)| Some((at, node.server?)));
        let hosts = hosts.filter(|(_, host)| host.start <= orphan.start && orphan.end <= host.end);
        let is_inside =
            |host: &Span| host.service == orphan.service && orphan.kind != SpanKind::Server;
        hosts.min_by_key(|(_, host)| (!is_inside(host), host.duration())).map(|(at, _)| at)
    }

    /// Finds the calls at and below `spans`, which the call `parent` made.
    fn expand(&mut self, parent: Option<usize>, mut spans: Vec<usize>) {
        let Family { spans: all, roles, parents, .. } = self.family;
        let (mut clients, mut loose) = (Vec::new(), Vec::new());
        while let Some(at) = spans.pop() {
            match (roles[at], parent) {
                (Role::Calling, _) => clients.push((at, self.servers_below(at))),
                (Role::Inner, Some(parent)) => {
                    self.nodes[parent].inner.push(&all[at]);
                    spans.extend(self.take_children(at));
                }
                // A root that serves nobody is a job, and as good as a request.
                _ => loose.push(at),
            }
        }
        clients.sort_unstable();
        loose.sort_unstable();
        pair(all, &mut clients, &mut loose);
        for (client, servers) in clients {
            let client = &all[client];
            let waits = client.kind == SpanKind::Client && client.protocol != Protocol::Messaging;
            match servers[..] {
                [server] if waits => self.add_served(parent, Some(client), server, Some(client)),
                [_, ..] if waits => {
                    servers
                        .iter()
                        .for_each(|&server| self.add_served(parent, None, server, Some(client)));
                }
                // What a broker's consumers do is caused by the call that sent the message.
                _ => {
                    let leaf = self.add(parent, Some(client), None, self.shift_in(parent));
                    servers
                        .iter()
                        .for_each(|&server| self.add_served(Some(leaf), None, server, None));
                }
            }
        }
        for server in loose {
            self.add_served(parent, None, server, parents[server].map(|around| &all[around]));
        }
    }

    fn servers_below(&mut self, client: usize) -> Vec<usize> {
        let (mut spans, mut servers) = (self.take_children(client), Vec::new());
        while let Some(at) = spans.pop() {
            match self.family.roles[at] {
                Role::Serving => servers.push(at),
                _ => spans.extend(self.take_children(at)),
            }
        }
        servers.sort_unstable();
        servers
    }

    fn shift_in(&self, call: Option<usize>) -> i64 {
        call.map_or(0, |call| self.nodes[call].shift)
    }

    /// Adds a call whose server span must lie in the span `around`, if the clocks agree.
    fn add_served(
        &mut self,
        parent: Option<usize>,
        client: Option<&'a Span>,
        at: usize,
        around: Option<&Span>,
    ) {
        let (server, outer) = (&self.family.spans[at], self.shift_in(parent));
        let shift = match around.filter(|_| server.kind != SpanKind::Consumer) {
            Some(around) if client.is_none() && around.service == server.service => outer,
            Some(around) => {
                let least = difference(around.start, server.start).saturating_add(outer);
                let most = difference(around.end, server.end).saturating_add(outer).max(least);
                match client {
                    _ if (least..=most).contains(&outer) => outer,
                    Some(_) => least.midpoint(most),
                    None => outer.clamp(least, most),
                }
            }
            None => outer,
        };
        let node = self.add(parent, client, Some(server), shift);
        self.pending.push_back((node, at));
    }

    fn add(
        &mut self,
        parent: Option<usize>,
        client: Option<&'a Span>,
        server: Option<&'a Span>,
        shift: i64,
    ) -> usize {
        let earliest = parent.map_or(0, |parent| self.nodes[parent].time.start);
        let placed = |span: &Span, shift: i64| {
            let start = span.start.saturating_add_signed(shift).max(earliest);
            [start, start.saturating_add(span.duration())]
        };
        let caller_time = client.filter(|_| server.is_some() && parent.is_some());
        let caller_time = caller_time.map(|client| placed(client, self.shift_in(parent)));
        let own = server.or(client).expect("a call has one end at least");
        let [start, mut end] = placed(own, shift);
        // The callee may work on after its caller has given up or got the reply. A tap sees no more either.
        if let Some(client) = client.filter(|client| {
            client.status != Status::OK
                || own.duration().saturating_sub(client.duration()) > MILLISECOND
        }) {
            end = end.min(start.saturating_add(client.duration()));
        }
        parent.into_iter().for_each(|parent| self.nodes[parent].has_calls = true);
        self.nodes.push(Node {
            parent,
            client,
            server,
            inner: Vec::new(),
            time: start..end,
            caller_time,
            has_calls: false,
            is_incomplete: false,
            shift: difference(start, own.start),
            origin: self.origin,
        });
        self.nodes.len() - 1
    }
}

/// Gives each RPC's client that has no server a `loose` one of its method. Some libraries hand on
/// the context from before their own span.
fn pair(spans: &[Span], clients: &mut [(usize, Vec<usize>)], loose: &mut Vec<usize>) {
    let mut unserved: HashMap<&str, VecDeque<&mut Vec<usize>>> = HashMap::new();
    for (client, servers) in clients.iter_mut().filter(|_| !loose.is_empty()) {
        if servers.is_empty() && spans[*client].protocol == Protocol::Rpc {
            unserved.entry(&spans[*client].name).or_default().push_back(servers);
        }
    }
    loose.retain(|&server| {
        let client = unserved.get_mut(&*spans[server].name).and_then(VecDeque::pop_front);
        client.map(|servers| servers.push(server)).is_none()
    });
}

fn difference(a: u64, b: u64) -> i64 {
    a.wrapping_sub(b) as i64
}
