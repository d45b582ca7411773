//! A small shop, and short ways to write behaviours for it.

use seffer_proto::{OperationId, Scalar, Schema};
use serde_json::json;

use crate::*;

/// Every method takes and returns an `Order`.
fn schema() -> Schema {
    let field = |number: u32, name: &str, shape, label: &str| json!({"name": name, "number": number, "shape": shape, "label": label});
    let method = json!({"request": "shop.Order", "reply": "shop.Order"});
    serde_json::from_value(json!({
        "methods": {"shop.Front/Buy": method, "shop.Back/A": method, "shop.Back/B": method},
        "messages": {"shop.Order": {"fields": [
            field(1, "n", json!({"int": "int32"}), "single"),
            field(2, "data", json!("bytes"), "single"),
            field(3, "files", json!("bytes"), "repeated"),
            field(4, "kinds", json!({"enum": "shop.Kind"}), "packed"),
            field(5, "found", json!("bool"), "single"),
            field(6, "parts", json!({"message": "shop.Order"}), "repeated"),
            field(7, "gift", json!({"message": "shop.Order"}), "optional"),
        ]}},
        "enums": {"shop.Kind": {"values": [["TEXT", 0], ["IMAGE", 1]]}},
    }))
    .unwrap()
}

pub(crate) fn operation(method: &str) -> OperationId {
    let component = if method == "Buy" { "Front" } else { "Back" };
    OperationId::new(component, format!("shop.{component}/{method}"))
}

/// `Buy` does `steps`; `A` takes a second and finds something one time in four; `B` takes two.
pub(crate) fn shop(mut steps: Vec<Step>) -> Model {
    steps.push(reply(&[]));
    let mut buy = Behaviour::new(operation("Buy"), steps);
    buy.outside_rate = 1.0;
    let a = vec![work("1"), reply(&[("found", "chance 0.25"), ("len(data)", "len(data) / 2")])];
    let [a, b] = [("A", a), ("B", vec![work("2"), reply(&[])])]
        .map(|(method, steps)| Behaviour::new(operation(method), steps));
    let mut behaviours = vec![buy, a, b];
    for behaviour in &mut behaviours {
        behaviour.executions = 10;
    }
    Model::new(schema(), behaviours)
}

/// Reads an expression, `chance 0.25`, or `random 1 2 3` for equally likely values.
pub(crate) fn formula(text: &str) -> Formula {
    if let Some(chance) = text.strip_prefix("chance ") {
        Rule::Chance(chance.parse().unwrap()).into()
    } else if let Some(values) = text.strip_prefix("random ") {
        let values = values.split(' ').map(|value| (Scalar::Number(value.parse().unwrap()), 1.0));
        Rule::Random(Distribution::of(values).unwrap()).into()
    } else {
        text.parse::<Expr>().unwrap().into()
    }
}

pub(crate) fn payload(fields: &[(&str, &str)]) -> Payload {
    let assign =
        |&(target, value)| Assignment::new(parse_variable(target).unwrap(), formula(value));
    Payload::new(fields.iter().map(assign).collect())
}

pub(crate) fn call(method: &str, fields: &[(&str, &str)]) -> Step {
    Action::Call(Call::new(method.to_lowercase(), operation(method), payload(fields))).into()
}

pub(crate) fn work(seconds: &str) -> Step {
    Action::Work { seconds: formula(seconds) }.into()
}

pub(crate) fn bind(name: &str, value: &str) -> Step {
    Action::Let { name: name.into(), value: formula(value) }.into()
}

pub(crate) fn reply(fields: &[(&str, &str)]) -> Step {
    Action::Return { status: formula("\"OK\""), reply: payload(fields) }.into()
}

pub(crate) fn branch(guard: &str, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Action::Branch { guard: formula(guard), then, otherwise }.into()
}

pub(crate) fn times(count: &str, concurrency: Concurrency, body: Vec<Step>) -> Step {
    Action::Loop { index: "i".into(), count: formula(count), concurrency, body }.into()
}

/// Calls `A` until the condition holds.
pub(crate) fn retry(until: &str, at_most: Option<u64>) -> Step {
    let body = vec![call("A", &[])];
    Action::Repeat { index: "i".into(), body, until: formula(until), at_most }.into()
}

pub(crate) fn each(lists: &[&str], body: Vec<Step>) -> Step {
    let lists = lists.iter().map(|list| parse_variable(list).unwrap().path).collect();
    Action::ForEach { index: "i".into(), lists, concurrency: Concurrency::Sequential, body }.into()
}

/// A model with a `let`, a threshold and a chance.
pub(crate) fn upload() -> Model {
    let mut guard = formula("size > 100");
    guard.evidence.thresholds.push(Threshold::new(Expr::named("size"), 90.0, 120.0));
    guard.evidence.ranges.push(FeatureRange::new(Expr::named("size"), 1.0, 500.0));
    let shrink =
        vec![call("A", &[("len(data)", "len(files[])")]), bind("size", "len(a.reply.data)")];
    let store = vec![call("B", &[("n", "7"), ("len(data)", "size")])];
    let mut model = shop(vec![each(
        &["files", "kinds"],
        vec![
            branch("kinds[] == \"TEXT\"", shrink, vec![bind("size", "len(files[])")]),
            Action::Branch { guard, then: store, otherwise: vec![] }.into(),
        ],
    )]);
    let mut request = payload(&[
        ("len(files)", "random 1 2 3"),
        ("len(files[])", "random 50 400"),
        ("len(kinds)", "len(files)"),
        ("kinds[]", "\"TEXT\""),
    ]);
    request.fields[0].value.evidence.rows = 10;
    model.behaviours[2].requests.push(RequestClass::new(1.0, request));
    model
}

/// What `Buy` causes with these settings.
pub(crate) fn ask(model: &Model, settings: &[&str]) -> Result<Prediction, PredictError> {
    model.validate().unwrap();
    let mut question = Question::new(operation("Buy"));
    question.settings = settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    model.predict(&question)
}

pub(crate) fn load(prediction: &Prediction, method: &str) -> Load {
    prediction.operations.get(&operation(method)).copied().unwrap_or_default()
}
