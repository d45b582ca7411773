//! Makes one trace of spans, and of the recordings of several agents.
//!
//! Both come in any order and may outgrow the memory, so each stage reads from a `Sorter`. `spans`
//! and `runs` put calls on a `Timeline`, which writes them in the order of time.

mod groups;
mod runs;
mod sorter;
mod spans;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::Path;

pub use groups::groups;

use super::batch::{self, Head};
use super::block::{self, Block};
use super::delivery::{Item, items};
use super::{Batcher, Form, RecordBatch, Span};
use runs::Runs;
use seffer_proto::{Name, OperationId};
use spans::Spans;
use timeline::Timeline;

/// Takes spans and batches in any order, and as often as they come. What does not fit into a few
/// hundred megabytes goes to temporary files.
///
/// ```
/// use seffer_trace::{Joiner, Span, SpanKind};
///
/// let mut span = Span::new(7, 1, SpanKind::Server, "GET /hotels".into(), 1_000..9_000);
/// span.service = "frontend".into();
/// let mut joiner = Joiner::default();
/// joiner.add_span(&span)?;
/// joiner.add_span(&span)?;
/// let joined = joiner.write(&mut Vec::new())?;
/// assert_eq!((joined.calls, joined.duplicates), (1, 1));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Default)]
pub struct Joiner {
    spans: Spans,
    runs: Runs,
    problems: Vec<String>,
}

/// What a [`Joiner`] has written.
#[derive(Clone, Debug, Default)]
pub struct Joined {
    /// How many calls.
    pub calls: u64,
    /// Of how many operations.
    pub operations: usize,
    /// Those operations that are routes of HTTP or destinations of messages.
    pub routes: BTreeSet<OperationId>,
    /// From the first call's start to the last one's end.
    pub nanoseconds: u64,
    /// The share of requests that sampling kept; none if all were.
    pub sample_rate: Option<f64>,
    /// The spans and batches that came more than once.
    pub duplicates: u64,
    /// What is missing or in doubt, worded for the user.
    pub problems: Vec<String>,
}

impl Joiner {
    /// Adds a span.
    ///
    /// # Errors
    /// Here and below: if a temporary file cannot be written.
    pub fn add_span(&mut self, span: &Span) -> io::Result<()> {
        self.spans.add(span)
    }

    /// Adds the final name for the [provisional](Span::name_number) ones of this number.
    pub fn add_name(&mut self, number: u64, name: Name) {
        self.spans.add_name(number, name);
    }

    /// Adds the [bytes](RecordBatch::bytes) of a batch, and says whether they are whole.
    pub fn add_batch(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let Some(records) = batch::unpack(bytes) else { return Ok(false) };
        let (head, rest) = Head::read(&records)?;
        self.runs.add(head, rest).map(|()| true)
    }

    /// Writes the whole trace.
    pub fn write(self, out: &mut impl Write) -> io::Result<Joined> {
        let mut timeline = Timeline::default();
        let mut joined = Joined { problems: self.problems, ..Joined::default() };
        self.runs.write(&mut timeline, &mut joined)?;
        self.spans.write(&mut timeline, &mut joined)?;
        timeline.write(out, &mut joined).map(|()| joined)
    }

    /// Once all spans are added: what a service is called in the trace.
    pub(super) fn component(&self, service: &Name, namespace: Option<&str>) -> Name {
        self.spans.component(service, namespace)
    }

    /// Adds a trace whose header has been read.
    pub(super) fn add_blocks(
        &mut self,
        file: &mut impl Read,
        form: Form,
        path: &Path,
    ) -> io::Result<()> {
        let (mut batcher, mut batches) = (Batcher::default(), Vec::new());
        let ending = block::each(file, |records| match form {
            Form::Collected => self.add_delivered(records),
            Form::Calls => {
                let is_sound = batcher.add(records, &mut batches).is_ok();
                self.add_own(&mut batches).map(|()| is_sound)
            }
        })?;
        if form == Form::Calls {
            batcher.finish(&mut batches);
            batches.push(batcher.declarations());
            self.add_own(&mut batches)?;
        }
        let what = match ending.found {
            Block::Damaged => "is damaged",
            Block::Torn => "is cut off",
            _ => return Ok(()),
        };
        let (name, offset) = (path.display(), ending.offset);
        self.problems.push(format!("{name} {what} at byte {offset}, and the rest is left out"));
        Ok(())
    }

    fn add_delivered(&mut self, records: &[u8]) -> io::Result<bool> {
        let Ok(items) = items(records) else { return Ok(false) };
        for item in items {
            match item {
                Item::Span(span) => self.spans.add(&span)?,
                Item::RecordBatch(head, rest) => self.runs.add(head, rest)?,
                Item::Name(number, name) => self.add_name(number, name),
            }
        }
        Ok(true)
    }

    fn add_own(&mut self, batches: &mut Vec<RecordBatch>) -> io::Result<()> {
        batches.drain(..).try_for_each(|batch| {
            let (head, rest) = Head::read(&batch.bytes[block::HEADER_BYTES..])?;
            self.runs.add(head, rest)
        })
    }
}

/// `1 span`, `2 spans`.
fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
