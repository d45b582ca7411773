//! Reads the ranges in a `fields` table, such as `"len(image)" = { min = 10, max = 20 }`.

use std::collections::BTreeMap;
use std::sync::Arc;

use seffer_agent::{ConfigError, ConfigText};
use seffer_model::parse_variable;
use seffer_proto::{Aspect, Name, Scalar, Schema, Variable, did_you_mean};
use toml::{Spanned, Table, Value};

use crate::inputs::{DeclaredBounds, Lookup, MessageSpace, Range, parse_formula};

/// The range of each variable, as the config has it.
pub(crate) type Fields = BTreeMap<Spanned<String>, Value>;

/// What holds for the variables that a config does not name.
#[derive(Default)]
pub(crate) struct Defaults<'a> {
    /// What a recording suggests. A rule that does not fit the schema is passed over.
    pub(crate) rules: Vec<(Variable, Range)>,
    pub(crate) bounds: Option<&'a DeclaredBounds>,
}

/// Reads a single value.
type ReadScalar = fn(&Value) -> Result<Scalar, String>;

const KEYS: [&str; 6] = ["min", "max", "values", "weights", "chance", "formula"];
const FORMS: &str =
    "write { min = 1, max = 9 }, { values = […] }, { chance = 0.3 }, a value or a formula";
/// An `f64` does not hold greater integers exactly.
const MAX_EXACT: u64 = 1 << 53;

/// The messages of the type `message` that `fields` allows. A variable that it does not name follows
/// the `defaults`.
pub(crate) fn message_space(
    text: &ConfigText,
    schema: &Arc<Schema>,
    message: &Name,
    fields: &Fields,
    defaults: Defaults,
    outer: Option<Lookup>,
) -> Result<MessageSpace, ConfigError> {
    let mut entries: Vec<_> = fields.iter().flat_map(|(key, value)| flatten(key, value)).collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let blame = |key: &Spanned<String>, cause| text.error(key.span(), format!("`{key}`: {cause}"));
    let mut rules = Vec::new();
    for (key, value) in &entries {
        let variable = parse_variable(key.get_ref()).map_err(|e| blame(key, e.to_string()))?;
        rules.push((variable, range(value, scalar).map_err(|cause| blame(key, cause))?));
    }
    let is_open =
        |(default, _): &(Variable, Range)| !rules.iter().any(|it| settles(&it.0, default));
    let suggested: Vec<_> = defaults.rules.into_iter().filter(is_open).collect();
    rules.extend(suggested);
    loop {
        match MessageSpace::new(schema, message, &rules, outer) {
            Ok(mut space) => {
                if let Some(bounds) = defaults.bounds {
                    space.keep_within(bounds, &rules);
                }
                return Ok(space);
            }
            Err(error) if error.index >= entries.len() => drop(rules.remove(error.index)),
            Err(error) => return Err(blame(&entries[error.index].0, error.cause)),
        }
    }
}

/// Whether a rule for `given` also settles `other`, as a field that is given has to be present.
fn settles(given: &Variable, other: &Variable) -> bool {
    let is_around = given.path.segments().starts_with(other.path.segments());
    given.path == other.path && other.aspect != Aspect::Has
        || is_around && other.aspect == Aspect::Has
}

/// TOML reads `filter.limit = 3` as a table inside a table. This joins such keys again.
fn flatten<'v>(key: &Spanned<String>, value: &'v Value) -> Vec<(Spanned<String>, &'v Value)> {
    let is_range_key =
        |(key, value): (&String, &Value)| KEYS.contains(&&**key) && !value.is_table();
    match value {
        Value::Table(table) if !table.is_empty() && !table.iter().any(is_range_key) => {
            let joined = |inner| Spanned::new(key.span(), format!("{key}.{inner}"));
            table.iter().flat_map(|(inner, value)| flatten(&joined(inner), value)).collect()
        }
        _ => vec![(key.clone(), value)],
    }
}

/// Reads a range in any of its forms.
pub(super) fn range(value: &Value, scalar: ReadScalar) -> Result<Range, String> {
    let list = |values: &Value| match values {
        Value::Array(values) => values.iter().map(scalar).collect::<Result<Vec<_>, _>>(),
        _ => Err(format!("expected a list in [brackets], found {values}")),
    };
    let table = match value {
        Value::Table(table) => table,
        Value::Array(_) => return list(value).map(Range::evenly),
        single => return Ok(Range::evenly([scalar(single)?])),
    };
    match known_keys(table, KEYS, FORMS)? {
        [Some(min), Some(max), None, None, None, None] => {
            Ok(Range::Between(number(min, scalar)?, number(max, scalar)?))
        }
        [None, None, Some(values), None, None, None] => list(values).map(Range::evenly),
        [None, None, Some(values), Some(Value::Array(weights)), None, None] => {
            let values = list(values)?;
            if values.len() != weights.len() {
                return Err("give as many weights as values".into());
            }
            weighted(values.into_iter().zip(weights))
        }
        [None, None, None, None, Some(chance), None] => match number(chance, scalar)? {
            chance @ 0.0..=1.0 => Ok(Range::chance(chance)),
            _ => Err("a chance is a number from 0 to 1".into()),
        },
        [None, None, None, None, None, Some(Value::String(text))] => parse_formula(text),
        [Some(_), None, ..] | [None, Some(_), ..] => Err("give both `min` and `max`".into()),
        _ => Err(FORMS.into()),
    }
}

/// Returns the value of each of the `keys`, and fails with `advice` if `table` has any other key.
pub(crate) fn known_keys<'t, const N: usize>(
    table: &'t Table,
    keys: [&str; N],
    advice: &str,
) -> Result<[Option<&'t Value>; N], String> {
    match table.keys().find(|key| !keys.contains(&key.as_str())) {
        Some(key) => Err(format!("unknown key `{key}`; {}", did_you_mean(key, keys, advice))),
        None => Ok(keys.map(|key| table.get(key))),
    }
}

pub(super) fn weighted<'v>(
    options: impl Iterator<Item = (Scalar, &'v Value)>,
) -> Result<Range, String> {
    let weigh = |(value, weight)| match scalar(weight) {
        Ok(Scalar::Number(weight @ 0.0..)) => Ok((value, weight)),
        _ => Err(format!("a weight is a number that is not negative, and {weight} is none")),
    };
    let mut options: Vec<_> = options.map(weigh).collect::<Result<_, _>>()?;
    options.retain(|(_, weight)| *weight > 0.0);
    if options.is_empty() {
        return Err("no value has a weight above 0".into());
    }
    Ok(Range::Choice(options))
}

pub(crate) fn number(value: &Value, scalar: ReadScalar) -> Result<f64, String> {
    match scalar(value)? {
        Scalar::Number(number) => Ok(number),
        _ => Err(format!("expected a number, found {value}")),
    }
}

pub(crate) fn scalar(value: &Value) -> Result<Scalar, String> {
    match value {
        Value::Integer(integer) if integer.unsigned_abs() > MAX_EXACT => {
            Err(format!("{integer} is beyond 2^53, the greatest number that is held exactly"))
        }
        Value::Integer(integer) => Ok(Scalar::Number(*integer as f64)),
        Value::Float(number) if number.is_finite() => Ok(Scalar::Number(*number)),
        Value::Boolean(flag) => Ok(Scalar::Bool(*flag)),
        Value::String(text) => Ok(Scalar::Category(text.as_str().into())),
        _ => Err(format!("expected a finite number, a text, true or false, found {value}")),
    }
}
