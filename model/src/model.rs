//! All behaviours of a recorded system.

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId, Schema};
use serde::{Deserialize, Serialize};

use crate::{Action, Behaviour, Component, Namesakes, Step, StepId, Walk};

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
    /// The parts of names by which `learn --ignore` left operations out.
    pub ignored: Vec<String>,
    /// The operations whose labels need more than `Service/Method`. It follows from `behaviours`.
    pub namesakes: Namesakes,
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

impl Model {
    /// Orders the behaviours and gives their steps ids.
    pub fn new(schema: Schema, mut behaviours: Vec<Behaviour>) -> Self {
        for behaviour in &mut behaviours {
            name_steps(&mut behaviour.steps, "end", &mut BTreeMap::new());
        }
        Self::of_named(schema, behaviours)
    }

    /// Orders behaviours whose steps have their ids.
    pub(crate) fn of_named(schema: Schema, mut behaviours: Vec<Behaviour>) -> Self {
        behaviours.sort_by(|a, b| a.operation.cmp(&b.operation));
        let namesakes = Namesakes::among(&behaviours);
        let (components, background, ignored) = Default::default();
        Self { behaviours, components, background, schema, ignored, namesakes }
    }

    /// The behaviour of an operation.
    pub fn behaviour(&self, operation: &OperationId) -> Option<&Behaviour> {
        let at = self.behaviours.binary_search_by(|behaviour| behaviour.operation.cmp(operation));
        Some(&self.behaviours[at.ok()?])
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
