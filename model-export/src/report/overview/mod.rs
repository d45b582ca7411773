//! The sections that the page opens with: what to mend, where the cost is, and what load it can take.

mod costs;
mod findings;
pub(super) mod load;

use maud::{Markup, html};
use seffer_model::Finding;
use seffer_model::units::count;

use super::Report;
use super::page::Analysis;

pub(super) fn sections(report: &Report, findings: &[Finding], analyses: &[Analysis]) -> Markup {
    let (costs, load) =
        rayon::join(|| costs::section(report, analyses), || load::section(report, analyses));
    html! { (findings::section(report, findings)) div.columns { (costs) (load) } }
}

/// Shows the first `shown` items, and folds the others, each of which is a `noun`.
fn folded_after(shown: usize, items: &[Markup], noun: &str) -> Markup {
    let (first, rest) = items.split_at(shown.min(items.len()));
    html! {
        @for item in first { (item) }
        @if !rest.is_empty() {
            details.more {
                summary { (count(rest.len() as u64, &format!("more {noun}"))) }
                @for item in rest { (item) }
            }
        }
    }
}
