//! All behaviours of a recorded system.

use std::collections::BTreeMap;

use seffer_proto::route::RequestLine;
use seffer_proto::{Name, OperationId, Schema, did_you_mean};
use serde::{Deserialize, Serialize};

use crate::{Action, Behaviour, Component, Step, StepId, Walk};

/// A system's behaviours, with the schema that their paths refer to.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// One behaviour per operation, sorted by operation. Every operation that is called has one.
    pub behaviours: Vec<Behaviour>,
    /// The components whose deployment is known, sorted by name.
    pub components: Vec<Component>,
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

/// A name that matches no operation of a model, or several.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownOperation(String);

impl Model {
    /// Orders the behaviours and gives their steps ids.
    pub fn new(schema: Schema, mut behaviours: Vec<Behaviour>) -> Self {
        behaviours.sort_by(|a, b| a.operation.cmp(&b.operation));
        for behaviour in &mut behaviours {
            name_steps(&mut behaviour.steps, "end", &mut BTreeMap::new());
        }
        Self { behaviours, components: Vec::new(), background: Vec::new(), schema }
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

    /// The behaviour that a user means by `[Component:][pkg.]Service/Method`, by the name of a span, a
    /// route or a statement, or by a request that matches a route.
    ///
    /// Where several components serve the method, the bare name means the one called from outside.
    pub fn find<'a>(&'a self, name: &str) -> Result<&'a Behaviour, UnknownOperation> {
        // The name is not split at a colon, as a route or a query may have colons of its own.
        let components = self.behaviours.iter().map(|behaviour| &*behaviour.operation.component);
        let splits = components.filter_map(|component| {
            Some((Some(component), name.strip_prefix(component)?.strip_prefix(':')?))
        });
        let (component, rest) = splits.min_by_key(|(_, rest)| rest.len()).unwrap_or((None, name));
        let method = rest.trim_start_matches('/');

        let mut served: Vec<&Behaviour> = self.behaviours.iter().collect();
        served.retain(|it| component.is_none_or(|component| *it.operation.component == *component));
        let mut found = served.clone();
        found.retain(|it| {
            has_method(&it.operation, method) || self.has_span_name(&it.operation, rest)
        });
        if found.is_empty()
            && let Some(request) = RequestLine::parse(rest)
        {
            let route =
                |it: &'a Behaviour| Some((it, RequestLine::parse(it.operation.short_method())?));
            found = request.best_matches(served.into_iter().filter_map(route));
        }
        let is_exact = |behaviour: &&Behaviour| *behaviour.operation.method == *method;
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        }
        let is_entry = |behaviour: &&Behaviour| behaviour.outside_rate > 0.0;
        if component.is_none() && found.iter().any(is_entry) {
            found.retain(is_entry);
        }

        let label = |behaviour: &Behaviour| self.label(&behaviour.operation);
        Err(UnknownOperation(match found[..] {
            [only] => return Ok(only),
            [] => {
                let labels = self.behaviours.iter().map(label);
                let advice = did_you_mean(name, labels, "`seffer show` lists the operations");
                format!("no operation `{name}`; {advice}")
            }
            _ => {
                let labels: Vec<_> = found.into_iter().map(label).collect();
                format!("`{name}` could be {}", labels.join(" or "))
            }
        }))
    }

    /// Some tracers name a span `HTTP GET /x` and others `GET /x`, so either matches both.
    fn has_span_name(&self, operation: &OperationId, name: &str) -> bool {
        let name = name.strip_prefix("HTTP ").unwrap_or(name);
        let prefix = operation.short_method().strip_suffix(name);
        matches!(prefix, Some("" | "HTTP ")) && self.is_from_spans(operation)
    }

    /// Whether an operation has no protobuf schema, as one that is known from spans or is not gRPC.
    pub fn is_from_spans(&self, operation: &OperationId) -> bool {
        self.schema.messages.get(self.types(operation).0).is_some_and(|shape| shape.attributes)
    }

    /// The names of an operation's request and reply types; empty if it has no schema.
    pub fn types(&self, operation: &OperationId) -> (&str, &str) {
        let method = self.schema.methods.get(&operation.method);
        method.map_or(("", ""), |method| (&method.request, &method.reply))
    }
}

/// Whether `method` is the operation's `pkg.Service/Method`, with or without the package.
fn has_method(operation: &OperationId, method: &str) -> bool {
    let package = operation.method.strip_suffix(method);
    package.is_some_and(|package| package.is_empty() || package.ends_with('.'))
}

/// Names each step after the first call in or after it, so that ids survive changes to formulas.
/// `following` is the first call after `steps`, and `taken` counts the uses of each id.
fn name_steps(steps: &mut [Step], following: &str, taken: &mut BTreeMap<String, u32>) {
    let first_call = |steps: &[Step]| {
        let call = Walk::new(steps).find_map(|step| step.action.as_call());
        call.map_or(following, |call| &call.name).to_owned()
    };
    for at in 0..steps.len() {
        let anchor = first_call(&steps[at..]);
        let after = first_call(&steps[at + 1..]);
        let step = &mut steps[at];
        let name = match &step.action {
            Action::Call(_) => format!("call-{anchor}"),
            Action::Work { seconds } if seconds.rule.stall_chance().is_some() => {
                format!("stall-before-{anchor}")
            }
            Action::Work { .. } => format!("work-before-{anchor}"),
            Action::Let { name, .. } | Action::List { name, .. } => format!("let-{name}"),
            Action::Update { name, .. } => format!("update-{name}"),
            Action::Break {} => "break".to_owned(),
            Action::Branch { .. } => format!("branch-{anchor}"),
            Action::Fork { .. } => format!("fork-{anchor}"),
            Action::Return { .. } => "return".to_owned(),
            Action::Loop(_) => format!("loop-{anchor}"),
        };
        let uses = taken.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        step.id = StepId(if *uses == 1 { name } else { format!("{name}-{uses}") });
        for block in step.action.blocks_mut() {
            name_steps(block, &after, taken);
        }
    }
}
