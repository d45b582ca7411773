//! Lists the parts of a behaviour that are not explained, with what to do about each.

use maud::{Markup, html};
use seffer_model::UnexplainedPart;
use seffer_model::units::count;

use crate::report::{Operation, prose};

/// The anchor of an operation's `nth` unexplained part.
pub(super) fn anchor(operation: &Operation, nth: usize) -> String {
    format!("{}-unexplained-{nth}", operation.anchor())
}

pub(super) fn list(operation: &Operation, parts: &[UnexplainedPart]) -> Markup {
    let (serious, harmless): (Vec<_>, Vec<_>) =
        parts.iter().enumerate().partition(|(_, part)| part.matters);
    let items = |parts: &[(usize, &UnexplainedPart)]| {
        html! { ul.parts { @for (nth, part) in parts { (item(operation, *nth, part)) } } }
    };
    html! {
        @if !parts.is_empty() { h4 { "Not explained" } }
        @if !serious.is_empty() { (items(&serious)) }
        @if !harmless.is_empty() {
            details.more {
                summary { (count(harmless.len() as u64, "harmless part")) ", with no effect on calls or time" }
                (items(&harmless))
            }
        }
    }
}

fn item(operation: &Operation, nth: usize, part: &UnexplainedPart) -> Markup {
    html! {
        li id=(anchor(operation, nth)) {
            span.badge.matters[part.matters] { @if part.matters { "matters" } @else { "harmless" } }
            " " (prose(&part.text)) ". "
            a href={ "#" (operation.step_anchor(&part.step)) } { "Show the step" }
            @if !part.advice.is_empty() { p.note { b { "What to do: " } (prose(&part.advice)) } }
        }
    }
}
