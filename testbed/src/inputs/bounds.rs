//! Keeps default ranges within the bounds that an API declares, such as `maximum` and `maxItems`.

use std::collections::BTreeMap;

use seffer_proto::{Aspect, Name, Segment, Shape, Variable};

use super::{MessageSpace, Range, VariableSpec};

/// The bounds of each field that has any, by its message type and its name.
pub(crate) type DeclaredBounds = BTreeMap<(Name, Name), FieldBounds>;

/// Each pair has the least and the greatest that is allowed, and either may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FieldBounds {
    /// For the elements of a list.
    pub(crate) elements: [f64; 2],
    /// For a number or the length of a string, also as an element.
    pub(crate) value: [f64; 2],
}

impl MessageSpace {
    /// Narrows the range of each variable that none of the `rules` names.
    pub(crate) fn keep_within(&mut self, declared: &DeclaredBounds, rules: &[(Variable, Range)]) {
        let is_given = |variable: &Variable| {
            rules
                .iter()
                .any(|(given, _)| given.path == variable.path && given.aspect != Aspect::Has)
        };
        for index in 0..self.variables.len() {
            let variable = &self.variables[index].variable;
            if let Some(bounds) = self.bounds_of(variable, declared).filter(|_| !is_given(variable))
            {
                self.variables[index].keep_within(bounds);
            }
        }
    }

    fn bounds_of(&self, variable: &Variable, declared: &DeclaredBounds) -> Option<[f64; 2]> {
        let segments = variable.path.segments();
        let named = segments.strip_suffix(&[Segment::Each]).unwrap_or(segments);
        let (Segment::Field(name), outer) = named.split_last()? else { return None };
        let owner = match self.schema.field_at(&self.message, outer).map(|field| &field.shape) {
            Some(Shape::Message(owner)) => owner,
            _ => &self.message,
        };
        let bounds = declared.get(&(owner.clone(), name.clone()))?;
        let is_list =
            named == segments && self.schema.field_at(&self.message, named)?.label.is_list();
        Some(if is_list { bounds.elements } else { bounds.value })
    }
}

impl VariableSpec {
    fn keep_within(&mut self, [least, most]: [f64; 2]) {
        if least > most {
            return;
        }
        for range in [Some(&mut self.range), self.explored_range.as_mut()].into_iter().flatten() {
            let Range::Between(min, max) = *range else { continue };
            *range = if max < least {
                Range::Between(least, most.min(least + (max - min)))
            } else if min > most {
                // As for the large numbers that ids are by default.
                let start =
                    if least.is_finite() { least } else { (most - (max - min)).max(most.min(1.0)) };
                Range::Between(start, most)
            } else {
                Range::Between(min.max(least), max.min(most))
            };
        }
        if let (Some(limit), Range::Between(_, max)) = (self.limit, self.explored_range()) {
            self.limit = Some(limit.max(*max).min(most));
        }
    }
}
