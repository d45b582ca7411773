//! Short ways to write models. Every method takes and returns an `Order`.

use seffer_model::*;
use seffer_proto::{OperationId, Path, Scalar, Schema};
use serde_json::{Value, json};

fn schema(methods: impl Iterator<Item = String>) -> Schema {
    let order = json!({"message": "shop.Order"});
    let kind = json!({"enum": "shop.Kind"});
    let fields = [
        ("n", json!({"int": "int32"}), "single"),
        ("data", json!("bytes"), "single"),
        ("files", json!("bytes"), "repeated"),
        ("types", kind.clone(), "packed"),
        ("found", json!("bool"), "single"),
        ("parts", order.clone(), "repeated"),
        ("gift", order.clone(), "optional"),
        ("put", order.clone(), "optional"),
        ("get", json!("text"), "optional"),
        ("kind", kind, "single"),
        ("id", json!({"int": "uint64"}), "single"),
        ("delta", json!({"int": "sint64"}), "single"),
        ("ratio", json!("double"), "single"),
        ("at", json!("timestamp"), "single"),
        ("user", json!("kept_text"), "single"),
        ("ids", json!({"int": "fixed64"}), "packed"),
        ("messages", order, "stream"),
        ("VALUE", json!("bool"), "single"),
    ];
    let field = |(number, (name, shape, label)): (u32, (&str, Value, &str))| {
        let oneof = matches!(name, "put" | "get").then_some("action");
        json!({"name": name, "number": number, "shape": shape, "label": label, "oneof": oneof})
    };
    let types = json!({"request": "shop.Order", "reply": "shop.Order"});
    serde_json::from_value(json!({
        "methods": methods.map(|method| (method, types.clone())).collect::<Value>(),
        "messages": {"shop.Order": {"fields": (1..).zip(fields).map(field).collect::<Value>()}},
        "enums": {"shop.Kind": {"values": [["TEXT", 0], ["IMAGE", 1], ["ODD", -1]]}},
    }))
    .unwrap()
}

/// Parses `Component:pkg.Service/Method`, or the name of a method of the component `Back`.
pub(super) fn operation(name: &str) -> OperationId {
    match name.split_once(':') {
        Some((component, method)) => OperationId::new(component, method),
        None => OperationId::new("Back", format!("shop.Back/{name}")),
    }
}

pub(super) const BUY: &str = "Front:shop.Front/Buy";

/// Makes a behaviour that sends an empty reply after its `steps`.
pub(super) fn behaviour(name: &str, mut steps: Vec<Step>) -> Behaviour {
    steps.push(reply(&[]));
    Behaviour::new(operation(name), steps)
}

/// Makes a [`behaviour`] that is called from outside once a second.
pub(super) fn entry(name: &str, request: &[(&str, &str)], steps: Vec<Step>) -> Behaviour {
    let mut entry = behaviour(name, steps);
    (entry.outside_rate, entry.requests) = (1.0, vec![RequestClass::new(1.0, payload(request))]);
    entry
}

/// Each operation that is called but has no behaviour gets one that works for a second.
pub(super) fn model(mut behaviours: Vec<Behaviour>) -> Model {
    let calls = behaviours.iter().flat_map(Behaviour::calls);
    for callee in calls.map(|call| call.operation.clone()).collect::<Vec<_>>() {
        if behaviours.iter().all(|known| known.operation != callee) {
            behaviours.push(Behaviour::new(callee, vec![work("1"), reply(&[])]));
        }
    }
    Model::new(schema(behaviours.iter().map(|b| b.operation.method.to_string())), behaviours)
}

/// Parses an expression, `chance E`, `one of A B …`, `E times A B …` or `mostly E else A B …`.
pub(super) fn formula(text: &str) -> Formula {
    let values = |text: &str| {
        let value = |word| (serde_json::from_str::<Scalar>(word).unwrap(), 1.0);
        Distribution::of(text.split(' ').map(value)).unwrap()
    };
    let expr = |text: &str| text.parse::<Expr>().unwrap();
    Formula::from(if let Some(chance) = text.strip_prefix("chance ") {
        Rule::Chance(expr(chance))
    } else if let Some(outcomes) = text.strip_prefix("one of ") {
        Rule::Random(values(outcomes))
    } else if let Some((typical, ratio)) = text.split_once(" times ") {
        Rule::Noisy { typical: expr(typical), ratio: values(ratio) }
    } else if let Some((usually, rest)) =
        text.strip_prefix("mostly ").and_then(|t| t.split_once(" else "))
    {
        Rule::Mostly { usually: expr(usually), share: 0.75, otherwise: values(rest) }
    } else {
        Rule::Exact(expr(text))
    })
}

/// The target `other` stands for the other bytes.
pub(super) fn payload(fields: &[(&str, &str)]) -> Payload {
    let mut payload = Payload::default();
    for &(target, value) in fields {
        match target {
            "other" => payload.other_bytes = Some(formula(value)),
            _ => payload
                .fields
                .push(Assignment::new(parse_variable(target).unwrap(), formula(value))),
        }
    }
    payload
}

fn path(text: &str) -> Path {
    parse_variable(text).unwrap().path
}

/// Makes a call site that is named after its method, in lower case.
pub(super) fn call(name: &str, fields: &[(&str, &str)]) -> Step {
    let callee = operation(name);
    Action::Call(Call::new(callee.short_method().to_lowercase(), callee, payload(fields))).into()
}

pub(super) fn work(seconds: &str) -> Step {
    Action::Work { seconds: formula(seconds) }.into()
}

pub(super) fn bind(name: &str, value: &str) -> Step {
    Action::Let { name: name.into(), value: formula(value) }.into()
}

pub(super) fn end(status: &str, fields: &[(&str, &str)]) -> Step {
    Action::Return { status: formula(status), reply: payload(fields) }.into()
}

pub(super) fn reply(fields: &[(&str, &str)]) -> Step {
    end("\"OK\"", fields)
}

pub(super) fn branch(guard: &str, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Action::Branch { guard: formula(guard), then, otherwise }.into()
}

pub(super) fn when(guard: &str, then: Vec<Step>) -> Step {
    branch(guard, then, Vec::new())
}

pub(super) fn times(count: &str, concurrency: Concurrency, body: Vec<Step>) -> Step {
    Action::Loop { index: "i".into(), count: formula(count), concurrency, body }.into()
}

pub(super) fn each(lists: &[&str], concurrency: Concurrency, body: Vec<Step>) -> Step {
    let lists = lists.iter().copied().map(path).collect();
    Action::ForEach { index: "i".into(), lists, concurrency, body }.into()
}

pub(super) fn batches(list: &str, size: u64, concurrency: Concurrency, body: Vec<Step>) -> Step {
    Action::ForEachBatch { batch: "batch".into(), list: path(list), size, concurrency, body }.into()
}

pub(super) fn repeat(body: Vec<Step>, until: &str, at_most: Option<u64>) -> Step {
    Action::Repeat { index: "i".into(), body, until: formula(until), at_most }.into()
}

pub(super) fn fork(joined: Vec<Vec<Step>>, detached: Vec<Vec<Step>>) -> Step {
    Action::Fork { joined, detached }.into()
}
