//! Draws how a time or a number of bytes is shared between components.

use maud::{Markup, html};
use seffer_model::units::{seconds, whole_percent};
use seffer_model::{Breakdown, Part};
use seffer_proto::Name;

use super::Report;

/// The style sheet has this many colours for components.
const COLOURS: usize = 10;
/// Only this many parts are named, and only those with at least this share.
const MAX_SEGMENTS: usize = 10;
const MIN_SHARE: f64 = 0.005;

pub(super) struct Segment {
    name: Markup,
    /// The name of a colour in the style sheet.
    colour: String,
    value: f64,
}

impl Segment {
    pub(super) fn new(name: &str, colour: &str, value: f64) -> Self {
        Self { name: html! { (name) }, colour: colour.to_owned(), value }
    }

    pub(super) fn of_component(report: &Report, component: &Name, value: f64) -> Self {
        let number = report.components.get(component).map_or(0, |number| number % COLOURS);
        let colour = format!("component-{number}");
        Self { name: report.component_link(component), colour, value }
    }
}

pub(super) fn of_time(report: &Report, breakdown: &Breakdown) -> Markup {
    let segment = |(part, time): (Part, f64)| match &part {
        Part::Callee(component) => Segment::of_component(report, component, time),
        Part::Own | Part::Transit | Part::Waiting => {
            Segment::new(&part.to_string(), &part.to_string(), time)
        }
    };
    draw(breakdown.parts().into_iter().map(segment).collect(), seconds)
}

/// Draws the largest segments, and one for all others. `unit` writes a value.
pub(super) fn draw(mut segments: Vec<Segment>, unit: fn(f64) -> String) -> Markup {
    segments.retain(|segment| segment.value > 0.0);
    segments.sort_by(|a, b| b.value.total_cmp(&a.value));
    let total: f64 = segments.iter().map(|segment| segment.value).sum();
    let named = segments.partition_point(|it| it.value >= MIN_SHARE * total).min(MAX_SEGMENTS);
    if segments.len() > named + 1 {
        let rest = segments.split_off(named);
        let value = rest.iter().map(|segment| segment.value).sum();
        segments.push(Segment::new(&format!("{} others", rest.len()), "border", value));
    }
    let style = |segment: &Segment| format!("--colour:var(--{})", segment.colour);
    html! {
        @if !segments.is_empty() {
            div.stacked {
                div aria-hidden="true" {
                    @for segment in &segments { i style={ (style(segment)) ";flex-grow:" (format!("{:.1}", 100.0 * segment.value / total)) } {} }
                }
                ul {
                    @for segment in &segments {
                        li style=(style(segment)) { (segment.name) " " b { (whole_percent(segment.value / total)) } " " span { (unit(segment.value)) } }
                    }
                }
            }
        }
    }
}
