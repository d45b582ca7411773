//! Writes a model as one HTML page that needs no other file.
//!
//! All numbers and pictures are made here. The page's script only shows and hides them.

mod flow;
mod formula_cards;
mod formula_plot;
mod graph;
mod layout;
mod operation;
mod parameters;
mod what_if;

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;
use seffer_model::units::{count, number, seconds};
use seffer_model::{Doubt, Model};
use seffer_proto::OperationId;

/// A model with more operations gets a graph of components, and fewer what-if predictions.
const LARGE_MODEL: usize = 30;
/// The content security policy ensures that the page fetches nothing, whatever a name may hold.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Writes the page of a model that is stored as `file_name`.
///
/// The what-if panels hold what [`Model::predict`] returns with `seed`. They are most of the work,
/// and `progress` is called after each behaviour's.
pub fn report(model: &Model, file_name: &str, seed: u64, progress: impl Fn() + Sync) -> String {
    let behaviours = model.callers_first();
    let links = behaviours.iter().enumerate().map(|(index, behaviour)| {
        let label = model.short_label(&behaviour.operation);
        (&behaviour.operation, Link { anchor: format!("op-{index}"), label })
    });
    let page = Page { model, file_name, seed, links: links.collect(), doubts: model.doubts() };
    let sections = behaviours.par_iter().map(|behaviour| operation::section(&page, behaviour));
    let sections: Vec<_> = sections.inspect(|_| progress()).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (file_name) " · seffer" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                a.skip href="#filter" { "Skip to the operations" }
                (page.header())
                main {
                    (graph::section(&page))
                    section {
                        div.bar {
                            h2 { "Operations" }
                            input #filter type="search" placeholder="Filter (press /)" aria-label="Filter the operations";
                        }
                        p #matches .note role="status" {}
                        @for section in sections { (section) }
                    }
                    (page.background())
                }
                footer.note { "Written by seffer " (env!("CARGO_PKG_VERSION")) ". Times hold at the load that was recorded." }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string().replace(|c: char| seffer_proto::is_unprintable(c) && c != '\n', "\u{fffd}")
}

/// What all parts of the page share.
struct Page<'a> {
    model: &'a Model,
    file_name: &'a str,
    seed: u64,
    links: BTreeMap<&'a OperationId, Link>,
    doubts: Vec<(&'a OperationId, Doubt)>,
}

/// A link to the section of an operation.
struct Link {
    anchor: String,
    label: String,
}

impl Page<'_> {
    fn is_large(&self) -> bool {
        self.links.len() > LARGE_MODEL
    }

    fn anchor(&self, operation: &OperationId) -> &str {
        self.links.get(operation).map_or("", |link| &link.anchor)
    }

    fn link(&self, operation: &OperationId) -> Markup {
        match self.links.get(operation) {
            Some(Link { anchor, label }) => html! { a href={ "#" (anchor) } { (label) } },
            None => html! { (operation) },
        }
    }

    fn header(&self) -> Markup {
        let all = &self.model.behaviours;
        let components =
            all.chunk_by(|a, b| a.operation.component == b.operation.component).count();
        let executions =
            all.iter().map(|behaviour| behaviour.executions).fold(0, u64::saturating_add);
        let explained = all.iter().filter(|behaviour| behaviour.is_explained()).count();
        let warned = self.doubts.chunk_by(|a, b| a.0 == b.0).count();
        html! {
            header {
                h1 { (self.file_name) }
                p.note {
                    (count(all.len() as u64, "operation")) " of " (count(components as u64, "component"))
                    ", learned from " (count(executions, "execution")) "; " (explained) " fully explained."
                }
                @if warned > 0 {
                    details.warning {
                        summary { "Warnings for " (count(warned as u64, "operation")) }
                        ul { @for (operation, doubt) in &self.doubts { li { (self.link(operation)) ": " (doubt) } } }
                    }
                }
            }
        }
    }

    fn background(&self) -> Markup {
        html! {
            @if !self.model.background.is_empty() {
                section {
                    h2 { "Background" }
                    p.note { "Calls that no request caused." }
                    table {
                        thead { tr { th { "Call" } th { "Recorded" } th { "Per second" } } }
                        tbody { @for traffic in &self.model.background { tr {
                            td { (traffic.caller.as_deref().unwrap_or("outside")) " → " (self.link(&traffic.operation)) }
                            td { (traffic.calls) }
                            td { (number(traffic.rate)) }
                        } } }
                    }
                }
            }
        }
    }
}

/// Writes a number under its name, as an item of a `dl.tiles`.
fn tile(name: &str, value: String) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

/// Writes the mean and the percentiles of a response time.
fn latency_tiles(mean: f64, percentiles: impl Iterator<Item = (u8, String)>) -> Markup {
    html! {
        (tile("mean time", seconds(mean)))
        @for (percent, time) in percentiles { (tile(&format!("p{percent}"), time)) }
    }
}
