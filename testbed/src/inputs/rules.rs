//! Checks the ranges that a user gives, and puts them in the place of the usual ones.

use std::sync::Arc;

use seffer_model::units::number;
use seffer_model::{Expr, Kind};
use seffer_proto::{
    Aspect, Field, IntEncoding, Name, Scalar, Schema, Segment, Shape, Variable, did_you_mean,
};

use super::{Figure, Lookup, MAX_BYTES, MAX_ELEMENTS, Nature, Range, RuleError};

/// `schema`, changed so that the fields which `rules` name can hold what they give.
pub(super) fn fitted_schema(
    schema: &Arc<Schema>,
    message: &Name,
    rules: &[(Variable, Range)],
) -> Arc<Schema> {
    let mut fitted = schema.clone();
    for (Variable { path, aspect }, range) in rules {
        let is_text = *aspect == Aspect::Value && !matches!(range, Range::Between { .. });
        let (mut owner, names) = (message.clone(), path.segments().iter());
        for name in
            names.filter_map(
                |segment| if let Segment::Field(name) = segment { Some(name) } else { None },
            )
        {
            let Some(field) = fitted.messages.get(&owner).and_then(|shape| shape.field(name))
            else {
                break;
            };
            let (shape, is_spelt) =
                (field.shape.clone(), is_text && matches!(field.shape, Shape::Text | Shape::Bytes));
            if field.dropped || is_spelt {
                let fields = Arc::make_mut(&mut fitted)
                    .messages
                    .get_mut(&owner)
                    .into_iter()
                    .flat_map(|m| &mut m.fields);
                for field in fields.filter(|field| field.name == *name) {
                    field.dropped = false;
                    field.shape = if is_spelt { Shape::KeptText } else { shape.clone() };
                }
            }
            let Shape::Message(inner) = shape else { break };
            owner = inner;
        }
    }
    fitted
}

pub(super) fn apply(
    schema: &Schema,
    message: &str,
    rules: &[(Variable, Range)],
    outer: Option<Lookup>,
    figures: &mut [Figure],
) -> Result<(), RuleError> {
    let mut places = Vec::new();
    for (rule, (variable, range)) in rules.iter().enumerate() {
        let placed = place(schema, message, variable, figures).and_then(|(at, kind)| {
            if places.contains(&at) {
                return Err("it is given twice".to_owned());
            }
            let own = |read: &Variable| own_figure(schema, message, variable, read, figures);
            let range = checked(range, kind, outer.unwrap_or(&own))?;
            check_values(schema, message, variable, &figures[at], &range)?;
            Ok((at, range))
        });
        let (at, range) = placed.map_err(|cause| RuleError { rule, cause })?;
        let figure = &mut figures[at];
        figure.nature = match figure.nature {
            Nature::Letters if variable.aspect == Aspect::Value => Nature::Other,
            Nature::Key => Nature::Whole,
            nature => nature,
        };
        (figure.range, figure.wider, figure.reach) = (range, None, None);
        places.push(at);
    }
    for (rule, &at) in places.iter().enumerate() {
        let cause = match most(figures, at) {
            _ if outer.is_none() && reads_itself(figures, at, 0) => {
                "its formula leads back to itself".to_owned()
            }
            most if figures[at].nature == Nature::Elements && most > MAX_ELEMENTS => {
                format!("it allows {} elements in one message; the most is a million", number(most))
            }
            most if figures[at].is_length() && most > MAX_BYTES => {
                format!("it allows {} bytes in one message; the most is 1 GiB", number(most))
            }
            _ => continue,
        };
        return Err(RuleError { rule, cause });
    }
    Ok(())
}

/// The position of the figure that `variable` names, and the kind of its values.
fn place(
    schema: &Schema,
    message: &str,
    variable: &Variable,
    figures: &[Figure],
) -> Result<(usize, Kind), String> {
    let kind = Kind::of_variable(schema, message, variable)?;
    let is_meant = |figure: &Figure| {
        figure.variable == *variable
            || figure.nature == Nature::Letters
                && variable.aspect == Aspect::Len
                && figure.variable.path == variable.path
    };
    let at = figures.iter().position(is_meant).ok_or(match variable.aspect {
        Aspect::Size => "an encoded size follows from the fields; give the `len()` of one",
        _ => "only an optional field or a message can be absent; for a oneof, list its cases",
    })?;
    Ok((at, kind))
}

/// The kind of `read`, if the formula for `target` may read it.
fn own_figure(
    schema: &Schema,
    message: &str,
    target: &Variable,
    read: &Variable,
    figures: &[Figure],
) -> Result<Kind, String> {
    let kind = Kind::of_variable(schema, message, read)?;
    if read.path.lists().count() > target.path.lists().count() {
        return Err("a formula here cannot read or add up the elements of a list".into());
    }
    let is_figure = figures.iter().any(|figure| figure.variable == *read);
    is_figure.then_some(kind).ok_or_else(|| "it is not generated; give it a range too".into())
}

