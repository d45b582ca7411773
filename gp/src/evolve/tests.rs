//! Properties of trees, checked on those that evolution draws.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_model::Expr;
use seffer_proto::{Scalar, Variable};

use super::genes::Genes;
use super::variation;
use crate::data::Data;
use crate::tree::{Kind, Tree};
use crate::{Column, Table, Values};

const ROWS: u32 = 12;

fn cell(column: &str, row: u32) -> Scalar {
    match column {
        "a" => Scalar::Number(f64::from(row * 7 % 11) - 3.0),
        "b" => Scalar::Number(f64::from(row * row)),
        "on" => Scalar::Bool(row.is_multiple_of(3)),
        _ => Scalar::Category(["R", "W"][row as usize % 2].into()),
    }
}

/// Calls `check` with random numbers and conditions, each a child of two others.
fn for_random_trees(check: impl Fn(&Tree, &Data)) {
    let cells = |name| (0..ROWS).map(move |row| cell(name, row));
    let numbers = |name| Values::Numbers(cells(name).map(|cell| cell.number()).collect());
    let flags = Values::Flags(cells("on").map(|cell| cell.is_true()).collect());
    let modes = Values::Categories(cells("mode").map(|cell| cell.category().into()).collect());
    let columns =
        [("a", numbers("a")), ("b", numbers("b")), ("on", flags.clone()), ("mode", modes)];
    let columns = columns.map(|(name, values)| Column::new(Expr::named(name), values));
    for (kind, target) in [(Kind::Number, numbers("b")), (Kind::Flag, flags)] {
        let data = Data::new(&Table::new("y", columns.to_vec(), target).unwrap());
        let mut genes = Genes::new(&data, Pcg64Mcg::seed_from_u64(1));
        for _ in 0..3000 {
            let tree = variation::crossed(&genes.tree(kind, 3), &genes.tree(kind, 1), &mut genes);
            let tree = variation::mutated(&tree, &mut genes);
            assert_eq!(tree.kind(0, &data.catalog), Some(kind), "{tree:?}");
            check(&tree, &data);
        }
    }
}

#[test]
fn the_evaluator_agrees_with_the_interpreter() {
    for_random_trees(|tree, data| {
        let expr = tree.to_expr(&data.catalog);
        for (row, value) in (0..).zip(data.values(tree)) {
            let scalar = expr.evaluate(&|variable: &Variable| cell(&variable.to_string(), row));
            let expected = scalar.number() + f64::from(scalar.is_true());
            assert!(value == expected || value.is_nan() && expected.is_nan(), "{expr}, row {row}");
        }
    });
}

#[test]
fn simplifying_keeps_values() {
    for_random_trees(|tree, data| {
        let is_moderate = |at| data.values(&tree.subtree(at)).iter().all(|value| value.abs() < 1e6);
        let simple = tree.simplified().factored();
        let close = |(a, b): (f64, f64)| (a - b).abs() < 1e-6;
        let kept = data.values(tree).into_iter().zip(data.values(&simple)).all(close);
        let [before, after] = [tree, &simple].map(|tree| tree.to_expr(&data.catalog));
        assert!(kept || !(0..tree.len()).all(is_moderate), "{before} became {after}");
    });
}
