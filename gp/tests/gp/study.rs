//! A study tests its formula on random rows that the search has not seen, and on the largest.

use std::ops::ControlFlow;

use rand::RngExt;
use seffer_gp::Table;
use seffer_gp::{self as gp, Settings, Study};
use seffer_model::Rule;
use seffer_proto::Scalar;

use crate::noise::with_noise;
use crate::tables::Draw::{Flag, Size, Whole};
use crate::tables::{Rows, text};

fn study(table: &Table) -> Study {
    gp::study(table, &Settings::for_models(1), |_| ControlFlow::Continue(()))
}

#[test]
fn held_out_rows_have_no_part_in_the_rule_that_they_test() {
    let rows = Rows::new(1, 100, &[("n", Whole(1, 500))]);
    let mut target = rows.truth("3 * n");
    let before = study(&rows.table(&target)).holdout.unwrap();
    for &row in &before.rows {
        target[row] = Scalar::Number(7.0);
    }
    let after = study(&rows.table(&target));
    assert_eq!((before.rows.len(), after.holdout), (20, Some(before)));
    assert!(matches!(after.fit.formula.rule, Rule::Mostly { .. }));
}

#[test]
fn a_curve_is_tested_on_the_largest_fifth_of_a_feature() {
    let mut rows =
        Rows::new(1, 100, &[]).with_column("n", (1..=100).map(|n| Scalar::Number(n.into())));
    let target = with_noise(&mut rows, "40 + 0.3 * n * n", 0.03);
    let [test] = &study(&rows.table(&target)).extrapolations[..] else { panic!("one feature") };
    assert_eq!((test.feature.to_string(), test.above), ("n".into(), 80.0));
    assert_eq!(test.rows, (80..100).collect::<Vec<_>>());
    let largest = rows.evaluate(&test.curve)[99].number();
    assert!((largest / 3040.0 - 1.0).abs() < 0.03, "{}", test.curve);
    assert_eq!(study(&rows.table(&rows.truth("3 * n"))).extrapolations, []);
}

#[test]
fn a_jump_among_the_largest_rows_is_not_foreseen_by_their_test() {
    let mut rows =
        Rows::new(2, 100, &[]).with_column("n", (1..=100).map(|n| Scalar::Number(n.into())));
    let target = with_noise(&mut rows, "if n > 88 then 9 * n else 2 * n", 0.03);
    let found = study(&rows.table(&target));
    let largest = |curve| rows.evaluate(curve)[99].number();
    assert!(largest(found.fit.formula.rule.expr().unwrap()) > 850.0, "{}", text(&found.fit));
    assert!(largest(&found.extrapolations[0].curve) < 210.0, "{}", found.extrapolations[0].curve);
}

#[test]
fn a_curve_is_preferred_to_a_rule_that_misses_most_rows() {
    let mut rows = Rows::new(1, 200, &[("n", Whole(100, 5000))]);
    let truth = rows.truth("n").into_iter().enumerate();
    let slowed = truth.map(|(row, n)| {
        let factor = if row % 3 == 0 { 1.0 } else { rows.rng.random_range(1.1..3.0) };
        Scalar::Number((n.number() * factor).round())
    });
    let target: Vec<_> = slowed.collect();
    let rule = study(&rows.table(&target)).fit.formula.rule;
    assert!(matches!(rule, Rule::Noisy { .. }), "{rule:?}");
}

#[test]
fn a_constant_tier_is_written_as_a_constant() {
    for seed in 0..4 {
        let rows = Rows::new(seed, 300, &[("n", Size(64.0, 2e6))]);
        let target =
            rows.truth("if n < 1024 then 1 else if n < 65536 then 2 else ceil(n / 65536) + 2");
        let found = text(&study(&rows.table(&target)).fit);
        assert!(found.matches("ceil").count() == 1 && !found.contains("sqrt"), "{found}");
    }
}

#[test]
fn many_settings_that_each_scale_a_time_give_a_product() {
    let flags = ["a", "b", "c", "d", "e"].map(|name| (name, Flag));
    let mut rows = Rows::new(3, 120, &flags).with_drawn("n", Size(10.0, 1e4));
    let formula = "n^0.7 * (if a then 1.6 else 1) * (if b then 0.7 else 1) \
        * (if c then 2 else 1) * (if a and d then 1.5 else 1) * (if e then 1.3 else 1)";
    let truth = rows.truth(formula).into_iter();
    let jitter = |time: Scalar| Scalar::Number(time.number() * rows.rng.random_range(0.95..1.05));
    let target: Vec<_> = truth.map(jitter).collect();
    let rule = study(&rows.table(&target)).fit.formula.rule;
    let beyond = rows.beyond();
    let pairs = beyond.evaluate(rule.expr().unwrap()).into_iter().zip(beyond.truth(formula));
    let error = pairs.map(|(a, b)| (a.number() / b.number() - 1.0).abs()).sum::<f64>() / 300.0;
    assert!(error < 0.04, "{rule:?} is off by {error}");
}

#[test]
fn noise_gives_no_product() {
    for seed in 0..20 {
        let mut rows = Rows::new(seed, 80, &[]).with_bystanders(10);
        let noise = (0..80).map(|_| Scalar::Number(libm::exp(rows.rng.random_range(0.0..2.0))));
        let target: Vec<_> = noise.collect();
        let found = crate::curves::study(&rows, &target);
        assert_eq!(text(&found.fit), "random", "seed {seed}");
    }
}
