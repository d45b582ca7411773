//! What comes with a formula: its evidence, its exceptions and its bits.

use rand::RngExt;
use seffer_gp::{self as gp, Settings};
use seffer_model::{Expr, FeatureRange, Rule, Threshold};
use seffer_proto::Scalar;

use crate::tables::Draw::{Flag, Size, Whole};
use crate::tables::{Rows, text};

fn numbers(cells: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Scalar> {
    cells.into_iter().map(|cell| Scalar::Number(cell.into()))
}

#[test]
fn a_guard_on_eleven_rows_has_its_gap_range_and_rivals() {
    let sizes = [
        900, 15_000, 64_000, 120_500, 170_000, 191_200, 214_000, 260_000, 301_000, 350_000, 390_000,
    ];
    let rows = Rows::new(0, 11, &[])
        .with_column("size", numbers(sizes))
        .with_column("copy", numbers(sizes))
        .with_column("encoded", numbers(sizes.map(|size| 2 * size + 4)))
        .with_bystanders(3);
    let fit = rows.fit("size > 200000", &Settings::quick(0));
    let (evidence, size) = (&fit.formula.evidence, Expr::named("size"));
    assert_eq!(text(&fit), "size > 200000");
    assert_eq!((evidence.rows, evidence.explained), (11, 1.0));
    assert_eq!(evidence.ranges, [FeatureRange { input: size.clone(), min: 900.0, max: 390_000.0 }]);
    assert_eq!(
        evidence.thresholds,
        [Threshold { input: size, below: 191_200.0, above: 214_000.0 }]
    );
    let rivals: Vec<_> = evidence.alternatives.iter().map(Expr::to_string).collect();
    assert_eq!(rivals, ["copy > 200000", "encoded > 400000"]);
}

#[test]
fn exceptions_do_not_bend_a_rule_and_are_counted_where_they_cannot_be_seen() {
    let mut rows = Rows::new(0, 3000, &[("size", Whole(1000, 400_000))]).with_bystanders(10);
    let mut target = rows.truth("if size > 200000 then size else 0");
    target.iter_mut().filter(|_| rows.rng.random_bool(0.2)).for_each(|y| *y = Scalar::Number(0.0));
    let fit = gp::fit(&rows.table(&target), &Settings::quick(0));
    let Rule::Mostly { usually, share, otherwise } = fit.formula.rule else { panic!("{fit:?}") };
    assert_eq!(usually.to_string(), "if size > 200000 then size else 0");
    assert!((share - 0.8).abs() < 0.03, "{share}");
    assert_eq!(otherwise.mean(), 0.0);
}

#[test]
fn a_rare_case_outside_the_sample_is_found() {
    let rows = Rows::new(0, 3000, &[("n", Whole(0, 1003)), ("size", Size(10.0, 1e6))]);
    for formula in ["if n > 1000 then 0 else size", "min(n, 1000)", "n > 1000"] {
        assert_eq!(text(&rows.fit(formula, &Settings::quick(0))), formula);
    }
}

#[test]
fn bits_are_a_code_length() {
    let mut rows = Rows::new(0, 1000, &[("n", Whole(0, 99)), ("on", Flag)]);
    let bits =
        |rows: &Rows, target: &[Scalar]| gp::fit(&rows.table(target), &Settings::quick(0)).bits;
    assert!(bits(&rows, &rows.truth("3")) < 8.0);
    assert!(bits(&rows, &rows.truth("2 * n + 1")) < 25.0);
    let coin: Vec<_> = (0..1000).map(|_| Scalar::Bool(rows.rng.random())).collect();
    assert!((995.0..1010.0).contains(&bits(&rows, &coin)));
    let die: Vec<_> = numbers((0..1000).map(|_| rows.rng.random_range(0..8))).collect();
    assert!((2990.0..3050.0).contains(&bits(&rows, &die)));
}
