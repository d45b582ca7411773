//! Looks for polynomial pieces in regions: random sets of similar rows, which may lie within one piece.
//!
//! Where a polynomial comes close but is not exact, a period in its residuals shows that a factor is
//! rounded. That rounding becomes a factor of its own, and the fit is repeated:
//!
//! ```text
//! w * h / 144                      residuals repeat with every 16 of w
//! ceil(w / 16) * h / 9             residuals repeat with every 9 of h
//! ceil(w / 16) * ceil(h / 9)       exact
//! ```

use rand::RngExt;
use rand::seq::IndexedRandom;
use seffer_model::{Binary, Unary};

use super::polynomial::{Regression, sparse_sums_in};
use crate::Rng;
use crate::data::evenly_spaced;
use crate::search::enumerate::{Production, Term, enumerate, evaluate};
use crate::search::goal::Goal;
use crate::search::{Depth, Limits, features, linear, period};
use crate::tree::{Kind, Node, Tree};

/// The fewest and the most rows of a region.
const MIN_ROWS: usize = 12;
const MAX_ROWS: usize = 48;
/// A region is cut at most this many times.
const MAX_CUTS: usize = 4;
/// At most this many features are summands, beside those that form products.
const MAX_SUMMANDS: usize = 12;
/// With fewer rows, no period stands out from chance.
const MIN_PERIODIC_ROWS: usize = 40;
/// Up to this period, each shift is tried, and one must be better than none by this share.
const MAX_SHIFTED: f64 = 128.0;
const SHIFT_PENALTY: f64 = 0.03;
/// At most this many factors of a polynomial are rounded.
const MAX_ROUNDINGS: usize = 3;

/// Polynomials over `factors` that meet all rows of `goal`, or all rows of a region.
pub(super) fn polynomials(
    goal: &Goal,
    factors: &[Tree],
    limits: &Limits,
    rng: &mut Rng,
) -> Vec<Tree> {
    let mut all_factors = factors.to_vec();
    let mut terms = monomials(goal, factors, limits.depth);
    let mut pieces = Vec::new();
    let mut open: Vec<usize> = (0..goal.rows()).collect();
    for attempt in 0..=limits.regions {
        if factors.is_empty() || attempt > 0 && open.len() < MIN_ROWS {
            break;
        }
        let region = if attempt == 0 { open.clone() } else { region(&open, factors, goal, rng) };
        let rows: Vec<usize> = evenly_spaced(region.len(), MAX_ROWS).map(|at| region[at]).collect();
        let mut sums = sparse_sums_in(&terms, goal, rows.clone());
        while sums.is_empty()
            && limits.depth == Depth::Deep
            && all_factors.len() < factors.len() + MAX_ROUNDINGS
            && let Some(rounded) = rounded_factor(&terms, factors, goal, &region)
            && !all_factors.contains(&rounded)
        {
            all_factors.insert(0, rounded);
            terms = monomials(goal, &all_factors, limits.depth);
            sums = sparse_sums_in(&terms, goal, rows.clone());
        }
        for piece in sums {
            let values = goal.data.values(&piece);
            open.retain(|&row| !goal.intervals[row].contains(values[row]));
            pieces.push(piece);
        }
    }
    pieces
}

/// The part of the closest polynomial over `factors` that is surely a summand of the goal.
pub(super) fn trend(goal: &Goal, factors: &[Tree]) -> Option<Tree> {
    let rows: Vec<usize> = (0..goal.rows()).collect();
    Regression::new(&monomials(goal, factors, Depth::Deep), goal, &rows)?.whole_part()
}

/// The products of up to three `factors`, or two in a quick search, and other features alone.
fn monomials(goal: &Goal, factors: &[Tree], depth: Depth) -> Vec<Term> {
    let n = factors.len();
    let count = depth.pick((n + 1) * (n + 2) / 2, (n + 1) * (n + 2) * (n + 3) / 6) - 1;
    let products = [Production::Binary(Binary::Mul)];
    let mut terms = enumerate(factors.iter().cloned(), &products, count, &goal.data);
    // A small summand seems irrelevant beside a large product.
    let mut others = features::numbers(&goal.data);
    if others.len() > MAX_SUMMANDS {
        others = features::relevant(&goal.data, &goal.middles(), MAX_SUMMANDS);
    }
    others.retain(|other| !factors.contains(other));
    terms.extend(evaluate(others, &goal.data));
    terms
}

