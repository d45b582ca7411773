//! Sets or scales one variable in the payload of a message, and leaves the others as recorded.

use seffer_proto::{
    Aspect, IntEncoding, Label, Path, Scalar, Schema, Segment, Shape, Side, Variable, nearest,
};

use crate::{Assignment, Binary, Distribution, Expr, Payload, Rule, ValueType};

pub(super) const NO_VALUES: &str = "the model holds no recorded values of it; fix it with --set";
/// The greatest distance between neighbouring floats that lie in the range of 64-bit integers.
const FLOAT_SPACING: i128 = 2048;

/// A what-if parameter: a variable of a message, and a value for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub(crate) target: Variable,
    pub(crate) value: Scalar,
}

impl Parameter {
    /// Multiplies the variable by the value in `payload`, a message of the type `message`. Returns
    /// whether the payload has values of it.
    pub(super) fn scale(
        &self,
        schema: &Schema,
        message: &str,
        payload: &mut Payload,
        side: Side,
    ) -> Result<bool, String> {
        if ValueType::of_variable(schema, message, &self.target)? != ValueType::Number {
            return Err("only a number or a length can be scaled".into());
        }
        let field = payload.fields.iter_mut().find(|field| field.target == self.target);
        let formula = match (field, &mut payload.other_bytes) {
            (Some(Assignment { value, is_surrogate: false, .. }), _) => value,
            (None, Some(size)) if self.is_opaque_size(schema, message) => size,
            _ => return Ok(false),
        };
        // The variable is a copy, so scaling the original scales both.
        if let (Rule::Exact(Expr::Variable(original)), Side::Request) = (&formula.rule, side) {
            let original = Self { target: original.clone(), ..self.clone() };
            return original.scale(schema, message, payload, side);
        }
        formula.rule = scale_rule(&formula.rule, self.value.number())?;
        Ok(true)
    }

    /// Gives the variable the value in `payload`, a message of the type `message`.
    pub(super) fn set(
        &self,
        schema: &Schema,
        message: &str,
        payload: &mut Payload,
        side: Side,
    ) -> Result<(), String> {
        let kind = ValueType::of_variable(schema, message, &self.target)?;
        let value = if let (ValueType::Flag, Scalar::Number(p @ 0.0..=1.0)) = (kind, &self.value) {
            Rule::Chance(Expr::Number(*p))
        } else {
            self.check(schema, message, kind)?;
            Rule::Exact(self.value.clone().into())
        };
        if self.is_opaque_size(schema, message) {
            payload.other_bytes = Some(value.into());
            return Ok(());
        }
        // Every optional field on the path has to be present, unless its presence is what is set.
        let segments = self.target.path.segments();
        for end in 1..=segments.len() - usize::from(self.target.aspect == Aspect::Has) {
            if let Some(field) = schema.field_at(message, &segments[..end])
                && field.label == Label::Optional
            {
                let (path, aspect, value) = match &field.oneof {
                    Some(oneof) => {
                        let case = Path::from(&segments[..end - 1]).field(oneof.clone());
                        (case, Aspect::Value, Expr::Category(field.name.clone()))
                    }
                    None => (segments[..end].into(), Aspect::Has, Expr::Bool(true)),
                };
                assign(payload, &Variable::new(path, aspect), Rule::Exact(value), side);
            }
        }
        assign(payload, &self.target, value, side);
        Ok(())
    }

    /// Whether the variable is the size of a whole message whose fields do not explain its size.
    fn is_opaque_size(&self, schema: &Schema, message: &str) -> bool {
        self.target == Variable::new(Path::default(), Aspect::Size)
            && !schema.explains_size(message)
    }

    /// Checks that the variable, which has the type `kind`, can take the value.
    fn check(&self, schema: &Schema, message: &str, kind: ValueType) -> Result<(), String> {
        let path = self.target.path.segments();
        if self.target.aspect == Aspect::Size && !self.is_opaque_size(schema, message) {
            return Err("an encoded size follows from the fields; set those".into());
        }
        if ValueType::of(&self.value) != Some(kind) {
            return Err(format!("the value must be {kind}"));
        }
        let number = match &self.value {
            Scalar::Category(name) => return check_case(name, cases(schema, message, path)),
            // The nearest float to a type's greatest integer lies beyond it, so round towards 0.
            Scalar::Integer(integer) => (integer.get() / FLOAT_SPACING * FLOAT_SPACING) as f64,
            Scalar::Number(number) => *number,
            Scalar::Bool(_) | Scalar::Unset => return Ok(()),
        };
        if !number.is_finite() {
            return Err("the value is not a finite number".into());
        }
        let is_length = self.target.aspect != Aspect::Value;
        if is_length && (number < 0.0 || number.fract() != 0.0) {
            return Err("a length is a whole number, 0 or more".into());
        }
        match schema.field_at(message, path).map(|field| &field.shape) {
            Some(Shape::Int(encoding)) if !is_length && !can_hold(*encoding, number) => {
                let name = format!("{encoding:?}").to_lowercase();
                Err(format!("the field's type, {name}, cannot hold that"))
            }
            _ => Ok(()),
        }
    }
}

