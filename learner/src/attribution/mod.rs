//! Decides which incoming call each outgoing call belongs to.
//!
//! A call that names its parent in `baggage` needs no decision. Any other call belongs to the one
//! execution that was running in its caller. If none was running, the call is background traffic.
//!
//! ```text
//! served   |----- Upload -----|          |--- Upload ---|
//!                                             |--- Upload ---|
//! sent        |Put|  |Put|       |Ping|         |Put|
//! cause       Time   Time      Background       Guess
//! ```
//!
//! A recording is read up to three times, and only its open calls are held in memory: [`index`]
//! finds long-lived streams and gaps, [`timers`] finds periodic calls, and [`executions`] joins
//! each call with its children.

mod executions;
mod index;
mod routes;
mod running;
mod series;
mod source;
#[cfg(test)]
mod tests;
mod timers;
mod tracker;

use std::collections::BTreeSet;

use seffer_proto::{Name, OperationId, Schema};
use seffer_trace::{Detail, Entry, TraceError};

use crate::execution::Execution;
use executions::ExecutionBuilder;
use index::TraceIndex;
use routes::Routes;
use source::Timeline;
pub(crate) use source::{RecordingSource, Source, TraceSource};
use timers::TimerAnalysis;

/// Why a call was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It came from outside.
    #[default]
    Outside,
    /// Its context names the call with this number as its parent.
    FeatureScope(usize),
    /// The call with this number was the only one running in its caller.
    Time(usize),
    /// Several calls were running, and this one was picked at random.
    Guess(usize),
    /// It was made while nothing was running, or by a timer.
    Background,
    /// It is a stream that stays open, or a health check. Such a call is no execution.
    LongLived,
    /// Sampling kept only its times, so it is no execution but competes for calls by time.
    Dropped,
}

impl Cause {
    pub(crate) fn parent(self) -> Option<usize> {
        match self {
            Self::FeatureScope(parent) | Self::Time(parent) | Self::Guess(parent) => Some(parent),
            Self::Outside | Self::Background | Self::LongLived | Self::Dropped => None,
        }
    }
}

/// Why an execution cannot be learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    /// It overlaps another execution, and no context says which of them made which call.
    Overlap,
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
    /// It carried the id of another call.
    pub(crate) names_parent: bool,
    pub(crate) caller: Option<Name>,
    /// The replica that served it.
    pub(crate) instance: Option<Name>,
    /// Whether sampling drew it for its own sake. Only such a call counts towards a rate.
    pub(crate) is_in_sample: bool,
}

/// A recording after the first pass.
pub(crate) struct Attribution<'a> {
    pub(crate) index: TraceIndex,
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
        Ok(Self { index, timeline, routes })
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
    ///
    /// Returns pairs of an operation and a callee whose calls may really come from a timer.
    pub(crate) fn run(
        &mut self,
        first_number: usize,
        sink: &mut dyn FnMut(Attributed),
    ) -> Result<BTreeSet<(OperationId, OperationId)>, TraceError> {
        let Self { index, timeline, routes } = self;
        let analysis = if index.lacks_context {
            TimerAnalysis::of(timeline, index, routes)?
        } else {
            TimerAnalysis::default()
        };
        let mut builder = ExecutionBuilder::new(index, &analysis, routes, first_number);
        timeline.rewind(Detail::Messages)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => builder.begin(&call),
                Entry::Call(call) | Entry::Dropped(call) => builder.end(*call),
                _ => {}
            }
            builder.drain(sink);
        }
        Ok(builder.finish(sink).suspected_timers(routes))
    }
}
