//! The formulas that leave a prediction to chance, and what each of them affects.

use seffer_proto::{Aspect, Segment, Variable};

use super::slice::BackwardSlice;
use crate::{
    Action, Behaviour, Distribution, Doubt, Expr, Formula, Location, Model, Rule, Step, Topic,
};

/// A size is worth a doubt if its standard deviation exceeds this share of its mean.
const WIDE_SPREAD: f64 = 0.1;
/// For a string, the deviation must also exceed this many bytes, as names and ids always vary.
const FEW_BYTES: f64 = 16.0;
/// A caption with more characters than this is cut short.
const MAX_CAPTION: usize = 60;

/// A formula that is not exact, or that is exact by memorising its observations.
pub(crate) struct Unexplained<'a> {
    pub(crate) formula: &'a Formula,
    pub(crate) effect: Effect,
    pub(super) step: &'a Step,
    /// The variable that the formula sets, unless it is a decision.
    pub(super) target: Option<(Location, Variable)>,
    /// What the formula gives, such as "its status".
    pub(super) subject: String,
}

/// What an unexplained formula does to a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// It may be wrong for any input that was not recorded.
    Overfit,
    /// It is a guard, a count or a status.
    Decides,
    /// A guard, count or status further on reads its value.
    FeedsDecision,
    /// It is the size of a part of a message.
    Sizes,
    /// None of these holds.
    Harmless,
}

impl<'a> Unexplained<'a> {
    /// The unexplained formulas of each behaviour that have an effect, in the order of its steps. A
    /// value counts as feeding a decision only if that decision is in one of `behaviours`.
    pub(crate) fn find(model: &Model, behaviours: &[&'a Behaviour]) -> Vec<Vec<Self>> {
        let slice = BackwardSlice::of(behaviours);
        let with_effect = |behaviour: &&'a Behaviour| {
            let all = Self::of(model, behaviour, &slice).into_iter();
            all.filter(|found| found.effect != Effect::Harmless).collect()
        };
        behaviours.iter().map(with_effect).collect()
    }

    pub(super) fn of(model: &Model, behaviour: &'a Behaviour, slice: &BackwardSlice) -> Vec<Self> {
        let mut found = Vec::new();
        for step in behaviour.walk() {
            for formula in step.action.decisions().into_iter().filter(|it| it.is_doubtful()) {
                let subject = if matches!(step.action, Action::Return { .. }) {
                    "its status".to_owned()
                } else {
                    quoted(&model.caption(&step.action))
                };
                let effect =
                    if formula.evidence.is_overfit { Effect::Overfit } else { Effect::Decides };
                found.push(Self { formula, effect, step, target: None, subject });
            }
            for (location, target, formula) in step.action.assignments(&behaviour.operation) {
                let effect = if !formula.is_doubtful() {
                    continue;
                } else if formula.evidence.is_overfit {
                    Effect::Overfit
                } else if slice.includes(&location, &target) {
                    Effect::FeedsDecision
                } else if is_uncertain_size(model, &location, &target, &formula.rule) {
                    Effect::Sizes
                } else if target.aspect == Aspect::Size || is_surrogate(&step.action, formula) {
                    continue;
                } else {
                    Effect::Harmless
                };
                let subject = describe(model, &location, target.clone());
                found.push(Self {
                    formula,
                    effect,
                    step,
                    target: Some((location, target)),
                    subject,
                });
            }
        }
        found
    }

    pub(crate) fn doubt(&self) -> Doubt {
        let subject = &self.subject;
        let text = match self.effect {
            Effect::Overfit => format!(
                "the formula for {subject} may only memorise the recording, and be wrong for other \
                 inputs; record more varied requests"
            ),
            Effect::Decides => format!(
                "{subject} is not fully explained, so what follows from it is an average over the \
                 recorded requests"
            ),
            Effect::FeedsDecision => format!(
                "{subject} is not known exactly and decides a later step, so what follows from it \
                 is an average"
            ),
            Effect::Sizes => format!(
                "{subject} is not explained, so the bytes are an average over the recorded requests"
            ),
            Effect::Harmless => {
                format!("{subject} is not explained, but no call and no time depends on it")
            }
        };
        Doubt::new(Topic::Steps, text)
    }
}

/// Whether `formula` gives made-up values in the message of `action`.
fn is_surrogate(action: &Action, formula: &Formula) -> bool {
    let fields = match action {
        Action::Call(call) => &call.arguments.fields[..],
        Action::Return { reply, .. } => &reply.fields,
        _ => &[],
    };
    fields.iter().any(|field| field.is_surrogate && std::ptr::eq(&field.value, formula))
}

/// Whether `target` is a length or a size, and `rule` lets it vary enough to matter.
fn is_uncertain_size(model: &Model, location: &Location, target: &Variable, rule: &Rule) -> bool {
    let message = match location {
        Location::Request(operation) => model.types(operation).0,
        Location::Reply(operation) => model.types(operation).1,
        Location::Local(_) => return false,
    };
    if !matches!(target.aspect, Aspect::Len | Aspect::Size) {
        return false;
    }
    let path = target.path.segments();
    let is_list = path.last() != Some(&Segment::Each)
        && model.schema.field_at(message, path).is_some_and(|field| field.label.is_list());
    let least = if is_list { 0.0 } else { FEW_BYTES };
    match rule {
        Rule::Random(sizes) => standard_deviation(sizes) > least.max(WIDE_SPREAD * sizes.mean()),
        Rule::Mostly { otherwise, .. } => otherwise.quantile(1.0).number() >= least,
        Rule::Exact(_) | Rule::Noisy { .. } | Rule::Chance(_) => false,
    }
}

fn standard_deviation(values: &Distribution) -> f64 {
    let mean = values.mean();
    let squares = values.outcomes().iter().map(|(value, p)| p * (value.number() - mean).powi(2));
    squares.sum::<f64>().sqrt()
}

fn describe(model: &Model, location: &Location, target: Variable) -> String {
    let name = if target.aspect == Aspect::Size && target.path.segments().is_empty() {
        "the size of the other fields".to_owned()
    } else {
        quoted(&Expr::Variable(target).to_string())
    };
    match location {
        Location::Request(callee) => {
            format!("{name} in its calls of {}", model.short_label(callee))
        }
        Location::Reply(_) => format!("{name} in its reply"),
        Location::Local(_) => name,
    }
}

fn quoted(code: &str) -> String {
    match code.char_indices().nth(MAX_CAPTION) {
        Some((end, _)) => format!("`{}…`", &code[..end]),
        None => format!("`{code}`"),
    }
}
