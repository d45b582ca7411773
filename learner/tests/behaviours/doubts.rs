//! A model is tested against its own trace, and says what it does not reproduce.

use rand::RngExt;
use rand_pcg::Pcg64;
use seffer_model::{Model, Prediction};
use seffer_proto::Status;
use seffer_trace::{Call, CallId, Gap, Recording};

use crate::rig::*;

const MS: u64 = 1_000_000;

fn as_recorded(model: &Model) -> Prediction {
    predict_with(model, &[])
}

fn is_explained(model: &Model) -> bool {
    entry(model).is_explained()
}

#[track_caller]
fn assert_warns(model: &Model, words: &str) {
    let warnings = as_recorded(model).warnings;
    assert!(warnings.iter().any(|text| text.contains(words)), "{warnings:?}");
    assert!(!is_explained(model));
}

/// Adds a request without context, and `calls` calls of `A` at its start.
fn serve(recording: &mut Recording, start: u64, length: u64, calls: u64) -> &mut Call {
    for nth in 1..=calls {
        call_a(recording, start + nth * MS / 10);
    }
    let id = CallId(recording.calls.len() as u64);
    recording.calls.push(Call::new(id, operation("Run"), start, start + length));
    recording.calls.last_mut().unwrap()
}

fn call_a(recording: &mut Recording, start: u64) {
    let mut call =
        Call::new(CallId(recording.calls.len() as u64), operation("A"), start, start + MS / 20);
    call.caller = Some("Front".into());
    recording.calls.push(call);
}

#[test]
fn a_right_and_certain_answer_carries_no_warning() {
    let learned = learn(|r, env| {
        r.files.chunks(3).for_each(|batch| env.call("A", m! { files: batch.to_vec() }));
        if r.flag {
            env.call("B", m! { data: r.data });
        }
    });
    assert_eq!(learned.model.doubts(), []);
    assert_eq!(as_recorded(&learned.model).warnings, [""; 0]);
    let request =
        m! { files: vec![3000; 5], kinds: vec![0; 5], flag: true, data: 2000, kind: Some(0) };
    assert_eq!(learned.predict(&request).warnings, [""; 0]);
}

#[test]
fn unsure_executions_are_told_and_still_count_in_the_time() {
    let mut recording = Recording::default();
    for nth in 0..100 {
        let at = 1000 * MS * nth;
        serve(&mut recording, at, 10 * MS, 1);
        if nth % 2 == 0 {
            serve(&mut recording, at + 300 * MS, 100 * MS, 1);
        }
        // Either of these two may have made the call.
        serve(&mut recording, at + 100 * MS, 100 * MS, 1);
        serve(&mut recording, at + 100 * MS, 100 * MS, 0);
    }
    let model = model_of(recording);
    assert_warns(&model, "200 of 350 executions were left out, because requests overlap");
    let seconds = as_recorded(&model).seconds;
    assert!((seconds / entry(&model).mean_seconds - 1.0).abs() < 0.1, "{seconds}");
}

#[test]
fn calls_after_the_reply_are_told() {
    let mut recording = Recording::default();
    for nth in 0..50 {
        serve(&mut recording, 100 * MS * nth, 10 * MS, 0);
        call_a(&mut recording, MS * (100 * nth + 20));
    }
    assert_warns(&model_of(recording), "calls of t.S/A outside any request");
}

#[test]
fn requests_that_hang_are_told_and_one_that_the_end_cuts_off_is_not() {
    let with_unfinished = |starts: &[u64]| {
        let mut recording = Recording::default();
        for nth in 0..50 {
            serve(&mut recording, 100 * MS * nth, 10 * MS, 1);
        }
        for start in starts {
            serve(&mut recording, start * MS, 0, 0).status = None;
        }
        model_of(recording)
    };
    let model = with_unfinished(&[50, 1050, 4850]);
    assert_warns(&model, "2 of 52 requests got no reply");
    assert_eq!(with_unfinished(&[4850]).doubts(), []);
}

