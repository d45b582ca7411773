//! Noisy curves have tuned constants, follow change points and behave beyond their rows.

use std::ops::ControlFlow;

use rand::RngExt;
use seffer_gp::{self as gp, Settings, Study};
use seffer_model::Expr;
use seffer_proto::Scalar;

use crate::noise::{jitter, timings};
use crate::tables::Draw::{OneOf, Size, Whole};
use crate::tables::Rows;

fn settings() -> Settings {
    let mut settings = Settings::for_models(0);
    settings.evaluations = 0;
    settings
}

fn study(rows: &Rows, target: &[Scalar]) -> Study {
    gp::study(&rows.table(target), &settings(), |_| ControlFlow::Continue(()))
}

/// The curve that a model would get for timings around `formula`.
fn curve(rows: &mut Rows, formula: &str) -> Expr {
    let observed = timings(rows, formula);
    let fit = gp::fit(&rows.table(&observed).measured(), &settings());
    fit.formula.rule.expr().unwrap_or_else(|| panic!("no curve for {formula}")).clone()
}

fn error(rows: &Rows, found: &Expr, formula: &str) -> f64 {
    let pairs = rows.evaluate(found).into_iter().zip(rows.truth(formula));
    pairs.map(|(a, b)| (a.number() / b.number() - 1.0).abs()).sum::<f64>() / rows.count as f64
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
    let found = study(&rows, &observed).fit.formula.rule.expr().unwrap().clone();
    let pairs = rows.evaluate(&found).into_iter().zip(truth);
    let worst = pairs.map(|(a, b)| (a.number() - b.number()).abs()).fold(0.0, f64::max);
    assert!(worst < 10.0, "{found} is off by {worst}");
}

#[test]
fn each_category_may_have_its_own_exponent() {
    let formula = "if op == \"A\" then 3 * n^0.4 else if op == \"B\" then n^0.8 else 0.2 * n^1.3";
    let mut rows = Rows::new(5, 200, &[("n", Size(4.0, 1e4)), ("op", OneOf(&["A", "B", "C"]))]);
    let observed = timings(&mut rows, formula);
    let found = study(&rows, &observed).fit.formula.rule.expr().unwrap().clone();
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
    let observed = rows.truth(formula);
    let disturb = |y: &Scalar| Scalar::Number(y.number() * jitter(&mut rows, 0.05));
    let observed: Vec<_> = observed.iter().map(disturb).collect();
    let found = study(&rows, &observed).fit.formula.rule.expr().unwrap().clone();
    let error = error(&Rows::new(7, 300, &draws), &found, formula);
    assert!(error < 0.15 && found.node_count() <= 100, "{found} is off by {error}");
}

#[test]
fn six_clean_measurements_give_a_curve() {
    let sizes = [10.0, 20.0, 50.0, 100.0, 200.0, 500.0];
    let mut rows = Rows::new(8, 6, &[]).with_column("x", sizes.into_iter().map(Scalar::Number));
    let formula = "0.3 * x^1.5";
    let truth = rows.truth(formula);
    let disturb = |y: &Scalar| Scalar::Number(y.number() * jitter(&mut rows, 0.02));
    let observed: Vec<_> = truth.iter().map(disturb).collect();
    let found = study(&rows, &observed).fit.formula.rule.expr().expect("a curve").clone();
    assert!(error(&rows, &found, formula) < 0.05, "{found}");
}
