//! Turns a behaviour into a flow chart.
//!
//! The chart is built by backpatching: each step leaves its outgoing edges open, and the next step
//! connects them to its first node. `if c { a }; b` leaves `a` and the "no" of `c` open for `b`.

use seffer_model::{Action, Behaviour, Domain, Model, Step};

use super::{Graph, NodeShape};

/// The source and the label of each edge that has no target yet.
type OpenEdges = Vec<(usize, &'static str)>;

pub(super) fn chart(model: &Model, behaviour: &Behaviour) -> Graph {
    let mut graph = Graph { title: model.label(&behaviour.operation), ..Graph::default() };
    let start = graph.add_node(NodeShape::Terminal, "request".into(), Vec::new());
    graph.add_steps(model, &behaviour.steps, vec![(start, "")]);
    graph
}

impl Graph {
    fn add_node(&mut self, shape: NodeShape, label: String, incoming: OpenEdges) -> usize {
        let node = self.nodes.len();
        self.nodes.push((shape, label));
        self.connect(incoming, node);
        node
    }

    fn connect(&mut self, edges: OpenEdges, to: usize) {
        self.edges.extend(edges.into_iter().map(|(from, label)| (from, to, label.to_owned())));
    }

    fn add_steps(&mut self, model: &Model, steps: &[Step], incoming: OpenEdges) -> OpenEdges {
        steps.iter().fold(incoming, |incoming, step| self.add_step(model, &step.action, incoming))
    }

    fn add_step(&mut self, model: &Model, action: &Action, incoming: OpenEdges) -> OpenEdges {
        let caption = model.caption(action);
        match action {
            Action::Call(_) => vec![(self.add_node(NodeShape::Call, caption, incoming), "")],
            Action::Work { .. }
            | Action::Let { .. }
            | Action::List { .. }
            | Action::Update { .. }
            | Action::Break {} => {
                vec![(self.add_node(NodeShape::Work, caption, incoming), "")]
            }
            Action::Return { .. } => {
                self.add_node(NodeShape::Terminal, caption, incoming);
                Vec::new()
            }
            Action::Branch { then, otherwise, .. } => {
                let guard = self.add_node(NodeShape::Decision, caption, incoming);
                let after_then = self.add_steps(model, then, vec![(guard, "yes")]);
                [after_then, self.add_steps(model, otherwise, vec![(guard, "no")])].concat()
            }
            Action::Loop(repeated) if let Domain::Until { at_most, .. } = repeated.domain => {
                let head = self.add_node(NodeShape::Control, repeat_caption(at_most), incoming);
                let after_body = self.add_steps(model, &repeated.body, vec![(head, "")]);
                let until = self.add_node(NodeShape::Decision, caption, after_body);
                self.connect(vec![(until, "no")], head);
                vec![(until, "yes")]
            }
            Action::Loop(repeated) => {
                let head = self.add_node(NodeShape::Control, caption, incoming);
                let after_body = self.add_steps(model, &repeated.body, vec![(head, "each")]);
                self.connect(after_body, head);
                vec![(head, "done")]
            }
            Action::Fork { joined, detached } => {
                let fork = self.add_node(NodeShape::Control, caption, incoming);
                for steps in detached {
                    self.add_steps(model, steps, vec![(fork, "without waiting")]);
                }
                let thread = |steps: &Vec<Step>| self.add_steps(model, steps, vec![(fork, "")]);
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