#[test]
fn calls_before_the_first_request_and_after_the_last_are_no_doubt() {
    let mut recording = Recording::default();
    call_a(&mut recording, 0);
    call_a(&mut recording, 9000 * MS);
    for nth in 1..=50 {
        serve(&mut recording, 100 * MS * nth, 100 * MS - 1, 1);
    }
    let model = model_of(recording);
    assert_eq!(model.doubts(), []);
    assert!((entry(&model).outside_rate - 10.0).abs() < 0.01);
}

#[test]
fn neither_lost_requests_nor_a_pause_lower_the_rate() {
    // A damaged trace does not know how many it lost.
    for lost in [1000, 0] {
        let mut recording = Recording::default();
        for nth in (0..100).chain(1100..1200).chain(36_000..36_100) {
            serve(&mut recording, 5 * MS * nth, 4 * MS, 0);
        }
        recording.gaps.push(Gap::new(None, "Front".into(), 500 * MS..5499 * MS, lost));
        let rate = entry(&model_of(recording)).outside_rate;
        assert!((rate - 200.0).abs() < 1.0, "{lost}: {rate}");
    }
}

#[test]
fn bursts_are_a_doubt_about_load() {
    let mut recording = Recording::default();
    for nth in (0..8).flat_map(|burst| 1000 * burst..1000 * burst + 50) {
        serve(&mut recording, 10 * MS * nth, 9 * MS, 0);
    }
    let model = model_of(recording);
    assert!(model.doubts()[0].1.text.contains("bursts of 49 a second"), "{:?}", model.doubts());
    assert_eq!(as_recorded(&model).warnings, [""; 0]);
}

#[test]
fn stated_sampling_weights_chances_and_times() {
    let mut recording = Recording::default();
    for nth in 0..600 {
        let (start, is_slow) = (2000 * MS * nth, nth % 3 == 0);
        let call = serve(&mut recording, start, if is_slow { 1000 * MS } else { 10 * MS }, 0);
        call.weight = if is_slow { 1.0 } else { 49.5 };
        call.status = Some(if is_slow { Status::INTERNAL } else { Status::OK });
    }
    let model = model_of(recording);
    let prediction = as_recorded(&model);
    assert!((prediction.statuses[&Status::INTERNAL] - 0.01).abs() < 0.002, "{prediction:?}");
    assert!((prediction.seconds - 0.0199).abs() < 0.002, "{prediction:?}");
    assert!((model.behaviours[0].mean_seconds - 0.0199).abs() < 1e-6);
    assert!(model.behaviours[0].doubts.is_empty(), "{:?}", model.doubts());
}

#[test]
fn steps_that_are_slow_together_are_a_doubt_about_the_tail() {
    let model = learn(|_, env| {
        let slowness = if env.chance(0.06) { 20.0 } else { 1.0 };
        for _ in 0..30 {
            env.work(slowness);
            env.call("A", m! {});
        }
    })
    .model;
    assert_warns(&model, "p99");
}

/// Learns a service that calls `A` as often as `calls` says.
fn counted(draw: impl FnMut(&mut Pcg64) -> M, calls: fn(i64) -> i64) -> Learned {
    let service = move |r: &M, env: &mut Env| (0..calls(r.n)).for_each(|_| env.call("A", m! {}));
    learn_from(draw, without_reply(service))
}

fn with_n(most: i64) -> impl FnMut(&mut Pcg64) -> M {
    move |rng| m! { n: rng.random_range(1..=most) }
}

#[test]
fn a_memorised_table_is_not_explained() {
    let counts = counted(with_n(7), |n| [0, 4, 1, 6, 2, 9, 3, 7][n as usize]);
    let indices = counted(with_n(24), |n| [2, 7, 13, 23].contains(&n).into());
    for learned in [counts, indices] {
        assert!(!is_explained(&learned.model), "{}", learned.text());
        assert_ne!(learned.predict(&m! { n: 5 }).warnings, [""; 0]);
    }
}

