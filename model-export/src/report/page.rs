//! Works out what several sections of the page need, and puts the sections together.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;
use seffer_model::units::number;
use seffer_model::{Breakdown, Doubt, Finding, UnexplainedPart};

use super::{Operation, Report, graph, header, legend, operation, overview, printable, what_if};

/// The content security policy ensures that the page fetches nothing, whatever a name may hold.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      img-src data:; form-action 'none'";
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("assets/diagrams.js"),
    include_str!("assets/navigation.js"),
    include_str!("assets/what_if.js"),
);

/// What the model says about one operation.
#[derive(Default)]
pub(super) struct Analysis<'a> {
    /// Where its time goes, unless its requests are too large to follow.
    pub(super) breakdown: Option<Breakdown>,
    /// Its findings, each with its rank among all.
    pub(super) findings: Vec<(usize, &'a Finding)>,
    pub(super) doubts: Vec<Doubt>,
    pub(super) unexplained: Vec<UnexplainedPart>,
    /// Whether the page holds answers to what-ifs about it.
    pub(super) has_answers: bool,
}

impl Report<'_> {
    /// Writes the page. `progress` is told of each activity, and how many of how many parts are done.
    pub fn page(&self, progress: impl Fn(&'static str, usize, usize) + Sync) -> String {
        let findings = self
            .model
            .findings_with_progress(|done, all| progress("looking for findings", done, all));
        let analyses = self.analyse(&findings, counter("timing", self.operations.len(), &progress));
        let advance = counter("predicting", self.operations.len() + 1, &progress);
        let section = |(operation, analysis)| operation::section(self, operation, analysis);
        let sections = self.operations.par_iter().zip(&analyses).map(section);
        let sections: Vec<_> = sections.inspect(|_| advance()).collect();
        let connections = if self.options.is_served { "; connect-src 'self'" } else { "" };
        printable(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content={ (POLICY) (connections) };
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (header::title(self)) " · seffer" }
                    style { (PreEscaped(include_str!("assets/page.css"))) }
                }
                body {
                    (header::header(self, &analyses))
                    main {
                        (overview::sections(self, &findings, &analyses))
                        (graph::section(self))
                        section #operations {
                            (self.filter())
                            @for section in sections { (section) }
                        }
                        (self.background())
                        (legend::section())
                    }
                    footer.note { "Written by seffer " (env!("CARGO_PKG_VERSION")) ". Times hold at the recorded load, unless another is named." }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        })
    }

    /// Returns an analysis for each operation, and calls `advance` after each.
    fn analyse<'f>(&self, findings: &'f [Finding], advance: impl Fn() + Sync) -> Vec<Analysis<'f>> {
        let timed = |operation: &Operation| {
            let breakdown = self.brief.breakdown(operation.behaviour);
            advance();
            Analysis { breakdown, ..Analysis::default() }
        };
        let mut analyses: Vec<_> = self.operations.par_iter().map(timed).collect();
        for (rank, finding) in findings.iter().enumerate().filter(|(_, it)| !it.is_of_component) {
            analyses[self.positions[&finding.operation]].findings.push((rank, finding));
        }
        for (operation, doubt) in self.model.doubts() {
            analyses[self.positions[operation]].doubts.push(doubt);
        }
        for part in self.model.unexplained_parts() {
            analyses[self.positions[&part.operation]].unexplained.push(part);
        }
        for operation in what_if::answered_operations(self) {
            analyses[operation.position].has_answers = true;
        }
        analyses
    }

    fn filter(&self) -> Markup {
        html! {
            div.toolbar {
                h2 { "Operations" }
                input #filter type="search" placeholder="Filter (press /)" aria-label="Filter by name" autocomplete="off";
                select #component aria-label="Filter by component" autocomplete="off" {
                    option value="" { "All components" }
                    @for (name, number) in &self.components { option value=(number) { (name) } }
                }
                select #mark aria-label="Filter by findings and unexplained parts" autocomplete="off" {
                    option value="" { "Explained or not" }
                    option value="unexplained" { "Not fully explained" }
                    option value="matters" { "Unexplained, and it matters" }
                    option value="finding" { "With a finding" }
                }
            }
            p #matches .note role="status" {}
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

/// Returns a function to call after each of `all` parts of an activity.
fn counter(
    activity: &'static str,
    all: usize,
    progress: &(impl Fn(&'static str, usize, usize) + Sync),
) -> impl Fn() + Sync {
    let done = AtomicUsize::new(0);
    move || progress(activity, done.fetch_add(1, Relaxed) + 1, all)
}
