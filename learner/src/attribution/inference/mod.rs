//! Infers the parents of calls that carry no context. This is the data association problem of
//! multi-target tracking: executions are the targets, and their calls the measurements.
//!
//! Each component gets a [`model`] of how its executions go on, which [`training`] learns from a
//! bounded [`sample`]. A [`beam`] search then follows each replica through the whole recording. It
//! gives each call its most probable parent, and each execution the probability that its calls are
//! the right ones.

mod beam;
mod lattice;
mod lookahead;
mod model;
mod observation;
mod pruning;
mod resolver;
mod sample;
mod track;
mod traffic;
mod training;

use std::collections::BTreeMap;

use rayon::prelude::*;
use seffer_trace::TraceError;

use super::events::{Event, Events};
use super::index::TraceIndex;
use crate::hash::splitmix64;
use lookahead::Lookahead;
use model::{Model, Priors};
use observation::Layouts;
use resolver::Resolver;
use sample::Sample;

/// The samples of all components have about this many calls together.
const ALL_SAMPLED_CALLS: usize = 120_000;
/// The share of one component lies between these.
const MIN_SAMPLED_CALLS: usize = 2000;
const MAX_SAMPLED_CALLS: usize = 12_000;

/// Each component has this many models, from training runs with different seeds.
const CHAINS: usize = 2;
/// The width of a beam times the calls that it follows. A long recording gets a narrow beam, so that
/// it takes little longer to attribute than to read.
const BEAM_WORK: usize = 1 << 23;
const MIN_WIDTH: usize = 16;
const MAX_WIDTH: usize = 256;

/// What has been learned of the components that need inference.
#[derive(Default)]
pub(super) struct Inference {
    layouts: Layouts,
    /// By component.
    trained: BTreeMap<usize, Trained>,
}

/// What it takes to follow one component.
struct Trained {
    /// A model and a seed for each of the [`CHAINS`].
    models: Vec<(Model, u64)>,
    /// The width of its beams.
    width: u16,
}

impl Inference {
    pub(super) fn learn(events: Events, index: &TraceIndex, seed: u64) -> Result<Self, TraceError> {
        let mut layouts = Layouts::default();
        let samples = take_samples(events, index, &mut layouts)?;
        let span = index.span();
        let train = |(component, sample): (usize, Sample)| {
            let priors = Priors::new(&sample, span, &layouts);
            let seeds = (0..CHAINS).into_par_iter().map(|chain| splitmix64(seed, chain as u64));
            let models = seeds.map(|seed| (training::train(&sample.windows, &priors, seed), seed));
            let width = (BEAM_WORK / sample.calls.max(1)).clamp(MIN_WIDTH, MAX_WIDTH) as u16;
            (component, Trained { models: models.collect(), width })
        };
        let needed = samples.into_par_iter().filter(|(_, sample)| sample.traffic.needs_inference());
        let mut trained: BTreeMap<_, _> = needed.map(train).collect();
        trained.retain(|_, it| !it.models.iter().all(|(model, _)| model.background.takes_all));
        Ok(Self { trained, layouts })
    }

    /// Gives `sink` all events in their order, with the cause of each call that has a parent.
    pub(super) fn resolve(
        self,
        events: Events,
        sink: &mut dyn FnMut(Event),
    ) -> Result<(), TraceError> {
        let Self { mut layouts, trained } = self;
        let mut lookahead = Lookahead::new(events, &mut layouts, trained.keys().copied().collect());
        let mut resolver = Resolver::new(&trained, sink);
        while let Some(observed) = lookahead.next()? {
            resolver.add(observed);
        }
        resolver.finish();
        Ok(())
    }
}

/// Samples each component whose calls may lack context.
fn take_samples(
    events: Events,
    index: &TraceIndex,
    layouts: &mut Layouts,
) -> Result<BTreeMap<usize, Sample>, TraceError> {
    let components = &index.lacking_context;
    let size = (ALL_SAMPLED_CALLS / components.len()).clamp(MIN_SAMPLED_CALLS, MAX_SAMPLED_CALLS);
    let mut samples = BTreeMap::new();
    let mut lookahead = Lookahead::new(events, layouts, components.clone());
    while let Some(observed) = lookahead.next()? {
        for (side, step) in observed.steps.into_iter().flatten() {
            let new = || Sample::new(index.replicas_of(side.component), size);
            samples.entry(side.component).or_insert_with(new).add(side.replica, step);
        }
    }
    Ok(samples)
}
