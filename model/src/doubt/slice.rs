//! Finds the variables that decide which calls are made. This is a backward program slice from
//! every guard, count and status, across operations, computed as a fixed point.
//!
//! ```text
//! Front:  zip = Zip(…);  Store(len(data) = len(zip.reply.data))
//! Store:  if len(data) > 100 …
//! slice:  len(data) in the request of Store, and len(data) in the reply of Zip
//! ```

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Aspect, Variable};

use crate::{Action, Behaviour, Formula, Location};

/// The variables that some guard, count or status depends on.
#[derive(Default)]
pub(crate) struct BackwardSlice(BTreeMap<Location, BTreeSet<Variable>>);

impl BackwardSlice {
    pub(super) fn of(behaviours: &[&Behaviour]) -> Self {
        Self::default().completed(behaviours)
    }

    /// The variables that a decision or a time depends on.
    pub(crate) fn with_times(behaviours: &[&Behaviour]) -> Self {
        let mut slice = Self::default();
        for behaviour in behaviours {
            let times = behaviour.walk().flat_map(|step| match &step.action {
                Action::Work { seconds } => vec![seconds],
                Action::Call(call) => call.times().collect(),
                _ => Vec::new(),
            });
            slice.insert(behaviour, times.flat_map(Formula::variables).cloned());
        }
        slice.completed(behaviours)
    }

    fn completed(mut self, behaviours: &[&Behaviour]) -> Self {
        loop {
            let mut has_grown = false;
            // Values mostly flow from callers to callees, so the slice grows fastest from the end.
            for behaviour in behaviours.iter().rev() {
                has_grown |= self.extend(behaviour);
            }
            if !has_grown {
                return self;
            }
        }
    }

    /// Whether setting `target` at `location` can change a decision.
    pub(crate) fn includes(&self, location: &Location, target: &Variable) -> bool {
        let is_affected = |read: &Variable| {
            let (read_path, set_path) = (read.path.segments(), target.path.segments());
            let is_inside_target = target.aspect != Aspect::Size
                && read_path.len() > set_path.len()
                && read_path.starts_with(set_path);
            let is_size_around_target =
                read.aspect == Aspect::Size && set_path.starts_with(read_path);
            read == target || is_inside_target || is_size_around_target
        };
        self.0.get(location).is_some_and(|reads| reads.iter().any(is_affected))
    }

    /// Adds the variables that `behaviour` reads, either for its own decisions or to set a variable
    /// that is already in the slice. Returns whether any of them was new.
    fn extend(&mut self, behaviour: &Behaviour) -> bool {
        let mut reads: Vec<Variable> = Vec::new();
        for step in behaviour.walk() {
            for (location, target, formula) in step.action.assignments(&behaviour.operation) {
                if self.includes(&location, &target) {
                    reads.extend(formula.variables().into_iter().cloned());
                }
            }
            reads.extend(step.action.deciding_variables());
        }
        self.insert(behaviour, reads)
    }

    /// Adds variables that `behaviour` reads. Returns whether any of them was new.
    fn insert(&mut self, behaviour: &Behaviour, reads: impl IntoIterator<Item = Variable>) -> bool {
        let mut has_grown = false;
        for read in reads {
            let (location, variable) = behaviour.resolve(read);
            has_grown |= self.0.entry(location).or_default().insert(variable);
        }
        has_grown
    }
}
