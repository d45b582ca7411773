//! Works out what some steps of one behaviour cost, now and at ten times an input.

use std::cell::OnceCell;

use super::growth;
use super::{Cost, Finding, FindingKind, Tenfold};
use crate::{Behaviour, Breakdown, Domain, Expr, Model, PredictError, Question, Setting, Step};

/// The factor by which an input is scaled.
pub(super) const FACTOR: f64 = 10.0;
/// A request with more steps than this gets no estimate.
const MAX_STEPS: u64 = 2_000_000;
/// Scaled requests are large, so they need more steps than usual for enough runs.
const SCALED_BUDGET: u64 = 400_000;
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
        self.now.get_or_init(|| self.breakdown(self.model, None).ok()).as_ref()
    }

    /// The part of the model that the behaviour reaches.
    pub(super) fn reached(&self) -> &Model {
        self.reached.get_or_init(|| self.model.reached_from(&self.behaviour.operation))
    }

    /// Where the time of the behaviour goes in `model`, under a `setting`.
    pub(super) fn breakdown(
        &self,
        model: &Model,
        setting: Option<Setting>,
    ) -> Result<Breakdown, PredictError> {
        let question = Question {
            budget: setting.is_some().then_some(SCALED_BUDGET),
            settings: setting.into_iter().collect(),
            max_steps: MAX_STEPS,
            ..Question::new(self.behaviour.operation.clone())
        };
        model.breakdown(&question)
    }

    /// A finding without text, about `steps`, that costs these `seconds` of a request. It is also
    /// priced at ten times whichever of the `inputs` raises its cost most, or else the first.
    pub(super) fn finding(
        &self,
        kind: FindingKind,
        steps: &[&Step],
        inputs: &[Input],
        seconds: impl Fn(&Breakdown) -> f64,
    ) -> Option<Finding> {
        let cost = |breakdown: &Breakdown| Cost::of(seconds(breakdown), breakdown);
        let mut finding = Finding::new(kind, self.behaviour, steps, cost(self.now()?));
        let mut too_large = None;
        let mut scaled = |Input { target, name, .. }: &Input| {
            let setting = Setting::scale(&format!("{target}={FACTOR}")).ok()?;
            let then = self.breakdown(self.reached(), Some(setting));
            if matches!(then, Err(PredictError::TooLarge)) {
                too_large = Some(name.clone());
            }
            Some(Tenfold { input: name.clone(), cost: cost(&then.ok()?) })
        };
        let is_greater = |a: &Tenfold, b: &Tenfold| a.cost.seconds > MIN_RISE * b.cost.seconds;
        let greater = |best, other| if is_greater(&other, &best) { other } else { best };
        // A derived input is tried only if no other can be scaled.
        finding.tenfold = [false, true].into_iter().find_map(|is_derived| {
            let tried = inputs.iter().filter(|input| input.is_derived == is_derived);
            tried.filter_map(&mut scaled).take(MAX_INPUTS).reduce(greater)
        });
        if let (None, Some(input)) = (&finding.tenfold, too_large) {
            finding.warnings.push(format!(
                "at {FACTOR} times {input}, a request takes over {MAX_STEPS} steps, so there is no \
                 cost for that"
            ));
        }
        Some(finding)
    }

    /// What decides the iterations of these `loops`.
    pub(super) fn inputs_of<'s>(&self, loops: impl IntoIterator<Item = &'s Step>) -> Vec<Input> {
        let mut inputs = Vec::new();
        for step in loops {
            let Some(repeated) = step.action.as_loop() else { continue };
            if let Some(count) = growth::iterations(repeated) {
                let traced = growth::in_inputs(self.model, self.behaviour, &count);
                let scalable = |expr: &Expr| {
                    let read = expr.variables().into_iter().map(|it| Expr::from(it.clone()));
                    let amounts = read.filter(|it| !growth::is_flag(repeated, it));
                    Vec::from_iter(amounts.map(|it| Input::variable(&it)))
                };
                inputs.extend(scalable(&traced));
                inputs.extend(
                    scalable(&count).into_iter().map(|it| Input { is_derived: true, ..it }),
                );
            }
            if let Domain::Count(count) = &repeated.domain
                && let Some(target) = step.action.setting_target()
            {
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
