//! Tables so long that only a sample of them is searched.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_gp::{self as gp, Column, Table, Values};
use seffer_model::{Expr, Rule};

const ROWS: usize = 150_000;

/// The rule for a target that is made from the row's number and a random `n` below 100,000.
fn rule(target: impl Fn(usize, f64) -> f64) -> Rule {
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    let n: Vec<_> = (0..ROWS).map(|_| f64::from(rng.random_range(0..100_000))).collect();
    let y = n.iter().enumerate().map(|(row, n)| target(row, *n)).collect();
    let columns = vec![Column::new(Expr::named("n"), Values::Numbers(n))];
    let table = Table::new("y", columns, Values::Numbers(y)).unwrap();
    let fit = gp::fit(&table, &gp::Settings::quick(1));
    assert_eq!(fit.formula.evidence.rows, ROWS as u64);
    fit.formula.rule
}

#[test]
fn a_threshold_is_placed_with_all_rows() {
    let rule = rule(|_, n| if n > 61_237.0 { 7.0 } else { 3.0 * n });
    assert!(matches!(rule, Rule::Exact(_)), "{rule:?}");
}

#[test]
fn a_cap_that_few_rows_reach_is_found() {
    assert_eq!(rule(|_, n| n.min(99_994.0)), Rule::Exact("min(n, 99994)".parse().unwrap()));
}

#[test]
fn one_wrong_row_is_enough_to_make_a_rule_inexact() {
    let rule = rule(|row, n| if row == 77_777 { 1.0 } else { 3.0 * n });
    assert!(matches!(&rule, Rule::Mostly { usually, .. } if usually.to_string() == "3 * n"));
}
