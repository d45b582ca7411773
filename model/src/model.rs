//! All behaviours of a recorded system.

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId, Schema, nearest};
use serde::{Deserialize, Serialize};

use crate::{Action, Behaviour, Step, StepId, Walk};

/// A system's behaviours, with the schema that their paths refer to.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// One per operation, ordered by operation. Every operation that is called has one.
    pub behaviours: Vec<Behaviour>,
    /// The calls that no execution caused.
    pub background: Vec<Background>,
    /// The shapes of the messages. A method that is missing here is known by sizes alone.
    pub schema: Schema,
}

/// Calls of one operation that belong to no execution: health checks, watches, timers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Background {
    /// The calling component; none for calls from outside.
    pub caller: Option<Name>,
    /// What was called.
    pub operation: OperationId,
    /// How many calls were recorded.
    pub calls: u64,
    /// Calls per second.
    pub rate: f64,
}

/// A name that stands for no operation of a model, or for several.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownOperation(String);

impl Background {
    /// `caller` made `calls` calls of `operation`, at `rate` a second.
    pub fn new(caller: Option<Name>, operation: OperationId, calls: u64, rate: f64) -> Self {
        Self { caller, operation, calls, rate }
    }
}

impl Model {
    /// Orders the behaviours and gives their steps ids.
    pub fn new(schema: Schema, mut behaviours: Vec<Behaviour>) -> Self {
        behaviours.sort_by(|a, b| a.operation.cmp(&b.operation));
        for behaviour in &mut behaviours {
            name_steps(&mut behaviour.steps, "end", &mut BTreeMap::new());
        }
        Self { behaviours, background: Vec::new(), schema }
    }

    /// The behaviour of an operation.
    pub fn behaviour(&self, operation: &OperationId) -> Option<&Behaviour> {
        self.behaviours.iter().find(|behaviour| behaviour.operation == *operation)
    }

    /// `pkg.Service/Method`, after `Component:` where several components serve the method.
    pub fn label(&self, operation: &OperationId) -> String {
        let shared = self.behaviours.iter().any(|other| {
            other.operation.method == operation.method && other.operation != *operation
        });
        if shared { operation.to_string() } else { operation.method.to_string() }
    }

    /// The behaviour that a user means by `[Component:][pkg.]Service/Method`, or by a span's name.
    ///
    /// Where several components serve the method, the bare name means the one called from outside.
    ///
    /// # Errors
    /// If there is none, or it is unclear which.
    pub fn find(&self, name: &str) -> Result<&Behaviour, UnknownOperation> {
        // A route or a query may have colons of its own.
        let prefixes = self.behaviours.iter().filter_map(|b| {
            let rest = name.strip_prefix(&*b.operation.component)?.strip_prefix(':')?;
            Some((Some(&*b.operation.component), rest))
        });
        let (component, written) =
            prefixes.min_by_key(|(_, rest)| rest.len()).unwrap_or((None, name));
        let method = written.trim_start_matches('/');
        let mut found: Vec<&Behaviour> = (self.behaviours.iter())
            .filter(|b| component.is_none_or(|component| *b.operation.component == *component))
            .filter(|b| {
                let package = b.operation.method.strip_suffix(method);
                // Some tracers name a span `HTTP GET /x`, and others `GET /x`.
                let name = written.strip_prefix("HTTP ").unwrap_or(written);
                let span = b.operation.short_method().strip_suffix(name);
                package.is_some_and(|package| package.is_empty() || package.ends_with('.'))
                    || span.is_some_and(|start| ["", "HTTP "].contains(&start))
                        && self.is_of_spans(&b.operation)
            })
            .collect();
        if found.iter().any(|b| *b.operation.method == *method) {
            found.retain(|b| *b.operation.method == *method);
        }
        if found.iter().any(|b| b.outside_rate > 0.0) {
            found.retain(|b| b.outside_rate > 0.0 || component.is_some());
        }
        let labels = |behaviours: &mut dyn Iterator<Item = &Behaviour>| -> Vec<String> {
            behaviours.map(|behaviour| self.label(&behaviour.operation)).collect()
        };
        Err(UnknownOperation(match found[..] {
            [only] => return Ok(only),
            [] => match nearest(name, labels(&mut self.behaviours.iter())) {
                Some(near) => format!("no operation `{name}`; did you mean `{near}`?"),
                None => format!("no operation `{name}`; `seffer show` lists the operations"),
            },
            _ => format!("`{name}` could be {}", labels(&mut found.into_iter()).join(" or ")),
        }))
    }

    /// Whether an operation is known from spans, whose attributes are its fields.
    pub fn is_of_spans(&self, operation: &OperationId) -> bool {
        self.schema.messages.get(self.types(operation).0).is_some_and(|shape| shape.attributes)
    }

    /// The names of an operation's request and reply types; empty if it has no schema.
    pub fn types(&self, operation: &OperationId) -> (&str, &str) {
        let method = self.schema.methods.get(&operation.method);
        method.map_or(("", ""), |method| (&method.request, &method.reply))
    }
}

/// Names each step after the first call in or after it, which outlasts changes to its formulas.
fn name_steps(steps: &mut [Step], following: &str, taken: &mut BTreeMap<String, u32>) {
    for at in 0..steps.len() {
        let next_call = |steps: &[Step]| {
            let name = Walk::new(steps).find_map(|step| match &step.action {
                Action::Call(call) => Some(call.name.to_string()),
                _ => None,
            });
            name.unwrap_or_else(|| following.to_owned())
        };
        let (anchor, after) = (next_call(&steps[at..]), next_call(&steps[at + 1..]));
        let step = &mut steps[at];
        let name = match &step.action {
            Action::Call(_) => format!("call-{anchor}"),
            Action::Work { seconds } if seconds.rule.stall_chance().is_some() => {
                format!("stall-before-{anchor}")
            }
            Action::Work { .. } => format!("work-before-{anchor}"),
            Action::Let { name, .. } => format!("let-{name}"),
            Action::Branch { .. } => format!("branch-{anchor}"),
            Action::Fork { .. } => format!("fork-{anchor}"),
            Action::Return { .. } => "return".to_owned(),
            Action::Loop { .. }
            | Action::ForEach { .. }
            | Action::ForEachBatch { .. }
            | Action::Repeat { .. } => format!("loop-{anchor}"),
        };
        let uses = taken.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        step.id = StepId(if *uses == 1 { name } else { format!("{name}-{uses}") });
        for block in step.action.blocks_mut() {
            name_steps(block, &after, taken);
        }
    }
}
