//! Writes the call graph and a flow chart of each behaviour, for Graphviz or Mermaid to lay out.

mod flow;
mod notation;

use std::collections::HashSet;

use seffer_model::Model;
use seffer_model::units::number;

pub(crate) use self::flow::repeat_caption;
pub use self::notation::Notation;
use crate::File;
use crate::call_graph::{CallGraph, edge_label};

/// A file's name has at most this many characters of the operation's name.
const MAX_STEM_CHARS: usize = 80;

#[derive(Default)]
struct Graph {
    title: String,
    nodes: Vec<(NodeShape, String)>,
    /// The source, the target and the label of each edge.
    edges: Vec<(usize, usize, String)>,
}

#[derive(Clone, Copy)]
enum NodeShape {
    /// Where requests come from, or where they end.
    Terminal,
    Call,
    Work,
    Decision,
    /// A loop's head, a fork or a join.
    Control,
}

/// Writes one file for the call graph, and one for each behaviour that makes calls.
pub fn diagrams(model: &Model, notation: Notation) -> Vec<File> {
    let mut taken = HashSet::new();
    let mut files = Vec::new();
    for (index, graph) in graphs(model).into_iter().enumerate() {
        let words = graph.title.split(|c: char| !c.is_ascii_alphanumeric());
        let title = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        let mut stem =
            if index == 0 { "calls".into() } else { format!("flow-{title:.MAX_STEM_CHARS$}") };
        // Some file systems ignore case.
        while !taken.insert(stem.to_lowercase()) {
            stem += &format!("-{index}");
        }
        let name = format!("{stem}.{}", notation.extension());
        files.push(File { name, text: notation.write(&[graph]) });
    }
    files
}

/// Writes all [`diagrams`] as one.
pub fn diagram(model: &Model, notation: Notation) -> String {
    notation.write(&graphs(model))
}

fn graphs(model: &Model) -> Vec<Graph> {
    let callers = model.callers_first().into_iter().filter(|b| b.calls().next().is_some());
    [call_graph(model)].into_iter().chain(callers.map(|b| flow::chart(model, b))).collect()
}

fn call_graph(model: &Model) -> Graph {
    let calls = CallGraph::new(model, |operation| operation);
    let mut graph = Graph { title: "Calls per request".into(), ..Graph::default() };
    let outside = calls.nodes.len();
    for (index, node) in calls.nodes.iter().enumerate() {
        graph.nodes.push((NodeShape::Call, model.short_label(&node[0].operation)));
        if node[0].outside_rate > 0.0 {
            graph.edges.push((outside, index, format!("{}/s", number(node[0].outside_rate))));
        }
    }
    if !graph.edges.is_empty() {
        graph.nodes.push((NodeShape::Terminal, "outside".into()));
    }
    graph.edges.extend(calls.edges.iter().map(|(&(from, to), n)| (from, to, edge_label(*n))));
    graph
}
