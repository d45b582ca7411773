//! The top of the page, which names the system and says how well it is known.

use std::collections::BTreeSet;

use maud::{Markup, html};
use seffer_model::units::count;

use super::page::Analysis;
use super::{Report, prose};
use crate::text::enumeration;

const MAX_NAMED_COMPONENTS: usize = 3;
const SECTIONS: [(&str, &str); 6] = [
    ("findings", "Findings"),
    ("costs", "Time and bytes"),
    ("load", "Load"),
    ("calls", "Calls"),
    ("operations", "Operations"),
    ("legend", "Legend"),
];

/// The user's title, or else the components that are called from outside.
pub(super) fn title(report: &Report) -> String {
    if let Some(title) = &report.options.title {
        return title.clone();
    }
    let mut seen = BTreeSet::new();
    let components = report.entries().into_iter().map(|entry| &*entry.id().component);
    let names: Vec<_> = components.filter(|name| seen.insert(*name)).collect();
    if names.is_empty() {
        return report.options.file_name.clone();
    }
    enumeration(&names, MAX_NAMED_COMPONENTS)
}

pub(super) fn header(report: &Report, analyses: &[Analysis]) -> Markup {
    let all = &report.model.behaviours;
    let executions = all.iter().map(|behaviour| behaviour.executions).fold(0, u64::saturating_add);
    let unexplained = all.iter().filter(|behaviour| !behaviour.is_explained()).count();
    let warned = analyses.iter().filter(|analysis| !analysis.doubts.is_empty()).count();
    html! {
        header {
            h1 { (title(report)) }
            p.note {
                (count(all.len() as u64, "operation")) " of " (count(report.components.len() as u64, "component"))
                " in " (report.options.file_name) ", learned from " (count(executions, "execution")) "; "
                @if unexplained == 0 {
                    "all explained"
                } @else {
                    a href="#operations" data-mark="unexplained" { (unexplained) " not fully explained" }
                }
                "."
            }
            nav.links aria-label="Sections" { @for (id, name) in SECTIONS { a href={ "#" (id) } { (name) } } }
            @if warned > 0 {
                details.warning {
                    summary { "Warnings for " (count(warned as u64, "operation")) }
                    ul {
                        @for (operation, analysis) in report.operations.iter().zip(analyses) {
                            @for doubt in &analysis.doubts { li { (operation.link()) ": " (prose(&doubt.text)) } }
                        }
                    }
                }
            }
        }
    }
}
