//! Works out the answer to one what-if, and writes it.

use maud::{Markup, html};
use seffer_model::units::{bytes, number, percent, seconds};
use seffer_model::{Answer, LoadPrediction, PredictError, Prediction, Question, Simulation};

use super::WhatIf;
use crate::report::overview::load::curve;
use crate::report::{Operation, Report, latency_tiles, prose, stacked_bar, tile};

/// An answer lists only this many callees, those with the most calls, and this many warnings.
const MAX_ROWS: usize = 20;
const MAX_WARNINGS: usize = 8;

/// A question with its answer, or with the reason why there is none.
pub(super) struct Outcome {
    what_if: WhatIf,
    pub(super) answer: Result<Answer, PredictError>,
    /// The simulation behind an answer under load, for its curve.
    simulation: Option<Simulation>,
}

impl Outcome {
    pub(super) fn of(
        report: &Report,
        operation: &Operation,
        what_if: WhatIf,
        max_steps: u64,
    ) -> Self {
        let model = report.model;
        let mut simulation = None;
        let answer = what_if.parse(report, operation).and_then(|(question, asked)| {
            let question = Question { max_steps, ..question };
            let (answer, simulated) = Answer::with_simulation(model, &question, asked)?;
            simulation = simulated;
            answer.with_breakdown(model, &question)
        });
        Self { what_if, answer, simulation }
    }

    /// Whether both have the same calls, time, reply and statuses, or neither has any.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|outcome| {
            let it = &outcome.answer.as_ref().ok()?.prediction;
            Some((it.seconds, it.entry.reply_bytes, &it.operations, &it.statuses))
        });
        ours == theirs
    }

    pub(super) fn render(&self, report: &Report, operation: &Operation) -> Markup {
        html! {
            @match &self.answer {
                Ok(answer) => (self.summary(report, operation, answer)),
                Err(PredictError::TooLarge) => p.note { "This request is too large to work out for the page. Ask the command below." },
                Err(error) => p.warning { "No prediction: " (prose(&error.to_string())) },
            }
            code.command { (self.what_if.command(report, operation)) }
        }
    }

    fn summary(&self, report: &Report, operation: &Operation, answer: &Answer) -> Markup {
        let Prediction { operations, statuses, .. } = &answer.prediction;
        let total = answer.prediction.total();
        let all_bytes = total.request_bytes + total.reply_bytes;
        // Spans seldom record sizes, so their 0 means unknown.
        let is_from_spans = report.model.is_from_spans(operation.id());
        let has_bytes = all_bytes > 0.0 || !is_from_spans;
        let bytes =
            |size: f64| if size == 0.0 && is_from_spans { "–".to_owned() } else { bytes(size) };
        let mut rows = Vec::from_iter(operations);
        rows.sort_by(|a, b| b.1.calls.total_cmp(&a.1.calls));
        rows.truncate(MAX_ROWS);
        // The order is the same for all values, so that rows stay in place while the slider moves.
        rows.sort_by_key(|(callee, _)| *callee);
        let loaded = answer.load.as_ref().map(|(_, loaded)| loaded);
        let warnings = Vec::from_iter(answer.warnings());
        html! {
            dl.tiles {
                @if let Some(loaded) = loaded { (tile("a second", number(loaded.rate))) }
                @if let Some(mean) = answer.seconds() { (latency_tiles(seconds(mean), answer.percentile_texts())) }
                @if !operations.is_empty() {
                    (tile("calls", number(total.calls)))
                    @if has_bytes { (tile("bytes in calls", bytes(all_bytes))) }
                }
                @for (status, share) in statuses { @if !status.is_ok() { (tile(&status.to_string(), percent(*share))) } }
            }
            @match &answer.breakdown {
                Some(breakdown) if breakdown.parts().len() > 1 => (stacked_bar::of_time(report, breakdown)),
                Some(_) => {},
                None => p.warning { "The system cannot keep up with this rate. Its queues grow without end, so there is no response time." },
            }
            @if let Some((simulation, loaded)) = self.simulation.as_ref().zip(loaded) { (under_load(report, simulation, loaded)) }
            @if !rows.is_empty() {
                table {
                    thead { tr { th { "At any depth" } th { "Calls" } @if has_bytes { th { "Sent" } th { "Received" } } } }
                    tbody { @for (callee, load) in rows { tr {
                        td { (report.link(callee)) }
                        td { (number(load.calls)) }
                        @if has_bytes { td { (bytes(load.request_bytes)) } td { (bytes(load.reply_bytes)) } }
                    } } }
                }
            }
            @if operations.len() > MAX_ROWS { p.note { "The command below lists " (operations.len() - MAX_ROWS) " more, with fewer calls." } }
            @for warning in warnings.iter().take(MAX_WARNINGS) { p.warning { (prose(warning)) } }
            @if warnings.len() > MAX_WARNINGS { p.note { "The command below has all " (warnings.len()) " warnings." } }
        }
    }
}

/// Writes the capacity, and how busy each component is.
fn under_load(report: &Report, simulation: &Simulation, loaded: &LoadPrediction) -> Markup {
    let asked = loaded.times.as_ref().map(|it| ("mean as asked", [loaded.rate, it.mean.seconds]));
    let mut rows = Vec::from_iter(&loaded.components);
    rows.sort_by(|a, b| b.1.utilisation.unwrap_or(0.0).total_cmp(&a.1.utilisation.unwrap_or(0.0)));
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".to_owned());
    html! {
        (curve(simulation, asked))
        table {
            thead { tr { th { "Component" } th { "In use" } th { "Waiting" } th { "At once" } } }
            tbody { @for (name, load) in rows.iter().take(MAX_ROWS) { tr {
                td { (report.component_link(name)) @if let Some(limit) = &load.limit { " " span.note { (limit) } } }
                td { (or_dash(load.utilisation.map(|share| format!("{:.0}%", 100.0 * share)))) }
                td { (or_dash(load.waiting_seconds.map(seconds))) }
                td { (number(load.at_once)) }
            } } }
        }
        p.note { "This table is about all operations in their recorded mix, and its waiting is that of a mean request of any." }
        @if rows.len() > MAX_ROWS { p.note { "The command below lists " (rows.len() - MAX_ROWS) " more, which are less busy." } }
    }
}
