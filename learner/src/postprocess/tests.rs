//! What becomes of hand-written behaviours with aggregates, and of the requests recorded for them.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_model::testing::{self, ask, behaviour, call, load, times, when};
use seffer_model::{Concurrency, Expr, FeatureRange, Frame, Model, Step, Threshold};
use seffer_proto::{List, Message, Value};

use super::*;
use crate::features::Fitter;
use crate::workload::{self, Request};

const REQUESTS: usize = 1500;

/// A request with 1 to 6 parts, whose only `field` is drawn by `draw`.
fn parts(rng: &mut Pcg64, field: &str, mut draw: impl FnMut(&mut Pcg64) -> Value) -> Value {
    let message = |name: &str, value| Value::Message(Message::new(0, vec![(name.into(), value)]));
    let parts = (0..rng.random_range(1..=6)).map(|_| message(field, draw(rng))).collect();
    message("parts", Value::List(List::new(parts)))
}

fn recording(mut draw: impl FnMut(&mut Pcg64) -> Value) -> Vec<Arc<Value>> {
    let mut rng = Pcg64::seed_from_u64(1);
    (0..REQUESTS).map(|_| Arc::new(draw(&mut rng))).collect()
}

/// The model that the last stages of learning make of these steps of `Buy`.
fn published(steps: Vec<Step>, requests: &[Arc<Value>]) -> Model {
    let mut model = testing::model(vec![behaviour("Buy", steps)]);
    let analysis = Analysis::of(&model.schema, model.behaviours.clone());
    let is_buy = |it: &&mut Behaviour| it.operation == testing::operation("Buy");
    let buy = model.behaviours.iter_mut().find(is_buy).unwrap();
    analysis.liveness.prune(buy);
    let requests = requests.iter().map(|value| Request { value: value.clone(), weight: 1.0 });
    let fitter = Fitter::new(String::new(), 1);
    buy.requests = workload::classes(&buy.operation, requests.collect(), &analysis, &fitter);
    analysis.publish(buy, Nan::Absent);
    model
}

/// Checks that the published workload gives `count` the mean that it has in `requests`.
#[track_caller]
fn assert_mean_is_kept(count: &str, requests: &[Arc<Value>]) -> Model {
    let model =
        published(vec![times(count, Concurrency::Sequential, vec![call("A", &[])])], requests);
    let expr: Expr = count.parse().unwrap();
    let values = requests.iter().map(|it| expr.evaluate(&Frame::new(it.clone())).number());
    let recorded = values.sum::<f64>() / requests.len() as f64;
    let predicted = load(&ask(&model, &[]).unwrap(), "A").calls;
    assert!((predicted / recorded - 1.0).abs() < 0.1, "{count}: {predicted}, not {recorded}");
    model
}

#[test]
fn rounded_elements_stay_on_their_side_of_a_threshold() {
    // Rounded to two or three digits, the amounts above the threshold would fall to it.
    let amounts = [20_017, 61_417, 83_291, 100_049];
    let requests =
        recording(|rng| parts(rng, "delta", |rng| Value::Int(amounts[rng.random_range(0..4)])));
    for guard in [
        "max(parts[].delta) > 100000",
        "last(parts[].delta) > 100000",
        "any(parts[].delta > 100000)",
        "min(parts[].delta where parts[].delta > 100000) > 0",
    ] {
        let json = assert_mean_is_kept(&format!("if {guard} then 1 else 0"), &requests).to_json();
        assert!(amounts.iter().all(|amount| !json.contains(&format!("{amount}.0"))), "{json}");
    }
}

#[test]
fn elements_that_come_together_stay_together() {
    let clustered = recording(|rng| {
        let least = if rng.random_bool(0.3) { 31 } else { 1 };
        parts(rng, "delta", |rng| Value::Int(rng.random_range(least..least + 30)))
    });
    for guard in ["max(parts[].delta) > 30", "all(parts[].delta > 30)"] {
        assert_mean_is_kept(&format!("if {guard} then 1 else 0"), &clustered);
    }
    let independent =
        recording(|rng| parts(rng, "found", |rng| Value::Bool(rng.random_bool(0.12))));
    let model = assert_mean_is_kept("if any(parts[].found) then 1 else 0", &independent);
    assert_eq!(model.find("Front/Buy").unwrap().requests.len(), 1);
}

#[test]
fn surrogates_repeat_as_often_as_the_ids_did() {
    for choices in [3, 1000] {
        let requests = recording(|rng| {
            let first = rng.random_range(7_310_000_000..7_320_000_000);
            parts(rng, "id", |rng| Value::Uint(first + rng.random_range(0..choices)))
        });
        let json = assert_mean_is_kept("count_distinct(parts[].id)", &requests).to_json();
        assert!(
            !json
                .split(|c: char| !c.is_ascii_digit())
                .any(|it| it.len() == 10 && it.starts_with("731"))
        );
    }
}

#[test]
fn no_recorded_value_leaks_through_an_aggregate() {
    let expr = |text: &str| text.parse::<Expr>().unwrap();
    let mut guarded = when("max(parts[].delta) > 100000", vec![call("A", &[])]);
    let evidence = &mut guarded.action.formulas_mut().remove(0).evidence;
    for input in ["max(parts[].delta)", "parts[].delta"].map(expr) {
        evidence.ranges.push(FeatureRange { input: input.clone(), min: 30_417.0, max: 199_871.0 });
        evidence.thresholds.push(Threshold { input, below: 99_871.0, above: 100_154.0 });
    }
    evidence.alternatives =
        ["count(parts[].ratio > 61417) > 0", "any(parts[].found)"].map(expr).into();
    let fields = [
        ("ratio", "first(parts[].ratio)"),
        ("delta", "sum(523417 - parts[].delta)"),
        ("id", "last(if parts[].found then 83749271 else 0)"),
    ];
    let requests = recording(|rng| parts(rng, "ratio", |_| Value::Float(47_113.0)));
    let json = published(vec![guarded, call("B", &fields)], &requests).to_json();
    for secret in ["30417", "199871", "99871", "100154", "61417", "523417", "83749271", "47000"] {
        assert!(!json.contains(secret), "{secret} in {json}");
    }
    for kept in ["max(parts[].delta) > 100000", "any(parts[].found)", "first(parts[].ratio)"] {
        assert!(json.contains(kept), "no {kept} in {json}");
    }
}
