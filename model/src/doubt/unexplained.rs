//! The formulas that leave an answer to chance, and what each of them affects.

use seffer_proto::{Aspect, Segment, Variable};

use super::flow::Decisive;
use super::{Doubt, Topic};
use crate::{Action, Behaviour, Distribution, Expr, Formula, Holder, Model, Rule};

/// A size is worth a doubt if its standard deviation is this share of its mean.
const WIDE_SPREAD: f64 = 0.1;
/// For a string it must also be so many bytes, as names and ids vary in length to no effect.
const FEW_BYTES: f64 = 16.0;
/// A longer caption is cut.
const MAX_CAPTION: usize = 60;

/// A formula that is not exact, or that is exact by memorising its observations.
pub(crate) struct Unexplained<'a> {
    pub(crate) formula: &'a Formula,
    pub(crate) effect: Effect,
    /// What the formula gives, such as "its status".
    subject: String,
}

/// What an unexplained formula does to an answer.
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
}

impl<'a> Unexplained<'a> {
    /// Those of each behaviour, in the order of its text. Only the decisions of these behaviours
    /// count.
    pub(crate) fn find(model: &Model, behaviours: &[&'a Behaviour]) -> Vec<Vec<Self>> {
        let decisive = Decisive::of(behaviours);
        behaviours.iter().map(|behaviour| Self::of(model, behaviour, &decisive)).collect()
    }

    fn of(model: &Model, behaviour: &'a Behaviour, decisive: &Decisive) -> Vec<Self> {
        let mut found = Vec::new();
        for step in behaviour.walk() {
            if let Some(formula) = step.action.decision().filter(|formula| formula.is_in_doubt()) {
                let subject = match step.action {
                    Action::Return { .. } => "its status".to_owned(),
                    _ => quoted(&model.caption(&step.action)),
                };
                let effect =
                    if formula.evidence.is_overfit { Effect::Overfit } else { Effect::Decides };
                found.push(Self { formula, effect, subject });
            }
            for (holder, target, formula) in step.action.assignments(&behaviour.operation) {
                let effect = if !formula.is_in_doubt() {
                    continue;
                } else if formula.evidence.is_overfit {
                    Effect::Overfit
                } else if decisive.includes(&holder, &target) {
                    Effect::FeedsDecision
                } else if is_uncertain_size(model, &holder, &target, &formula.rule) {
                    Effect::Sizes
                } else {
                    continue;
                };
                found.push(Self { formula, effect, subject: describe(model, &holder, target) });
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
        };
        Doubt::new(Topic::Steps, text)
    }
}

impl Formula {
    /// A formula that was written or set by hand has no evidence, and is taken at its word.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.evidence.rows > 0 && !self.is_explained()
    }
}

fn is_uncertain_size(model: &Model, holder: &Holder, target: &Variable, rule: &Rule) -> bool {
    let message = match holder {
        Holder::Request(operation) => model.types(operation).0,
        Holder::Reply(operation) => model.types(operation).1,
        Holder::Local(_) => return false,
    };
    if !matches!(target.aspect, Aspect::Len | Aspect::Size) {
        return false;
    }
    let is_list = target.path.segments().last() != Some(&Segment::Each)
        && model
            .schema
            .field_at(message, target.path.segments())
            .is_some_and(|f| f.label.is_list());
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

fn describe(model: &Model, holder: &Holder, target: Variable) -> String {
    let name = if target.aspect == Aspect::Size && target.path.segments().is_empty() {
        "the size of the other fields".to_owned()
    } else {
        quoted(&Expr::Variable(target).to_string())
    };
    match holder {
        Holder::Request(callee) => format!("{name} in its calls of {}", model.short_label(callee)),
        Holder::Reply(_) => format!("{name} in its reply"),
        Holder::Local(_) => name,
    }
}

fn quoted(code: &str) -> String {
    match code.char_indices().nth(MAX_CAPTION) {
        Some((end, _)) => format!("`{}…`", &code[..end]),
        None => format!("`{code}`"),
    }
}
