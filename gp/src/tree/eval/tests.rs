//! Only an optimised build vectorises, so these tests say most with `--release`.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_model::{Binary, Unary};

use super::*;
use crate::data::Data;
use crate::simd::levels;
use crate::{Table, Values};

const BINARY: [Binary; 16] = {
    use Binary::*;
    [
        Add,
        Sub,
        Mul,
        Div,
        Mod,
        Pow,
        Min,
        Max,
        Less,
        LessEqual,
        Greater,
        GreaterEqual,
        Equal,
        NotEqual,
        And,
        Or,
    ]
};
const EDGES: [f64; 12] = [
    0.0,
    1.0,
    2.0,
    0.1,
    0.5,
    710.0,
    67_108_864.0,
    5e-324,
    1e-308,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn number(rng: &mut Pcg64Mcg) -> f64 {
    let size = match rng.random_range(0..6) {
        0 => *EDGES.choose(rng).unwrap(),
        1 => f64::from_bits(rng.random()),
        2 => f64::from(rng.random_range(0..20)),
        3 => f64::from(rng.random_range(0..1 << 30)),
        4 => f64::from(rng.random_range(0..1000)) * 0.1,
        _ => rng.random_range(0.0..10.0),
    };
    if rng.random_bool(0.3) { -size } else { size }
}

fn tree(depth: usize, rng: &mut Pcg64Mcg) -> Tree {
    let operand = |rng: &mut Pcg64Mcg| tree(depth - 1, rng);
    match rng.random_range(if depth == 0 { 0..3 } else { 1..12 }) {
        0 | 1 => Tree::feature(rng.random_range(0..2)),
        2 => Tree::number(number(rng)),
        3 => Tree::if_then_else(&operand(rng), &operand(rng), &operand(rng)),
        4..7 => Tree::unary(*Unary::ALL.choose(rng).unwrap(), &operand(rng)),
        _ => Tree::binary(*BINARY.choose(rng).unwrap(), &operand(rng), &operand(rng)),
    }
}

fn data(columns: [Vec<f64>; 2]) -> Data {
    let target = Values::Numbers(vec![0.0; columns[0].len()]);
    Data { columns: columns.into(), ..Data::new(&Table::new("", Vec::new(), target).unwrap()) }
}

fn scalar(nodes: &mut std::slice::Iter<Node>, row: [f64; 2]) -> f64 {
    let node = *nodes.next().unwrap();
    let mut operand = || scalar(nodes, row);
    match node {
        Node::Number(number) => number,
        Node::Feature(feature) => row[feature],
        Node::Unary(op) => op.apply(operand()),
        Node::Binary(op) => op.apply(operand(), operand()),
        _ => match (operand(), operand(), operand()) {
            (0.0, _, otherwise) => otherwise,
            (_, then, _) => then,
        },
    }
}

fn check(trees: &[Tree], data: &Data) {
    for arch in levels() {
        let mut evaluator = Evaluator { arch, ..Evaluator::default() };
        for tree in trees {
            let values = evaluator.run(tree, &data.columns, data.rows());
            assert_eq!(values.len(), data.rows());
            for (at, found) in values.iter().enumerate() {
                let row = [data.columns[0][at], data.columns[1][at]];
                let wanted = scalar(&mut tree.iter(), row);
                assert!(
                    found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan(),
                    "{arch:?} gives {found:e} for {wanted:e}: {tree:?} of {row:?}"
                );
            }
        }
    }
}

#[test]
fn every_operator_agrees_with_its_scalar_form_at_every_width() {
    let rng = &mut Pcg64Mcg::seed_from_u64(1);
    let edges: Vec<_> = EDGES.iter().flat_map(|edge| [*edge, -edge]).collect();
    let mut rows: Vec<_> = edges.iter().flat_map(|a| edges.iter().map(|b| [*a, *b])).collect();
    let (x, y) = (Tree::feature(0), Tree::feature(1));
    let with_constants = BINARY.iter().flat_map(|&op| {
        let x = &x;
        edges.iter().flat_map(move |&c| [x.with(op, c), Tree::binary(op, &Tree::number(c), x)])
    });
    check(&with_constants.collect::<Vec<_>>(), &data([edges.repeat(3), edges.repeat(3)]));
    for _ in 0..10_000 {
        let (a, b) = (number(rng), number(rng));
        // Multiples and their neighbours are where a remainder goes wrong.
        let multiple = b * f64::from(rng.random_range(0..1 << 27) >> rng.random_range(0..27));
        rows.extend([a, multiple, multiple.next_up(), multiple.next_down()].map(|a| [a, b]));
    }
    let mut trees = Unary::ALL.map(|op| Tree::unary(op, &x)).to_vec();
    trees.extend(BINARY.map(|op| Tree::binary(op, &x, &y)));
    check(&trees, &data([0, 1].map(|feature| rows.iter().map(|row| row[feature]).collect())));
}

#[test]
fn random_trees_agree_with_scalar_evaluation_at_every_width_and_length() {
    let rng = &mut Pcg64Mcg::seed_from_u64(2);
    for rows in [1, 7, 48, 203, BLOCK, BLOCK + 1, 2 * BLOCK + 77] {
        let data = data([(); 2].map(|()| (0..rows).map(|_| number(rng)).collect()));
        check(&(0..200).map(|at| tree(at % 6, rng)).collect::<Vec<_>>(), &data);
    }
}
