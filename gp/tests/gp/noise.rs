//! Noise and chance are shown as such, and never as a formula.

use rand::RngExt;
use seffer_gp::{self as gp, Settings};
use seffer_model::Rule;
use seffer_proto::Scalar;

use crate::tables::Draw::{Flag, OneOf, Size, Whole};
use crate::tables::{Rows, text};

/// A factor around 1 with a standard deviation of about `spread`.
pub(crate) fn jitter(rows: &mut Rows, spread: f64) -> f64 {
    libm::exp(spread * (0..3).map(|_| rows.rng.random_range(-1.0..1.0)).sum::<f64>())
}

/// `formula` with a relative noise of about `spread`.
pub(crate) fn with_noise(rows: &mut Rows, formula: &str, spread: f64) -> Vec<Scalar> {
    let truth = rows.truth(formula).into_iter();
    truth.map(|value| Scalar::Number(value.number() * jitter(rows, spread))).collect()
}

/// `formula` with noise, and a stall in one row of twenty.
pub(crate) fn timings(rows: &mut Rows, formula: &str) -> Vec<Scalar> {
    let truth = rows.truth(formula);
    let disturb = |(row, value): (usize, Scalar)| {
        let stall = if row % 20 == 7 { rows.rng.random_range(2.0..9.0) } else { 1.0 };
        Scalar::Number(value.number() * jitter(rows, 0.1) * stall)
    };
    truth.into_iter().enumerate().map(disturb).collect()
}

fn noise(rows: &mut Rows, kind: u64) -> Vec<Scalar> {
    let count = rows.count;
    let cell = |row| match kind % 6 {
        0 => Scalar::Bool(rows.rng.random()),
        1 => Scalar::Bool(row < 3),
        2 => Scalar::Number(rows.rng.random_range(0..4).into()),
        3 => Scalar::Number(rows.rng.random_range(0..100_000).into()),
        4 => Scalar::Number(0.02 * jitter(rows, 0.5)),
        _ => Scalar::Category(["OK", "BUSY", "GONE"][rows.rng.random_range(0..3)].into()),
    };
    (0..count).map(cell).collect()
}

/// How many of `tables` tables of pure noise are given a formula.
fn false_findings(
    tables: u64,
    count: usize,
    columns: usize,
    settings: fn(u64) -> Settings,
) -> usize {
    let is_fooled = |&seed: &u64| {
        let mut rows = Rows::new(seed, count, &[]).with_bystanders(columns);
        let target = noise(&mut rows, seed);
        !gp::fit(&rows.table(&target), &settings(seed)).formula.rule.is_independent()
    };
    (0..tables).filter(is_fooled).count()
}

#[test]
fn noise_gets_no_formula() {
    for (count, columns) in [(80, 5), (80, 60), (1000, 30)] {
        assert_eq!(false_findings(60, count, columns, Settings::quick), 0, "{count} x {columns}");
    }
    assert_eq!(false_findings(12, 80, 20, Settings::for_models), 0);
}

/// A few rows of noise sometimes are just what a real guard would give, so a rate is all there is
/// to check.
#[test]
fn few_rows_of_noise_rarely_look_like_a_formula() {
    for count in [5, 8, 11, 20] {
        for columns in [5, 40] {
            let fooled = false_findings(180, count, columns, Settings::quick);
            assert!(fooled <= 3, "{fooled} formulas for {count} x {columns}");
        }
    }
}

#[test]
fn rows_of_one_execution_are_not_independent_evidence() {
    let group = |row: usize| row / 30;
    let sizes = (0..120).map(|row| Scalar::Number([10.0, 20.0, 30.0, 40.0][group(row)]));
    let rows = Rows::new(0, 120, &[]).with_column("size", sizes);
    let table = rows.table(&rows.truth("size > 20"));
    assert_eq!(text(&gp::fit(&table, &Settings::quick(0))), "size > 20");
    let grouped = table.with_groups((0..120).map(|row| group(row) as u32).collect()).unwrap();
    assert_eq!(text(&gp::fit(&grouped, &Settings::quick(0))), "0.5");
}

#[test]
fn a_compressed_size_is_a_short_ratio() {
    for (count, settings) in [(11, Settings::quick(0)), (2000, Settings::for_models(0))] {
        let mut rows = Rows::new(5, count, &[("x", Size(1e3, 1e6))]).with_bystanders(4);
        let sizes = rows.truth("0.43 * x");
        let shrink = |x: Scalar| Scalar::Number((x.number() * jitter(&mut rows, 0.01)).round());
        let sizes: Vec<_> = sizes.into_iter().map(shrink).collect();
        let fit = gp::fit(&rows.table(&sizes), &settings);
        assert_eq!(text(&fit), "0.43 * x");
        assert!(matches!(fit.formula.rule, Rule::Noisy { .. }));
    }
}

#[test]
fn timings_follow_the_curve_and_keep_their_mean() {
    let draws = [("n", Size(10.0, 1e5)), ("m", Whole(1, 32)), ("op", OneOf(&["R", "W", "S"]))];
    for formula in [
        "2.5 + 0.004 * n",
        "20 + 900 / m",
        "5 + 0.002 * n * m",
        "if op == \"R\" then 1 + 0.01 * n else if op == \"W\" then 8 + 0.2 * n else 30",
        "if n <= 8192 then 0.01 * n + 3 else 0.09 * n",
    ] {
        let mut rows = Rows::new(2, 500, &draws).with_bystanders(5);
        let observed = timings(&mut rows, formula);
        let fit = gp::fit(&rows.table(&observed).measured(), &Settings::for_models(0));
        let Rule::Noisy { typical, ratio } = &fit.formula.rule else { panic!("{formula}") };
        let total = |values: &[Scalar]| values.iter().map(Scalar::number).sum::<f64>();
        let predicted = total(&rows.evaluate(typical)) * ratio.mean();
        assert!((predicted / total(&observed) - 1.0).abs() < 1e-9);
        let beyond = rows.beyond();
        let pairs = beyond.evaluate(typical).into_iter().zip(beyond.truth(formula));
        let error = pairs.map(|(a, b)| (a.number() / b.number() - 1.0).abs()).sum::<f64>() / 300.0;
        assert!(error < 0.08, "{formula} gave {typical}, which is off by {error}");
    }
}

#[test]
fn chance_may_depend_on_a_guard() {
    let rows = Rows::new(0, 2000, &[("cached", Flag), ("n", Whole(0, 99))]);
    let mut turn = 0;
    let miss = |cached: Scalar| {
        turn += usize::from(cached.is_true());
        Scalar::Bool(!cached.is_true() || turn % 10 < 3)
    };
    let target: Vec<_> = rows.truth("cached").into_iter().map(miss).collect();
    let fit = gp::fit(&rows.table(&target), &Settings::quick(0));
    assert_eq!(fit.formula.rule, Rule::Chance("if cached then 0.3 else 1".parse().unwrap()));
}
