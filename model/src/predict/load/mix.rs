//! A weighted sample of the plans of all requests, from which a simulation draws its own.
//!
//! Interpreting a request takes far longer than scheduling it, so each plan is used many times.

use std::iter::zip;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;
use seffer_proto::OperationId;

use super::planner::{Plan, Planner, Stations};
use crate::interpret::{Sampling, Times, TooLarge};
use crate::predict::runner::Runner;
use crate::predict::{Question, with_a_class};
use crate::{Model, RequestClass};

/// The effort that all plans may take together.
const BUDGET: f64 = 600_000.0;
/// The number of plans that is enough.
const MAX_PLANS: f64 = 8192.0;
/// A request may take this many steps.
pub(in crate::predict) const MAX_STEPS: u64 = 1_000_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Mix {
    /// The operations that are requested. The first is the one that is asked about.
    pub(super) operations: Vec<OperationId>,
    pub(super) entries: Vec<Entry>,
    pub(super) stations: Stations,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) plan: Plan,
    /// The position of its operation.
    pub(super) operation: usize,
    /// How often it is sent for each request of the operation that is asked about.
    pub(super) weight: f64,
}

impl Mix {
    /// Samples the requests of `question`, which has these `classes`, and those of the other
    /// operations in their recorded proportions. An inner operation is sent alone.
    pub(super) fn new(
        model: &Model,
        question: &Question,
        classes: &[RequestClass],
    ) -> Result<Self, TooLarge> {
        let (asked, others): (Vec<_>, Vec<_>) =
            model.behaviours.iter().partition(|it| it.operation == question.operation);
        let asked = asked[0];
        let others =
            others.into_iter().filter(|it| it.outside_rate > 0.0 && asked.outside_rate > 0.0);
        let others: Vec<_> = others.map(|it| (it, with_a_class(&it.requests))).collect();

        let as_recorded = Question::new(question.operation.clone());
        let mut mix = Self { operations: vec![asked.operation.clone()], ..Self::default() };
        let mut strata = Vec::new();
        for (runner, share) in Runner::strata(model, asked, classes, question) {
            strata.push((runner, 0, share));
        }
        for (behaviour, classes) in &others {
            let proportion = behaviour.outside_rate / asked.outside_rate;
            for (runner, share) in Runner::strata(model, behaviour, classes, &as_recorded) {
                strata.push((runner, mix.operations.len(), proportion * share));
            }
            mix.operations.push(behaviour.operation.clone());
        }

        let total: f64 = strata.iter().map(|(_, _, weight)| weight).sum();
        let even = 1.0 / strata.len() as f64;
        for ((mut runner, operation, weight), nth) in zip(strata, 0..) {
            runner.max_steps = question.max_steps.min(MAX_STEPS);
            // Rare requests may be the heavy ones, and those that are asked about give the answer.
            let of_answer = if operation == 0 { weight } else { 0.0 };
            let part = (weight / total + even + of_answer) / 3.0;
            let plans = mix.sample(&runner, part, question.seed.wrapping_add(nth << 32))?;
            let weight = weight / plans.len() as f64;
            mix.entries.extend(plans.into_iter().map(|plan| Entry { plan, operation, weight }));
        }
        Ok(mix)
    }

    /// The plans of as many runs as this `part` of the budget allows.
    fn sample(&mut self, runner: &Runner, part: f64, seed: u64) -> Result<Vec<Plan>, TooLarge> {
        let mut plan = |sampling: &mut Sampling| {
            let mut planner = Planner::new(runner.model, &mut self.stations);
            let run = runner.run(sampling, Times::WithoutWaiting, &mut planner)?;
            sampling.advance();
            Ok((planner.finish(&run.outcome), run.effort))
        };
        // A few runs show the effort of one.
        let mut trial = Sampling::new(3, seed);
        let mut effort = 0;
        for _ in 0..trial.runs {
            effort += plan(&mut trial)?.1;
        }
        let affordable = BUDGET * trial.runs as f64 / effort.max(1) as f64;
        let wanted = (part * affordable.min(MAX_PLANS)).max(trial.runs as f64) as u64;

        let mut plans = Vec::new();
        for round in 1..=wanted / Sampling::new(wanted, seed).runs {
            let mut sampling = Sampling::new(wanted, seed.wrapping_add(round));
            for _ in 0..sampling.runs {
                plans.push(plan(&mut sampling)?.0);
            }
        }
        Ok(plans)
    }

    /// The total of `value` over all requests that come with one of the asked operation.
    pub(super) fn sum(&self, value: impl Fn(&Entry) -> f64) -> f64 {
        self.entries.iter().map(|entry| entry.weight * value(entry)).sum()
    }

    /// The number of all requests that come with one of the asked operation, including that one.
    pub(super) fn requests(&self) -> f64 {
        self.sum(|_| 1.0)
    }

    /// The seconds for which those requests keep each station busy, if none of them waits.
    pub(super) fn demands(&self) -> Vec<f64> {
        let mut demands = vec![0.0; self.stations.limits.len()];
        for Entry { plan, weight, .. } in &self.entries {
            for (&station, seconds) in &plan.demands {
                demands[station] += weight * seconds;
            }
        }
        demands
    }

    /// Draws `count` requests in random order. Systematic sampling keeps their proportions exact.
    pub(super) fn draw(&self, count: usize, seed: u64) -> Vec<&Entry> {
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut entries: Vec<&Entry> = self.entries.iter().collect();
        // Any order would do, but that of a Latin hypercube sample could resonate with the step.
        entries.shuffle(&mut rng);
        entries.sort_by_key(|entry| entry.operation);
        let scale = count as f64 / self.requests();
        let mut drawn = Vec::with_capacity(count);
        let mut due = 0.5;
        for entry in entries {
            due += entry.weight * scale;
            drawn.resize((due as usize).min(count), entry);
        }
        drawn.shuffle(&mut rng);
        drawn
    }
}
