//! The part of the page that is about one operation.

use maud::{Markup, html};
use seffer_model::units::{number, percent, seconds};
use seffer_model::{Behaviour, Detail};

use super::{Page, flow, formulas, latencies, tiles, what_if};
use crate::call_graph::{callees, times};

/// In a model with more operations, all begin folded.
const FEW: usize = 12;

pub(super) fn section(page: &Page, behaviour: &Behaviour) -> Markup {
    let (operation, callees) = (&behaviour.operation, callees(behaviour));
    let is_open =
        page.anchors.len() <= FEW && (behaviour.outside_rate > 0.0 || !callees.is_empty());
    let calls_it = |other: &&Behaviour| other.calls().any(|call| call.operation == *operation);
    let callers = Vec::from_iter(page.model.behaviours.iter().filter(calls_it));
    let mut remarks = behaviour.remarks();
    let verdict = remarks.pop().unwrap_or_default();
    let rate = (behaviour.outside_rate > 0.0)
        .then(|| ("from outside".into(), format!("{}/s", number(behaviour.outside_rate))));
    let cpu = behaviour.cpu_share.map(|share| ("of a core in own time".into(), percent(share)));
    let doubts = page.doubts.iter().filter(|(of, _)| *of == operation);
    let percentiles =
        behaviour.percentiles.iter().map(|(percent, time)| (*percent, seconds(*time)));
    html! {
        details.operation id=(page.anchor(operation)) data-name=(operation) open[is_open] {
            summary {
                h3 { span.component { (operation.component) } " " (operation.short_method()) }
                span.note { (remarks.join(", ")) " · " (seconds(behaviour.mean_seconds)) }
                span.verdict.open[!behaviour.is_explained()] { (verdict) }
            }
            div.body {
                @for (_, doubt) in doubts { p.warning { "Warning: " (doubt) } }
                (tiles(latencies(behaviour.mean_seconds, percentiles).chain(rate).chain(cpu)))
                @if !callees.is_empty() {
                    p.links { b { "Calls per request " } @for (callee, calls) in callees { span { (page.link(callee)) " " (times(calls)) } } }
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
                (formulas::cards(page.model, behaviour))
            }
        }
    }
}
