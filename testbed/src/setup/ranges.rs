//! Reads the ranges of a `fields` table.

use std::collections::BTreeMap;
use std::ops::Range as Span;
use std::sync::Arc;

use crate::inputs::{Lookup, Range, Space};
use seffer_agent::{ConfigError, ConfigText};
use seffer_model::parse_variable;
use seffer_proto::{Name, Scalar, Schema, did_you_mean};
use toml::{Spanned, Table, Value};

/// The range of each figure, as it is written.
pub(crate) type Fields = BTreeMap<Spanned<String>, Value>;

const KEYS: [&str; 6] = ["min", "max", "values", "weights", "chance", "formula"];
const FORMS: &str =
    "write { min = 1, max = 9 }, { values = […] }, { chance = 0.3 }, a value or a formula";
/// Greater whole numbers are not held exactly.
const MAX_EXACT: u64 = 1 << 53;

/// The messages of the type `message` that `fields` allows.
pub(crate) fn space(
    text: &ConfigText,
    schema: &Arc<Schema>,
    message: &Name,
    fields: &Fields,
    outer: Option<Lookup>,
) -> Result<Space, ConfigError> {
    let mut written = Vec::new();
    fields
        .iter()
        .for_each(|(key, value)| flatten(key.span(), key.get_ref().clone(), value, &mut written));
    written.sort_by_key(|(span, ..)| span.start);
    let blame = |at: usize, cause: String| {
        text.error(written[at].0.clone(), format!("`{}`: {cause}", written[at].1))
    };
    let rules = written.iter().enumerate().map(|(at, (_, key, value))| {
        let variable = parse_variable(key).map_err(|error| blame(at, error.to_string()))?;
        Ok((variable, range(value, &scalar).map_err(|cause| blame(at, cause))?))
    });
    let rules: Vec<_> = rules.collect::<Result<_, ConfigError>>()?;
    Space::new(schema, message, &rules, outer).map_err(|error| blame(error.rule, error.cause))
}

/// TOML reads `filter.limit = 3` without quotes as a table inside a table.
fn flatten<'v>(
    span: Span<usize>,
    key: String,
    value: &'v Value,
    written: &mut Vec<(Span<usize>, String, &'v Value)>,
) {
    let is_rule = |table: &Table| {
        table.is_empty()
            || table.iter().any(|(key, value)| KEYS.contains(&&**key) && !value.is_table())
    };
    match value {
        Value::Table(table) if !is_rule(table) => {
            table.iter().for_each(|(inner, value)| {
                flatten(span.clone(), format!("{key}.{inner}"), value, written)
            });
        }
        _ => written.push((span, key, value)),
    }
}

/// `scalar` reads a single value.
pub(crate) fn range(
    value: &Value,
    scalar: &dyn Fn(&Value) -> Result<Scalar, String>,
) -> Result<Range, String> {
    let list = |values: &Value| match values {
        Value::Array(values) => values.iter().map(scalar).collect::<Result<Vec<_>, _>>(),
        _ => Err(format!("expected a list in [brackets], found {values}")),
    };
    let table = match value {
        Value::Table(table) => table,
        Value::Array(_) => return list(value).map(Range::evenly),
        single => return scalar(single).map(Range::fixed),
    };
    if let Some(key) = table.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("unknown key `{key}`; {}", did_you_mean(key, KEYS, FORMS)));
    }
    let number = |value: &Value| match scalar(value)? {
        Scalar::Number(number) => Ok(number),
        _ => Err(format!("expected a number, found {value}")),
    };
    match KEYS.map(|key| table.get(key)) {
        [Some(min), Some(max), None, None, None, None] => {
            Ok(Range::Between { min: number(min)?, max: number(max)? })
        }
        [None, None, Some(values), None, None, None] => list(values).map(Range::evenly),
        [None, None, Some(values), Some(Value::Array(weights)), None, None] => {
            let values = list(values)?;
            (values.len() == weights.len())
                .then_some(())
                .ok_or("give as many weights as values")?;
            weighted(values.into_iter().zip(weights))
        }
        [None, None, None, None, Some(chance), None] => match number(chance)? {
            chance @ 0.0..=1.0 => Ok(Range::chance(chance)),
            _ => Err("a chance is a number from 0 to 1".into()),
        },
        [None, None, None, None, None, Some(Value::String(text))] => formula(text),
        [Some(_), None, ..] | [None, Some(_), ..] => Err("give both `min` and `max`".into()),
        _ => Err(FORMS.into()),
    }
}

pub(crate) fn formula(text: &str) -> Result<Range, String> {
    text.parse().map(Range::Formula).map_err(|error| format!("in the formula `{text}`: {error}"))
}

pub(crate) fn weighted<'v>(
    options: impl Iterator<Item = (Scalar, &'v Value)>,
) -> Result<Range, String> {
    let weigh = |(value, weight)| match scalar(weight) {
        Ok(Scalar::Number(weight @ 0.0..)) => Ok((value, weight)),
        _ => Err(format!("a weight is a number that is not negative, and {weight} is none")),
    };
    let mut options: Vec<_> = options.map(weigh).collect::<Result<_, _>>()?;
    options.retain(|(_, weight)| *weight > 0.0);
    if options.is_empty() {
        Err("no value has a weight above 0".into())
    } else {
        Ok(Range::Choice(options))
    }
}

pub(crate) fn scalar(value: &Value) -> Result<Scalar, String> {
    match value {
        Value::Integer(whole) if whole.unsigned_abs() > MAX_EXACT => {
            Err(format!("{whole} is beyond 2^53, the greatest number that is held exactly"))
        }
        Value::Integer(whole) => Ok(Scalar::Number(*whole as f64)),
        Value::Float(number) if number.is_finite() => Ok(Scalar::Number(*number)),
        Value::Boolean(flag) => Ok(Scalar::Bool(*flag)),
        Value::String(text) => Ok(Scalar::Category(text.as_str().into())),
        _ => Err(format!("expected a finite number, a text, true or false, found {value}")),
    }
}
