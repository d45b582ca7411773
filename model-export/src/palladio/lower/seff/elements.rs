//! Says what `list[]` stands for, and holds one draw of an element for an iteration.
//!
//! Palladio draws an `INNER` variable anew at each read, so an iteration starts by copying those
//! that it reads:
//!
//! ```text
//! files_item.NUMBER_OF_ELEMENTS = files.INNER.NUMBER_OF_ELEMENTS
//! ```

use std::collections::BTreeMap;

use seffer_proto::{Path, Segment};

use super::lists::Sample;
use super::{Binding, SeffBuilder};
use crate::palladio::lower::variable::MessageVariable;
use crate::palladio::stoex::{NUMBER, PcmVariable, Term};

/// The current element of a list.
pub(super) struct ElementBinding {
    pub(super) list: Path,
    pub(super) sample: Sample,
    pub(super) access: ElementAccess,
}

pub(super) enum ElementAccess {
    /// Each variable is drawn once per iteration, and copied to a variable under `root`.
    /// `copies` has the value of each copy, under the variable of the message.
    Held { root: String, copies: BTreeMap<PcmVariable, Term> },
    /// Each read is a new draw.
    Redrawn,
    /// Each read is a new draw for the matching element of a list in another message, as in
    /// `len(docs[]) = len(files[])`.
    Forwarded,
}

/// Lists that are read side by side, each with what has been kept of its elements.
pub(super) type SideBySide = Vec<(Path, Sample)>;

impl ElementBinding {
    /// Reads the element's part of `variable`, which is a variable of a message.
    pub(super) fn read(&mut self, variable: &PcmVariable) -> Term {
        let ElementAccess::Held { root, copies } = &mut self.access else {
            return self.sample.any(variable);
        };
        copies.insert(variable.clone(), self.sample.at(variable, &slot_number(root)));
        Term::Read(variable.moved_to(root))
    }

    /// Returns the last element's part of `variable`, if that has been kept and no element is held.
    pub(super) fn last(&self, variable: &PcmVariable) -> Option<Term> {
        let is_held = matches!(self.access, ElementAccess::Held { .. });
        self.sample.last(variable).filter(|_| !is_held)
    }

    /// Whether a draw of this variable of the request is held.
    pub(super) fn holds(&self, variable: &MessageVariable) -> bool {
        let ElementAccess::Held { copies, .. } = &self.access else { return false };
        copies.contains_key(&variable.to_pcm(None))
    }

    /// The variables whose distribution may no longer be that of the list's message: those that
    /// have been read to select the element, and those that were kept before. Each has its copy.
    pub(super) fn conditioned(&mut self) -> Vec<(PcmVariable, PcmVariable)> {
        for variable in self.sample.variables() {
            self.read(&variable);
        }
        let ElementAccess::Held { root, copies } = &self.access else { return Vec::new() };
        copies.keys().map(|variable| (variable.clone(), variable.moved_to(root))).collect()
    }
}

impl SeffBuilder<'_, '_> {
    /// Returns the index of the innermost binding for the elements of `list`.
    pub(super) fn element_of(&self, list: &[Segment]) -> Option<usize> {
        self.elements.iter().rposition(|element| element.list.segments() == list)
    }

    /// Pairs each of `lists` with its sample, which is empty for the list of a message.
    pub(super) fn side_by_side(&self, lists: &[Path]) -> SideBySide {
        let sample = |list: &Path| match (self.binding(list), list.segments()) {
            (Some(Binding::List(derived)), [_]) => derived.sample,
            _ => Sample::default(),
        };
        lists.iter().map(|list| (list.clone(), sample(list))).collect()
    }

    /// Makes `list[]` readable for each of `lists`, without holding a draw.
    pub(super) fn push_elements(&mut self, lists: &[Path], access: fn() -> ElementAccess) {
        for (list, sample) in self.side_by_side(lists) {
            self.elements.push(ElementBinding { list, sample, access: access() });
        }
    }

    /// Draws the variables that `build` reads of each list's element at `position`, and then appends
    /// its actions.
    pub(super) fn with_held_elements(
        &mut self,
        lists: &[(Path, Sample)],
        position: &PcmVariable,
        build: impl FnOnce(&mut Self),
    ) {
        let outer = self.elements.len();
        for (list, sample) in lists.iter().cloned() {
            let root = self.fresh_root(&format!("{}_item", list.leaf().map_or("", |name| name)));
            if let Some(slot) = sample.slot_at(position.into()) {
                self.emit_set(&slot_number(&root), slot);
            }
            let access = ElementAccess::Held { root, copies: BTreeMap::new() };
            self.elements.push(ElementBinding { list, sample, access });
        }
        let actions = self.block(build);
        for mut element in self.elements.split_off(outer) {
            let sizes = self.choose_sizes(&mut element);
            let ElementAccess::Held { root, copies } = element.access else { continue };
            for (variable, source) in copies {
                self.emit_set(&variable.moved_to(&root), source);
            }
            for size in sizes {
                self.emit_set(&size.variable, size.value);
            }
        }
        self.actions.extend(actions);
    }

    /// Appends a loop that runs `build` for each of `count` elements of `lists`.
    pub(super) fn emit_for_each(
        &mut self,
        name: &str,
        lists: &[(Path, Sample)],
        count: Term,
        build: impl FnOnce(&mut Self),
    ) {
        let position = self.fresh_variable("position", NUMBER);
        self.emit_set(&position, 0.0);
        let body = self.block(|b| {
            b.with_held_elements(lists, &position, build);
            b.emit_increment(&position);
        });
        self.emit_auxiliary(name, super::ActionKind::Loop { count, body });
    }
}

/// The variable that says in which slot of a sample the element under `root` is.
fn slot_number(root: &str) -> PcmVariable {
    NUMBER.of(&[root, "_slot"])
}
