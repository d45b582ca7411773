//! Calls that run beside each other.

use insta::assert_snapshot;
use seffer_model::Action;

use crate::rig::*;

#[test]
fn a_fork() {
    let learned = learn(|r, env| {
        env.work(10.0 + 2.0 * r.n as f64);
        env.spread(2, [("A", 20), ("B", 5 * r.n + 1)], |env, (method, time)| {
            env.exchange(method, &m! { n: r.n }, Some(&m! {}), time as f64)
        });
        env.call("C", m! {});
    });
    assert_snapshot!(learned.exact(), @r"
    in parallel
      S/A(n = n)
    and
      S/B(n = n)
    S/C()
    ");
}

#[test]
fn an_overlap_that_comes_from_rounding_makes_no_fork() {
    let service = without_reply(|r, env| {
        r.items.iter().for_each(|item| env.call("A", m! { id: item.id }));
        env.call("B", m! {});
    });
    let mut recording = record(7, 100, &service);
    let calls = &mut recording.calls;
    let is_pair = |at: &usize| {
        calls[*at].operation == operation("A") && calls[at + 1].operation == operation("B")
    };
    let at = (0..calls.len()).find(is_pair).unwrap();
    calls[at].end = calls[at + 1].start + 1_000;
    let model = model_of(recording);
    assert!(!entry(&model).walk().any(|step| matches!(step.action, Action::Fork { .. })));
}

#[test]
fn a_fan_out() {
    let learned = learn(|r, env| {
        env.spread(100, &r.items, |env, item| {
            env.call("A", m! { id: item.id });
            if item.flag {
                env.call("B", m! { id: item.id });
            }
        });
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[], all at once
      S/A(id = items[].id)
      if items[].flag
        S/B(id = items[].id)
    ");
}

#[test]
fn a_fan_out_with_a_limit() {
    let learned = learn(|r, env| {
        env.spread(3, &r.files, |env, &data| env.call("A", m! { data }));
    });
    assert_snapshot!(learned.exact(), @r"
    for each files[], 3 at a time
      S/A(len(data) = len(files[]))
    ");
}

#[test]
fn a_call_that_outlives_the_reply() {
    let learned = learn(|r, env| {
        env.call("A", m! {});
        env.detach(|env| env.exchange("B", &m! { n: r.n }, Some(&m! {}), 5.0));
    });
    assert_snapshot!(learned.exact(), @r"
    S/A()
    without waiting
      S/B(n = n)
    ");
}

#[test]
fn a_fan_out_whose_iterations_loop_over_their_replies() {
    let learned = learn(|r, env| {
        env.spread(100, &r.items, |env, item| {
            let reply = env.ask("A", m! { id: item.id }, m! { files: item.files.clone() });
            reply.files.iter().for_each(|&data| env.call("B", m! { data }));
        });
    });
    assert!(learned.text().starts_with("for each items[], all at once\n"), "{}", learned.text());
    assert!(!learned.text().contains("chance"), "{}", learned.text());
    assert!(learned.text().contains("    S/B(len(data) = len("), "{}", learned.text());
}

#[test]
fn a_counted_fan_out_with_several_calls_in_an_iteration() {
    let learned = learn(|r, env| {
        env.spread(2, 0..r.n, |env, _| {
            env.call("A", m! {});
            env.call("B", m! {});
        });
    });
    assert_snapshot!(learned.exact(), @r"
    repeat n times, 2 at a time
      S/A()
      S/B()
    ");
}

#[test]
fn threads_with_loops_and_guards() {
    let learned = learn(|r, env| {
        env.spread(2, [true, false], |env, is_first| {
            if is_first {
                r.files.iter().for_each(|&data| env.call("A", m! { data }));
            } else if r.flag {
                env.call("B", m! {});
                env.call("C", m! {});
            }
        });
    });
    assert_snapshot!(learned.exact(), @r"
    in parallel
      for each files[]
        S/A(len(data) = len(files[]))
    and
      if flag
        S/B()
        S/C()
    ");
}

#[test]
fn an_operation_that_is_waited_for_in_one_place_only() {
    let learned = learn(|r, env| {
        if env.ask("A", m! { n: r.n }, m! { flag: r.flag }).flag {
            env.call("B", m! {});
        }
        env.detach(|env| env.exchange("A", &m! { m: r.m }, Some(&m! {}), 5.0));
    });
    assert!(
        learned.text().ends_with("  S/B()\nwithout waiting\n  S/A(m = m)"),
        "{}",
        learned.text()
    );
    assert_eq!(learned.text().matches("without waiting").count(), 1, "{}", learned.text());
}

#[test]
fn a_rare_overlap_makes_no_fork() {
    let learned = learn(|r, env| {
        for _ in 0..=r.n {
            env.call("A", m! {});
        }
        if env.chance(0.02) {
            env.delay_last_end(0.3);
        }
        env.call("B", m! {});
    });
    assert_snapshot!(learned.exact(), @r"
    repeat n + 1 times
      S/A()
    S/B()
    ");
}

#[test]
fn a_rare_overlap_splits_no_thread() {
    let learned = learn(|_, env| {
        env.spread(2, [true, false], |env, is_first| {
            if is_first {
                return env.exchange("C", &m! {}, Some(&m! {}), 5.0);
            }
            env.call("A", m! {});
            if env.chance(0.02) {
                env.delay_last_end(0.3);
            }
            env.call("B", m! {});
        });
    });
    assert!(learned.text().contains("\n  S/A()\n  S/B()"), "{}", learned.text());
}
