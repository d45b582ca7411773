//! A message whose variables are terms, as in symbolic execution.
//!
//! A payload assigns only some variables, and the others follow from them. If it assigns
//! `len(gift.data) = n`, then `has(gift)` is true, `len(files)` is 0 and the size is a term in `n`.

mod size;

use std::collections::BTreeMap;

use seffer_proto::{Path, Segment};

use super::variable::MessageType;
use super::variable::MessageVariable::{
    self, Case, Has, Len, LenOfKind, Occurrences, Size, Status, Value,
};
use crate::palladio::stoex::{Term, Type};

#[derive(Clone)]
pub(super) struct SymbolicMessage<'m> {
    pub(super) message_type: MessageType<'m>,
    /// The variables that the payload assigns. Only those inside lists can be random.
    pub(super) assigned: BTreeMap<MessageVariable, Term>,
    /// The lengths of the strings that are assigned as categories.
    pub(super) text_lengths: BTreeMap<Path, Term>,
    /// The size of the fields that are not modelled one by one.
    pub(super) other_bytes: Term,
}

impl<'m> SymbolicMessage<'m> {
    pub(super) fn empty(message_type: MessageType<'m>) -> Self {
        let (assigned, text_lengths) = Default::default();
        Self { message_type, assigned, text_lengths, other_bytes: 0.0.into() }
    }

    /// Returns what a reader finds in `variable`, which is unset if a field around it is absent.
    pub(super) fn read(&self, variable: &MessageVariable) -> Term {
        // Presence that is random per element is left to the reader, who holds one draw of it.
        let optionals = self.message_type.optional_prefixes(variable.path());
        let certain = optionals.map(|field| self.presence(field)).filter(|has| !has.is_random());
        let present = certain.fold(true.into(), Term::and);
        let value = self.read_if_present(variable);
        match variable {
            Has(_) if !value.is_random() && present != true.into() => present,
            _ => present.if_else(value, variable.to_pcm(None).unset()),
        }
    }

    /// Returns the value of `variable`, given that the fields around it are present.
    fn read_if_present(&self, variable: &MessageVariable) -> Term {
        match (variable, self.assigned.get(variable)) {
            (Has(path), _) => self.presence(path.segments()),
            (_, Some(value)) => value.clone(),
            (Size(path), _) if path.segments().is_empty() => {
                self.size(path) + self.other_bytes.clone()
            }
            (Size(path), _) => self.size(path),
            (Case(oneof), _) => self.implied_case(oneof),
            (Len(path), _) => self.text_lengths.get(path).cloned().unwrap_or(0.0.into()),
            (LenOfKind(path, _), _) => self.read_if_present(&Len(path.clone())),
            (Occurrences(list, case), _) => {
                self.read(&Len(list.clone())).times_element(self.element_is(list, case))
            }
            // All of a time goes into its `seconds`, so its `nanos` stay 0.
            (Value(path, _), _)
                if let [time @ .., Segment::Field(part)] = path.segments()
                    && &**part == "seconds"
                    && self.message_type.is_time(time) =>
            {
                self.read_if_present(&Value(time.into(), Type::Number))
            }
            (Value(..) | Status, _) => variable.to_pcm(None).unset(),
        }
    }

    /// Returns whether the field at `path` is sent, given that the message around it is.
    fn presence(&self, path: &[Segment]) -> Term {
        let is_chosen = (self.message_type.oneof(path))
            .and_then(|(oneof, case)| Some(self.assigned.get(&oneof)?.clone().equals(case)));
        let has_content = || self.assigned.keys().any(|inner| inner.path().starts_with(path));
        match (is_chosen, self.assigned.get(&Has(path.into())).cloned()) {
            (Some(is_chosen), Some(has)) if !is_chosen.is_random() => is_chosen.and(has),
            (Some(only), _) | (None, Some(only)) => only,
            (None, None) => (path.is_empty() || has_content()).into(),
        }
    }

    /// Returns the name of the oneof's first field that is present, or `""`.
    fn implied_case(&self, oneof: &Path) -> Term {
        let Some((_, parent)) = oneof.segments().split_last() else { return Term::text("") };
        let fields = self.message_type.shape(parent).map_or(&[][..], |shape| &shape.fields);
        let cases = fields.iter().filter(|field| field.oneof.as_ref() == oneof.leaf());
        cases.rev().fold(Term::text(""), |rest, case| {
            let path = Path::from(parent).field(case.name.clone());
            self.presence(path.segments()).if_else(Term::text(&case.name), rest)
        })
    }

    /// Returns 1 if an element of a list of enums is `case`, and else 0.
    pub(super) fn element_is(&self, list: &Path, case: &str) -> Term {
        self.read_if_present(&Value(list.each(), Type::Category)).equals(case).into_number()
    }
}
