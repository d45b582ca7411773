//! Puts the value of a variable that is set once in the place of its reads.
//!
//! A random value is then drawn anew at each read. That is allowed where guards, counts and times
//! keep their distribution, and sizes their mean:
//!
//! ```text
//! found = PMF; return(found, size = found ? 2 : 0)   →   return(PMF, size = PMF(2, 0))
//! ```

use std::collections::BTreeMap;

use super::slice::Slice;
use crate::palladio::ir::{ActionKind, SeffAction, SeffKey, reads, substitute, walk, writes};
use crate::palladio::lower::intrinsics::as_hold;
use crate::palladio::stoex::{PcmVariable, Term};

/// A value that is not random keeps its variable if its further copies would have more characters.
const MAX_COPIED_CHARS: usize = 400;

type Counts = BTreeMap<PcmVariable, usize>;

pub(super) fn run(slice: &Slice, seff: &SeffKey, actions: &mut Vec<SeffAction>) {
    let (reads, writes) = (counted(reads(actions)), counted(writes(actions)));
    Inliner { slice, seff, reads, writes, iterated: Vec::new() }.block(actions);
}

fn counted<'a>(variables: impl Iterator<Item = &'a PcmVariable>) -> Counts {
    let mut counts = Counts::new();
    for variable in variables {
        *counts.entry(variable.clone()).or_default() += 1;
    }
    counts
}

struct Inliner<'a> {
    slice: &'a Slice,
    seff: &'a SeffKey,
    reads: Counts,
    writes: Counts,
    /// The parameters of the collection iterators around the current block.
    iterated: Vec<String>,
}

impl Inliner<'_> {
    fn block(&mut self, actions: &mut Vec<SeffAction>) {
        for index in (0..actions.len()).rev() {
            let (action, later) =
                actions[index..].split_first_mut().expect("the index is in range");
            let outer = self.iterated.len();
            self.iterated.extend(action.kind.iterated().cloned());
            for block in action.kind.blocks_mut() {
                self.block(block);
            }
            self.iterated.truncate(outer);
            if let Some((variable, value)) = as_hold(action)
                && self.inline(variable, value, later)
            {
                actions.remove(index);
            }
        }
    }

    /// Replaces the reads of `variable` in the `later` actions, and returns whether it did.
    fn inline(&mut self, variable: &PcmVariable, held: &Term, later: &mut [SeffAction]) -> bool {
        let value = &variable.stored(held.clone());
        let Some(scope) = self.scope(variable, later) else { return false };
        let inputs = value.reads();
        if writes(scope).any(|written| inputs.contains(&written)) {
            return false;
        }
        let is_allowed = if value.is_random_within(&self.iterated) {
            self.may_redraw(variable, value, scope)
        } else {
            let terms = walk(scope).flat_map(ActionKind::terms);
            let copies = terms.map(|(_, term)| term.copies_of(variable, value));
            let further_copies = copies.fold(0, usize::saturating_add).saturating_sub(1);
            matches!(value, Term::Constant(_) | Term::Read(_))
                || further_copies.saturating_mul(value.to_stoex().len()) <= MAX_COPIED_CHARS
        };
        if is_allowed {
            for read in reads(scope).chain(held.reads()) {
                *self.reads.get_mut(read).expect("every read is counted") -= 1;
            }
            substitute(scope, variable, value);
            for (read, count) in counted(reads(scope)) {
                *self.reads.entry(read).or_default() += count;
            }
        }
        is_allowed
    }

    /// Returns the `later` actions up to the last read of `variable`, if they have all its reads and
    /// nothing else sets it.
    fn scope<'a>(
        &self,
        variable: &PcmVariable,
        later: &'a mut [SeffAction],
    ) -> Option<&'a mut [SeffAction]> {
        if self.writes[variable] > 1 {
            return None;
        }
        let (mut missing, mut end) = (self.reads.get(variable).copied().unwrap_or(0), 0);
        while missing > 0 {
            missing -= reads(later.get(end..=end)?).filter(|read| *read == variable).count();
            end += 1;
        }
        Some(&mut later[..end])
    }

    fn may_redraw(&self, variable: &PcmVariable, value: &Term, scope: &[SeffAction]) -> bool {
        // An iterator would fix the draw, and so tie it to the guards inside.
        let mut iterated = walk(scope).filter_map(ActionKind::iterated);
        if iterated.any(|parameter| value.reads().iter().any(|read| read.root() == parameter)) {
            return false;
        }
        let is_decisive = self.slice.is_decisive(self.seff, variable);
        let mut readers = walk(scope).filter(|action| action.reads().contains(&variable));
        if is_decisive && (readers.by_ref().count() > 1 || is_read_in_loop(variable, scope)) {
            return false;
        }
        walk(scope).all(|action| self.may_redraw_in(action, variable, value, is_decisive))
    }

    /// Of the terms of one action, only one may be read further on, as they no longer agree.
    fn may_redraw_in(
        &self,
        action: &ActionKind,
        variable: &PcmVariable,
        value: &Term,
        is_decisive: bool,
    ) -> bool {
        let mut read_terms = 0;
        for (target, term) in action.terms() {
            let copies = term.copies_of(variable, value);
            if copies == 0 {
                continue;
            }
            let is_read = target.is_none_or(|it| self.slice.is_read(self.seff, action, it));
            read_terms += usize::from(is_read);
            let is_allowed = if is_decisive && is_read {
                copies == 1 && !target.is_some_and(PcmVariable::is_lazy)
            } else if target.is_some_and(PcmVariable::is_size) {
                term.size_keeps_mean(variable, value)
            } else {
                copies == 1
            };
            if !is_allowed {
                return false;
            }
        }
        read_terms <= 1
    }
}

fn is_read_in_loop(variable: &PcmVariable, actions: &[SeffAction]) -> bool {
    walk(actions).any(|action| match action {
        ActionKind::Loop { body, .. } | ActionKind::Iterate { body, .. } => {
            reads(body).any(|read| read == variable)
        }
        _ => false,
    })
}
