//! What the user should know before relying on a simulation.

use std::collections::{BTreeMap, BTreeSet};

use super::lower::{MAX_RECURSION, MAX_TURNS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Assumption {
    TimeAsDelay,
    TimeAsCpu,
    TimeAsMeasured,
    NoWarmUp,
    CappedCpu,
    IdleCpu,
    FreeNetwork,
    PoissonArrivals,
    IndependentFields,
    NoRecordedRate,
    NoRecordedRequests,
    NoBackground,
    InternalCalls,
    TransitAsDelay,
    IndependentElements,
    TotalFromOneElement,
    ExtraVariables,
    CappedRepeat,
    FixedLanes,
    ReturnAmongTurns,
    ReplayedFork,
    CutRecursion,
    EmptyMethods,
}

/// Assumptions, each with the places that it concerns.
#[derive(Debug, Default)]
pub(super) struct Assumptions(BTreeMap<Assumption, BTreeSet<String>>);

impl Assumptions {
    pub(super) fn note(&mut self, assumption: Assumption) {
        self.0.entry(assumption).or_default();
    }

    pub(super) fn note_at(&mut self, assumption: Assumption, place: String) {
        self.0.entry(assumption).or_default().insert(place);
    }

    pub(super) fn worded(self) -> Vec<String> {
        let word = |(assumption, places): (Assumption, BTreeSet<String>)| {
            let places = Vec::from_iter(places).join(", ");
            let text = assumption.text();
            if places.is_empty() { text } else { format!("{text} ({places})") }
        };
        self.0.into_iter().map(word).collect()
    }
}

impl Assumption {
    fn text(self) -> String {
        let fixed = match self {
            Self::TimeAsDelay => "own time is a delay, so it does not grow under load",
            Self::TimeAsCpu => "own time is CPU demand, on one core per component",
            Self::TimeAsMeasured => {
                "where CPU time was read, own time is that share of CPU demand, up to all of it, \
                 and else a delay; each component has one core"
            }
            Self::NoWarmUp => "own time is without the warm-up, as in `predict`",
            Self::IdleCpu => {
                "CPU demand includes what a component uses when idle, where it was never seen idle"
            }
            Self::CappedCpu => {
                "CPU demand is too low where more CPU time was read than there is own time, as a \
                 step runs on one core"
            }
            Self::FreeNetwork => {
                "each component has a host of its own, on a network that takes no time"
            }
            Self::PoissonArrivals => "requests arrive independently, at the recorded mean rate",
            Self::IndependentFields => {
                "each class of recorded requests is an arm of the usage model, in which fields are \
                 drawn one by one; correlations within a class, and between requests, are lost"
            }
            Self::NoRecordedRate => {
                "no call from outside was recorded, so each outermost operation gets one a second"
            }
            Self::NoRecordedRequests => "no requests were recorded, so empty ones are sent",
            Self::NoBackground => "background calls are left out",
            Self::InternalCalls => {
                "calls of `_internal` interfaces stand in for local variables and threads; they \
                 take no time and are not real calls"
            }
            Self::TransitAsDelay => "transit time is a delay in the caller",
            Self::IndependentElements => {
                "a list's elements are drawn anew, field by field, on each pass over it; their \
                 order and correlations are lost"
            }
            Self::TotalFromOneElement => {
                "in sizes and times, a total over a list is its length times one element; that \
                 keeps the mean and widens the spread"
            }
            Self::ExtraVariables => {
                "callers must also set a `count_CASE` or `_size` variable, which does not follow \
                 when other inputs are edited"
            }
            Self::CappedRepeat => {
                return format!("PCM has no while loop, so a repeat ends after {MAX_TURNS} turns");
            }
            Self::FixedLanes => {
                "turns under a concurrency limit are dealt to that many threads in advance, which \
                 is slower than a queue if their times vary"
            }
            Self::ReturnAmongTurns => {
                "turns under a concurrency limit run in order, as one may return"
            }
            Self::ReplayedFork => {
                "PCM's threads hand back no values, so what is needed after a fork is drawn \
                 again, in no time"
            }
            Self::CutRecursion => {
                return format!("recursion is cut off after {MAX_RECURSION} rounds");
            }
            Self::EmptyMethods => "methods recorded only for another component do nothing",
        };
        fixed.to_owned()
    }
}
