//! Finds the fields of a call that copy values from earlier in their execution.
//!
//! A field's value is drawn from a mixture: from one of a few sources, or by its frequency among all
//! calls. The evidence for a parent is the likelihood ratio against that frequency alone, so a rare
//! value that matches says much, and a common one little:
//!
//! ```text
//! Get.id is the next of Order.items[].id in 95% of the calls, and 1 call in 200 has id = 7
//!
//! the order's next item is 7:  0.05 + 0.95 * 200    the order has no such item:  0.05
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{Example, features};
use crate::attribution::inference::observation::{Content, Layouts, Observation};
use crate::attribution::inference::track::{Field, Owner, Track};
use crate::attribution::routes::NumberMap;
use crate::hash::thinned;

/// Only this many values of a list are compared, as further ones would add little.
const COMPARED_VALUES: usize = 3;
const MAX_SOURCES: usize = 4;
/// Sources are chosen on about this many calls, and weighted on about that many.
const CHOOSING_CALLS: usize = 300;
const WEIGHING_CALLS: usize = 1000;
/// A source is tried with these weights, and taken if it then saves this many nats.
const TRIAL_WEIGHTS: [f64; 3] = [0.05, 0.3, 0.9];
const MIN_GAIN: f64 = 5.0;
const WEIGHING_ROUNDS: usize = 6;
/// A field that equals an earlier one of the same call this often adds no evidence.
const ECHO_SHARE: f64 = 0.95;

/// How a value is taken from a field.
#[derive(Clone, Copy)]
enum Selection {
    /// From the same position in the latest message.
    Latest,
    /// The first value after as many as have been sent.
    Next,
    /// Any value that has not been sent yet.
    Unused,
    Any,
}

#[derive(Clone, Copy)]
struct Source {
    field: Field,
    selection: Selection,
}

/// A field of a call that varies, with how often it has each value.
pub(super) struct Target {
    field: Field,
    /// By the bits of the value.
    counts: NumberMap<u64, u32>,
    total: f64,
}

/// One of a target's values in a call.
#[derive(Clone, Copy)]
struct Sent {
    position: usize,
    value: f64,
    frequency: f64,
}

/// The weight of each source. The first weight is that of no source.
type Weights = [f64; MAX_SOURCES + 1];

/// A target with its sources.
pub(super) struct CopiedField {
    target: Arc<Target>,
    sources: Vec<Source>,
    weights: Weights,
    /// The weights after each previous operation, which tells call sites apart.
    weights_after: BTreeMap<Option<usize>, Weights>,
}

impl Target {
    /// The targets among the fields of these `calls`, which are of one operation.
    pub(super) fn all(calls: &[&Observation], layouts: &Layouts) -> Vec<Arc<Self>> {
        let Some(operation) = calls.first().map(|call| call.operation) else { return Vec::new() };
        let mut targets: Vec<Arc<Self>> = Vec::new();
        for (column, _) in layouts.columns(operation).filter(|(_, it)| it.content != Content::Size)
        {
            let present: Vec<_> = calls.iter().filter(|it| !it.values(column).is_empty()).collect();
            let echoes = |earlier: &Arc<Self>| {
                let is_equal =
                    |it: &&&&Observation| it.values(column) == it.values(earlier.field.column);
                present.iter().filter(is_equal).count() as f64 >= ECHO_SHARE * present.len() as f64
            };
            let mut counts = NumberMap::default();
            for value in
                present.iter().flat_map(|it| it.values(column).iter().take(COMPARED_VALUES))
            {
                *counts.entry(value.to_bits()).or_default() += 1;
            }
            if counts.len() > 1 && !targets.iter().any(echoes) {
                let field = Field { owner: Owner::Calls(operation), column };
                let total = counts.values().sum::<u32>().into();
                targets.push(Arc::new(Self { field, counts, total }));
            }
        }
        targets
    }

    fn values(&self, call: &Observation) -> impl Iterator<Item = Sent> {
        let values = call.values(self.field.column).iter().take(COMPARED_VALUES);
        values.enumerate().map(|(position, &value)| {
            let count = self.counts.get(&value.to_bits()).copied().unwrap_or(1);
            Sent { position, value, frequency: f64::from(count) / self.total }
        })
    }

    /// Its values in about `most` of the examples, each with the track before the call.
    fn rows<'a>(&self, examples: &[&'a Example], most: usize) -> Vec<(&'a Track, Sent)> {
        let mut rows = Vec::new();
        for example in thinned(examples.iter(), most) {
            let values = example.call.into_iter().flat_map(|call| self.values(call));
            rows.extend(values.map(|sent| (&example.track, sent)));
        }
        rows
    }
}

impl Source {
    /// How many times likelier this source is to give the value than the target's frequencies are.
    fn ratio(self, track: &Track, target: Field, sent: Sent) -> f64 {
        let Self { field, selection } = self;
        let matches = |value: Option<f64>| f64::from(value == Some(sent.value));
        let probability = match selection {
            Selection::Latest => matches(track.latest(field).get(sent.position).copied()),
            Selection::Next => matches(track.nth(field, track.total(target).count + sent.position)),
            Selection::Unused => {
                let offered = track.occurrences(field, sent.value);
                if offered == 0 {
                    return 0.0;
                }
                let unused = offered.saturating_sub(track.occurrences(target, sent.value));
                let left = track.total(field).count.saturating_sub(track.total(target).count);
                unused as f64 / left.max(unused).max(1) as f64
            }
            Selection::Any => {
                track.occurrences(field, sent.value) as f64 / track.total(field).count.max(1) as f64
            }
        };
        probability / sent.frequency
    }
}

