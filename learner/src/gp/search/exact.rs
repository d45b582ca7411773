//! Covers the rows with exact pieces and joins them.

use seffer_model::Binary;

use super::{Depth, guard, join, piece, terms};
use crate::gp::data::Data;
use crate::gp::number;
use crate::gp::tree::{Kind, Tree};

/// Formulas that are exact on all or many of the rows.
pub(in crate::gp) fn rules(data: &Data, depth: Depth) -> Vec<Tree> {
    if data.target.kind == Kind::Flag {
        return guard(data, depth).into_iter().collect();
    }
    let mut rules = piecewise(data, depth);
    if depth == Depth::Deep && data.target.kind == Kind::Number {
        rules.extend(peeled(data));
    }
    rules
}

fn piecewise(data: &Data, depth: Depth) -> Vec<Tree> {
    let (mut pieces, mut rest) = (Vec::new(), data.clone());
    let mut arithmetic = true;
    while rest.rows() > 0 && pieces.len() < depth.pick(8, 16) {
        let piece = if arithmetic { piece::best(&rest, depth) } else { None };
        let piece = piece.unwrap_or_else(|| rest.target.mode().into());
        let hits = rest.hits(&piece);
        let covered = hits.iter().filter(|hit| **hit).count();
        if covered < rest.rows() && covered < 2.max(rest.rows() / 24) {
            break;
        }
        // Where constants keep winning, the target is a lookup or noise.
        let constants = pieces.iter().filter(|piece: &&Tree| piece.inputs().is_empty()).count();
        arithmetic = constants < depth.pick(3, 6);
        rest = rest.filter(|row| !hits[row]);
        pieces.push(piece);
    }
    join::joined(pieces, data, depth)
}

/// Undoes an outer `+ x`, `- x` or `* x`, and solves for what is left.
fn peeled(data: &Data) -> Vec<Tree> {
    let mut rules = Vec::new();
    for outer in terms::relevant(data, 4) {
        let operands = data.values(&outer);
        for (op, inverse) in
            [(Binary::Add, Binary::Sub), (Binary::Mul, Binary::Div), (Binary::Sub, Binary::Add)]
        {
            let rows = data.target.values.iter().zip(&operands);
            let rest: Vec<_> = rows.map(|(y, x)| inverse.apply(*y, *x)).collect();
            let fractions = rest.iter().filter(|x| x.is_finite() && !number::is_whole(**x)).count();
            let plausible = !data.target.scale.whole || fractions <= rest.len() / 8;
            if plausible && let Some(inner) = data.aiming_at(Kind::Number, &rest) {
                let solved = piecewise(&inner, Depth::Quick);
                rules.extend(solved.iter().map(|inner| Tree::binary(op, inner, &outer)));
            }
        }
    }
    rules
}
