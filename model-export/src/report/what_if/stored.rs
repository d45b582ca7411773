//! The answers that the page holds.
//!
//! Each parameter gets a `template` with one answer per value, and the page's script shows the one
//! that the slider is on.

use std::collections::BTreeSet;
use std::iter::zip;

use maud::{Markup, html};
use rayon::prelude::*;
use seffer_model::{PredictError, Question};

use super::answer::Outcome;
use super::parameters::{self, Parameter};
use super::{WhatIf, max_steps};
use crate::report::{Operation, Report};

/// Some candidates cannot be set or change nothing, so this many are tried for each parameter.
const TRIES_PER_PARAMETER: usize = 3;
/// Only this many parameters may change nothing but bytes. Most fields of most requests are such.
const MAX_SIZE_PARAMETERS: usize = 1;
/// Sampled calls and times that differ by no more than this share count as the same.
const SAMPLING_NOISE: f64 = 0.05;
/// A page has hundreds of answers, so it leaves those with more steps than this to `predict`.
const MAX_STEPS: u64 = 200_000;
/// The page holds answers for at most this many operations.
const MAX_ANSWERED: usize = 40;
/// An answer takes time and room for each operation that it reaches. The answered operations may
/// together reach this many times as many as the model has, so the page grows no faster than that.
const REACH_PER_OPERATION: usize = 5;

/// Chooses the operations for which the page holds answers: entries first, and then callers.
pub(in crate::report) fn answered_operations<'r, 'a>(
    report: &'r Report<'a>,
) -> Vec<&'r Operation<'a>> {
    let mut budget = REACH_PER_OPERATION * report.operations.len();
    let mut seen = BTreeSet::new();
    let ranked = report.entries().into_iter().chain(&report.operations);
    let candidates = ranked.filter(|operation| seen.insert(operation.position)).take(MAX_ANSWERED);
    let mut is_affordable = |operation: &&Operation| {
        let rest = budget.checked_sub(report.model.reachable(operation.id()).len());
        budget = rest.unwrap_or(budget);
        rest.is_some()
    };
    candidates.filter(|operation| is_affordable(operation)).collect()
}

pub(super) fn answers(report: &Report, operation: &Operation) -> Markup {
    let sweeps = sweeps(report, operation);
    let as_recorded =
        Outcome::of(report, operation, WhatIf::about(operation), max_steps(operation));
    let id = format!("{}-parameter", operation.anchor());
    html! {
        div.stored {
            @if sweeps.is_empty() {
                p.note { "No recorded argument changes the prediction." }
            } @else {
                div.controls {
                    label for=(id) { "Change" }
                    select id=(id) autocomplete="off" {
                        @for (_, parameter) in &sweeps { option data-range=(parameter.range()) { (parameter.target) } }
                    }
                    input type="range" min="0" value="0" aria-label="Its value" autocomplete="off";
                    output {}
                    span.note.range {}
                }
            }
            div.answer aria-live="polite" { (as_recorded.render(report, operation)) }
            @for (answers, _) in &sweeps { template { (answers) } }
        }
    }
}

/// Chooses the parameters, and returns each with an answer for each of its values.
fn sweeps(report: &Report, operation: &Operation) -> Vec<(Markup, Parameter)> {
    // A server can be asked anything, and should not keep its user waiting for the page.
    let is_brief = report.is_large() || report.options.is_served;
    let (max_parameters, max_values) = match (is_brief, operation.is_entry()) {
        (false, true) => (8, 12),
        (false, false) => (3, 8),
        (true, _) => (2, 7),
    };
    let candidates = parameters::candidates(report.model, operation.behaviour, max_values)
        .take(TRIES_PER_PARAMETER * max_parameters);
    let mut sweeps = Vec::new();
    let mut sizes = 0;
    for parameter in candidates {
        let is_only_size = !changes_calls_or_time(report, operation, &parameter);
        if is_only_size && sizes == MAX_SIZE_PARAMETERS {
            continue;
        }
        if let Some(answers) = sweep(report, operation, &parameter) {
            sizes += usize::from(is_only_size);
            sweeps.push((answers, parameter));
        }
        if sweeps.len() == max_parameters {
            break;
        }
    }
    sweeps
}

/// Whether the least and the greatest value that can be set lead to other calls or another time.
/// Breakdowns tell that far more quickly than answers do.
fn changes_calls_or_time(report: &Report, operation: &Operation, parameter: &Parameter) -> bool {
    let effects = |value: &String| {
        let (mut question, _) = parameter.what_if(operation, value).parse(report, operation)?;
        question.max_steps = MAX_STEPS;
        question.budget = Some(Question::QUICK / 4);
        let breakdown = report.model.breakdown(&question)?;
        let steps = operation.behaviour.walk().map(|step| breakdown.steps.get(&step.id));
        let runs = steps.map(|time| time.map_or(0.0, |time| time.runs));
        Ok(Vec::from_iter(runs.chain([breakdown.seconds()])))
    };
    let mut settable = parameter.values.iter().map(effects).filter(|it| !is_refused(it));
    match (settable.next(), settable.next_back()) {
        (Some(Ok(least)), Some(Ok(most))) => {
            zip(least, most).any(|(a, b)| (a - b).abs() > SAMPLING_NOISE * a.max(b))
        }
        (Some(least), Some(most)) => least.is_ok() || most.is_ok(),
        _ => false,
    }
}

/// Answers for each value of a parameter that can be set. Returns `None` if all answers are alike.
fn sweep(report: &Report, operation: &Operation, parameter: &Parameter) -> Option<Markup> {
    let try_value =
        |value| Outcome::of(report, operation, parameter.what_if(operation, value), MAX_STEPS);
    let outcomes = parameter.values.par_iter().map(|value| (value, try_value(value)));
    let outcomes: Vec<_> = outcomes.filter(|(_, outcome)| !is_refused(&outcome.answer)).collect();
    if outcomes.iter().all(|(_, outcome)| outcome.is_like(&outcomes[0].1)) {
        return None;
    }
    Some(
        html! { @for (value, outcome) in &outcomes { div data-value=(value) { (outcome.render(report, operation)) } } },
    )
}

fn is_refused<T>(result: &Result<T, PredictError>) -> bool {
    matches!(result, Err(PredictError::Setting { .. }))
}
