//! Finds the calls and own time that delay the reply of an execution.

use std::ops::Range;

use foldhash::HashMap;
use seffer_proto::{OperationId, Value};

use super::{Breakdown, StepTime};
use crate::{Action, Behaviour, Call, Formula, Observer, Outcome, Step};

/// Observes runs of one behaviour, and adds up their critical paths.
pub(super) struct Timeline<'a> {
    behaviour: &'a Behaviour,
    /// The totals of each step that has run, by its address.
    totals: HashMap<*const Step, Totals>,
    /// The calls and own time of the current run, in the order in which the interpreter ran them.
    intervals: Vec<Interval>,
    /// The number of calls that are running. It is 0 in the behaviour's own steps.
    depth: usize,
    /// The response time of the call that ended last.
    latest_call: f64,
    /// The own time and the waiting of any execution, within the behaviour's current step.
    worked: f64,
    waited: f64,
    /// The waiting on all critical paths.
    waiting: f64,
}

#[derive(Default)]
struct Totals {
    time: StepTime,
    /// The part of a call's seconds that its callee took.
    in_callee: f64,
}

struct Interval {
    /// It is null for the time that concurrent threads need to share a limit.
    step: *const Step,
    time: Range<f64>,
    in_callee: f64,
    waiting: f64,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(behaviour: &'a Behaviour) -> Self {
        let (totals, intervals, worked, waited, waiting) = Default::default();
        Self { behaviour, totals, intervals, depth: 0, latest_call: 0.0, worked, waited, waiting }
    }

    /// Follows the current run back from its reply. Each interval starts at the very time at which
    /// one that the interpreter ran earlier ends, so one pass finds the whole path.
    pub(super) fn end_run(&mut self, seconds: f64) {
        let mut reached = seconds;
        for Interval { step, time, in_callee, waiting } in self.intervals.drain(..).rev() {
            if time.end == reached {
                let totals = self.totals.entry(step).or_default();
                totals.time.seconds += time.end - time.start - waiting;
                totals.in_callee += in_callee;
                self.waiting += waiting;
                reached = time.start;
            }
        }
        // Before its first step, the execution waited in a queue.
        self.waiting += reached;
    }

    /// The sum of all runs.
    pub(super) fn into_totals(self) -> Breakdown {
        let mut sum = Breakdown { waiting: self.waiting, ..Breakdown::default() };
        for step in self.behaviour.walk() {
            let Some(totals) = self.totals.get(&std::ptr::from_ref(step)) else { continue };
            sum.steps.insert(step.id.clone(), totals.time);
            match &step.action {
                Action::Call(call) => {
                    let has_transit = call.transit.is_some();
                    let in_callee =
                        if has_transit { totals.in_callee } else { totals.time.seconds };
                    *sum.callees.entry(call.operation.clone()).or_default() += in_callee;
                    sum.transit += (totals.time.seconds - in_callee).max(0.0);
                }
                _ => sum.own += totals.time.seconds,
            }
        }
        sum
    }
}

impl Observer for Timeline<'_> {
    fn worked(&mut self, _: &OperationId, _: &Formula, seconds: f64) {
        if self.depth == 0 {
            (self.worked, self.waited) = (0.0, 0.0);
        }
        self.worked += seconds;
    }

    fn waited(&mut self, _: &OperationId, seconds: f64) {
        self.waited += seconds;
    }

    fn contended(&mut self, _: &OperationId, time: Range<f64>) {
        let waiting = time.end - time.start;
        self.waited += waiting;
        if self.depth == 0 {
            self.intervals.push(Interval { step: std::ptr::null(), time, in_callee: 0.0, waiting });
        }
    }

    fn in_transit(&mut self, seconds: f64) {
        self.worked += seconds;
    }

    fn calling(&mut self, _: &Call, _: &Value, _: f64) -> Option<Outcome> {
        if self.depth == 0 {
            (self.worked, self.waited) = (0.0, 0.0);
        }
        self.depth += 1;
        None
    }

    fn returned(&mut self, _: &OperationId, _: &Value, outcome: &Outcome) {
        self.depth -= 1;
        self.latest_call = outcome.seconds;
    }

    fn ran(&mut self, step: &Step, time: Range<f64>) {
        if self.depth > 0 {
            return;
        }
        let totals = &mut self.totals.entry(step).or_default().time;
        totals.runs += 1.0;
        totals.busy_runs += f64::from(!time.is_empty());
        let (in_callee, waiting) = match step.action {
            // A callee's threads may overlap, so only the share of their waiting is known.
            Action::Call(_) if self.waited > 0.0 => {
                let waiting = self.latest_call * self.waited / (self.waited + self.worked);
                (self.latest_call - waiting, waiting)
            }
            Action::Call(_) => (self.latest_call, 0.0),
            Action::Work { .. } => (0.0, self.waited),
            _ => return,
        };
        self.intervals.push(Interval { step, time, in_callee, waiting });
    }
}
