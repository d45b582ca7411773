//! Takes the ranges of a reply's variables from recorded calls, so that a stub's replies are
//! plausible.
//!
//! ```text
//! recorded:  {ids: [7, 9]} → {rows: [{id: 7, stock: 2}, {id: 9, stock: 0}]}, and others like it
//! rules:     len(rows) = len(ids), rows[].id = ids[], rows[].stock is 0 or 2
//! ```

use seffer_model::Expr;
use seffer_proto::route::PATH_FIELD;
use seffer_proto::{Aspect, MethodShape, Scalar, Schema, Segment, Value, Variable};

use super::VariableKind::{ByteLength, Categorical, Identifier, MapKey, Presence, RandomText};
use super::{Range, VariableSpec, defaults};
use crate::http::may_hold_digits;

/// A number with more different values than this takes any value between its least and greatest.
const MAX_CHOICES: usize = 16;

/// A successful call.
pub(crate) struct Exchange {
    pub(crate) request: Value,
    pub(crate) reply: Value,
}

/// What one variable was at one place in a message.
struct Observation<'a> {
    request: &'a Value,
    /// The place's position in each list around it.
    positions: Vec<usize>,
    value: Value,
}

/// A rule for each variable of the reply that the `calls` of a method with these `types` show.
pub(crate) fn rules(
    schema: &Schema,
    types: &MethodShape,
    calls: &[Exchange],
) -> Vec<(Variable, Range)> {
    if calls.is_empty() {
        return Vec::new();
    }
    let sources = defaults::variables(schema, &types.request, &[]);
    let targets = defaults::variables(schema, &types.reply, &[]);
    let rule = |target: &VariableSpec| {
        rule(target, &observations(target, calls, |call| &call.reply), &sources)
    };
    targets.iter().filter_map(rule).collect()
}

/// A rule for the length of each id in the requests of `calls`, which are of the type `request`. A
/// short id is then sent as a number, as it probably was.
pub(crate) fn id_lengths(
    schema: &Schema,
    request: &str,
    calls: &[Exchange],
) -> Vec<(Variable, Range)> {
    let is_id = |spec: &VariableSpec| {
        let is_in_path = spec.variable.path.root().is_some_and(|root| **root == *PATH_FIELD);
        let field = schema.field_at(request, spec.variable.path.segments());
        spec.kind == ByteLength && field.is_some_and(|field| may_hold_digits(field, is_in_path))
    };
    let ids = defaults::variables(schema, request, &[]).into_iter().filter(is_id);
    ids.filter_map(|id| rule(&id, &observations(&id, calls, |call| &call.request), &[])).collect()
}

/// What `target` was in that `side` of the `calls`.
fn observations<'a>(
    target: &VariableSpec,
    calls: &'a [Exchange],
    side: fn(&Exchange) -> &Value,
) -> Vec<Observation<'a>> {
    let mut found = Vec::new();
    for call in calls {
        let request = &call.request;
        let is_read = |value: &Value| value.as_message().is_some_and(|message| !message.opaque);
        let path = target.variable.path.segments();
        side(call).for_each_at(path, &mut Vec::new(), &is_read, &mut |value, positions| {
            let is_no_case = target.kind == Categorical && *value == Value::Category("".into());
            if target.kind == Presence || *value != Value::Unset && !is_no_case {
                let value = match value {
                    Value::Message(_) => Value::Bool(true),
                    Value::List(list) => Value::Uint(list.len()),
                    single => single.clone(),
                };
                found.push(Observation { request, positions: positions.to_vec(), value });
            }
        });
    }
    found
}

fn rule(
    target: &VariableSpec,
    seen: &[Observation],
    sources: &[VariableSpec],
) -> Option<(Variable, Range)> {
    let first = seen.first()?;
    let Variable { path, aspect } = &target.variable;
    let content = Variable::new(path.clone(), Aspect::Value);
    let sources = sources.iter().map(|source| &source.variable);
    let sources = sources.filter(|source| source.path.lists().count() <= first.positions.len());
    let copy_of = |source: Variable| Range::Formula(Expr::Variable(source));

    let is_text = matches!(target.kind, ByteLength | RandomText);
    let is_known = |it: &Observation| !matches!(it.value, Value::Length(_));
    if is_text && seen.iter().any(is_known) {
        let is_copied = |source: &&Variable| seen.iter().all(|it| *it.at(source) == it.value);
        if let Some(source) = sources.clone().find(is_copied) {
            return Some((content, copy_of(Variable::new(source.path.clone(), Aspect::Value))));
        }
    }
    let is_kept_text = is_text && seen.iter().all(|it| matches!(it.value, Value::Category(_)));
    let (variable, aspect) = match (is_kept_text, is_text) {
        (true, _) => (content, Aspect::Value),
        (_, true) => (Variable::new(path.clone(), Aspect::Len), Aspect::Len),
        _ if *aspect == Aspect::Len => (target.variable.clone(), Aspect::Value),
        _ => (target.variable.clone(), *aspect),
    };
    let values: Vec<Scalar> = seen.iter().map(|it| it.value.aspect(aspect)).collect();
    // A constant may equal a field of the request by chance.
    if !is_kept_text && target.kind != Presence && values.iter().any(|value| *value != values[0]) {
        let is_copied = |source: &&Variable| {
            seen.iter()
                .zip(&values)
                .all(|(it, value)| it.at(source).aspect(source.aspect) == *value)
        };
        if let Some(source) = sources.clone().find(is_copied) {
            return Some((variable, copy_of(source.clone())));
        }
    }
    // Where the schema has a number, a trace of HTTP may have only the fingerprint of an id.
    if values.iter().any(Scalar::is_fingerprint) {
        return None;
    }
    // Keys stay distinct, as they are by default, and so do ids unless there are only a few.
    match (target.kind, range_of(values)) {
        (MapKey, _) | (Identifier, Range::Between(..)) => None,
        (_, range) => Some((variable, range)),
    }
}

impl Observation<'_> {
    /// What the request had at the path of `source`, at the same positions in its lists.
    fn at(&self, source: &Variable) -> &Value {
        let position = |list: &[Segment]| {
            self.positions.get(list.iter().filter(|it| **it == Segment::Each).count()).copied()
        };
        self.request.descend(source.path.segments(), 0, &position)
    }
}

fn range_of(mut values: Vec<Scalar>) -> Range {
    values.sort_by(Scalar::total_cmp);
    let counts = values.chunk_by(|a, b| a == b).map(|same| (same[0].clone(), same.len() as f64));
    match &Vec::from_iter(counts)[..] {
        all @ [(Scalar::Number(min), _), .., (Scalar::Number(max), _)]
            if all.len() > MAX_CHOICES =>
        {
            Range::Between(*min, *max)
        }
        all => Range::Choice(all.to_vec()),
    }
}
