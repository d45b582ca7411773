//! Assembles spans into calls, one request at a time.
//!
//! Spans are sorted by their trace id. For each request, `graph` links the spans to their parents,
//! `tree` pairs client and server spans into calls, and `writer` puts those on the timeline.
//! `links` ties requests to each other. The other modules hold what is learned from all requests
//! together.

mod directory;
mod fields;
mod graph;
mod links;
mod names;
mod repair;
mod requests;
mod senders;
mod tree;
mod weights;
mod writer;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use seffer_proto::{OperationId, Side};
use seffer_trace::BatchRecords;
use seffer_trace::merge::{Merged, Merger};

use self::directory::Directory;
use self::fields::Fields;
use self::graph::SpanGraph;
use self::links::{Answer, Query};
use self::names::Names;
use self::requests::{Request, Requests};
use self::senders::Senders;
use self::tree::CallTree;
use self::weights::Weights;
use self::writer::{CallIds, CallWriter, Written};
use crate::pipeline::Store;
use crate::span::{Attribute, Sampling, Span, SpanId};

/// The field in which a span with links has their number, which is the size of its batch.
const LINKS_FIELD: &str = "links";
/// Each table that is shared by all requests stops growing at this size.
const MAX_ENTRIES: usize = 100_000;
const MILLISECOND: u64 = 1_000_000;

/// Makes one trace of spans and of the record batches of agents. It takes them in any order, and as
/// often as they come. Whatever does not fit into a few hundred megabytes goes to temporary files.
#[derive(Default)]
pub(crate) struct TraceBuilder {
    pub(crate) recordings: Merger,
    pub(crate) names: Names,
    requests: Requests,
    fields: Fields,
    directory: Directory,
    has_lower_bound: bool,
    has_links: bool,
    may_have_senders: bool,
}

impl Store for TraceBuilder {
    fn add_span(&mut self, span: &Span) -> io::Result<()> {
        let mut span = Cow::Borrowed(span);
        let links = span.links.len();
        if links > 0 {
            self.has_links = true;
            let count = Attribute::Number((links as f64).into());
            span.to_mut().attributes.push((Side::Request, LINKS_FIELD.into(), count));
        }
        self.fields.note(&span);
        self.directory.note_span(&span);
        self.names.note(&span);
        self.has_lower_bound |= span.sampling == Sampling::LowerBound;
        self.may_have_senders |= Senders::may_be_one(&span);
        self.requests.add_span(&span)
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
        let Self { recordings, names, mut requests, fields, mut directory, .. } = self;
        let mut timeline = recordings.finish()?;
        if names.has_namesakes() {
            // The directory was built before services of the same name could be told apart.
            directory = Directory::default();
            requests = requests.extra_pass(&names, |request, _| {
                for span in &request.spans {
                    directory.note_span(span);
                }
                Ok(())
            })?;
        }
        let mut senders = Senders::default();
        if self.may_have_senders {
            requests = requests.extra_pass(&names, |request, _| {
                senders.note(&SpanGraph::new(request.spans));
                Ok(())
            })?;
        }
        let mut weights = Weights::default();
        if directory.needs_calls() || self.has_lower_bound || self.has_links {
            requests = requests.extra_pass(&names, |request, next| {
                let graph = SpanGraph::new(request.spans);
                weights.note(&graph);
                let tree = tree::build(&graph, &senders);
                for call in &tree.calls {
                    directory.note_call(call);
                }
                send_queries(&tree, next)
            })?;
        }
        if self.has_links {
            let mut ids = CallIds::default();
            requests = requests.extra_pass(&names, |request, next| {
                answer_queries(request, &mut ids, &directory, &senders, &weights, next)
            })?;
        }
        let written = Written::default();
        let mut writer = CallWriter {
            timeline: &mut timeline,
            fields,
            directory,
            senders: &senders,
            weights,
            written,
        };
        let was_split = requests.drain(&names, |request| writer.write(request))?;
        let routes = writer.finish(was_split);
        Ok((timeline.write(out)?, routes))
    }
}

/// Sends a query for each link that may name the cause of a call.
fn send_queries(tree: &CallTree, next: &mut Requests) -> io::Result<()> {
    for span in tree.calls.iter().filter_map(|call| links::linking_span(call, tree)) {
        let from = SpanId { trace: span.trace, span: span.id };
        for &linked in &span.links {
            next.add_query(&Query { linked, from })?;
        }
    }
    Ok(())
}

/// Answers the queries to one request, whose calls get the same ids as when they are written.
fn answer_queries(
    request: Request,
    ids: &mut CallIds,
    directory: &Directory,
    senders: &Senders,
    weights: &Weights,
    next: &mut Requests,
) -> io::Result<()> {
    let Some(trace_id) = request.spans.first().map(Span::trace_id) else { return Ok(()) };
    let graph = SpanGraph::new(request.spans);
    let tree = tree::build(&graph, senders);
    let id_of = ids.take(trace_id, tree.calls.len());
    // Two traces are sampled apart, so a sample would lose most effects of the causes that it has.
    if request.queries.is_empty() || weights.of(&graph) > 1.0 {
        return Ok(());
    }
    let positions = links::calls_by_span(&tree);
    for query @ &Query { linked, from } in &request.queries {
        // The query stays, to show the writer that the call has an effect.
        next.add_query(query)?;
        let Some(&at) = positions.get(&linked.span) else { continue };
        let call = &tree.calls[at];
        let component = directory.target(call).component;
        let answer =
            Answer { span: from.span, cause: id_of(at), component, start: call.time.start };
        next.add_answer(from.trace, &answer)?;
    }
    Ok(())
}
