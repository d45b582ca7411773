//! Solves for the constants of `ceil`, `floor` and `%`. A row does not fix such a constant, but
//! confines it:
//!
//! ```text
//! ceil(n / k)     n = 50 gives 2, so k is from 25 to below 50
//!                 n = 51 gives 3, so k is from 17 to below 25.5       k = 25
//! ```

use seffer_model::{Binary, Unary};

use crate::data::{distinct, evenly_spaced};
use crate::number;
use crate::regression;
use crate::search::enumerate::Term;
use crate::search::goal::{Goal, Interval};
use crate::search::{linear, period};
use crate::tree::{Node, Tree};

/// A staircase must meet more than one in this many rows.
const MIN_SHARE: usize = 8;
/// The number of staircases that are offered for one term.
const STAIRCASES: usize = 3;
/// A staircase with more steps than this is found by regression.
const MAX_SHORT_STEPS: usize = 8;
/// The greatest factor in a quotient such as `3 * n / 4`.
const MAX_FACTOR: u8 = 9;
/// Stands for a whole constant that is yet to be solved for.
const UNKNOWN: f64 = 1_234_567.0;
/// The greatest modulus for which every factor is tried.
const MAX_MODULUS: f64 = 2048.0;

/// A goal whose values are all `unit * step + base`, in terms of those steps.
pub(super) struct Steps {
    pub unit: f64,
    pub base: f64,
    pub intervals: Vec<Interval>,
}

impl Steps {
    /// The largest unit that suits `rows` of a whole goal.
    pub(super) fn of(goal: &Goal, rows: impl Iterator<Item = usize>) -> Self {
        let ends: Vec<f64> =
            rows.flat_map(|row| [goal.intervals[row].low, goal.intervals[row].high]).collect();
        let unit = ends.iter().fold(0.0, |unit, end| number::gcd(unit, end - ends[0])).max(1.0);
        let base = ends[0].rem_euclid(unit);
        let intervals = goal.intervals.iter().map(|i| i.map(|y| (y - base) / unit)).collect();
        Self { unit, base, intervals }
    }
}

/// `unit * ceil(term / divisor) + offset` and the same with `floor`, for the likeliest constants.
pub(super) fn staircases(term: &Term, goal: &Goal) -> Vec<Tree> {
    if !goal.is_whole {
        return Vec::new();
    }
    let Steps { unit, base, intervals } = Steps::of(goal, 0..goal.rows());
    let middles: Vec<f64> = intervals.iter().map(|interval| interval.middle()).collect();
    let ones = vec![1.0; middles.len()];
    let intercept =
        regression::solve(&[&ones, &term.values], &middles, &ones).map_or(0.0, |l| l[0]);
    let offsets = distinct([0.0, 1.0, 2.0, -1.0, intercept.floor() + 0.0, intercept.ceil() + 0.0]);
    let clamped = beyond_extremes(&intervals);
    let mut found = Vec::new();
    for offset in offsets {
        for rounding in [Unary::Ceil, Unary::Floor] {
            let Some((divisors, rows)) = divisors(&term.values, &clamped, offset, rounding) else {
                continue;
            };
            // An offset is one more way to suit rows by chance.
            let bonus = if offset == 0.0 { goal.rows() / MIN_SHARE } else { 0 };
            if rows > goal.rows() / MIN_SHARE {
                found.push((rows + bonus, divisors, offset, rounding));
            }
        }
    }
    found.sort_by_key(|(rows, ..)| std::cmp::Reverse(*rows));
    let mut trees = Vec::new();
    for (_, divisors, offset, rounding) in found.into_iter().take(STAIRCASES) {
        for quotient in quotients(&term.tree, divisors) {
            let stair = Tree::unary(rounding, &quotient);
            trees.push(linear::sum(&[(unit, &stair)], base + unit * offset));
        }
    }
    trees
}

