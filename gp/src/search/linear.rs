//! Exact linear relations, whose constants are solved for instead of searched.

use seffer_model::Binary;

use super::regression::{self, Selection};
use super::terms::{self, Term};
use crate::data::Data;
use crate::number;
use crate::tree::Tree;

const MAX_TERMS: usize = 14;
const MAX_DENOMINATOR: u32 = 1024;
/// How many lines through two rows are tried for a term.
const LINES: usize = 24;

/// `Σ coefficient * term + offset`.
pub(crate) fn sum(parts: &[(f64, &Tree)], offset: f64) -> Tree {
    let scaled = parts.iter().map(|(factor, term)| term.with(Binary::Mul, *factor));
    let total = scaled.reduce(|sum, next| Tree::binary(Binary::Add, &sum, &next));
    total.map_or(Tree::number(offset), |total| total.with(Binary::Add, offset).simplified())
}

/// The multiple of `term`, plus a constant, that most rows lie on, if more than a few do.
///
/// Lines are drawn through neighbours in `order`, which tend to belong to the same piece.
pub(super) fn line(term: &Term, order: &[usize], data: &Data) -> Vec<Tree> {
    let (x, y) = (&term.values, &data.target.values);
    let mut best = (2.max(y.len() / 16).min(y.len() - 1), None);
    for attempt in 0..LINES.min(2 * order.len()) {
        let from = attempt * order.len() / LINES.min(2 * order.len());
        let reach = [1, 3, 1, order.len() / 3][attempt % 4];
        let (a, b) = (order[from], order[(from + reach) % order.len()]);
        let slope = (y[b] - y[a]) / (x[b] - x[a]);
        if !slope.is_normal() || data.target.scale.whole && !is_simple_ratio(slope) {
            continue;
        }
        let offset = y[a] - slope * x[a];
        let on_line = |(x, y): &(&f64, &f64)| (slope * *x + offset - *y).abs() <= 1e-10 * y.abs();
        let support = x.iter().zip(y).filter(on_line).count();
        if support > best.0 {
            best = (support, Some((slope, offset)));
        }
    }
    best.1.map_or(Vec::new(), |(slope, offset)| spellings(&[(slope, &term.tree)], offset, data))
}

fn is_simple_ratio(slope: f64) -> bool {
    let nearly_whole = |value: f64| number::is_whole(value as f32 as f64);
    nearly_whole(slope * 300.0) || nearly_whole(1.0 / slope)
}

/// A sum of multiples of `terms` that gives the target on the rows that `scales` keeps. After each
/// failure, up to `trims` times, the worst rows are given up.
pub(super) fn combination(
    terms: &[Term],
    mut scales: Vec<f64>,
    trims: usize,
    data: &Data,
) -> Vec<Tree> {
    let (columns, goal) = (terms::columns(terms), &data.target.values);
    for _ in 0..=trims {
        let kept: Vec<_> = (0..goal.len()).filter(|&row| scales[row] > 0.0).collect();
        let limit = MAX_TERMS.min(kept.len().saturating_sub(2) * 2 / 3);
        let mut selection = Selection::new(&columns, goal, &scales);
        let mut chosen = selection.choose_best(limit.min(4));
        let errors: Vec<_> = selection.residuals().iter().map(|error| error.abs()).collect();
        chosen.extend(selection.choose_best(limit - chosen.len()));
        if selection.is_complete() && limit > 0 {
            chosen.sort_unstable();
            return solved(&chosen.iter().map(|&at| &terms[at]).collect::<Vec<_>>(), &scales, data);
        }
        let mut worst_first = kept;
        worst_first.sort_by(|a, b| errors[*b].total_cmp(&errors[*a]));
        worst_first[..worst_first.len() / 4].iter().for_each(|&row| scales[row] = 0.0);
    }
    Vec::new()
}

fn solved(terms: &[&Term], scales: &[f64], data: &Data) -> Vec<Tree> {
    let (ones, goal) = (vec![1.0; data.rows()], &data.target.values);
    let columns: Vec<_> = terms.iter().map(|term| &term.values[..]).chain([&ones[..]]).collect();
    let Some(coefficients) = regression::solve(&columns, goal, scales) else { return Vec::new() };
    let size = |cells: &[f64]| cells.iter().fold(0.0, |most, cell| cell.abs().max(most));
    let matters = |at: &usize| coefficients[*at].abs() * size(columns[*at]) > 1e-11 * size(goal);
    let parts: Vec<_> =
        (0..terms.len()).filter(matters).map(|at| (coefficients[at], &terms[at].tree)).collect();
    let offset = Some(terms.len()).filter(matters).map_or(0.0, |at| coefficients[at]);
    spellings(&parts, offset, data)
}

/// A sum without the solver's rounding errors: with decimals, and over a common denominator.
pub(super) fn spellings(parts: &[(f64, &Tree)], offset: f64, data: &Data) -> Vec<Tree> {
    let offset = if offset.abs() < 1e-7 * data.target.scale.knee { 0.0 } else { offset };
    let spelled = |clean: &dyn Fn(f64) -> f64| {
        let parts: Vec<_> = parts.iter().map(|(factor, term)| (clean(*factor), *term)).collect();
        sum(&parts, clean(offset))
    };
    let all_whole = |denominator: &f64| {
        let mut numerators =
            parts.iter().map(|part| part.0).chain([offset]).map(|c| c * denominator);
        numerators.all(|n| (n - n.round()).abs() < 1e-5 * n.abs().min(1.0) + f64::MIN_POSITIVE)
    };
    let denominator = (1..=MAX_DENOMINATOR).map(f64::from).find(all_whole);
    let fraction = denominator.map(|under| {
        spelled(&|value| (value * under).round()).with(Binary::Div, under).simplified()
    });
    let decimal = (denominator != Some(1.0)).then(|| spelled(&|value| number::rounded(value, 9)));
    fraction.into_iter().chain(decimal).collect()
}
