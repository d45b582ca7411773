//! Makes one trace of spans and of the record batches of agents.

use std::collections::BTreeSet;
use std::io::{self, Write};

use seffer_proto::OperationId;
use seffer_trace::BatchRecords;
use seffer_trace::merge::{Merged, Merger};

use crate::assemble::SpanAssembler;
use crate::pipeline::Store;
use crate::span::Span;

/// Takes its inputs in any order, and as often as they come. Whatever does not fit into a few
/// hundred megabytes goes to temporary files.
#[derive(Default)]
pub(crate) struct TraceBuilder {
    pub(crate) spans: SpanAssembler,
    pub(crate) recordings: Merger,
}

impl TraceBuilder {
    /// Writes the trace. Also returns the operations that are HTTP routes or destinations.
    pub(crate) fn write(self, out: &mut impl Write) -> io::Result<(Merged, BTreeSet<OperationId>)> {
        let mut timeline = self.recordings.finish()?;
        let routes = self.spans.write(&mut timeline)?;
        Ok((timeline.write(out)?, routes))
    }
}

impl Store for TraceBuilder {
    fn add_span(&mut self, span: Span) -> io::Result<()> {
        self.spans.add(&span)
    }

    fn add_batch(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let Some(batch) = BatchRecords::unpack(bytes) else { return Ok(false) };
        self.recordings.add_batch(batch)?;
        Ok(true)
    }
}
