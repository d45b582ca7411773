//! How many traces each kept one stands for: the inverse of its probability of being kept.
//!
//! Jaeger's lower bound adds traces that chance had rejected. The others already stand for those,
//! so an operation's total is estimated from the others alone, and then shared evenly among all.

use std::collections::BTreeMap;

use super::MAX_ENTRIES;
use super::family::Family;
use crate::event::SAMPLING_REMEDY;
use crate::join::count;
use crate::{Sampling, Span};
use seffer_proto::Name;

/// A total that is estimated from fewer traces is uncertain by more than a fifth.
const ENOUGH: u64 = 25;

/// By the service and name of the span that states a trace's sampling.
#[derive(Default)]
pub(super) struct Weights(BTreeMap<(Name, Name), Counts>);

/// Traces, by why they were kept.
#[derive(Default)]
struct Counts {
    by_chance: u64,
    /// How many traces those stand for.
    estimate: f64,
    by_lower_bound: u64,
    without_probability: u64,
    unstated: u64,
}

impl Weights {
    pub(super) fn note(&mut self, family: &Family) {
        let Some(span) = deciding_span(family) else { return };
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

    /// The weight of a trace. If any was kept by a lower bound, all must have been noted.
    pub(super) fn of(&self, family: &Family) -> f64 {
        let Some(span) = deciding_span(family) else { return 1.0 };
        let shared = self.0.get(&key(span)).filter(|counts| counts.by_lower_bound > 0);
        match (span.sampling, shared) {
            (Sampling::Probability(_) | Sampling::LowerBound, Some(counts)) => {
                (counts.estimate / (counts.by_chance + counts.by_lower_bound) as f64).max(1.0)
            }
            (Sampling::Probability(probability), None) => probability.recip(),
            _ => 1.0,
        }
    }

    /// Where the weights do not give the true rates, worded for the user.
    pub(super) fn doubts(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|((service, name), counts)| {
            Some(format!("{service}/{name}: {}; {SAMPLING_REMEDY}", counts.doubt()?))
        })
    }
}

impl Counts {
    fn doubt(&self) -> Option<String> {
        let Self { by_chance, estimate, by_lower_bound, without_probability, unstated } = *self;
        let unknown = without_probability + if by_chance == 0 { by_lower_bound } else { 0 };
        if unknown > 0 {
            Some(format!(
                "a rate limit or another sampler that states no probability kept {}, so the true rate is unknown, and each counts once",
                count(unknown, "trace")
            ))
        } else if by_lower_bound > 0 && by_chance < ENOUGH {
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

/// The span that states the sampling of a trace: the root if it does, else the earliest that does.
fn deciding_span(family: &Family) -> Option<&Span> {
    let spans = family.spans.iter().zip(&family.parents);
    let rank = |(span, parent): &(&Span, &Option<usize>)| {
        (span.sampling == Sampling::Unstated, parent.is_some(), span.parent.is_some())
    };
    spans.min_by_key(rank).map(|(span, _)| span)
}

fn key(span: &Span) -> (Name, Name) {
    (span.service.clone(), span.name.clone())
}
