//! The words for one step, which the text and the diagrams share.

use super::time;
use crate::{Action, Concurrency, Expr, Model, Rule};

impl Model {
    /// One line for a step, without its arguments and the steps inside it. A branch or a repeat is
    /// named by its condition.
    pub fn caption(&self, action: &Action) -> String {
        self.caption_with(action, "")
    }

    /// Like [`caption`](Self::caption), with the words `index` that introduce a loop's index.
    pub(super) fn caption_with(&self, action: &Action, index: &str) -> String {
        match action {
            Action::Call(call) => self.short_label(&call.operation),
            Action::Work { seconds } => time::caption(&seconds.rule),
            Action::Let { name, value } => format!("let {name} = {}", value.rule),
            Action::List { name, value } => format!("let {name} = {value}"),
            Action::Update { name, value } => format!("{name} = {}", value.rule),
            Action::Loop(repeated) => {
                format!("{}{index}{}", repeated.domain, concurrency_text(repeated.concurrency))
            }
            Action::Break {} => "break".to_owned(),
            Action::Branch { guard, .. } => format!("if {}", guard.rule),
            Action::Fork { .. } => "in parallel".to_owned(),
            Action::Return { status, .. } => match &status.rule {
                Rule::Exact(Expr::Category(name)) => format!("return {name}"),
                other => format!("return {other}"),
            },
        }
    }
}

fn concurrency_text(concurrency: Concurrency) -> String {
    match concurrency {
        Concurrency::Sequential => String::new(),
        Concurrency::Parallel => ", all at once".to_owned(),
        Concurrency::AtMost(limit) => format!(", {limit} at a time"),
    }
}
