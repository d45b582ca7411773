use super::*;
use crate::testing::*;
use crate::{Behaviour, Concurrency, Distribution, Setting, Step, Waiting};

fn simulation(model: &Model, settings: &[&str]) -> Result<Simulation, PredictError> {
    model.validate().unwrap();
    let mut question = Question::new(operation("Buy"));
    question.settings = settings.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    model.simulation(&question)
}

fn capacity(model: &Model, settings: &[&str]) -> String {
    simulation(model, settings).unwrap().capacity().to_string()
}

fn at(model: &Model, settings: &[&str], traffic: Traffic) -> LoadPrediction {
    simulation(model, settings).unwrap().run(traffic).unwrap()
}

/// `Buy` works for a second, and calls `B`, which takes two.
fn two_tiers() -> Model {
    shop(vec![work("1"), call("B", &[])])
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.03, "{actual} is not {expected}");
}

#[test]
fn without_a_limit_any_rate_gives_the_times_of_one_request() {
    let steps: Vec<Step> = vec![
        times("3", Concurrency::AtMost(2), vec![call("B", &[])]),
        fork(vec![vec![work("1")], vec![call("A", &[]), work("2")]], vec![vec![work("9")]]),
    ];
    let model = shop(steps);
    assert_eq!(capacity(&model, &[]), "no limit seen");
    for rate in [1e-9, 1.0, 1e9] {
        let mean = at(&model, &[], Traffic::Rate(rate)).times.unwrap().mean.seconds;
        assert!((mean - ask(&model, &[]).unwrap().seconds).abs() < 1e-6, "{mean}");
    }
}

#[test]
fn concurrent_calls_share_a_limit_without_a_load_too() {
    let mut model = shop(vec![work("1"), times("12", Concurrency::Parallel, vec![call("B", &[])])]);
    let seconds = |model: &Model| ask(model, &[]).unwrap().seconds;
    assert_near(seconds(&model), 3.0);
    model.components = vec![Component { workers: Some(4), ..Component::new("Back") }];
    assert_near(seconds(&model), 7.0);
    assert_near(model.breakdown(&Question::new(operation("Buy"))).unwrap().waiting, 4.0);
    model.components = vec![Component { cores: Some(2), replicas: 3, ..Component::new("Back") }];
    assert_near(seconds(&model), 5.0);
    let pools = vec![crate::ConnectionPool::new("Back", 3)];
    model.components = vec![Component { pools, replicas: 2, ..Component::new("Front") }];
    assert_near(seconds(&model), 9.0);
}

#[test]
fn a_range_of_rates_gains_those_before_the_greatest() {
    let simulation = simulation(&two_tiers(), &["workers(Back)=200"]).unwrap();
    let rates = simulation.with_knee(&[10.0, 50.0, 500.0].map(Traffic::Rate));
    assert_eq!(rates, [10.0, 50.0, 70.0, 80.0, 90.0, 500.0].map(Traffic::Rate));
}

#[test]
fn users_who_do_not_wait_for_the_bottleneck_are_warned_of() {
    let model = shop(vec![work("1"), fork(Vec::new(), vec![vec![call("B", &[])]])]);
    let warns = |users| {
        let load = at(&model, &["workers(Back)=4"], Traffic::Users(users));
        load.warnings.iter().any(|it| it.starts_with("the users do not wait for Back"))
    };
    assert_eq!([warns(1), warns(3)], [false, true]);
}

#[test]
fn a_second_core_is_in_doubt_until_it_was_needed() {
    let mut model = shop(vec![work("1")]);
    model.components = vec![Component { available_cores: Some(4.0), ..Component::new("Front") }];
    let mut warns = |recorded, rate| {
        let buy = model.behaviours.iter_mut().find(|it| it.operation == operation("Buy")).unwrap();
        (buy.cpu_share, buy.outside_rate) = (Some(1.0), recorded);
        at(&model, &[], Traffic::Rate(rate))
            .warnings
            .iter()
            .any(|it| it.contains("at most 1 a second"))
    };
    assert_eq!([warns(0.1, 0.2), warns(0.1, 0.9), warns(1.5, 2.0)], [false, true, false]);
}

#[test]
fn each_kind_of_limit_sets_the_greatest_rate() {
    let said = |settings: &[&str]| capacity(&two_tiers(), settings);
    assert_eq!(
        said(&["workers(Back)=4"]),
        "at most 2 a second; Back is the bottleneck (4 workers)"
    );
    assert_eq!(
        said(&["workers(front)=3"]),
        "at most 1 a second; Front is the bottleneck (3 workers)"
    );
    assert_eq!(said(&["cores(Front)=1"]), "at most 1 a second; Front is the bottleneck (1 core)");
    assert_eq!(
        said(&["connections(Front, Back)=2", "replicas(Front)=3"]),
        "at most 3 a second; Front is the bottleneck (3 replicas with 2 connections to Back each)"
    );
}

#[test]
fn a_worker_that_waits_at_another_limit_lowers_the_greatest_rate() {
    let model = model(vec![
        buy(&[], vec![work("one of 0 2"), call("B", &[])]),
        behaviour("B", vec![work("one of 0 2")]),
    ]);
    let simulation = simulation(&model, &["workers(Front)=2", "workers(Back)=1"]).unwrap();
    let greatest = simulation.capacity().greatest.as_ref().unwrap().rate;
    assert!(greatest < 0.9, "each limit alone allows 1 a second, and this is {greatest}");
    assert_near(simulation.run(Traffic::Users(100)).unwrap().rate, greatest);
}

