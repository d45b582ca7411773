//! What the user should know before relying on a simulation.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{MAX_RECURSION, Model};
use seffer_proto::{Name, OperationId};

use super::{MAX_ITERATIONS, MAX_KEPT};
use crate::text::enumeration;

/// An assumption names this many of the places that it concerns.
const MAX_PLACES: usize = 8;

/// Something that the export assumes or approximates. The user sees them in this order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Assumption {
    #[error(
        "own time is a delay, which keeps no core busy, where nothing is known of its CPU time"
    )]
    TimeAsDelay,
    #[error("own time is CPU demand, where no reading of CPU time says otherwise")]
    TimeAsCpu,
    #[error("own time is CPU demand as far as requests were seen to share cores")]
    TimeOnCores,
    #[error(
        "where CPU time was read, own time is that share of CPU demand, up to all of it, and else \
         a delay"
    )]
    TimeAsMeasured,
    #[error(
        "a processor whose cores are not known has {0}, so that nothing waits for it; set its \
         number of replicas to the real one"
    )]
    UnknownCores(u32),
    #[error("a quota of parts of cores is a whole number of cores, at a speed that gives as much")]
    PartOfCore,
    #[error("a call that may re-enter a component takes none of its workers")]
    ReenteredWithoutWorker,
    #[error("operations that re-enter a component have a connection pool of their own")]
    ReenteredPool,
    #[error("own time is without the warm-up, as in `predict`")]
    NoWarmUp,
    #[error(
        "CPU demand is too low where more CPU time was read than there is own time, as a step \
         runs on one core"
    )]
    CappedCpu,
    #[error("CPU demand includes what a component uses when idle, where it was never seen idle")]
    IdleCpu,
    #[error("each component has a host of its own, on a network that takes no time")]
    FreeNetwork,
    #[error("requests arrive independently, at the recorded mean rate")]
    PoissonArrivals,
    #[error(
        "each class of recorded requests is a branch of the usage model, in which fields are drawn \
         one by one; correlations within a class, and between requests, are lost"
    )]
    IndependentFields,
    #[error("no call from outside was recorded, so each outermost operation gets one a second")]
    NoRecordedRate,
    #[error("no requests were recorded, so empty ones are sent")]
    NoRecordedRequests,
    #[error("background calls are left out")]
    NoBackground,
    #[error(
        "calls of `_internal` interfaces stand in for local variables and threads; they take no \
         time and are not real calls"
    )]
    InternalCalls,
    #[error(
        "a callee takes its average time, where `predict` knows it to be quicker or slower for one \
         call site; times under other inputs may be far off"
    )]
    AverageCalleeTime,
    #[error("transit time is a delay in the caller")]
    TransitAsDelay,
    #[error(
        "a list's elements are drawn anew, field by field, on each pass over it; their order and \
         correlations are lost"
    )]
    IndependentElements,
    #[error(
        "PCM has no aggregates, so a loop computes them from a pass of its own over the list; \
         `any` of n elements holds with the chance 1 - (1 - p)^n, whatever other passes draw"
    )]
    AggregateOfOwnDraws,
    #[error(
        "`distinct`, groups and `count_distinct` are exact up to {MAX_KEPT} values; beyond that their \
         number keeps its mean and has a wider spread"
    )]
    ManyDistinctValues,
    #[error(
        "PCM has no list expressions, so a loop selects from a pass of its own over the list; of n \
         elements, a filter that holds with the chance p keeps n * p on average"
    )]
    SelectionOfOwnDraws,
    #[error(
        "PCM has no arrays, so {MAX_KEPT} elements stand for a longer selection or list of replies; \
         that keeps the mean of a total over it, or nearly so if it is sorted"
    )]
    SampledElements,
    #[error(
        "the elements of a group, or of a batch up to a total, are alike in what divided them, and \
         the first {MAX_KEPT} parts stand for the lengths of all; that keeps the mean of a total"
    )]
    PartsFromOneElement,
    #[error(
        "the elements of lists inside a list of replies are all drawn as in one of those replies; \
         that keeps the mean of a total over them"
    )]
    ElementsOfOneReply,
    #[error(
        "in sizes and times, a total over a list is its length times one element; that keeps the \
         mean and widens the spread"
    )]
    TotalFromOneElement,
    #[error(
        "a number that only its own encoding depends on has just its magnitude right, so that a \
         size may be off by a few bytes"
    )]
    MagnitudeOnly,
    #[error(
        "callers must also set a `count_CASE` or `_size` variable, which does not follow when \
         other inputs are edited"
    )]
    ExtraVariables,
    #[error(
        "where a size depends on the kind of its element, the usage model gives it for each kind too, \
         as `if_KIND`; edit those with it"
    )]
    SizesByKind,
    #[error("PCM has no while loop, so a repeat ends after {MAX_ITERATIONS} iterations")]
    CappedRepeat,
    #[error(
        "iterations under a concurrency limit are assigned to that many threads in advance, which \
         is slower than a queue if their times vary"
    )]
    StaticSchedule,
    #[error(
        "concurrent iterations run in order, as one may stop the others or reads what they update"
    )]
    SerialisedIterations,
    #[error(
        "PCM's threads hand back no values, so what is needed after a fork is drawn again, in no \
         time"
    )]
    ReplayedFork,
    #[error("recursion is cut off after {MAX_RECURSION} levels")]
    CappedRecursion,
    #[error("methods recorded only for another component do nothing")]
    EmptyMethods,
}

/// The assumptions that apply to a model, each with the operations or components that it concerns.
#[derive(Default)]
pub(super) struct Assumptions(BTreeMap<Assumption, BTreeSet<Place>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Component(Name),
    Operation(OperationId),
}

impl Assumptions {
    pub(super) fn add(&mut self, assumption: Assumption) {
        self.0.entry(assumption).or_default();
    }

    pub(super) fn add_at(&mut self, assumption: Assumption, operation: &OperationId) {
        self.0.entry(assumption).or_default().insert(Place::Operation(operation.clone()));
    }

    pub(super) fn add_for(&mut self, assumption: Assumption, component: &Name) {
        self.0.entry(assumption).or_default().insert(Place::Component(component.clone()));
    }

    pub(super) fn lines(self, model: &Model) -> Vec<String> {
        let label = |place: &Place| match place {
            Place::Component(name) => name.to_string(),
            Place::Operation(operation) => model.abbreviated_label(operation),
        };
        let line = |(assumption, places): (Assumption, BTreeSet<Place>)| {
            if places.is_empty() {
                return assumption.to_string();
            }
            let labels = enumeration(&Vec::from_iter(places.iter().map(label)), MAX_PLACES);
            format!("{assumption} ({})", seffer_proto::printable(&labels))
        };
        self.0.into_iter().map(line).collect()
    }
}
