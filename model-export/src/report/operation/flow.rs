//! Writes a behaviour as nested lists, which the style sheet draws as a flow diagram.

use std::collections::BTreeMap;

use maud::{Markup, html};
use seffer_model::units::{seconds, whole_percent};
use seffer_model::{
    Action, Breakdown, Call, Domain, Expr, Formula, Step, StepId, StepTime, UnexplainedPart,
};
use seffer_proto::OperationId;

use super::unexplained;
use crate::call_graph::edge_label;
use crate::diagram::repeat_caption;
use crate::report::page::Analysis;
use crate::report::{Operation, Report};

/// At most this many fields are written under a call or a return.
const MAX_FIELDS: usize = 3;

struct Diagram<'a> {
    report: &'a Report<'a>,
    operation: &'a Operation<'a>,
    breakdown: Option<&'a Breakdown>,
    marks: BTreeMap<&'a StepId, Marks<'a>>,
    /// The number of call sites of each callee.
    sites: BTreeMap<&'a OperationId, usize>,
}

/// What the rest of the page says about one step.
#[derive(Default)]
struct Marks<'a> {
    /// The ranks of its findings.
    findings: Vec<usize>,
    /// Its unexplained parts, each with its position among those of the behaviour.
    unexplained: Vec<(usize, &'a UnexplainedPart)>,
}

pub(super) fn diagram(report: &Report, operation: &Operation, analysis: &Analysis) -> Markup {
    let mut marks: BTreeMap<_, Marks> = BTreeMap::new();
    for (rank, finding) in &analysis.findings {
        for step in &finding.steps {
            marks.entry(step).or_default().findings.push(*rank);
        }
    }
    for (nth, part) in analysis.unexplained.iter().enumerate() {
        marks.entry(&part.step).or_default().unexplained.push((nth, part));
    }
    let mut sites = BTreeMap::new();
    for call in operation.behaviour.calls() {
        *sites.entry(&call.operation).or_default() += 1;
    }
    let breakdown = analysis.breakdown.as_ref();
    let diagram = Diagram { report, operation, breakdown, marks, sites };
    html! { ol.steps { li { div.node.end { "request" } } (diagram.items(&operation.behaviour.steps)) } }
}

impl Diagram<'_> {
    fn list(&self, label: &str, steps: &[Step]) -> Markup {
        html! { ol.steps { @if !label.is_empty() { li.label { (label) } } (self.items(steps)) } }
    }

    fn items(&self, steps: &[Step]) -> Markup {
        html! {
            @for step in steps {
                (self.item(step))
                @for replies in step.action.as_loop().into_iter().flat_map(|repeated| &repeated.replies) { li { div.node.work { (replies) } } }
            }
        }
    }

    fn item(&self, step: &Step) -> Markup {
        let caption = html! {
            (self.report.model.caption(&step.action))
            @for remark in step.action.decisions().into_iter().flat_map(Formula::remarks) { small { (remark) } }
        };
        html! {
            @match &step.action {
                Action::Call(call) => li {
                    (self.node(step, "node call", html! { (self.report.link(&call.operation)) (self.fields(step)) (self.time(step)) }))
                },
                Action::Work { .. } | Action::Let { .. } | Action::Update { .. } | Action::List { .. } => li { (self.node(step, "node work", caption)) },
                Action::Break {} => li.exit { (self.node(step, "node end", caption)) },
                Action::Return { .. } => li.exit { (self.node(step, "node end", html! { (caption) (self.fields(step)) })) },
                Action::Branch { then, otherwise, .. } => li.split {
                    (self.node(step, "node decision", caption))
                    div.arms { (self.list("yes", then)) (self.list("no", otherwise)) }
                },
                Action::Fork { joined, detached } => li.split {
                    (self.node(step, "node fork", caption))
                    div.arms {
                        @for steps in joined { (self.list("", steps)) }
                        @for steps in detached { (self.list("without waiting", steps)) }
                    }
                },
                Action::Loop(repeated) => li.loop {
                    @if let Domain::Until { at_most, .. } = &repeated.domain {
                        div.head { (repeat_caption(*at_most)) (self.time(step)) }
                        ol.steps { (self.items(&repeated.body)) li { (self.node(step, "node decision", caption)) } }
                    } @else {
                        (self.node(step, "head", html! { (caption) (self.time(step)) }))
                        (self.list("", &repeated.body))
                    }
                },
            }
        }
    }

    /// The box of a step, with links to what the rest of the page says about it.
    fn node(&self, step: &Step, classes: &str, content: Markup) -> Markup {
        let marks = self.marks.get(&step.id);
        let worst = marks.and_then(|it| it.unexplained.iter().min_by_key(|(_, it)| !it.matters));
        let matters = worst.is_some_and(|(_, part)| part.matters);
        html! {
            div class={ (classes) @if matters { " unexplained" } } id=(self.operation.step_anchor(&step.id)) {
                (content)
                @if let Some(marks) = marks {
                    span.marks {
                        @for rank in &marks.findings {
                            a.mark.finding href={ "#finding-" (rank + 1) } aria-label={ "Finding " (rank + 1) } { (rank + 1) }
                        }
                        @if let Some((nth, part)) = worst {
                            a.mark.matters[matters] href={ "#" (unexplained::anchor(self.operation, *nth)) } title=(part.text) aria-label="Not explained" { "?" }
                        }
                    }
                }
            }
        }
    }

    /// How often a call is made, and for how long a call or a loop delays the reply.
    fn time(&self, step: &Step) -> Markup {
        let Some(breakdown) = self.breakdown else { return Markup::default() };
        let StepTime { runs, seconds: delay, .. } = breakdown.of_step(step);
        let part = delay / breakdown.seconds();
        html! {
            @if runs == 0.0 {
                small.time { "seldom reached" }
            } @else if delay > 0.0 {
                small.time style={ "--share:" (format!("{:.0}%", 100.0 * part)) } {
                    @if let Some(call) = step.action.as_call() { (self.calls(call, runs)) }
                    (seconds(delay)) " · " (whole_percent(part))
                }
            } @else if let Some(call) = step.action.as_call() {
                small.time { (self.calls(call, runs)) "no delay" }
            }
        }
    }

    /// How often a request makes a call. The recorded mean is known if no other step has its callee.
    fn calls(&self, call: &Call, sampled: f64) -> Markup {
        let behaviour = self.operation.behaviour;
        let mut means = behaviour.mean_calls.iter().filter(|_| self.sites[&call.operation] == 1);
        let recorded = means.find(|(callee, _)| *callee == call.operation).map(|(_, mean)| *mean);
        html! { (edge_label(recorded.or(Some(sampled)))) " · " }
    }

    /// Writes the fields of a call or a return that drive something.
    fn fields(&self, step: &Step) -> Markup {
        let fields = self.report.brief.fields(self.operation.behaviour, &step.action);
        html! {
            @for field in fields.iter().take(MAX_FIELDS) { small { (Expr::Variable(field.target.clone())) " = " (field.value.rule) } }
            @if fields.len() > MAX_FIELDS { small { "and " (fields.len() - MAX_FIELDS) " more" } }
        }
    }
}
