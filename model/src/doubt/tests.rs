use seffer_proto::Scalar;

use crate::testing::*;
use crate::*;

/// `model` as if each of its formulas had been learned.
fn learned(mut model: Model) -> Model {
    for behaviour in &mut model.behaviours {
        behaviour.visit_mut(&mut |step| {
            for formula in step.action.formulas_mut() {
                formula.evidence.rows = 100;
            }
        });
    }
    model
}

fn warnings(model: &Model, settings: &[&str]) -> Vec<String> {
    ask(model, settings).unwrap().warnings
}

#[test]
fn an_unexplained_step_affects_only_the_requests_that_reach_it() {
    let by_chance = when("chance 0.5", vec![call("B", &[])]);
    let model = learned(shop(vec![branch("n > 5", vec![by_chance], vec![call("A", &[])])]));
    assert_eq!(warnings(&model, &["n=1"]), [""; 0]);
    assert_eq!(warnings(&model, &["n=9", "chance(b)=1"]), [""; 0]);
    let [warning] = &warnings(&model, &["n=9"])[..] else { panic!() };
    assert!(warning.starts_with("shop.Front/Buy: `if chance(0.5)` is not fully explained"));
}

#[test]
fn a_random_reply_is_a_doubt_only_where_a_decision_reads_it() {
    let guarded = when("a.reply.found", vec![call("B", &[])]);
    let model = learned(shop(vec![call("A", &[]), guarded]));
    assert!(warnings(&model, &[])[0].starts_with("shop.Back/A: `found` in its reply"));
    assert_eq!(warnings(&model, &["a.reply.found=true"]), [""; 0]);
    assert_eq!(warnings(&learned(shop(vec![call("A", &[])])), &[]), [""; 0]);
}

#[test]
fn an_approximate_argument_is_a_doubt_near_a_guard_further_down() {
    let ratio = Distribution::of([0.9, 1.1].map(|ratio| (Scalar::Number(ratio), 1.0))).unwrap();
    let mut sent = send("A", "n");
    sent.action.formulas_mut()[0].rule = Rule::Noisy { typical: Expr::named("n"), ratio };
    // `A` replies with half of what it was sent.
    let guard = when("len(a.reply.data) > 500", vec![call("B", &[])]);
    let model = learned(shop(vec![sent, guard]));
    assert!(warnings(&model, &["n=1000"])[0].contains("`len(data)` in its calls of Back/A"));
    assert_eq!(warnings(&model, &["n=5000"]), [""; 0]);
    assert_eq!(model.doubts().len(), 1);
}

#[test]
fn a_size_is_a_doubt_if_it_varies_much() {
    let sending = |size| warnings(&learned(shop(vec![send("B", size)])), &[]);
    assert_eq!(sending("one of 8 12 20"), [""; 0]);
    assert!(sending("one of 80 1200")[0].contains("the bytes are an average"));
}

#[test]
fn a_stored_doubt_affects_the_predictions_of_its_topic() {
    let mut model = shop(vec![call("B", &[])]);
    let topics = [Topic::Steps, Topic::Time, Topic::Workload, Topic::Load];
    for behaviour in &mut model.behaviours {
        behaviour.mean_seconds = 2.0;
        behaviour.doubts = topics.map(|topic| Doubt::new(topic, format!("{topic:?}"))).into();
    }
    let ask = |question: &Question| {
        model.predict(question).unwrap().warnings.join(" ").replace("shop.", "")
    };
    let mut question = Question::new(operation("Buy"));
    assert_eq!(
        ask(&question),
        "Front/Buy: Steps Front/Buy: Time Front/Buy: Workload Back/B: Steps Back/B: Time"
    );
    question.rate = Some(1.0);
    assert_eq!(
        ask(&question.with_request(seffer_proto::Value::Message(Default::default()))),
        "Front/Buy: Steps Front/Buy: Time Front/Buy: Load Back/B: Steps Back/B: Time Back/B: Load"
    );
    assert!(!model.behaviours[0].is_explained());
}

#[test]
fn two_formulas_that_fit_are_a_doubt_where_they_differ() {
    let mut guard = when("n > 5", vec![call("B", &[])]);
    guard.action.formulas_mut()[0].evidence.alternatives.push("len(data) > 50".parse().unwrap());
    let model = shop(vec![guard]);
    assert_eq!(warnings(&model, &["n=9", "len(data)=90"]), [""; 0]);
    assert!(warnings(&model, &["n=9", "len(data)=10"])[0].contains("both fit the recording"));
}
