//! What `predict` answers for other arguments, worked out beforehand.

use maud::{Markup, html};
use rayon::prelude::*;
use seffer_model::units::{bytes, number, percent};
use seffer_model::{Behaviour, Expr, Load, PredictError, Prediction, Question};
use seffer_proto::Scalar;

use super::levers::{self, Lever};
use super::{Page, latencies, tiles};

/// The callees with the most calls are listed, and the first warnings.
const MAX_ROWS: usize = 40;
const MAX_WARNINGS: usize = 8;

/// How many levers an operation gets, and how many values each.
fn allowance(page: &Page, behaviour: &Behaviour) -> (usize, usize) {
    match (page.is_large(), behaviour.outside_rate > 0.0) {
        (false, true) => (8, 16),
        (false, false) => (3, 12),
        (true, _) => (2, 7),
    }
}

pub(super) fn panel(page: &Page, behaviour: &Behaviour) -> Markup {
    let asker = Asker { page, behaviour };
    let (most, steps) = allowance(page, behaviour);
    // Some that are tried turn out not to be settable, or to change nothing.
    let tried = levers::of(behaviour, steps).into_iter().take(3 * most);
    let tables = Vec::from_iter(tried.filter_map(|lever| asker.tabulate(lever)).take(most));
    let id = page.anchor(&behaviour.operation);
    html! {
        h4 { "What if" }
        div.what-if {
            @if tables.is_empty() {
                p.note { "No recorded argument changes the prediction." }
            } @else {
                div.controls {
                    label for={ (id) "-lever" } { "Change" }
                    select id={ (id) "-lever" } autocomplete="off" {
                        option { "nothing: requests as recorded" }
                        @for (lever, _) in &tables { option data-usual=(lever.usual) { (lever.target) } }
                    }
                    input type="range" min="0" aria-label="Its value" autocomplete="off" hidden;
                    output {}
                }
            }
            div.answer aria-live="polite" { (asker.answer(None, &asker.ask(None))) }
            @for (lever, answers) in &tables {
                template { @for (value, answer) in lever.values.iter().zip(answers) { div data-value=(Expr::from(value.clone())) { (answer) } } }
            }
        }
    }
}

struct Asker<'a> {
    page: &'a Page<'a>,
    behaviour: &'a Behaviour,
}

impl Asker<'_> {
    /// Through the text of `--set`, so that the command beneath the answer gives the same.
    fn ask(&self, setting: Option<&str>) -> Result<Prediction, PredictError> {
        let mut question = Question::new(self.behaviour.operation.clone());
        question.seed = self.page.seed;
        question.settings.extend(setting.map(str::parse).transpose()?);
        self.page.model.predict(&question)
    }

    /// None if the lever cannot be set, or changes nothing.
    fn tabulate(&self, mut lever: Lever) -> Option<(Lever, Vec<Markup>)> {
        let case = |value: &Scalar| {
            let setting = format!("{}={}", lever.target, Expr::from(value.clone()));
            (self.ask(Some(&setting)), setting)
        };
        let cases: Vec<_> = lever.values.par_iter().map(case).collect();
        let is_set = |(answer, _): &(_, _)| !matches!(answer, Err(PredictError::Setting { .. }));
        let effects = |answer: &Result<Prediction, _>| {
            answer
                .as_ref()
                .ok()
                .map(|p| (p.seconds, p.entry.reply_bytes, p.operations.clone(), p.statuses.clone()))
        };
        let cases = Vec::from_iter(cases.into_iter().take_while(is_set));
        if cases.iter().all(|(answer, _)| effects(answer) == effects(&cases[0].0)) {
            return None;
        }
        lever.usual = lever.usual.min(cases.len() - 1);
        Some((
            lever,
            cases.iter().map(|(answer, setting)| self.answer(Some(setting), answer)).collect(),
        ))
    }

    fn answer(&self, setting: Option<&str>, answer: &Result<Prediction, PredictError>) -> Markup {
        let (label, seed) =
            (self.page.model.label(&self.behaviour.operation), self.page.seed.to_string());
        let mut words = vec!["seffer", "predict", self.page.name, &label];
        words.extend(setting.into_iter().flat_map(|setting| ["--set", setting]));
        words.extend(["--seed", &seed].into_iter().filter(|_| self.page.seed != 1));
        html! {
            @match answer {
                Ok(prediction) => (self.figures(prediction)),
                Err(error) => p.warning { "No prediction: " (error) },
            }
            code.command { (shlex::try_join(words).unwrap_or_default()) }
        }
    }

    fn figures(&self, prediction: &Prediction) -> Markup {
        let total = |of: fn(&Load) -> f64| {
            prediction.operations.values().map(of).fold(0.0, |sum, part| sum + part)
        };
        // Spans seldom have sizes, and then there is none to show.
        let is_unsized = self.page.model.is_of_spans(&self.behaviour.operation);
        let bytes =
            |size: f64| if size == 0.0 && is_unsized { "–".to_owned() } else { bytes(size) };
        let totals = [
            ("calls".to_owned(), number(total(|load| load.calls))),
            (
                "bytes in calls".to_owned(),
                bytes(total(|load| load.request_bytes + load.reply_bytes)),
            ),
        ];
        let errors = prediction.statuses.iter().filter(|(status, _)| !status.is_ok());
        let errors = errors.map(|(status, share)| (status.to_string(), percent(*share)));
        let mut rows = Vec::from_iter(&prediction.operations);
        rows.sort_by(|a, b| b.1.calls.total_cmp(&a.1.calls));
        let unlisted = rows.split_off(rows.len().min(MAX_ROWS)).len();
        // In one order for all values, so that rows stay in place while the slider moves.
        rows.sort_by_key(|(operation, _)| *operation);
        let warnings = &prediction.warnings;
        let percentiles =
            prediction.percentiles.iter().map(|(percent, time)| (*percent, time.to_string()));
        html! {
            (tiles(totals.into_iter().chain(latencies(prediction.seconds, percentiles)).chain(errors)))
            @if !rows.is_empty() {
                table {
                    thead { tr { th { "At any depth" } th { "Calls" } th { "Sent" } th { "Received" } } }
                    tbody { @for (operation, load) in rows { tr {
                        td { (self.page.link(operation)) }
                        td { (number(load.calls)) } td { (bytes(load.request_bytes)) } td { (bytes(load.reply_bytes)) }
                    } } }
                }
            }
            @if unlisted > 0 { p.note { "The command below lists " (unlisted) " more, with fewer calls." } }
            @for warning in warnings.iter().take(MAX_WARNINGS) { p.warning { (warning) } }
            @if warnings.len() > MAX_WARNINGS { p.note { "The command below has all " (warnings.len()) " warnings." } }
        }
    }
}