/// `ceil((term + shift) / divisor)`, for a goal with so few steps that regression cannot tell its slope.
pub(super) fn short_staircase(term: &Tree, goal: &Goal) -> Option<Tree> {
    if !goal.is_whole_points() {
        return None;
    }
    let Steps { unit, base, intervals } = Steps::of(goal, 0..goal.rows());
    // The values that the term has at each step.
    let mut spans: Vec<(f64, Interval)> = Vec::new();
    for (x, step) in goal.data.values(term).into_iter().zip(intervals.iter().map(|step| step.low)) {
        match spans.iter().position(|(known, _)| *known == step) {
            Some(at) => {
                spans[at].1 =
                    Interval { low: x.min(spans[at].1.low), high: x.max(spans[at].1.high) }
            }
            None if spans.len() < MAX_SHORT_STEPS && number::is_whole(x) => {
                spans.push((step, Interval::between(x, x)))
            }
            None => return None,
        }
    }
    let mut divisors = Interval { low: 2.0, high: f64::INFINITY };
    for (from, lower) in &spans {
        for (to, upper) in spans.iter().filter(|(to, _)| to >= from) {
            let low = (upper.high - lower.low + 1.0) / (to - from + 1.0);
            let high = if to - from > 1.0 {
                (upper.low - lower.high - 1.0) / (to - from - 1.0)
            } else {
                f64::INFINITY
            };
            divisors = divisors.intersection(Interval { low, high })?;
        }
    }
    let divisor = divisors.simplest();
    let mut shifts = Interval::ANY;
    for (step, span) in &spans {
        shifts = shifts.intersection(Interval {
            low: divisor * (step - 1.0) + 1.0 - span.low,
            high: divisor * step - span.high,
        })?;
    }
    let stair = Tree::unary(
        Unary::Ceil,
        &term.with(Binary::Add, shifts.simplest()).with(Binary::Div, divisor),
    );
    divisors.is_bounded().then(|| linear::sum(&[(unit, &stair)], base))
}

/// The least and the greatest value may be a floor and a cap, beyond which the staircase goes on.
fn beyond_extremes(intervals: &[Interval]) -> Vec<Interval> {
    let least = intervals.iter().map(|interval| interval.low).fold(f64::INFINITY, f64::min);
    let most = intervals.iter().map(|interval| interval.high).fold(f64::NEG_INFINITY, f64::max);
    let is_plateau = |end: f64| {
        intervals.iter().filter(|interval| interval.contains(end)).count()
            > intervals.len() / MIN_SHARE
    };
    let has_inner_step = intervals.iter().any(|i| i.low > least && i.high < most);
    let floor = if has_inner_step && is_plateau(least) { least } else { f64::NAN };
    let cap = if has_inner_step && is_plateau(most) { most } else { f64::NAN };
    let opened = |interval: &Interval| Interval {
        low: if interval.low == floor { f64::NEG_INFINITY } else { interval.low },
        high: if interval.high == cap { f64::INFINITY } else { interval.high },
    };
    intervals.iter().map(opened).collect()
}

/// The divisors for which `rounding(x / divisor) + offset` suits the most rows, and how many.
fn divisors(
    xs: &[f64],
    steps: &[Interval],
    offset: f64,
    rounding: Unary,
) -> Option<(Interval, usize)> {
    let shift = f64::from(rounding == Unary::Floor) - offset;
    let rows = xs.iter().zip(steps).filter(|(x, step)| **x > 0.0 && step.high + shift >= 1.0);
    let allowed = rows.map(|(x, step)| {
        let low = x / (step.high + shift);
        let high = x / (step.low + shift - 1.0).max(0.0);
        if rounding == Unary::Ceil {
            Interval { low, high: high.next_down() }
        } else {
            Interval { low: low.next_up(), high }
        }
    });
    Interval::consensus(allowed).filter(|(divisors, _)| divisors.low > 0.0 && divisors.high < 1e300)
}

/// The simplest ways to divide `term` by one of the `divisors`.
fn quotients(term: &Tree, divisors: Interval) -> Vec<Tree> {
    let divisor = divisors.simplest();
    if number::is_whole(divisor) {
        return vec![term.with(Binary::Div, divisor)];
    }
    let mut trees =
        vec![term.with(Binary::Div, divisors.middle().round()), term.with(Binary::Div, divisor)];
    trees.push(linear::sum(&[(divisors.map(f64::recip).simplest(), term)], 0.0));
    for factor in (2..=MAX_FACTOR).map(f64::from) {
        let divisor = divisors.map(|divisor| factor * divisor).simplest();
        if number::is_whole(divisor) {
            trees.push(linear::sum(&[(factor, term)], 0.0).with(Binary::Div, divisor));
        }
    }
    trees
}

