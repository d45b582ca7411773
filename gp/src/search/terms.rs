//! Small expressions, enumerated bottom-up, with the shortest kept for each column of values.

use seffer_model::{Binary, Unary};

use super::regression::Selection;
use crate::data::Data;
use crate::tree::{Kind, Tree};

pub(crate) use super::enumerate::{Term, evaluate};

pub(crate) fn columns(terms: &[Term]) -> Vec<&[f64]> {
    terms.iter().map(|term| &term.values[..]).collect()
}

/// Every number that varies, and every difference of two identifiers.
pub(super) fn plain(data: &Data) -> Vec<Tree> {
    let identifiers: Vec<_> =
        data.features(Kind::Identifier).into_iter().map(Tree::feature).collect();
    let differences = pairs(&identifiers).map(|(a, b)| Tree::binary(Binary::Sub, a, b));
    let differences = differences.take(if data.target.measured { 0 } else { 64 });
    data.features(Kind::Number).into_iter().map(Tree::feature).chain(differences).collect()
}

/// The `limit` numbers that seem to bear most on the target, in that order: those that a linear
/// fit takes first, then those that go with the target on their own.
pub(crate) fn relevant(data: &Data, limit: usize) -> Vec<Tree> {
    let features = data.features(Kind::Number);
    let columns: Vec<_> = features.iter().map(|&feature| &data.columns[feature][..]).collect();
    // Values far above the median would otherwise decide alone.
    let typical = data.target.median().abs() + data.target.scale.knee;
    let scales: Vec<_> = data.target.values.iter().map(|y| 1.0 / y.abs().max(typical)).collect();
    let even = vec![1.0; data.rows()];
    let mut plain = Selection::new(&columns, &data.target.values, &even);
    let alone = plain.ranking();
    let together = plain.choose_best(limit / 2);
    let relative = Selection::new(&columns, &data.target.values, &scales).choose_best(2);
    let mut chosen = Vec::new();
    for at in together.into_iter().chain(relative).chain(alone) {
        if chosen.len() < limit && !chosen.contains(&at) {
            chosen.push(at);
        }
    }
    chosen.into_iter().map(|at| Tree::feature(features[at])).collect()
}

/// Squares and products of two.
pub(crate) fn products(factors: &[Tree]) -> Vec<Tree> {
    let squares = factors.iter().map(|a| (a, a));
    squares.chain(pairs(factors)).map(|(a, b)| Tree::binary(Binary::Mul, a, b)).collect()
}

/// The usual orders of growth other than the square.
pub(crate) fn growths(x: &Tree) -> [Tree; 5] {
    let log = Tree::unary(Unary::Log2, x);
    [
        Tree::binary(Binary::Mul, x, &log),
        log,
        Tree::unary(Unary::Sqrt, x),
        Tree::binary(Binary::Div, &Tree::number(1.0), x),
        x.with(Binary::Pow, 3.0),
    ]
}

/// The usual bases to the power of `x`, as in a back-off, and the powers of two next to `x`.
pub(super) fn powers(x: &Tree) -> Vec<Tree> {
    let power =
        |base: f64, exponent: &Tree| Tree::binary(Binary::Pow, &Tree::number(base), exponent);
    let levels =
        [Unary::Ceil, Unary::Floor].map(|op| Tree::unary(op, &Tree::unary(Unary::Log2, x)));
    let usual = [2.0, 3.0, 4.0, 5.0, 10.0, 1.5].map(|base| power(base, x));
    usual.into_iter().chain(levels.iter().map(|level| power(2.0, level))).collect()
}

/// `a op b` for each two of `operands`, in both orders where that matters.
pub(crate) fn combinations(operands: &[Tree], ops: &[Binary]) -> Vec<Tree> {
    let mut trees = Vec::new();
    for (a, b) in pairs(operands) {
        for &op in ops {
            trees.push(Tree::binary(op, a, b));
            if matches!(op, Binary::Sub | Binary::Div | Binary::Mod) {
                trees.push(Tree::binary(op, b, a));
            }
        }
    }
    trees
}

/// Each two items once, those with the lower feature first.
fn pairs(items: &[Tree]) -> impl Iterator<Item = (&Tree, &Tree)> {
    let all = items.iter().enumerate().flat_map(|(at, b)| items[..at].iter().map(move |a| (a, b)));
    all.map(|(a, b)| if a.features() <= b.features() { (a, b) } else { (b, a) })
}
