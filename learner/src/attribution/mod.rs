//! Decides which incoming call each outgoing call belongs to.
//!
//! The evidence is weighed for each call by itself. One whose [`context`] names its parent needs no
//! decision. For any other, [`inference`] chooses between the executions that are running in its
//! caller and background traffic, by the values that it copies, its timing, and what each of them
//! has done so far.
//!
//! ```text
//! served   |----- Upload(7) -----|          |--- Upload(3) ---|
//!                                               |--- Upload(9) ---|
//! sent        |Put(7)|              |Ping|        |Put(9)|
//! cause       Upload(7)           background      Upload(9)
//! ```
//!
//! A recording is read up to three times, in bounded memory: [`index`] finds long-lived streams and
//! gaps, [`inference`] takes a sample to learn from, and [`executions`] joins each call with its
//! children.

mod context;
mod events;
mod executions;
mod index;
mod inference;
mod long_polls;
mod routes;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use seffer_proto::{Name, OperationId, Schema};
use seffer_trace::{CallId, Recording, TraceError};

use crate::execution::Execution;
use events::Events;
use executions::ExecutionBuilder;
use index::TraceIndex;
pub(crate) use index::has_stream;
use inference::Inference;
use routes::Routes;
use source::Timeline;
pub(crate) use source::{RecordingSource, Source, TraceSource};

/// What attribution has decided for one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parentage {
    /// The call.
    pub call: CallId,
    /// The call that caused it; none for a call from outside and for background traffic.
    pub parent: Option<CallId>,
    /// Whether it is certain enough which calls it made to learn a structure from them.
    pub is_sure: bool,
}

/// Attributes the calls of a recording as learning would, and returns them in the order of their
/// starts.
pub fn attribute(recording: Recording, seed: u64) -> Vec<Parentage> {
    let mut source = RecordingSource::new(recording);
    let ids = std::mem::take(&mut source.ids);
    let unknown = |&call| Parentage { call, parent: None, is_sure: false };
    let mut all: Vec<_> = ids.iter().map(unknown).collect();
    let mut sink = |call: Attributed| {
        let decided = &mut all[call.execution.call.number];
        decided.parent = call.cause.parent().map(|parent| ids[parent]);
        decided.is_sure = call.flaw.is_none();
    };
    let run = Attribution::new(&mut source).and_then(|mut calls| calls.run(0, seed, &mut sink));
    run.expect("a recording in memory can be read");
    all
}

/// Why a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It came from outside.
    Outside,
    /// Its context names the call with this number as its parent.
    Context(usize),
    /// It has no context, and the call with this number is its most probable parent.
    Inferred(usize),
    /// It was made while nothing was running, or by a timer.
    Background,
    /// It is a stream that stays open, a long poll or a health check. Such a call is no execution.
    LongLived,
    /// Sampling kept only its times, so it is no execution but competes for calls.
    Dropped,
}

impl Cause {
    pub(crate) fn parent(self) -> Option<usize> {
        match self {
            Self::Context(parent) | Self::Inferred(parent) => Some(parent),
            Self::Outside | Self::Background | Self::LongLived | Self::Dropped => None,
        }
    }
}

/// Why an execution cannot be learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    /// Calls without context were made while it ran, and it is not clear which of them are its own.
    Unsure,
    /// The trace lacks calls from its time.
    Gap,
    /// Spans or recordings of its calls are missing.
    Incomplete,
    /// Its request does not fit the schema.
    Undecoded,
}

/// An execution, with what attribution has found out about it.
pub(crate) struct Attributed {
    pub(crate) execution: Execution,
    /// The approximate memory that the execution takes.
    pub(crate) bytes: usize,
    pub(crate) cause: Cause,
    /// It came from outside, or was caused by a call that did, at any depth.
    pub(crate) is_request_driven: bool,
    /// Why the execution cannot be learned from, if it cannot.
    pub(crate) flaw: Option<Flaw>,
    /// The recording ended before its reply, and it is not marked as background traffic.
    pub(crate) is_unfinished: bool,
    /// It carried the id of another call.
    pub(crate) names_parent: bool,
    pub(crate) caller: Option<Name>,
    /// The replica that served it.
    pub(crate) instance: Option<Name>,
    /// See [`seffer_trace::Call::is_timed_by_caller`].
    pub(crate) is_timed_by_caller: bool,
    /// Whether sampling drew it for its own sake. Only such a call counts towards a rate.
    pub(crate) is_in_sample: bool,
    /// It is a call of an ignored operation, or was caused by one at any depth.
    pub(crate) is_ignored: bool,
}

impl Attributed {
    /// Whether it needs a worker of its own. A component that calls itself has one already.
    pub(crate) fn is_visit(&self) -> bool {
        self.cause != Cause::LongLived
            && self.caller.as_ref() != Some(&self.execution.call.operation.component)
    }
}

/// A recording after the first pass.
pub(crate) struct Attribution<'a> {
    pub(crate) index: TraceIndex,
    /// The calls of these operations are attributed like all others, but are no part of any execution.
    pub(crate) ignored: BTreeSet<OperationId>,
    timeline: Timeline<'a>,
    routes: Routes,
}

impl<'a> Attribution<'a> {
    pub(crate) fn new(source: &'a mut dyn Source) -> Result<Self, TraceError> {
        let mut timeline = Timeline::new(source);
        let mut routes = Routes::default();
        let mut index = TraceIndex::of(&mut timeline, &mut routes)?;
        // A pass breaks off when it meets an entry that is out of order.
        if timeline.lag.is_some() {
            index = TraceIndex::of(&mut timeline, &mut routes)?;
        }
        Ok(Self { index, ignored: BTreeSet::new(), timeline, routes })
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.timeline.source.schema()
    }

    /// The share of executions that the recording kept.
    pub(crate) fn sample_rate(&self) -> f64 {
        self.timeline.sample_rate()
    }

    /// The operations that are called.
    pub(crate) fn operations(&self) -> impl Iterator<Item = &OperationId> {
        self.routes.all.iter().map(|route| &route.operation)
    }

    /// Gives `sink` every call, soon after it and its own calls have ended. Calls are numbered from
    /// `first_number` as they begin.
    pub(crate) fn run(
        &mut self,
        first_number: usize,
        seed: u64,
        sink: &mut dyn FnMut(Attributed),
    ) -> Result<(), TraceError> {
        let Self { index, ignored, timeline, routes } = self;
        let mut inference = Inference::default();
        if !index.lacking_context.is_empty() {
            inference = Inference::learn(Events::new(timeline, index, routes)?, index, seed)?;
        }
        let mut builder = ExecutionBuilder::new(index, ignored, first_number, sink);
        inference.resolve(Events::new(timeline, index, routes)?, &mut |event| builder.add(event))
    }
}
