//! Checks fresh recordings against a model: the same service passes, and a change is named.

use rand::RngExt;
use seffer_learner::Learner;
use seffer_learner::check::{Change, OperationCheck};
use seffer_model::Model;

use crate::rig::*;
use seffer_trace::Recording;

/// Services with a constant `k` in one loop, guard or argument.
const SERVICES: [fn(&M, &mut Env, i64); 10] = [
    |r, env, k| (0..(r.m + 10 * k - 1) / (10 * k)).for_each(|_| env.call("A", m! {})),
    |r, env, k| {
        for batch in r.files.chunks(k as usize) {
            env.call("A", m! { files: batch.to_vec() });
        }
    },
    |r, env, k| env.call(if r.data > 1000 * k as u64 { "A" } else { "B" }, m! { data: r.data }),
    |r, env, k| env.call("A", m! { data: r.data + 900 * k as u64, id: env_id(k) }),
    |r, env, k| {
        for item in r.items.iter().filter(|item| item.m > 15 * k) {
            env.call("A", m! { data: item.data });
        }
    },
    |_, env, k| _ = (0..k).any(|_| env.attempt("A", m! {}, 0.5)),
    |r, env, k| {
        let flag = env.chance(0.4);
        if !env.ask("A", m! {}, m! { flag }).flag {
            (0..r.n.min(k)).for_each(|_| env.call("B", m! {}));
        }
    },
    |r, env, k| {
        if env.chance(if k == 2 { 0.3 } else { 0.8 }) {
            env.call("A", m! { data: r.data });
        }
    },
    |r, env, k| if r.n < k { _ = env.fail() } else { env.call("A", m! {}) },
    |r, env, k| {
        let ratio = env.rng.random_range(0.9..1.1) * k as f64 / 5.0;
        env.spread(3, &r.files, |env, file| {
            env.call("A", m! { data: (*file as f64 * ratio) as u64 })
        });
    },
];

/// Like a cluster's id, it differs between deployments and nothing depends on it.
fn env_id(deployment: i64) -> i64 {
    (1 << 40) + deployment
}

fn model(service: fn(&M, &mut Env, i64)) -> Model {
    learn(move |r, env| service(r, env, 2)).model
}

fn check_recording(model: &Model, recording: Recording) -> Vec<OperationCheck> {
    let mut learner = Learner::new(1);
    learner.add(recording);
    learner.check(model, |_, _| {}).unwrap().operations
}

fn check(
    model: &Model,
    seed: u64,
    service: impl Fn(&M, &mut Env) + 'static,
) -> Vec<OperationCheck> {
    check_recording(model, record(seed, 200, &without_reply(service)))
}

/// Records empty requests, so that learning does not search their fields for a hidden cause.
fn record_empty(
    seed: u64,
    executions: usize,
    service: impl Fn(&M, &mut Env) + 'static,
) -> Recording {
    record_workload(seed, executions, |_| m! {}, &without_reply(service))
}

fn changes(judgements: Vec<OperationCheck>) -> Vec<Change> {
    judgements.into_iter().flat_map(|judgement| judgement.changes).collect()
}

#[test]
fn unchanged_services_pass_and_changed_ones_fail() {
    for (nth, service) in SERVICES.into_iter().enumerate() {
        let model = model(service);
        for seed in 100..105 {
            let same = changes(check(&model, seed, move |r, env| service(r, env, 2)));
            assert!(same.is_empty(), "service {nth}, seed {seed}: {same:?}");
        }
        let changed = changes(check(&model, 99, move |r, env| service(r, env, 3)));
        assert!(
            changed.iter().any(|change| change.was != change.now),
            "service {nth}: {changed:?}\n{}",
            model.show(Default::default())
        );
    }
}

#[test]
fn a_change_has_both_formulas_and_says_whether_calls_are_fewer() {
    let model = model(SERVICES[1]);
    for (size, now, is_fewer) in [(1, "len(files)", false), (4, "ceil(len(files) / 4)", true)] {
        let found = changes(check(&model, 1, move |r, env| SERVICES[1](r, env, size)));
        let [change] = &found[..] else { panic!("{found:?}") };
        assert_eq!(
            [&change.subject, &change.was, &change.now],
            ["calls of t.S/A", "ceil(len(files) / 2)", now]
        );
        assert_eq!(change.is_fewer, is_fewer);
    }
}

