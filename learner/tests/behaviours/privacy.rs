//! A model holds no recorded id and no single person's value, and still reproduces the calls.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rand::RngExt;
use seffer_proto::Value::{self, Bool, Category, Float, Int, Length};

use crate::plain::*;

/// The values that must not be found in a model.
#[derive(Default)]
struct Secrets(RefCell<BTreeSet<String>>);

impl Secrets {
    fn int(&self, value: i64) -> Value {
        // Rounding gives round numbers, whoever has one.
        self.0.borrow_mut().extend((value % 10 != 0).then(|| value.to_string()));
        Int(value)
    }

    fn float(&self, value: f64) -> Value {
        self.0.borrow_mut().insert(value.to_string());
        Float(value)
    }

    fn text(&self, text: &str) -> Value {
        self.0.borrow_mut().insert(text.to_owned());
        Category(text.into())
    }

    #[track_caller]
    fn are_not_in(&self, learned: &Plain) {
        let (json, secrets) = (learned.model.to_json(), self.0.borrow());
        let words = json.split(|c: char| !c.is_alphanumeric() && !".@".contains(c));
        let found = Vec::from_iter(words.filter(|word| secrets.contains(*word)));
        assert!(found.is_empty(), "{found:?} in {json}");
    }
}

#[test]
fn amounts_are_rounded_and_thresholds_stay() {
    let secrets = Secrets::default();
    let learned = learn(400, |rng, run| {
        let (salary, north) = (rng.random_range(30_000..200_000), rng.random_range(47.0..55.0));
        let balance = rng.random_range(10_000..900_000);
        run.request = fields([("north", secrets.float(north)), ("pay", secrets.int(salary))]);
        run.ask("A", fields([("pay", Int(salary))]), fields([("balance", secrets.int(balance))]));
        run.call_if(salary > 100_000, "B");
        run.call_if(north > 52.5, "C");
        run.call_if(balance > 300_000, "D");
        run.call_if(salary % 2 == 0, "E");
    });
    learned.shows("if pay > 100000").shows("if north > 52.5").reproduces_its_calls();
    secrets.are_not_in(&learned);
}

#[test]
fn rounding_adds_no_ties() {
    let learned = learn(800, |rng, run| {
        let [amount, balance] = [(); 2].map(|()| rng.random_range(10_000..14_000));
        run.request = fields([("amount", Int(amount))]);
        run.ask("A", fields([]), fields([("balance", Int(balance))]));
        run.call_if(balance >= amount, "B");
    });
    learned.reproduces_its_calls();
}

#[test]
fn a_rare_reply_keeps_its_chance() {
    let learned = learn(800, |rng, run| {
        let data = rng.random_range(1..100_000);
        run.ask("A", fields([]), fields([("data", Length(data))]));
        run.call_if(data < 2300, "B");
    });
    learned.reproduces_its_calls();
}

#[test]
fn a_recorded_request_is_no_extrapolation() {
    let learned = learn(200, |rng, run| {
        let pay = [10_449, 10_451, 10_940, 11_049][rng.random_range(0..4)];
        run.request = fields([("pay", Int(pay))]);
        run.call_if(pay > 10_500, "A");
    });
    for pay in [10_449, 11_049] {
        let warnings = learned.predict(&fields([("pay", Int(pay))])).warnings;
        assert!(!warnings.iter().any(|warning| warning.contains("extrapolation")), "{warnings:?}");
    }
    assert!(
        learned.predict(&fields([("pay", Int(20_000))])).warnings[0].contains("10400 to 11100")
    );
}

#[test]
fn a_guard_on_an_id_becomes_a_chance() {
    let secrets = Secrets::default();
    let learned = learn(400, |rng, run| {
        let nth = rng.random_range(0..4);
        let (member, flag) =
            ([83_749_271, 83_749_274, 83_749_277, 91_234_567][nth], rng.random_bool(0.5));
        let email =
            ["ann@example.org", "bob@example.org", "eve@example.org"][rng.random_range(0..3)];
        run.request = fields([
            ("code", Int([200, 404, 503][rng.random_range(0..3)])),
            ("contact", secrets.text(email)),
            ("flag", Bool(flag)),
            ("member", secrets.int(member)),
        ]);
        run.call("A", fields([("contact", Category(email.into())), ("member", Int(member))]));
        run.call_if(flag && nth == 1, "B");
        run.call_if(email.starts_with('b'), "C");
        run.call_if(run.request[0].1 == Int(404), "D");
    });
    learned
        .shows("contact = contact, member = member")
        .shows("if chance(if flag then 0.3 else 0)")
        .shows("if chance(0.3");
    learned.shows("if code == 404").reproduces_its_calls();
    secrets.are_not_in(&learned);
}

