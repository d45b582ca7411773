//! Short ways to write models in tests. Every method takes and returns an `Order`.

#![allow(missing_docs, reason = "most helpers are named after the step that they make")]

use seffer_proto::{OperationId, Path, Scalar, Schema};
use serde_json::{Value, json};

use crate::*;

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

/// Parses `Component:pkg.Service/Method`, `Buy` of `Front`, or any other method of `Back`.
pub fn operation(name: &str) -> OperationId {
    match name.split_once(':') {
        Some((component, method)) => OperationId::new(component, method),
        None if name == "Buy" => OperationId::new("Front", "shop.Front/Buy"),
        None => OperationId::new("Back", format!("shop.Back/{name}")),
    }
}

/// Makes a behaviour that sends an empty reply after its `steps`.
pub fn behaviour(name: &str, mut steps: Vec<Step>) -> Behaviour {
    steps.push(reply(&[]));
    Behaviour::new(operation(name), steps)
}

/// Makes a [`behaviour`] that is called from outside once a second.
pub fn entry(name: &str, request: &[(&str, &str)], steps: Vec<Step>) -> Behaviour {
    let requests = vec![RequestClass::new(1.0, payload(request))];
    Behaviour { outside_rate: 1.0, requests, ..behaviour(name, steps) }
}

pub fn buy(request: &[(&str, &str)], steps: Vec<Step>) -> Behaviour {
    entry("Buy", request, steps)
}

/// Each operation that is called but has no behaviour gets one that works for a second.
pub fn model(mut behaviours: Vec<Behaviour>) -> Model {
    let calls = behaviours.iter().flat_map(Behaviour::calls);
    for callee in calls.map(|call| call.operation.clone()).collect::<Vec<_>>() {
        if behaviours.iter().all(|known| known.operation != callee) {
            behaviours.push(Behaviour::new(callee, vec![work("1"), reply(&[])]));
        }
    }
    Model::new(schema(behaviours.iter().map(|b| b.operation.method.to_string())), behaviours)
}

