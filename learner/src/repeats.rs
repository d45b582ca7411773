//! Counts the calls that repeat an earlier call of the same execution.
//!
//! A call repeats another if their requests are known to be equal, and both got the same reply. So
//! neither a retry nor a poll that sees a change counts, and nor does a call that is known only by
//! its span.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use seffer_model::RepeatedCalls;
use seffer_proto::{Name, OperationId, Schema, Shape, Value};

use crate::execution::{Execution, RecordedCall};

/// Repeats are reported if this share of the executions has any. Fewer may be chance.
const MIN_SHARE: f64 = 0.05;
/// These characters stand for a value in the name of a route or a statement.
const PLACEHOLDERS: [char; 4] = ['?', '*', '{', '<'];
/// The fields in which the replies of HTTP, SQL and Redis have their content.
const CONTENT_FIELDS: [&str; 4] = ["body", "rows", "value", "elements"];

pub(crate) fn repeated_calls(schema: &Schema, executions: &[Execution]) -> Vec<RepeatedCalls> {
    let total: f64 = executions.iter().map(|execution| execution.weight).sum();
    let mut sums: BTreeMap<&OperationId, (f64, f64)> = BTreeMap::new();
    for execution in executions {
        for (callee, repeats) in repeats_in(schema, execution) {
            let (calls, affected) = sums.entry(callee).or_default();
            *calls += execution.weight * repeats;
            *affected += execution.weight;
        }
    }
    let mean = |sum: f64| (sum / total * 1e6).round() / 1e6;
    let all = sums.into_iter().map(|(callee, (calls, affected))| RepeatedCalls {
        callee: callee.clone(),
        calls: mean(calls),
        executions: mean(affected),
    });
    all.filter(|repeats| repeats.executions >= MIN_SHARE).collect()
}

fn repeats_in<'a>(schema: &Schema, execution: &'a Execution) -> BTreeMap<&'a OperationId, f64> {
    let mut repeats = BTreeMap::new();
    // The latest call with each request.
    let mut latest: HashMap<(&OperationId, u64), &RecordedCall> = HashMap::new();
    for call in execution.children.iter().filter(|call| !call.failed()) {
        let mut hasher = DefaultHasher::new();
        hash(&call.request, &mut hasher);
        if let Some(earlier) = latest.insert((&call.operation, hasher.finish()), call)
            && (&earlier.request, &earlier.reply) == (&call.request, &call.reply)
            && is_known_in_full(schema, call)
        {
            *repeats.entry(&call.operation).or_default() += 1.0;
        }
    }
    repeats
}

fn hash(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Unset => {}
        Value::Bool(flag) => flag.hash(hasher),
        Value::Int(number) => number.hash(hasher),
        Value::Uint(number) | Value::Length(number) => number.hash(hasher),
        Value::Float(number) => number.to_bits().hash(hasher),
        Value::Category(name) => name.hash(hasher),
        Value::Fingerprinted { fingerprint, .. } => fingerprint.hash(hasher),
        Value::Message(message) => message.fields.iter().for_each(|(_, field)| hash(field, hasher)),
        Value::List(list) => list.items.iter().for_each(|item| hash(item, hasher)),
    }
}

/// Whether equal characterisations of this call's request mean equal requests.
fn is_known_in_full(schema: &Schema, call: &RecordedCall) -> bool {
    let Some(types) = schema.methods.get(&call.operation.method) else { return false };
    if !is_complete(schema, &types.request, &call.request) {
        return false;
    } else if schema.explains_size(&types.request) {
        return true;
    }
    // A span has a few attributes at most. Only a tap sees the content of a reply.
    let content = |name: &&str| call.reply.as_message()?.field(name);
    let was_read = CONTENT_FIELDS.iter().filter_map(content).any(has_values);
    was_read && (has_values(&call.request) || !call.operation.short_method().contains(PLACEHOLDERS))
}

/// Whether nothing of `message`, which has the type `name`, was left out or is known by size alone.
fn is_complete(schema: &Schema, name: &Name, message: &Value) -> bool {
    let (Some(shape), Some(message)) = (schema.messages.get(name), message.as_message()) else {
        return *message == Value::Unset;
    };
    let is_value_complete = |shape: &Shape, value: &Value| match (shape, value) {
        (Shape::Message(inner), _) => is_complete(schema, inner, value),
        (_, Value::Length(length)) => *length == 0,
        _ => true,
    };
    !message.opaque
        && shape.fields.iter().all(|field| match message.field(&field.name) {
            _ if field.dropped => false,
            Some(Value::List(list)) => {
                list.overflow.is_none()
                    && list.items.iter().all(|it| is_value_complete(&field.shape, it))
            }
            value => value.is_none_or(|value| is_value_complete(&field.shape, value)),
        })
}

fn has_values(value: &Value) -> bool {
    match value {
        Value::Message(message) => message.fields.iter().any(|(_, field)| has_values(field)),
        Value::List(list) => list.items.iter().any(has_values),
        leaf => *leaf != Value::Unset,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use seffer_model::testing::{behaviour, model, operation};
    use seffer_proto::{Fingerprint, Message, Status};

    use super::*;

    /// A request's `data`, the reply's `n`, and the status.
    type Exchange = (Value, i64, Status);

    fn text(content: u64) -> Value {
        Value::Fingerprinted { length: 8, fingerprint: Fingerprint::new(content) }
    }

    fn repeats(schema: &Schema, exchanges: &[Exchange]) -> f64 {
        let message = |name: &str, value| {
            Arc::new(Value::Message(Message::new(10, vec![(name.into(), value)])))
        };
        let call = |(data, n, status): &Exchange| RecordedCall {
            number: 0,
            operation: operation("Get"),
            request: message("data", data.clone()),
            reply: message("n", Value::Int(*n)),
            status: *status,
            start: 0,
            end: 0,
            transit: 0,
        };
        let children = exchanges.iter().map(call).collect();
        let execution = Execution { number: 0, weight: 1.0, call: call(&exchanges[0]), children };
        repeated_calls(schema, &[execution]).iter().map(|repeats| repeats.calls).sum()
    }

    #[test]
    fn only_a_known_request_with_the_same_reply_is_a_repeat() {
        let mut schema = model(vec![behaviour("Get", vec![])]).schema;
        let ok = |data, n| (data, n, Status::OK);
        let same = [ok(text(1), 5), ok(text(2), 5), ok(text(1), 5), ok(text(1), 5)];
        assert_eq!(repeats(&schema, &same), 2.0);
        let polled = [ok(text(1), 5), ok(text(1), 6)];
        let retried = [(text(1), 5, Status::UNAVAILABLE), ok(text(1), 5)];
        let unknown = [ok(Value::Length(999), 5), ok(Value::Length(999), 5)];
        for exchanges in [polled, retried, unknown] {
            assert_eq!(repeats(&schema, &exchanges), 0.0);
        }
        schema.messages.values_mut().for_each(|shape| shape.attributes = true);
        assert_eq!(repeats(&schema, &same), 0.0, "a span shows too little");
    }
}
