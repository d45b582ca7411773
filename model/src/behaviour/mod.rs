//! What one operation does, as a small program.

mod coverage;
mod dataflow;
mod doubt;
mod list;
mod loops;
mod rule;
mod step;
mod text_form;
mod timing;
mod waste;

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId};
use serde::{Deserialize, Serialize};

pub use coverage::Coverage;
pub use dataflow::Location;
pub use doubt::{Doubt, Topic};
pub use list::{ListExpr, Partition, Sort, TotalLimit};
pub use loops::{Concurrency, Domain, Loop, Parts, Replies};
pub use rule::{Evidence, FeatureRange, Formula, Rule, Sample, Threshold};
pub use step::{Action, Assignment, Call, Payload, Step, StepId, Walk};
pub use timing::{Overlap, Stalls, Waiting, WarmUp};
pub use waste::{ConnectionCount, RepeatedCalls};

/// The learned behaviour of one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    /// The operation that behaves like this.
    pub operation: OperationId,
    /// The program. Every path through it ends in an [`Action::Return`].
    pub steps: Vec<Step>,
    /// The workload: the classes of requests that the operation was recorded with.
    pub requests: Vec<RequestClass>,
    /// The range of values that each field had in those requests.
    #[serde(default, skip_serializing_if = "Coverage::is_any")]
    pub coverage: Coverage,
    /// Recorded calls per second that came from outside; 0 for an inner operation.
    pub outside_rate: f64,
    /// The number of executions that the behaviour was learned from.
    pub executions: u64,
    /// The number of executions that were left out because their calls could not be attributed.
    pub left_out: u64,
    /// The mean response time of all recorded executions, including those that were left out.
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
    /// Whether `cpu_share` includes the CPU time that the component uses without requests, because
    /// the component was never seen idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cpu_includes_idling: bool,
    /// A slow start, which the steps' times leave out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<WarmUp>,
    /// A summary of the stalls, which the steps also contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    /// The waiting at its component's limits, if any was seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// How often the calls of its concurrent steps were seen to overlap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
    /// The calls that repeated an earlier one of the same execution.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<RepeatedCalls>,
    /// The connections to the components that it calls, where a tap counted them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<ConnectionCount>,
    /// The doubts that its recording raised. [`Model::doubts`](crate::Model::doubts) adds those
    /// that follow from its steps.
    #[serde(default, alias = "warnings", skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// The string fields whose text was not kept, but decides one of its guards, counts or statuses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unkept_text: Vec<Name>,
}

/// A group of similar recorded requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestClass {
    /// The class's share of the operation's requests.
    pub share: f64,
    /// The request. Each field is a distribution, a constant, or a formula of earlier fields that
    /// lie outside lists or in the same element. The ranges in the fields' evidence cover all classes together.
    pub request: Payload,
    /// Whether all elements of the request's lists are of one kind. `share` is then the share of
    /// that kind among all recorded elements.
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
            waiting: None,
            overlaps: Vec::new(),
            repeats: Vec::new(),
            connections: Vec::new(),
            doubts: Vec::new(),
            unkept_text: Vec::new(),
        }
    }

    /// Every step at any depth, in pre-order, which is the order in which `show` prints them.
    pub fn walk(&self) -> Walk<'_> {
        Walk::new(&self.steps)
    }

    /// Visits its steps at any depth, in the order of [`walk`](Self::walk).
    pub fn visit_mut(&mut self, change: &mut impl FnMut(&mut Step)) {
        fn visit(steps: &mut [Step], change: &mut impl FnMut(&mut Step)) {
            for step in steps {
                change(step);
                for block in step.action.blocks_mut() {
                    visit(block, change);
                }
            }
        }
        visit(&mut self.steps, change);
    }

    /// Every call site, in the order of [`walk`](Self::walk).
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.walk().filter_map(|step| step.action.as_call())
    }
}

impl RequestClass {
    /// Requests like `request`, which make up `share` of all.
    pub fn new(share: f64, request: Payload) -> Self {
        Self { share, request, is_of_one_kind: false }
    }
}
