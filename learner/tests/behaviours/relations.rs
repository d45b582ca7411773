//! Requests "as recorded" keep how their fields compare.

use rand::RngExt;
use seffer_proto::Value::{Bool, Category, Float, Int, Length};

use crate::plain::*;
use crate::rig::{calls, predict_with};

#[test]
fn two_ids_that_are_often_equal() {
    for most in [9, 5000, 1 << 40] {
        let learned = learn(400, |rng, run| {
            let (from, other) = (rng.random_range(1..most), rng.random_range(1..most));
            let to = if rng.random_bool(0.3) { from } else { other };
            let flag = rng.random_bool(if from == to { 0.1 } else { 0.8 });
            run.request =
                fields([("flag", Bool(flag)), ("from_id", Int(from)), ("to_id", Int(to))]);
            run.call_if(from != to, "A");
            run.call_if(from != to && flag, "B");
        });
        learned.shows("from_id != to_id").reproduces_its_calls();

        let calls = |settings: &[&str]| calls(&predict_with(&learned.model, settings), "A");
        assert_eq!(calls(&["from_id=7"]), calls(&[]));
        assert_eq!(calls(&["to_id=7", "from_id=8"]), 1.0);
    }
}

#[test]
fn a_number_that_is_mostly_just_above_another() {
    let learned = learn(400, |rng, run| {
        let b = rng.random_range(100_000..900_000);
        let a = b + rng.random_range(-20..80);
        run.request = fields([("a", Int(a)), ("b", Int(b))]);
        run.call_if(a > b, "A");
        run.call_if(b > 300_000, "B");
        run.call_times(a / 100_000, "C");
    });
    learned.shows("if a > b").reproduces_its_calls();
}

#[test]
fn fractions_lengths_and_texts() {
    let learned = learn(400, |rng, run| {
        let (bid, limit) = (rng.random_range(1.0..500.0), rng.random_range(10..2000));
        let (ask, data) = (bid * rng.random_range(0.9..1.02), limit + rng.random_range(-9..3));
        let here = rng.random_range(0..6);
        let there = if rng.random_bool(0.7) { here } else { rng.random_range(0..6) };
        let region =
            |nth: usize| Category(["north", "south", "east", "west", "up", "down"][nth].into());
        run.request = fields([
            ("ask", Float(ask)),
            ("bid", Float(bid)),
            ("data", Length(data as u64)),
            ("here", region(here)),
            ("limit", Int(limit)),
            ("there", region(there)),
        ]);
        run.call_if(bid > ask, "A");
        run.call_if(data > limit, "B");
        run.call_if(here != there, "C");
    });
    learned.shows("here != there").reproduces_its_calls();
}

#[test]
fn two_fields_of_each_element() {
    let learned = learn(300, |rng, run| {
        let mut items = Vec::new();
        for _ in 0..rng.random_range(1..6) {
            let (id, old) = (rng.random_range(1..1 << 30), rng.random_range(1000..9000));
            let new = old + i64::from(rng.random_bool(0.25)) * rng.random_range(-99..99);
            items.push(fields([("id", Int(id)), ("new", Int(new)), ("old", Int(old))]));
            run.call("A", fields([("id", Int(id))]));
            run.call_if(old != new, "B");
        }
        run.request = fields([("items", list(items))]);
    });
    learned.shows("items[].new != items[].old").reproduces_its_calls();
}

#[test]
fn the_count_between_two_offsets() {
    let learned = learn(300, |rng, run| {
        let first = rng.random_range(0..1_000_000);
        let last = first + rng.random_range(0..8);
        run.request = fields([("first", Int(first)), ("last", Int(last))]);
        run.call_times(last - first, "A");
    });
    learned.shows("repeat last - first times").reproduces_its_calls();
}
