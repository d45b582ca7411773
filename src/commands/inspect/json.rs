//! A call as JSON.

use seffer_proto::{List, Overflow, Value};
use seffer_trace::Call;
use serde_json::{Map, Value as Json, json};

pub(super) fn call(call: &Call) -> Json {
    // Ids are written as text, because many JSON readers round numbers of 64 bits.
    let hex = |id: u64| format!("{id:016x}");
    json!({
        "id": hex(call.id.0),
        "operation": call.operation.method,
        "protocol": call.protocol,
        "status": call.status.map(|status| status.to_string()),
        "unfinished": call.status.is_none(),
        "caller": call.caller,
        "callee": call.operation.component,
        "caller_instance": call.caller_instance,
        "instance": call.instance,
        "start_ns": call.start,
        "end_ns": call.end,
        "waited_ns": call.waited,
        "deadline_ns": call.deadline,
        "parent": call.parent.map(|id| hex(id.0)),
        "trace_id": call.trace_id.map(hex),
        "background": call.background,
        "surplus": call.surplus,
        "weight": call.weight,
        "incomplete": call.incomplete,
        "caller_time_ns": call.caller_time,
        "key_id": call.key_id.map(|id| hex(id.0)),
        "request": value(&call.request),
        "reply": value(&call.reply),
    })
}

fn value(of: &Value) -> Json {
    match of {
        Value::Bool(flag) => json!(flag),
        Value::Int(number) => json!(number),
        Value::Uint(number) => json!(number),
        Value::Float(number) => float(*number),
        Value::Category(name) => json!(name),
        Value::Length(length) => json!({ "len": length }),
        Value::Fingerprinted { length, fingerprint } => {
            json!({ "len": length, "fingerprint": fingerprint.to_string() })
        }
        Value::List(items) => list(items),
        Value::Message(message) => {
            let mut object = json!({ "size": message.size });
            if message.opaque {
                object["opaque"] = true.into();
            }
            if !message.opaque || !message.fields.is_empty() {
                let fields =
                    message.fields.iter().map(|(name, field)| (name.to_string(), value(field)));
                object["fields"] = fields.collect::<Map<_, _>>().into();
            }
            object
        }
        Value::Unset => Json::Null,
    }
}

/// JSON has no infinite numbers, so these are spelled as protobuf spells them.
fn float(number: f64) -> Json {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

fn list(list: &List) -> Json {
    let mut object = json!({ "len": list.len() });
    object["items"] = list.items.iter().map(value).collect();
    if let Some(rest) = &list.overflow {
        object["overflow"] = overflow(rest);
    }
    object
}

fn overflow(rest: &Overflow) -> Json {
    let sums =
        rest.sums.iter().map(|(of, sum)| json!({ "of": of.to_string(), "sum": float(*sum) }));
    let counts = rest
        .counts
        .iter()
        .map(|(of, value, count)| json!({ "of": of.to_string(), "value": value, "count": count }));
    json!({ "len": rest.len, "sums": sums.collect::<Json>(), "counts": counts.collect::<Json>() })
}