#[test]
fn a_new_id_is_no_change_and_a_new_callee_is_one() {
    let model = model(SERVICES[3]);
    let send = |r: &M, env: &mut Env| env.call("A", m! { data: r.data + 1800, id: env_id(9) });
    assert!(changes(check(&model, 1, send)).is_empty());
    let found = changes(check(&model, 1, move |r, env| {
        send(r, env);
        env.call("B", m! {});
    }));
    assert!(
        matches!(&found[..], [new] if new.was == "never called" && new.now == "1"),
        "{found:?}"
    );
}

#[test]
fn what_was_not_exercised_and_slower_work_are_told() {
    let model = model(SERVICES[6]);
    let entry = check(&model, 1, |_, env| {
        env.work(1.0);
        env.ask("A", m! {}, m! { flag: true });
    })
    .remove(0);
    assert!(entry.changes.is_empty() && entry.seconds > 5.0 * entry.expected_seconds, "{entry:?}");
    assert!(
        matches!(&entry.not_exercised[..], [only] if only.contains("a.reply.flag")),
        "{entry:?}"
    );
}

#[test]
fn a_concurrent_loop_or_a_fork_that_turns_serial_is_a_change() {
    let services: [fn(&M, &mut Env, usize); 2] = [
        |r, env, width| env.spread(width, &r.files, |env, file| env.call("A", m! { data: *file })),
        |_, env, width| env.spread(width, ["A", "B"], |env, method| env.call(method, m! {})),
    ];
    for service in services {
        let model = learn(move |r, env| service(r, env, 8)).model;
        assert!(changes(check(&model, 1, move |r, env| service(r, env, 8))).is_empty());
        let found = changes(check(&model, 1, move |r, env| service(r, env, 1)));
        let [change] = &found[..] else { panic!("{found:?}") };
        assert!(change.subject.starts_with("concurrency of t.S/A") && !change.is_fewer);
        assert_eq!(change.now, "one after another");
    }
}

#[test]
fn sizes_are_judged_by_a_messages_bytes() {
    let sending = |bytes| move |_: &M, env: &mut Env| env.call("A", m! { data: bytes });
    let model = learn(sending(12)).model;
    assert!(changes(check(&model, 1, sending(10))).is_empty());
    assert_eq!(changes(check(&model, 1, sending(120)))[0].subject, "bytes sent to t.S/A");
}

#[test]
fn too_few_executions_are_not_judged() {
    let service = |_: &M, env: &mut Env| {
        env.call("B", m! {});
        (0..env.rng.random_range(1..10)).for_each(|_| env.call("A", m! {}));
    };
    let model = model_of(record_empty(7, 250, service));
    let judge =
        |executions| check_recording(&model, record_empty(1, executions, service)).remove(0);
    let (few, many) = (judge(4), judge(60));
    assert!(!few.is_conclusive() && (10..60).contains(&few.needed.unwrap()), "{few:?}");
    assert!(many.is_conclusive() && many.warnings[0].contains("not fully explained"), "{many:?}");
}

#[test]
fn a_few_executions_with_many_more_calls_are_a_change_and_with_one_more_a_warning() {
    let model = model_of(record_empty(7, 250, |_, env| env.call("A", m! {})));
    let with_extra = |calls| {
        let nth = std::cell::Cell::new(0);
        let recording = record_empty(1, 200, move |_, env| {
            let extra = if nth.replace(nth.get() + 1) % 70 == 5 { calls } else { 0 };
            (0..=extra).for_each(|_| env.call("A", m! {}));
        });
        check_recording(&model, recording).remove(0)
    };
    assert_eq!(with_extra(50).changes[0].differing, 3);
    let few = with_extra(1);
    assert!(few.changes.is_empty() && few.warnings[0].starts_with("3 of 200"), "{few:?}");
}

#[test]
fn a_reply_of_unexplained_size_may_not_grow_severalfold() {
    let replying = |bytes: u64| move |_: &M, env: &mut Env| m! { data: env.rng.random_range(bytes..2 * bytes) };
    let model = learn_replying(replying(500)).model;
    let changed = |bytes| changes(check_recording(&model, record(1, 100, &replying(bytes)))).len();
    assert_eq!([650, 5000].map(changed), [0, 1]);
}
