//! Builds the characterisation of a message from the values of a [`Payload`]'s assignments.

use std::collections::HashMap;

use seffer_proto::{
    Aspect, Field, Label, List, Message, Name, Scalar, Schema, Segment, Shape, Value,
};

use super::{Effort, MessageLayout, TooLarge};
use crate::Payload;

impl Payload {
    /// Builds a message of the type `message` by its `layout`. No formula is evaluated: `value` is
    /// given an assignment's index, and its target's position in each list around it.
    pub fn build(
        &self,
        schema: &Schema,
        message: &str,
        layout: &MessageLayout,
        value: impl FnMut(usize, &[usize]) -> Scalar,
    ) -> Value {
        let mut unlimited = Effort { spent: 0, limit: u64::MAX };
        let built = Builder::new(schema, self, &mut unlimited, value).message(message, layout);
        Value::Message(built.expect("the effort has no limit"))
    }

    /// The bytes that the assigned fields take in `recorded`, a message of the type `message`.
    /// The rest of its size is what `other_bytes` has to explain.
    pub fn assigned_bytes(&self, schema: &Schema, message: &str, recorded: &Value) -> u64 {
        let layout = MessageLayout::new(schema, message, self);
        let built = self.build(schema, message, &layout, |index, at| {
            let target = &self.fields[index].target;
            let position = |list: &[Segment]| {
                at.get(list.iter().filter(|segment| **segment == Segment::Each).count()).copied()
            };
            match recorded.descend(target.path.segments(), 0, &position) {
                Value::List(list) => Scalar::Number(list.items.len() as f64),
                value => value.aspect(target.aspect),
            }
        });
        built.as_message().map_or(0, |built| built.size)
    }
}

/// Walks a [`MessageLayout`], and asks `value` for each assignment that it meets.
pub(super) struct Builder<'a, F> {
    schema: &'a Schema,
    payload: &'a Payload,
    /// Is charged for a list before the list is allocated.
    effort: &'a mut Effort,
    value: F,
    /// The current position in each list that has been entered, the outermost first.
    positions: Vec<usize>,
    /// The length of each string that has come from a pool, by its assignment and its value.
    lengths: HashMap<(usize, Option<i128>), u64>,
}

impl<'a, F: FnMut(usize, &[usize]) -> Scalar> Builder<'a, F> {
    pub(super) fn new(
        schema: &'a Schema,
        payload: &'a Payload,
        effort: &'a mut Effort,
        value: F,
    ) -> Self {
        Self { schema, payload, effort, value, positions: Vec::new(), lengths: HashMap::new() }
    }

    /// The value of the assignment to one aspect of a field, if there is such an assignment.
    fn assigned(&mut self, layout: &MessageLayout, aspect: Aspect) -> Option<Scalar> {
        Some((self.value)(layout.assignment(aspect)?, &self.positions))
    }

    /// Builds a message of the type `name`. Its size does not include the payload's other bytes.
    pub(super) fn message(
        &mut self,
        name: &str,
        layout: &MessageLayout,
    ) -> Result<Message, TooLarge> {
        let Some(shape) = self.schema.messages.get(name) else { return Ok(Message::default()) };
        if !layout.is_assigned {
            return Ok(Message::default());
        }
        let mut cases: Vec<(Name, Value)> = Vec::new();
        for (oneof, assignment) in &layout.oneofs {
            let case = (self.value)(*assignment, &self.positions);
            cases.push((oneof.clone(), Value::Category(case.category().into())));
        }
        let mut fields = Vec::with_capacity(layout.fields.len() + cases.len());
        let mut size = 0u64;
        for (index, inside) in &layout.fields {
            let field = &shape.fields[*index];
            let case = cases.iter().find(|(oneof, _)| Some(oneof) == field.oneof.as_ref());
            if case.is_none_or(|(_, case)| *case == Value::Category(field.name.clone())) {
                let value = self.field(field, inside)?;
                // A span's attributes are not sent anywhere, so they have no size.
                if !shape.attributes {
                    size = size.saturating_add(self.schema.field_size(field, &value));
                }
                fields.push((field.name.clone(), value));
            }
        }
        fields.append(&mut cases);
        Ok(Message::new(size, fields))
    }

    fn field(&mut self, field: &Field, layout: &MessageLayout) -> Result<Value, TooLarge> {
        if let Some(element) = &layout.element {
            let len = self.assigned(layout, Aspect::Len).map_or(0, |len| to_count(&len) as usize);
            self.effort.spend(len as u64)?;
            let mut items = Vec::with_capacity(len);
            for position in 0..len {
                self.positions.push(position);
                items.push(self.single(&field.shape, element)?);
                self.positions.pop();
            }
            return Ok(Value::List(List::new(items)));
        }
        if field.label == Label::Optional
            && self.assigned(layout, Aspect::Has).is_some_and(|has| !has.is_true())
        {
            return Ok(Value::Unset);
        }
        self.single(&field.shape, layout)
    }

    fn single(&mut self, shape: &Shape, layout: &MessageLayout) -> Result<Value, TooLarge> {
        if let Shape::Message(name) = shape {
            return self.message(name, layout).map(Value::Message);
        }
        let scalar = self.assigned(layout, Aspect::Value).unwrap_or(Scalar::Unset);
        Ok(match shape {
            Shape::Text | Shape::Bytes => self.text(&scalar, layout),
            Shape::Bool => Value::Bool(scalar.is_true()),
            Shape::Int(encoding) if encoding.is_unsigned() => {
                Value::Uint(clamped(&scalar, 0, u64::MAX) as u64)
            }
            Shape::Int(_) => Value::Int(clamped(&scalar, i64::MIN, i64::MAX) as i64),
            Shape::Enum(_) | Shape::KeptText => Value::Category(scalar.category().into()),
            _ => Value::Float(scalar.number()),
        })
    }

    /// The string that reads as `value`. One that a pool repeats also repeats its length.
    fn text(&mut self, value: &Scalar, layout: &MessageLayout) -> Value {
        let mut length = self.assigned(layout, Aspect::Len).map_or(0, |length| to_count(&length));
        if let Some(at) = layout.assignment(Aspect::Value)
            && self.payload.fields[at].pool.is_some()
        {
            length = *self.lengths.entry((at, value.integer())).or_insert(length);
        }
        Value::text(length, value)
    }
}

/// The nearest integer from `least` to `most`; 0 if undefined.
fn clamped<T: Into<i128>>(scalar: &Scalar, least: T, most: T) -> i128 {
    let integer = match scalar {
        Scalar::Integer(integer) => integer.get(),
        other => other.number().round() as i128,
    };
    integer.clamp(least.into(), most.into())
}

/// A value as a length or a count. It is rounded, and 0 if it is negative or undefined.
pub(super) fn to_count(scalar: &Scalar) -> u64 {
    scalar.number().round() as u64
}
