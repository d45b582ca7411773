//! Short ways to build steps. Only the generator writes their formulas, so these always parse.

use seffer_model::{
    Action, Assignment, Concurrency, Distribution, Domain, Expr, Formula, Loop, Payload, Rule,
    Step, parse_variable,
};
use seffer_proto::{Path, Scalar, Status};

/// A variable of a message, and its formula.
pub(super) type FieldFormula = (String, Formula);

pub(super) fn formula(text: &str) -> Formula {
    text.parse::<Expr>().expect("a written formula parses").into()
}

pub(super) fn path(text: &str) -> Path {
    parse_variable(text).expect("a written path parses").path
}

pub(super) fn set(target: &str, value: &str) -> FieldFormula {
    (target.to_owned(), formula(value))
}

pub(super) fn chance(probability: f64) -> Formula {
    Rule::Chance(Expr::Number(probability)).into()
}

/// A distribution in which each of `values` is equally likely.
pub(super) fn evenly(values: impl IntoIterator<Item = f64>) -> Distribution {
    let values = values.into_iter().map(|value| (Scalar::Number(value), 1.0));
    Distribution::of(values).unwrap_or(Distribution::certain(Scalar::Number(0.0)))
}

pub(super) fn payload(formulas: Vec<FieldFormula>) -> Payload {
    let assign = |(target, value): FieldFormula| {
        Assignment::new(parse_variable(&target).expect("a written target parses"), value)
    };
    Payload::new(formulas.into_iter().map(assign).collect())
}

/// A step that takes about this many microseconds, give or take two fifths.
pub(super) fn work(microseconds: u64) -> Step {
    let ratio = evenly((0..32).map(|nth| 0.6 + f64::from(nth) * 0.0257));
    let typical = Expr::Number(microseconds as f64 / 1e6);
    Action::Work { seconds: Rule::Noisy { typical, ratio }.into() }.into()
}

pub(super) fn branch(guard: Formula, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Action::Branch { guard, then, otherwise }.into()
}

pub(super) fn bind(name: &str, value: &str) -> Step {
    Action::Let { name: name.into(), value: formula(value) }.into()
}

pub(super) fn update(name: &str, value: &str) -> Step {
    Action::Update { name: name.into(), value: formula(value) }.into()
}

/// A step that takes the `last` steps and leaves the loop if `guard` holds.
pub(super) fn break_if(guard: Formula, mut last: Vec<Step>) -> Step {
    last.push(Action::Break {}.into());
    branch(guard, last, Vec::new())
}

pub(super) fn repeat(
    index: &str,
    body: Vec<Step>,
    condition: Formula,
    at_most: Option<u64>,
) -> Step {
    Loop::new(index, Domain::Until { condition, at_most }, Concurrency::Sequential, body).into()
}

pub(super) fn reply(formulas: Vec<FieldFormula>) -> Step {
    Action::Return { status: Expr::from(Status::OK).into(), reply: payload(formulas) }.into()
}

/// A step that ends the execution with `status` if `guard` holds.
pub(super) fn fail_if(guard: Formula, status: Status) -> Step {
    let failure = Action::Return { status: Expr::from(status).into(), reply: Payload::default() };
    branch(guard, vec![work(60), failure.into()], Vec::new())
}
