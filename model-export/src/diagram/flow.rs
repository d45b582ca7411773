//! Turns a behaviour into a flow chart.
//!
//! The chart is built by backpatching: each step leaves its outgoing edges open, and the next step
//! connects them to its first node. `if c { a }; b` leaves `a` and the "no" of `c` open for `b`.

use seffer_model::{Action, Behaviour, Domain, Loop, Model, Step};

use super::{Graph, NodeShape};

/// The source and the label of each edge that has no target yet.
type OpenEdges = Vec<(usize, &'static str)>;

struct Chart<'m> {
    model: &'m Model,
    graph: Graph,
    /// The edges that leave the innermost loop early.
    breaks: OpenEdges,
}

pub(super) fn chart(model: &Model, behaviour: &Behaviour) -> Graph {
    let graph = Graph { title: model.label(&behaviour.operation), ..Graph::default() };
    let mut chart = Chart { model, graph, breaks: Vec::new() };
    let start = chart.add_node(NodeShape::Terminal, "request".into(), Vec::new());
    chart.add_steps(&behaviour.steps, vec![(start, "")]);
    chart.graph
}

impl Chart<'_> {
    fn add_node(&mut self, shape: NodeShape, label: String, incoming: OpenEdges) -> usize {
        let node = self.graph.nodes.len();
        self.graph.nodes.push((shape, label));
        self.connect(incoming, node);
        node
    }

    fn connect(&mut self, edges: OpenEdges, to: usize) {
        self.graph
            .edges
            .extend(edges.into_iter().map(|(from, label)| (from, to, label.to_owned())));
    }

    fn add_steps(&mut self, steps: &[Step], incoming: OpenEdges) -> OpenEdges {
        steps.iter().fold(incoming, |incoming, step| self.add_step(&step.action, incoming))
    }

    fn add_replies(&mut self, repeated: &Loop, incoming: OpenEdges) -> OpenEdges {
        repeated.replies.iter().fold(incoming, |incoming, list| {
            vec![(self.add_node(NodeShape::Work, list.to_string(), incoming), "")]
        })
    }

    fn add_step(&mut self, action: &Action, incoming: OpenEdges) -> OpenEdges {
        let caption = self.model.caption(action);
        match action {
            Action::Call(_) => vec![(self.add_node(NodeShape::Call, caption, incoming), "")],
            Action::Work { .. }
            | Action::Let { .. }
            | Action::List { .. }
            | Action::Update { .. } => {
                vec![(self.add_node(NodeShape::Work, caption, incoming), "")]
            }
            Action::Break {} => {
                let node = self.add_node(NodeShape::Control, caption, incoming);
                self.breaks.push((node, ""));
                Vec::new()
            }
            Action::Return { .. } => {
                self.add_node(NodeShape::Terminal, caption, incoming);
                Vec::new()
            }
            Action::Branch { then, otherwise, .. } => {
                let guard = self.add_node(NodeShape::Decision, caption, incoming);
                let after_then = self.add_steps(then, vec![(guard, "yes")]);
                [after_then, self.add_steps(otherwise, vec![(guard, "no")])].concat()
            }
            Action::Loop(repeated) if let Domain::Until { at_most, .. } = repeated.domain => {
                let head = self.add_node(NodeShape::Control, repeat_caption(at_most), incoming);
                let after_body = self.add_steps(&repeated.body, vec![(head, "")]);
                let until = self.add_node(NodeShape::Decision, caption, after_body);
                self.connect(vec![(until, "no")], head);
                self.add_replies(repeated, vec![(until, "yes")])
            }
            Action::Loop(repeated) => {
                let head = self.add_node(NodeShape::Control, caption, incoming);
                let outer = std::mem::take(&mut self.breaks);
                let after_body = self.add_steps(&repeated.body, vec![(head, "each")]);
                self.connect(after_body, head);
                let breaks = std::mem::replace(&mut self.breaks, outer);
                self.add_replies(repeated, [vec![(head, "done")], breaks].concat())
            }
            Action::Fork { joined, detached } => {
                let fork = self.add_node(NodeShape::Control, caption, incoming);
                for steps in detached {
                    self.add_steps(steps, vec![(fork, "without waiting")]);
                }
                let thread = |steps: &Vec<Step>| self.add_steps(steps, vec![(fork, "")]);
                let after_threads: OpenEdges = joined.iter().flat_map(thread).collect();
                if after_threads.is_empty() {
                    return vec![(fork, "")];
                }
                vec![(self.add_node(NodeShape::Control, "all done".into(), after_threads), "")]
            }
        }
    }
}

/// Words the head of a repeat. The step's own caption is its condition, which goes at the end.
pub(crate) fn repeat_caption(at_most: Option<u64>) -> String {
    at_most.map_or("repeat".into(), |cap| format!("repeat at most {cap} times"))
}

#[test]
fn a_break_leads_to_the_step_after_its_own_loop() {
    use seffer_model::testing::{break_if, buy, call, each, keeping, model};

    let inner = keeping(each(&["ids"], vec![call("A", &[]), break_if("found")]), "all", "a");
    let outer = each(&["files"], vec![break_if("n > 1"), inner]);
    let model = model(vec![buy(&[], vec![outer, call("B", &[])])]);
    let Graph { nodes, edges, .. } = chart(&model, model.find("Front/Buy").unwrap());
    let after_breaks = edges.iter().filter(|(from, ..)| nodes[*from].1 == "break");
    let targets: Vec<_> = after_breaks.map(|(_, to, _)| &nodes[*to].1).collect();
    assert_eq!(targets, ["let all = the replies to a", "Back/B"]);
}