/// Narrows `rows` by random conditions until few are left.
fn region(rows: &[usize], factors: &[Tree], goal: &Goal, rng: &mut Rng) -> Vec<usize> {
    let data = &goal.data;
    let cases = [data.features(Kind::Flag), data.features(Kind::Category)].concat();
    let enough = rng.random_range(2 * MIN_ROWS..2 * MAX_ROWS);
    let mut rows = rows.to_vec();
    for _ in 0..MAX_CUTS {
        let mut narrower = rows.clone();
        if !cases.is_empty() && rng.random_ratio(2, 5) {
            let cells = &data.columns[*cases.choose(rng).expect("there are cases")];
            let case = cells[*rows.choose(rng).expect("there are rows")];
            narrower.retain(|&row| cells[row] == case);
        } else {
            let key = direction(factors, goal, rng);
            narrower.sort_by(|a, b| key[*a].total_cmp(&key[*b]));
            narrower.truncate(rows.len() * rng.random_range(3..7) / 10);
        }
        if narrower.len() >= MIN_ROWS {
            rows = narrower;
        }
        if rows.len() <= enough {
            break;
        }
    }
    rows
}

/// A number by which rows are cut: a factor, the goal, or the ratio of two factors, at which a `min`
/// or `max` changes sides. It has either sign.
fn direction(factors: &[Tree], goal: &Goal, rng: &mut Rng) -> Vec<f64> {
    let mut factor = || goal.data.values(factors.choose(rng).expect("there are factors"));
    let (a, b) = (factor(), factor());
    let key = match rng.random_range(0..6) {
        0 => goal.middles(),
        1 => a.iter().zip(&b).map(|(a, b)| a / (b.abs() + 1.0)).collect(),
        _ => a,
    };
    let sign = if rng.random() { 1.0 } else { -1.0 };
    key.iter().map(|value| sign * value).collect()
}

/// The rounding of one of the `factors` that best explains what a sum of `terms` leaves of `rows`.
fn rounded_factor(terms: &[Term], factors: &[Tree], goal: &Goal, rows: &[usize]) -> Option<Tree> {
    const STEP: f64 = 1e-6;
    if !goal.is_whole || rows.len() < MIN_PERIODIC_ROWS {
        return None;
    }
    let sum = &Regression::new(terms, goal, rows)?.close_approximation()?;
    let goal = goal.select(rows, rows.len());
    let data = &goal.data;
    let values = data.values(sum);
    let residuals: Vec<f64> = goal.middles().iter().zip(&values).map(|(y, x)| y - x).collect();
    let periodic = factors.iter().filter_map(|factor| {
        // A rounding changes the sum in proportion to its slope along the factor.
        let Node::Feature(feature) = factor[0] else { return None };
        let moved = data.values(&sum.with_feature(feature, &factor.with(Binary::Add, -STEP)));
        let slopes = values.iter().zip(moved).map(|(x, moved)| (x - moved) / STEP);
        let signal: Vec<f64> = slopes.zip(&residuals).map(|(slope, r)| slope * r).collect();
        Some((period::strongest(&data.columns[feature], &signal)?, factor, signal))
    });
    let (period, factor, signal) = periodic.max_by(|a, b| a.0.strength.total_cmp(&b.0.strength))?;
    let quotient = |shift: f64| {
        linear::sum(&[(period.cycles, factor)], shift).with(Binary::Div, period.length)
    };
    let mut roundings =
        vec![Tree::unary(Unary::Ceil, &quotient(0.0)), Tree::unary(Unary::Floor, &quotient(0.0))];
    if period.length <= MAX_SHIFTED {
        roundings.extend(
            (1..period.length as u32)
                .map(|shift| Tree::unary(Unary::Ceil, &quotient(shift.into()))),
        );
    }
    // The best rounding has the errors that are most like the residuals.
    let unrounded = data.values(&quotient(0.0));
    let likeness = |rounding: &Tree| {
        let errors: Vec<f64> =
            data.values(rounding).iter().zip(&unrounded).map(|(a, b)| a - b).collect();
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        let likeness: f64 =
            errors.iter().zip(&signal).map(|(error, signal)| (error - mean) * signal).sum();
        likeness.abs() * (1.0 - SHIFT_PENALTY * f64::from(rounding.len() > roundings[0].len()))
    };
    roundings.iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a))).cloned()
}
