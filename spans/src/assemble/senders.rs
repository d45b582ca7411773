//! Finds the client spans that only set off work, as the start of a workflow does.
//!
//! ```text
//! app      |-- start --|
//! worker                  |step|     |step|     |complete|
//! ```
//!
//! In one request, late children may just be on a clock that is ahead. They are not if they span
//! more time than the client does. A call site that often shows this is a sender in all requests.

use std::collections::HashMap;

use seffer_proto::Name;

use super::graph::SpanGraph;
use super::{MAX_ENTRIES, MILLISECOND};
use crate::span::{Protocol, Span, SpanKind};

/// A site is a sender if its children outlast it once in this many times.
const MAX_CALLS_PER_OUTLASTING: u64 = 4;

/// By the service and the name of the client span.
#[derive(Default)]
pub(super) struct Senders(HashMap<(Name, Name), Site>);

struct Site {
    /// The service of its first child.
    worker: Name,
    /// How many of its spans have children, and how many have some that outlast them.
    calls: u64,
    outlasted: u64,
}

impl Senders {
    /// A client of a known protocol waits for its reply.
    pub(super) fn may_be_one(span: &Span) -> bool {
        span.kind == SpanKind::Client && span.protocol == Protocol::Unknown
    }

    pub(super) fn note(&mut self, SpanGraph { spans, children, .. }: &SpanGraph) {
        for (span, children) in
            spans.iter().zip(children).filter(|(span, _)| Self::may_be_one(span))
        {
            let children: Vec<_> = children.iter().map(|&child| &spans[child]).collect();
            let Some(first) = children.first() else { continue };
            let key = (span.service.clone(), span.name.clone());
            if self.0.len() < MAX_ENTRIES || self.0.contains_key(&key) {
                let new = Site { worker: first.service.clone(), calls: 0, outlasted: 0 };
                let site = self.0.entry(key).or_insert(new);
                site.calls += 1;
                site.outlasted += u64::from(outlast(&children, span));
            }
        }
    }

    /// The service that does the work which `span` sets off, if it is a sender.
    pub(super) fn worker_of(&self, span: &Span) -> Option<&Name> {
        if !Self::may_be_one(span) {
            return None;
        }
        let site = self.0.get(&(span.service.clone(), span.name.clone()))?;
        (MAX_CALLS_PER_OUTLASTING * site.outlasted >= site.calls).then_some(&site.worker)
    }
}

/// Whether `parent` has not waited for its `children`, which are sorted by their starts. Some begin
/// after its end, and no difference between the clocks would make them fit into it.
pub(super) fn outlast(children: &[&Span], parent: &Span) -> bool {
    let (Some(first), Some(last)) = (children.first(), children.last()) else { return false };
    let end = children.iter().map(|child| child.end).fold(first.start, u64::max);
    // Durations may be rounded. But a span that takes no time at all has not waited for anything.
    let room = match parent.duration() {
        0 => 0,
        duration => duration.saturating_add(MILLISECOND),
    };
    parent.status.is_ok() && last.start >= parent.end && end - first.start > room
}
