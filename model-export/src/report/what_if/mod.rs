//! The what-if panel, which has the answers of `predict` for other requests, replies and loads.
//!
//! A slider goes through [`stored`] answers, and a form takes any other question. A served page
//! posts that, and a file prints the command that answers it.

mod answer;
mod parameters;
mod question;
mod stored;
mod targets;

use maud::{Markup, html};

use self::answer::Outcome;
pub use self::question::WhatIf;
pub(super) use self::stored::answered_operations;
use super::{Operation, Report, printable};

/// An answer takes a few runs for each class of requests. One run of each may together have this
/// many steps, so that an answer takes seconds at most.
const MAX_STEPS_OF_ALL_CLASSES: u64 = 2_000_000;

impl Report<'_> {
    /// Answers a question from the page, with HTML that takes the place of the last answer.
    pub fn answer(&self, what_if: WhatIf) -> String {
        let Some(operation) = self.operations.get(what_if.operation) else {
            return printable(html! { p.warning { "This page is of another model. Reload it." } });
        };
        let outcome = Outcome::of(self, operation, what_if, max_steps(operation));
        printable(outcome.render(self, operation))
    }
}

fn max_steps(operation: &Operation) -> u64 {
    MAX_STEPS_OF_ALL_CLASSES / operation.behaviour.requests.len().max(1) as u64
}

pub(super) fn panel(report: &Report, operation: &Operation, has_answers: bool) -> Markup {
    html! {
        h4 { "What if" }
        div.what-if {
            @if has_answers { (stored::answers(report, operation)) }
            (form(report, operation, report.options.is_served || !has_answers))
        }
    }
}

fn form(report: &Report, operation: &Operation, is_open: bool) -> Markup {
    let is_served = report.options.is_served;
    let list = format!("{}-targets", operation.anchor());
    let command = WhatIf::about(operation).command(report, operation);
    html! {
        details.ask id={ (operation.anchor()) "-ask" } open[is_open] {
            summary { "Ask anything" }
            form autocomplete="off" data-operation=(operation.position) data-command=(command) data-path=[is_served.then_some(Report::ANSWER_PATH)] {
                div.controls.change {
                    input name="target" list=(list) placeholder="field, status, chance, workers…" aria-label="What changes" spellcheck="false" autocapitalize="off";
                    select name="flag" aria-label="How it changes" { option value="set" { "is" } option value="scale" { "times" } }
                    input name="value" placeholder="value" aria-label="The value or factor" spellcheck="false" autocapitalize="off";
                }
                datalist id=(list) { @for target in targets::suggestions(report.model, operation.behaviour) { option value=(target) {} } }
                div.controls {
                    input name="amount" type="number" min="0" step="any" placeholder="load as recorded" aria-label="The load";
                    select name="load" aria-label="The unit of the load" { option value="rate" { "a second" } option value="users" { "users" } }
                    @if is_served { button { "Predict" } }
                }
            }
            div.answer aria-live="polite" {
                @if !is_served {
                    code.command { (command) }
                    p.note { "Run that command, or have this page answer: " code { (question::serve_command(report)) } }
                }
            }
        }
    }
}
