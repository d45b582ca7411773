//! Calls that run beside each other.

use insta::assert_snapshot;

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