/// `range`, in which a text that stands for a number or a flag is read as a formula.
fn checked(range: &Range, kind: Kind, lookup: Lookup) -> Result<Range, String> {
    match range {
        Range::Formula(expr) => kind.check(expr, lookup)?,
        Range::Between { .. } if kind != Kind::Number => {
            return Err(format!("it is {kind}, and has no `min` and `max`; list its `values`"));
        }
        Range::Between { min, max } if min > max => {
            return Err(format!("the range from {} to {} is empty", number(*min), number(*max)));
        }
        Range::Between { .. } => {}
        Range::Choice(options) => match &options[..] {
            [] => return Err("the list of values is empty".into()),
            [(Scalar::Category(text), _)] if kind != Kind::Category => {
                let expr: Expr =
                    text.parse().map_err(|error| format!("in the formula `{text}`: {error}"))?;
                return checked(&Range::Formula(expr), kind, lookup);
            }
            _ => {
                if let Some((value, _)) =
                    options.iter().find(|(value, _)| Kind::of(value) != Some(kind))
                {
                    return Err(format!(
                        "it is {kind}, and cannot be {}",
                        Expr::from(value.clone())
                    ));
                }
            }
        },
    }
    Ok(range.clone())
}

/// Whether the figure's field can hold all values of `range`.
fn check_values(
    schema: &Schema,
    message: &str,
    variable: &Variable,
    figure: &Figure,
    range: &Range,
) -> Result<(), String> {
    let field = schema.field_at(message, variable.path.segments());
    let values = match range {
        Range::Between { min, max } => vec![Scalar::Number(*min), Scalar::Number(*max)],
        Range::Choice(options) => options.iter().map(|(value, _)| value.clone()).collect(),
        Range::Formula(expr) => named_outcomes(expr),
    };
    let cases: Option<Vec<&Name>> = match field.map(|field| &field.shape) {
        Some(Shape::Enum(name)) => {
            schema.enums.get(name).map(|e| e.values.iter().map(|v| &v.0).collect())
        }
        Some(_) => None,
        None => oneof_cases(schema, message, variable),
    };
    let limits = if variable.aspect == Aspect::Len {
        Some((0.0, f64::INFINITY))
    } else {
        field.and_then(limits)
    };
    for value in values {
        match (&value, &cases, limits) {
            (Scalar::Category(case), Some(cases), _) if !cases.contains(&case) => {
                let all = format!(
                    "the cases are {}",
                    Vec::from_iter(cases.iter().map(|c| &***c)).join(", ")
                );
                return Err(format!(
                    "there is no case `{case}`; {}",
                    did_you_mean(case, cases, &all)
                ));
            }
            (Scalar::Number(value), _, Some((min, max)))
                if value.fract() != 0.0 || !(min..=max).contains(value) =>
            {
                let what = if figure.is_length() { "a length" } else { "its type" };
                return Err(format!("{what} cannot be {value}"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The categories that a formula may give by name.
fn named_outcomes(expr: &Expr) -> Vec<Scalar> {
    match expr {
        Expr::If(_, a, b) => [named_outcomes(a), named_outcomes(b)].concat(),
        Expr::Category(name) => vec![Scalar::Category(name.clone())],
        _ => Vec::new(),
    }
}

fn oneof_cases<'s>(schema: &'s Schema, message: &str, oneof: &Variable) -> Option<Vec<&'s Name>> {
    let (_, outer) = oneof.path.segments().split_last()?;
    let owner = match schema.field_at(message, outer).map(|field| &field.shape) {
        Some(Shape::Message(name)) => name,
        _ => message,
    };
    let fields = schema.messages.get(owner)?.fields.iter();
    Some(
        fields
            .filter(|field| field.oneof.as_ref() == oneof.path.leaf())
            .map(|field| &field.name)
            .collect(),
    )
}

/// The ends of an integer type.
fn limits(field: &Field) -> Option<(f64, f64)> {
    use IntEncoding::{Fixed32, Int32, Sfixed32, Sint32, Uint32};
    let Shape::Int(encoding) = field.shape else { return None };
    Some(match encoding {
        Int32 | Sint32 | Sfixed32 => (i32::MIN.into(), i32::MAX.into()),
        Uint32 | Fixed32 => (0.0, u32::MAX.into()),
        _ if encoding.is_unsigned() => (0.0, u64::MAX as f64),
        _ => (i64::MIN as f64, i64::MAX as f64),
    })
}

fn reads_itself(figures: &[Figure], at: usize, depth: usize) -> bool {
    let Range::Formula(expr) = &figures[at].range else { return false };
    let mut read =
        expr.variables().into_iter().filter_map(|v| figures.iter().position(|f| f.variable == *v));
    depth > figures.len() || read.any(|other| reads_itself(figures, other, depth + 1))
}

/// The greatest total of a length over the lists around it, as far as no formula gives one.
fn most(figures: &[Figure], at: usize) -> f64 {
    let greatest = |figure: &Figure| match &figure.range {
        Range::Between { max, .. } => *max,
        Range::Choice(options) => {
            options.iter().map(|(value, _)| value.number()).fold(0.0, f64::max)
        }
        Range::Formula(_) => 1.0,
    };
    let is_around = |figure: &&Figure| {
        figure.is_length()
            && figures[at].variable.path.lists().any(|list| list == figure.variable.path.segments())
    };
    figures.iter().filter(is_around).chain([&figures[at]]).map(greatest).product()
}
