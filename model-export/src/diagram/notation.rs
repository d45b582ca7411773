//! Writes graphs as text. Labels are escaped, so that none can end its quotes or become markup.

use seffer_proto::is_unprintable;

use super::{Graph, NodeShape};

const DOT_FONTS: &str = r#"  graph [fontname="sans-serif"];
  node [fontname="sans-serif"];
  edge [fontname="sans-serif"];
"#;

/// A language for graphs.
#[derive(Clone, Copy)]
pub enum Notation {
    /// Graphviz's DOT.
    Dot,
    /// Mermaid's flowcharts.
    Mermaid,
}

impl Notation {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Dot => "dot",
            Self::Mermaid => "mmd",
        }
    }

    pub(super) fn write(self, graphs: &[Graph]) -> String {
        let subgraphs = |write: fn((usize, &Graph)) -> String| -> String {
            graphs.iter().enumerate().map(write).collect()
        };
        match self {
            Self::Dot => format!("digraph seffer {{\n{DOT_FONTS}{}}}\n", subgraphs(dot)),
            Self::Mermaid => format!("flowchart TB\n{}", subgraphs(mermaid)),
        }
    }
}

fn dot((index, graph): (usize, &Graph)) -> String {
    let quoted = |text: &str| {
        let text = text.replace(is_unprintable, " ").replace('&', "&amp;");
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    };
    let mut text = format!("  subgraph cluster_{index} {{\n    label={};\n", quoted(&graph.title));
    for (node, (shape, label)) in graph.nodes.iter().enumerate() {
        let shape = match shape {
            NodeShape::Terminal => "ellipse",
            NodeShape::Call => "box",
            NodeShape::Work => "plaintext",
            NodeShape::Decision => "hexagon",
            NodeShape::Control => "box, style=\"rounded,dashed\"",
        };
        text += &format!("    g{index}n{node} [label={}, shape={shape}];\n", quoted(label));
    }
    for (from, to, label) in &graph.edges {
        let label =
            if label.is_empty() { String::new() } else { format!(" [label={}]", quoted(label)) };
        text += &format!("    g{index}n{from} -> g{index}n{to}{label};\n");
    }
    text + "  }\n"
}

fn mermaid((index, graph): (usize, &Graph)) -> String {
    let quoted = |text: &str| {
        let escape = |c: char| match c {
            _ if c.is_alphanumeric() || " .,/=+-()[]?×…".contains(c) => c.to_string(),
            _ if is_unprintable(c) => " ".into(),
            _ => format!("#{};", u32::from(c)),
        };
        format!("\"{}\"", String::from_iter(text.chars().map(escape)))
    };
    let mut text = format!("  subgraph g{index}[{}]\n    direction TB\n", quoted(&graph.title));
    for (node, (shape, label)) in graph.nodes.iter().enumerate() {
        let (open, close) = match shape {
            NodeShape::Terminal => ("([", "])"),
            NodeShape::Call => ("[[", "]]"),
            NodeShape::Work => ("(", ")"),
            NodeShape::Decision => ("{{", "}}"),
            NodeShape::Control => ("[/", "/]"),
        };
        text += &format!("    g{index}n{node}{open}{}{close}\n", quoted(label));
    }
    for (from, to, label) in &graph.edges {
        let label = if label.is_empty() { String::new() } else { format!("|{}|", quoted(label)) };
        text += &format!("    g{index}n{from} -->{label} g{index}n{to}\n");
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
        let nodes = vec![(NodeShape::Call, "a\"]; <b>\\N &lt;\n`%%".into())];
        let graph = [Graph { nodes, ..Graph::default() }];
        let dot = Notation::Dot.write(&graph);
        assert!(dot.contains(r#"[label="a\"]; <b>\\N &amp;lt; `%%", shape=box];"#));
        let mermaid = Notation::Mermaid.write(&graph);
        assert!(mermaid.contains(r#"[["a#34;]#59; #60;b#62;#92;N #38;lt#59; #96;#37;#37;"]]"#));
    }
}
