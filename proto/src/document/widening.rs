//! Brings the schemas that were inferred from different recordings into agreement.

use crate::{Field, Label, Schema, Shape};

impl Schema {
    /// Makes each inferred field able to hold what the same field of `other` holds: a single value
    /// becomes a list, an integer a float, and a list that was always empty gets its elements' type.
    pub fn widen(&mut self, other: &Schema) {
        let mut borrowed = Vec::new();
        for (name, ours) in self.messages.iter_mut().filter(|(_, shape)| shape.attributes) {
            let Some(theirs) = other.messages.get(name) else { continue };
            for field in &mut ours.fields {
                let Some(wider) = theirs.field(&field.name) else { continue };
                if field.is_always_empty() && wider.label.is_list() {
                    borrowed.push(wider.shape.clone());
                }
                field.widen(wider);
            }
        }
        while let Some(shape) = borrowed.pop() {
            if let Shape::Message(name) = shape
                && let Some(message) = other.messages.get(&name)
                && self.messages.insert(name, message.clone()).is_none()
            {
                borrowed.extend(message.fields.iter().map(|field| field.shape.clone()));
            }
        }
    }
}

impl Field {
    /// No document has a list of bytes, so that type marks a list whose elements were never seen.
    fn is_always_empty(&self) -> bool {
        self.label == Label::Repeated && self.shape == Shape::Bytes
    }

    fn widen(&mut self, other: &Field) {
        let is_wider = matches!(
            (&self.shape, &other.shape),
            (Shape::Int(_), Shape::Double | Shape::Text) | (Shape::Double, Shape::Text)
        );
        if is_wider || self.is_always_empty() && other.label.is_list() {
            self.shape = other.shape.clone();
        }
        let is_scalar = !matches!(self.shape, Shape::Message(_));
        self.label = match (self.label, other.label) {
            (Label::Single, Label::Optional) => Label::Optional,
            (Label::Single | Label::Optional, Label::Repeated) if is_scalar => Label::Repeated,
            (own, _) => own,
        };
    }
}
