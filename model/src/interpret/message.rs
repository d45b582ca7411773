//! Makes the characterisation of a message from a [`Payload`].

use std::convert::Infallible;

use seffer_proto::{
    Aspect, Field, Label, List, Message, Name, Scalar, Schema, Segment, Shape, Value,
};

use super::Layout;
use crate::{Assignment, Payload};

/// Gives the value of an assignment, at the given position in each list around its target.
pub(super) trait Source {
    type Error;

    fn value(&mut self, assignment: &Assignment, at: &[usize]) -> Result<Scalar, Self::Error>;

    /// Called before a list of `len` elements is made.
    fn reserve(&mut self, len: usize) -> Result<(), Self::Error>;
}

/// The message of the type `message` that has the payload's fields, without its other bytes.
pub(super) fn build<S: Source>(
    schema: &Schema,
    message: &str,
    payload: &Payload,
    source: &mut S,
) -> Result<Message, S::Error> {
    let layout = Layout::new(schema, message, payload);
    Builder { schema, payload, source, positions: Vec::new() }.message(message, &layout)
}

impl Payload {
    /// The message of the type `message` that has these fields, for which `layout` was made.
    /// `value` is given the position of a field in the payload, and its position in each list around
    /// it; formulas are not evaluated.
    pub fn build(
        &self,
        schema: &Schema,
        message: &str,
        layout: &Layout,
        value: impl FnMut(usize, &[usize]) -> Scalar,
    ) -> Value {
        struct Given<'a, F>(&'a Payload, F);

        impl<F: FnMut(usize, &[usize]) -> Scalar> Source for Given<'_, F> {
            type Error = Infallible;

            fn value(&mut self, of: &Assignment, at: &[usize]) -> Result<Scalar, Infallible> {
                Ok(self.0.fields.element_offset(of).map_or(Scalar::Unset, |nth| self.1(nth, at)))
            }

            fn reserve(&mut self, _: usize) -> Result<(), Infallible> {
                Ok(())
            }
        }

        let source = &mut Given(self, value);
        let mut builder = Builder { schema, payload: self, source, positions: Vec::new() };
        let Ok(built) = builder.message(message, layout);
        Value::Message(built)
    }

    /// The bytes that the assigned fields take in `recorded`, a message of the type `message`.
    /// The rest of its size is what `other_bytes` has to explain.
    pub fn assigned_bytes(&self, schema: &Schema, message: &str, recorded: &Value) -> u64 {
        struct Recorded<'a>(&'a Value);

        impl Source for Recorded<'_> {
            type Error = Infallible;

            fn value(&mut self, of: &Assignment, at: &[usize]) -> Result<Scalar, Infallible> {
                let element = |list: &[Segment]| {
                    at.get(list.iter().filter(|segment| **segment == Segment::Each).count())
                        .copied()
                };
                let value = self.0.descend(of.target.path.segments(), 0, &element);
                Ok(match value {
                    Value::List(list) => Scalar::Number(list.items.len() as f64),
                    _ => value.aspect(of.target.aspect),
                })
            }

            fn reserve(&mut self, _: usize) -> Result<(), Infallible> {
                Ok(())
            }
        }

        let Ok(built) = build(schema, message, self, &mut Recorded(recorded));
        built.size
    }
}

struct Builder<'a, S> {
    schema: &'a Schema,
    payload: &'a Payload,
    source: &'a mut S,
    positions: Vec<usize>,
}

impl<S: Source> Builder<'_, S> {
    fn value(&mut self, assignment: usize) -> Result<Scalar, S::Error> {
        self.source.value(&self.payload.fields[assignment], &self.positions)
    }

    fn ask(&mut self, place: &Layout, aspect: Aspect) -> Result<Option<Scalar>, S::Error> {
        place.own(aspect).map(|own| self.value(own)).transpose()
    }

    fn message(&mut self, name: &str, place: &Layout) -> Result<Message, S::Error> {
        let Some(shape) = self.schema.messages.get(name).filter(|_| place.is_assigned) else {
            return Ok(Message::default());
        };
        let mut cases: Vec<(Name, Value)> = Vec::new();
        for (oneof, assignment) in &place.oneofs {
            cases
                .push((oneof.clone(), Value::Category(self.value(*assignment)?.category().into())));
        }
        let (mut fields, mut size) = (Vec::with_capacity(place.fields.len() + cases.len()), 0u64);
        for (at, inside) in &place.fields {
            let field = &shape.fields[*at];
            let case = cases.iter().find(|(oneof, _)| Some(oneof) == field.oneof.as_ref());
            if case.is_none_or(|(_, case)| *case == Value::Category(field.name.clone())) {
                let value = self.field(field, inside)?;
                if !shape.attributes {
                    size = size.saturating_add(self.schema.field_size(field, &value));
                }
                fields.push((field.name.clone(), value));
            }
        }
        fields.append(&mut cases);
        Ok(Message::new(size, fields))
    }

    fn field(&mut self, field: &Field, place: &Layout) -> Result<Value, S::Error> {
        if let Some(element) = &place.element {
            let len = self.ask(place, Aspect::Len)?.map_or(0, |len| whole(&len) as usize);
            self.source.reserve(len)?;
            let mut items = Vec::with_capacity(len);
            for position in 0..len {
                self.positions.push(position);
                items.push(self.single(&field.shape, element)?);
                self.positions.pop();
            }
            return Ok(Value::List(List::new(items)));
        }
        let has = if field.label == Label::Optional { self.ask(place, Aspect::Has)? } else { None };
        if has.is_none_or(|has| has.is_true()) {
            self.single(&field.shape, place)
        } else {
            Ok(Value::Unset)
        }
    }

    fn single(&mut self, shape: &Shape, place: &Layout) -> Result<Value, S::Error> {
        let aspect = match shape {
            Shape::Message(name) => return self.message(name, place).map(Value::Message),
            Shape::Text | Shape::Bytes => Aspect::Len,
            _ => Aspect::Value,
        };
        let scalar = self.ask(place, aspect)?.unwrap_or(Scalar::Unset);
        Ok(match shape {
            Shape::Text | Shape::Bytes => Value::Length(whole(&scalar)),
            Shape::Bool => Value::Bool(scalar.is_true()),
            Shape::Int(encoding) if encoding.is_unsigned() => {
                Value::Uint(clamped(&scalar, 0, u64::MAX) as u64)
            }
            Shape::Int(_) => Value::Int(clamped(&scalar, i64::MIN, i64::MAX) as i64),
            Shape::Enum(_) | Shape::KeptText => Value::Category(scalar.category().into()),
            _ => Value::Float(scalar.number()),
        })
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

/// A length or count: rounded, and 0 if negative or undefined.
pub(super) fn whole(scalar: &Scalar) -> u64 {
    scalar.number().round() as u64
}
