//! The terms and conditions that curves are built from.
//!
//! Terms come from bottom-up enumeration. They are products of powers with at most one logarithm,
//! as in the performance model normal form:
//!
//! ```text
//! n, log2(n), n * n, n * log2(n), sqrt(n), 1 / n, n^3, n * sqrt(n), …, n * m, n / m, n * log2(m), …
//! ```
//!
//! A deep search also gets exponential decays, which give saturation and the logistic curve.

use seffer_model::{Binary, Unary};

use crate::data::{Data, distinct};
use crate::number;
use crate::search::Depth;
use crate::search::enumerate::{Production, Term, enumerate, evaluate};
use crate::tree::{Kind, Node, Tree};

/// The grammar for the terms of one feature.
const POWERS: [Production; 4] = [
    Production::Binary(Binary::Mul),
    Production::Unary(Unary::Sqrt),
    Production::Left(1.0, Binary::Div),
    Production::Right(Binary::Pow, 3.0),
];
/// The grammar for the terms of several features.
const INTERACTIONS: [Production; 2] =
    [Production::Binary(Binary::Mul), Production::Binary(Binary::Div)];
/// Longer terms of one feature, such as `n * n * sqrt(n)`, fit by luck more often than they are true.
const MAX_POWER_NODES: usize = 5;
/// Only this many features get terms beyond themselves.
const NONLINEAR_FEATURES: usize = 3;
/// How many times a decay falls by a factor of e until the largest value.
const DECAY_LIFETIMES: [f64; 3] = [2.1, 6.3, 19.0];
/// Only this many values of a category get a condition.
const MAX_CATEGORIES: usize = 32;

/// Each of `features`, and then the terms over the first few of them.
pub(super) fn terms(features: &[Tree], depth: Depth, data: &Data) -> Vec<Term> {
    let leading = &features[..features.len().min(NONLINEAR_FEATURES)];
    let with_logarithm = |x: &Tree| [x.clone(), Tree::unary(Unary::Log2, x)];
    let mut terms = evaluate(features.iter().cloned(), data);
    for x in leading.iter().filter(|x| has_many_values(&data.values(x))) {
        let powers = enumerate(with_logarithm(x), &POWERS, depth.pick(10, 60), data);
        terms.extend(
            powers.into_iter().filter(|term| (2..=MAX_POWER_NODES).contains(&term.tree.len())),
        );
    }
    if leading.len() > 1 {
        let leaves = leading.iter().flat_map(with_logarithm);
        let grammar = &INTERACTIONS[..depth.pick(1, 2)];
        let interactions = enumerate(leaves, grammar, depth.pick(27, 90), data);
        terms.extend(interactions.into_iter().filter(|term| term.tree.features().len() > 1));
    }
    terms.retain(|term| is_in_normal_form(&term.tree));
    if depth == Depth::Deep {
        terms.extend(leading.iter().flat_map(|x| decays(x, data)));
    }
    terms
}

/// Exponential decays along `x`, from slow to fast. Tuning moves their rates afterwards.
pub(super) fn decays(x: &Tree, data: &Data) -> Vec<Term> {
    let cells = data.values(x);
    let largest = cells.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 || !has_many_values(&cells) {
        return Vec::new();
    }
    let decay = |lifetimes: f64| {
        Tree::unary(Unary::Exp, &Tree::binary(Binary::Mul, &Tree::number(-lifetimes / largest), x))
    };
    evaluate(DECAY_LIFETIMES.map(decay), data)
}

/// Whether functions apply to features only, and a logarithm is alone among whole powers.
fn is_in_normal_form(term: &Tree) -> bool {
    let count = |node: Node| term.iter().filter(|other| **other == node).count();
    let is_nested = term.windows(2).any(|pair| {
        matches!(pair[0], Node::Unary(_) | Node::Binary(Binary::Pow)) && pair[1].arity() > 0
    });
    let logarithms = count(Node::Unary(Unary::Log2));
    let fractions = count(Node::Unary(Unary::Sqrt)) + count(Node::Binary(Binary::Div));
    let has_inner_power = term[1..].contains(&Node::Binary(Binary::Pow));
    !is_nested && !has_inner_power && (logarithms == 0 || logarithms == 1 && fractions == 0)
}

/// Whether there are more than two different values. Any function of two values is a line.
pub(super) fn has_many_values(cells: &[f64]) -> bool {
    let Some(second) = cells.iter().find(|cell| **cell != cells[0]) else { return false };
    cells.iter().any(|cell| *cell != cells[0] && cell != second)
}

/// The numbers that `tree` reads and that have more than two values.
pub(super) fn numbers_in(tree: &Tree, data: &Data) -> Vec<usize> {
    let mut features = tree.features();
    features.retain(|&feature| {
        data.catalog.features[feature].kind == Kind::Number
            && has_many_values(&data.columns[feature])
    });
    features
}

/// A condition for each value of a flag, a category or a number with two values. Any other feature
/// has none.
pub(super) fn cases(feature: usize, data: &Data) -> Vec<Tree> {
    let x = Tree::feature(feature);
    let cells = &data.columns[feature];
    let either = |condition: Tree| vec![condition.clone(), condition.negated()];
    match data.catalog.features[feature].kind {
        Kind::Flag => either(x),
        Kind::Category => {
            let labels = distinct(cells.iter().copied()).into_iter().take(MAX_CATEGORIES);
            let is =
                |label| Tree::binary(Binary::Equal, &x, &Node::Category(label as usize).into());
            labels.map(is).collect()
        }
        Kind::Number if !has_many_values(cells) => match knots(cells, 1)[..] {
            [limit] => either(x.with(Binary::Greater, limit)),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Up to `count` round numbers that divide the different values among `cells` into equal parts.
pub(super) fn knots(cells: &[f64], count: usize) -> Vec<f64> {
    let values = distinct(cells.iter().copied());
    let places = (1..=count).map(|nth| nth * values.len() / (count + 1)).filter(|&at| at > 0);
    distinct(places.map(|at| number::simplest(values[at - 1], values[at])))
}