/// Parses an expression, `chance E`, `one of A B …`, `E times A B …` or `mostly E else A B …`.
pub fn formula(text: &str) -> Formula {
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
pub fn payload(fields: &[(&str, &str)]) -> Payload {
    let mut payload = Payload::default();
    for &(target, value) in fields {
        if target == "other" {
            payload.other_bytes = Some(formula(value));
        } else {
            payload.fields.push(Assignment::new(parse_variable(target).unwrap(), formula(value)));
        }
    }
    payload
}

fn path(text: &str) -> Path {
    parse_variable(text).unwrap().path
}

/// Makes a call site that is named after its method, in lower case.
pub fn call(name: &str, fields: &[(&str, &str)]) -> Step {
    let callee = operation(name);
    Action::Call(Call::new(callee.short_method().to_lowercase(), callee, payload(fields))).into()
}

/// Makes a call that sends `size` bytes of `data`.
pub fn send(name: &str, size: &str) -> Step {
    call(name, &[("len(data)", size)])
}

pub fn work(seconds: &str) -> Step {
    Action::Work { seconds: formula(seconds) }.into()
}

pub fn bind(name: &str, value: &str) -> Step {
    Action::Let { name: name.into(), value: formula(value) }.into()
}

pub fn end(status: &str, fields: &[(&str, &str)]) -> Step {
    Action::Return { status: formula(status), reply: payload(fields) }.into()
}

pub fn reply(fields: &[(&str, &str)]) -> Step {
    end("\"OK\"", fields)
}

pub fn branch(guard: &str, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Action::Branch { guard: formula(guard), then, otherwise }.into()
}

pub fn when(guard: &str, then: Vec<Step>) -> Step {
    branch(guard, then, Vec::new())
}

pub fn update(name: &str, value: &str) -> Step {
    Action::Update { name: name.into(), value: formula(value) }.into()
}

/// Parses clauses such as `["files, types", "where len(files[]) > 9", "descending n", "first 2"]`.
pub fn list(clauses: &[&str]) -> ListExpr {
    let mut list = ListExpr::all(clauses[0].split(", ").map(path).collect());
    for clause in &clauses[1..] {
        let (word, text) = clause.split_once(' ').unwrap();
        match word {
            "where" => list.filter = Some(formula(text)),
            "distinct" => list.distinct = Some(formula(text)),
            "first" => list.first = Some(formula(text)),
            _ => list.sort = Some(Sort { key: formula(text), descending: word == "descending" }),
        }
    }
    list
}

pub fn bind_list(name: &str, clauses: &[&str]) -> Step {
    Action::List { name: name.into(), value: Box::new(list(clauses)) }.into()
}

pub fn break_if(guard: &str) -> Step {
    when(guard, vec![Action::Break {}.into()])
}

pub fn times(count: &str, concurrency: Concurrency, body: Vec<Step>) -> Step {
    Loop::new("i", Domain::Count(formula(count)), concurrency, body).into()
}

pub fn each(lists: &[&str], body: Vec<Step>) -> Step {
    each_with(lists, Concurrency::Sequential, body)
}

pub fn each_with(lists: &[&str], concurrency: Concurrency, body: Vec<Step>) -> Step {
    Loop::new("i", Domain::Elements(list(&[&lists.join(", ")])), concurrency, body).into()
}

pub fn each_of(clauses: &[&str], body: Vec<Step>) -> Step {
    Loop::new("i", Domain::Elements(list(clauses)), Concurrency::Sequential, body).into()
}

/// A loop over parts, each of which is called `batch`.
pub fn parts(
    clauses: &[&str],
    partition: Partition,
    concurrency: Concurrency,
    body: Vec<Step>,
) -> Step {
    let parts = Parts { name: "batch".into(), of: list(clauses), partition };
    Loop::new("b", Domain::Parts(parts), concurrency, body).into()
}

pub fn batches(list: &str, size: u64, concurrency: Concurrency, body: Vec<Step>) -> Step {
    parts(&[list], Partition::batches_of(Expr::Number(size as f64).into()), concurrency, body)
}

pub fn up_to(weight: &str, limit: &str, overshoots: bool) -> Partition {
    let total = TotalLimit { weight: formula(weight), limit: formula(limit), overshoots };
    Partition::Batches { size: None, total: Some(Box::new(total)) }
}

pub fn repeat(body: Vec<Step>, until: &str, at_most: Option<u64>) -> Step {
    let domain = Domain::Until { condition: formula(until), at_most };
    Loop::new("i", domain, Concurrency::Sequential, body).into()
}

/// Makes a loop keep the replies of `call` as the list `name`.
pub fn keeping(mut step: Step, name: &str, call: &str) -> Step {
    let Action::Loop(repeated) = &mut step.action else { panic!("only a loop keeps replies") };
    repeated.replies.push(Replies { name: name.into(), of: call.into() });
    step
}

pub fn fork(joined: Vec<Vec<Step>>, detached: Vec<Vec<Step>>) -> Step {
    Action::Fork { joined, detached }.into()
}

/// `Buy` does `steps`; `A` takes a second and finds something one time in four; `B` takes two.
pub fn shop(steps: Vec<Step>) -> Model {
    let buy = Behaviour { outside_rate: 1.0, ..behaviour("Buy", steps) };
    let a = vec![work("1"), reply(&[("found", "chance 0.25"), ("len(data)", "len(data) / 2")])];
    let behaviours = [buy, Behaviour::new(operation("A"), a), behaviour("B", vec![work("2")])];
    model(behaviours.map(|behaviour| Behaviour { executions: 10, ..behaviour }).into())
}

/// A model with a `let`, a threshold and a chance.
pub fn upload() -> Model {
    let mut guard = formula("size > 100");
    let input = Expr::named("size");
    guard.evidence.thresholds.push(Threshold { input: input.clone(), below: 90.0, above: 120.0 });
    guard.evidence.ranges.push(FeatureRange { input, min: 1.0, max: 500.0 });
    let shrink = vec![send("A", "len(files[])"), bind("size", "len(a.reply.data)")];
    let store = vec![call("B", &[("n", "7"), ("len(data)", "size")])];
    let body = vec![
        branch("types[] == \"TEXT\"", shrink, vec![bind("size", "len(files[])")]),
        Action::Branch { guard, then: store, otherwise: vec![] }.into(),
    ];
    let mut model = shop(vec![each(&["files", "types"], body)]);
    let mut request = payload(&[
        ("len(files)", "one of 1 2 3"),
        ("len(files[])", "one of 50 400"),
        ("len(types)", "len(files)"),
        ("types[]", "\"TEXT\""),
    ]);
    request.fields[0].value.evidence.rows = 10;
    model.behaviours[2].requests.push(RequestClass::new(1.0, request));
    model
}

/// What `Buy` causes with these settings.
pub fn ask(model: &Model, settings: &[&str]) -> Result<Prediction, PredictError> {
    model.validate().unwrap();
    let mut question = Question::new(operation("Buy"));
    question.settings = settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    model.predict(&question)
}

pub fn load(prediction: &Prediction, method: &str) -> Load {
    prediction.operations.get(&operation(method)).copied().unwrap_or_default()
}
