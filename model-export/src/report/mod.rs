//! A model as one HTML page that needs no other file.
//!
//! All figures and pictures are made here. The page's script only shows and hides them.

mod flow;
mod formula_plot;
mod formulas;
mod graph;
mod layers;
mod levers;
mod operation;
mod what_if;

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;
use seffer_model::units::{count, number};
use seffer_model::{Behaviour, Doubt, Model};
use seffer_proto::OperationId;

/// With more operations, the graph is of components and fewer cases are predicted.
const MANY: usize = 30;
/// Nothing is fetched, whatever a name may hold.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// The page of a model whose file has this `name`.
///
/// Its what-if panel holds what [`Model::predict`] gives with `seed`. That is most of the work, and
/// `progress` is called after each behaviour.
pub fn report(model: &Model, name: &str, seed: u64, progress: impl Fn() + Sync) -> String {
    let behaviours = model.callers_first();
    let anchors = behaviours.iter().enumerate().map(|(at, behaviour)| {
        (&behaviour.operation, (format!("op-{at}"), model.short_label(&behaviour.operation)))
    });
    let page = Page { model, name, seed, anchors: anchors.collect(), doubts: model.doubts() };
    let section = |behaviour: &&Behaviour| {
        let section = operation::section(&page, behaviour);
        progress();
        section
    };
    let sections: Vec<Markup> = behaviours.par_iter().map(section).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (name) " · seffer" }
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

struct Page<'a> {
    model: &'a Model,
    name: &'a str,
    seed: u64,
    /// The id of each operation's section, and its label.
    anchors: BTreeMap<&'a OperationId, (String, String)>,
    doubts: Vec<(&'a OperationId, Doubt)>,
}

impl Page<'_> {
    fn is_large(&self) -> bool {
        self.anchors.len() > MANY
    }

    fn anchor(&self, operation: &OperationId) -> &str {
        self.anchors.get(operation).map_or("", |(anchor, _)| anchor)
    }

    fn link(&self, operation: &OperationId) -> Markup {
        match self.anchors.get(operation) {
            Some((anchor, label)) => html! { a href={ "#" (anchor) } { (label) } },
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
                h1 { (self.name) }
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

/// Figures in a row, each under its name.
fn tiles(figures: impl IntoIterator<Item = (String, String)>) -> Markup {
    html! { dl.tiles { @for (name, figure) in figures { div { dt { (name) } dd { (figure) } } } } }
}

/// The mean and the percentiles of a response time, for [`tiles`].
fn latencies(
    mean: f64,
    percentiles: impl Iterator<Item = (u8, String)>,
) -> impl Iterator<Item = (String, String)> {
    let percentiles = percentiles.map(|(percent, time)| (format!("p{percent}"), time));
    [("mean time".to_owned(), seffer_model::units::seconds(mean))].into_iter().chain(percentiles)
}