impl CopiedField {
    /// The `targets` that have a source in these examples, which are calls of one operation.
    pub(super) fn all(
        targets: &[Arc<Target>],
        examples: &[&Example],
        layouts: &Layouts,
    ) -> Vec<Self> {
        let fields = features::fields(examples, layouts);
        let fields: Vec<_> = fields.into_iter().map(|(field, _)| field).collect();
        targets.iter().filter_map(|target| Self::fit(target, &fields, examples)).collect()
    }

    fn fit(target: &Arc<Target>, fields: &[Field], examples: &[&Example]) -> Option<Self> {
        let sources = choose_sources(target.field, fields, &target.rows(examples, CHOOSING_CALLS));
        if sources.is_empty() {
            return None;
        }
        let rows = target.rows(examples, WEIGHING_CALLS);
        let ratios_of = |&(track, sent): &(&Track, Sent)| {
            (track.previous, ratios(&sources, track, target.field, sent))
        };
        let rows: Vec<_> = rows.iter().map(ratios_of).collect();
        let even = std::array::from_fn(|at| f64::from(at <= sources.len()));
        let weights = weigh(rows.iter().map(|(_, ratios)| ratios), even);
        let mut weights_after = BTreeMap::new();
        for previous in rows.iter().map(|(previous, _)| *previous).unique() {
            let own = rows.iter().filter(|(other, _)| *other == previous);
            weights_after.insert(previous, weigh(own.map(|(_, ratios)| ratios), weights));
        }
        Some(Self { target: target.clone(), sources, weights, weights_after })
    }

    /// How many times likelier the field's values in `call` are if that is the track's next call.
    pub(super) fn likelihood_ratio(&self, track: &Track, call: &Observation) -> f64 {
        let weights = self.weights_after.get(&track.previous).unwrap_or(&self.weights);
        let ratio = |sent| mix(weights, &ratios(&self.sources, track, self.target.field, sent));
        self.target.values(call).map(ratio).product()
    }
}

/// The ratio of no source, and of each of `sources`.
fn ratios(sources: &[Source], track: &Track, target: Field, sent: Sent) -> Weights {
    let mut ratios = [0.0; MAX_SOURCES + 1];
    ratios[0] = 1.0;
    for (ratio, source) in ratios[1..].iter_mut().zip(sources) {
        *ratio = source.ratio(track, target, sent);
    }
    ratios
}

fn mix(weights: &Weights, ratios: &Weights) -> f64 {
    weights.iter().zip(ratios).map(|(weight, ratio)| weight * ratio).sum()
}

/// Chooses sources by forward selection: each is the one that adds most to the likelihood.
fn choose_sources(target: Field, fields: &[Field], rows: &[(&Track, Sent)]) -> Vec<Source> {
    let mut candidates = Vec::new();
    for &field in fields {
        let is_found = |(track, sent): &&(&Track, Sent)| track.occurrences(field, sent.value) > 0;
        let found: Vec<_> = rows.iter().positions(|row| is_found(&row)).collect();
        if found.len() < 2 {
            continue;
        }
        for selection in [Selection::Latest, Selection::Next, Selection::Unused, Selection::Any] {
            let source = Source { field, selection };
            let ratio = |&row: &usize| (row, source.ratio(rows[row].0, target, rows[row].1));
            let matches: Vec<_> = found.iter().map(ratio).filter(|(_, it)| *it > 0.0).collect();
            candidates.push((source, matches));
        }
    }

    let mut sources = Vec::new();
    let mut mixed = vec![1.0; rows.len()];
    while sources.len() < MAX_SOURCES {
        let trials = candidates.iter().cartesian_product(TRIAL_WEIGHTS);
        let best = trials
            .map(|(candidate, weight)| (gain(&candidate.1, weight, &mixed), candidate, weight))
            .min_by(|a, b| b.0.total_cmp(&a.0));
        let Some((MIN_GAIN.., (source, matches), weight)) = best else { break };
        for ratio in &mut mixed {
            *ratio *= 1.0 - weight;
        }
        for &(row, ratio) in matches {
            mixed[row] += weight * ratio;
        }
        sources.push(*source);
    }
    sources
}

/// The nats that are saved by giving `weight` to a source. `matches` has the rows where its ratio is
/// not 0, and `mixed` the ratio of each row without it.
fn gain(matches: &[(usize, f64)], weight: f64, mixed: &[f64]) -> f64 {
    // The gain is concave in the weight, and this is its slope at 0.
    let slope =
        matches.iter().map(|&(row, ratio)| ratio / mixed[row]).sum::<f64>() - mixed.len() as f64;
    if slope * weight < MIN_GAIN {
        return 0.0;
    }
    let saved =
        |&(row, ratio): &(usize, f64)| libm::log(1.0 - weight + weight * ratio / mixed[row]);
    let misses = (mixed.len() - matches.len()) as f64;
    matches.iter().map(saved).sum::<f64>() + misses * libm::log(1.0 - weight)
}

/// Fits the weights of a mixture by expectation maximisation. One more row is assumed to follow
/// `prior`.
fn weigh<'a>(rows: impl Iterator<Item = &'a Weights> + Clone, prior: Weights) -> Weights {
    let normalised = |weights: Weights| {
        let total: f64 = weights.iter().sum();
        weights.map(|weight| weight / total)
    };
    let prior = normalised(prior);
    let mut weights = prior;
    for _ in 0..WEIGHING_ROUNDS {
        let mut counts = prior;
        for ratios in rows.clone() {
            let mixed = mix(&weights, ratios);
            for ((count, weight), ratio) in counts.iter_mut().zip(weights).zip(ratios) {
                *count += weight * ratio / mixed;
            }
        }
        weights = normalised(counts);
    }
    weights
}
