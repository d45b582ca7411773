//! Noisy curves have tuned constants, follow change points and hold beyond their rows.

use std::ops::ControlFlow;

use rand::RngExt;
use seffer_gp::{self as gp, Settings, Study};
use seffer_model::Expr;
use seffer_proto::Scalar;

use crate::noise::{jitter, timings, with_noise};
use crate::tables::Draw::{OneOf, Size, Whole};
use crate::tables::Rows;

fn settings() -> Settings {
    let mut settings = Settings::for_models(0);
    settings.evaluations = 0;
    settings
}

pub(crate) fn study(rows: &Rows, target: &[Scalar]) -> Study {
    gp::study(&rows.table(target), &settings(), |_| ControlFlow::Continue(()))
}

/// The curve that a model would get for timings around `formula`.
fn curve(rows: &mut Rows, formula: &str) -> Expr {
    let observed = timings(rows, formula);
    model_curve(rows, &observed)
}

fn error(rows: &Rows, found: &Expr, formula: &str) -> f64 {
    let pairs = rows.evaluate(found).into_iter().zip(rows.truth(formula));
    pairs.map(|(a, b)| (a.number() / b.number() - 1.0).abs()).sum::<f64>() / rows.count as f64
}

/// The curve that a model gets for `observed`.
fn model_curve(rows: &Rows, observed: &[Scalar]) -> Expr {
    let fit = gp::fit(&rows.table(observed).measured(), &settings());
    fit.formula.rule.expr().expect("a curve").clone()
}

fn studied_curve(rows: &Rows, observed: &[Scalar]) -> Expr {
    study(rows, observed).fit.formula.rule.expr().expect("a curve").clone()
}

#[test]
fn laws_hold_at_twice_the_largest_value() {
    let sizes = Size(2.0, 1000.0);
    let loads = Whole(1, 1000);
    for (formula, draw) in [
        ("31 + 0.47 * x", sizes),
        ("12 + 0.31 * x^1.63", sizes),
        ("90 + 0.7 * x * log2(x)", sizes),
        ("310 + 4.3 * x + 0.000037 * x^3", sizes),
        ("1e6 / (170 + 0.9 * x * x + 0.006 * x^3)", sizes),
        ("7.3 / (1 - x / 2900)", loads),
        ("4.1 + 270 / x", sizes),
        ("83 * x / (1 + 0.004 * (x - 1) + 0.00001 * x * (x - 1))", loads),
        ("640 * (1 - exp(-x / 230))", loads),
        ("100 / (1 + exp((400 - x) / 80))", loads),
        ("10 + 80 * exp(-(x - 400)^2 / 40000)", loads),
        ("min(2.7 * x, 910)", loads),
        ("50 + 0.1 * x + 0.9 * hinge(x - 600)", loads),
        ("7 + 12 * ceil(x / 128)", loads),
    ] {
        let mut rows = Rows::new(1, 150, &[("x", draw)]).with_bystanders(2);
        let observed = with_noise(&mut rows, formula, 0.03);
        let twice = Rows::new(0, 1, &[("x", Whole(2000, 2000))]).with_bystanders(2);
        for found in [model_curve(&rows, &observed), studied_curve(&rows, &observed)] {
            let error = error(&twice, &found, formula);
            assert!(
                error < 0.1 && found.node_count() < 20,
                "{formula} gave {found}, off by {error}"
            );
        }
    }
}

#[test]
fn laws_of_two_numbers_hold_beyond_both() {
    for formula in ["5 + 0.02 * x + 0.9 * x / z", "2 * x^1.4 / z^0.7", "900 * z / (20 + x + 3 * z)"]
    {
        let mut rows = Rows::new(2, 150, &[("x", Size(5.0, 5e3)), ("z", Size(1.0, 64.0))]);
        let observed = with_noise(&mut rows, formula, 0.05);
        let found = model_curve(&rows, &observed);
        let error = error(&rows.beyond(), &found, formula);
        assert!(error < 0.05, "{formula} gave {found}, off by {error}");
    }
}

/// Each of `sizes` for each of three libraries.
fn grid(seed: u64, sizes: &[f64]) -> Rows {
    let libraries = ["A", "B", "C"].map(|name| Scalar::Category(name.into()));
    let count = 3 * sizes.len();
    Rows::new(seed, count, &[])
        .with_column("n", sizes.iter().flat_map(|size| [*size; 3]).map(Scalar::Number))
        .with_column("lib", libraries.into_iter().cycle().take(count))
}

