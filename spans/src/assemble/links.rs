//! Follows span links, by which a consumer or a job names the spans that caused it.
//!
//! A link mostly leads to another trace, so this is a sort-merge join. The links travel with the
//! spans to the trace that they lead to, and their answers travel back:
//!
//! ```text
//! trace 1   shop: POST /orders ─▶ kafka: send orders ◀┐    a query at trace 1: which call has that span?
//! trace 2   mailer: process orders ─── link ──────────┘    an answer at trace 2: call 8, to kafka
//! ```
//!
//! A batch has a link for each message, and is given to the one that was sent last.

use std::collections::HashMap;

use seffer_proto::Name;
use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_trace::CallId;

use super::tree::{CallTree, SpanCall};
use crate::span::{Span, SpanId};

/// Asks a trace for the call that has one of its spans.
pub(super) struct Query {
    pub(super) linked: SpanId,
    /// The span that has the link.
    pub(super) from: SpanId,
}

/// The call that a span's link leads to.
pub(super) struct Answer {
    /// The id of the span that has the link.
    pub(super) span: u64,
    pub(super) cause: CallId,
    /// The callee of that call.
    pub(super) component: Name,
    pub(super) start: u64,
}

/// The position in `tree` of the call that each span is a part of, by the span's id.
pub(super) fn calls_by_span(tree: &CallTree) -> HashMap<u64, usize> {
    let calls = tree.calls.iter().enumerate();
    calls.flat_map(|(at, call)| call.spans().map(move |span| (span.id, at))).collect()
}

/// The answers for one request, by the span that has the links. Of several, the latest call counts.
pub(super) fn latest_by_span(answers: &[Answer]) -> HashMap<u64, &Answer> {
    let mut latest: HashMap<u64, &Answer> = HashMap::new();
    for answer in answers {
        let known = latest.entry(answer.span).or_insert(answer);
        if (answer.start, answer.cause) > (known.start, known.cause) {
            *known = answer;
        }
    }
    latest
}

/// The server span of `call` if its links name its cause. They do not if its sender is its parent.
pub(super) fn linking_span<'a>(call: &SpanCall<'a>, tree: &CallTree) -> Option<&'a Span> {
    let follows_sender = call.parent.is_some_and(|parent| tree.calls[parent].server.is_none());
    call.server.filter(|server| !follows_sender && !server.links.is_empty())
}

impl Query {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        self.linked.write(out);
        self.from.write(out);
    }

    pub(super) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        Ok(Self { linked: SpanId::read(input)?, from: SpanId::read(input)? })
    }
}

impl Answer {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.varints(&[self.span, self.cause.0, self.start]);
        out.delimited(self.component.as_bytes());
    }

    pub(super) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        let [span, cause, start] = input.varints()?;
        Ok(Self { span, cause: CallId(cause), start, component: input.name()? })
    }
}
