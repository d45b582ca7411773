//! Where the time and the bytes of the requests from outside go.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rayon::prelude::*;
use seffer_model::units::{bytes, count, number, seconds};
use seffer_model::{Load, Question};

use super::folded_after;
use crate::report::page::Analysis;
use crate::report::stacked_bar::{self, Segment};
use crate::report::{Operation, Report};

const UNFOLDED: usize = 3;
const MAX_ENTRIES: usize = 30;

pub(super) fn section(report: &Report, analyses: &[Analysis]) -> Markup {
    let entries = report.entries();
    let shown = entries.par_iter().take(MAX_ENTRIES);
    let cards: Vec<_> = shown.map(|entry| card(report, entry, &analyses[entry.position])).collect();
    html! {
        section #costs {
            h2 { "Where time and bytes go" }
            (folded_after(UNFOLDED, &cards, "operation"))
            @if entries.len() > MAX_ENTRIES {
                p.note { "The sections below have " (count((entries.len() - MAX_ENTRIES) as u64, "more operation")) " that are called from outside." }
            }
        }
    }
}

fn card(report: &Report, entry: &Operation, analysis: &Analysis) -> Markup {
    html! {
        article.panel {
            h3 { (entry.link()) @if entry.is_entry() { " " span.note { (number(entry.behaviour.outside_rate)) " a second" } } }
            @if let Some(breakdown) = &analysis.breakdown {
                p { b { (seconds(breakdown.seconds())) } span.note { " for a mean request; a callee's time includes its own calls" } }
                (stacked_bar::of_time(report, breakdown))
            } @else {
                p.note { "Its requests are too large to follow here." }
            }
            @if let Some(bytes) = bytes_by_component(report, entry) { (bytes) }
        }
    }
}

/// Returns `None` if there is no prediction, or if no size was recorded.
fn bytes_by_component(report: &Report, entry: &Operation) -> Option<Markup> {
    let question = Question { means_only: true, ..report.question(entry) };
    let prediction = report.model.predict(&question).ok()?;
    let both_ways = |load: &Load| load.request_bytes + load.reply_bytes;
    let mut components = BTreeMap::new();
    for (callee, load) in &prediction.operations {
        *components.entry(&callee.component).or_insert(0.0) += both_ways(load);
    }
    let own = both_ways(&prediction.entry);
    let total = own + components.values().sum::<f64>();
    let callees = components.iter().map(|(name, size)| Segment::of_component(report, name, *size));
    let segments = callees.chain([Segment::new("own request and reply", "own", own)]).collect();
    (total > 0.0).then(|| {
        html! {
            p { b { (bytes(total)) } span.note { " to and from each component, at any depth" } }
            (stacked_bar::draw(segments, bytes))
        }
    })
}
