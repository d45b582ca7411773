//! Decides which incoming call each outgoing call belongs to.
//!
//! Context in `baggage` settles it. Without context, a call belongs to the one execution that was
//! running in its caller. What belongs to none is background traffic.
//!
//! A recording is gone through up to three times, and only the calls that are open are held. The
//! `survey` finds standing streams and gaps, the `census` timers, and `gather` makes executions.

mod census;
mod gather;
mod routes;
mod running;
mod source;
mod survey;
#[cfg(test)]
mod tests;
mod timer;
mod tracker;

use std::collections::BTreeSet;

use seffer_proto::{Name, OperationId, Schema};
use seffer_trace::TraceError;
use seffer_trace::{Detail, Entry};

use crate::execution::Execution;
use census::Findings;
use gather::Gatherer;
use routes::Routes;
use source::Timeline;
pub(crate) use source::{RecordingSource, Source, TraceSource};
use survey::Survey;

/// Why a call was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It came from outside.
    #[default]
    Outside,
    /// Context names the call, by its number, that it was made for.
    Context(usize),
    /// That call alone was running in its caller.
    Time(usize),
    /// Several were running; this is one of them, at random.
    Guess(usize),
    /// It was made while nothing ran, or as calls like it often are.
    Background,
    /// It is no execution either: a health check, or a stream that stays open.
    Standing,
    /// Sampling kept only its times, so it is no execution but competes for calls by time.
    Dropped,
}

impl Cause {
    pub(crate) fn parent(self) -> Option<usize> {
        match self {
            Self::Context(parent) | Self::Time(parent) | Self::Guess(parent) => Some(parent),
            Self::Outside | Self::Background | Self::Standing | Self::Dropped => None,
        }
    }
}

/// Why an execution cannot be learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    /// It overlaps another execution, and no context says whose their calls are.
    Overlap,
    /// The trace lacks calls from its time.
    Gap,
    /// Spans or recordings of its calls are missing.
    Incomplete,
    /// Its request does not fit the schema.
    Undecoded,
}

/// A call with its own calls, and what was decided for it.
pub(crate) struct Attributed {
    pub(crate) execution: Execution,
    /// About the memory that the execution takes.
    pub(crate) bytes: usize,
    pub(crate) cause: Cause,
    /// It came from outside, or was caused by a call that did, at any depth.
    pub(crate) prompted: bool,
    /// Why its own calls are not known for sure, if they are not.
    pub(crate) flaw: Option<Flaw>,
    /// It carried the id of another call.
    pub(crate) names_parent: bool,
    pub(crate) caller: Option<Name>,
    /// The replica that served it.
    pub(crate) instance: Option<Name>,
    /// Sampling kept it for its own sake, so that it counts towards a rate.
    pub(crate) is_drawn: bool,
}

/// A recording that has been surveyed.
pub(crate) struct Attribution<'a> {
    pub(crate) survey: Survey,
    timeline: Timeline<'a>,
    routes: Routes,
}

impl<'a> Attribution<'a> {
    pub(crate) fn survey(source: &'a mut dyn Source) -> Result<Self, TraceError> {
        let (mut timeline, mut routes) = (Timeline::new(source), Routes::default());
        let mut survey = Survey::of(&mut timeline, &mut routes)?;
        if timeline.is_sorting() {
            survey = Survey::of(&mut timeline, &mut routes)?;
        }
        Ok(Self { survey, timeline, routes })
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.timeline.source.schema()
    }

    /// The share of executions that the recording kept.
    pub(crate) fn sample_rate(&self) -> f64 {
        self.timeline.source.sample_rate().unwrap_or(1.0)
    }

    /// The operations that are called.
    pub(crate) fn operations(&self) -> impl Iterator<Item = &OperationId> {
        self.routes.all.iter().map(|route| &route.operation)
    }

    /// Gives `sink` every call, soon after it and its own calls have ended. Calls are numbered from
    /// `first_number` as they begin.
    ///
    /// Returns operations, each with one that it seems to call and that a timer may be calling.
    pub(crate) fn run(
        &mut self,
        first_number: usize,
        sink: &mut dyn FnMut(Attributed),
    ) -> Result<BTreeSet<(OperationId, OperationId)>, TraceError> {
        let Self { survey, timeline, routes } = self;
        let findings = match survey.lacks_context {
            true => Findings::of(timeline, survey, routes)?,
            false => Findings::default(),
        };
        let mut gatherer = Gatherer::new(survey, &findings, routes, first_number);
        timeline.rewind(Detail::Messages)?;
        while let Some(entry) = timeline.next()? {
            match entry {
                Entry::Begun(call) => gatherer.begin(&call),
                Entry::Call(call) | Entry::Dropped(call) => gatherer.end(*call),
                _ => {}
            }
            gatherer.drain(sink);
        }
        Ok(gatherer.finish(sink).strays(routes))
    }
}
