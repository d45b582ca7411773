//! `--set 'len(files)=500'`: one figure of a request, with the others as recorded.

use std::str::FromStr;

use seffer_proto::{
    Aspect, IntEncoding, Label, Path, Scalar, Schema, Segment, Shape, Variable, nearest,
};

use super::PredictError;
use crate::storage::{Kind, kind_of};
use crate::{Assignment, Expr, Payload, Rule, parse_variable};

/// A value for one figure of a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    target: Variable,
    value: Scalar,
}

impl FromStr for Setting {
    type Err = PredictError;

    /// Reads `VARIABLE=VALUE`. A category needs no quotes.
    fn from_str(text: &str) -> Result<Self, PredictError> {
        let bad = |cause: String| PredictError::Setting { setting: text.to_owned(), cause };
        let (target, value) = (text.split_once('='))
            .ok_or_else(|| bad("expected a field and a value, as in len(files)=500".into()))?;
        let target = parse_variable(target).map_err(|error| bad(error.to_string()))?;
        let value = match value.parse::<Expr>() {
            Ok(expr) if expr.variables().is_empty() => expr.evaluate(&|_: &Variable| Scalar::Unset),
            _ => Scalar::Category(value.trim().into()),
        };
        Ok(Self { target, value })
    }
}

impl Setting {
    /// Makes `request`, of the type `message`, have this value.
    pub(super) fn apply(
        &self,
        schema: &Schema,
        message: &str,
        request: &mut Payload,
    ) -> Result<(), PredictError> {
        self.check(schema, message).map_err(|cause| {
            let (target, value) =
                (Expr::Variable(self.target.clone()), Expr::from(self.value.clone()));
            PredictError::Setting { setting: format!("{target}={value}"), cause }
        })?;
        if self.target == Variable::new(Path::default(), Aspect::Size) {
            request.other_bytes = Some(Expr::from(self.value.clone()).into());
            return Ok(());
        }
        let segments = self.target.path.segments();
        for end in 1..=segments.len() - usize::from(self.target.aspect == Aspect::Has) {
            let field = schema.field_at(message, &segments[..end]);
            let Some(field) = field.filter(|field| field.label == Label::Optional) else {
                continue;
            };
            let (target, value) = match &field.oneof {
                Some(oneof) => (
                    Variable::new(
                        Path::from(&segments[..end - 1]).field(oneof.clone()),
                        Aspect::Value,
                    ),
                    Expr::Category(field.name.clone()),
                ),
                None => (Variable::new(segments[..end].into(), Aspect::Has), Expr::Bool(true)),
            };
            assign(request, &target, &value);
        }
        assign(request, &self.target, &self.value.clone().into());
        Ok(())
    }

    fn check(&self, schema: &Schema, message: &str) -> Result<(), String> {
        let kind = kind_of(schema, message, self.target.path.segments(), self.target.aspect)?;
        let segments = self.target.path.segments();
        let opaque = segments.is_empty() && !schema.messages.contains_key(message);
        match (kind, &self.value) {
            _ if self.target.aspect == Aspect::Size && !opaque => {
                Err("an encoded size follows from the fields; set those".into())
            }
            (Kind::Number, Scalar::Number(number)) if !number.is_finite() => {
                Err("the value is not a finite number".into())
            }
            (Kind::Number, Scalar::Number(number))
                if self.target.aspect != Aspect::Value
                    && (*number < 0.0 || number.fract() != 0.0) =>
            {
                Err("a length is a whole number, 0 or more".into())
            }
            (Kind::Number, Scalar::Number(number)) if self.target.aspect == Aspect::Value => {
                match schema.field_at(message, segments).map(|field| &field.shape) {
                    Some(Shape::Int(encoding)) if !holds(*encoding, *number) => Err(format!(
                        "the field's type, {}, cannot hold that",
                        format!("{encoding:?}").to_lowercase()
                    )),
                    _ => Ok(()),
                }
            }
            (Kind::Number, Scalar::Number(_)) | (Kind::Flag, Scalar::Bool(_)) => Ok(()),
            (Kind::Category, Scalar::Category(name)) => match cases(schema, message, segments) {
                Some(cases) if !cases.contains(&&**name) => Err(match nearest(name, &cases) {
                    Some(near) => format!("there is no such value; did you mean {near}?"),
                    None => format!("the values are {}", cases.join(", ")),
                }),
                _ => Ok(()),
            },
            _ => Err(format!("the value must be {kind}")),
        }
    }
}

fn holds(encoding: IntEncoding, number: f64) -> bool {
    use IntEncoding::{Fixed32, Int32, Sfixed32, Sint32, Uint32};
    let bits =
        if matches!(encoding, Int32 | Uint32 | Sint32 | Fixed32 | Sfixed32) { 32 } else { 64 };
    let values = (1u128 << bits) as f64;
    let least = if encoding.is_unsigned() { 0.0 } else { -values / 2.0 };
    number.fract() == 0.0 && (least..least + values).contains(&number)
}

/// The names that an enum or a oneof can take; none for kept text, which can be anything.
fn cases<'a>(schema: &'a Schema, message: &'a str, path: &[Segment]) -> Option<Vec<&'a str>> {
    if let Some(field) = schema.field_at(message, path) {
        let Shape::Enum(name) = &field.shape else { return None };
        return Some(schema.enums.get(name)?.values.iter().map(|(name, _)| &**name).collect());
    }
    let (Segment::Field(oneof), outer) = path.split_last()? else { return None };
    let holder = match schema.field_at(message, outer).map(|field| &field.shape) {
        Some(Shape::Message(name)) => name,
        _ => message,
    };
    let fields = schema.messages.get(holder)?.fields.iter();
    let members = fields.filter(|field| field.oneof.as_ref() == Some(oneof));
    Some(members.map(|field| &*field.name).chain([""]).collect())
}

/// A field that always equalled another, as the lengths of lists side by side do, takes it along.
fn assign(request: &mut Payload, target: &Variable, value: &Expr) {
    let Some(assignment) = request.fields.iter_mut().find(|field| field.target == *target) else {
        return request.fields.push(Assignment::new(target.clone(), value.clone()));
    };
    let replaced = std::mem::replace(&mut assignment.value, value.clone().into());
    if let Rule::Exact(Expr::Variable(original)) = replaced.rule {
        let unset = |field: &Assignment| field.target == original && field.value.evidence.rows > 0;
        if request.fields.iter().any(unset) {
            assign(request, &original, value);
        }
    }
}
