//! Loops that errors end or repeat.

use insta::assert_snapshot;
use seffer_proto::Status;

use crate::rig::*;

#[test]
fn retries_with_a_cap() {
    let learned = learn_replying(|r, env| {
        if !(0..3).any(|_| env.attempt("A", m! { m: r.m }, 0.3)) {
            return env.fail();
        }
        env.call("B", m! {});
        m! {}
    });
    assert_snapshot!(learned.on_average(), @r#"
    repeat at most 3 times
      a = S/A(m = m)
    until a.status == "OK"
    if a.status == "NOT_FOUND"
      return NOT_FOUND
    S/B()
    "#);
}

#[test]
fn retries_for_each_element() {
    let learned = learn(|r, env| {
        for item in &r.items {
            let _ = (0..3).any(|_| env.attempt("A", m! { id: item.id }, 0.3));
        }
    });
    assert_snapshot!(learned.on_average(), @r#"
    for each items[]
      repeat at most 3 times
        a = S/A(id = items[].id)
      until a.status == "OK"
    "#);
}

#[test]
fn an_error_ends_a_loop() {
    let learned = learn_replying(|r, env| {
        for &data in &r.files {
            if !env.attempt("A", m! { data }, 0.05) {
                return env.fail();
            }
            env.call("B", m! {});
        }
        env.call("C", m! {});
        m! {}
    });
    assert_snapshot!(learned.on_average(), @r#"
    for each files[]
      a = S/A(len(data) = len(files[]))
      if a.status == "NOT_FOUND"
        return NOT_FOUND
      S/B()
    S/C()
    "#);
}

#[test]
fn a_few_huge_executions_do_not_hide_why_the_others_fail() {
    let mut nth = 0;
    let draw = move |_: &mut _| {
        nth += 1;
        m! { files: vec![9; if nth % 100 == 0 { 900 } else { 1 + nth % 3 }] }
    };
    let learned = learn_from(draw, |r, env| {
        let failing = if r.files.len() < 100 { 0.4 } else { 0.0 };
        if r.files.iter().all(|_| env.attempt("A", m! {}, failing)) {
            m! {}
        } else {
            env.fail()
        }
    });
    assert!(learned.text().contains("  if a.status == \"NOT_FOUND\"\n"), "{}", learned.text());
}

#[test]
fn an_error_ends_a_loop_though_only_last_iterations_were_seen_to_fail() {
    let learned = learn_replying(|r, env| {
        let failing = if r.files.len() == 1 { 0.6 } else { 0.0 };
        if !r.files.iter().all(|&data| env.attempt("A", m! { data }, failing)) {
            return env.fail();
        }
        env.call("B", m! {});
        m! {}
    });
    assert!(learned.text().contains("  if a.status == \"NOT_FOUND\"\n"), "{}", learned.text());
}

#[test]
fn an_error_ends_a_counted_loop_though_only_last_iterations_were_seen_to_fail() {
    let learned = learn_replying(|r, env| {
        let iterations = r.files.len().div_ceil(2);
        let failing = if iterations == 1 { 0.6 } else { 0.0 };
        if !(0..iterations).all(|_| env.attempt("A", m! {}, failing)) {
            return env.fail();
        }
        env.call("B", m! {});
        m! {}
    });
    assert!(learned.text().contains("\n  if a.status == \"NOT_FOUND\"\n"), "{}", learned.text());
}

#[test]
fn each_error_ends_a_loop_though_one_of_them_came_only_in_last_iterations() {
    let learned = learn_replying(|r, env| {
        if r.files.len() == 1 && env.chance(0.6) {
            env.attempt("A", m! { data: r.files[0] }, 1.0);
            env.change_last_status(Status::UNAVAILABLE);
            return env.fail_with(Status::UNAVAILABLE);
        }
        if !r.files.iter().all(|&data| env.attempt("A", m! { data }, 0.05)) {
            return env.fail();
        }
        env.call("B", m! {});
        m! {}
    });
    let text = learned.text();
    assert!(text.contains("\n  if a.status != \"OK\"\n    return a.status\nS/B()"), "{text}");
}

#[test]
fn retries_that_fail_in_several_ways_are_judged_by_their_last_status() {
    let learned = learn_replying(|r, env| {
        for _ in 0..3 {
            if env.attempt("A", m! { m: r.m }, 0.5) {
                env.call("B", m! {});
                return m! {};
            }
            if env.chance(0.5) {
                env.change_last_status(Status::UNAVAILABLE);
            }
        }
        env.fail()
    });
    assert!(learned.text().contains("\nif a.status != \"OK\"\n"), "{}", learned.text());
}

#[test]
fn an_invalid_element_ends_a_loop_before_its_call() {
    let learned = learn_replying(|r, env| {
        for item in &r.items {
            if item.m > 90 {
                return env.fail();
            }
            env.call("A", m! { id: item.id });
        }
        env.call("B", m! {});
        m! {}
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      if items[].m > 90
        return NOT_FOUND
      S/A(id = items[].id)
    S/B()
    ");
}
