//! Runs a probe through a model, to see what it would show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use seffer_model::{Answer, Formula, Model, Observer, Scope};
use seffer_proto::{Aspect, Name, OperationId, Scalar, Status, Value};

use super::decisions::{self, Decision};
use super::{Probe, Tally, Terrain};
use crate::inputs::{Knob, Nature};
use seffer_learner::scramble;

/// A formula is looked at the first so many times that a probe reaches it.
const MAX_VISITS: usize = 24;
const MAX_KNOBS: usize = 400;

/// Something that a probe shows. Decisions and figures go by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feature {
    /// A count or guard has about this value.
    Outcome(usize, u64),
    /// The conditions of a decision hold as these bits say.
    Conditions(usize, u64),
    /// A number that a decision reads is of about this size.
    Input(usize, usize, u64),
    /// A decision differs from this rival.
    Dispute(usize, usize),
    /// A figure of a space has about this value.
    Figure(usize, usize, u64),
    /// An operation has ended with a status, once or more often.
    Ending(u64, u64),
}

/// What the model says of one probe.
#[derive(Default)]
pub(super) struct Run {
    pub(super) features: BTreeSet<Feature>,
    /// For each constant, by its decision and its number there, the values of its term.
    pub(super) terms: BTreeMap<(usize, usize), Vec<f64>>,
    /// The figures that were drawn, with their values.
    pub(super) knobs: Vec<(Knob, Scalar)>,
    pub(super) tally: Tally,
    /// The stubs that were called.
    pub(super) stubs: BTreeMap<usize, usize>,
    pub(super) seconds: f64,
    /// Of the request and the stubs' replies.
    pub(super) bytes: f64,
}

/// A model, prepared for running probes.
pub(super) struct Survey<'a> {
    pub(super) model: &'a Model,
    pub(super) terrain: &'a Terrain,
    pub(super) decisions: Vec<Decision<'a>>,
    /// Each decision's number, by the address of its formula.
    numbers: BTreeMap<usize, usize>,
}

struct Watcher<'a> {
    survey: &'a Survey<'a>,
    probe: &'a Probe,
    visits: Vec<usize>,
    run: Run,
}

impl<'a> Survey<'a> {
    pub(super) fn new(model: &'a Model, terrain: &'a Terrain) -> Self {
        let decisions = decisions::all(model, terrain);
        let numbers = decisions.iter().map(|decision| address(decision.formula)).zip(0..).collect();
        Self { model, terrain, decisions, numbers }
    }

    pub(super) fn run(&self, probe: &Probe) -> Run {
        self.run_in(self.model, probe, 0)
    }

    /// In a variant of the model, of which only calls are noted. `seed` settles its chances.
    pub(super) fn run_in(&self, model: &Model, probe: &Probe, seed: u64) -> Run {
        let mut run = Run::default();
        let request = self
            .terrain
            .noted_request(probe, &mut |knob, value| run.note(self.terrain, knob, value));
        run.bytes = request.aspect(Aspect::Size).number();
        let mut watcher =
            Watcher { survey: self, probe, visits: vec![0; self.decisions.len()], run };
        if let Some(behaviour) = model.behaviour(&self.terrain.entries[probe.entry].0) {
            watcher.run.seconds =
                model.watch(behaviour, request, seed, &mut watcher).unwrap_or(f64::INFINITY);
        }
        let mut run = watcher.run;
        for ((operation, status), &calls) in &run.tally {
            let name = operation
                .method
                .bytes()
                .chain(status.name().bytes())
                .fold(0, |hash, byte| scramble(hash, byte.into()));
            run.features.insert(Feature::Ending(
                name,
                if status.is_ok() { 1 } else { calls.min(4) as u64 },
            ));
        }
        run
    }
}

impl Run {
    pub(super) fn calls(&self) -> i64 {
        self.tally.values().sum()
    }

    fn note(&mut self, terrain: &Terrain, knob: Knob, value: &Scalar) {
        let nature = terrain.space(knob.space).figures()[knob.figure].nature;
        if !matches!(nature, Nature::Identifier | Nature::Key | Nature::Letters)
            && self.knobs.len() < MAX_KNOBS
        {
            self.features.insert(Feature::Figure(knob.space, knob.figure, bucket(value, 0.5)));
            self.knobs.push((knob, value.clone()));
        }
    }
}

impl Observer for Watcher<'_> {
    fn answer(&mut self, operation: &OperationId, request: &Value) -> Option<Answer> {
        let (terrain, run) = (self.survey.terrain, &mut self.run);
        let stub = terrain.stub(operation)?;
        let calls = run.stubs.entry(stub).or_default();
        let nth = std::mem::replace(calls, *calls + 1);
        let (status, reply) =
            terrain.noted_answer(self.probe, stub, nth, request, &mut |knob, value| {
                run.note(terrain, knob, value)
            });
        run.bytes = run.bytes.max(reply.aspect(Aspect::Size).number());
        Some((status, Arc::new(reply)))
    }

    fn consult(&mut self, formula: &Formula, scope: &dyn Scope) {
        let Some(&at) = self.survey.numbers.get(&address(formula)) else { return };
        self.visits[at] += 1;
        if self.visits[at] > MAX_VISITS {
            return;
        }
        let (decision, features) = (&self.survey.decisions[at], &mut self.run.features);
        let value = decision.expr.evaluate(scope);
        features.extend(decision.is_control.then(|| Feature::Outcome(at, bucket(&value, 1.0))));
        let holding = decision
            .atoms
            .iter()
            .fold(0, |bits, atom| bits << 1 | u64::from(atom.evaluate(scope).is_true()));
        features.insert(Feature::Conditions(at, holding));
        let inputs =
            formula.evidence.ranges.iter().map(|range| range.input.evaluate(scope)).enumerate();
        features.extend(inputs.map(|(nth, input)| Feature::Input(at, nth, bucket(&input, 1.0))));
        let disputes = formula
            .evidence
            .rivals
            .iter()
            .enumerate()
            .filter(|(_, rival)| !rival.evaluate(scope).same(&value));
        features.extend(disputes.map(|(nth, _)| Feature::Dispute(at, nth)));
        for (nth, constant) in decision.constants.iter().enumerate() {
            self.run
                .terms
                .entry((at, nth))
                .or_default()
                .push(constant.term.evaluate(scope).number());
        }
    }

    fn called(&mut self, operation: &OperationId, status: Status) {
        *self.run.tally.entry((operation.clone(), status)).or_default() += 1;
    }
}

fn address(formula: &Formula) -> usize {
    std::ptr::from_ref(formula).addr()
}

/// The same for similar values: for numbers, so many buckets for each doubling.
fn bucket(value: &Scalar, per_doubling: f64) -> u64 {
    match value {
        Scalar::Number(number) if *number > 0.0 => {
            3 + (per_doubling * libm::log2(number.max(1.0))).ceil() as u64
        }
        Scalar::Number(number) => 2 * u64::from(*number < 0.0),
        Scalar::Category(name) => name.bytes().fold(0, |hash, byte| scramble(hash, byte.into())),
        other => u64::from(other.is_true()),
    }
}
