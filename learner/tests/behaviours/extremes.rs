//! Extreme inputs: very large integers, NaNs and infinities, and messages with very many fields.

use rand::RngExt;
use rand_pcg::Pcg64;
use seffer_proto::Value::{Bool, Float, Int, Length, Uint};

use crate::plain::*;
use crate::rig::{calls, entry, predict_with};

const NANOS: i64 = 1_700_000_000_000_000_000;

#[test]
fn ids_that_differ_in_their_last_digit() {
    let learned = learn(300, |rng, run| {
        let from = rng.random_range(1 << 63..u64::MAX - 9);
        let to = from + rng.random_range(0..3);
        run.request = fields([("from_id", Uint(from)), ("to_id", Uint(to))]);
        run.call_if(from != to, "A");
    });
    learned.shows("if from_id != to_id").reproduces_its_calls();
    let transfer = |to| fields([("from_id", Uint(u64::MAX)), ("to_id", Uint(to))]);
    assert_eq!([u64::MAX, u64::MAX - 1].map(|to| learned.calls(&transfer(to), "A")), [0.0, 1.0]);

    let settings = ["from_id=18446744073709551615", "to_id=18446744073709551614"];
    assert_eq!(calls(&predict_with(&learned.model, &settings), "A"), 1.0);
}

#[test]
fn nanosecond_times_are_subtracted_copied_and_added_to() {
    let learned = learn(300, |rng, run| {
        let start = NANOS + rng.random_range(0..NANOS / 10);
        let (end, n) = (start + rng.random_range(0..=12), rng.random_range(1..100));
        run.request = fields([("start_ns", Int(start)), ("end_ns", Int(end)), ("n", Int(n))]);
        run.call("A", fields([("end_ns", Int(end)), ("due_ns", Int(start + 1000 * n))]));
        run.call_times(end - start, "B");
    });
    learned.shows("end_ns = end_ns").shows("due_ns = start_ns + 1000 * n");
    learned.shows("repeat end_ns - start_ns times").reproduces_its_calls();
    assert_eq!(
        learned.calls(&fields([("start_ns", Int(NANOS + 1)), ("end_ns", Int(NANOS + 8))]), "B"),
        7.0
    );
}

#[test]
fn large_ids_in_a_list() {
    let learned = learn(200, |rng, run| {
        let user = NANOS + rng.random_range(0..1000);
        let items =
            (0..rng.random_range(1..6)).map(|at| (user + 10 + at, user + rng.random_range(0..2)));
        let items = Vec::from_iter(items);
        let element =
            |&(id, owner): &(i64, i64)| fields([("id", Int(id)), ("owner_id", Int(owner))]);
        run.request = fields([("items", list(items.iter().map(element))), ("user_id", Int(user))]);
        for (id, owner) in items {
            run.call("A", fields([("id", Int(id))]));
            run.call_if(owner != user, "B");
        }
    });
    learned
        .shows("S/A(id = items[].id)")
        .shows("if items[].owner_id != user_id")
        .reproduces_its_calls();
}

