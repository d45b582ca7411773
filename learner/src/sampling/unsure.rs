//! Lets the sure executions of an operation stand for the unsure ones too.
//!
//! Attribution is more often sure of an execution that is short and makes few calls, so the sure ones
//! are a biased sample. Their weights are corrected by raking (iterative proportional fitting), until
//! they match all executions in response time, in status, and in the number of calls of each callee:
//!
//! ```text
//! response time   sure   unsure   weight of a sure one
//! 10 to 14 ms       90       10       1.1
//! 40 to 57 ms       10       30       4
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_model::{Doubt, Topic};
use seffer_proto::OperationId;

use super::unattributed::least_for_doubt;
use crate::execution::{Execution, half_octaves};

const RAKING_ROUNDS: usize = 10;

/// A way to divide executions into classes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Margin {
    Calls(OperationId),
    Status,
    /// It is raked last, and so matches best.
    Time,
}

/// The weight of each class of a margin.
type Weights = BTreeMap<u32, f64>;

/// The executions of one operation whose calls are uncertain, counted by their most probable calls.
#[derive(Default)]
pub(crate) struct Unsure {
    pub(super) executions: u64,
    weight: f64,
    /// The class of those that make no call of a callee is left out.
    margins: BTreeMap<Margin, Weights>,
}

impl Margin {
    fn class(&self, Execution { call, children, .. }: &Execution) -> u32 {
        match self {
            Self::Calls(callee) => {
                half_octaves(children.iter().filter(|it| it.operation == *callee).count() as u64)
            }
            Self::Status => call.status.0,
            Self::Time => half_octaves(call.end.saturating_sub(call.start)),
        }
    }
}

impl Unsure {
    pub(super) fn add(&mut self, execution: &Execution) {
        self.executions += 1;
        self.weight += execution.weight;
        for margin in margins_of([execution]) {
            let class = margin.class(execution);
            *self.margins.entry(margin).or_default().entry(class).or_default() += execution.weight;
        }
    }

    /// Adds the weight of these executions to the `sure` ones that are most like them.
    pub(crate) fn reweigh(&self, sure: &mut [Execution]) {
        if self.executions == 0 {
            return;
        }
        let mut goals = Vec::new();
        for margin in margins_of(&*sure) {
            let classes = sure.iter().map(|execution| margin.class(execution)).collect_vec();
            goals.push((self.added_to(totals(sure, &classes), &margin), classes));
        }
        for _ in 0..RAKING_ROUNDS {
            for (goal, classes) in &goals {
                let totals = totals(sure, classes);
                for (execution, class) in sure.iter_mut().zip(classes) {
                    execution.weight *= goal[class] / totals[class];
                }
            }
        }
    }

    /// A doubt if more than a few of these executions called an operation that none of the `sure` ones did, as no weight
    /// makes up for that.
    pub(crate) fn doubt(&self, sure: &[Execution]) -> Option<Doubt> {
        let known = margins_of(sure);
        let least = least_for_doubt(sure.iter().map(|execution| execution.weight).sum());
        let frequent = self.margins.iter().filter(|(_, all)| all.values().sum::<f64>() >= least);
        let callee = frequent.map(|(margin, _)| margin).find_map(|margin| match margin {
            Margin::Calls(callee) if !known.contains(margin) => Some(&callee.method),
            _ => None,
        })?;
        let text = format!(
            "calls of {callee} are not counted, as it is not certain what caused them; if a timer \
             did, leave them out with `learn --ignore`, and if not, record longer"
        );
        Some(Doubt::new(Topic::Steps, text))
    }

    /// Adds the weight of each class to the same class of the `sure` executions, or to the nearest.
    fn added_to(&self, mut sure: Weights, margin: &Margin) -> Weights {
        let counted = self.margins.get(margin).into_iter().flatten();
        let without_calls = self.weight - counted.clone().map(|(_, weight)| weight).sum::<f64>();
        for (class, weight) in counted.chain([(&0, &without_calls.max(0.0))]) {
            let nearest = sure.iter_mut().min_by_key(|(other, _)| other.abs_diff(*class));
            if let Some((_, total)) = nearest {
                *total += weight;
            }
        }
        sure
    }
}

fn margins_of<'a>(executions: impl IntoIterator<Item = &'a Execution>) -> Vec<Margin> {
    let calls = executions.into_iter().flat_map(|execution| &execution.children);
    let callees = calls.map(|call| &call.operation).unique().sorted();
    callees.cloned().map(Margin::Calls).chain([Margin::Status, Margin::Time]).collect()
}

/// The weight of each class, where `classes` has that of each execution.
fn totals(executions: &[Execution], classes: &[u32]) -> Weights {
    let mut totals = Weights::new();
    for (execution, &class) in executions.iter().zip(classes) {
        *totals.entry(class).or_default() += execution.weight;
    }
    totals
}
