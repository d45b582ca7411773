//! `--set 'len(files)=500'`: one figure of a message, with the others as recorded.

use std::fmt;
use std::str::FromStr;

use seffer_proto::Side;
use seffer_proto::{
    Aspect, IntEncoding, Label, Name, Path, Scalar, Schema, Segment, Shape, Variable, nearest,
};

use super::PredictError;
use crate::storage::{Kind, kind_of};
use crate::{Assignment, Distribution, Expr, Payload, Rule, parse_variable};

const UNHELD: &str = "the model holds no recorded values of it; fix it with --set";

/// A change to a model: to a figure of the request or of a reply, or to a chance.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting(pub(super) Change);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Set(Figure),
    /// The value is a factor for the recorded values.
    Scale(Figure),
    /// How likely it is that the unexplained branch before a call leads to it.
    Chance {
        call: Name,
        probability: f64,
    },
}

/// A figure of a message, and a value for it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Figure {
    pub(super) target: Variable,
    pub(super) value: Scalar,
}

impl FromStr for Setting {
    type Err = PredictError;

    /// Reads `VARIABLE=VALUE` or `chance(CALL)=PROBABILITY`. A category needs no quotes.
    fn from_str(text: &str) -> Result<Self, PredictError> {
        let bad = |cause: String| PredictError::Setting { setting: text.to_owned(), cause };
        let (target, value) = (text.split_once('='))
            .ok_or_else(|| bad("expected a field and a value, as in len(files)=500".into()))?;
        let value = match value.parse::<Expr>() {
            Ok(expr) if expr.variables().is_empty() => expr.evaluate(&|_: &Variable| Scalar::Unset),
            _ => Scalar::Category(value.trim().into()),
        };
        let Some(call) = target.trim().strip_prefix("chance(").and_then(|t| t.strip_suffix(')'))
        else {
            let target = parse_variable(target).map_err(|error| bad(error.to_string()))?;
            return Ok(Self(Change::Set(Figure { target, value })));
        };
        match value {
            Scalar::Number(probability @ 0.0..=1.0) => {
                Ok(Self(Change::Chance { call: call.trim().into(), probability }))
            }
            _ => Err(bad("a chance is a number from 0 to 1".into())),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Change::Set(Figure { target, value }) | Change::Scale(Figure { target, value }) => {
                write!(f, "{}={}", Expr::Variable(target.clone()), Expr::from(value.clone()))
            }
            Change::Chance { call, probability } => write!(f, "chance({call})={probability}"),
        }
    }
}

impl Setting {
    /// Reads `VARIABLE=FACTOR`, which multiplies a figure of the recorded requests.
    ///
    /// # Errors
    /// If the text has another form, or the factor is negative.
    pub fn scale(text: &str) -> Result<Self, PredictError> {
        match text.parse()? {
            Self(Change::Set(
                figure @ Figure { value: Scalar::Number(0.0..f64::INFINITY), .. },
            )) => Ok(Self(Change::Scale(figure))),
            _ => Err(PredictError::Setting {
                setting: text.to_owned(),
                cause: "expected a field and a factor, as in len(files)=10".into(),
            }),
        }
    }
}

impl Figure {
    /// Multiplies the figure in `request`, of the type `message`, by this value.
    pub(super) fn scale(
        &self,
        schema: &Schema,
        message: &str,
        request: &mut Payload,
    ) -> Result<(), String> {
        let Variable { path, aspect } = &self.target;
        if kind_of(schema, message, path.segments(), *aspect)? != Kind::Number {
            return Err("only a number or a length can be scaled".into());
        }
        let field = request.fields.iter_mut().find(|field| field.target == self.target);
        let is_size =
            *aspect == Aspect::Size && path.segments().is_empty() && !schema.explains_size(message);
        let value = match (field, &mut request.other_bytes) {
            (Some(Assignment { value, stand_in: false, .. }), _) => value,
            (None, Some(size)) if is_size => size,
            _ => return Err(UNHELD.into()),
        };
        // A whole number stays one, and is rounded up as often as keeps its mean.
        let times = |(number, weight): (f64, f64)| {
            let product = number * self.value.number();
            let (low, up) = if number.fract() == 0.0 {
                (product.floor(), product - product.floor())
            } else {
                (product, 0.0)
            };
            let parts = [(low, weight * (1.0 - up)), (low + 1.0, weight * up)].into_iter();
            parts.filter(|(_, weight)| *weight > 0.0).map(|(x, weight)| (Scalar::Number(x), weight))
        };
        let scaled = |outcomes: Vec<(f64, f64)>| {
            Distribution::of(outcomes.into_iter().flat_map(times)).ok_or("the factor is too large")
        };
        value.rule = match &value.rule {
            // It always equals another, which takes it along.
            Rule::Exact(Expr::Variable(original)) => {
                return Self { target: original.clone(), ..self.clone() }
                    .scale(schema, message, request);
            }
            Rule::Exact(Expr::Number(number)) => Rule::Random(scaled(vec![(*number, 1.0)])?),
            Rule::Random(values) => Rule::Random(scaled(
                values.outcomes().iter().map(|(x, p)| (x.number(), *p)).collect(),
            )?),
            _ => return Err(UNHELD.into()),
        };
        Ok(())
    }

    /// Makes `payload`, of the type `message`, have this value.
    pub(super) fn set(
        &self,
        schema: &Schema,
        message: &str,
        payload: &mut Payload,
        side: Side,
    ) -> Result<(), String> {
        if let Scalar::Number(chance @ 0.0..=1.0) = self.value
            && kind_of(schema, message, self.target.path.segments(), self.target.aspect)?
                == Kind::Flag
        {
            Self { value: Scalar::Bool(true), ..self.clone() }
                .set(schema, message, payload, side)?;
            let flags = payload.fields.iter_mut().filter(|field| field.target == self.target);
            flags.for_each(|flag| flag.value = Rule::Chance(Expr::Number(chance)).into());
            return Ok(());
        }
        self.check(schema, message)?;
        if self.target == Variable::new(Path::default(), Aspect::Size) {
            payload.other_bytes = Some(Expr::from(self.value.clone()).into());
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
            assign(payload, &target, &value, side);
        }
        assign(payload, &self.target, &self.value.clone().into(), side);
        Ok(())
    }

    fn check(&self, schema: &Schema, message: &str) -> Result<(), String> {
        let kind = kind_of(schema, message, self.target.path.segments(), self.target.aspect)?;
        let segments = self.target.path.segments();
        let opaque = segments.is_empty() && !schema.explains_size(message);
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
            // Rounded towards 0, as the greatest integer of a type would otherwise lie beyond it.
            (Kind::Number, Scalar::Integer(integer)) => {
                let value = Scalar::from_integer(integer.get() / 2048 * 2048);
                Self { value, ..self.clone() }.check(schema, message)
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

/// A request's field that always equalled another, as the lengths of lists side by side do, takes it along.
fn assign(payload: &mut Payload, target: &Variable, value: &Expr, side: Side) {
    let Some(assignment) = payload.fields.iter_mut().find(|field| field.target == *target) else {
        return payload.fields.push(Assignment::new(target.clone(), value.clone()));
    };
    let replaced = std::mem::replace(&mut assignment.value, value.clone().into());
    if let Rule::Exact(Expr::Variable(original)) = replaced.rule
        && side == Side::Request
    {
        let unset = |field: &Assignment| field.target == original && field.value.evidence.rows > 0;
        if payload.fields.iter().any(unset) {
            assign(payload, &original, value, side);
        }
    }
}
