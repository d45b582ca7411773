//! Arguments, replies, own time, and what a model may hold.

use insta::assert_snapshot;
use rand::RngExt;

use crate::rig::*;

#[test]
fn arguments_from_sums_and_counts() {
    let learned = learn(|r, env| {
        let text = r.kinds.iter().filter(|kind| **kind == 0).count() as i64;
        env.call("A", m! { n: text, data: r.files.iter().sum(), files: r.files.clone() });
    });
    assert_snapshot!(learned.exact(), @r#"
    S/A(
        n = count(kinds[] == "TEXT"),
        len(data) = sum(len(files[])),
        len(files) = len(files),
        len(files[]) = len(files[]))
    "#);
}

#[test]
fn a_reply_from_either_arm() {
    let learned = learn_replying(|_, env| {
        let hit = env.chance(0.5);
        let data = env.rng.random_range(1..900);
        env.ask("A", m! {}, m! { flag: hit, data: data * u64::from(hit) });
        if !hit {
            env.ask("B", m! {}, m! { data });
        }
        m! { data }
    });
    assert_snapshot!(learned.on_average(), @r"
    a = S/A()
    if a.reply.flag
      return OK(len(data) = len(a.reply.data))
    b = S/B()
    return OK(len(data) = len(b.reply.data))
    ");
}

#[test]
fn own_time_before_a_loop_and_in_it() {
    let learned = learn(|r, env| {
        env.work(5.0 + 0.5 * r.m as f64);
        for &data in &r.files {
            env.work(data as f64 / 2000.0);
            env.call("A", m! {});
        }
    });
    let request = m! { m: 400, files: vec![4000; 50], kinds: vec![0; 50] };
    let seconds = learned.predict(&request).seconds;
    assert!((seconds / (0.205 + 50.0 * 0.00305) - 1.0).abs() < 0.1, "{seconds}");
}

#[test]
fn values_that_nothing_depends_on_stay_out_of_the_model() {
    let learned = learn(|r, env| {
        let pin = env.ask("A", m! { n: 987_654 }, m! { m: 424_242 + r.id % 2 }).m;
        env.call("B", m! { m: pin });
    });
    let json = learned.model.to_json();
    assert!(!json.contains("987654") && !json.contains("42424"), "{json}");
    let bytes = |method| learned.predict(&m! {}).operations[&operation(method)].request_bytes;
    assert_eq!((bytes("A"), bytes("B")), (4.0, 4.0));
}

#[test]
fn a_large_recording_keeps_its_rare_paths_and_their_chances() {
    let model = model_of(record(7, 8000, &|_, env| {
        if env.chance(0.01) {
            env.call("A", m! {});
        }
        m! {}
    }));
    let prediction = predict_with(&model, &[]);
    let recorded = model.find("S/A").unwrap().executions as f64 / 8000.0;
    let predicted = prediction.operations[&operation("A")].calls;
    assert!(
        (predicted / recorded - 1.0).abs() < 0.05,
        "{recorded}\n{}",
        model.show(Default::default())
    );
}

#[test]
fn the_same_recording_gives_the_same_bytes() {
    let service = |r: &M, env: &mut Env| {
        r.files.iter().for_each(|&data| _ = env.attempt("A", m! { data }, 0.1))
    };
    assert_eq!(learn(service).model.to_json(), learn(service).model.to_json());
}

#[test]
fn two_lets_in_a_row() {
    let learned = learn(|r, env| {
        let mut shrunk = |method, wanted, by| {
            if wanted {
                env.ask(method, m! { data: r.data }, m! { data: r.data / by }).data
            } else {
                r.data
            }
        };
        let (data, n) = (shrunk("A", r.flag, 2), shrunk("B", r.n > 5, 3) as i64);
        env.call("C", m! { data, n });
    });
    assert_snapshot!(learned.exact(), @r"
    if flag
      a = S/A(len(data) = len(data))
      let size = len(a.reply.data)
    else
      let size = len(data)
    if n > 5
      b = S/B(len(data) = len(data))
      let data_size = len(b.reply.data)
    else
      let data_size = len(data)
    S/C(n = data_size, len(data) = size)
    ");
}

#[test]
fn totals_beyond_a_threshold() {
    let learned = learn(|r, env| {
        let large = || r.files.iter().filter(|file| **file > 2000);
        env.call("A", m! { n: large().count() as i64, data: large().sum() });
    });
    assert_snapshot!(learned.exact(), @r"
    S/A(
        n = count(len(files[]) > 2000),
        len(data) = sum(len(files[]) where len(files[]) > 2000))
    ");
}

#[test]
fn a_counter_in_a_reply_gets_no_threshold() {
    let revision = std::cell::Cell::new(0);
    let learned = learn(move |_, env| {
        revision.set(revision.get() + 1);
        env.ask("A", m! {}, m! { n: revision.get() });
        // The cache is warm after a while, which has nothing to do with the revision.
        if revision.get() < 60 {
            env.call("B", m! {});
        }
    });
    assert_eq!(learned.text(), "S/A()\nif chance(0.24)\n  S/B()");
}
