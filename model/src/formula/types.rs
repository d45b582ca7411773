//! The type check of expressions.
//!
//! A variable's type follows from the schema, and an expression's type is inferred bottom-up.
//!
//! ```text
//! len(files) > 3        number > number: true or false
//! 1 + (type == "A")     refused: `type == "A"` is true or false, where a number is needed
//! ```

use std::fmt;

use seffer_proto::{Aspect, Label, Scalar, Schema, Segment, Shape, Variable, nearest};

use super::{Aggregate, Aggregation, Binary, Expr, Unary};

/// The type of a variable or an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValueType {
    /// A number or a length.
    Number,
    /// True or false.
    Flag,
    /// One of a few names.
    Category,
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Number => "a number",
            Self::Flag => "true or false",
            Self::Category => "a category",
        })
    }
}

/// Gives the type of a variable, or says why there is no such variable.
type Lookup<'a> = &'a dyn Fn(&Variable) -> Result<ValueType, String>;

impl ValueType {
    /// The type of a variable in a message of the type `message`. Errors are worded for the user.
    ///
    /// This is for variables that a user gives values to, so the content of a string is refused.
    pub fn of_variable(
        schema: &Schema,
        message: &str,
        variable: &Variable,
    ) -> Result<Self, String> {
        let root = FieldType::single(Shape::Message(message.into()));
        let field = root.descend(schema, variable.path.segments())?;
        if field.reads_fingerprint(variable.aspect) {
            return Err("strings and bytes are known by their `len()`".into());
        }
        field.kind(variable.aspect)
    }

    /// Checks that `expr` has this type. Errors are worded for the user.
    pub fn check(self, expr: &Expr, lookup: Lookup) -> Result<(), String> {
        match Self::infer(expr, lookup)? {
            found if found == self => Ok(()),
            found => Err(format!("`{expr}` is {found}, where {self} is needed")),
        }
    }

    /// The type of `expr`, or why it is ill typed.
    pub(crate) fn infer(expr: &Expr, lookup: Lookup) -> Result<Self, String> {
        let (operands, result) = match expr {
            Expr::Number(number) if !number.is_finite() => {
                return Err("a number is not finite".into());
            }
            Expr::Number(_) | Expr::Integer(_) => return Ok(Self::Number),
            Expr::Bool(_) => return Ok(Self::Flag),
            Expr::Category(_) => return Ok(Self::Category),
            Expr::Variable(read) => {
                return lookup(read).map_err(|cause| format!("`{expr}`: {cause}"));
            }
            Expr::Binary(Binary::Equal | Binary::NotEqual, a, b) => {
                return Self::infer(a, lookup)?.check(b, lookup).and(Ok(Self::Flag));
            }
            Expr::If(condition, a, b) => {
                Self::Flag.check(condition, lookup)?;
                let result = Self::infer(a, lookup)?;
                return result.check(b, lookup).and(Ok(result));
            }
            Expr::Aggregate { op, term, filter } => {
                let aggregate = Aggregate { op: *op, term, filter: filter.as_deref() };
                let result = Self::infer_aggregate(aggregate, lookup)?;
                if aggregate.list().is_none() {
                    return Err(no_list(expr, *op));
                }
                return Ok(result);
            }
            Expr::Unary(Unary::Not, _) | Expr::Binary(Binary::And | Binary::Or, ..) => {
                (Self::Flag, Self::Flag)
            }
            Expr::Binary(op, ..) if op.is_comparison() => (Self::Number, Self::Flag),
            Expr::Unary(..) | Expr::Binary(..) => (Self::Number, Self::Number),
        };
        for operand in expr.children() {
            operands.check(operand, lookup)?;
        }
        Ok(result)
    }

    fn infer_aggregate(aggregate: Aggregate, lookup: Lookup) -> Result<Self, String> {
        use Aggregation::{All, Any, Count, CountDistinct, First, Last, Max, Min, Sum};
        let Aggregate { op, term, filter } = aggregate;
        if let Some(filter) = filter {
            Self::Flag.check(filter, lookup)?;
        }
        match op {
            Sum | Min | Max => Self::Number.check(term, lookup).and(Ok(Self::Number)),
            Count => Self::Flag.check(term, lookup).and(Ok(Self::Number)),
            Any | All => Self::Flag.check(term, lookup).and(Ok(Self::Flag)),
            First | Last => Self::infer(term, lookup),
            CountDistinct => Self::infer(term, lookup).and(Ok(Self::Number)),
        }
    }

