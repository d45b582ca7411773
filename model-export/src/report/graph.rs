//! Draws the call graph as SVG, with a link in each node.

use maud::{Markup, html};
use seffer_model::Behaviour;
use seffer_model::units::{count, number};

use super::Page;
use super::layout::{Layout, NODE_HEIGHT, Vertex};
use crate::call_graph::{CallGraph, edge_label};
use crate::text::shortened;

const NODE_WIDTH: f64 = 184.0;
const COLUMN_GAP: f64 = 84.0;
/// The room before the first column, for the arrows from outside.
const MARGIN: f64 = 72.0;
const MAX_NAME_CHARS: usize = 21;
const LABEL_WIDTH: f64 = 48.0;
const LABEL_HEIGHT: f64 = 12.0;

pub(super) fn section(page: &Page) -> Markup {
    let (graph, node_noun) = if page.is_large() {
        (CallGraph::new(page.model, |operation| &operation.component), "component")
    } else {
        (CallGraph::new(page.model, |operation| operation), "operation")
    };
    let Layout { vertices, routes, height } =
        Layout::new(graph.nodes.len(), &Vec::from_iter(graph.edges.keys().copied()));
    let width = vertices.iter().map(left).fold(0.0, f64::max) + NODE_WIDTH + COLUMN_GAP;
    let (paths, labels): (Vec<_>, Vec<_>) =
        routes.iter().map(|route| arrow(route, &vertices)).unzip();
    let is_crowded = any_overlap(labels.clone());
    html! {
        section {
            h2 { "Calls per request" }
            p.note {
                "An arrow says how often a request to its " (node_noun)
                " called the next, on average. A dashed box is not fully explained."
                @if is_crowded { " Point at a box, or tab to it, for the numbers on its arrows." }
            }
            div.scroll.graph.crowded[is_crowded] tabindex="0" role="group" aria-label="The call graph" {
                svg viewBox={ "0 0 " (width) " " (height) } style={ "max-width:" (width) "px;min-width:" (0.75 * width) "px" } {
                    marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto" { path d="M0,0L8,4L0,8z" {} }
                    @for (path, (from, _)) in paths.iter().zip(graph.edges.keys()) { path.edge data-from=(from) d=(path) {} }
                    @for ([x, y], ((from, _), calls)) in labels.iter().zip(&graph.edges) { text.calls data-from=(from) x=(x) y=(y + 4.0) { (edge_label(*calls)) } }
                    @for (index, members) in graph.nodes.iter().enumerate() { g data-node=(index) { (node(page, members, &vertices[index])) } }
                }
            }
        }
    }
}

/// Labels in one column have the same x, so sorting makes the nearest ones neighbours.
fn any_overlap(mut labels: Vec<[f64; 2]>) -> bool {
    labels.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    labels
        .array_windows()
        .any(|[a, b]| b[0] - a[0] < LABEL_WIDTH && (b[1] - a[1]).abs() < LABEL_HEIGHT)
}

fn left(vertex: &Vertex) -> f64 {
    MARGIN + vertex.column as f64 * (NODE_WIDTH + COLUMN_GAP)
}

/// Returns the SVG path of an edge, and the position of its label.
fn arrow(route: &[usize], vertices: &[Vertex]) -> (String, [f64; 2]) {
    let (from, to) = (&vertices[route[0]], &vertices[route[route.len() - 1]]);
    let start = left(from) + NODE_WIDTH;
    // A recursive call curves back to the right side of its callee.
    if to.column <= from.column {
        let bend = start + COLUMN_GAP / 2.0;
        let (y0, y1) = (from.y + NODE_HEIGHT / 3.0, to.y - NODE_HEIGHT / 3.0);
        let path = format!("M{start},{y0}C{bend},{y0} {bend},{y1} {},{y1}", left(to) + NODE_WIDTH);
        return (path, [bend, from.y]);
    }
    let mut path = format!("M{start},{}", from.y);
    for [a, b] in route.array_windows().map(|pair| pair.map(|index| &vertices[index])) {
        let bend = left(b) - COLUMN_GAP / 2.0;
        path += &format!("H{}C{bend},{} {bend},{} {},{2}", left(a) + NODE_WIDTH, a.y, b.y, left(b));
    }
    // Two thirds along the first curve, a caller's edges have parted and a callee's not yet met.
    (path, [start + 0.63 * COLUMN_GAP, (0.26 * from.y + 0.74 * vertices[route[1]].y).round()])
}

fn node(page: &Page, members: &[&Behaviour], vertex: &Vertex) -> Markup {
    let operation = &members[0].operation;
    let (x, y) = (left(vertex), vertex.y);
    let (overline, name) = if page.is_large() {
        (count(members.len() as u64, "operation"), &*operation.component)
    } else {
        (operation.component.to_string(), operation.short_method())
    };
    let outside_rate: f64 = members.iter().map(|member| member.outside_rate).sum();
    let is_unexplained = members.iter().any(|member| !member.is_explained());
    html! {
        @if outside_rate > 0.0 {
            path.edge d={ "M" (x - MARGIN + 8.0) "," (y + 14.0) "H" (x) } {}
            text.calls x=(x - MARGIN / 2.0) y=(y + 8.0) { (number(outside_rate)) "/s" }
        }
        a.unexplained[is_unexplained] href={ "#" (page.anchor(operation)) } data-component=[page.is_large().then_some(name)] {
            title { (overline) " " (name) }
            rect x=(x) y=(y - NODE_HEIGHT / 2.0) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="7" {}
            text.component x=(x + 10.0) y=(y - 5.0) { (shortened(&overline, MAX_NAME_CHARS + 2)) }
            text x=(x + 10.0) y=(y + 13.0) { (shortened(name, MAX_NAME_CHARS)) }
        }
    }
}
