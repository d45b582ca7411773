//! Finds the values that decide which calls are made: a backward slice from every guard, count and
//! status, across operations.
//!
//! If `Store` branches on `len(data)`, and `Front` sends it `len(data) = len(zip.reply.data)`, then
//! `len(data)` in the request of `Store` and in the reply of `Zip` are both decisive.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Aspect, Variable};

use crate::{Behaviour, Holder};

/// The variables that some guard, count or status depends on.
#[derive(Default)]
pub(super) struct Decisive(BTreeMap<Holder, BTreeSet<Variable>>);

impl Decisive {
    pub(super) fn of(behaviours: &[&Behaviour]) -> Self {
        let mut decisive = Self::default();
        loop {
            let mut has_grown = false;
            // Values mostly flow from callers to callees, so the slice grows fastest from the end.
            for behaviour in behaviours.iter().rev() {
                has_grown |= decisive.extend(behaviour);
            }
            if !has_grown {
                return decisive;
            }
        }
    }

    /// Whether setting `target` in `holder` can change a decision.
    pub(super) fn includes(&self, holder: &Holder, target: &Variable) -> bool {
        let is_affected = |read: &Variable| {
            let (read_path, set_path) = (read.path.segments(), target.path.segments());
            let is_inside = target.aspect != Aspect::Size
                && read_path.len() > set_path.len()
                && read_path.starts_with(set_path);
            let sizes_it = read.aspect == Aspect::Size && set_path.starts_with(read_path);
            read == target || is_inside || sizes_it
        };
        self.0.get(holder).is_some_and(|reads| reads.iter().any(is_affected))
    }

    /// Adds what `behaviour` reads for its own decisions and for the known ones of others. Gives
    /// whether any of it was new.
    fn extend(&mut self, behaviour: &Behaviour) -> bool {
        let mut reads: Vec<Variable> = Vec::new();
        for step in behaviour.walk() {
            let assigned = step.action.assignments(&behaviour.operation).into_iter();
            let assigned = assigned.filter(|(holder, target, _)| self.includes(holder, target));
            reads.extend(assigned.flat_map(|(.., formula)| formula.variables()).cloned());
            reads.extend(step.action.deciding_variables());
        }
        let mut has_grown = false;
        for read in reads {
            let (holder, variable) = behaviour.resolve(read);
            has_grown |= self.0.entry(holder).or_default().insert(variable);
        }
        has_grown
    }
}