/// A score, or now and then something that is not finite.
fn score(rng: &mut Pcg64) -> f64 {
    let undefined = [f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    undefined.get(rng.random_range(0..24)).copied().unwrap_or_else(|| rng.random())
}

#[test]
fn a_nan_spoils_its_own_row_only() {
    let learned = learn(400, |rng, run| {
        let (score, noise) =
            (score(rng), if rng.random_bool(0.7) { f64::NAN } else { rng.random() });
        run.request = fields([("noise", Float(noise)), ("score", Float(score))]);
        run.call("A", fields([("score", Float(score)), ("twice", Float(2.0 * score))]));
        run.call_if(score > 0.5, "B");
    });
    learned
        .shows("score = score, twice = 2 * score")
        .shows("if score > 0.5 ")
        .reproduces_its_calls();
}

#[test]
fn a_nan_takes_the_arm_that_it_took() {
    for nan_takes_a in [true, false] {
        let learned = learn(400, |rng, run| {
            let score = score(rng);
            run.request = fields([("score", Float(score))]);
            run.call(
                if score > 0.5 || score.is_nan() && nan_takes_a { "A" } else { "B" },
                fields([]),
            );
        });
        let calls = |score| learned.calls(&fields([("score", Float(score))]), "A");
        assert_eq!([0.1, 0.9, f64::NAN].map(calls), [0.0, 1.0, f64::from(nan_takes_a)]);
    }
}

#[test]
fn the_ends_of_the_floats_leave_a_model_readable() {
    let learned = learn(200, |rng, run| {
        let x = [f64::MAX, f64::MIN, 5e-324, f64::NAN, 1.0, 2.0][rng.random_range(0..6)];
        let ends = list([
            fields([("x", Float(x))]),
            fields([("x", Float(f64::MAX * rng.random::<f64>()))]),
        ]);
        run.request = fields([("ends", ends), ("x", Float(x)), ("y", Float(f64::NAN))]);
        run.ask(
            "A",
            fields([("y", Float(f64::INFINITY))]),
            fields([("x", Float(x * rng.random::<f64>()))]),
        );
        run.call_if(x > 1.5, "B");
    });
    learned.reproduces_its_calls();
}

fn wide(numbers: &[i64]) -> Fields {
    numbers.iter().enumerate().map(|(at, number)| (format!("f{at:03}"), Int(*number))).collect()
}

fn draw(rng: &mut Pcg64, count: usize, most: i64) -> Vec<i64> {
    (0..count).map(|_| rng.random_range(1..=most)).collect()
}

#[test]
fn any_field_of_a_wide_request_can_decide() {
    let learned = learn(200, |rng, run| {
        let mut f = draw(rng, 1000, 1000);
        f[700] = rng.random_range(0..5);
        f[801] = if rng.random_bool(0.4) { f[350] } else { f[801] };
        run.request = wide(&f);
        run.call("A", fields([("n", Int(100 * f[640] + f[910])), ("m", Int(f[555]))]));
        run.call_if(f[999] > 500, "B");
        run.call_times(f[700], "C");
        run.call_if(f[350] == f[801], "D");
        run.call_if(rng.random_bool(0.5), "E");
    });
    learned
        .shows("m = f555, n = 100 * f640 + f910")
        .shows("if f999 > 500")
        .shows("repeat f700 times");
    learned.shows("if f350 == f801").shows("if chance(0.").reproduces_its_calls();
}

#[test]
fn any_field_of_a_wide_reply_can_decide_and_be_handed_on() {
    let learned = learn(150, |rng, run| {
        let (f, flag, data) = (draw(rng, 320, 1000), rng.random_bool(0.5), rng.random_range(1..99));
        run.ask(
            "A",
            fields([]),
            [wide(&f), fields([("flag", Bool(flag)), ("text", Length(data))])].concat(),
        );
        run.call("B", wide(&f));
        if flag && f[319] > 300 {
            run.call("C", fields([("text", Length(data))]));
        }
    });
    learned
        .shows("a.reply.f319 > 300")
        .shows("a.reply.flag")
        .shows("len(text) = len(a.reply.text)");
    let call = entry(&learned.model).calls().nth(1).unwrap();
    let copies = call
        .arguments
        .fields
        .iter()
        .filter(|f| f.value.rule.to_string() == format!("a.reply.{}", f.target));
    assert_eq!(copies.count(), 320);
}

#[test]
fn a_narrow_gap_keeps_its_digits() {
    let learned = learn(300, |rng, run| {
        let x = 1000.0 + rng.random_range(0..50) as f64 / 100.0;
        run.request = fields([("x", Float(x))]);
        run.call_if(x > 1000.275, "A");
    });
    learned.shows("between 1000.27 and 1000.28").reproduces_its_calls();
}
