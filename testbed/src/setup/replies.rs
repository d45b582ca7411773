//! Reads the `[[stub]]` tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::explore::strategy::Stub;
use crate::inputs::{Lookup, Range};
use seffer_agent::{ConfigError, ConfigText};
use seffer_model::{Expr, Kind};
use seffer_proto::{Aspect, Name, Path, Scalar, Schema, Status, Variable, did_you_mean};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::ranges::{self, Fields};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[stub]] table, in double brackets")]
pub(super) struct StubTable {
    operation: Spanned<String>,
    status: Option<Spanned<Value>>,
    delay: Option<Spanned<Value>>,
    #[serde(default)]
    fields: Fields,
}

/// How one method is answered.
#[derive(Clone)]
pub(crate) struct Replies {
    pub(crate) stub: Stub,
    /// In seconds.
    pub(crate) delay: Option<Range>,
    /// Whether a table gives the reply's fields.
    pub(crate) has_fields: bool,
}

pub(super) fn of_all_methods(
    text: &ConfigText,
    schema: &Arc<Schema>,
    tables: &[StubTable],
) -> Result<Vec<Replies>, ConfigError> {
    let mut by_method = BTreeMap::new();
    for table in tables {
        let blame = |cause| text.error(table.operation.span(), cause);
        let method = super::method(schema, table.operation.get_ref()).map_err(blame)?;
        if let Some(first) = by_method.insert(method.clone(), table) {
            return Err(blame(format!(
                "{} has a stub for {method} too; keep one",
                text.place(first.operation.span())
            )));
        }
    }
    schema
        .methods
        .keys()
        .map(|method| replies(text, schema, method, by_method.get(method).copied()))
        .collect()
}

fn replies(
    text: &ConfigText,
    schema: &Arc<Schema>,
    method: &Name,
    table: Option<&StubTable>,
) -> Result<Replies, ConfigError> {
    let shape = &schema.methods[method];
    let request = |variable: &Variable| Kind::of_variable(schema, &shape.request, variable);
    let read = |value: Option<&Spanned<Value>>,
                range: fn(&Value, Lookup) -> Result<Range, String>| {
        value
            .map(|value| {
                range(value.get_ref(), &request).map_err(|cause| text.error(value.span(), cause))
            })
            .transpose()
    };
    let mut fields = table.map(|table| table.fields.clone()).unwrap_or_default();
    let has_fields = !fields.is_empty();
    // In a dialogue each message gets an answer of its own.
    let length = Expr::read(Path::named("messages"), Aspect::Len).to_string();
    if schema.is_stream(&shape.request) && schema.is_stream(&shape.reply) {
        fields.entry(Spanned::new(0..0, length)).or_insert(Value::Integer(1));
    }
    let reply = ranges::space(text, schema, &shape.reply, &fields, Some(&request))?;
    Ok(Replies {
        stub: Stub::new(
            method.clone(),
            reply,
            read(table.and_then(|table| table.status.as_ref()), status)?,
        ),
        delay: read(table.and_then(|table| table.delay.as_ref()), delay)?,
        has_fields,
    })
}

fn status(value: &Value, request: Lookup) -> Result<Range, String> {
    let range = match value {
        Value::String(text) if text.contains('"') => ranges::formula(text)?,
        Value::Table(table) if !table.contains_key("values") && !table.contains_key("formula") => {
            ranges::weighted(
                table.iter().map(|(name, weight)| (Scalar::Category(name.as_str().into()), weight)),
            )?
        }
        other => ranges::range(other, &ranges::scalar)?,
    };
    let names = match &range {
        Range::Formula(expr) => Kind::Category.check(expr, request).map(|()| outcomes(expr))?,
        Range::Choice(options) if !options.is_empty() => {
            options.iter().map(|(name, _)| Expr::from(name.clone())).collect()
        }
        _ => return Err(
            "give a status such as \"NOT_FOUND\", or weights such as { OK = 9, UNAVAILABLE = 1 }"
                .into(),
        ),
    };
    match names
        .iter()
        .find(|name| !matches!(name, Expr::Category(name) if Status::from_name(name).is_some()))
    {
        Some(name) => {
            let codes: Vec<String> = Status::standard().map(|status| status.to_string()).collect();
            let advice = did_you_mean(
                name.to_string().trim_matches('"'),
                &codes,
                "write OK, NOT_FOUND or the like",
            );
            Err(format!("{name} is no gRPC status; {advice}"))
        }
        None => Ok(range),
    }
}

/// What a formula for a category can come to.
fn outcomes(expr: &Expr) -> Vec<Expr> {
    match expr {
        Expr::If(_, then, otherwise) => [outcomes(then), outcomes(otherwise)].concat(),
        other => vec![other.clone()],
    }
}

fn delay(value: &Value, request: Lookup) -> Result<Range, String> {
    let seconds = |value: &Value| match (value, ranges::scalar(value)?) {
        (_, zero_or_more @ Scalar::Number(0.0..)) => Ok(zero_or_more),
        (Value::String(text), _) if let Ok(time) = humantime::parse_duration(text) => {
            Ok(Scalar::Number(time.as_secs_f64()))
        }
        _ => Err(format!("expected a time such as \"5ms\", or a number of seconds, found {value}")),
    };
    let range = match value {
        Value::String(text) if seconds(value).is_err() => ranges::formula(text)?,
        other => ranges::range(other, &seconds)?,
    };
    match &range {
        Range::Formula(expr) => Kind::Number.check(expr, request)?,
        Range::Between { min, max } if min > max => {
            return Err("the range is empty: `min` is above `max`".into());
        }
        Range::Choice(options)
            if options.first().is_none_or(|(time, _)| Kind::of(time) != Some(Kind::Number)) =>
        {
            return Err(
                "give a time such as \"5ms\", a range of times, or a formula for seconds".into()
            );
        }
        _ => {}
    }
    Ok(range)
}
