//! The what-if panel, which holds the answers of `predict` for other arguments.
//!
//! All answers are computed here. Each parameter gets a `template` with one answer per value, and
//! the page's script shows the one that the slider is on.

use maud::{Markup, html};
use rayon::prelude::*;
use seffer_model::units::{bytes, number, percent};
use seffer_model::{Behaviour, Expr, Load, PredictError, Prediction, Question};
use seffer_proto::{OperationId, Scalar};

use super::parameters::{self, Parameter};
use super::{Page, latency_tiles, tile};

/// An answer lists only this many callees, those with the most calls, and this many warnings.
const MAX_ROWS: usize = 40;
const MAX_WARNINGS: usize = 8;
/// Some candidates cannot be set or change nothing, so this many are tried for each parameter.
const TRIES_PER_PARAMETER: usize = 3;
/// A page has hundreds of answers, so it leaves those with more steps than this to `predict`.
const MAX_STEPS: u64 = 200_000;
const DEFAULT_SEED: u64 = 1;

type Outcome = Result<Prediction, PredictError>;

pub(super) fn panel(page: &Page, behaviour: &Behaviour) -> Markup {
    let operation = &behaviour.operation;
    let (max_parameters, max_values) = match (page.is_large(), behaviour.outside_rate > 0.0) {
        (false, true) => (8, 16),
        (false, false) => (3, 12),
        (true, _) => (2, 7),
    };
    let sweeps: Vec<_> = parameters::candidates(behaviour, max_values)
        .into_iter()
        .take(TRIES_PER_PARAMETER * max_parameters)
        .filter_map(|parameter| sweep(page, operation, parameter))
        .take(max_parameters)
        .collect();
    let id = format!("{}-parameter", page.anchor(operation));
    html! {
        h4 { "What if" }
        div.what-if {
            @if sweeps.is_empty() {
                p.note { "No recorded argument changes the prediction." }
            } @else {
                div.controls {
                    label for=(id) { "Change" }
                    select id=(id) autocomplete="off" {
                        option { "nothing: requests as recorded" }
                        @for (parameter, _) in &sweeps { option data-typical=(parameter.typical) { (parameter.variable) } }
                    }
                    input type="range" min="0" aria-label="Its value" autocomplete="off" hidden;
                    output {}
                }
            }
            div.answer aria-live="polite" { (answer(page, operation, None, &predict(page, operation, None))) }
            @for (parameter, answers) in &sweeps {
                template { @for (value, answer) in parameter.values.iter().zip(answers) { div data-value=(Expr::from(value.clone())) { (answer) } } }
            }
        }
    }
}

/// The setting is parsed from the text for `--set`, so that the command under an answer repeats it.
fn predict(page: &Page, operation: &OperationId, setting: Option<&str>) -> Outcome {
    let mut question = Question::new(operation.clone());
    question.seed = page.seed;
    if setting.is_some() {
        question.max_steps = MAX_STEPS;
    }
    question.settings.extend(setting.map(str::parse).transpose()?);
    page.model.predict(&question)
}

/// Answers for each value of a parameter. Returns `None` if it cannot be set or changes nothing.
fn sweep(
    page: &Page,
    operation: &OperationId,
    mut parameter: Parameter,
) -> Option<(Parameter, Vec<Markup>)> {
    let try_value = |value: &Scalar| {
        let setting = format!("{}={}", parameter.variable, Expr::from(value.clone()));
        (predict(page, operation, Some(&setting)), setting)
    };
    let mut outcomes: Vec<_> = parameter.values.par_iter().map(try_value).collect();
    let refused = outcomes.iter().position(|(o, _)| matches!(o, Err(PredictError::Setting { .. })));
    outcomes.truncate(refused.unwrap_or(outcomes.len()));
    let effects = |outcome: &Outcome| {
        let p = outcome.as_ref().ok()?;
        Some((p.seconds, p.entry.reply_bytes, p.operations.clone(), p.statuses.clone()))
    };
    if outcomes.iter().all(|(outcome, _)| effects(outcome) == effects(&outcomes[0].0)) {
        return None;
    }
    parameter.typical = parameter.typical.min(outcomes.len() - 1);
    let answers = outcomes.iter().map(|(o, setting)| answer(page, operation, Some(setting), o));
    Some((parameter, answers.collect()))
}

fn answer(
    page: &Page,
    operation: &OperationId,
    setting: Option<&str>,
    outcome: &Outcome,
) -> Markup {
    let label = page.model.label(operation);
    let seed = page.seed.to_string();
    let mut command = vec!["seffer", "predict", page.file_name, &label];
    command.extend(setting.into_iter().flat_map(|setting| ["--set", setting]));
    if page.seed != DEFAULT_SEED {
        command.extend(["--seed", &seed]);
    }
    html! {
        @match outcome {
            Ok(prediction) => (summary(page, operation, prediction)),
            Err(PredictError::TooLarge) if setting.is_some() => p.note { "This request is too large to work out for the page. Ask the command below." },
            Err(error) => p.warning { "No prediction: " (error) },
        }
        code.command { (shlex::try_join(command).unwrap_or_default()) }
    }
}

fn summary(page: &Page, operation: &OperationId, prediction: &Prediction) -> Markup {
    let Prediction { operations, percentiles, statuses, warnings, .. } = prediction;
    let total = |of: fn(&Load) -> f64| operations.values().map(of).sum::<f64>();
    // Spans seldom record sizes, so their 0 means unknown.
    let is_from_spans = page.model.is_from_spans(operation);
    let bytes =
        |size: f64| if size == 0.0 && is_from_spans { "–".to_owned() } else { bytes(size) };
    let mut rows = Vec::from_iter(operations);
    rows.sort_by(|a, b| b.1.calls.total_cmp(&a.1.calls));
    rows.truncate(MAX_ROWS);
    // The order is the same for all values, so that rows stay in place while the slider moves.
    rows.sort_by_key(|(callee, _)| *callee);
    html! {
        dl.tiles {
            (tile("calls", number(total(|load| load.calls))))
            (tile("bytes in calls", bytes(total(|load| load.request_bytes + load.reply_bytes))))
            (latency_tiles(prediction.seconds, percentiles.iter().map(|(percent, time)| (*percent, time.to_string()))))
            @for (status, share) in statuses { @if !status.is_ok() { (tile(&status.to_string(), percent(*share))) } }
        }
        @if !rows.is_empty() {
            table {
                thead { tr { th { "At any depth" } th { "Calls" } th { "Sent" } th { "Received" } } }
                tbody { @for (callee, load) in rows { tr {
                    td { (page.link(callee)) }
                    td { (number(load.calls)) } td { (bytes(load.request_bytes)) } td { (bytes(load.reply_bytes)) }
                } } }
            }
        }
        @if operations.len() > MAX_ROWS { p.note { "The command below lists " (operations.len() - MAX_ROWS) " more, with fewer calls." } }
        @for warning in warnings.iter().take(MAX_WARNINGS) { p.warning { (warning) } }
        @if warnings.len() > MAX_WARNINGS { p.note { "The command below has all " (warnings.len()) " warnings." } }
    }
}
