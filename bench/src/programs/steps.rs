//! Short ways to write steps. The texts come from this module's callers, and always parse.

use seffer_model::{
    Action, Assignment, Distribution, Expr, Formula, Payload, Rule, Step, parse_variable,
};
use seffer_proto::{Path, Scalar};

/// A figure of a message, and its formula.
pub(super) type Setting = (String, Formula);

pub(super) fn formula(text: &str) -> Formula {
    text.parse::<Expr>().expect("a written formula parses").into()
}

pub(super) fn path(text: &str) -> Path {
    parse_variable(text).expect("a written path parses").path
}

pub(super) fn set(target: &str, value: &str) -> Setting {
    (target.to_owned(), formula(value))
}

pub(super) fn chance(probability: f64) -> Formula {
    Rule::Chance(Expr::Number(probability)).into()
}

/// Each of `values` equally often.
pub(super) fn evenly(values: impl IntoIterator<Item = f64>) -> Distribution {
    let values = values.into_iter().map(|value| (Scalar::Number(value), 1.0));
    Distribution::of(values).unwrap_or(Distribution::certain(Scalar::Number(0.0)))
}

pub(super) fn payload(settings: Vec<Setting>) -> Payload {
    let assign = |(target, value): Setting| {
        Assignment::new(parse_variable(&target).expect("a written target parses"), value)
    };
    Payload::new(settings.into_iter().map(assign).collect())
}

/// About so many microseconds, give or take two fifths.
pub(super) fn work(microseconds: u64) -> Step {
    let ratio = evenly((0..32).map(|nth| 0.6 + f64::from(nth) * 0.0257));
    let typical = Expr::Number(microseconds as f64 / 1e6);
    Action::Work { seconds: Rule::Noisy { typical, ratio }.into() }.into()
}

pub(super) fn branch(guard: Formula, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Action::Branch { guard, then, otherwise }.into()
}

pub(super) fn reply(settings: Vec<Setting>) -> Step {
    Action::Return { status: formula("\"OK\""), reply: payload(settings) }.into()
}

/// Returns `status` if `guard` holds.
pub(super) fn fail_if(guard: Formula, status: &str) -> Step {
    let status = formula(&format!("\"{status}\""));
    let failure = Action::Return { status, reply: Payload::default() };
    branch(guard, vec![work(60), failure.into()], Vec::new())
}
