//! Gives a call site a time of its own, where nothing in the request explains why its callee is
//! quicker or slower than for other calls. Spans without arguments often look like this:
//!
//! ```text
//! SELECT      50 ms         the callee's own time is 7 ms on average, and says nothing of either
//! repeat n times
//!   SELECT    0.5 ms
//! ```

use std::collections::{BTreeSet, HashMap};

use seffer_model::{Action, Behaviour, Step};
use seffer_proto::OperationId;

use super::median;
use crate::execution::{Execution, seconds};

/// A site needs this many calls, and its callee's other calls too.
const MIN_CALLS: usize = 30;
/// Its time must differ from that of all calls by this factor.
const DIFFERENT: f64 = 1.5;
/// This share of the longest times is cut back, so that a stall tells no sites apart.
const CUT_BACK: f64 = 0.03;

/// The times of each operation that makes no calls.
#[derive(Default)]
pub(crate) struct CalleeTimes(HashMap<OperationId, Times>);

struct Times {
    executions: u64,
    mean: f64,
}

impl CalleeTimes {
    /// `sample` is an even one of so many `executions` of `operation`.
    pub(crate) fn add<'a>(
        &mut self,
        operation: &OperationId,
        executions: u64,
        sample: impl Iterator<Item = &'a Execution>,
    ) {
        let times: Vec<f64> = sample.map(|it| seconds(it.call.end - it.call.start)).collect();
        if times.len() >= MIN_CALLS {
            self.0.insert(operation.clone(), Times { executions, mean: winsorised_mean(times) });
        }
    }

    /// Whether the `times` that `callee` took for one call site are unlike those of all its calls.
    pub(crate) fn are_unusual(&self, callee: &OperationId, times: &[f64]) -> bool {
        let Some(all) = self.0.get(callee) else { return false };
        if times.len() < MIN_CALLS || all.executions < (times.len() + MIN_CALLS) as u64 {
            return false;
        }
        let (mean, typical) = (winsorised_mean(times.to_vec()), median(times.iter().copied()));
        DIFFERENT * mean < all.mean || mean > DIFFERENT * all.mean && typical > all.mean
    }
}

fn winsorised_mean(mut times: Vec<f64>) -> f64 {
    let last = times.len() - 1 - (CUT_BACK * times.len() as f64).ceil() as usize;
    let most = *times.select_nth_unstable_by(last, f64::total_cmp).1;
    times.iter().map(|time| time.min(most)).sum::<f64>() / times.len() as f64
}

/// Takes the times back from the call sites of callees whose own behaviours may explain them: by
/// the request, or by waiting.
pub(crate) fn leave_to_callees(mut behaviours: Vec<&mut Behaviour>) {
    let explains = |step: &Step| match &step.action {
        Action::Work { seconds } => !seconds.variables().is_empty(),
        Action::Branch { .. } => true,
        _ => false,
    };
    let explaining = behaviours.iter().filter(|it| it.waiting.is_some() || it.walk().any(explains));
    let explaining: BTreeSet<OperationId> = explaining.map(|it| it.operation.clone()).collect();
    for behaviour in &mut behaviours {
        behaviour.visit_mut(&mut |step: &mut Step| {
            if let Action::Call(call) = &mut step.action
                && explaining.contains(&call.operation)
            {
                call.callee_time = None;
            }
        });
    }
}