#[test]
fn a_benchmark_of_several_libraries_gets_a_short_law() {
    let sizes = [10, 16, 20, 32, 50, 64, 100, 128, 200, 256, 500, 512, 1000].map(f64::from);
    let time = "if lib == \"A\" then 800 + 25 * n^2 + n^3 \
        else if lib == \"B\" then 300 + 6 * n^2 + 1.2 * n^3 else 600 + 20 * n^2 + 0.2 * n^3";
    let unrelated = "if lib == \"A\" then 3 * n * log2(n) \
        else if lib == \"B\" then 40 + 0.5 * n else 9000 / n";
    for formula in [time, &format!("5e10 / ({time})"), unrelated] {
        for seed in 0..5 {
            let mut rows = grid(seed, &sizes);
            let observed = with_noise(&mut rows, formula, 0.03);
            let found = studied_curve(&rows, &observed);
            let error = error(&grid(0, &[2000.0]), &found, formula);
            assert!(error < 0.15 && found.node_count() <= 60, "{found} is off by {error}");
        }
    }
}

#[test]
fn a_noisy_line_gives_a_line() {
    /// The observed value, from the true one and a standard normal number.
    type Disturbance = fn(f64, f64) -> f64;
    let cases: [(&str, usize, Disturbance); 6] = [
        ("many rows", 5000, |y, noise| y * (1.0 + 0.05 * noise)),
        ("heavy tails", 300, |y, noise| y * libm::exp(0.01 * libm::pow(noise, 5.0))),
        ("added noise", 500, |y, noise| y + 6.0 * noise),
        ("rounding", 1000, |y, noise| (y * (1.0 + 0.1 * noise) / 10.0).round() * 10.0),
        ("a slow ripple", 2000, |y, noise| y * (1.0 + 0.03 * libm::sin(y / 28.0) + 0.005 * noise)),
        ("a fast ripple", 180, |y, noise| y * (1.0 + 0.05 * libm::sin(y / 9.0) + 0.01 * noise)),
    ];
    let formula = "20 + 0.5 * x";
    for (name, count, disturb) in cases {
        let mut rows = Rows::new(3, count, &[("x", Whole(1, 1000))]);
        let truth = rows.truth(formula).into_iter();
        let observe = |y: Scalar| disturb(y.number(), libm::log(jitter(&mut rows, 1.0)));
        let observed: Vec<_> = truth.map(observe).map(Scalar::Number).collect();
        let found = studied_curve(&rows, &observed);
        let error = error(&rows.beyond(), &found, formula);
        assert!(error < 0.03 && found.node_count() == 5, "{name} gave {found}, off by {error}");
    }
}

#[test]
fn a_small_but_clear_step_is_kept() {
    let formula = "if x > 500 then 108 else 100";
    let mut rows = Rows::new(4, 150, &[("x", Whole(1, 1000))]);
    let observed = with_noise(&mut rows, formula, 0.01);
    let found = model_curve(&rows, &observed);
    assert!(error(&rows.beyond(), &found, formula) < 0.01, "{found}");
}

#[test]
fn a_long_curve_has_the_trend_of_the_short_one_which_a_model_gets() {
    // Each combination of the settings has a factor of its own, which no short formula can list.
    let formula = "n^1.5 * (1 + (a * 7 + b * 3 + c * 5 + a * b * c) % 4) * (1 + a) / (1 + b * c)";
    let setting = Whole(0, 3);
    let draws = |sizes| [("n", sizes), ("a", setting), ("b", setting), ("c", setting)];
    let mut rows = Rows::new(5, 500, &draws(Size(10.0, 1000.0)));
    let observed = with_noise(&mut rows, formula, 0.02);
    let found = study(&rows, &observed);
    let long = found.fit.formula.rule.expr().unwrap();
    let short = &found.short_curve.expect("a short curve beside the long one");
    assert!(error(&rows, long, formula) < 0.8 * error(&rows, short, formula), "{long}");
    assert!(model_curve(&rows, &observed).node_count() <= 60);

    let corrections = |size: i64| {
        let rows = Rows::new(6, 50, &draws(Whole(size, size)));
        let pairs = rows.evaluate(long).into_iter().zip(rows.evaluate(short));
        pairs.map(|(long, short)| long.number() / short.number()).collect::<Vec<_>>()
    };
    for (outside, further) in [(1001, 100_000), (9, 2)] {
        for (a, b) in corrections(outside).into_iter().zip(corrections(further)) {
            assert!((a / b - 1.0).abs() < 1e-9, "{long}");
        }
    }
}

#[test]
fn constants_inside_functions_are_tuned() {
    for (formula, draw) in [
        ("3.3 * x^1.37", Size(2.0, 5e3)),
        ("930 * x / (x + 27)", Whole(1, 200)),
        ("13 + 170 * exp(-0.07 * x)", Whole(0, 100)),
    ] {
        let mut rows = Rows::new(1, 200, &[("x", draw)]).with_bystanders(2);
        let found = curve(&mut rows, formula);
        let error = error(&rows.beyond(), &found, formula);
        assert!(error < 0.07 && found.node_count() <= 10, "{formula} gave {found}, off by {error}");
    }
}

