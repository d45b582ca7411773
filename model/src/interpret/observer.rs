//! What the interpreter reports while it runs.

use std::ops::Range;
use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

use crate::{Behaviour, Call, Formula, Scope, Step, TotalLimit};

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The status.
    pub status: Status,
    /// The reply, which is unset after an error.
    pub reply: Arc<Value>,
    /// The response time, without the transit time.
    pub seconds: f64,
}

/// Follows a run of the interpreter, and may answer calls in place of their callees.
#[allow(unused_variables, reason = "the default methods ignore what they are told")]
pub trait Observer {
    /// An execution of `behaviour` begins, with its request in `scope`.
    fn entered(&mut self, behaviour: &Behaviour, scope: &dyn Scope) {}

    /// `formula` is about to be evaluated in `scope`.
    fn evaluating(&mut self, formula: &Formula, scope: &dyn Scope) {}

    /// The `total` of a batch is about to be compared with its `limit`.
    fn weighing(&mut self, limit: &TotalLimit, total: f64) {}

    /// Elements with equal keys have been sorted, so a service may take them in another order.
    fn tied(&mut self) {}

    /// `operation` has spent `seconds` of own time, which the formula `time` gave.
    fn worked(&mut self, operation: &OperationId, time: &Formula, seconds: f64) {}

    /// `operation` has lost `seconds` at its component's limits, as it did at the recorded load.
    fn waited(&mut self, operation: &OperationId, seconds: f64) {}

    /// The threads that have just ended needed this further `time`, to share a limit.
    fn contended(&mut self, operation: &OperationId, time: Range<f64>) {
        self.waited(operation, time.end - time.start);
    }

    /// Concurrent threads follow, of which `at_most` run at a time. The current one waits for all.
    fn forked(&mut self, at_most: usize) {}

    /// One of those threads begins, or a detached one.
    fn thread_began(&mut self) {}

    /// The thread that began last has ended.
    fn thread_ended(&mut self, is_detached: bool) {}

    /// The next call spends `seconds` between the components, half on each way.
    fn in_transit(&mut self, seconds: f64) {}

    /// A call reaches its callee, `start` seconds after the caller's execution began. If this
    /// returns an outcome, the call ends with it. Otherwise the callee's behaviour is run.
    fn calling(&mut self, call: &Call, request: &Value, start: f64) -> Option<Outcome> {
        None
    }

    /// A call has ended.
    fn returned(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome) {}

    /// `step` has run during `time`, which counts from the start of its execution.
    fn ran(&mut self, step: &Step, time: Range<f64>) {}

    /// The behaviour of `operation` was not run, because calls are nested too deeply.
    fn cut_off(&mut self, operation: &OperationId) {}
}

/// The observer that ignores everything.
impl Observer for () {}
