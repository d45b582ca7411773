//! Works out what some steps of one behaviour cost, now and at ten times an input.

use std::cell::OnceCell;

use seffer_proto::Variable;

use super::growth;
use super::{Cost, Tenfold};
use crate::{Behaviour, Breakdown, Domain, Expr, Model, Question, Rule, Setting, Step};

/// The factor by which an input is scaled.
pub(super) const FACTOR: f64 = 10.0;
/// A request with more steps than this gets no estimate.
const MAX_STEPS: u64 = 2_000_000;
/// At most so many inputs are tried for one finding.
const MAX_INPUTS: usize = 4;
/// An input drives a cost if scaling it raises the cost by this factor, which noise does not.
const MIN_RISE: f64 = 1.1;

/// Runs one behaviour for the detectors, and only once one of them has something to measure.
pub(super) struct Estimator<'a> {
    pub(super) model: &'a Model,
    pub(super) behaviour: &'a Behaviour,
    now: OnceCell<Option<Breakdown>>,
    /// A setting copies its model, so it is given only the part that the behaviour reaches.
    reached: OnceCell<Model>,
}

/// Something that can be scaled.
#[derive(Clone, PartialEq)]
pub(super) struct Input {
    /// As `predict --scale` takes it.
    target: String,
    /// As a reader is told.
    name: String,
    /// Whether it follows from other inputs. Scaling it would ignore their caps.
    is_derived: bool,
}

impl<'a> Estimator<'a> {
    pub(super) fn new(model: &'a Model, behaviour: &'a Behaviour) -> Self {
        Self { model, behaviour, now: OnceCell::new(), reached: OnceCell::new() }
    }

    /// Where the time of the recorded requests goes.
    pub(super) fn now(&self) -> Option<&Breakdown> {
        self.now.get_or_init(|| self.breakdown(self.model, None)).as_ref()
    }

    /// The part of the model that the behaviour reaches.
    pub(super) fn reached(&self) -> &Model {
        self.reached.get_or_init(|| self.model.reached_from(&self.behaviour.operation))
    }

    /// Where the time of the behaviour goes in `model`, under a `setting`.
    pub(super) fn breakdown(&self, model: &Model, setting: Option<Setting>) -> Option<Breakdown> {
        let question = Question {
            settings: setting.into_iter().collect(),
            max_steps: MAX_STEPS,
            ..Question::new(self.behaviour.operation.clone())
        };
        model.breakdown(&question).ok()
    }

    /// The cost of the `seconds` that a finding takes of the recorded requests.
    pub(super) fn cost(&self, seconds: impl Fn(&Breakdown) -> f64) -> Option<Cost> {
        self.now().map(|now| Cost::of(seconds(now), now))
    }

    /// That cost at ten times whichever of the `inputs` raises it most, or else the first. A derived
    /// input is tried only if no other can be scaled.
    pub(super) fn tenfold(
        &self,
        inputs: &[Input],
        seconds: impl Fn(&Breakdown) -> f64,
    ) -> Option<Tenfold> {
        let scaled = |Input { target, name, .. }: &Input| {
            let setting = Setting::scale(&format!("{target}={FACTOR}")).ok()?;
            let then = self.breakdown(self.reached(), Some(setting))?;
            Some(Tenfold { input: name.clone(), cost: Cost::of(seconds(&then), &then) })
        };
        let is_greater = |a: &Tenfold, b: &Tenfold| a.cost.seconds > MIN_RISE * b.cost.seconds;
        let greater = |best, other| if is_greater(&other, &best) { other } else { best };
        [false, true].into_iter().find_map(|is_derived| {
            let tried = inputs.iter().filter(|input| input.is_derived == is_derived);
            tried.filter_map(&scaled).take(MAX_INPUTS).reduce(greater)
        })
    }

    /// What decides the iterations of these `loops`.
    pub(super) fn inputs_of<'s>(&self, loops: impl IntoIterator<Item = &'s Step>) -> Vec<Input> {
        let mut inputs = Vec::new();
        for step in loops {
            let Some(repeated) = step.action.as_loop() else { continue };
            if let Some(count) = growth::iterations(repeated) {
                let traced = growth::in_inputs(self.model, self.behaviour, &count);
                let input = |variable: &Variable| Input::variable(&variable.clone().into());
                inputs.extend(traced.variables().into_iter().map(input));
                let direct = count.variables().into_iter().map(input);
                inputs.extend(direct.map(|input| Input { is_derived: true, ..input }));
            }
            if let Domain::Count(count) = &repeated.domain
                && !matches!(count.rule, Rule::Exact(_))
                && let Some(call) = repeated.body.iter().find_map(|step| step.action.as_call())
            {
                let target = format!("repeat({})", call.name);
                inputs.push(Input {
                    target,
                    name: "its iterations".to_owned(),
                    is_derived: !count.rule.is_independent(),
                });
            }
        }
        let firsts = inputs.iter().enumerate().filter(|(at, it)| !inputs[..*at].contains(it));
        firsts.map(|(_, input)| input.clone()).collect()
    }
}

impl Input {
    pub(super) fn variable(variable: &Expr) -> Self {
        Self { target: variable.to_string(), name: variable.to_string(), is_derived: false }
    }
}

impl Cost {
    /// `seconds` as a part of the response time in `whole`.
    pub(super) fn of(seconds: f64, whole: &Breakdown) -> Self {
        let share = if seconds > 0.0 { (seconds / whole.seconds()).min(1.0) } else { 0.0 };
        Self { seconds, share }
    }
}

/// The seconds for which `steps`, and the steps inside them, delay the reply.
pub(super) fn seconds_of(steps: &[&Step], breakdown: &Breakdown) -> f64 {
    steps.iter().map(|step| breakdown.of_step(step).seconds).sum()
}
