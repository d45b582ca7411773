//! Covers the rows with exact pieces and joins them.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Binary, Unary};

use super::{Depth, clamped, guard, join, piece, regions, terms};
use crate::data::{Data, distinct};
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// In how many regions a deep search looks for polynomial pieces.
const REGIONS: usize = 60;
/// How many categories a lookup has. Each is a level of nesting.
const LOOKUP: std::ops::RangeInclusive<usize> = 9..=64;

/// Formulas that are exact on all or many of the rows.
pub(crate) fn rules(data: &Data, depth: Depth) -> Vec<Tree> {
    if data.target.kind == Kind::Flag {
        return guard(data, depth).into_iter().collect();
    }
    let is_deep = depth == Depth::Deep && data.target.kind == Kind::Number;
    let rng = &mut Pcg64Mcg::seed_from_u64(0);
    let known = if is_deep { regions::pieces(data, REGIONS, rng) } else { Vec::new() };
    let mut rules = piecewise(data, &known, depth);
    rules.extend(clamped::rules(data));
    rules.extend(data.features(Kind::Category).into_iter().filter_map(|at| lookup(at, data)));
    if is_deep && rules.iter().all(|rule| data.hits(rule).contains(&false)) {
        rules.extend(peeled(&data.thinned(128)));
    }
    rules
}

/// The piece that hits most rows may do so by bending towards a plateau, so a large plateau is also
/// tried first. Pieces that are `known` from elsewhere are used where they help.
pub(crate) fn piecewise(data: &Data, known: &[Tree], depth: Depth) -> Vec<Tree> {
    let plateau = Tree::from(data.target.mode());
    let first = piece::best(data, known, depth).unwrap_or_else(|| plateau.clone());
    let is_large = 5 * data.hits(&plateau).iter().filter(|hit| **hit).count() > data.rows();
    let is_rival = is_large && first != plateau && data.hits(&first).contains(&false);
    // A staircase can give all rows of a capped feature, and would then climb on beyond them.
    let is_stair = first.iter().any(|node| matches!(node, Node::Unary(Unary::Ceil | Unary::Floor)));
    let is_often = |copy: &Tree| 2 * data.target.misses(&data.values(copy)) < data.rows();
    let copy = piece::copies(data).filter(|_| is_stair).find(is_often);
    let starts = [first].into_iter().chain(is_rival.then_some(plateau)).chain(copy);
    starts.flat_map(|start| join::joined(cover(start, known, data, depth), data, depth)).collect()
}

/// A constant for each of more categories than pieces could cover, if that gives most rows.
fn lookup(feature: usize, data: &Data) -> Option<Tree> {
    let labels = distinct(data.columns[feature].iter().copied());
    (LOOKUP.contains(&labels.len()) && data.rows() >= 2 * labels.len()).then_some(())?;
    let value = |label: f64| {
        Tree::from(data.filter(|row| data.columns[feature][row] == label).target.mode())
    };
    let case = |rest: Tree, label: &f64| {
        let is = Tree::binary(
            Binary::Equal,
            &Tree::feature(feature),
            &Node::Category(*label as usize).into(),
        );
        Tree::if_then_else(&is, &value(*label), &rest)
    };
    let (last, others) = labels.split_last()?;
    let tree = others.iter().rev().fold(value(*last), case);
    (4 * data.target.misses(&data.values(&tree)) < data.rows()).then_some(tree)
}

/// `piece`, and then again and again the best piece for the rows that are left.
fn cover(mut piece: Tree, known: &[Tree], data: &Data, depth: Depth) -> Vec<Tree> {
    let (mut pieces, mut rest) = (Vec::<Tree>::new(), data.clone());
    loop {
        let hits = rest.hits(&piece);
        let covered = hits.iter().filter(|hit| **hit).count();
        if covered < rest.rows() && covered < 2.max(rest.rows() / 24) {
            return pieces;
        }
        rest = rest.filter(|row| !hits[row]);
        pieces.push(piece);
        if rest.rows() == 0 || pieces.len() == depth.pick(8, 16) {
            return pieces;
        }
        // Where constants keep winning, the target is a lookup or noise.
        let constants = pieces.iter().filter(|piece| piece.features().is_empty()).count();
        let computed =
            if constants < depth.pick(4, 7) { piece::best(&rest, known, depth) } else { None };
        piece = computed.unwrap_or_else(|| rest.target.mode().into());
    }
}

/// Undoes an outer `+ x`, `- x` or `* x`, and solves for what is left.
fn peeled(data: &Data) -> Vec<Tree> {
    let mut rules = Vec::new();
    for outer in terms::relevant(data, 3) {
        let operands = data.values(&outer);
        for (op, inverse) in
            [(Binary::Add, Binary::Sub), (Binary::Mul, Binary::Div), (Binary::Sub, Binary::Add)]
        {
            let rows = data.target.values.iter().zip(&operands);
            let rest: Vec<_> = rows.map(|(y, x)| inverse.apply(*y, *x)).collect();
            let fractions = rest.iter().filter(|x| x.is_finite() && !number::is_whole(**x)).count();
            let plausible = !data.target.scale.whole || fractions <= rest.len() / 8;
            if plausible && let Some(inner) = data.with_target(Kind::Number, &rest) {
                let solved = piecewise(&inner, &[], Depth::Quick);
                rules.extend(solved.iter().map(|inner| Tree::binary(op, inner, &outer)));
            }
        }
    }
    rules
}
