//! Writes the section of the page that is about one operation.

use maud::{Markup, html};
use seffer_model::units::{number, percent, seconds};
use seffer_model::{Behaviour, Detail};

use super::{Page, flow, formula_cards, latency_tiles, tile, what_if};
use crate::call_graph::{callees, edge_label};

/// If the model has more operations than this, all sections begin folded.
const MAX_UNFOLDED: usize = 12;

pub(super) fn section(page: &Page, behaviour: &Behaviour) -> Markup {
    let operation = &behaviour.operation;
    let callees = callees(behaviour);
    let is_entry = behaviour.outside_rate > 0.0;
    let is_unfolded = page.links.len() <= MAX_UNFOLDED && (is_entry || !callees.is_empty());
    let is_caller = |other: &&Behaviour| other.calls().any(|call| call.operation == *operation);
    let callers: Vec<_> = page.model.behaviours.iter().filter(is_caller).collect();
    let mut remarks = behaviour.remarks();
    // The last remark says whether the behaviour is fully explained.
    let badge = remarks.pop().unwrap_or_default();
    html! {
        details.operation id=(page.anchor(operation)) data-name=(operation) open[is_unfolded] {
            summary {
                h3 { span.component { (operation.component) } " " (operation.short_method()) }
                span.note { (remarks.join(", ")) " · " (seconds(behaviour.mean_seconds)) }
                span.badge.unexplained[!behaviour.is_explained()] { (badge) }
            }
            div.body {
                @for (_, doubt) in page.doubts.iter().filter(|(of, _)| *of == operation) { p.warning { "Warning: " (doubt) } }
                dl.tiles {
                    (latency_tiles(behaviour.mean_seconds, behaviour.percentiles.iter().map(|(percent, time)| (*percent, seconds(*time)))))
                    @if is_entry { (tile("from outside", format!("{}/s", number(behaviour.outside_rate)))) }
                    @if let Some(share) = behaviour.cpu_share { (tile("of a core in own time", percent(share))) }
                }
                @if !callees.is_empty() {
                    p.links { b { "Calls per request " } @for (callee, calls) in callees { span { (page.link(callee)) " " (edge_label(calls)) } } }
                }
                @if !callers.is_empty() {
                    p.links { b { "Called by " } @for caller in callers { span { (page.link(&caller.operation)) } } }
                }
                h4 { "Behaviour" }
                div.views {
                    pre.scroll tabindex="0" role="group" aria-label="The behaviour as text" { (page.model.show_behaviour(behaviour, Detail::Outline)) }
                    div.scroll.flow tabindex="0" role="group" aria-label="The behaviour as a diagram" { (flow::diagram(page, behaviour)) }
                }
                (what_if::panel(page, behaviour))
                (formula_cards::cards(page.model, behaviour))
            }
        }
    }
}
