//! Graphs as text. No label can end its quotes or become markup.

use seffer_proto::is_unprintable;

use super::{Graph, Shape};

/// A language for graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// Graphviz's.
    Dot,
    /// Mermaid's flowcharts.
    Mermaid,
}

impl Notation {
    pub(super) fn ending(self) -> &'static str {
        match self {
            Self::Dot => "dot",
            Self::Mermaid => "mmd",
        }
    }

    pub(super) fn write(self, graphs: &[Graph]) -> String {
        let parts = graphs.iter().enumerate();
        match self {
            Self::Dot => {
                let fonts = ["graph", "node", "edge"]
                    .map(|part| format!("  {part} [fontname=\"sans-serif\"];\n"));
                format!(
                    "digraph seffer {{\n{}{}}}\n",
                    fonts.concat(),
                    String::from_iter(parts.map(dot))
                )
            }
            Self::Mermaid => format!("flowchart TB\n{}", String::from_iter(parts.map(mermaid))),
        }
    }
}

fn dot((at, graph): (usize, &Graph)) -> String {
    let quoted = |text: &str| {
        let text = text.replace(is_unprintable, " ").replace('&', "&amp;");
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    };
    let mut text = format!("  subgraph cluster_{at} {{\n    label={};\n", quoted(&graph.title));
    for (node, (shape, label)) in graph.nodes.iter().enumerate() {
        let shape = match shape {
            Shape::End => "ellipse",
            Shape::Call => "box",
            Shape::Work => "plaintext",
            Shape::Decision => "hexagon",
            Shape::Control => "box, style=\"rounded,dashed\"",
        };
        text += &format!("    g{at}n{node} [label={}, shape={shape}];\n", quoted(label));
    }
    for (from, to, label) in &graph.edges {
        let label =
            if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        text += &format!("    g{at}n{from} -> g{at}n{to}{label};\n");
    }
    text + "  }\n"
}

fn mermaid((at, graph): (usize, &Graph)) -> String {
    let quoted = |text: &str| {
        let escape = |c: char| match c {
            _ if c.is_alphanumeric() || " .,/=+-()[]?×…".contains(c) => c.to_string(),
            _ if is_unprintable(c) => " ".into(),
            _ => format!("#{};", u32::from(c)),
        };
        format!("\"{}\"", String::from_iter(text.chars().map(escape)))
    };
    let mut text = format!("  subgraph g{at}[{}]\n    direction TB\n", quoted(&graph.title));
    for (node, (shape, label)) in graph.nodes.iter().enumerate() {
        let (open, close) = match shape {
            Shape::End => ("([", "])"),
            Shape::Call => ("[[", "]]"),
            Shape::Work => ("(", ")"),
            Shape::Decision => ("{{", "}}"),
            Shape::Control => ("[/", "/]"),
        };
        text += &format!("    g{at}n{node}{open}{}{close}\n", quoted(label));
    }
    for (from, to, label) in &graph.edges {
        let label = if label.is_empty() { String::new() } else { format!("|{}|", quoted(label)) };
        text += &format!("    g{at}n{from} -->{label} g{at}n{to}\n");
    }
    text + "  end\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_spaces() {
        let graph = [Graph { title: "a\x1b\u{9b}\u{202e}\u{2028}b".into(), ..Graph::default() }];
        for notation in [Notation::Dot, Notation::Mermaid] {
            assert!(notation.write(&graph).contains("\"a    b\""));
        }
    }

    #[test]
    fn labels_stay_text() {
        let nodes = vec![(Shape::Call, "a\"]; <b>\\N &lt;\n`%%".into())];
        let graph = [Graph { nodes, ..Graph::default() }];
        assert!(
            Notation::Dot
                .write(&graph)
                .contains(r#"[label="a\"]; <b>\\N &amp;lt; `%%", shape=box];"#)
        );
        assert!(
            Notation::Mermaid
                .write(&graph)
                .contains(r#"[["a#34;]#59; #60;b#62;#92;N #38;lt#59; #96;#37;#37;"]]"#)
        );
    }
}
