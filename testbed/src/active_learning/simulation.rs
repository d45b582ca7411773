//! Runs a test case through a model, to see what it would show without sending it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use seffer_learner::splitmix64;
use seffer_model::{Call, Formula, Model, Observer, Outcome, Scope, TotalLimit};
use seffer_proto::{Aspect, OperationId, Scalar, Value};

use super::CallCounts;
use super::decisions::{self, ConstantId, Decision, Role};
use crate::inputs::{DrawLog, InputParameter, InputSpace, TestCase, VariableId, VariableKind};

/// Only the first evaluations of a formula in a test case are observed.
const MAX_VISITS: usize = 24;
/// More failed calls of one operation than this show nothing new.
const MAX_FAILURES: i64 = 4;

/// Something that a test case shows. Similar values share a bucket, and so a coverage point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CoveragePoint {
    /// A loop count or a guard has a value in this bucket.
    Outcome { decision: usize, bucket: u64 },
    /// The conditions of a decision are true or false as these bits say.
    Conditions { decision: usize, bits: u64 },
    /// A number that a decision reads is in this bucket.
    Operand { decision: usize, operand: usize, bucket: u64 },
    /// A decision differs from another candidate formula that fits all observations so far.
    Disagreement { decision: usize, candidate: usize },
    /// A variable of the request or of a stub's reply is in this bucket.
    Variable { variable: VariableId, bucket: u64 },
    /// The ids in a list repeat, which shows whether a service skips or groups them.
    RepeatedIds,
    /// A method has ended with a status, which `hash` names together, in this many calls.
    Status { hash: u64, calls: u64 },
}

/// What the model predicts for one test case.
pub(super) struct Simulation {
    pub(super) case: TestCase,
    pub(super) coverage: BTreeSet<CoveragePoint>,
    /// For each constant, the values of the term that it is compared with or divides.
    pub(super) terms: BTreeMap<ConstantId, Vec<f64>>,
    pub(super) parameters: DrawLog,
    pub(super) calls: CallCounts,
    /// This has a key for each stub that was called.
    pub(super) stub_calls: BTreeMap<usize, usize>,
    pub(super) seconds: f64,
    /// The size of the largest message among the request and the stubs' replies.
    pub(super) bytes: f64,
}

/// A model that is prepared for running test cases.
pub(super) struct Simulator<'a> {
    pub(super) model: &'a Model,
    pub(super) space: &'a InputSpace,
    pub(super) decisions: Vec<Decision<'a>>,
    /// The position of each decision, by the address of its formula.
    positions: BTreeMap<*const Formula, usize>,
}

struct CoverageObserver<'a> {
    simulator: &'a Simulator<'a>,
    /// How often each decision has been evaluated.
    visits: Vec<usize>,
    simulation: Simulation,
}

impl<'a> Simulator<'a> {
    pub(super) fn new(model: &'a Model, space: &'a InputSpace) -> Self {
        let decisions = decisions::find_all(model, space);
        let addresses = decisions.iter().map(|decision| std::ptr::from_ref(decision.formula));
        let positions = addresses.zip(0..).collect();
        Self { model, space, decisions, positions }
    }

    pub(super) fn run(&self, case: TestCase) -> Simulation {
        self.run_in(self.model, case, 0)
    }

    /// Runs `case` with another `seed` for what the model leaves to chance. If `model` is a changed
    /// copy, then its calls are counted but its decisions are not observed.
    pub(super) fn run_in(&self, model: &Model, case: TestCase, seed: u64) -> Simulation {
        let mut parameters = DrawLog::new();
        let request = self.space.request(&case, Some(&mut parameters));
        let behaviour = model.behaviour(&self.space.entries[case.entry].0);
        let bytes = request.aspect(Aspect::Size).number();
        let (coverage, terms, calls, stub_calls, seconds) = Default::default();
        let simulation =
            Simulation { case, coverage, terms, parameters, calls, stub_calls, seconds, bytes };
        let visits = vec![0; self.decisions.len()];
        let mut observer = CoverageObserver { simulator: self, visits, simulation };
        if let Some(behaviour) = behaviour {
            let seconds = model.observe(behaviour, request, seed, &mut observer);
            observer.simulation.seconds = seconds.unwrap_or(f64::INFINITY);
        }
        let Simulation { case, coverage, parameters, calls, .. } = &mut observer.simulation;
        // Only lists of several elements can repeat anything.
        let is_long = |(parameter, len): &(InputParameter, Scalar)| {
            self.space.variable(parameter.variable).kind == VariableKind::ListLength
                && len.number() > 2.0
        };
        if case.sampler.repeats_ids && parameters.iter().any(is_long) {
            coverage.insert(CoveragePoint::RepeatedIds);
        }
        for (parameter, value) in parameters {
            let bucket = bucket(value, 0.5);
            coverage.insert(CoveragePoint::Variable { variable: parameter.variable, bucket });
        }
        for ((operation, status), &mut calls) in calls {
            let hash = hash(operation.method.bytes().chain(status.name().bytes()));
            let calls = if status.is_ok() { 1 } else { calls.min(MAX_FAILURES) as u64 };
            coverage.insert(CoveragePoint::Status { hash, calls });
        }
        observer.simulation
    }
}

