//! Reasons not to rely on a model, and which answers each of them touches.
//!
//! Some doubts are stored with a behaviour, because only its recording shows them: executions that
//! were left out, or a mean that the model does not give back. The others follow from the steps
//! themselves, and [`unexplained`] finds those.

mod flow;
#[cfg(test)]
mod tests;
mod unexplained;

use std::collections::BTreeSet;
use std::fmt;

use seffer_proto::OperationId;
use serde::{Deserialize, Serialize};

pub(crate) use unexplained::{Effect, Unexplained};

use crate::units::count;
use crate::{Behaviour, Model};

/// A reason not to rely on a behaviour.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "crate::storage::StoredDoubt")]
pub struct Doubt {
    /// Which answers it touches.
    pub about: Topic,
    /// What was seen and what to do, worded for the user.
    pub text: String,
}

/// The part of a behaviour that a doubt is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// What it does. This touches every answer that involves the operation.
    Steps,
    /// How long it takes.
    Time,
    /// Its recorded requests. This does not touch an answer about a given request.
    Workload,
    /// Its CPU time or its rate. This touches only answers about load.
    Load,
}

impl Doubt {
    /// A doubt `about` one part of a behaviour.
    pub fn new(about: Topic, text: impl Into<String>) -> Self {
        Self { about, text: text.into() }
    }

    /// `left_out` of `all` executions were not learned from. `reason` completes "because".
    pub fn left_out(left_out: u64, all: u64, reason: &str) -> Self {
        let (all, were) = (count(all, "execution"), if left_out == 1 { "was" } else { "were" });
        Self::new(Topic::Steps, format!("{left_out} of {all} {were} left out, because {reason}"))
    }

    /// `component` made so many calls of `callee` that belong to no request.
    pub fn unattributed(component: &str, callee: &OperationId, calls: u64) -> Self {
        let (calls, method) = (count(calls, "call"), &callee.method);
        let text = format!(
            "{component} made {calls} of {method} outside any request, and these are not counted; \
             if requests cause them, have it hand on the trace context, and if not, list the \
             method in `background`"
        );
        Self::new(Topic::Steps, text)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Model {
    /// Every doubt of the model, with the operation that it is about; callers come first.
    pub fn doubts(&self) -> Vec<(&OperationId, Doubt)> {
        let behaviours = self.callers_first();
        let unexplained = Unexplained::find(self, &behaviours);
        let mut doubts = Vec::new();
        for (behaviour, steps) in behaviours.into_iter().zip(unexplained) {
            let operation = &behaviour.operation;
            doubts.extend(behaviour.doubts.iter().map(|doubt| (operation, doubt.clone())));
            let derived = behaviour.thin_evidence().into_iter().chain(first_of_each_effect(&steps));
            doubts.extend(derived.map(|doubt| (operation, doubt)));
        }
        doubts
    }

    /// [Every doubt](Self::doubts) as a warning.
    pub fn warnings(&self) -> Vec<String> {
        self.doubts().iter().map(|(operation, doubt)| self.warning(operation, doubt)).collect()
    }

    /// A doubt as a warning that names its operation.
    pub fn warning(&self, operation: &OperationId, doubt: &Doubt) -> String {
        format!("{}: {doubt}", self.label(operation))
    }
}

/// One doubt for each kind of effect, so that a behaviour with many such steps does not bury others.
pub(crate) fn first_of_each_effect<'a>(
    steps: impl IntoIterator<Item = &'a Unexplained<'a>>,
) -> Vec<Doubt> {
    let mut stated = BTreeSet::new();
    steps.into_iter().filter(|step| stated.insert(step.effect)).map(Unexplained::doubt).collect()
}

impl Behaviour {
    /// Nearly anything explains fewer executions than this.
    pub(crate) const FEW_EXECUTIONS: u64 = 10;

    /// A doubt if the behaviour was learned from too few executions. One that was written by hand
    /// has none, and is taken at its word.
    pub(crate) fn too_few_executions(&self) -> Option<Doubt> {
        if !(1..Self::FEW_EXECUTIONS).contains(&self.executions) {
            return None;
        }
        let seen = count(self.executions, "execution");
        Some(Doubt::new(Topic::Steps, format!("it was learned from only {seen}; record more")))
    }

    fn thin_evidence(&self) -> Option<Doubt> {
        self.too_few_executions().or_else(|| {
            let formulas = self.walk().flat_map(|step| step.action.formulas());
            let thin = formulas.map(|formula| &formula.evidence).filter(|seen| seen.is_thin());
            let cases = count(thin.map(|evidence| evidence.rows).min()?, "case");
            let text = format!("one of its steps was seen in only {cases}; record more requests");
            Some(Doubt::new(Topic::Steps, text))
        })
    }
}
