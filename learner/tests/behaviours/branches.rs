//! Sequences, guards, chances and early returns.

use insta::assert_snapshot;
use rand::RngExt;

use crate::rig::*;

#[test]
fn a_sequence_with_guards() {
    let learned = learn(|r, env| {
        if r.kind == Some(2) {
            env.call("A", m! { data: r.data });
        }
        env.call(if r.data > 3000 { "B" } else { "C" }, m! { data: r.data });
        if r.flag {
            env.call("D", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r#"
    if kind == "VIDEO"
      S/A(len(data) = len(data))
    if len(data) > 3000
      S/B(len(data) = len(data))
    else
      S/C(len(data) = len(data))
    if flag
      S/D()
    "#);
}

#[test]
fn a_switch() {
    let learned = learn(|r, env| {
        env.call(["A", "B", "C"][r.kind.unwrap()], m! { n: r.n });
    });
    assert_snapshot!(learned.exact(), @r#"
    if kind == "TEXT"
      S/A(n = n)
    else if kind == "IMAGE"
      S/B(n = n)
    else
      S/C(n = n)
    "#);
}

#[test]
fn guards_that_the_workload_never_combines_stay_apart() {
    let learned = learn(|r, env| {
        if r.m > 90 {
            env.call("A", m! {});
        }
        if r.data > 4800 {
            env.call("B", m! {});
        }
        env.call("C", m! {});
    });
    assert_snapshot!(learned.exact(), @r"
    if m > 90
      S/A()
    if len(data) > 4800
      S/B()
    S/C()
    ");
}

#[test]
fn a_guard_on_a_reply() {
    let learned = learn(|r, env| {
        let found = env.chance(0.6);
        if !env.ask("A", m! { id: r.id }, m! { flag: found }).flag {
            let data = env.rng.random_range(400..600);
            env.ask("B", m! { id: r.id }, m! { data });
            env.call("C", m! { data });
        }
    });
    assert_snapshot!(learned.on_average(), @r"
    a = S/A(id = id)
    if not a.reply.flag
      b = S/B(id = id)
      S/C(len(data) = len(b.reply.data))
    ");
}

#[test]
fn hidden_state_becomes_a_chance_that_depends_on_the_request() {
    let learned = learn(|r, env| {
        if !r.flag || env.chance(0.3) {
            env.call("A", m! { data: r.data });
        }
    });
    assert_snapshot!(learned.on_average(), @r"
    if chance(if flag then 0.28 else 1)
      S/A(len(data) = len(data))
    ");
}

#[test]
fn one_hidden_choice_that_decides_twice() {
    let learned = learn(|_, env| {
        let slow = env.chance(0.5);
        if slow {
            env.call("A", m! {});
        }
        env.call("B", m! {});
        if slow {
            env.call("C", m! {});
        }
    });
    assert_snapshot!(learned.on_average(), @r"
    if chance(0.52)
      S/A()
      S/B()
      S/C()
    else
      S/B()
    ");
}

#[test]
fn errors_end_an_execution_early() {
    let learned = learn_replying(|r, env| {
        if r.data > 4000 {
            return env.fail();
        }
        if !env.attempt("A", m! {}, 0.2) {
            return env.fail();
        }
        if r.flag {
            env.call("B", m! {});
        }
        env.call("C", m! {});
        m! {}
    });
    assert_snapshot!(learned.on_average(), @r#"
    if len(data) > 4000
      return NOT_FOUND
    a = S/A()
    if a.status == "NOT_FOUND"
      return NOT_FOUND
    if flag
      S/B()
    S/C()
    "#);
}

#[test]
fn one_operation_from_several_places() {
    let learned = learn(|r, env| {
        env.call("A", m! { n: r.n });
        env.call("B", m! {});
        if r.flag {
            env.call("A", m! { data: r.data });
        }
    });
    assert_snapshot!(learned.exact(), @r"
    S/A(n = n)
    S/B()
    if flag
      S/A(len(data) = len(data))
    ");
}

#[test]
fn an_order_that_the_request_decides() {
    let learned = learn(|r, env| {
        for method in if r.flag { ["A", "B"] } else { ["B", "A"] } {
            env.call(method, m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    if flag
      S/A()
      S/B()
    else
      S/B()
      S/A()
    ");
}

#[test]
fn an_arm_that_was_seldom_taken_is_marked() {
    let service = |r: &M, env: &mut Env| {
        env.call("A", m! {});
        if r.n == 77 {
            env.call("A", m! { n: 1 });
            env.call("B", m! { n: r.m });
        }
        M::default()
    };
    let mut nth = 0;
    let draw = |rng: &mut _| {
        nth += 1;
        M { n: if nth % 60 == 0 { 77 } else { 1 }, ..any_request(rng, 1) }
    };
    let model = model_of(record_workload(1, 200, draw, &service));
    let text = model.show_behaviour(entry(&model), Default::default());
    assert!(text.contains("thin evidence: 3 cases of one side"), "{text}");
    assert!(!entry(&model).is_explained());
}

#[test]
fn an_early_reply_guards_all_later_steps_once() {
    let learned = learn(|r, env| {
        if r.n <= 1 {
            return;
        }
        if r.flag {
            env.call("A", m! {});
        }
        env.call("B", m! {});
    });
    assert_snapshot!(learned.exact(), @r"
    if n > 1
      if flag
        S/A()
      S/B()
    ");
}

#[test]
fn arms_that_may_make_no_call() {
    let learned = learn(|r, env| {
        if r.flag {
            r.items.iter().for_each(|item| env.call("A", m! { id: item.id }));
        } else {
            r.files.iter().for_each(|&data| env.call("B", m! { data }));
        }
    });
    assert_snapshot!(learned.exact(), @r"
    if flag
      for each items[]
        S/A(id = items[].id)
    else
      for each files[]
        S/B(len(data) = len(files[]))
    ");
}