impl Simulation {
    pub(super) fn total_calls(&self) -> i64 {
        self.calls.values().sum()
    }
}

impl Observer for CoverageObserver<'_> {
    fn calling(&mut self, call: &Call, request: &Value, _: f64) -> Option<Outcome> {
        let space = self.simulator.space;
        let stub = space.stub_of(&call.operation)?;
        let Simulation { case, stub_calls, parameters, bytes, .. } = &mut self.simulation;
        let (status, reply) = space.reply(case, stub, stub_calls, request, Some(parameters));
        *bytes = bytes.max(reply.aspect(Aspect::Size).number());
        Some(Outcome { status, reply: Arc::new(reply), seconds: 0.0 })
    }

    fn evaluating(&mut self, formula: &Formula, scope: &dyn Scope) {
        let address = std::ptr::from_ref(formula);
        let Some(&decision) = self.simulator.positions.get(&address) else { return };
        self.visits[decision] += 1;
        if self.visits[decision] > MAX_VISITS {
            return;
        }
        let observed @ Decision { expr, is_control_flow, conditions, constants, .. } =
            &self.simulator.decisions[decision];
        let Simulation { coverage, terms, .. } = &mut self.simulation;
        let value = expr.evaluate(scope);
        if *is_control_flow {
            coverage.insert(CoveragePoint::Outcome { decision, bucket: bucket(&value, 1.0) });
        }
        let truths = conditions.iter().map(|condition| condition.evaluate(scope).is_true());
        let bits = truths.fold(0, |bits, truth| bits << 1 | u64::from(truth));
        coverage.insert(CoveragePoint::Conditions { decision, bits });
        for (operand, range) in formula.evidence.ranges.iter().enumerate() {
            let bucket = bucket(&range.input.evaluate(scope), 1.0);
            coverage.insert(CoveragePoint::Operand { decision, operand, bucket });
        }
        for (candidate, other) in formula.evidence.alternatives.iter().enumerate() {
            if !other.evaluate(scope).loosely_equals(&value) {
                coverage.insert(CoveragePoint::Disagreement { decision, candidate });
            }
        }
        for (index, constant) in constants.iter().enumerate() {
            let values = observed.terms(constant, scope);
            terms.entry(ConstantId { decision, index }).or_default().extend(values);
        }
    }

    fn weighing(&mut self, limit: &TotalLimit, total: f64) {
        let address = std::ptr::from_ref(&limit.limit);
        let Some(&decision) = self.simulator.positions.get(&address) else { return };
        let constants = self.simulator.decisions[decision].constants.iter();
        for (index, _) in
            constants.enumerate().filter(|(_, it)| matches!(it.role, Role::Limit { .. }))
        {
            let terms = self.simulation.terms.entry(ConstantId { decision, index }).or_default();
            terms.extend((terms.len() < MAX_VISITS).then_some(total));
        }
    }

    fn returned(&mut self, operation: &OperationId, _: &Value, outcome: &Outcome) {
        *self.simulation.calls.entry((operation.clone(), outcome.status)).or_default() += 1;
    }
}

/// Gives similar values the same number. Positive numbers get `per_doubling` buckets for each
/// factor of two, after the buckets for zero or false, for true, and for negative numbers.
fn bucket(value: &Scalar, per_doubling: f64) -> u64 {
    match value {
        Scalar::Number(number) if *number > 0.0 => {
            3 + (per_doubling * libm::log2(number.max(1.0))).ceil() as u64
        }
        Scalar::Number(number) => 2 * u64::from(*number < 0.0),
        Scalar::Category(name) => hash(name.bytes()),
        other => u64::from(other.is_true()),
    }
}

fn hash(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0, |hash, byte| splitmix64(hash, byte.into()))
}
