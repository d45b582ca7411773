//! Writes a behaviour as nested lists, which the style sheet draws as a flow diagram.

use maud::{Markup, html};
use seffer_model::{Action, Behaviour, Domain, Expr, Formula, Payload, Rule, Step};

use super::Page;
use crate::diagram::repeat_caption;

/// At most this many fields are written under a call or a return.
const MAX_FIELDS: usize = 3;

pub(super) fn diagram(page: &Page, behaviour: &Behaviour) -> Markup {
    html! { ol.steps { li.node.end { "request" } (list_items(page, &behaviour.steps)) } }
}

fn list(page: &Page, label: &str, steps: &[Step]) -> Markup {
    html! { ol.steps { @if !label.is_empty() { li.label { (label) } } (list_items(page, steps)) } }
}

fn list_items(page: &Page, steps: &[Step]) -> Markup {
    html! {
        @for Step { action, .. } in steps {
            @let caption = page.model.caption(action);
            @let is_random = action.decisions().iter().any(|f| !matches!(f.rule, Rule::Exact(_)));
            @let remarks = html! { @for remark in action.decisions().into_iter().flat_map(Formula::remarks) { small { (remark) } } };
            @match action {
                Action::Call(call) => li.node.call { (page.link(&call.operation)) (dependent_fields(&call.arguments)) },
                Action::Work { .. } | Action::Let { .. } | Action::Update { .. } => li.node.work { (caption) },
                Action::List { .. } => li.node.work.unexplained[is_random] { (caption) (remarks) },
                Action::Break {} => li.node.end { (caption) },
                Action::Return { reply, .. } => li.node.end.unexplained[is_random] { (caption) (dependent_fields(reply)) },
                Action::Branch { then, otherwise, .. } => li.split {
                    div.node.decision.unexplained[is_random] { (caption) (remarks) }
                    div.arms { (list(page, "yes", then)) (list(page, "no", otherwise)) }
                },
                Action::Fork { joined, detached } => li.split {
                    div.node.fork { (caption) }
                    div.arms {
                        @for steps in joined { (list(page, "", steps)) }
                        @for steps in detached { (list(page, "without waiting", steps)) }
                    }
                },
                Action::Loop(repeated) => li.loop {
                    @if let Domain::Until { at_most, .. } = &repeated.domain {
                        div.head { (repeat_caption(*at_most)) }
                        ol.steps { (list_items(page, &repeated.body)) li.node.decision.unexplained[is_random] { (caption) (remarks) } }
                    } @else {
                        div.head.unexplained[is_random] { (caption) (remarks) } (list(page, "", &repeated.body))
                    }
                },
            }
            @for replies in action.as_loop().into_iter().flat_map(|repeated| &repeated.replies) { li.node.work { (replies) } }
        }
    }
}

/// Writes the fields whose formulas read a variable.
fn dependent_fields(payload: &Payload) -> Markup {
    let recorded = payload.fields.iter().filter(|field| !field.is_surrogate);
    let fields: Vec<_> = recorded.filter(|field| !field.value.rule.is_independent()).collect();
    html! {
        @for field in fields.iter().take(MAX_FIELDS) { small { (Expr::Variable(field.target.clone())) " = " (field.value.rule) } }
        @if fields.len() > MAX_FIELDS { small { "and " (fields.len() - MAX_FIELDS) " more" } }
    }
}
