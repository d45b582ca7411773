use rand::SeedableRng;
use seffer_model::{Binary, Expr, Unary};
use seffer_proto::{Scalar, Variable};

use super::Parameters;
use super::genome::{HINGE_OF_TWO, Terminals};
use super::operators::{Koza, depth};
use super::parameters::Functions;
use super::rows::{Rows, Scorer};
use crate::data::Data;
use crate::evolve::island::Island;
use crate::tree::{Node, Tree};
use crate::{Column, Rng, Table, Values};

const XS: [f64; 6] = [0.0, 1.0, -3.0, 0.5, 40.0, 100.0];

fn data() -> Data {
    let column = Column::new(Expr::named("x"), Values::Numbers(XS.to_vec()));
    Data::new(&Table::new("y", vec![column], Values::Numbers(XS.to_vec())).unwrap())
}

/// The population after some generations with parents that are chosen at random.
fn drifted(parameters: Parameters, generations: usize) -> Vec<Tree> {
    let parameters = parameters.with("tournament=1").unwrap();
    let mut rng = Rng::seed_from_u64(1);
    let rows = Rows::new(&data(), &parameters, &mut rng);
    let mut island = Island::new(Koza::new(&parameters, &rows, Functions::Extended), rng);
    for _ in 0..=generations {
        island.breed(&parameters.breeding());
    }
    island.population.into_iter().map(|individual| individual.tree).collect()
}

/// The value of a genome by the definitions of its functions.
fn protected(genes: &mut std::slice::Iter<Node>, x: f64) -> f64 {
    let gene = *genes.next().unwrap();
    let operands: Vec<_> = (0..gene.arity()).map(|_| protected(genes, x)).collect();
    match (gene, &operands[..]) {
        (Node::Number(value), _) => value,
        (Node::Unary(Unary::Ln), [0.0]) => 0.0,
        (Node::Unary(Unary::Ln), [a]) => Unary::Ln.apply(a.abs()),
        (Node::Unary(op), [a]) => op.apply(*a),
        (Node::Binary(Binary::Div), [_, 0.0]) => 1.0,
        (Node::Binary(Binary::Pow), [a, b]) => Binary::Pow.apply(a.abs(), *b),
        (HINGE_OF_TWO, [a, b]) => Unary::Hinge.apply(a - b),
        (Node::Binary(op), [a, b]) => op.apply(*a, *b),
        _ => x,
    }
}

#[test]
fn the_printed_formula_has_the_protected_values_that_are_scored() {
    let data = data();
    let terminals = Terminals::of(&data);
    let mut scorer = Scorer::new(&terminals, data.clone());
    let mut guarded = 0;
    for genome in drifted(Parameters::default(), 3) {
        let text = terminals.written(&genome).unwrap().to_expr(&data.catalog).to_string();
        let printed: Expr = text.parse().unwrap();
        guarded += usize::from(text.contains("== 0"));
        for (x, scored) in XS.into_iter().zip(scorer.values(&genome).0) {
            let wanted = protected(&mut genome.iter(), x);
            for value in [*scored, printed.evaluate(&|_: &Variable| Scalar::Number(x)).number()] {
                assert!(value == wanted || value.is_nan() && wanted.is_nan(), "{text} at {x}");
            }
        }
    }
    assert!(guarded > 200);
}

#[test]
fn a_genome_whose_guards_multiply_is_not_written() {
    let x = Tree::feature(0);
    let nested = |levels| (0..levels).fold(x.clone(), |b, _| Tree::binary(Binary::Div, &x, &b));
    let terminals = Terminals::of(&data());
    assert!(terminals.written(&nested(5)).is_some());
    assert!(terminals.written(&nested(29)).is_none());
}

#[test]
fn offspring_keep_to_the_depth_and_to_the_intervals_of_constants() {
    for mutation in ["gaussian", "local", "uniform"] {
        let settings = ["population=200", "max-depth=7", &format!("mutation={mutation}")];
        let parameters = settings.into_iter().try_fold(Parameters::default(), Parameters::with);
        let population = drifted(parameters.unwrap(), 20);
        assert_eq!(population.iter().map(|genome| depth(genome)).max(), Some(7));
        for node in population.iter().flat_map(|genome| genome.iter()) {
            let Node::Number(value) = node else { continue };
            assert!((0.0..1.0).contains(value) || value.fract() == 0.0 && value.abs() <= 100.0);
        }
    }
}
