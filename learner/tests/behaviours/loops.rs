//! Loops of every kind.

use insta::assert_snapshot;
use rand::RngExt;

use crate::rig::*;

#[test]
fn a_counted_loop() {
    let learned = learn(|r, env| {
        for _ in 0..r.n.min(4) {
            env.call("A", m! { data: r.data });
            env.call("B", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    repeat min(n, 4) times
      S/A(len(data) = len(data))
      S/B()
    ");
}

#[test]
fn arguments_that_follow_the_index() {
    let learned = learn(|r, env| {
        for page in 0..(r.m + 19) / 20 {
            env.call("A", m! { n: 20 * page });
        }
    });
    assert_snapshot!(learned.exact(), @r"
    repeat ceil(m / 20) times, counting i from 0
      S/A(n = 20 * i)
    ");
}

#[test]
fn lists_side_by_side_with_a_let() {
    let learned = learn(|r, env| {
        for (&file, &kind) in r.files.iter().zip(&r.kinds) {
            let data = if kind == 0 {
                env.ask("A", m! { data: file }, m! { data: file / 2 }).data
            } else {
                file
            };
            env.call("B", m! { data });
            env.call(if data > 2000 { "C" } else { "D" }, m! { data });
        }
    });
    assert_snapshot!(learned.exact(), @r#"
    for each files[], kinds[]
      if kinds[] == "TEXT"
        a = S/A(len(data) = len(files[]))
        let size = len(a.reply.data)
      else
        let size = len(files[])
      S/B(len(data) = size)
      if size > 2000
        S/C(len(data) = size)
      else
        S/D(len(data) = size)
    "#);
}

#[test]
fn a_let_that_only_a_guard_reads() {
    let learned = learn(|r, env| {
        for item in &r.items {
            let data = if item.flag {
                env.ask("A", m! { data: item.data }, m! { data: item.data / 2 }).data
            } else {
                item.data
            };
            env.call(if data > 2000 { "B" } else { "C" }, m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      if items[].flag
        a = S/A(len(data) = len(items[].data))
        let size = len(a.reply.data)
      else
        let size = len(items[].data)
      if size > 2000
        S/B()
      else
        S/C()
    ");
}

#[test]
fn elements_that_cause_no_call_are_matched_by_copies() {
    let learned = learn(|r, env| {
        for item in r.items.iter().filter(|item| item.m > 40 && item.kind != Some(1)) {
            env.call("A", m! { id: item.id });
        }
    });
    assert_snapshot!(learned.exact(), @r#"
    for each items[]
      if items[].m > 40 and items[].kind != "IMAGE"
        S/A(id = items[].id)
    "#);
}

#[test]
fn elements_that_cause_no_call_are_matched_by_counts() {
    let learned = learn(|r, env| {
        for item in &r.items {
            if item.flag {
                env.call("A", m! {});
            }
            if item.data > 2500 {
                env.call("B", m! {});
            }
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      if items[].flag
        S/A()
      if len(items[].data) > 2500
        S/B()
    ");
}

#[test]
fn elements_that_cause_a_call_by_chance() {
    let learned = learn(|r, env| {
        for _ in &r.files {
            if env.chance(0.3) {
                env.call("A", m! {});
            }
        }
    });
    assert_snapshot!(learned.on_average(), @r"
    for each files[]
      if chance(0.3)
        S/A()
    ");
}

#[test]
fn a_list_in_a_reply() {
    let learned = learn(|r, env| {
        let items =
            (0..(r.m / 2).min(6)).map(|_| m! { id: env.rng.random_range(1..1 << 60) }).collect();
        for hit in env.ask("A", m! { m: r.m }, m! { items }).items {
            env.call("B", m! { id: hit.id });
            if r.kind != Some(0) {
                env.call("C", m! { id: hit.id });
            }
        }
    });
    assert_snapshot!(learned.exact(), @r#"
    a = S/A(m = m)
    for each a.reply.items[]
      S/B(id = a.reply.items[].id)
      if kind != "TEXT"
        S/C(id = a.reply.items[].id)
    "#);
}

#[test]
fn nested_lists() {
    let learned = learn(|r, env| {
        for item in &r.items {
            for &data in &item.files {
                env.call("A", m! { data });
            }
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      for each items[].files[]
        S/A(len(data) = len(items[].files[]))
    ");
}

#[test]
fn a_counted_loop_for_each_element() {
    let learned = learn(|r, env| {
        for item in &r.items {
            env.call("A", m! {});
            for _ in 0..item.n {
                env.call("B", m! {});
            }
            env.call("C", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      S/A()
      repeat items[].n times
        S/B()
      S/C()
    ");
}

#[test]
fn nested_counted_loops() {
    let learned = learn(|r, env| {
        for _ in 0..r.n {
            for _ in 0..(r.m + 49) / 50 {
                env.call("A", m! {});
            }
            env.call("B", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    repeat n times
      repeat ceil(m / 50) times
        S/A()
      S/B()
    ");
}

#[test]
fn batches_of_a_list() {
    let learned = learn(|r, env| {
        for batch in r.files.chunks(3) {
            env.call("A", m! { files: batch.to_vec() });
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each batch of 3 from files
      S/A(len(files) = len(batch), len(files[]) = len(batch[]))
    ");
}

#[test]
fn a_loop_under_a_guard() {
    let learned = learn(|r, env| {
        if r.flag {
            for &data in &r.files {
                env.call("A", m! { data });
            }
        }
    });
    assert_snapshot!(learned.exact(), @r"
    if flag
      for each files[]
        S/A(len(data) = len(files[]))
    ");
}

#[test]
fn two_loops_over_one_operation() {
    let learned = learn(|r, env| {
        for item in &r.items {
            env.call("A", m! { id: item.id });
        }
        for &data in &r.files {
            env.call("A", m! { data });
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      S/A(id = items[].id)
    for each files[]
      S/A(len(data) = len(files[]))
    ");
}

#[test]
fn one_call_before_a_loop_of_the_same() {
    let learned = learn(|r, env| {
        env.call("A", m! { data: r.data });
        for &data in &r.files {
            env.call("A", m! { data });
        }
    });
    assert_snapshot!(learned.exact(), @r"
    S/A(len(data) = len(data))
    for each files[]
      S/A(len(data) = len(files[]))
    ");
}

#[test]
fn paging_until_a_reply_says_stop() {
    let learned = learn(|_, env| {
        loop {
            let flag = env.chance(0.6);
            if !env.ask("A", m! {}, m! { flag }).flag {
                break;
            }
        }
    });
    assert_snapshot!(learned.on_average(), @r"
    repeat
      a = S/A()
    until not a.reply.flag
    ");
}

#[test]
fn elements_in_another_order_than_they_came_in() {
    let learned = learn(|r, env| {
        let mut files = r.files.clone();
        files.sort_unstable();
        for data in files {
            env.call("A", m! { data });
            if data > 3000 {
                env.call("B", m! {});
            }
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each files[]
      S/A(len(data) = len(files[]))
      if len(files[]) > 3000
        S/B()
    ");
}

#[test]
fn a_computed_count_for_each_element() {
    let learned = learn(|r, env| {
        for file in &r.files {
            for _ in 0..file.div_ceil(2048) {
                env.call("A", m! {});
            }
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each files[]
      repeat ceil(len(files[]) / 2048) times
        S/A()
    ");
}

#[test]
fn a_grid() {
    let learned = learn(|r, env| {
        for _ in 0..r.n {
            for _ in 0..r.m / 30 {
                env.call("A", m! {});
            }
            env.call("B", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    repeat n times
      repeat floor(m / 30) times
        S/A()
      S/B()
    ");
}

#[test]
fn single_calls_stay_out_of_a_loop_whose_operation_they_surround() {
    let learned = learn(|_, env| {
        for method in ["A", "B", "A", "C", "A", "D"] {
            env.call(method, m! {});
        }
        while env.chance(0.8) {
            env.call("A", m! {});
            env.call("E", m! {});
        }
    });
    let text = learned.text();
    assert!(text.starts_with("S/A()\nS/B()\nS/A()\nS/C()\nS/A()\nS/D()\n"), "{text}");
    assert_eq!(text.matches("S/A()").count(), 4, "{text}");
}

#[test]
fn an_inner_count_that_is_the_outer_index() {
    let learned = learn(|r, env| {
        for iteration in 0..r.n {
            env.call("A", m! {});
            for _ in 0..iteration {
                env.call("B", m! {});
            }
        }
    });
    assert_eq!(
        learned.exact(),
        "repeat n times, counting i from 0\n  S/A()\n  repeat i times\n    S/B()"
    );
}

#[test]
fn a_search_that_returns_at_its_first_find() {
    let learned = learn(|r, env| {
        for item in &r.items {
            if item.m > 85 {
                return;
            }
            env.call("A", m! { id: item.id });
        }
        env.call("B", m! {});
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      if items[].m > 85
        return OK
      S/A(id = items[].id)
    S/B()
    ");
}

#[test]
fn a_whole_pass_over_a_list_that_is_repeated() {
    let learned = learn(|r, env| {
        for _ in 0..r.n {
            r.files.iter().for_each(|&data| env.call("A", m! { data }));
        }
    });
    assert_snapshot!(learned.exact(), @r"
    if len(files) > 0
      repeat n times
        for each files[]
          S/A(len(data) = len(files[]))
    ");
}

#[test]
fn a_count_with_a_cap() {
    let learned =
        learn(|r, env| (0..r.data.div_ceil(1000).min(3)).for_each(|_| env.call("A", m! {})));
    assert_snapshot!(learned.exact(), @r"
    repeat min(ceil(len(data) / 1000), 3) times
      S/A()
    ");
}

#[test]
fn one_operation_in_two_loops_with_others() {
    let learned = learn(|r, env| {
        for item in &r.items {
            env.call("A", m! { id: item.id });
            env.call("C", m! { data: item.data });
        }
        for &data in &r.files {
            env.call("C", m! { data });
            env.call("B", m! {});
        }
    });
    assert_snapshot!(learned.exact(), @r"
    for each items[]
      S/A(id = items[].id)
      S/C(len(data) = len(items[].data))
    for each files[]
      S/C(len(data) = len(files[]))
      S/B()
    ");
}
