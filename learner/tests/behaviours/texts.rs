//! Services that copy, compare and count strings, of which a recording has only fingerprints.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_learner::{Learner, splitmix64};
use seffer_model::{Detail, Model, Question};
use seffer_proto::{Fingerprint, JsonEncoder, Schema, Value};
use seffer_trace::{Call, CallId, Recording};
use serde_json::{Value as Json, json};

use crate::rig::{calls, entry, model_of, operation, predict_with};

/// The method, the request and the reply of each call that a service makes.
type Calls = Vec<(&'static str, Json, Json)>;
type Draw = fn(&mut Pcg64) -> Json;
type Service = fn(&Json, &mut Pcg64) -> Calls;

fn schema() -> Schema {
    let int = json!({"int": "int64"});
    let fields = [
        ("sku", json!("text"), "single"),
        ("from", json!("text"), "single"),
        ("to", json!("text"), "single"),
        ("n", int.clone(), "single"),
        ("author", int.clone(), "single"),
        ("id", int, "single"),
        ("items", json!({"message": "t.M"}), "repeated"),
    ];
    let fields = fields.iter().zip(1..).map(|((name, shape, label), number)| {
        json!({"name": name, "number": number, "shape": shape, "label": label})
    });
    let types = json!({"request": "t.M", "reply": "t.M"});
    serde_json::from_value(json!({
        "methods": {"t.Front/Run": types, "t.S/A": types, "t.S/B": types},
        "messages": {"t.M": {"fields": Vec::from_iter(fields)}},
        "enums": {},
    }))
    .unwrap()
}

fn rekey(value: &mut Value, key: u64) {
    match value {
        Value::Fingerprinted { fingerprint, .. } => {
            *fingerprint = Fingerprint::new(splitmix64(key, fingerprint.get()));
        }
        Value::Message(message) => message.fields.iter_mut().for_each(|(_, it)| rekey(it, key)),
        Value::List(list) => list.items.iter_mut().for_each(|item| rekey(item, key)),
        _ => {}
    }
}

fn record(key: u64, draw: Draw, service: Service) -> Recording {
    const TICK: u64 = 1_000_000;
    let schema = schema();
    let encoder = JsonEncoder::new(&schema, "t.M").unwrap();
    let value = |json: &Json| {
        let mut value = encoder.characterise(&json.to_string()).unwrap();
        rekey(&mut value, key);
        value
    };
    let rng = &mut Pcg64::seed_from_u64(7);
    let mut calls: Vec<Call> = Vec::new();
    for _ in 0..250 {
        let request = draw(rng);
        let made = service(&request, rng);
        let (id, start) = (CallId(calls.len() as u64), calls.len() as u64 * 4 * TICK);
        let end = start + (2 * made.len() as u64 + 1) * TICK;
        let served = Call::new(id, operation("Run"), start, end);
        calls.push(Call { request: value(&request), reply: value(&json!({})), ..served });
        for ((method, request, reply), nth) in made.iter().zip(1..) {
            let end = start + 2 * nth * TICK;
            calls.push(Call {
                caller: Some("Front".into()),
                parent: Some(id),
                request: value(request),
                reply: value(reply),
                ..Call::new(CallId(id.0 + nth), operation(method), end - TICK, end)
            });
        }
    }
    Recording { schema: schema.clone(), calls, ..Recording::default() }
}

/// The model of a service, after checking that another key gives the same one.
#[track_caller]
fn learn(draw: Draw, service: Service) -> Model {
    let [model, other] = [1, 2].map(|key| model_of(record(key, draw, service)));
    assert!(model.to_json() == other.to_json(), "{}", model.show(Detail::All));
    model
}

fn shown(model: &Model) -> String {
    model.show_behaviour(entry(model), Detail::Outline)
}

#[track_caller]
fn assert_shows(model: &Model, expected: &str) {
    assert!(shown(model).contains(expected), "{}", shown(model));
}

fn calls_for(model: &Model, request: &Json, method: &str) -> f64 {
    let encoder = JsonEncoder::new(&model.schema, "t.M").unwrap();
    let request = encoder.characterise(&request.to_string()).unwrap();
    calls(&model.predict(&Question::new(operation("Run")).with_request(request)).unwrap(), method)
}

/// Checks that the recorded mix makes as many calls of `method` as the recording has.
#[track_caller]
fn assert_mix_agrees(model: &Model, method: &str) {
    let recorded = entry(model).mean_calls.iter().find(|(it, _)| *it == operation(method));
    let (recorded, predicted) = (recorded.unwrap().1, calls(&predict_with(model, &[]), method));
    assert!(
        (predicted / recorded - 1.0).abs() < 0.03,
        "{predicted}, not {recorded}\n{}",
        shown(model)
    );
}

fn word(rng: &mut Pcg64) -> Json {
    let length = rng.random_range(6..=9);
    Json::from((0..length).map(|_| rng.random_range('a'..='z')).collect::<String>())
}

fn items(request: &Json) -> &[Json] {
    request["items"].as_array().unwrap()
}

/// Up to `most` items, whose `field` has one of a few values that no other request has.
fn repeating(rng: &mut Pcg64, most: usize, field: &str, value: Draw) -> Json {
    let pool: Vec<Json> = (0..rng.random_range(1..=most)).map(|_| value(rng)).collect();
    let length = rng.random_range(0..=most);
    json!({"items": Vec::from_iter((0..length).map(|_| json!({field: pool.choose(rng)})))})
}

fn once_for_each_distinct(request: &Json, _: &mut Pcg64) -> Calls {
    let distinct: BTreeSet<String> = items(request).iter().map(Json::to_string).collect();
    vec![("A", json!({}), json!({})); distinct.len()]
}

fn copying() -> Model {
    learn(
        |rng| repeating(rng, 6, "sku", word),
        |request, rng| {
            let call = |item: &Json| {
                (
                    "A",
                    json!({"sku": item["sku"], "to": word(rng).as_str().unwrap()[..6]}),
                    json!({}),
                )
            };
            items(request).iter().map(call).collect()
        },
    )
}

#[test]
fn a_copied_string_is_shown_once_and_any_other_is_not_missed() {
    let model = copying();
    assert_shows(&model, "S/A(sku = items[].sku)\n");
    assert_shows(&model, "all explained");
}

#[test]
fn a_chosen_string_is_a_copy_too() {
    let model = learn(
        |rng| json!({"from": word(rng), "to": word(rng), "n": rng.random_range(0..10)}),
        |request, _| {
            let source = if request["n"].as_i64() > Some(4) { "from" } else { "to" };
            vec![("A", json!({"sku": request[source]}), json!({}))]
        },
    );
    let text = shown(&model);
    assert!(text.contains("all explained") && !text.contains("len("), "{text}");
    assert!(text.contains("from") && text.contains("to"), "{text}");
}

#[test]
fn two_strings_are_compared() {
    let model = learn(
        |rng| {
            let from = word(rng);
            json!({"to": if rng.random_bool(0.3) { from.clone() } else { word(rng) }, "from": from})
        },
        |request, _| {
            let method = if request["from"] == request["to"] { "A" } else { "B" };
            vec![(method, json!({}), json!({}))]
        },
    );
    assert!(
        ["from == to", "from != to"].iter().any(|it| shown(&model).contains(it)),
        "{}",
        shown(&model)
    );
    assert_eq!(calls_for(&model, &json!({"from": "ab", "to": "ab"}), "A"), 1.0);
    assert_eq!(calls_for(&model, &json!({"from": "ab", "to": "ba"}), "A"), 0.0);
    assert_mix_agrees(&model, "A");
}

#[test]
fn distinct_strings_are_counted() {
    let model = learn(|rng| repeating(rng, 10, "sku", word), once_for_each_distinct);
    let request = json!({"items": (["a", "b", "a", "c", "b"].map(|sku| json!({"sku": sku})))});
    assert_eq!(calls_for(&model, &request, "A"), 3.0, "{}", shown(&model));
    assert_mix_agrees(&model, "A");
}

#[test]
fn a_trace_under_another_key_is_checked() {
    let draw: Draw = |rng| repeating(rng, 10, "sku", word);
    let deduplicating: Service = |request, rng| {
        [vec![("B", request.clone(), json!({}))], once_for_each_distinct(request, rng)].concat()
    };
    let model = model_of(record(1, draw, deduplicating));
    let changes = |service| {
        let mut learner = Learner::new(1);
        learner.add(record(2, draw, service));
        let operations = learner.check(&model, |_, _| {}).unwrap().operations;
        operations.iter().map(|operation| operation.changes.len()).sum::<usize>()
    };
    assert_eq!(changes(deduplicating), 0);
    let for_all: Service = |request, _| {
        let each = vec![("A", json!({}), json!({})); items(request).len()];
        [vec![("B", request.clone(), json!({}))], each].concat()
    };
    assert!(changes(for_all) > 0);
}

#[test]
fn the_recorded_mix_repeats_numbers_as_often_as_the_recording() {
    let draws: [Draw; 3] = [
        |rng| repeating(rng, 10, "author", |rng| rng.random_range(1..1_i64 << 40).into()),
        |rng| repeating(rng, 10, "id", |rng| rng.random_range(1..i64::MAX).into()),
        |rng| repeating(rng, 10, "n", |rng| rng.random_range(1..20).into()),
    ];
    for draw in draws {
        assert_mix_agrees(&model_of(record(1, draw, once_for_each_distinct)), "A");
    }
}

#[test]
fn a_pool_may_be_far_larger_than_the_model_lists() {
    let draw: Draw = |rng| repeating(rng, 10, "sku", word);
    let mut model = model_of(record(1, draw, once_for_each_distinct));
    let behaviour = model.behaviours.iter_mut().find(|it| it.operation == operation("Run"));
    let fields = behaviour.unwrap().requests.iter_mut().flat_map(|it| &mut it.request.fields);
    fields.filter_map(|field| field.pool.as_mut()).for_each(|size| *size = 1e9);
    assert_eq!(calls(&predict_with(&model, &["len(items)=600"]), "A").round(), 600.0);
}

#[test]
fn strings_repeat_in_a_reply_too() {
    let model = learn(
        |_| json!({}),
        |_, rng| {
            let found = repeating(rng, 10, "sku", word);
            [vec![("B", json!({}), found.clone())], once_for_each_distinct(&found, rng)].concat()
        },
    );
    assert_mix_agrees(&model, "A");
    let warnings = predict_with(&model, &[]).warnings;
    assert!(warnings.iter().any(|it| it.contains("in its reply is not known")), "{warnings:?}");
}

#[test]
fn the_string_that_decides_a_branch_is_named_in_a_hint() {
    let draw: Draw = |rng| {
        let [sku, to] =
            [["USD", "EUR", "JPY"], ["red", "tan", "sky"]].map(|all| *all.choose(rng).unwrap());
        json!({"sku": sku, "to": to, "from": word(rng)})
    };
    let model = learn(draw, |request, _| {
        vec![(if request["sku"] == "USD" { "A" } else { "B" }, json!({}), json!({}))]
    });
    assert_eq!(entry(&model).unkept_text, ["t.M.sku".into()]);
    assert_shows(&model, "hint: the text of t.M.sku decides a step; add it to `keep_text`");

    let model = learn(draw, |_, rng| {
        vec![(if rng.random_bool(0.3) { "A" } else { "B" }, json!({}), json!({}))]
    });
    assert_eq!(entry(&model).unkept_text, []);
}

#[test]
fn an_edited_model_may_ask_nothing_of_a_string_but_equality() {
    let json = copying().to_json();
    let edited = |from: &str, to: &str| {
        let [from, to] = [from, to].map(|formula| format!(r#""exact": "{formula}""#));
        assert!(json.contains(&from), "{json}");
        Model::from_json(&json.replace(&from, &to)).map(drop).map_err(|error| error.to_string())
    };
    let length = |formula| edited("len(items[].sku)", formula);
    assert_eq!(length("if from == to then count_distinct(items[].sku) else 0"), Ok(()));
    assert_eq!(edited("items[].sku", "if n > 1 then from else first(items[].to)"), Ok(()));
    for misuse in [
        "from",
        "from % 4",
        "from - to",
        "max(items[].sku)",
        "if from < to then 1 else 2",
        "if from == 17 then 1 else 2",
        "if from == n then 1 else 2",
    ] {
        assert!(length(misuse).is_err_and(|error| error.contains("text is not kept")), "{misuse}");
    }
    assert!(edited("items[].sku", "n").is_err_and(|error| error.contains("only be a copy")));
}
