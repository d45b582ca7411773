//! Services that filter, deduplicate, rank, group and batch a list, or leave it early.

use itertools::Itertools;
use rand::RngExt;

use crate::rig::*;

#[test]
fn a_filtered_list_is_handed_on_with_its_sizes() {
    let learned = learn(|request, env| {
        let files = request.files.iter().copied().filter(|size| *size > 4000).collect_vec();
        if !files.is_empty() {
            env.call("A", m!(files));
        }
    });
    let text = learned.exact();
    assert!(text.starts_with("let selected_files = files where len(files[]) > 4000\n"), "{text}");
    assert!(text.contains("len(files[]) = len(selected_files[])"), "{text}");
}

#[test]
fn distinct_elements_are_sent_in_batches() {
    let learned = learn(|request, env| {
        let items = request.items.iter().unique_by(|item| item.n).cloned().collect_vec();
        for batch in items.chunks(2) {
            env.call("A", m!(items: batch.to_vec()));
        }
    });
    let text = learned.exact();
    assert!(text.starts_with("for each batch of 2 from items distinct by items[].n\n"), "{text}");
}

#[test]
fn the_best_few_that_pass_a_filter() {
    let learned = learn(|request, env| {
        let flagged = request.items.iter().filter(|item| !item.flag);
        for item in flagged.sorted_by_key(|item| item.data).take(2) {
            env.call("A", m!(id: item.id));
        }
    });
    assert_eq!(
        learned.exact(),
        "for each items[] where not items[].flag, sorted by len(items[].data), first 2\n  S/A(id = items[].id)"
    );
}

#[test]
fn a_call_for_each_group() {
    let learned = learn(|request, env| {
        for kind in (0..3).map(Some) {
            let n = request.items.iter().filter(|item| item.kind == kind).count() as i64;
            if n > 0 {
                env.call("A", m!(kind, n));
            }
        }
    });
    let text = learned.exact();
    assert!(text.starts_with("for each group by items[].kind from items\n"), "{text}");
    assert!(text.contains("n = len(group)"), "{text}");
}

#[test]
fn each_group_takes_one_arm_of_a_branch() {
    let learned = learn(|request, env| {
        for kind in request.items.iter().map(|item| item.kind).unique() {
            let mut group = request.items.iter().filter(|item| item.kind == kind);
            env.call(if group.any(|item| item.flag) { "A" } else { "B" }, m!(kind));
        }
    });
    let text = learned.exact();
    assert!(text.starts_with("for each group by items[].kind from items\n"), "{text}");
    assert!(text.contains("if any(group[].flag)"), "{text}");
}

#[test]
fn a_batch_is_retried() {
    let learned = learn(|request, env| {
        for batch in request.files.chunks(3) {
            if !env.attempt("A", m!(files: batch.to_vec()), 0.3) {
                env.attempt("A", m!(files: batch.to_vec()), 0.3);
            }
        }
    });
    let text = learned.on_average();
    assert!(text.starts_with("for each batch of 3 from files\n  repeat at most 2 times"), "{text}");
}

#[test]
fn a_batch_is_sent_once_it_is_large_enough() {
    let learned = learn(|request, env| {
        let mut files = Vec::new();
        for (nth, &size) in request.files.iter().enumerate() {
            files.push(size);
            if files.iter().sum::<u64>() >= 8000 || nth + 1 == request.files.len() {
                env.call("A", m!(files: std::mem::take(&mut files)));
            }
        }
    });
    let text = learned.exact();
    assert!(
        text.starts_with(
            "for each batch from files, until the total of len(files[]) reaches 8000\n"
        ),
        "{text}"
    );
}

#[test]
fn a_loop_ends_at_the_first_hit() {
    let learned = learn(|request, env| {
        for &data in &request.files {
            if env.ask("A", m!(data), m!(flag: data > 4500)).flag {
                break;
            }
        }
        env.call("B", m!());
    });
    let text = learned.exact();
    assert!(text.starts_with("for each files[]\n") && text.ends_with("    break\nS/B()"), "{text}");
}

#[test]
fn a_loop_ends_at_a_budget() {
    let learned = learn(|request, env| {
        let mut total = 0;
        for &data in &request.files {
            if total + data > 9000 {
                break;
            }
            env.call("A", m!(data));
            total += data;
        }
        env.call("B", m!(data: total));
    });
    let text = learned.exact();
    assert!(text.contains("if total + len(files[]) > 9000\n    break\n"), "{text}");
    assert!(text.ends_with("  total = total + len(files[])\nS/B(len(data) = total)"), "{text}");
}

#[test]
fn each_call_gets_the_previous_reply() {
    let learned = learn(|request, env| {
        let mut m = 0;
        for _ in &request.files {
            let next = if env.chance(0.5) { m % 7 + 11 } else { m % 5 + 40 };
            m = env.ask("A", m!(m), m!(n: next)).n;
        }
    });
    let text = learned.exact();
    assert!(text.contains("S/A(m = last_n)\n  last_n = a.reply.n"), "{text}");
}

#[test]
fn the_replies_of_one_loop_are_the_list_of_the_next() {
    let learned = learn(|request, env| {
        let mut hits = Vec::new();
        for &data in &request.files {
            let flag = env.chance(0.5);
            hits.push(env.ask("A", m!(data), m!(flag)).flag);
        }
        env.call("C", m!());
        for _ in hits.into_iter().filter(|hit| *hit) {
            env.call("B", m!());
        }
    });
    let text = learned.on_average();
    assert!(
        text.contains("let replies = the replies to a\n") && text.contains("replies[].flag"),
        "{text}"
    );
}

#[test]
fn calls_are_repeated_in_both_arms_in_place_of_a_flag() {
    let learned = learn(|_, env| {
        let is_miss = env.chance(0.6);
        if is_miss {
            env.call("A", m!());
        }
        env.call("B", m!());
        env.call("C", m!());
        if is_miss {
            env.call("D", m!());
        }
    });
    let text = learned.on_average();
    assert!(
        text.ends_with("\n  S/A()\n  S/B()\n  S/C()\n  S/D()\nelse\n  S/B()\n  S/C()"),
        "{text}"
    );
}

#[test]
fn the_explanation_has_the_candidates_and_the_misses() {
    let service = without_reply(|request, env| {
        for &data in &request.files {
            env.call("A", m!(data));
        }
        if env.chance(0.2) {
            env.call("B", m!());
        }
    });
    let mut learner = seffer_learner::Learner::new(1);
    learner.add(record(1, 200, &service));
    let text = learner.explain(|_, _| {}).unwrap().1[&operation("Run")].to_string();
    let lines = text.lines().map(|line| line.split_whitespace().join(" ")).collect_vec();
    assert_eq!(
        lines[..2],
        ["candidates for the calls of S/A", "chosen 20 bits for each files[], kinds[]"]
    );
    assert!(
        text.contains("of 200 executions, such as\n") && text.contains("S/B, then OK"),
        "{text}"
    );
}

#[test]
fn distinct_lengths_can_be_counted() {
    let draw = |rng: &mut rand_pcg::Pcg64| {
        let files = (0..rng.random_range(1..12)).map(|_| 100 * rng.random_range(1..9)).collect();
        m! { files }
    };
    let service = without_reply(|r, env| {
        let lengths = std::collections::BTreeSet::from_iter(&r.files);
        lengths.iter().for_each(|_| env.call("A", m! {}));
    });
    let learned = learn_from(draw, service);
    assert_eq!(calls(&learned.predict(&m! { files: vec![100, 300, 100] }), "A"), 2.0);
}
