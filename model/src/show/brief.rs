//! What `show` says by default, in parts, for a page that has a section for each behaviour.

use super::Detail;
use super::selection::Selection;
use crate::{Action, Assignment, Behaviour, Breakdown, Location, Model};

/// The brief view of a model. It finds out once which fields drive anything.
pub struct Brief<'a> {
    model: &'a Model,
    selection: Selection<'a>,
}

impl<'a> Brief<'a> {
    /// Prepares the view of `model`.
    pub fn new(model: &'a Model) -> Self {
        Self { model, selection: Selection::new(model, Detail::Brief) }
    }

    /// Where the recorded mean response time goes, unless the requests are too large to follow.
    pub fn breakdown(&self, behaviour: &Behaviour) -> Option<Breakdown> {
        self.model.recorded_breakdown(behaviour, Detail::Brief)
    }

    /// The text of a behaviour, with the times of its `breakdown`.
    pub fn text(&self, behaviour: &Behaviour, breakdown: Option<&Breakdown>) -> String {
        self.model.text(behaviour, &self.selection, breakdown)
    }

    /// The fields that the text has for a call or a return of `behaviour`.
    pub fn fields<'s>(&self, behaviour: &Behaviour, action: &'s Action) -> Vec<&'s Assignment> {
        let Some((location, payload)) = Location::of_message(&behaviour.operation, action) else {
            return Vec::new();
        };
        let fields = payload.fields.iter();
        fields.filter(|field| self.selection.has_field(&location, payload, field)).collect()
    }
}
