//! The findings, the costliest first.

use maud::{Markup, html};
use seffer_model::units::{seconds, whole_percent};
use seffer_model::{Cost, Finding};

use super::folded_after;
use crate::report::{Report, prose, tile};

const UNFOLDED: usize = 3;
const MAX_CALLS: usize = 6;

pub(super) fn section(report: &Report, findings: &[Finding]) -> Markup {
    let cards = findings.iter().enumerate().map(|(rank, finding)| card(report, rank, finding));
    html! {
        section #findings {
            h2 { "Findings" }
            @if findings.is_empty() {
                p.panel { "Nothing that seffer looks for is slow here, or grows too fast." }
            }
            (folded_after(UNFOLDED, &cards.collect::<Vec<_>>(), "finding"))
        }
    }
}

fn card(report: &Report, rank: usize, finding: &Finding) -> Markup {
    let operation = report.operation(&finding.operation);
    let step = operation.zip(finding.steps.first()).map(|(it, step)| it.step_anchor(step));
    let bound = if finding.kind.has_upper_bound_as_cost() { ", at most" } else { "" };
    html! {
        article.panel.finding id={ "finding-" (rank + 1) } {
            div {
                h3 { span.mark.finding { (rank + 1) } " " (prose(&finding.title)) }
                p {
                    "In "
                    @if finding.is_of_component { (report.component_link(&finding.operation.component)) } @else { (report.link(&finding.operation)) }
                    @if let Some(step) = step { ", at " a href={ "#" (step) } { "this step" } }
                    ": " code.formula { (finding.formula) }
                }
                @if !finding.calls.is_empty() {
                    p.note.links {
                        b { "Calls:" }
                        @for callee in finding.calls.iter().take(MAX_CALLS) { (report.link(callee)) }
                        @if finding.calls.len() > MAX_CALLS { span { "and " (finding.calls.len() - MAX_CALLS) " more" } }
                    }
                }
                p.note { b { "Evidence: " } (prose(&finding.evidence)) }
                p.note { b { "What to do: " } (prose(&finding.advice)) }
                @for warning in &finding.warnings { p.warning { (prose(warning)) } }
            }
            dl.tiles {
                (tile(&format!("of the response time{bound}"), cost(&finding.now)))
                @if let Some(tenfold) = &finding.tenfold { (tile(&tenfold.caption(), cost(&tenfold.cost))) }
                @if let Some(saving) = finding.saving { (tile("saved if they ran together", format!("up to {}", seconds(saving)))) }
            }
        }
    }
}

fn cost(cost: &Cost) -> String {
    if cost.seconds.is_finite() {
        format!("{} · {}", seconds(cost.seconds), whole_percent(cost.share))
    } else {
        Cost::ENDLESS.to_owned()
    }
}
