//! Chooses the probes that show what the earlier ones have shown least.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use seffer_proto::Scalar;

use super::Probe;
use super::survey::{Feature, Run, Survey};
use crate::inputs::Nature;

/// So many probes are looked at for each that is sent, and at most so many in all.
const CANDIDATES: (usize, usize) = (16, 400);
/// One of so many probes is taken as it comes, since the model cannot tell of what it lacks.
const BLIND: usize = 4;
/// A number or a list grows by at most this factor in a round.
const GROWTH: f64 = 8.0;
/// Beyond the ranges that were given, no probe is sent that would take more calls, seconds or bytes.
/// Servers refuse messages of over 4 MiB by default.
const AFFORDABLE: (i64, f64, f64) = (1000, 2.0, 3e6);

/// `size` probes, and whether one of them shows something for the first time.
pub(super) fn choose(
    survey: &Survey,
    sent: &[Probe],
    seen: &[Run],
    size: usize,
    rng: &mut impl Rng,
) -> (Vec<Probe>, bool) {
    let mut counts: BTreeMap<Feature, f64> = BTreeMap::new();
    seen.iter()
        .flat_map(|run| &run.features)
        .for_each(|feature| *counts.entry(*feature).or_default() += 1.0);
    let worth = |run: &Run, counts: &BTreeMap<Feature, f64>| -> f64 {
        let each = run
            .features
            .iter()
            .map(|feature| worth(*feature, counts.get(feature).copied().unwrap_or(0.0)));
        // Of two probes that show as much, the smaller is easier to learn from.
        each.sum::<f64>() / (1.0 + run.calls() as f64 / 100.0)
    };
    let breeder =
        Breeder::new(survey, sent, seen, seen.iter().map(|run| worth(run, &counts)).collect());
    let mut pool: Vec<_> = (0..(CANDIDATES.0 * size).min(CANDIDATES.1).max(size))
        .map(|_| breeder.candidate(rng))
        .collect();

    let (mut chosen, mut any_new) = (Vec::new(), false);
    for nth in 0..size {
        let best = (0..pool.len())
            .map(|at| (worth(&pool[at].1, &counts), at))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let (probe, run) = match best.filter(|_| nth % BLIND != BLIND - 1) {
            Some((_, at)) => pool.swap_remove(at),
            None => breeder.fresh(rng),
        };
        for feature in &run.features {
            let count = counts.entry(*feature).or_default();
            any_new |=
                *count == 0.0 && !matches!(feature, Feature::Input(..) | Feature::Dispute(..));
            *count += 1.0;
        }
        chosen.push(probe);
    }
    (chosen, any_new)
}

/// What it is worth to see a feature once more.
fn worth(feature: Feature, seen: f64) -> f64 {
    match feature {
        // A rare arm hides guards of its own, which takes many visits to see.
        Feature::Outcome(..) | Feature::Ending(..) => 4.0 / (1.0 + seen),
        Feature::Conditions(..) => 4.0 / (1.0 + seen * seen / 4.0),
        Feature::Dispute(..) => 8.0 / (1.0 + seen * seen),
        Feature::Input(..) | Feature::Figure(..) => 1.0 / (1.0 + seen * seen),
    }
}

/// Makes probes: fresh ones, and variants of those that showed something rare.
struct Breeder<'a> {
    survey: &'a Survey<'a>,
    /// Each with its weight.
    parents: Vec<(&'a Probe, f64)>,
    /// For each figure, by space and number, the greatest value so far.
    greatest: BTreeMap<(usize, usize), f64>,
}

impl<'a> Breeder<'a> {
    fn new(survey: &'a Survey, sent: &'a [Probe], seen: &[Run], weights: Vec<f64>) -> Self {
        let mut greatest: BTreeMap<_, f64> = BTreeMap::new();
        for (knob, value) in seen.iter().flat_map(|run| &run.knobs) {
            let known = greatest.entry((knob.space, knob.figure)).or_default();
            *known = known.max(value.number());
        }
        Self { survey, parents: sent.iter().zip(weights).collect(), greatest }
    }

    fn fresh(&self, rng: &mut impl Rng) -> (Probe, Run) {
        let terrain = self.survey.terrain;
        let probe = terrain.probe(rng.random_range(0..terrain.entries.len()), rng);
        let run = self.survey.run(&probe);
        (probe, run)
    }

    fn candidate(&self, rng: &mut impl Rng) -> (Probe, Run) {
        let mut rivals = (0..3).filter_map(|_| self.parents.choose(rng));
        let parent = rivals.by_ref().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(parent, _)| *parent);
        let (mut probe, run) = match parent.filter(|_| rng.random_bool(0.5)) {
            Some(parent) => self.variant(parent, rng),
            None => self.fresh(rng),
        };
        let plain = probe.clone();
        match rng.random_range(0..8) {
            0 | 1 => {
                let called = Vec::from_iter(run.stubs.keys().copied());
                probe.failure = called
                    .choose(rng)
                    .and_then(|&stub| self.survey.terrain.some_failure(stub, rng));
            }
            2..5 => self.stretch(&mut probe, &run, rng),
            _ => return (probe, run),
        }
        let changed = self.survey.run(&probe);
        let is_affordable = changed.calls() <= AFFORDABLE.0
            && changed.seconds <= AFFORDABLE.1
            && changed.bytes <= AFFORDABLE.2;
        if is_affordable { (probe, changed) } else { (plain, run) }
    }

    /// `parent` with about half of its figures drawn anew, and none beyond its range.
    fn variant(&self, parent: &Probe, rng: &mut impl Rng) -> (Probe, Run) {
        let (mut probe, seed) = (Probe { failure: None, ..parent.clone() }, rng.random());
        let mut figures: Vec<_> = self
            .survey
            .run(parent)
            .knobs
            .iter()
            .map(|(knob, _)| (knob.space, knob.figure))
            .collect();
        figures.sort_unstable();
        figures.dedup();
        probe.draft.redrawn.extend(
            figures.into_iter().filter(|_| rng.random_bool(0.5)).map(|figure| (figure, seed)),
        );
        probe.draft.fixed.clear();
        let run = self.survey.run(&probe);
        (probe, run)
    }

    /// Takes one figure beyond a range that nobody chose.
    fn stretch(&self, probe: &mut Probe, run: &Run, rng: &mut impl Rng) {
        let figure = |at: usize| {
            &self.survey.terrain.space(run.knobs[at].0.space).figures()[run.knobs[at].0.figure]
        };
        let open = Vec::from_iter((0..run.knobs.len()).filter(|&at| figure(at).reach.is_some()));
        let Some((at, reach)) = open.choose(rng).and_then(|&at| Some((at, figure(at).reach?)))
        else {
            return;
        };
        let (knob, value) = &run.knobs[at];
        let so_far = self.greatest.get(&(knob.space, knob.figure)).copied().unwrap_or(0.0);
        let most = if figure(at).nature == Nature::Bytes {
            reach
        } else {
            reach.min(GROWTH * so_far.max(1.0))
        };
        let least = value.number().max(1.0).min(most);
        let stretched = least * libm::pow(most / least, rng.random::<f64>().sqrt());
        let stretched =
            if figure(at).nature == Nature::Fraction { stretched } else { stretched.round() };
        probe.draft.fixed.insert(knob.clone(), Scalar::Number(stretched));
    }
}
