//! Requests "as recorded" lead to the recorded calls, also where their fields go together.

use rand::RngExt;
use rand_pcg::Pcg64;
use seffer_model::{Model, Question, Setting};
use seffer_proto::OperationId;
use seffer_trace::{Call, CallId, Recording};

use crate::rig::*;

const REQUESTS: usize = 500;

/// The model, after checking each callee's mean calls against the recording.
#[track_caller]
fn reproduced(
    draw: impl FnMut(&mut Pcg64) -> M,
    service: impl Fn(&M, &mut Env) + 'static,
) -> Model {
    let model = model_of(record_workload(7, REQUESTS, draw, &without_reply(service)));
    let prediction = predict_with(&model, &[]);
    for callee in model.behaviours.iter().filter(|behaviour| behaviour.outside_rate == 0.0) {
        let recorded = callee.executions as f64 / REQUESTS as f64;
        let predicted = calls(&prediction, callee.operation.short_method());
        assert!(
            (predicted / recorded - 1.0).abs() < 0.06,
            "{}: {predicted}, not {recorded}, with {} classes\n{}",
            callee.operation,
            classes(&model),
            model.show(Default::default())
        );
    }
    model
}

fn classes(model: &Model) -> usize {
    entry(model).requests.len()
}

fn files(rng: &mut Pcg64, count: usize) -> Vec<u64> {
    (0..count).map(|_| rng.random_range(1..4000)).collect()
}

/// `flag` is mostly set where the list is long, and the others are often empty.
fn long_and_flagged() -> Model {
    let draw = |rng: &mut Pcg64| {
        let is_long = rng.random_bool(0.2);
        let count = if is_long { rng.random_range(10..=20) } else { rng.random_range(0..=1) };
        let flag = rng.random_bool(if is_long { 0.9 } else { 0.05 });
        m! { flag, files: files(rng, count), kinds: vec![1; count], id: 987_654 + i64::from(flag), m: 424_242 * i64::from(is_long && flag) }
    };
    reproduced(draw, |r, env| {
        for &data in &r.files {
            env.call("A", m! { data });
            if r.flag {
                env.call("B", m! {});
            }
        }
    })
}

#[test]
fn a_flag_that_goes_with_long_lists_gets_classes_that_all_settings_cover() {
    let model = long_and_flagged();
    assert!((2..=4).contains(&classes(&model)));
    let json = model.to_json();
    assert!(!json.contains("98765") && !json.contains("424242"), "{json}");

    let set = |text| predict_with(&model, &[text]);
    let as_recorded = predict_with(&model, &[]);
    assert_eq!((as_recorded.warnings.len(), set("len(files)=15").warnings.len()), (0, 0));
    assert!(set("len(files)=90").warnings[0].contains("outside the recorded 0 to 20"));

    let fixed = set("len(kinds)=15");
    assert_eq!(calls(&fixed, "A"), 15.0);
    let bytes = fixed.operations[&operation("A")].request_bytes;
    assert!((bytes / 15.0 / 2000.0 - 1.0).abs() < 0.1, "{bytes}");
    let mut question = Question::new(operation("Run"));
    question.settings.push(Setting::scale("len(files)=10").unwrap());
    let scaled = model.predict(&question).unwrap();
    assert!((calls(&scaled, "B") / calls(&as_recorded, "B") - 10.0).abs() < 0.5);
}

#[test]
fn large_uploads_that_are_always_images() {
    let draw = |rng: &mut Pcg64| {
        let kind = rng.random_range(0..3);
        let count = rng.random_range(1..=4);
        let files =
            files(rng, count).into_iter().map(|len| if kind == 1 { len + 3000 } else { len });
        m! { kind: Some(kind), files: files.collect() }
    };
    reproduced(draw, |r, env| {
        for &data in r.files.iter().filter(|data| **data > 3000) {
            env.call(if r.kind == Some(1) { "A" } else { "B" }, m! { data });
        }
    });
}

#[test]
fn two_numbers_that_rise_together() {
    let draw = |rng: &mut Pcg64| {
        let n = rng.random_range(0..12);
        m! { n, m: n / 2 + rng.random_range(0..2) }
    };
    reproduced(draw, |r, env| (0..r.n * r.m).for_each(|_| env.call("A", m! {})));
}

#[test]
fn a_few_huge_requests() {
    let draw = |rng: &mut Pcg64| {
        let flag = rng.random_bool(0.03);
        m! { flag, n: if flag { rng.random_range(40..60) } else { rng.random_range(1..4) } }
    };
    reproduced(draw, |r, env| {
        (0..r.n).for_each(|_| env.call(if r.flag { "A" } else { "B" }, m! {}));
    });
}

/// Images are mostly larger than texts, within one request.
fn mixed_upload(rng: &mut Pcg64) -> M {
    let count = rng.random_range(0..=6);
    let kinds: Vec<usize> = (0..count).map(|_| usize::from(rng.random_bool(0.3))).collect();
    let sizes = files(rng, count).into_iter().zip(&kinds);
    m! { files: sizes.map(|(len, kind)| len + 2500 * *kind as u64).collect(), kinds }
}

fn store(data: u64, kind: usize, env: &mut Env) {
    env.call("A", m! { data });
    if kind == 1 {
        env.call("B", m! { data });
        if data > 3000 {
            env.call("C", m! { data });
        }
    }
}

#[test]
fn an_element_whose_size_goes_with_its_type() {
    reproduced(mixed_upload, |r, env| {
        r.files.iter().zip(&r.kinds).for_each(|(&data, &kind)| store(data, kind, env));
    });
    let nested = |rng: &mut Pcg64| {
        let M { files, kinds, .. } = mixed_upload(rng);
        let items = files.into_iter().zip(kinds).map(|(data, kind)| m! { data, kind: Some(kind) });
        m! { items: items.collect() }
    };
    reproduced(nested, |r, env| {
        r.items.iter().for_each(|item| store(item.data, item.kind.unwrap(), env));
    });
}

#[test]
fn elements_stay_mixed_where_a_guard_asks_for_any_of_a_kind() {
    let model = reproduced(mixed_upload, |r, env| {
        r.files.iter().for_each(|&data| env.call("A", m! { data }));
        if r.kinds.contains(&1) {
            env.call("B", m! {});
        }
    });
    assert_eq!(classes(&model), 1);
}

#[test]
fn independent_fields_make_one_class() {
    let model = reproduced(
        |rng| any_request(rng, 1),
        |r, env| {
            env.call("A", m! { data: r.data, files: r.files.clone() });
            if r.flag {
                (0..r.n).for_each(|_| env.call("B", m! {}));
            }
        },
    );
    assert_eq!(classes(&model), 1);
}

#[test]
fn a_sampled_recording_gives_the_rate_of_all_requests() {
    let mut recording = Recording { sample_rate: Some(0.25), ..Recording::default() };
    let (operation, length) = (OperationId::new("Front", "f.F/Get"), 10_000_000);
    for nth in 0..100 {
        let call = Call::new(CallId(nth), operation.clone(), nth * length, (nth + 1) * length);
        if nth % 4 == 0 {
            recording.calls.push(call);
        } else {
            recording.dropped.push(Call { dropped: true, ..call });
        }
    }
    let behaviour = model_of(recording).behaviours.remove(0);
    assert_eq!((behaviour.executions, behaviour.outside_rate), (25, 100.0));
}