#[test]
fn a_long_law_with_a_high_threshold_is_explained() {
    let learned = counted(with_n(120), |n| if n > 100 { 1 } else { (n + 24) / 25 + 1 });
    assert!(is_explained(&learned.model), "{}", learned.model.show(Default::default()));
}

#[test]
fn a_field_that_no_formula_reads_is_warned_of_beyond_its_recorded_values() {
    let draw =
        |rng: &mut Pcg64| m! { n: rng.random_range(1..=50), kind: Some(rng.random_range(0..2)) };
    let learned = counted(draw, |n| (n + 99) / 100);
    let warnings =
        |request: M| learned.predict(&M { kind: request.kind.or(Some(0)), ..request }).warnings;
    assert_eq!(warnings(m! { n: 50 }), [""; 0]);
    for (request, words) in [
        (m! { n: 500 }, "n = 500, and no recorded request had more than 50"),
        (m! { kind: Some(2) }, "kind = \"VIDEO\", and no recorded request had that value"),
        (m! { flag: true }, "flag = true"),
        (m! { files: vec![7] }, "len(files) = 1"),
    ] {
        let warnings = warnings(request);
        assert!(matches!(&warnings[..], [only] if only.starts_with(words)), "{warnings:?}");
    }
    assert_eq!(predict_with(&learned.model, &["n=500"]).warnings, warnings(m! { n: 500 }));
}

#[test]
fn a_count_that_was_only_seen_to_divide_is_a_doubt_where_it_does_not() {
    let draw = |rng: &mut Pcg64| m! { n: 25 << rng.random_range(0..4) };
    let learned = counted(draw, |n| (n + 24) / 25);
    assert_eq!(learned.predict(&m! { n: 75 }).warnings, [""; 0]);
    assert!(learned.predict(&m! { n: 60 }).warnings[0].contains("both fit"), "{}", learned.text());
}

#[test]
fn setting_one_of_two_related_fields_is_a_doubt() {
    let draw = |rng: &mut Pcg64| {
        let n = rng.random_range(1..40);
        m! { n, m: if rng.random_bool(0.7) { n } else { rng.random_range(1..40) } }
    };
    let learned = learn_from(draw, |r, env| {
        env.call(if r.n == r.m { "A" } else { "B" }, m! {});
        m! {}
    });
    let warnings = |settings: &[&str]| predict_with(&learned.model, settings).warnings;
    assert!(warnings(&["n=7"])[0].contains("set that too"));
    assert_eq!(warnings(&["n=7", "m=9"]), [""; 0]);
}

#[test]
fn the_share_of_slow_executions_is_that_of_the_whole_trace() {
    let mut recording = Recording::default();
    for nth in 0..20_000 {
        let length = if nth % 77 == 50 { 1000 * MS } else { 7 * MS + nth % 100 };
        serve(&mut recording, 2000 * MS * nth, length, 0);
    }
    let prediction = as_recorded(&model_of(recording));
    assert!((prediction.seconds - 0.0199).abs() < 0.0004, "{prediction:?}");
    assert!(prediction.percentiles[&99].seconds > 0.9);
}

#[test]
fn a_long_warm_up_is_a_doubt() {
    let mut recording = Recording::default();
    for nth in 0..1000 {
        serve(&mut recording, 1000 * MS * nth, if nth < 250 { 200 * MS } else { 5 * MS } + nth, 0);
    }
    assert_warns(&model_of(recording), "the first 25% of its executions as a warm-up");
}

#[test]
fn a_long_formula_with_one_constant_is_explained() {
    let learned = learn(|r, env| {
        let calls = r.files.len() + usize::from(r.n <= 5);
        (0..calls).for_each(|_| env.call("A", m! {}));
    });
    assert!(is_explained(&learned.model), "{}", learned.model.show(Default::default()));
}
