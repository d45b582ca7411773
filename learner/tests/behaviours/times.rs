//! A warm-up and rare stalls bend no formula. Stalls count in predictions.

use std::cell::Cell;

use rand::RngExt;
use rand_pcg::Pcg64;
use seffer_model::Model;

use crate::rig::*;

/// The model of a service that works for `milliseconds`, given its request and execution number.
fn timed(
    executions: usize,
    draw: impl FnMut(&mut Pcg64) -> M,
    milliseconds: impl Fn(&M, u32, &mut Env) -> f64 + 'static,
) -> Model {
    let number = Cell::new(0);
    model_of(record_workload(7, executions, draw, &move |request, env| {
        let time = milliseconds(request, number.replace(number.get() + 1), env);
        env.work(time);
        m! {}
    }))
}

fn sized(rng: &mut Pcg64) -> M {
    m! { m: rng.random_range(0..=100), data: rng.random_range(1..5000) }
}

#[track_caller]
fn assert_near(found: f64, wanted: f64) {
    assert!((found / wanted - 1.0).abs() < 0.1, "{found}, not {wanted}");
}

#[test]
fn a_warm_up_and_stalls_are_measured_and_leave_the_formula_alone() {
    let model = timed(400, sized, |r, nth, _| {
        2.0 + 0.1 * r.m as f64 + f64::from(nth < 6) * 80.0 + f64::from(nth % 100 == 50) * 300.0
    });
    let (warm_up, stalls) = (entry(&model).warm_up.unwrap(), entry(&model).stalls.unwrap());
    assert_eq!(warm_up.executions, 6);
    assert_near(warm_up.seconds, 0.08);
    assert_near(stalls.share, 0.01);
    assert_near(stalls.seconds, 0.3);
    let prediction = predict_with(&model, &["m=50"]);
    assert_near(prediction.seconds, 0.01);
    assert_near(prediction.percentiles[&90].seconds, 0.007);
    assert_near(prediction.stall_seconds, 0.003);
}

#[test]
fn a_rare_slow_path_is_in_the_tail_and_does_not_grow_with_the_request() {
    let model = timed(2000, sized, |r, _, env| {
        2.0 + 0.1 * r.m as f64 + f64::from(env.chance(0.02)) * 500.0
    });
    let usual = predict_with(&model, &["m=50"]);
    let large = predict_with(&model, &["m=5000"]);
    assert_near(usual.percentiles[&99].seconds, 0.5);
    assert_near(usual.seconds, entry(&model).mean_seconds);
    assert_near(large.seconds, 0.512);
    assert_eq!(usual.warnings, [""; 0]);
}

#[test]
fn stalls_that_hit_long_steps_more_often_grow_with_them() {
    let skewed = |rng: &mut Pcg64| m! { m: rng.random_range(1..=10_i64).pow(2) };
    let model = timed(3000, skewed, |r, _, env| {
        0.1 * r.m as f64 + f64::from(env.chance(0.0005 * r.m as f64)) * 200.0
    });
    let stalls = |setting| predict_with(&model, &[setting]).stall_seconds;
    assert!((5.0..15.0).contains(&(stalls("m=1000") / stalls("m=100"))));
}

#[test]
fn stalls_in_different_steps_and_iterations_add_up() {
    let number = Cell::new(0);
    let model = model_of(record(7, 300, &move |r, env| {
        let nth = number.replace(number.get() + 1);
        env.work(if nth % 150 == 40 { 101.0 } else { 1.0 });
        for iteration in 0..=r.n {
            env.work(if nth % 100 == 70 && iteration == 0 { 101.0 } else { 1.0 });
            env.call("A", m! {});
        }
        m! {}
    }));
    let stalls = entry(&model).stalls.unwrap();
    assert_near(stalls.share, 5.0 / 300.0);
    assert_near(stalls.seconds, 0.1);
    assert_eq!((entry(&model).warm_up, model.find("S/A").unwrap().stalls), (None, None));
}

#[test]
fn what_the_request_explains_is_neither() {
    let rare = |rng: &mut Pcg64| M { flag: rng.random_bool(0.015), ..sized(rng) };
    let mut left = 300;
    let shrinking = |_: &mut Pcg64| {
        left -= 1;
        m! { m: left }
    };
    let mut nth = 0;
    let one_huge = |rng: &mut Pcg64| {
        nth += 1;
        m! { m: if nth == 99 { 1_000_000 } else { rng.random_range(0..=100) } }
    };
    let flagged = timed(400, rare, |r, _, _| if r.flag { 100.0 } else { 2.0 });
    assert_near(predict_with(&flagged, &["flag=true"]).seconds, 0.1);
    for model in [
        flagged,
        timed(400, sized, |r, _, _| if r.m > 98 { 100.0 } else { 2.0 }),
        timed(300, shrinking, |r, _, _| if r.m > 280 { 50.0 } else { 2.0 }),
        timed(300, one_huge, |r, _, _| 2.0 + 1e-4 * r.m as f64),
    ] {
        assert_eq!((entry(&model).warm_up, entry(&model).stalls), (None, None));
    }
}

#[test]
fn a_heavy_tail_and_a_common_slow_mode_stay_in_the_spread() {
    let noises: [fn(&mut Env) -> f64; 2] = [
        |env| (1.0 - env.rng.random::<f64>()).powf(-0.7),
        |env| if env.chance(0.1) { 30.0 } else { 1.0 },
    ];
    for noise in noises {
        let model = timed(600, sized, move |r, _, env| (2.0 + 0.1 * r.m as f64) * noise(env));
        assert_eq!((entry(&model).warm_up, entry(&model).stalls), (None, None));
        assert_near(predict_with(&model, &[]).seconds, entry(&model).mean_seconds);
    }
}

#[test]
fn a_long_warm_up_is_counted_through_the_sample() {
    let model = timed(9000, |_| m! {}, |_, nth, _| if nth < 900 { 10.0 } else { 2.0 });
    let warm_up = entry(&model).warm_up.unwrap();
    assert!((700..1100).contains(&warm_up.executions), "{warm_up:?}");
    assert_near(warm_up.seconds, 0.008);
}

#[test]
fn a_callee_has_a_time_for_each_site_where_no_argument_tells_them_apart() {
    let learned = learn(|r, env| {
        env.exchange("A", &m! {}, Some(&m! {}), 50.0);
        env.call("B", m! {});
        (0..r.n).for_each(|_| env.call("A", m! {}));
    });
    let seconds = learned.predict(&m! { n: 100 }).seconds;
    assert!((seconds / 0.156 - 1.0).abs() < 0.05, "{seconds}");
}

#[test]
fn only_a_retry_waits_for_its_back_off() {
    let learned = learn(|r, env| {
        for attempt in 0..3 {
            env.work(20.0 * f64::from(attempt));
            if env.attempt("A", m! {}, if r.flag { 1.0 } else { 0.3 }) {
                break;
            }
        }
    });
    for (status, expected) in [("OK", 0.0011), ("NOT_FOUND", 0.0632)] {
        let seconds = predict_with(&learned.model, &[&format!("a.status={status}")]).seconds;
        assert!((seconds - expected).abs() < 0.004, "{seconds} for {status}");
    }
}

#[test]
fn work_before_calls_that_follow_the_reply_is_done_once() {
    let learned = learn(|r, env| {
        env.work(5.0);
        env.detach(|env| (0..=r.n).for_each(|_| env.exchange("A", &m! {}, Some(&m! {}), 10.0)));
    });
    let seconds = learned.predict(&m! { n: 100 }).seconds;
    assert!(seconds < 0.008, "{seconds}");
}
