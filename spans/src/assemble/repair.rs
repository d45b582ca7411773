//! Fills in what a span omits or states imprecisely, using the spans around it.

use std::collections::BTreeMap;

use super::MILLISECOND;
use crate::span::{Protocol, Span, SpanKind};

/// `parents` and `children` are positions in `spans`, which are in the order of their starts.
pub(super) fn mend_spans(spans: &mut [Span], parents: &[Option<usize>], children: &[Vec<usize>]) {
    for siblings in children {
        undo_rounding(spans, siblings);
    }
    // Going backwards mends children before their parents.
    for at in (0..spans.len()).rev() {
        let parent = parents[at].map(|parent| &spans[parent]);
        let below: Vec<_> = children[at].iter().map(|&child| &spans[child]).collect();
        let kind = kind(&spans[at], parent, &below);
        spans[at].end = end(&spans[at], parent, &below);
        spans[at].kind = kind;
        hand_down_sizes(spans, at, &children[at]);
    }
}

/// A span that creates a message is a producer if a consumer continues it. A span that receives a
/// message is a call to the broker, unless the handling is below it or the sender above it.
fn kind(span: &Span, parent: Option<&Span>, children: &[&Span]) -> SpanKind {
    let is_continued = children.iter().any(|child| child.kind == SpanKind::Consumer);
    let follows_sender = match parent {
        Some(parent) => parent.kind == SpanKind::Producer || parent.service != span.service,
        None => span.parent.is_some(),
    };
    // An HTTP request below it is how a client library asks the broker.
    let handles_message =
        || follows_sender || children.iter().any(|child| child.protocol != Protocol::Http);
    match (span.protocol, span.kind) {
        (Protocol::Messaging, SpanKind::Internal) if is_continued => SpanKind::Producer,
        (Protocol::Messaging, SpanKind::Client) if handles_message() => SpanKind::Consumer,
        (_, kind) => kind,
    }
}

/// A span without a duration lasts as long as its client span, or until its last child ends. So
/// does a consumer's span from Brave, which ends on arrival and leaves the handling to a child.
fn end(span: &Span, parent: Option<&Span>, children: &[&Span]) -> u64 {
    if span.is_calling() {
        return span.end;
    }
    let own = children.iter().filter(|child| child.service == span.service && !child.is_serving());
    if !span.lacks_duration {
        let is_handler = |child: &&&Span| {
            span.kind == SpanKind::Consumer
                && child.kind == SpanKind::Internal
                && child.start >= span.end
        };
        return own.filter(is_handler).map(|child| child.end).fold(span.end, u64::max);
    }
    let client =
        parent.filter(|parent| parent.kind == SpanKind::Client && span.kind == SpanKind::Server);
    let by_client = span.start.saturating_add(client.map_or(0, Span::duration));
    own.map(|child| child.end).fold(by_client, u64::max)
}

/// gRPC for Java states a reply's size on the span around the attempts, and not on the last of them.
fn hand_down_sizes(spans: &mut [Span], wrapper: usize, children: &[usize]) {
    let is_attempt = |child: &&usize| {
        let [outer, inner] = [&spans[wrapper], &spans[**child]];
        outer.is_calling() && (outer.kind, &outer.name) == (inner.kind, &inner.name)
    };
    if let Some(&last) = children.iter().rfind(is_attempt) {
        spans[last].sizes =
            [0, 1].map(|side| spans[last].sizes[side].or(spans[wrapper].sizes[side]));
    }
}

/// Node's library rounds starts down to a millisecond, so that sequential calls seem to overlap.
/// Each span is moved behind the siblings that end within its first millisecond.
fn undo_rounding(spans: &mut [Span], siblings: &[usize]) {
    if siblings.len() < 2 || siblings.iter().any(|&at| !spans[at].start.is_multiple_of(MILLISECOND))
    {
        return;
    }
    let groups: Vec<_> = siblings.chunk_by(|&a, &b| spans[a].start == spans[b].start).collect();
    // This maps the reported end of each earlier sibling to its corrected end.
    let mut ends = BTreeMap::new();
    for group in groups {
        let start = spans[group[0]].start;
        let last = ends.range(..start.saturating_add(MILLISECOND)).next_back();
        let delay =
            last.map_or(0, |(_, &end): (_, &u64)| end.saturating_sub(start).min(MILLISECOND));
        for &at in group {
            let span = &mut spans[at];
            ends.insert(span.end, span.end.saturating_add(delay));
            span.start = span.start.saturating_add(delay);
            span.end = span.end.saturating_add(delay);
        }
    }
}