/// The rule for `factor` times the numbers that `rule` gives.
pub(super) fn scale_rule(rule: &Rule, factor: f64) -> Result<Rule, String> {
    let times = |expr: &Expr| Expr::binary(Binary::Mul, Expr::Number(factor), expr.clone());
    let values = |values: &Distribution| scaled(values, factor).ok_or("the factor is too large");
    Ok(match rule {
        Rule::Exact(Expr::Number(number)) => {
            Rule::Random(values(&Distribution::certain(Scalar::Number(*number)))?)
        }
        Rule::Random(recorded) => Rule::Random(values(recorded)?),
        Rule::Exact(expr) => Rule::Exact(times(expr)),
        Rule::Chance(expr) => Rule::Chance(times(expr)),
        Rule::Noisy { typical, ratio } => {
            Rule::Noisy { typical: times(typical), ratio: ratio.clone() }
        }
        Rule::Mostly { usually, share, otherwise } => {
            Rule::Mostly { usually: times(usually), share: *share, otherwise: values(otherwise)? }
        }
    })
}

/// `values` times `factor`. Whole numbers stay whole and keep their mean: 3 * 0.5 is 1 or 2, each
/// half of the time.
fn scaled(values: &Distribution, factor: f64) -> Option<Distribution> {
    Distribution::of(values.outcomes().iter().flat_map(|(value, p)| {
        let product = value.number() * factor;
        let low = if value.number().fract() == 0.0 { product.floor() } else { product };
        let up = product - low;
        [(Scalar::Number(low), p * (1.0 - up)), (Scalar::Number(low + 1.0), p * up)]
    }))
}

fn check_case(name: &str, cases: Option<Vec<&str>>) -> Result<(), String> {
    match cases {
        Some(cases) if !cases.contains(&name) => Err(match nearest(name, &cases) {
            Some(near) => format!("there is no such value; did you mean {near}?"),
            None => format!("the values are {}", cases.join(", ")),
        }),
        _ => Ok(()),
    }
}

fn can_hold(encoding: IntEncoding, number: f64) -> bool {
    use IntEncoding::{Fixed32, Int32, Sfixed32, Sint32, Uint32};
    let bits =
        if matches!(encoding, Int32 | Uint32 | Sint32 | Fixed32 | Sfixed32) { 32 } else { 64 };
    let values = (1u128 << bits) as f64;
    let least = if encoding.is_unsigned() { 0.0 } else { -values / 2.0 };
    number.fract() == 0.0 && (least..least + values).contains(&number)
}

/// The names that an enum or a oneof can take. Kept text has none, as it can be anything.
fn cases<'a>(schema: &'a Schema, message: &'a str, path: &[Segment]) -> Option<Vec<&'a str>> {
    if let Some(field) = schema.field_at(message, path) {
        let Shape::Enum(name) = &field.shape else { return None };
        return Some(schema.enums.get(name)?.values.iter().map(|(name, _)| &**name).collect());
    }
    let (Segment::Field(oneof), outer) = path.split_last()? else { return None };
    let parent = match schema.field_at(message, outer).map(|field| &field.shape) {
        Some(Shape::Message(name)) => name,
        _ => message,
    };
    let fields = schema.messages.get(parent)?.fields.iter();
    let members = fields.filter(|field| field.oneof.as_ref() == Some(oneof));
    Some(members.map(|field| &*field.name).chain([""]).collect())
}

/// Makes `value` the formula for `target`. If the target was a copy of another field of a request,
/// as the lengths of parallel lists are, that field is set too unless the user has set it. A chance
/// is then drawn for each of the two separately.
fn assign(payload: &mut Payload, target: &Variable, value: Rule, side: Side) {
    let Some(assignment) = payload.fields.iter_mut().find(|field| field.target == *target) else {
        return payload.fields.push(Assignment::new(target.clone(), value));
    };
    let replaced = std::mem::replace(&mut assignment.value, value.clone().into());
    if let Rule::Exact(Expr::Variable(original)) = replaced.rule
        && side == Side::Request
        && payload.fields.iter().any(|it| it.target == original && it.value.evidence.rows > 0)
    {
        assign(payload, &original, value, side);
    }
}