/// Staircases over a function such as `log2(x)`, with a constant inside that function or in its base.
pub(super) fn staircases_of_function(term: &Term, goal: &Goal) -> Vec<Tree> {
    let (Node::Unary(function), true) = (term.tree[0], goal.is_whole) else { return Vec::new() };
    let Steps { unit, base, .. } = Steps::of(goal, 0..goal.rows());
    // Each form has this mark in place of the constant.
    let hole = Tree::number(UNKNOWN);
    let inside =
        |op: Binary| Tree::unary(function, &Tree::binary(op, &term.tree.subtree(1), &hole));
    let rebased = Tree::binary(Binary::Div, &term.tree, &Tree::unary(function, &hole));
    let mut trees = Vec::new();
    let natural = Tree::unary(Unary::Ln, &Tree::binary(Binary::Div, &term.tree.subtree(1), &hole));
    for form in [inside(Binary::Div), inside(Binary::Add), rebased, natural] {
        for rounding in [Unary::Ceil, Unary::Floor] {
            for offset in [0.0, 1.0, 2.0] {
                let stair = Tree::unary(rounding, &form)
                    .with(Binary::Mul, unit)
                    .with(Binary::Add, base + unit * offset);
                if let Some(at) = stair.iter().position(|node| *node == hole[0])
                    && let Some(constant) = goal.inside(&stair, at)
                {
                    trees.push(stair.splice(at, &constant.constant()).simplified());
                }
            }
        }
    }
    trees
}

/// `term % modulus`, where the modulus divides what the term exceeds the goal by in a few rows.
pub(super) fn remainders<'a>(terms: impl Iterator<Item = &'a Term>, goal: &Goal) -> Vec<Tree> {
    const WITNESSES: usize = 6;
    if !goal.is_whole_points() {
        return Vec::new();
    }
    let ys = goal.middles();
    let mut trees = Vec::new();
    for Term { tree, values: xs } in terms {
        for start in evenly_spaced(ys.len(), 4) {
            let mut modulus = 0.0;
            let mut largest: f64 = 1.0;
            for row in (start..ys.len()).filter(|&row| xs[row] != ys[row]).take(WITNESSES) {
                modulus = number::gcd(modulus, xs[row] - ys[row]);
                largest = largest.max(ys[row]);
                if modulus <= largest || !number::is_whole(xs[row]) {
                    modulus = 0.0;
                    break;
                }
            }
            if modulus > 0.0 {
                trees.push(tree.with(Binary::Mod, modulus));
            }
        }
    }
    trees.dedup();
    trees
}

/// `floor(term / k) % m` and `(a * term + b) % m`, as for a digit and a hash. The modulus lies just
/// above the goal's values, and a few rows refute nearly every other constant.
pub(super) fn congruences(term: &Term, goal: &Goal) -> Vec<Tree> {
    const WITNESSES: usize = 10;
    let ys = goal.middles();
    let levels = distinct(ys.iter().copied());
    let top = levels[levels.len() - 1];
    if !goal.is_whole_points() || levels.len() < 3 || levels[0] < 0.0 || top > MAX_MODULUS {
        return Vec::new();
    }
    let largest = term.values.iter().fold(0.0, |largest, x| x.max(largest));
    let mut trees = Vec::new();
    for modulus in distinct([top + 1.0, top + 2.0, number::simplest(top + 1.0, 1.1 * top + 2.0)]) {
        let suits = |inner: &dyn Fn(f64) -> f64| {
            let rows = term.values.iter().zip(&ys).take(WITNESSES);
            rows.filter(|(x, y)| inner(**x).rem_euclid(modulus) != **y).nth(1).is_none()
        };
        let divisors = period::lengths().take_while(|divisor| divisor * modulus <= largest);
        for divisor in divisors.filter(|divisor| suits(&|x| (x / divisor).floor())).take(2) {
            let digit = Tree::unary(Unary::Floor, &term.tree.with(Binary::Div, divisor));
            trees.push(digit.with(Binary::Mod, modulus));
        }
        for factor in (1..modulus as u32).map(f64::from) {
            let offset = (ys[0] - factor * term.values[0]).rem_euclid(modulus);
            if suits(&|x| factor * x + offset) {
                trees.push(linear::sum(&[(factor, &term.tree)], offset).with(Binary::Mod, modulus));
                break;
            }
        }
    }
    trees
}
