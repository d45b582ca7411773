//! What one operation does, as a small program.

mod coverage;
mod dataflow;
mod rule;

mod step;
mod timing;

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId};
use serde::{Deserialize, Serialize};

use crate::Doubt;

pub use coverage::Coverage;
pub use dataflow::Holder;
pub use rule::{Evidence, Formula, InputRange, Rule, Sample, Threshold};
pub use step::{Action, Assignment, Call, Payload, Step, StepId, Turns, Walk};
pub use timing::{Overlap, Stalls, WarmUp};

/// The learned behaviour of one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    /// Whose behaviour this is.
    pub operation: OperationId,
    /// What it does. Every path through them ends in an [`Action::Return`].
    pub steps: Vec<Step>,
    /// The requests that it was recorded with.
    pub requests: Vec<RequestClass>,
    /// How far those requests went in each field.
    #[serde(default, skip_serializing_if = "Coverage::is_any")]
    pub coverage: Coverage,
    /// Recorded calls per second that came from outside; 0 for an inner operation.
    pub outside_rate: f64,
    /// The executions that it was learned from.
    pub executions: u64,
    /// The executions that were left out, as their calls could not be told from others'.
    pub left_out: u64,
    /// The mean response time of all recorded executions, also of those that were left out.
    pub mean_seconds: f64,
    /// The recorded response time that 50, 90 and 99 percent of the executions stayed under.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub percentiles: BTreeMap<u8, f64>,
    /// How often a recorded execution called each operation, on average.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mean_calls: Vec<(OperationId, f64)>,
    /// The CPU seconds per second of own time, if the component's CPU time was read. The rest is
    /// waiting; above 1, several threads work at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_share: Option<f64>,
    /// Its component was never seen idle, so that share includes what it uses without requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cpu_includes_idling: bool,
    /// A slow start, which the steps' times leave out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<WarmUp>,
    /// A summary of the rare pauses in its steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    /// How reliably the calls that its steps run concurrently were seen to overlap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
    /// The doubts that its recording raised. [`Model::doubts`](crate::Model::doubts) adds those
    /// that follow from its steps.
    #[serde(default, alias = "warnings", skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// The string fields in scope that were kept by length only, and might explain what is not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unkept_text: Vec<Name>,
}

/// A kind of recorded request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestClass {
    /// Its share of the operation's requests.
    pub share: f64,
    /// Its fields: each a distribution, a constant, or a copy of an earlier field outside lists.
    /// The ranges in their evidence are those of all classes together.
    pub request: Payload,
    /// Its lists have one kind of element, and its share is that of the kind among all elements.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_one_kind: bool,
}

impl Behaviour {
    /// A behaviour with these steps and no evidence yet.
    pub fn new(operation: OperationId, steps: Vec<Step>) -> Self {
        Self {
            operation,
            steps,
            requests: Vec::new(),
            coverage: Coverage::Any,
            outside_rate: 0.0,
            executions: 0,
            left_out: 0,
            mean_seconds: 0.0,
            percentiles: BTreeMap::new(),
            mean_calls: Vec::new(),
            cpu_share: None,
            cpu_includes_idling: false,
            warm_up: None,
            stalls: None,
            overlaps: Vec::new(),
            doubts: Vec::new(),
            unkept_text: Vec::new(),
        }
    }

    /// Every step, at any depth, in the order of the text.
    pub fn walk(&self) -> Walk<'_> {
        Walk::new(&self.steps)
    }

    /// Visits its steps at any depth, in the order of [`walk`](Self::walk).
    pub fn visit_mut(&mut self, change: &mut impl FnMut(&mut Step)) {
        fn visit(steps: &mut [Step], change: &mut impl FnMut(&mut Step)) {
            for step in steps {
                change(step);
                step.action.blocks_mut().into_iter().for_each(|block| visit(block, change));
            }
        }
        visit(&mut self.steps, change);
    }

    /// Every call site, in the order of the text.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.walk().filter_map(|step| match &step.action {
            Action::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl RequestClass {
    /// Requests like `request`, which make up `share` of all.
    pub fn new(share: f64, request: Payload) -> Self {
        Self { share, request, is_of_one_kind: false }
    }
}
