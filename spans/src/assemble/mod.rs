//! Assembles spans into calls, one request at a time.
//!
//! Spans are sorted by their trace id. For each request, `graph` links the spans to their parents,
//! `tree` pairs client and server spans into calls, and `writer` puts those on the timeline. The
//! other modules hold what is learned from all requests together.

mod directory;
mod fields;
mod graph;
mod names;
mod repair;
mod tree;
mod weights;
mod writer;

use std::collections::BTreeSet;
use std::io::{self, Write};

use seffer_proto::OperationId;
use seffer_proto::binary::ByteReader;
use seffer_trace::BatchRecords;
use seffer_trace::merge::{Merged, Merger, Sorter};

use self::directory::Directory;
use self::fields::Fields;
use self::graph::SpanGraph;
use self::names::Names;
use self::weights::Weights;
use self::writer::{CallWriter, Written};
use crate::pipeline::Store;
use crate::span::{Sampling, Span};

/// A request with more spans than this, or more bytes of them, is assembled in parts.
const MAX_SPANS: usize = 250_000;
const MAX_BYTES: usize = 48 << 20;
/// Each table that is shared by all requests stops growing at this size.
const MAX_ENTRIES: usize = 100_000;
const MILLISECOND: u64 = 1_000_000;

/// Makes one trace of spans and of the record batches of agents. It takes them in any order, and as
/// often as they come. Whatever does not fit into a few hundred megabytes goes to temporary files.
#[derive(Default)]
pub(crate) struct TraceBuilder {
    pub(crate) recordings: Merger,
    pub(crate) names: Names,
    spans: Sorter,
    fields: Fields,
    directory: Directory,
    has_lower_bound: bool,
}

impl Store for TraceBuilder {
    fn add_span(&mut self, span: &Span) -> io::Result<()> {
        self.fields.note(span);
        self.directory.note_span(span);
        self.names.note(span);
        self.has_lower_bound |= span.sampling == Sampling::LowerBound;
        push_by_trace(span, &mut self.spans)
    }

    fn add_batch(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let Some(batch) = BatchRecords::unpack(bytes) else { return Ok(false) };
        self.recordings.add_batch(batch)?;
        Ok(true)
    }
}

impl TraceBuilder {
    /// Writes the trace. Also returns the operations that are HTTP routes or destinations.
    pub(crate) fn write(self, out: &mut impl Write) -> io::Result<(Merged, BTreeSet<OperationId>)> {
        let Self { recordings, names, mut spans, fields, mut directory, has_lower_bound } = self;
        let mut timeline = recordings.finish()?;
        if names.has_namesakes() {
            // The directory was built before services of the same name could be told apart.
            directory = Directory::default();
            spans = extra_pass(spans, &names, |request| {
                for span in &request {
                    directory.note_span(span);
                }
            })?;
        }
        let mut weights = Weights::default();
        if directory.needs_calls() || has_lower_bound {
            spans = extra_pass(spans, &names, |request| {
                let graph = SpanGraph::new(request);
                weights.note(&graph);
                for call in &tree::build(&graph).calls {
                    directory.note_call(call);
                }
            })?;
        }
        let written = Written::default();
        let mut writer =
            CallWriter { timeline: &mut timeline, fields, directory, weights, written };
        let was_split = each_request(spans, &names, |request| writer.write(request))?;
        let routes = writer.finish(was_split);
        Ok((timeline.write(out)?, routes))
    }
}

fn push_by_trace(span: &Span, spans: &mut Sorter) -> io::Result<()> {
    spans.push([(span.trace >> 64) as u64, span.trace as u64, span.start], |out| span.write(out))
}

/// Passes the spans of each request to `visit`, and returns all spans again for the next pass.
fn extra_pass(
    spans: Sorter,
    names: &Names,
    mut visit: impl FnMut(Vec<Span>),
) -> io::Result<Sorter> {
    let mut next = Sorter::default();
    each_request(spans, names, |request| {
        request.iter().try_for_each(|span| push_by_trace(span, &mut next))?;
        visit(request);
        Ok(())
    })?;
    Ok(next)
}

/// Passes the spans of each request to `visit`, and returns whether any request had to be split.
fn each_request(
    spans: Sorter,
    names: &Names,
    mut visit: impl FnMut(Vec<Span>) -> io::Result<()>,
) -> io::Result<bool> {
    let mut request = Vec::<Span>::new();
    let mut bytes = 0;
    let mut was_split = false;
    spans.drain(|_, record| {
        let mut span = Span::read(&mut ByteReader(record))?;
        names.apply(&mut span);
        let is_same_request = request.last().is_some_and(|last| last.trace == span.trace);
        if !is_same_request || request.len() >= MAX_SPANS || bytes >= MAX_BYTES {
            was_split |= is_same_request;
            bytes = 0;
            visit(std::mem::take(&mut request))?;
        }
        bytes += record.len();
        request.push(span);
        Ok(())
    })?;
    visit(request)?;
    Ok(was_split)
}
