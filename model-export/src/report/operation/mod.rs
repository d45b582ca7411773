//! Writes the section of the page that is about one operation.

mod flow;
mod formula_cards;
mod formula_plot;
mod unexplained;

use maud::{Markup, html};
use seffer_model::units::{count, number, percent, seconds};

use super::page::Analysis;
use super::{Operation, Report, latency_tiles, prose, stacked_bar, tile, what_if};
use crate::call_graph::{callees, edge_label};

/// If the model has more operations than this, all sections begin folded.
const MAX_UNFOLDED: usize = 12;

pub(super) fn section(report: &Report, operation: &Operation, analysis: &Analysis) -> Markup {
    let Operation { behaviour, callers, label, .. } = operation;
    let id = operation.id();
    let callees = callees(behaviour);
    let is_unfolded =
        report.operations.len() <= MAX_UNFOLDED && (operation.is_entry() || !callees.is_empty());
    let mut remarks = behaviour.remarks();
    // The last remark says whether the behaviour is fully explained.
    let badge = remarks.pop().unwrap_or_default();
    let matters = !analysis.doubts.is_empty() || analysis.unexplained.iter().any(|it| it.matters);
    let marks = [
        ("unexplained", !behaviour.is_explained() || matters),
        ("matters", matters),
        ("finding", !analysis.findings.is_empty()),
    ];
    let marks: Vec<_> = marks.iter().filter(|(_, has)| *has).map(|(mark, _)| *mark).collect();
    // The list of unexplained parts repeats some doubts.
    let is_listed = |text: &str| analysis.unexplained.iter().any(|part| part.text == text);
    html! {
        details.operation id=(operation.anchor()) data-name={ (id) " " (label) } data-component=(report.components[&id.component]) data-marks=(marks.join(" ")) open[is_unfolded] {
            summary {
                h3 { span.component { (id.component) } " " (operation.name_in_component()) }
                span.note { (remarks.join(", ")) " · " (seconds(behaviour.mean_seconds)) }
                @if !analysis.findings.is_empty() { span.badge.finding { (count(analysis.findings.len() as u64, "finding")) } }
                span.badge.explained[behaviour.is_explained()].matters[matters && !behaviour.is_explained()] { (badge) }
            }
            div.body {
                @if !label.ends_with(id.short_method()) { p { code.note { (id.short_method()) } } }
                @for doubt in analysis.doubts.iter().filter(|doubt| !is_listed(&doubt.text)) { p.warning { "Warning: " (prose(&doubt.text)) } }
                dl.tiles {
                    (latency_tiles(seconds(behaviour.mean_seconds), behaviour.percentiles.iter().map(|(percent, time)| (*percent, seconds(*time)))))
                    @if operation.is_entry() { (tile("from outside", format!("{}/s", number(behaviour.outside_rate)))) }
                    @if let Some(share) = behaviour.cpu_share { (tile("of a core in own time", percent(share))) }
                }
                @if let Some(breakdown) = analysis.breakdown.as_ref().filter(|it| it.parts().len() > 1) { (stacked_bar::of_time(report, breakdown)) }
                @if !callees.is_empty() {
                    p.links { b { "Calls per request " } @for (callee, calls) in callees { span { (report.link(callee)) " " (edge_label(calls)) } } }
                }
                @if !callers.is_empty() {
                    p.links { b { "Called by " } @for caller in callers { span { (report.link(caller)) } } }
                }
                h4 { "Behaviour " a.note href="#legend" { "legend" } }
                div.views {
                    pre.panel tabindex="0" role="group" aria-label="The behaviour as text" { (report.brief.text(behaviour, analysis.breakdown.as_ref())) }
                    div { div.diagram.panel.flow tabindex="0" role="group" aria-label="The behaviour as a diagram" { (flow::diagram(report, operation, analysis)) } }
                }
                (unexplained::list(operation, &analysis.unexplained))
                (what_if::panel(report, operation, analysis.has_answers))
                (formula_cards::cards(report.model, behaviour))
            }
        }
    }
}
