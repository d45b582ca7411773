//! Writes sums of terms whose coefficients have been solved for.

use seffer_model::Binary;

use crate::data::Data;
use crate::number;
use crate::tree::Tree;

const MAX_DENOMINATOR: u32 = 1024;
/// A solved coefficient is right to this many digits.
const DIGITS: i32 = 9;

/// `Σ coefficient * term + offset`.
pub(super) fn sum(parts: &[(f64, &Tree)], offset: f64) -> Tree {
    let scaled = parts.iter().map(|(coefficient, term)| term.with(Binary::Mul, *coefficient));
    let total = scaled.reduce(|sum, next| Tree::binary(Binary::Add, &sum, &next));
    total.map_or(Tree::number(offset), |total| total.with(Binary::Add, offset).simplified())
}

/// Puts the terms of a sum in the order in which a person would list them: the longest first, and
/// otherwise as in the table.
pub(super) fn sort(parts: &mut [(f64, &Tree)]) {
    parts.sort_by_key(|(_, term)| (std::cmp::Reverse(term.len()), term.features()));
}

/// A sum without the solver's rounding errors: over a common denominator, and with decimals.
pub(super) fn spellings(parts: &[(f64, &Tree)], offset: f64, data: &Data) -> Vec<Tree> {
    let offset = if offset.abs() < 1e-7 * data.target.scale.knee { 0.0 } else { offset };
    let spelled = |clean: &dyn Fn(f64) -> f64| {
        let mut parts: Vec<(f64, &Tree)> =
            parts.iter().map(|(c, term)| (clean(*c), *term)).collect();
        sort(&mut parts);
        sum(&parts, clean(offset)).factored(&data.catalog)
    };
    let is_common = |denominator: &f64| {
        let mut numerators =
            parts.iter().map(|part| part.0).chain([offset]).map(|c| c * denominator);
        numerators.all(|n| (n - n.round()).abs() < 1e-5 * n.abs().min(1.0) + f64::MIN_POSITIVE)
    };
    let denominator = (1..=MAX_DENOMINATOR).map(f64::from).find(is_common);
    let mut trees = Vec::new();
    if let Some(denominator) = denominator {
        let numerator = spelled(&|value| (value * denominator).round());
        trees.push(numerator.with(Binary::Div, denominator).simplified());
    }
    if denominator != Some(1.0) {
        trees.push(spelled(&|value| number::rounded(value, DIGITS)));
    }
    trees
}
