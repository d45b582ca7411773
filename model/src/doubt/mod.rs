//! Collects the reasons not to rely on a model.
//!
//! Some doubts are stored with a behaviour, because only its recording shows them: executions that
//! were left out, or a mean that the model does not reproduce. The others follow from the steps
//! themselves, and this module derives them whenever they are needed.

mod parts;
mod slice;
#[cfg(test)]
mod tests;
mod unexplained;

use std::collections::BTreeSet;

use seffer_proto::OperationId;

pub use parts::UnexplainedPart;
pub(crate) use slice::BackwardSlice;
pub(crate) use unexplained::{Effect, Unexplained};

use crate::units::count;
use crate::{Behaviour, Doubt, Formula, Model, Topic};

impl Model {
    /// Every doubt of the model, with the operation that it is about; callers come first.
    pub fn doubts(&self) -> Vec<(&OperationId, Doubt)> {
        let behaviours = self.callers_first();
        let mut doubts = Vec::new();
        for (behaviour, unexplained) in behaviours.iter().zip(Unexplained::find(self, &behaviours))
        {
            let mut own = behaviour.doubts.clone();
            own.extend(behaviour.too_few_executions().or_else(|| behaviour.thin_evidence()));
            own.extend(first_of_each_effect(&unexplained));
            doubts.extend(own.into_iter().map(|doubt| (&behaviour.operation, doubt)));
        }
        doubts
    }

    /// [Every doubt](Self::doubts) as a warning.
    pub fn warnings(&self) -> Vec<String> {
        self.doubts().iter().map(|(operation, doubt)| self.warning(operation, doubt)).collect()
    }

    /// A doubt as a warning that names its operation.
    pub fn warning(&self, operation: &OperationId, doubt: &Doubt) -> String {
        format!("{}: {doubt}", self.abbreviated_label(operation))
    }
}

/// The doubt of the first formula with each effect. The rest would bury other behaviours' doubts.
pub(crate) fn first_of_each_effect<'a>(
    formulas: impl IntoIterator<Item = &'a Unexplained<'a>>,
) -> Vec<Doubt> {
    let mut seen = BTreeSet::new();
    formulas.into_iter().filter(|it| seen.insert(it.effect)).map(Unexplained::doubt).collect()
}

/// The least number of rows among those of `formulas` that have thin evidence.
pub(crate) fn fewest_thin_rows<'a>(formulas: impl Iterator<Item = &'a Formula>) -> Option<u64> {
    formulas.filter(|formula| formula.evidence.is_thin()).map(|thin| thin.evidence.rows).min()
}

impl Behaviour {
    /// Nearly any behaviour fits fewer executions than this.
    pub(crate) const FEW_EXECUTIONS: u64 = 10;

    /// A doubt if the behaviour was learned from too few executions. A hand-written behaviour has
    /// no executions at all, and is trusted.
    pub(crate) fn too_few_executions(&self) -> Option<Doubt> {
        if !(1..Self::FEW_EXECUTIONS).contains(&self.executions) {
            return None;
        }
        let seen = count(self.executions, "execution");
        Some(Doubt::new(Topic::Steps, format!("it was learned from only {seen}; record more")))
    }

    /// A doubt if any of the formulas was fitted to too few rows.
    fn thin_evidence(&self) -> Option<Doubt> {
        let formulas = self.walk().flat_map(|step| step.action.formulas());
        let cases = count(fewest_thin_rows(formulas)?, "case");
        let text = format!("one of its steps was seen in only {cases}; record more requests");
        Some(Doubt::new(Topic::Steps, text))
    }
}
