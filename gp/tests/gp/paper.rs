//! The method of Faber and Happe.

use std::ops::ControlFlow;

use seffer_gp::Stop;
use seffer_gp::Table;
use seffer_gp::paper::{self, Evolved, Parameters};
use seffer_model::Rule;
use seffer_proto::Scalar;

use crate::tables::{Draw, Rows};

fn evolve(table: &Table, settings: &[&str]) -> Evolved {
    let settings = ["population=300", "generations=20", "restarts=2"].iter().chain(settings);
    let parameters = settings.copied().try_fold(Parameters::default(), Parameters::with).unwrap();
    paper::evolve(table, &parameters, 1, |_| ControlFlow::Continue(())).unwrap()
}

fn values(rows: &Rows, found: &Evolved) -> Vec<Scalar> {
    rows.evaluate(found.study.fit.formula.rule.expr().unwrap())
}

#[test]
fn an_exact_fit_ends_the_search_and_may_read_flags_and_categories() {
    let draws = [("n", Draw::Whole(1, 99)), ("on", Draw::Flag), ("op", Draw::OneOf(&["A", "B"]))];
    let rows = Rows::new(1, 80, &draws);
    for formula in ["n * n + n", "if on then n else 0", r#"if op == "B" then n + 1 else n"#] {
        let found = evolve(&rows.table(&rows.truth(formula)), &[]);
        assert_eq!(found.study.fit.stop, Stop::ExactFit, "{formula}");
        assert_eq!(values(&rows.beyond(), &found), rows.beyond().truth(formula));
    }
}

#[test]
fn repeats_are_averaged_and_validated_together() {
    let points = (0..60).map(|row| Scalar::Number(f64::from(row / 3 + 1)));
    let rows = Rows::new(1, 60, &[]).with_column("n", points);
    let truth = rows.truth("n * n");
    let scattered: Vec<_> = (truth.iter().zip([-0.5, -0.5, 1.0].iter().cycle()))
        .map(|(value, error)| Scalar::Number(value.number() + error))
        .collect();
    let found = evolve(&rows.table(&scattered), &[]);
    assert_eq!(values(&rows, &found), truth);
    let kept_back = found.study.holdout.unwrap().rows;
    assert_eq!(kept_back.len(), 12);
    assert!(kept_back.chunks(3).all(|point| point[0] % 3 == 0 && point[2] == point[0] + 2));
    assert_eq!(
        evolve(&rows.table(&scattered), &["average=false"]).study.fit.stop,
        Stop::OutOfBudget
    );
}

#[test]
fn an_interruption_gives_the_best_so_far() {
    let rows = Rows::new(1, 50, &[("n", Draw::Whole(1, 999))]);
    let (table, mut shares) = (rows.table(&rows.truth("n % 37 + 100")), Vec::new());
    let watch = |share| {
        shares.push(share);
        if shares.len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let found = paper::evolve(&table, &Parameters::default(), 1, watch).unwrap();
    assert_eq!((found.study.fit.stop, shares), (Stop::Interrupted, vec![1.0 / 102.0, 2.0 / 102.0]));
    assert!(found.study.fit.formula.rule.expr().is_some());
}

#[test]
fn the_scatter_is_that_around_the_formula() {
    let rows = Rows::new(1, 100, &[("n", Draw::Whole(1, 99))]);
    let found = evolve(&rows.table(&rows.truth("if n > 95 then 1000000 else n")), &[]);
    let Rule::Noisy { ratio, .. } = found.study.fit.formula.rule else { panic!("{found:?}") };
    assert!((ratio.quantile(0.5).number() - 1.0).abs() < 0.1);
}

#[test]
fn one_row_is_enough() {
    let rows = Rows::new(1, 1, &[("n", Draw::Whole(1, 9))]);
    let found = evolve(&rows.table(&rows.truth("42")), &[]);
    assert_eq!((values(&rows, &found), found.study.holdout), (rows.truth("42"), None));
}