#[test]
fn a_rate_gives_waiting_and_utilisation_up_to_the_greatest() {
    let limit = ["workers(Back)=1"];
    let answer = at(&two_tiers(), &limit, Traffic::Rate(0.3));
    let (back, mean) = (&answer.components["Back"], answer.times.unwrap().mean);
    // This is M/D/1, which waits 0.6 * 2 s / (2 * 0.4).
    assert_near(back.waiting_seconds.unwrap(), 1.5);
    assert_near(back.utilisation.unwrap(), 0.6);
    assert!(mean.low < 4.5 && 4.5 < mean.high && mean.high < 1.1 * mean.low, "{mean:?}");
    assert_near(answer.components["Front"].at_once, 0.3 * 4.5);

    let curve = simulation(&two_tiers(), &limit).unwrap().curve().unwrap();
    let means: Vec<f64> = curve.iter().map(|it| it.times.as_ref().unwrap().mean.seconds).collect();
    assert!(means.is_sorted() && means[0] < 3.2 && means[8] > 12.0, "{means:?}");

    let overloaded = at(&two_tiers(), &limit, Traffic::Rate(0.75));
    assert_eq!(overloaded.times, None);
    assert_near(overloaded.components["Back"].utilisation.unwrap(), 1.5);
}

#[test]
fn other_operations_come_in_their_recorded_proportions() {
    let other = entry("Front:shop.Front/Browse", &[], vec![call("A", &[])]);
    let model =
        model(vec![buy(&[], vec![call("A", &[])]), Behaviour { outside_rate: 3.0, ..other }]);
    assert!(capacity(&model, &["workers(Back)=8"]).starts_with("at most 2 a second"));
    assert_near(at(&model, &[], Traffic::Users(8)).rate, 2.0);
}

#[test]
fn a_component_that_calls_itself_needs_one_worker() {
    let model = shop(vec![call("Front:shop.Front/Price", &[])]);
    let answer = at(&model, &["workers(Front)=1"], Traffic::Users(2));
    assert_near(answer.times.unwrap().mean.seconds, 2.0);
}

#[test]
fn a_latency_holds_no_worker() {
    let mut model = two_tiers();
    model.components.push(Component { workers: Some(1), latency: 1.0, ..Component::new("Back") });
    assert!(capacity(&model, &[]).starts_with("at most 1 a second"));
    assert_near(at(&model, &[], Traffic::Users(1)).times.unwrap().mean.seconds, 3.0);
}

#[test]
fn cpu_time_bounds_the_rate_where_no_limit_was_seen() {
    let mut model = two_tiers();
    model.behaviours[2].cpu_share = Some(0.25);
    let front = Component::new("Front");
    model.components.push(Component { available_cores: Some(2.0), seen_at_once: Some(5), ..front });
    assert_eq!(
        capacity(&model, &[]),
        "no limit seen up to 5 at a time; the CPU time of Front allows 8 a second (2 cores)"
    );
    assert_eq!(at(&model, &[], Traffic::Rate(0.5)).warnings, [""; 0]);
    assert!(
        at(&model, &[], Traffic::Rate(4.0)).warnings[0].contains("missing in Front (seen up to 5)")
    );
    assert_eq!(at(&model, &[], Traffic::Rate(9.0)).times, None);
}

#[test]
fn recorded_waiting_counts_only_at_the_recorded_load() {
    let mut model = two_tiers();
    let certain = |value| Distribution::certain(seffer_proto::Scalar::Number(value));
    model.behaviours[1].waiting =
        Some(Waiting { mean_seconds: 6.0, queued: certain(5.0), slowdown: certain(0.5) });
    let recorded = ask(&model, &[]).unwrap();
    assert_eq!((recorded.seconds, recorded.waiting_seconds), (9.0, 6.0));
    let breakdown = model.breakdown(&Question::new(operation("Buy"))).unwrap();
    assert_eq!(breakdown.to_string(), "9 s: waiting 67%, Back 22%, own 11%");
    assert_eq!(breakdown.with_total(4.0).to_string(), "4 s: Back 50%, own 25%, waiting 25%");
    assert_near(at(&model, &[], Traffic::Users(1)).times.unwrap().mean.seconds, 3.0);
}

#[test]
fn a_deployment_that_cannot_be_is_refused() {
    let refusal = |setting| simulation(&two_tiers(), &[setting]).unwrap_err().to_string();
    assert!(refusal("workers(Bakc)=2").contains("did you mean `Back`"));
    assert!(refusal("workers(Back)=0").contains("a whole number from 1"));
    assert!(refusal("replicas(Back)=1.5").contains("a whole number from 1"));
    assert!(refusal("connections(Back, Front)=2").contains("Back does not call Front"));
    let mut scaled = Question::new(operation("Buy"));
    scaled.settings.push(Setting::scale("workers(Back)=2").unwrap());
    assert!(two_tiers().simulation(&scaled).unwrap_err().to_string().contains("no such limit"));

    let mut model = two_tiers();
    model.components.push(Component { workers: Some(0), ..Component::new("Back") });
    assert!(
        model.validate().unwrap_err().to_string().starts_with("the component Back: its workers")
    );
}