#[test]
fn an_id_gets_no_threshold_by_way_of_another() {
    let secrets = Secrets::default();
    let learned = learn(300, |rng, run| {
        let nth = rng.random_range(0..3);
        let line = secrets.int([4_915_112_345_678, 4_916_055_512_345, 4_917_698_765_432][nth]);
        run.request =
            fields([("line", line), ("user_id", secrets.int(rng.random_range(1 << 27..1 << 30)))]);
        run.call_if(nth == 2, "A");
    });
    learned.shows("if chance(0.3").reproduces_its_calls();
    secrets.are_not_in(&learned);
}

#[test]
fn constants_that_are_someones_are_replaced() {
    let secrets = Secrets::default();
    let learned = learn(300, |rng, run| {
        let (flag, amount) = (rng.random_bool(0.5), rng.random_range(1..99));
        run.request = fields([("amount", Int(amount)), ("flag", Bool(flag))]);
        let account = secrets.int(if flag { 48_213_377 } else { 77_120_913 });
        let left = fields([("left", Int(523_417 - amount))]);
        secrets.int(523_417);
        run.ask(
            "A",
            fields([("account_id", account), ("wait", Int(if flag { 250 } else { 1500 }))]),
            fields([]),
        );
        run.call("B", left);
        run.call("C", fields([("login", secrets.text("jdoe"))]));
    });
    learned.shows("wait = if flag then 250 else 1500");
    secrets.are_not_in(&learned);
}

#[test]
fn ids_in_replies_are_equal_as_often_as_they_were() {
    let (secrets, users) = (Secrets::default(), [48_213_377, 77_120_913, 15_550_123]);
    let learned = learn(600, |rng, run| {
        let [user, owner] = [(); 2].map(|()| users[rng.random_range(0..3)]);
        run.request = fields([("user_id", secrets.int(user))]);
        run.ask("A", fields([]), fields([("owner_id", secrets.int(owner))]));
        run.call_if(user != owner, "B");
    });
    learned.shows("user_id != a.reply.owner_id").reproduces_its_calls();
    secrets.are_not_in(&learned);
}

#[test]
fn kept_text_stays_only_where_a_guard_names_it() {
    let secrets = Secrets::default();
    let learned = learn(300, |rng, run| {
        let city = ["Lyon", "Oslo", "Zagreb", "Graz"][rng.random_range(0..4)];
        let text = if city == "Oslo" { Category(city.into()) } else { secrets.text(city) };
        run.request = fields([("city", text)]);
        run.call_if(city == "Oslo", "A");
    });
    learned.shows(r#"if city == "Oslo""#).reproduces_its_calls();
    secrets.are_not_in(&learned);
}

#[test]
fn lengths_sizes_and_counts_stay_exact() {
    let learned = learn(100, |rng, run| {
        let nth = rng.random_range(0..2);
        let (data, size, wanted) = (
            [12_345, 54_321][nth],
            [70_001, 98_765][rng.random_range(0..2)],
            [101, 137][rng.random_range(0..2)],
        );
        run.request =
            fields([("data", Length(data)), ("file_size", Int(size)), ("wanted", Int(wanted))]);
        run.call("A", fields([("data", Length(wanted as u64))]));
        run.call_if(size > 80_000, "B");
    });
    let json = learned.model.to_json();
    for exact in ["12345.0", "54321.0", "70001.0", "98765.0", "101.0", "137.0"] {
        assert!(json.contains(exact), "no {exact} in {json}");
    }
}

#[test]
fn an_id_among_the_elements_of_a_list_is_not_spelled_out() {
    let secrets = Secrets::default();
    let learned = learn(300, |rng, run| {
        let emails = ["ann@example.org", "bob@example.org", "eve@example.org"];
        let chosen: Vec<usize> =
            (0..rng.random_range(1..4)).map(|_| rng.random_range(0..3)).collect();
        let guest = |&nth: &usize| {
            let member = secrets.int([83_749_271, 83_749_274, 91_234_567][nth]);
            fields([("contact", secrets.text(emails[nth])), ("member", member)])
        };
        run.request = fields([("guests", list(chosen.iter().map(guest)))]);
        run.call_if(chosen.contains(&1), "A");
        run.call_if(chosen[0] == 1, "B");
    });
    // Neither a remainder nor two thresholds around one member may stand in for the id.
    let text = learned.text();
    assert!(
        !text.contains("member % ") && !text.contains("where guests") && !text.contains("any("),
        "{text}"
    );
    secrets.are_not_in(&learned);
}
