//! Each kind of finding is found in a learned model, with the cost that the service really has.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_model::{Finding, FindingKind, Model};
use seffer_trace::{Call, CallId, Recording};

use crate::rig::{Env, M, learn, learn_replying, m, model_of, operation};

/// The only finding of the entry operation, which is of this `kind`.
#[track_caller]
fn only(kind: FindingKind, model: &Model) -> Finding {
    let mut findings = model.findings();
    findings.retain(|finding| finding.operation == operation("Run"));
    let kinds = Vec::from_iter(findings.iter().map(|finding| finding.kind));
    assert_eq!(kinds, [kind], "{}", model.show(Default::default()));
    findings.remove(0)
}

#[track_caller]
fn assert_milliseconds(seconds: f64, expected: f64) {
    assert!((1e3 * seconds / expected - 1.0).abs() < 0.2, "{seconds} s is not {expected} ms");
}

fn tenfold(finding: &Finding) -> f64 {
    finding.tenfold.as_ref().unwrap().cost.seconds
}

#[test]
fn two_linear_tiers_make_a_square() {
    let learned = learn(|r, env| {
        for row in 0..r.n {
            env.delegate("A", m! { n: r.n, m: row }, |env| {
                (0..r.n).for_each(|column| env.call("Read", m! { m: column }));
                true
            });
        }
    });
    let found = only(FindingKind::SuperlinearGrowth, &learned.model);
    assert_eq!(found.title, "the calls of Db/Read grow with the square of n");
    // From 0 to 8, the mean of n is 4 and that of its square 22.7.
    assert_milliseconds(found.now.seconds, 4.0 * 1.1 + 22.7 * 1.05);
    assert_milliseconds(tenfold(&found), 40.0 * 1.1 + 2270.0 * 1.05);
}

#[test]
fn own_time_is_a_finding_if_it_is_quadratic_but_not_if_it_is_linear() {
    let learned = learn(|r, env| env.work(1.0 + 0.01 * (r.m * r.m) as f64));
    let found = only(FindingKind::SuperlinearGrowth, &learned.model);
    assert_eq!(found.title, "its own time grows with the square of m");
    assert_milliseconds(tenfold(&found), 3350.0);
    assert_eq!(learn(|r, env| env.work(1.0 + r.m as f64)).model.findings(), []);
}

#[test]
fn calls_are_independent_until_one_is_handed_a_reply() {
    let learned = learn(|r, env| {
        let id = env.rng.random_range(1..1 << 60);
        env.exchange("A", &m! { id: r.id }, Some(&m! { id }), 10.0);
        env.exchange("B", &m! { m: r.m }, Some(&m! {}), 4.0);
        env.exchange("C", &m! { id }, Some(&m! {}), 7.0);
    });
    let found = only(FindingKind::IndependentCalls, &learned.model);
    assert_eq!(found.calls, ["A", "B"].map(operation));
    assert_milliseconds(found.saving.unwrap(), 4.0);
}

#[test]
fn a_call_with_an_unexplained_argument_is_not_independent() {
    let learned = learn(|_, env| {
        let id = env.rng.random_range(1..1 << 40);
        env.ask("A", m! {}, m! { id });
        env.call("B", m! { id: id ^ 0x5bd1_e995 });
    });
    assert_eq!(learned.model.findings(), []);
}

#[test]
fn the_same_request_again_is_a_repeat_unless_it_is_a_poll() {
    let learned = learn(|r, env| {
        (0..3).for_each(|_| env.exchange("A", &m! { id: r.id }, Some(&m! { n: 7 }), 5.0));
    });
    let found = only(FindingKind::RepeatedCalls, &learned.model);
    assert_eq!(found.formula, "repeats = 2 of 3 calls per request");
    assert_milliseconds(found.now.seconds, 10.0);

    let polling = learn(|r, env| {
        let mut is_done = false;
        while !is_done {
            is_done = env.chance(0.3);
            env.ask("A", m! { id: r.id }, m! { flag: is_done });
        }
    });
    assert_eq!(polling.model.findings(), []);
}

#[test]
fn the_retries_of_two_tiers_multiply() {
    let inner = |env: &mut Env| (0..2).any(|_| env.attempt("Read", m! {}, 0.7));
    let learned = learn_replying(move |_, env| {
        if (0..3).any(|_| env.delegate("A", m! {}, inner)) {
            m! {}
        } else {
            env.fail()
        }
    });
    let found = only(FindingKind::NestedRetries, &learned.model);
    assert_eq!(found.formula, "calls while it fails = 3 * 2 = 6");
    // Without failures there is one call of each, which take 1.1 and 1.05 ms.
    assert_milliseconds(found.now.seconds, 1.73 * (1.1 + 1.7 * 1.05) - 2.15);
    assert_milliseconds(tenfold(&found), 3.0 * 1.1 + 6.0 * 1.05 - 2.15);
}

#[test]
fn a_worker_that_requests_queue_for_is_the_bottleneck() {
    let mut rng = Pcg64::seed_from_u64(3);
    let mut recording = Recording::default();
    let (mut arrival, mut free, mut waited) = (0, 0, 0);
    for id in 0..1500 {
        arrival += (-2e7 * libm::log(1.0 - rng.random::<f64>())) as u64;
        let start = arrival.max(free);
        waited += start - arrival;
        free = start + rng.random_range(8_000_000..12_000_000);
        recording.calls.push(Call::new(CallId(id), operation("Run"), arrival, free));
    }
    let found = only(FindingKind::Bottleneck, &model_of(recording));
    assert_eq!(found.title, "Front is the bottleneck (1 worker)");
    assert!(found.evidence.starts_with("requests waited in Front"), "{}", found.evidence);
    assert_milliseconds(found.now.seconds, waited as f64 / 1500e6);
    assert!(tenfold(&found).is_infinite());
}
