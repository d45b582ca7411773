//! The call graph in SVG, with a link in each node.

use maud::{Markup, html};
use seffer_model::Behaviour;
use seffer_model::units::{count, number};

use super::Page;
use super::layers::{Layers, NODE, Slot};
use crate::call_graph::{CallGraph, times};
use crate::text::shortened;

const WIDTH: f64 = 184.0;
/// Between columns.
const SPAN: f64 = 84.0;
/// Before the first column, for the requests from outside.
const MARGIN: f64 = 72.0;
/// So many characters fit a node.
const LETTERS: usize = 21;
/// The width and height that an arrow's label needs.
const LABEL: [f64; 2] = [48.0, 12.0];

pub(super) fn section(page: &Page) -> Markup {
    let graph = if page.is_large() {
        CallGraph::of_components(page.model)
    } else {
        CallGraph::of_operations(page.model)
    };
    let layers = Layers::new(graph.nodes.len(), &Vec::from_iter(graph.edges.keys().copied()));
    let width = layers.slots.iter().map(left).fold(0.0, f64::max) + WIDTH + SPAN;
    let edges = Vec::from_iter(
        layers
            .routes
            .iter()
            .map(|route| edge(&Vec::from_iter(route.iter().map(|at| layers.slots[*at])))),
    );
    let is_crowded = overlap(edges.iter().map(|(_, label)| *label).collect());
    let arrows = || edges.iter().zip(&graph.edges);
    html! {
        section {
            h2 { "Calls per request" }
            p.note {
                "An arrow says how often a request to its " (if page.is_large() { "component" } else { "operation" })
                " called the next, on average. A dashed box is not fully explained."
                @if is_crowded { " Point at a box, or tab to it, for the figures of its arrows." }
            }
            div.scroll.graph.crowded[is_crowded] tabindex="0" role="group" aria-label="The call graph" {
                svg viewBox={ "0 0 " (width) " " (layers.height) } style={ "max-width:" (width) "px;min-width:" (0.75 * width) "px" } {
                    marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto" { path d="M0,0L8,4L0,8z" {} }
                    @for ((path, _), ((from, _), _)) in arrows() { path.edge data-from=(from) d=(path) {} }
                    @for ((_, [x, y]), ((from, _), calls)) in arrows() { text.calls data-from=(from) x=(x) y=(y + 4.0) { (times(*calls)) } }
                    @for (at, members) in graph.nodes.iter().enumerate() { g data-node=(at) { (node(page, members, graph.outside_rate(at), &layers.slots[at])) } }
                }
            }
        }
    }
}

/// Labels of one column have the same x, so sorting brings the nearest ones together.
fn overlap(mut labels: Vec<[f64; 2]>) -> bool {
    labels.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    labels.windows(2).any(|pair| (0..2).all(|at| (pair[0][at] - pair[1][at]).abs() < LABEL[at]))
}

fn left(slot: &Slot) -> f64 {
    MARGIN + slot.column as f64 * (WIDTH + SPAN)
}

/// Its path, and the place of its label.
fn edge(route: &[Slot]) -> (String, [f64; 2]) {
    let (from, to) = (&route[0], &route[route.len() - 1]);
    let start = left(from) + WIDTH;
    if to.column <= from.column {
        let (end, above) = (left(to) + WIDTH, to.y - NODE / 3.0);
        let path = format!(
            "M{start},{0}C{1},{0} {1},{above} {end},{above}",
            from.y + NODE / 3.0,
            start + SPAN / 2.0
        );
        return (path, [start + SPAN / 2.0, from.y]);
    }
    let curve = |pair: &[Slot]| {
        let (middle, [a, b]) = (left(&pair[1]) - SPAN / 2.0, [pair[0].y, pair[1].y]);
        format!("H{}C{middle},{a} {middle},{b} {},{b}", left(&pair[0]) + WIDTH, left(&pair[1]))
    };
    // Two thirds along the first curve, where a caller's edges have parted and a callee's not yet met.
    let label = [start + 0.63 * SPAN, (0.26 * from.y + 0.74 * route[1].y).round()];
    (format!("M{start},{}{}", from.y, String::from_iter(route.windows(2).map(curve))), label)
}

fn node(page: &Page, members: &[&Behaviour], outside_rate: f64, slot: &Slot) -> Markup {
    let (operation, x) = (&members[0].operation, left(slot));
    let (above, name) = match page.is_large() {
        true => (count(members.len() as u64, "operation"), &*operation.component),
        false => (operation.component.to_string(), operation.short_method()),
    };
    let is_open = members.iter().any(|member| !member.is_explained());
    html! {
        @if outside_rate > 0.0 {
            path.edge d={ "M" (x - MARGIN + 8.0) "," (slot.y + 14.0) "H" (x) } {}
            text.calls x=(x - MARGIN / 2.0) y=(slot.y + 8.0) { (number(outside_rate)) "/s" }
        }
        a.open[is_open] href={ "#" (page.anchor(operation)) } data-component=[page.is_large().then_some(name)] {
            title { (above) " " (name) }
            rect x=(x) y=(slot.y - NODE / 2.0) width=(WIDTH) height=(NODE) rx="7" {}
            text.component x=(x + 10.0) y=(slot.y - 5.0) { (shortened(&above, LETTERS + 2)) }
            text x=(x + 10.0) y=(slot.y + 13.0) { (shortened(name, LETTERS)) }
        }
    }
}
