//! Writes a model as one HTML page that needs no other file, and answers the page's questions.
//!
//! All numbers and pictures are made here. The page's scripts only show and hide them.

mod graph;
mod header;
mod legend;
mod operation;
mod overview;
mod page;
mod stacked_bar;
#[cfg(test)]
mod tests;
mod what_if;

use std::collections::BTreeMap;

use maud::{Markup, html};
use seffer_model::{Behaviour, Brief, Model, Question, StepId};
use seffer_proto::{Name, OperationId};

pub use self::what_if::WhatIf;
use crate::call_graph::callees;

/// A model with more operations gets a graph of components, and fewer what-if predictions.
const LARGE_MODEL: usize = 30;

/// How a report is made.
pub struct ReportOptions {
    /// The model's file, as the commands on the page name it.
    pub file_name: String,
    /// The name of the system. By default it is named after the components that are called from outside.
    pub title: Option<String>,
    /// Seeds all predictions.
    pub seed: u64,
    /// Whether the page may post a [`WhatIf`] to [`Report::ANSWER_PATH`].
    pub is_served: bool,
}

/// The report of one model.
pub struct Report<'a> {
    model: &'a Model,
    brief: Brief<'a>,
    options: ReportOptions,
    /// Callers come first.
    operations: Vec<Operation<'a>>,
    positions: BTreeMap<&'a OperationId, usize>,
    /// A number for each component, which decides its colour.
    components: BTreeMap<&'a Name, usize>,
}

/// An operation, as the page knows it.
struct Operation<'a> {
    behaviour: &'a Behaviour,
    /// Its position in [`Report::operations`].
    position: usize,
    /// A short name that no other operation has.
    label: String,
    callers: Vec<&'a OperationId>,
}

impl<'a> Report<'a> {
    /// Where a served page posts its questions.
    pub const ANSWER_PATH: &'static str = "/answer";

    /// Names the operations. The work is done by [`page`](Self::page) and [`answer`](Self::answer).
    pub fn new(model: &'a Model, options: ReportOptions) -> Self {
        let behaviours = model.callers_first();
        let mut operations = Vec::new();
        let mut positions = BTreeMap::new();
        let mut components = BTreeMap::new();
        for (position, behaviour) in behaviours.iter().copied().enumerate() {
            let id = &behaviour.operation;
            let label = model.short_label(id);
            operations.push(Operation { behaviour, position, label, callers: Vec::new() });
            positions.insert(id, position);
            let next = components.len();
            components.entry(&id.component).or_insert(next);
        }
        for caller in behaviours {
            for callee in callees(caller).iter().filter_map(|(callee, _)| positions.get(callee)) {
                operations[*callee].callers.push(&caller.operation);
            }
        }
        Self { model, brief: Brief::new(model), options, operations, positions, components }
    }

    fn is_large(&self) -> bool {
        self.operations.len() > LARGE_MODEL
    }

    /// The operations that are called from outside, those that keep the system busiest first. In a
    /// model without rates, they are those that nothing calls.
    fn entries(&self) -> Vec<&Operation<'a>> {
        let mut entries: Vec<_> = self.operations.iter().filter(|it| it.is_entry()).collect();
        if entries.is_empty() {
            entries.extend(self.operations.iter().filter(|it| it.callers.is_empty()));
        }
        let busy = |it: &Operation| it.behaviour.outside_rate * it.behaviour.mean_seconds;
        entries.sort_by(|a, b| busy(b).total_cmp(&busy(a)));
        entries
    }

    fn operation(&self, id: &OperationId) -> Option<&Operation<'a>> {
        self.positions.get(id).map(|position| &self.operations[*position])
    }

    /// Asks about the requests of an operation as they were recorded.
    fn question(&self, operation: &Operation) -> Question {
        Question { seed: self.options.seed, ..Question::new(operation.id().clone()) }
    }

    /// A link to the section of an operation.
    fn link(&self, id: &OperationId) -> Markup {
        self.operation(id).map_or_else(|| html! { (id) }, Operation::link)
    }

    /// A link that lists the operations of a component.
    fn component_link(&self, component: &Name) -> Markup {
        html! { a href="#operations" data-component=[self.components.get(component)] { (component) } }
    }
}

impl<'a> Operation<'a> {
    fn id(&self) -> &'a OperationId {
        &self.behaviour.operation
    }

    fn is_entry(&self) -> bool {
        self.behaviour.outside_rate > 0.0
    }

    /// Its label without what the name of its component already says.
    fn name_in_component(&self) -> &str {
        let component = &*self.id().component;
        [':', '/'].into_iter().fold(&self.label, |name, separator| {
            let rest = name.strip_prefix(component).and_then(|rest| rest.strip_prefix(separator));
            rest.unwrap_or(name)
        })
    }

    fn anchor(&self) -> String {
        format!("op-{}", self.position)
    }

    fn step_anchor(&self, step: &StepId) -> String {
        let step = step.as_str().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        format!("{}-step-{step}", self.anchor())
    }

    fn link(&self) -> Markup {
        // A narrow screen then breaks the label after its service, and not inside a word.
        let (service, method) = self.label.split_at(self.label.find('/').map_or(0, |at| at + 1));
        html! { a href={ "#" (self.anchor()) } { (service) wbr; (method) } }
    }
}

/// Writes a number under its name, as an item of a `dl.tiles`.
fn tile(name: &str, value: impl ToString) -> Markup {
    html! { div { dt { (name) } dd { (value.to_string()) } } }
}

/// Writes the mean and the percentiles of a response time.
fn latency_tiles(
    mean: impl ToString,
    percentiles: impl IntoIterator<Item = (u8, impl ToString)>,
) -> Markup {
    html! {
        (tile("mean time", mean))
        @for (percent, time) in percentiles { (tile(&format!("p{percent}"), time)) }
    }
}

/// Writes a message of the model with its `quoted` parts as code.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Names come from recordings, and must not be able to reorder or hide the text around them.
fn printable(markup: Markup) -> String {
    markup.into_string().replace(|c: char| seffer_proto::is_unprintable(c) && c != '\n', "\u{fffd}")
}
