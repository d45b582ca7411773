//! The words for one step, which the text and the diagrams share.

use seffer_proto::OperationId;

use super::{rule, time};
use crate::{Action, Expr, Formula, Model, Rule, Turns};

impl Model {
    /// One line for a step, without its arguments and the steps inside it. A branch or a repeat is
    /// named by its condition.
    pub fn caption(&self, action: &Action) -> String {
        self.caption_with(action, "")
    }

    /// `index` introduces a loop's index.
    pub(super) fn caption_with(&self, action: &Action, index: &str) -> String {
        match action {
            Action::Call(call) => self.short_label(&call.operation),
            Action::Work { seconds } => time::caption(&seconds.rule),
            Action::Let { name, value } => format!("let {name} = {}", value.rule),
            Action::Loop { count, turns, .. } => {
                format!("repeat {} times{index}{}", count.rule, overlap(*turns))
            }
            Action::ForEach { lists, turns, .. } => {
                let lists: Vec<_> = lists.iter().map(|list| list.each().to_string()).collect();
                format!("for each {}{index}{}", lists.join(", "), overlap(*turns))
            }
            Action::ForEachBatch { batch, list, size, turns, .. } => {
                format!("for each {batch} of {size} from {list}{}", overlap(*turns))
            }
            Action::Repeat { until, .. } => format!("until {}", until.rule),
            Action::Branch { guard, .. } => format!("if {}", guard.rule),
            Action::Fork { .. } => "in parallel".to_owned(),
            Action::Return { status, .. } => match &status.rule {
                Rule::Exact(Expr::Category(name)) => format!("return {name}"),
                other => format!("return {other}"),
            },
        }
    }

    /// `Service/Method`, or as much more as tells it from the model's other operations.
    pub fn short_label(&self, operation: &OperationId) -> String {
        let short = |op: &OperationId| format!("{}/{}", op.short_service(), op.short_method());
        let operations = self.behaviours.iter().map(|behaviour| &behaviour.operation);
        let is_alike = |op: &&OperationId| {
            op.short_method() == operation.short_method()
                && op.short_service() == operation.short_service()
        };
        let alike: Vec<_> = operations.filter(is_alike).filter(|op| *op != operation).collect();
        if alike.is_empty() {
            short(operation)
        } else if alike.iter().all(|other| other.method == operation.method) {
            format!("{}:{}", operation.component, short(operation))
        } else {
            self.label(operation)
        }
    }
}

impl Formula {
    /// What `show` says of its evidence in the margin.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.evidence.is_overfit {
            remarks.push("may only memorise the recording".to_owned());
        }
        remarks.extend(rule::notes(self));
        remarks
    }
}

impl Rule {
    /// As `show` writes a time, with its unit.
    pub fn as_time(&self) -> String {
        time::text(self)
    }
}

fn overlap(turns: Turns) -> String {
    match turns {
        Turns::InOrder => String::new(),
        Turns::AtOnce => ", all at once".to_owned(),
        Turns::AtMost(limit) => format!(", {limit} at a time"),
    }
}
