//! The types of variables and expressions.

use std::fmt;

use seffer_proto::{Aspect, Label, Scalar, Schema, Segment, Shape, Variable, nearest};

use crate::{Binary, Expr, Unary};

/// What a formula comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number or a length.
    Number,
    /// True or false.
    Flag,
    /// One of a few names.
    Category,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Number => "a number",
            Self::Flag => "true or false",
            Self::Category => "a category",
        })
    }
}

impl Kind {
    /// The kind of a figure of a message of the type `message`.
    ///
    /// # Errors
    /// Why there is no such figure, worded for the user.
    pub fn of_variable(schema: &Schema, message: &str, figure: &Variable) -> Result<Self, String> {
        kind_of(schema, message, figure.path.segments(), figure.aspect)
    }

    /// Checks that `expr` is of this kind, given the kinds of its variables.
    ///
    /// # Errors
    /// What is wrong with it, worded for the user.
    pub fn check(
        self,
        expr: &Expr,
        lookup: &dyn Fn(&Variable) -> Result<Self, String>,
    ) -> Result<(), String> {
        expect(expr, self, lookup).map(drop)
    }

    /// The kind of a value that is set.
    pub fn of(scalar: &Scalar) -> Option<Self> {
        match scalar {
            Scalar::Number(_) | Scalar::Integer(_) => Some(Self::Number),
            Scalar::Bool(_) => Some(Self::Flag),
            Scalar::Category(_) => Some(Self::Category),
            _ => None,
        }
    }
}

/// What a path has arrived at.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    pub(super) shape: Shape,
    pub(super) label: Label,
}

impl Place {
    pub(super) fn single(shape: Shape) -> Self {
        Self { shape, label: Label::Single }
    }

    pub(super) fn descend(self, schema: &Schema, path: &[Segment]) -> Result<Self, String> {
        path.iter().try_fold(self, |place, segment| match (segment, &place.shape) {
            (Segment::Each, _) if place.label.is_list() => Ok(Self::single(place.shape)),
            (Segment::Each, _) => Err("`[]` follows something that is no list".to_owned()),
            (Segment::Field(name), _) if place.label.is_list() => {
                Err(format!("`{name}` follows a list; write `[].{name}` for its elements"))
            }
            (Segment::Field(name), Shape::Message(message)) => Self::field(schema, message, name),
            (Segment::Field(name), _) => {
                Err(format!("`{name}` follows something that has no fields"))
            }
        })
    }

    fn field(schema: &Schema, message: &str, name: &str) -> Result<Self, String> {
        let shape = schema.messages.get(message);
        let shape = shape.ok_or_else(|| format!("no field `{name}`: the message has no schema"))?;
        let oneofs = shape.oneofs();
        match shape.field(name) {
            Some(field) if field.dropped => Err(format!("the field `{name}` was not recorded")),
            Some(field) => Ok(Self { shape: field.shape.clone(), label: field.label }),
            None if oneofs.iter().any(|oneof| ***oneof == *name) => {
                Ok(Self::single(Shape::Enum(name.into())))
            }
            None => {
                let names = shape.fields.iter().map(|field| &field.name).chain(oneofs);
                let hint = nearest(name, names).map(|near| format!("; did you mean `{near}`?"));
                Err(format!("{message} has no field `{name}`{}", hint.unwrap_or_default()))
            }
        }
    }

    pub(super) fn kind(&self, aspect: Aspect) -> Result<Kind, String> {
        let text = matches!(self.shape, Shape::Text | Shape::Bytes);
        match (aspect, &self.shape) {
            (Aspect::Len, _) if self.label.is_list() => Ok(Kind::Number),
            _ if self.label.is_list() => Err("a list has a `len()`, and elements `[]`".into()),
            (Aspect::Has, _) => Ok(Kind::Flag),
            (Aspect::Len, _) if text || self.shape == Shape::KeptText => Ok(Kind::Number),
            (Aspect::Size, Shape::Message(_)) => Ok(Kind::Number),
            (Aspect::Len, _) => Err("only lists, strings and bytes have a `len()`".into()),
            (Aspect::Value, _) if text => {
                Err("strings and bytes are known by their `len()`".into())
            }
            (Aspect::Value, Shape::Message(_)) => {
                Err("a message has no value; name a field".into())
            }
            (Aspect::Value, Shape::Bool) => Ok(Kind::Flag),
            (Aspect::Value, Shape::Enum(_) | Shape::KeptText) => Ok(Kind::Category),
            (Aspect::Value, _) => Ok(Kind::Number),
            _ => Err("only messages have an `encoded_size()`".into()),
        }
    }
}

/// The kind of one figure of a message of the type `message`, or why there is no such figure.
pub(crate) fn kind_of(
    schema: &Schema,
    message: &str,
    path: &[Segment],
    aspect: Aspect,
) -> Result<Kind, String> {
    Place::single(Shape::Message(message.into())).descend(schema, path)?.kind(aspect)
}

type Lookup<'a> = &'a dyn Fn(&Variable) -> Result<Kind, String>;

pub(super) fn expect(expr: &Expr, wanted: Kind, lookup: Lookup) -> Result<Kind, String> {
    match infer(expr, lookup)? {
        found if found == wanted => Ok(wanted),
        found => Err(format!("`{expr}` is {found}, where {wanted} is needed")),
    }
}

pub(super) fn infer(expr: &Expr, lookup: Lookup) -> Result<Kind, String> {
    let both = |a, b, kind| expect(a, kind, lookup).and(expect(b, kind, lookup));
    match expr {
        Expr::Number(number) if !number.is_finite() => Err("a number is not finite".into()),
        Expr::Number(_) | Expr::Integer(_) => Ok(Kind::Number),
        Expr::Bool(_) => Ok(Kind::Flag),
        Expr::Category(_) => Ok(Kind::Category),
        Expr::Variable(variable) => lookup(variable).map_err(|cause| format!("`{expr}`: {cause}")),
        Expr::Unary(Unary::Not, a) => expect(a, Kind::Flag, lookup),
        Expr::Unary(_, a) | Expr::Sum(a) => expect(a, Kind::Number, lookup),
        Expr::Count(a) => expect(a, Kind::Flag, lookup).and(Ok(Kind::Number)),
        Expr::Binary(Binary::And | Binary::Or, a, b) => both(a, b, Kind::Flag),
        Expr::Binary(Binary::Equal | Binary::NotEqual, a, b) => {
            expect(b, infer(a, lookup)?, lookup).and(Ok(Kind::Flag))
        }
        Expr::Binary(op, a, b) if op.is_comparison() => {
            both(a, b, Kind::Number).and(Ok(Kind::Flag))
        }
        Expr::Binary(_, a, b) => both(a, b, Kind::Number),
        Expr::If(condition, a, b) => {
            expect(condition, Kind::Flag, lookup)?;
            expect(b, infer(a, lookup)?, lookup)
        }
    }
}
