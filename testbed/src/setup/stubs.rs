//! Reads the `[[stub]]` tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use seffer_agent::{ConfigError, ConfigText};
use seffer_model::{Expr, ValueType};
use seffer_proto::{Name, Scalar, Schema, Status, Variable, did_you_mean};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::ranges::{self, Defaults, Fields};
use super::replies::RecordedCalls;
use super::{find_operation, is_bidirectional, split_component};
use crate::inputs::{DeclaredBounds, Lookup, Range, StubSpec, outcomes, parse_formula, recorded};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[stub]] table, in double brackets")]
pub(super) struct StubTable {
    operation: Spanned<String>,
    status: Option<Spanned<Value>>,
    delay: Option<Spanned<Value>>,
    #[serde(default)]
    fields: Fields,
}

/// Says how each method of `schema` is answered. What its table leaves open follows its
/// `recorded` calls, or else the defaults.
pub(super) fn for_all_methods(
    text: &ConfigText,
    schema: &Arc<Schema>,
    tables: &[StubTable],
    recorded: &RecordedCalls,
    bounds: &DeclaredBounds,
) -> Result<Vec<StubSpec>, ConfigError> {
    let mut by_method = BTreeMap::new();
    for table in tables {
        let blame = |cause| text.error(table.operation.span(), cause);
        let (component, name) = split_component(table.operation.get_ref());
        let component = component.map(Name::from);
        let method = find_operation(schema, name, &Vec::from_iter(&component)).map_err(blame)?;
        if let Some(first) = by_method.insert(method.clone(), table) {
            let place = text.place(first.operation.span());
            return Err(blame(format!("{place} has a stub for {method} too; keep one")));
        }
    }
    let spec = |(method, types): (&Name, _)| {
        let rules = recorded::rules(schema, types, recorded.of(method));
        let defaults = Defaults { rules, bounds: Some(bounds) };
        resolve(text, schema, method, by_method.remove(method), defaults)
    };
    schema.methods.iter().map(spec).collect()
}

fn resolve(
    text: &ConfigText,
    schema: &Arc<Schema>,
    method: &Name,
    table: Option<&StubTable>,
    defaults: Defaults,
) -> Result<StubSpec, ConfigError> {
    let types = &schema.methods[method];
    let request = |variable: &Variable| ValueType::of_variable(schema, &types.request, variable);
    let mut fields = table.map(|table| table.fields.clone()).unwrap_or_default();
    let has_fields = !fields.is_empty();
    if is_bidirectional(schema, method) {
        // Each message of the request is answered as it comes, with one message by default.
        fields.entry(Spanned::new(0..0, "len(messages)".into())).or_insert(Value::Integer(1));
    }
    let reply =
        ranges::message_space(text, schema, &types.reply, &fields, defaults, Some(&request))?;
    let read = |value: &Spanned<Value>, range: fn(&Value, Lookup) -> Result<Range, String>| {
        range(value.get_ref(), &request).map_err(|cause| text.error(value.span(), cause))
    };
    let status = table.and_then(|t| t.status.as_ref()).map(|v| read(v, status)).transpose()?;
    let delay = table.and_then(|t| t.delay.as_ref()).map(|v| read(v, delay)).transpose()?;
    Ok(StubSpec { method: method.clone(), reply, has_fields, status, delay })
}

/// Reads a status, a list of them, weights such as `{ OK = 9, UNAVAILABLE = 1 }`, or a formula.
fn status(value: &Value, request: Lookup) -> Result<Range, String> {
    const FORMS: &str =
        "give a status such as \"NOT_FOUND\", or weights such as { OK = 9, UNAVAILABLE = 1 }";
    let range = match value {
        Value::String(text) if text.contains('"') => parse_formula(text)?,
        Value::Table(table) if !table.contains_key("values") && !table.contains_key("formula") => {
            let names = table.keys().map(|name| Scalar::Category(name.as_str().into()));
            ranges::weighted(names.zip(table.values()))?
        }
        other => ranges::range(other, ranges::scalar)?,
    };
    match &range {
        Range::Formula(expr) => {
            ValueType::Category.check(expr, request)?;
            outcomes(expr).into_iter().try_for_each(check_status)?;
        }
        Range::Choice(options) if !options.is_empty() => {
            options.iter().try_for_each(|(name, _)| check_status(&name.clone().into()))?;
        }
        _ => return Err(FORMS.into()),
    }
    Ok(range)
}

fn check_status(name: &Expr) -> Result<(), String> {
    if matches!(name, Expr::Category(name) if Status::from_name(name).is_some()) {
        return Ok(());
    }
    let names: Vec<Name> = Status::standard().map(Status::name).collect();
    let otherwise = "write OK, NOT_FOUND or the like";
    let advice = did_you_mean(name.to_string().trim_matches('"'), &names, otherwise);
    Err(format!("{name} is no gRPC status; {advice}"))
}

/// Reads a time, a range or list of times, or a formula for seconds.
fn delay(value: &Value, request: Lookup) -> Result<Range, String> {
    const FORMS: &str = "give a time such as \"5ms\", a range of times, or a formula for seconds";
    let range = match value {
        Value::String(text) if seconds(value).is_err() => parse_formula(text)?,
        other => ranges::range(other, seconds)?,
    };
    match &range {
        Range::Formula(expr) => ValueType::Number.check(expr, request)?,
        Range::Between(min, max) if min <= max => {}
        Range::Between(..) => return Err("the range is empty: `min` is above `max`".into()),
        Range::Choice(times) if matches!(times[..], [(Scalar::Number(_), _), ..]) => {}
        Range::Choice(_) => return Err(FORMS.into()),
    }
    Ok(range)
}

fn seconds(value: &Value) -> Result<Scalar, String> {
    match ranges::scalar(value)? {
        Scalar::Number(seconds @ 0.0..) => Ok(Scalar::Number(seconds)),
        Scalar::Category(text) if let Ok(time) = humantime::parse_duration(&text) => {
            Ok(Scalar::Number(time.as_secs_f64()))
        }
        _ => Err(format!("expected a time such as \"5ms\", or a number of seconds, found {value}")),
    }
}