#[test]
fn several_jumps_and_kinks_are_followed() {
    for formula in [
        "10 + 0.1 * x + 1.3 * hinge(x - 120) + 5 * hinge(x - 310)",
        "if x < 100 then 20 else if x < 200 then 0.5 * x else if x < 300 then 40 \
         else if x < 400 then 0.7 * x else 130",
    ] {
        let mut rows = Rows::new(2, 300, &[("x", Whole(0, 500))]).with_bystanders(2);
        let found = curve(&mut rows, formula);
        let error = error(&rows, &found, formula);
        assert!(error < 0.04, "{formula} gave {found}, off by {error}");
    }
}

#[test]
fn a_falling_curve_keeps_its_sign_beyond_the_rows() {
    let twice = Rows::new(0, 300, &[("x", Whole(0, 195))]);
    for seed in 0..4 {
        let found = curve(&mut Rows::new(seed, 60, &[("x", Whole(0, 100))]), "130 - x");
        let is_sane = |value: &Scalar| (0.0..200.0).contains(&value.number());
        assert!(twice.evaluate(&found).iter().all(is_sane), "{found}");
    }
}

#[test]
fn a_pole_is_named_where_the_rows_demand_one() {
    let mut rows = Rows::new(3, 200, &[("x", Whole(1, 125))]);
    let queue = timings(&mut rows, "740 / (130 - x)");
    let poles = study(&rows, &queue).poles;
    assert!(matches!(&poles[..], [pole] if (pole.at - 130.0).abs() < 2.0), "{poles:?}");
    let growth = timings(&mut rows, "20 + 0.002 * x * x");
    assert_eq!(study(&rows, &growth).poles, []);
}

#[test]
fn noise_may_be_added_to_values_of_both_signs() {
    let mut rows = Rows::new(4, 200, &[("x", Whole(-100, 100))]).with_bystanders(2);
    let truth = rows.truth("0.03 * x * x - 70");
    let disturb = |y: &Scalar| Scalar::Number(y.number() + libm::log(jitter(&mut rows, 12.0)));
    let observed: Vec<_> = truth.iter().map(disturb).collect();
    let found = studied_curve(&rows, &observed);
    let pairs = rows.evaluate(&found).into_iter().zip(truth);
    let worst = pairs.map(|(a, b)| (a.number() - b.number()).abs()).fold(0.0, f64::max);
    assert!(worst < 10.0, "{found} is off by {worst}");
}

#[test]
fn each_category_may_have_its_own_exponent() {
    let formula = "if op == \"A\" then 3 * n^0.4 else if op == \"B\" then n^0.8 else 0.2 * n^1.3";
    let mut rows = Rows::new(5, 200, &[("n", Size(4.0, 1e4)), ("op", OneOf(&["A", "B", "C"]))]);
    let observed = timings(&mut rows, formula);
    let found = studied_curve(&rows, &observed);
    let error = error(&rows, &found, formula);
    assert!(error < 0.05, "{found} is off by {error}");
}

#[test]
fn random_flags_in_a_short_table_get_no_guard() {
    let is_fooled = |&seed: &u64| {
        let (count, columns) = ([8, 11, 14, 20, 40], [1, 5, 20]);
        let mut rows = Rows::new(seed, count[seed as usize % 5], &[])
            .with_bystanders(columns[seed as usize % 3]);
        let flags: Vec<_> = (0..rows.count).map(|_| Scalar::Bool(rows.rng.random())).collect();
        !study(&rows, &flags).fit.formula.rule.is_independent()
    };
    let fooled = (0..300).filter(is_fooled).count();
    assert!(fooled <= 1, "{fooled} of 300");
}

#[test]
fn few_rows_of_a_system_without_a_short_law_predict_other_settings() {
    let formula = "(if op == \"A\" then 2 * n^0.9 else if op == \"B\" then 11 * n^0.4 \
         else if op == \"C\" then 40 * n^0.15 else if op == \"D\" then 0.7 * n^1.1 else 6 * n^0.5) \
         * (if disk == \"SSD\" then 1 else if op == \"B\" then 3.5 else 1.8)";
    let draws = [
        ("n", Size(30.0, 600.0)),
        ("op", OneOf(&["A", "B", "C", "D", "E"])),
        ("disk", OneOf(&["SSD", "HDD"])),
    ];
    let mut rows = Rows::new(6, 40, &draws);
    let observed = with_noise(&mut rows, formula, 0.05);
    let found = studied_curve(&rows, &observed);
    let error = error(&Rows::new(7, 300, &draws), &found, formula);
    assert!(error < 0.15, "{found} is off by {error}");
}

#[test]
fn six_clean_measurements_give_a_curve() {
    let sizes = [10.0, 20.0, 50.0, 100.0, 200.0, 500.0];
    let mut rows = Rows::new(8, 6, &[]).with_column("x", sizes.into_iter().map(Scalar::Number));
    let formula = "0.3 * x^1.5";
    let observed = with_noise(&mut rows, formula, 0.02);
    let found = studied_curve(&rows, &observed);
    assert!(error(&rows, &found, formula) < 0.05, "{found}");
}
