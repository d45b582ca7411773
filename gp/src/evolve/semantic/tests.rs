//! Properties of trees, checked on those that evolution draws.

use rand::SeedableRng;
use seffer_model::Expr;
use seffer_proto::{Scalar, Variable};

use super::random::RandomTrees;
use super::variation;
use crate::data::Data;
use crate::search::Goal;
use crate::tree::{Kind, Tree};
use crate::{Column, Rng, Table, Values};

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
        let random = RandomTrees { data: &data };
        let rng = &mut Rng::seed_from_u64(1);
        for _ in 0..3000 {
            let parents = [3, 1].map(|depth| random.tree(kind, depth, rng));
            let tree = variation::crossover(&parents[0], &parents[1], random, rng);
            let tree = variation::mutate(&tree, random, rng);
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
        let simple = tree.simplified().factored(&data.catalog);
        let close = |(a, b): (f64, f64)| (a - b).abs() < 1e-6;
        let kept = data.values(tree).into_iter().zip(data.values(&simple)).all(close);
        let [before, after] = [tree, &simple].map(|tree| tree.to_expr(&data.catalog));
        assert!(kept || !(0..tree.len()).all(is_moderate), "{before} became {after}");
    });
}

#[test]
fn a_subtree_meets_the_goal_that_is_propagated_back_to_it() {
    let checked = std::cell::Cell::new(0);
    for_random_trees(|tree, data| {
        let is_plain = |at| {
            data.values(&tree.subtree(at)).iter().all(|x| x.abs() < 1e6 && (4.0 * x).fract() == 0.0)
        };
        if !(0..tree.len()).all(is_plain) {
            return;
        }
        let own = data.with_target(data.target.kind, &data.values(tree)).unwrap();
        let goal = Goal::of(&own);
        for at in 0..tree.len() {
            let Some(inner) = goal.inside(tree, at) else { continue };
            let expr = tree.to_expr(&data.catalog);
            assert_eq!(inner.misses(&own.values(&tree.subtree(at))), 0, "node {at} of {expr}");
            checked.set(checked.get() + inner.bounded_rows().len());
        }
    });
    assert!(checked.get() > 100_000, "{}", checked.get());
}
