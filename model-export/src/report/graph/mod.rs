//! Draws the call graph as SVG, with a link in each node. Its font is monospaced, so that it is
//! known what fits.

mod layout;

use maud::{Markup, html};
use seffer_model::Behaviour;
use seffer_model::units::{count, number};

use self::layout::{Layout, Vertex};
use super::Report;
use crate::call_graph::{CallGraph, edge_label};
use crate::text::wrapped;

const CHAR_WIDTH: f64 = 7.25;
const LINE_HEIGHT: f64 = 16.0;
const PADDING: f64 = 8.0;
/// Longer names are wrapped. Cutting them could make two look alike.
const MAX_LINE_CHARS: usize = 34;
/// More arrows between operations than this cannot be followed, so components are drawn instead.
const MAX_ARROWS: usize = 50;

/// An operation, or all operations of a component.
struct Node {
    /// Each line of its text, and whether that is a part of its name.
    lines: Vec<(String, bool)>,
    anchor: String,
    component: Option<usize>,
    is_explained: bool,
}

pub(super) fn section(report: &Report) -> Markup {
    let of_operations = CallGraph::new(report.model, |operation| operation);
    let is_of_components = report.is_large() || of_operations.edges.len() > MAX_ARROWS;
    let (graph, node_noun) = if is_of_components {
        (CallGraph::new(report.model, |operation| &operation.component), "component")
    } else {
        (of_operations, "operation")
    };
    let nodes: Vec<_> =
        graph.nodes.iter().map(|members| Node::new(report, members, is_of_components)).collect();
    let from_outside = graph.nodes.iter().enumerate().filter_map(|(node, members)| {
        let rate: f64 = members.iter().map(|member| member.outside_rate).sum();
        (rate > 0.0).then(|| ((None, node), format!("{}/s", number(rate))))
    });
    let calls = graph.edges.iter().map(|(&(from, to), n)| ((Some(from), to), edge_label(*n)));
    let (edges, labels): (Vec<_>, Vec<_>) = from_outside.chain(calls).unzip();
    let sizes: Vec<_> = nodes.iter().map(Node::size).collect();
    let Layout { vertices, arrows, size: [width, height] } =
        Layout::new(&sizes, &edges, max_width(&labels));
    html! {
        section #calls {
            h2 { "Calls per request" }
            p.note {
                "An arrow says how often a request to its " (node_noun)
                " called the next, on average. A dashed box is not fully explained. Point at a box to see its arrows."
            }
            div.diagram.panel tabindex="0" role="group" aria-label="The call graph" {
                svg.graph viewBox={ "0 0 " (width) " " (height) } width=(width) height=(height) {
                    marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto-start-reverse" { path d="M0,0L8,4L0,8z" {} }
                    @for ((arrow, label), (from, to)) in arrows.iter().zip(&labels).zip(&edges) {
                        g.edge.reversed[arrow.is_reversed] data-from=[from] data-to=(to) {
                            path d=(arrow.path) {}
                            text x=(arrow.label[0]) y=(arrow.label[1]) { (label) }
                        }
                    }
                    @for (index, node) in nodes.iter().enumerate() { (node.draw(index, &vertices[index])) }
                }
            }
        }
    }
}

impl Node {
    fn new(report: &Report, members: &[&Behaviour], is_component: bool) -> Self {
        let first = &report.operations[report.positions[&members[0].operation]];
        let component = &first.id().component;
        let (overline, name, anchor) = if is_component {
            (count(members.len() as u64, "operation"), &**component, "operations".to_owned())
        } else {
            (component.to_string(), first.name_in_component(), first.anchor())
        };
        let lines = |text: &str, is_name| {
            wrapped(text, MAX_LINE_CHARS).into_iter().map(move |line| (line, is_name))
        };
        Self {
            lines: lines(&overline, false).chain(lines(name, true)).collect(),
            anchor,
            component: is_component.then(|| report.components[component]),
            is_explained: members.iter().all(|member| member.is_explained()),
        }
    }

    fn size(&self) -> [f64; 2] {
        let width = max_width(self.lines.iter().map(|(line, _)| line));
        [width + 2.0 * PADDING, LINE_HEIGHT * self.lines.len() as f64 + PADDING]
    }

    fn draw(&self, index: usize, vertex: &Vertex) -> Markup {
        let first_line = vertex.middle() - LINE_HEIGHT * (self.lines.len() as f64 - 1.0) / 2.0;
        html! {
            a.unexplained[!self.is_explained] href={ "#" (self.anchor) } data-node=(index) data-component=[self.component] {
                rect x=(vertex.left) y=(vertex.top) width=(vertex.width) height=(vertex.height) rx="7" {}
                @for (row, (line, is_name)) in self.lines.iter().enumerate() {
                    text.overline[!is_name] x=(vertex.left + PADDING) y=(first_line + LINE_HEIGHT * row as f64) { (line) }
                }
            }
        }
    }
}

fn max_width<'a>(lines: impl IntoIterator<Item = &'a String>) -> f64 {
    let chars = lines.into_iter().map(|line| line.chars().count()).max().unwrap_or(0);
    (CHAR_WIDTH * chars as f64).ceil()
}

#[test]
fn a_graph_with_too_many_arrows_is_one_of_components() {
    use seffer_model::testing::{call, entry, model};

    let nodes = |routes: usize| {
        let calls = || (0..10).map(|nth| call(&format!("Query{nth}"), &[])).collect();
        let route = |nth| entry(&format!("Web:shop.Web/Route{nth}"), &[], calls());
        let model = model((0..routes).map(route).collect());
        let options = super::ReportOptions {
            file_name: String::new(),
            title: None,
            seed: 1,
            is_served: false,
        };
        section(&Report::new(&model, options)).into_string().matches("data-node=").count()
    };
    assert_eq!([nodes(5), nodes(6)], [15, 2]);
}
