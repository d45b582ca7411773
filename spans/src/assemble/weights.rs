//! Inverse probability weighting (Horvitz-Thompson): a request that sampling kept with the
//! probability p stands for 1/p requests.
//!
//! Jaeger's lower bound adds requests that chance had rejected, and for which the others already
//! stand. So an operation's total is estimated from the others alone, and shared evenly among all:
//!
//! ```text
//! 30 by chance with p = 0.01, 70 by the lower bound:  3000 in total, so each of the 100 weighs 30
//! ```

use std::collections::BTreeMap;

use seffer_proto::Name;
use seffer_proto::count;
use seffer_trace::Problem;

use super::MAX_ENTRIES;
use super::graph::SpanGraph;
use crate::span::{Sampling, Span};

/// A total that is estimated from fewer requests is uncertain by more than a fifth.
const MIN_BY_CHANCE: u64 = 25;

/// The counts for each service and name of a span that states a request's sampling.
#[derive(Default)]
pub(super) struct Weights(BTreeMap<(Name, Name), SamplingCounts>);

/// How many requests were kept for each reason.
#[derive(Default)]
struct SamplingCounts {
    by_chance: u64,
    /// How many requests those stand for.
    estimate: f64,
    by_lower_bound: u64,
    without_probability: u64,
    unstated: u64,
}

impl Weights {
    pub(super) fn note(&mut self, graph: &SpanGraph) {
        let Some(span) = deciding_span(graph) else { return };
        if self.0.len() >= MAX_ENTRIES && !self.0.contains_key(&key(span)) {
            return;
        }
        let counts = self.0.entry(key(span)).or_default();
        match span.sampling {
            Sampling::Probability(probability) => {
                counts.by_chance += 1;
                counts.estimate += probability.recip();
            }
            Sampling::LowerBound => counts.by_lower_bound += 1,
            Sampling::NoProbability => counts.without_probability += 1,
            Sampling::Unstated => counts.unstated += 1,
        }
    }

    /// The weight of a request. If any was kept by a lower bound, all must have been noted before.
    pub(super) fn of(&self, graph: &SpanGraph) -> f64 {
        let Some(span) = deciding_span(graph) else { return 1.0 };
        let shared = self.0.get(&key(span)).filter(|counts| counts.by_lower_bound > 0);
        match (span.sampling, shared) {
            (Sampling::Probability(_) | Sampling::LowerBound, Some(counts)) => {
                (counts.estimate / (counts.by_chance + counts.by_lower_bound) as f64).max(1.0)
            }
            (Sampling::Probability(probability), None) => probability.recip(),
            _ => 1.0,
        }
    }

    /// Warnings for the operations whose weights do not give the true rate.
    pub(super) fn problems(&self) -> impl Iterator<Item = Problem> {
        self.0.iter().filter_map(|((service, name), counts)| {
            Some(Problem::UnknownSampleRate(format!("{service}/{name}: {}", counts.warning()?)))
        })
    }
}

impl SamplingCounts {
    fn warning(&self) -> Option<String> {
        let Self { by_chance, estimate, by_lower_bound, without_probability, unstated } = *self;
        let unknown = without_probability + if by_chance == 0 { by_lower_bound } else { 0 };
        if unknown > 0 {
            Some(format!(
                "a rate limit or another sampler that states no probability kept {}, so the true rate is unknown, and each counts once",
                count(unknown, "trace")
            ))
        } else if by_lower_bound > 0 && by_chance < MIN_BY_CHANCE {
            Some(format!(
                "a rate limit kept {} and chance only {by_chance}, so the true rate is a rough estimate",
                count(by_lower_bound, "trace")
            ))
        } else if unstated > 0 && estimate > by_chance as f64 {
            Some(format!(
                "no sampling is stated for {}, unlike for the others, and each counts once",
                count(unstated, "trace")
            ))
        } else {
            None
        }
    }
}

/// The span that states a request's sampling: the root if it does, or else the earliest that does.
fn deciding_span(graph: &SpanGraph) -> Option<&Span> {
    let spans = graph.spans.iter().zip(&graph.parents);
    let rank = |(span, parent): &(&Span, &Option<usize>)| {
        (span.sampling == Sampling::Unstated, parent.is_some(), span.parent.is_some())
    };
    spans.min_by_key(rank).map(|(span, _)| span)
}

fn key(span: &Span) -> (Name, Name) {
    (span.service.clone(), span.name.clone())
}