    /// The type of a value; `None` if it is unset.
    pub fn of(scalar: &Scalar) -> Option<Self> {
        match scalar {
            Scalar::Number(_) | Scalar::Integer(_) => Some(Self::Number),
            Scalar::Bool(_) => Some(Self::Flag),
            Scalar::Category(_) => Some(Self::Category),
            _ => None,
        }
    }
}

/// The error for an `aggregate` whose term and filter enter no list.
fn no_list(aggregate: &Expr, op: Aggregation) -> String {
    let name = op.name();
    let example = match op {
        Aggregation::Count | Aggregation::Any | Aggregation::All => "items[].price > 10",
        _ => "items[].price",
    };
    let mut error = format!(
        "`{aggregate}` runs over no list; write `[]` for the elements of one, as in \
         `{name}({example})`"
    );
    if matches!(op, Aggregation::Min | Aggregation::Max) {
        error += &format!(", or give two numbers, as in `{name}(n, 10)`");
    }
    error
}

/// The type of what a path leads to: a field, an element of a list, or a whole message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldType {
    shape: Shape,
    pub(crate) label: Label,
    /// Whether it is a string of which a `let` has only the fingerprint.
    lacks_length: bool,
}

impl FieldType {
    pub(crate) fn single(shape: Shape) -> Self {
        Self { shape, label: Label::Single, lacks_length: false }
    }

    /// The type of a `let` that is bound to a string.
    pub(crate) fn fingerprint() -> Self {
        Self { lacks_length: true, ..Self::single(Shape::Text) }
    }

    /// Whether `aspect` of such a field is a fingerprint. Its [kind](Self::kind) is a number.
    pub(crate) fn reads_fingerprint(&self, aspect: Aspect) -> bool {
        aspect == Aspect::Value
            && !self.label.is_list()
            && matches!(self.shape, Shape::Text | Shape::Bytes)
    }

    /// The type at the end of `path`, which starts at a value of this type.
    pub(crate) fn descend(self, schema: &Schema, path: &[Segment]) -> Result<Self, String> {
        path.iter().try_fold(self, |outer, segment| match (segment, &outer.shape) {
            (Segment::Each, _) if outer.label.is_list() => Ok(Self::single(outer.shape)),
            (Segment::Each, _) => Err("`[]` follows something that is no list".to_owned()),
            (Segment::Field(name), _) if outer.label.is_list() => {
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
            Some(field) => Ok(Self { label: field.label, ..Self::single(field.shape.clone()) }),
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

    /// The type of the variable that reads `aspect` of such a field.
    pub(crate) fn kind(&self, aspect: Aspect) -> Result<ValueType, String> {
        let is_text = matches!(self.shape, Shape::Text | Shape::Bytes);
        match (aspect, &self.shape) {
            (Aspect::Len, _) if self.label.is_list() => Ok(ValueType::Number),
            _ if self.label.is_list() => Err("a list has a `len()`, and elements `[]`".into()),
            (Aspect::Has, _) => Ok(ValueType::Flag),
            (Aspect::Len, _) if self.lacks_length => {
                Err("a `let` does not keep the length of a string".into())
            }
            (Aspect::Len, _) if is_text || self.shape == Shape::KeptText => Ok(ValueType::Number),
            (Aspect::Size, Shape::Message(_)) => Ok(ValueType::Number),
            (Aspect::Len, _) => Err("only lists, strings and bytes have a `len()`".into()),
            (Aspect::Value, Shape::Message(_)) => {
                Err("a message has no value; name a field".into())
            }
            (Aspect::Value, Shape::Bool) => Ok(ValueType::Flag),
            (Aspect::Value, Shape::Enum(_) | Shape::KeptText) => Ok(ValueType::Category),
            (Aspect::Value, _) => Ok(ValueType::Number),
            _ => Err("only messages have an `encoded_size()`".into()),
        }
    }
}
